/* A container that can run any program of this machine, at a path that leads nowhere outside. */
#pragma once

#include "child.h"

/* This machine's files lie here, and each name in the container's root is a link into them. */
#define CONTAINER_FILES "/sysprof-elsewhere"

/*
 * Starts @command in new mount and PID namespaces, in the test's folder. It is the test's own child, and is
 * not the first process of its namespace, which could not stop itself.
 */
struct child *start_in_container(const char *command);
