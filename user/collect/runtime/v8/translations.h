/*
 * Decodes what V8 keeps so that it can turn an optimised frame back into interpreted ones. Each call in
 * optimised code is a safepoint. Most of those have a translation, which lists the functions that are in
 * progress there, each with its offset in its bytecode. Before V8 14 that is all that Maglev's code says of
 * its source.
 */
#pragma once

#include "base/cursor.h"
#include "collect/runtime/v8/heap_layout.h"

#define V8_SAFEPOINT_HEAD_BYTES 16

struct v8_safepoint {
	/* Where its call returns to: as compiled, and once V8 has discarded the code. */
	uint32_t offset, exit_offset;
	/* Its entry in the deoptimization data. */
	uint32_t entry;
};

/* The size of the table of Maglev's safepoints that starts with @head. */
uint64_t v8_safepoints_size(const struct v8_maglev *maglev, struct cursor head);

/* Returns a struct v8_safepoint for each that has a translation; or NULL if @table is damaged. */
GArray *v8_safepoints_decode(const struct v8_maglev *maglev, struct cursor table);

struct v8_translated_frame {
	/* Its function's index among the code's literals. */
	int32_t literal;
	int32_t bytecode_offset;
};

/*
 * Returns the frames of the translation at @start, from the outermost inwards; or NULL if it is damaged. Each
 * operation takes one of *@steps, and it fails if those run out.
 */
GArray *v8_translation_decode(const struct v8_maglev *maglev, struct cursor translations, uint32_t start,
			      int64_t *steps);
