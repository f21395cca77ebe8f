/* Reads the lines of a function that has not been optimised: of its bytecode, or of its baseline code. */
#pragma once

#include "collect/runtime/v8/code.h"
#include "collect/runtime/v8/script.h"
#include "collect/runtime/v8/source_map.h"

/* Returns the entries of the table of source positions that is a member of @owner; or NULL. */
GArray *v8_positions_read(struct v8_heap *heap, const struct v8_object *owner, size_t member);

/* These return NULL unless all that they read belongs to @function and fits together. */
struct v8_source_map *v8_map_bytecode(struct v8_heap *heap, const struct v8_source *function);
struct v8_source_map *v8_map_baseline(struct v8_heap *heap, const struct v8_source *function,
				      const struct v8_code *code);
