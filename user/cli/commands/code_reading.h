/* What the commands that show machine code share: the choice of functions, and the search for code that is
 * missing.
 */
#pragma once

#include "cli/options/debug.h"
#include "cli/query.h"
#include "read/analysis/annotate/annotation.h"
#include "read/analysis/annotate/histogram.h"

/* It starts as zeros. */
typedef struct code_reading {
	struct query_options shared;
	struct debug_options debug;
	const char *symbol;
	bool has_top;
	size_t top; /* 0 for all */
	bool as_json;
	/* Lines and callees' names are looked for too, which takes longer. */
	bool wants_lines;

	/* Set by code_reading_load(). */
	struct query_result result;
	struct hot_code *code;
	GPtrArray *chosen; /* of struct hot_function */
} CodeReading;

/* Its input is a struct code_reading. It has --symbol, --top, --all and --format, and the options of a query.
 */
extern const struct argp code_reading_argp;

/* If no option chose any, it takes the hottest function that has a name or bounds. */
bool code_reading_load(struct code_reading *reading, GError **error);

typedef void function_printer(GString *out, struct annotation *annotation, void *context);

/* Prints the chosen functions one at a time, as text or as the elements of one JSON object. */
void code_reading_print(const struct code_reading *reading, function_printer *print, void *context);

void code_reading_clear(struct code_reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodeReading, code_reading_clear)

/* The hot code of @result, with the bytes of every function that can be found. */
struct hot_code *hot_code_with_bytes(const struct query_result *result, struct naming naming,
				     const struct debug_options *debug);

/* The same, but with bytes and lines for just the functions that @pick returns. */
struct hot_code *hot_code_with_lines(const struct query_result *result, struct naming naming,
				     const struct debug_options *debug,
				     GPtrArray *(*pick)(const struct hot_code *code));
