/* Where each release of CPython keeps what the walk needs. */
#pragma once

#include "binary/binary.h"
#include "runtime/python/objects.h"

#define OLDEST_PYTHON 11
#define NEWEST_PYTHON 14

/* The file that holds an interpreter. Addresses are a process's. */
struct python_build {
	/* The 11 of 3.11; or 0 for a release that is not known. */
	unsigned int minor;
	struct python_layout layout;
	/* All of the file's code. */
	uint64_t text_start;
	uint64_t text_size;
	/* Where PyCode_Type is, unless a program that embeds it has its own copy. */
	uint64_t code_type;
	/* The function _PyEval_EvalFrameDefault, without any cold part that the compiler has split off. */
	uint64_t eval_start;
	uint64_t eval_size;
};

/* Returns NULL, or static sentences that say why this interpreter's frames cannot be walked. */
const char *python_build_read(struct python_build *build, const struct binary *binary, uint64_t bias);
