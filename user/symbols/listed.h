/*
 * A file may have code with neither symbols nor FDEs, and list it in tables that only the language runtime in
 * that file understands. A lister reads those.
 */
#pragma once

#include "binary/binary.h"

struct listed_function {
	/* An ELF virtual address. */
	uint64_t start;
	uint64_t size;
	char *name;
};

/* Returns struct listed_functions that do not overlap, in address order; or NULL. The array owns the names.
 */
typedef GArray *function_lister(const struct binary *binary);
