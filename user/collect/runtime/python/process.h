/* What is kept for one process that runs CPython. */
#pragma once

#include "collect/runtime/python/layout.h"

struct python_greenlets {
	/* The code of greenlet's module, at the process's addresses; and how many mappings it is not among.
	 */
	struct code_range text;
	size_t mappings_searched;
	/* As in struct python_layout. */
	struct thread_local variable;
};

struct python_process {
	struct walked_process walked;
	/* Where PyCode_Type was last found to be, or 0. */
	uint64_t code_type;
	struct python_greenlets greenlets;
	/* Each belongs to the file of its name, and is NULL until that needs it. */
	struct python_heap *heap;
	struct python_methods *methods;
	struct python_threads *threads;
};

static inline const struct python_build *python_build_of(const struct walked_process *process)
{
	return (const struct python_build *)process->build;
}
