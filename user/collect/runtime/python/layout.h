/* Where each release of CPython keeps what the walk needs. */
#pragma once

#include "collect/runtime/python/interpreter.h"
#include "runtime/python/objects.h"

/* Offsets that only user space reads by. Each is 0 in a release that has no need of it. */
struct python_heap_layout {
	/* For the names of threads: sys.modules, and the keys that a class's instances share. */
	uint16_t interpreter_modules, class_keys;
	/* For the names of methods. */
	uint8_t function_code, function_closure, function_qualname;
};

/* The file that holds an interpreter. */
struct python_build {
	struct walked_build walked;
	/* The 11 of 3.11; or 0 for a release that is not known. */
	unsigned int minor;
	struct python_layout layout;
	struct python_heap_layout heap;
	/* Where PyCode_Type is, unless a program that embeds it has its own copy. */
	uint64_t code_type;
};

/* Returns NULL, or static sentences that say why this interpreter's frames cannot be walked. */
const char *python_build_read(struct walked_build *walked, const struct binary *binary);
