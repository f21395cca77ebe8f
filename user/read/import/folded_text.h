/* The text of folded stacks, as other tools write it: "root;...;leaf COUNT" on each line. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct folded_line {
	char *stack;
	double count; /* as the file gives it, and never 0 */
	uint64_t number;
};

typedef struct folded_text {
	GArray *lines;
	GStringChunk *stacks;
	GChecksum *digest; /* of the lines, and so the same however the file was saved */
	uint64_t bytes;
	/* The power of ten that makes the counts whole, or as nearly whole as there is room for. */
	uint32_t scale;
} FoldedText;

/* Reads @file to its end, into @text, which is zeros. Messages continue a sentence that starts with its name.
 */
bool folded_text_read(struct folded_text *text, FILE *file, GError **error);

void folded_text_clear(struct folded_text *text);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FoldedText, folded_text_clear)

bool folded_fail(uint64_t line, const char *cause, GError **error);
