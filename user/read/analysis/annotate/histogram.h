/* Self ticks by source line or by kind of instruction. The rows add up to the total. */
#pragma once

#include "read/analysis/annotate/hot_code.h"
#include "read/analysis/annotate/sources.h"

enum histogram_key {
	HISTOGRAM_LINE,
	HISTOGRAM_OPCODE,
	HISTOGRAM_OPCODE_PAIR,
	HISTOGRAM_BYTECODE,
	HISTOGRAM_BYTECODE_PAIR,
	HISTOGRAM_KEY_COUNT
};

struct histogram_key_info {
	const char *name; /* as --by spells it */
	/* Opcodes need the functions' machine code. The others need only what was recorded of each tick. */
	enum {
		OF_LINES,
		OF_OPCODES,
		OF_BYTECODES
	} source;
	bool is_of_pairs; /* a row is an instruction together with the one before it */
};

extern const struct histogram_key_info histogram_keys[HISTOGRAM_KEY_COUNT];

/* Strings are not yet escaped, and "" where they do not apply. */
struct histogram_row {
	const char *name; /* FILE:LINE, a mnemonic, two of them, or [unknown] */
	const char *library;
	const char *function;
	const char *file;
	uint32_t line;
	profile_id script_thread; /* as in struct hot_function */
	const char *source;       /* NULL until histogram_add_source() finds it */
	const char *opcode;
	const char *previous_mnemonic;
	const char *previous_opcode;
	const char *mnemonic;
	struct cost self[]; /* one for each event */
};

typedef struct histogram {
	const struct hot_code *code;
	const struct histogram_key_info *key;
	GPtrArray *rows; /* heaviest first */
	GHashTable *texts;
	bool has_source;
	GPtrArray *notes; /* sentences: why source is missing */
} Histogram;

/* With @no_inline, inlined code counts for the line of the outermost call. @code must outlive the result. */
struct histogram *histogram_create(const struct hot_code *code, enum histogram_key key, bool no_inline);
void histogram_destroy(struct histogram *histogram);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Histogram, histogram_destroy)

/* Gives its first @count rows their text, if they are lines of scripts. */
void histogram_add_source(struct histogram *histogram, struct sources *sources, size_t count);

/* The percentage of the weight that has no known line, instruction or bytecode. */
double histogram_unknown_percent(const struct histogram *histogram);
