/*
 * One function's instructions with their ticks and lines: the model behind annotate, inspect and top. A body
 * is one compilation of the function. Where the profile lacks the machine code, a body still lists the
 * offsets that have ticks. In a script with neither code nor bytecodes, offsets say nothing, and it lists
 * lines.
 */
#pragma once

#include "disassembly/instruction_set.h"
#include "read/analysis/annotate/hot_code.h"
#include "read/analysis/annotate/sources.h"

/* This many lines of a script are shown on each side of one with ticks. */
#define CONTEXT_LINES 2

#define WHY_SCRIPTS_LACK_LINES                                                                               \
	"the runtime kept no exact one for that code, and a line that may be wrong is left out."

/* No string in this file is escaped yet. */

/* A line of source that some instructions were made from. */
struct annotated_line {
	const char *file;
	uint32_t number;
	const char *inlined; /* the name of the inlined function that it is in, or NULL */
	const char *text;    /* NULL until annotation_add_source() finds it */
	struct cost *self;   /* one for each event */
};

/* Where there is no code, there is one of these for each offset that has ticks, with a size of 0. */
struct annotated_instruction {
	uint64_t offset;
	uint32_t size;
	const char *text; /* where there is no code, a bytecode's name or "". The next two are then "" */
	const char *mnemonic;
	const char *opcode;
	const struct annotated_line *line; /* or NULL */
	struct cost *self;
	uint8_t operands;
	bool has_ticks;
	bool starts_block;
	bool is_jump_target;
	bool jumps_within;
	uint64_t target; /* the offset that it jumps to, if within */
};

/* Native code has one body. A runtime may compile a function many times. */
struct annotated_body {
	GArray *instructions; /* of struct annotated_instruction, in order */
	uint64_t bytes;       /* 0 if there is no code */
	uint32_t tier;
	bool is_of_lines; /* each instruction stands for a line, and its offset is 0 */
	struct cost *self;
};

typedef struct annotation {
	const struct hot_code *code;
	/* Its self ticks are exactly the sum of the instructions'. */
	const struct hot_function *function;
	const char *machine; /* NULL if there is no code */
	GPtrArray *bodies;   /* hottest first; at least one */
	GPtrArray *lines;    /* hottest first */
	GPtrArray *context;  /* lines without ticks around those of bodies of lines, by file and number */
	GPtrArray *notes;    /* sentences: why code or source is missing, or may mislead */
	/* Own the strings and the costs. */
	GHashTable *texts;
	GPtrArray *costs;
} Annotation;

/* It reads only the profile. @code must outlive it. */
struct annotation *annotation_create(const struct hot_code *code, const struct hot_function *function);
/* Faster, since only the instructions with ticks and those just before them get text. */
struct annotation *annotation_create_sparse(const struct hot_code *code, const struct hot_function *function);
void annotation_destroy(struct annotation *annotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Annotation, annotation_destroy)

/* Gives lines their text, from files that are no newer than @built_ns or than the recording. */
void annotation_add_source(struct annotation *annotation, struct sources *sources, uint64_t built_ns);

/* By file and then by number. NULL comes last. */
int annotated_lines_compare(const struct annotated_line *a, const struct annotated_line *b);

/* "native", "kernel", "JIT" or "unknown". */
const char *code_kind_name(uint32_t kind);

static inline const struct annotated_instruction *body_instruction(const struct annotated_body *body,
								   size_t at)
{
	return &g_array_index(body->instructions, struct annotated_instruction, at);
}
