/*
 * Reads the lines and inlined functions of code that TurboFan or Maglev has compiled.
 *
 * The code's deoptimization data lists its inlined calls: each one's function, as an index among the code's
 * literals, and the source position of the call. The code's table of source positions says which of those
 * calls each instruction is within. Maglev's table may be empty, and is not to be trusted for lines. So only
 * its calls have lines, which are read from their translations.
 */
#pragma once

#include "collect/runtime/v8/bytecode.h"

/* Returns NULL unless @code was compiled from the function @id, and all that is read fits together. */
struct v8_source_map *v8_map_optimised(struct v8_heap *heap, struct v8_scripts *scripts,
				       struct v8_function_id id, const struct v8_code *code);
