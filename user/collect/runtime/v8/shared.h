/* Reads a SharedFunctionInfo, which is what all closures of one JavaScript function have in common. */
#pragma once

#include "collect/runtime/v8/heap.h"

/* Tells a function from all others in its heap, wherever it is moved. */
struct v8_function_id {
	int32_t script;
	int32_t literal;
};

/* A function that has been compiled. */
struct v8_shared {
	struct v8_object object, scope_info, script;
	struct v8_function_id id;
	/* Its characters in the script's source. */
	int32_t start, end;
};

/* From copies of the heads of its SharedFunctionInfo and its Script. */
struct v8_function_id v8_function_id_of(const struct v8_release *release, struct cursor shared,
					struct cursor script);

bool v8_shared_read(struct v8_heap *heap, uint64_t value, struct v8_shared *shared);

static inline bool v8_shared_is(const struct v8_shared *shared, struct v8_function_id id)
{
	return shared->id.script == id.script && shared->id.literal == id.literal;
}

/* Its own name, or else the one that V8 inferred, or else "". To be freed; NULL if it cannot be read. */
char *v8_shared_name(struct v8_heap *heap, const struct v8_shared *shared);

/* The name of its script, or "". To be freed; NULL if it cannot be read. */
char *v8_shared_script_name(struct v8_heap *heap, const struct v8_shared *shared);

/* @holder is bytecode, or the baseline code or InterpreterData that holds some. */
bool v8_bytecode_read(struct v8_heap *heap, uint64_t holder, struct v8_object *bytecode);

bool v8_shared_bytecode(struct v8_heap *heap, const struct v8_shared *shared, struct v8_object *bytecode);
