/*
 * Finds the class of a method, which before 3.11 its code object does not know.
 *
 * The frame's globals lead to its module's classes, and one of those has a member that leads to a function
 * with this very code. That function's __qualname__ is believed if it agrees with both the class's name and
 * the code's, since a decorator may have overwritten it. The type of `self` would not do: it may be a
 * subclass.
 */
#pragma once

#include "collect/runtime/python/process.h"

struct python_code {
	uint64_t address, globals;
	/* The string object that is its name, and the text of its name and file. */
	uint64_t name_object;
	const char *name, *path;
};

/* Returns "Class.method", to be freed, or NULL. Check afterwards that the code has not been freed. */
char *python_method_name(struct python_process *process, const struct python_code *code);

void python_methods_destroy(struct python_methods *methods);
