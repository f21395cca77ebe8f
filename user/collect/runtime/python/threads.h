/*
 * The names that Python has for its threads. Before 3.14 it does not tell the kernel of them.
 *
 * threading._active maps each thread's pthread_t to its Thread, whose _name is the name. The C library gives
 * that pthread_t to another thread as soon as this one ends. But memory is read through the sampled thread's
 * id, which fails once it has ended, so a name that is read is that thread's.
 */
#pragma once

#include "collect/runtime/python/process.h"

/* A GRefString for the thread at hand, which lasts until the next call; or NULL to keep the kernel's name. */
char *python_thread_name(struct python_process *process);

void python_threads_destroy(struct python_threads *threads);
