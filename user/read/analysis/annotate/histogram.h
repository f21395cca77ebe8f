/* Self ticks by source line or by kind of instruction. The rows add up to the total. */
#pragma once

#include "read/analysis/annotate/hot_code.h"
#include "read/render/tick_table.h"

enum histogram_key {
	HISTOGRAM_LINE,
	HISTOGRAM_OPCODE,
	HISTOGRAM_OPCODE_PAIR,
	HISTOGRAM_BYTECODE,
	HISTOGRAM_BYTECODE_PAIR,
};

static inline bool histogram_is_of_bytecodes(enum histogram_key key)
{
	return key == HISTOGRAM_BYTECODE || key == HISTOGRAM_BYTECODE_PAIR;
}

static inline bool histogram_is_of_pairs(enum histogram_key key)
{
	return key == HISTOGRAM_OPCODE_PAIR || key == HISTOGRAM_BYTECODE_PAIR;
}

/* The others need only what the recorder noted of each tick. */
static inline bool histogram_needs_code(enum histogram_key key)
{
	return key == HISTOGRAM_OPCODE || key == HISTOGRAM_OPCODE_PAIR;
}

/* The row of all ticks outside interpreters. */
#define NO_BYTECODE "[no bytecode]"

/* As --by spells them; then NULL. */
extern const char *const histogram_key_names[];

/* Strings are not yet escaped, and "" where they do not apply. */
struct histogram_row {
	const char *name; /* FILE:LINE, a mnemonic, two of them, or [unknown] */
	const char *library;
	const char *function;
	const char *file;
	uint32_t line;
	const char *opcode;
	const char *previous_mnemonic;
	const char *previous_opcode;
	const char *mnemonic;
	struct cost self[]; /* one for each event */
};

typedef struct histogram {
	const struct hot_code *code;
	enum histogram_key key;
	GPtrArray *rows; /* heaviest first */
	GHashTable *texts;
} Histogram;

/* With @no_inline, inlined code counts for the line of the outermost call. @code must outlive the result. */
struct histogram *histogram_create(const struct hot_code *code, enum histogram_key key, bool no_inline);
void histogram_destroy(struct histogram *histogram);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Histogram, histogram_destroy)

/* How many rows, from the first, the style lets through. */
size_t histogram_shown(const struct histogram *histogram, const struct table_style *style);

void histogram_text(GString *out, const struct histogram *histogram, const struct table_style *style);
void histogram_json(GString *out, const struct histogram *histogram, const struct table_style *style);
void histogram_csv(GString *out, const struct histogram *histogram, const struct table_style *style);
