/*
 * A sample has one walker, but a process may have several runtimes with one, as a database has with its
 * procedural languages. These are rivals. The one that was innermost in most of the recent samples is read,
 * and the others wait.
 */
#pragma once

#include "collect/runtime/common/runtime.h"

/* For a runtime that has just been put at the head of its process's list. */
void rivals_meet(struct runtime *newcomer);

/* @frames are the native ones. */
void rivals_count_sample(struct process *process, const struct user_stack *frames);
