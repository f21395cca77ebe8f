/* One Python function: the pieces that the walker copied of it, and the frame infos that are made of them. */
#pragma once

#include "collect/runtime/common/runtime.h"
#include "collect/runtime/python/layout.h"

struct python_function;

struct python_function *python_function_create(uint64_t address);
void python_function_destroy(void *data);

/* What the calls below need to know of the function's process. */
struct python_process {
	struct python_build build;
	const struct process_code *code;
	/* The memory that its functions hold. Large objects have a limit of their own. */
	size_t held_bytes;
	size_t large_bytes;
};

/* @bytes are those that follow @piece. */
void python_function_add(struct python_function *function, struct python_process *process,
			 const struct walker_piece *piece, const uint8_t *bytes);

enum python_verdict {
	PYTHON_IS_UNEXAMINED,
	PYTHON_IS_FUNCTION,
	/* A code object that the interpreter uses internally, and no traceback shows. */
	PYTHON_IS_SHIM,
	PYTHON_IS_NO_CODE,
};

enum python_verdict python_function_examine(struct python_function *function, struct python_process *process);

/* Returns a new reference. The verdict must be PYTHON_IS_FUNCTION. @leaf_code is the walker's, or NULL. */
struct frame_info *python_function_info(struct python_function *function, struct python_process *process,
					uint32_t offset, const uint8_t *leaf_code);
