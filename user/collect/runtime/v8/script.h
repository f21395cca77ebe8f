/*
 * Turns places in a script's source into lines. V8 does not keep the ends of lines until it needs them, so
 * they are counted in the source itself. Only a line feed ends a line, as for whatever shows the file.
 */
#pragma once

#include "collect/runtime/v8/shared.h"
#include "symbols/source.h"

/* The lines of the scripts of one process, as far as there is room for them. One of all zeros is empty. */
struct v8_scripts {
	GHashTable *lines;
	size_t bytes;
};

void v8_scripts_clear(struct v8_scripts *scripts);

/* A function, with the lines of its script. */
typedef struct v8_source {
	struct v8_shared shared;
	struct v8_lines *lines;
	struct source_start start;
} V8Source;

/* @value is its SharedFunctionInfo. @source must start as zeros, and be cleared whatever the result. */
bool v8_source_read(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t value,
		    struct v8_source *source);

void v8_source_clear(struct v8_source *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(V8Source, v8_source_clear)

/*
 * Sets *@line to that of the character with this index, or to 0 if that is negative. Fails if the character
 * is outside the function, which shows that one of the two was read from memory that has been reused.
 */
bool v8_source_line(const struct v8_source *source, int32_t character, uint32_t *line);
