/* One Python function: the pieces that the kernel copied of its code object, and the frame infos made from
 * them.
 */
#pragma once

#include "collect/runtime/common/runtime.h"
#include "collect/runtime/python/layout.h"

struct python_function;

struct python_function *python_function_create(uint64_t address);
void python_function_destroy(void *data);

/* What the calls below need. */
struct python_process {
	struct python_build build;
	const struct process_code *code;
	/* They add the memory that they come to hold. Large objects have a limit of their own. */
	size_t held_bytes;
	size_t large_bytes;
};

/* @bytes are those that follow @piece. */
void python_function_add(struct python_function *function, struct python_process *process,
			 const struct walker_piece *piece, const uint8_t *bytes);

enum python_verdict {
	PYTHON_IS_FUNCTION,
	/* The interpreter's own, which no traceback shows. */
	PYTHON_IS_SHIM,
	PYTHON_IS_NO_CODE,
};

enum python_verdict python_function_examine(struct python_function *function, struct python_process *process);

/* A new reference, for one that is a function. @leaf_code is that of a struct walker_stack, or NULL. */
struct frame_info *python_function_info(struct python_function *function, struct python_process *process,
					uint32_t offset, const uint8_t *leaf_code);
