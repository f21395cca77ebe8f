/* Where each release of CPython keeps what the walk needs. */
#pragma once

#include "collect/runtime/common/walked.h"
#include "runtime/python/objects.h"

#define OLDEST_PYTHON 11
#define NEWEST_PYTHON 14

/* The file that holds an interpreter. */
struct python_build {
	struct walked_build walked;
	/* The 11 of 3.11; or 0 for a release that is not known. */
	unsigned int minor;
	struct python_layout layout;
	/* Where PyCode_Type is, unless a program that embeds it has its own copy. */
	uint64_t code_type;
};

/* Returns NULL, or static sentences that say why this interpreter's frames cannot be walked. */
const char *python_build_read(struct walked_build *walked, const struct binary *binary);
