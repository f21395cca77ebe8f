/* What the subcommands share. Only user/cli prints errors or exits. */
#pragma once

#include <argp.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "cli/options/keys.h"
#include "profile/tally.h"

struct histogram;
struct table_style;

#define DEFAULT_RECORDING "profile.sysprof"
#define EXIT_USAGE 2

/* Each returns the exit status. argv[0] is "sysprof NAME". */
int command_record(int argc, char **argv);
int command_top(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_report(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_inspect(int argc, char **argv);
int command_export(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_info(int argc, char **argv);
int command_symbolize(int argc, char **argv);
int command_doctor(int argc, char **argv);

/* Prints the error as one escaped line on standard error, and returns EXIT_FAILURE. */
int cli_fail(const GError *error);

/* Prints one escaped line of advice or warning on standard error. */
void cli_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
void cli_note_each(const char *prefix, const GPtrArray *lines);

/* argp_parse(), but every usage error is one line and ends in EXIT_USAGE. @flags are argp's. */
void cli_parse(const struct argp *argp, int argc, char **argv, unsigned int flags, void *input);

/* Prints one line on standard error, and exits with EXIT_USAGE. */
G_GNUC_NORETURN void cli_usage_error(const struct argp_state *state, const char *format, ...)
	G_GNUC_PRINTF(2, 3);

/* Usage errors in @argument, which must last, then name @origin, such as a file and a line. */
void cli_set_origin(const char *argument, const char *origin);

/* These parse the value of @option, or end in a usage error. TIME is 10, 1.5, 500ms, 5m or 2h. */
uint64_t cli_parse_time_ns(const struct argp_state *state, const char *option, const char *text);
uint64_t cli_parse_number(const struct argp_state *state, const char *option, const char *text,
			  uint64_t least, uint64_t most);

/* The index of @text in @choices, which end in NULL. */
unsigned int cli_parse_choice(const struct argp_state *state, const char *option, const char *text,
			      const char *const *choices);

/* Reads digits with an optional fraction from the start of @text. Returns what follows, or NULL. */
const char *cli_scan_decimal(const char *text, double *value);
/* Whether all of @text is such a number, with or without a % after it. */
bool cli_scan_percent(const char *text, double *value);

/* Writes a result to standard output. If that fails, it says why and exits with EXIT_FAILURE. */
void cli_print(const GString *text);

/* CSV has no place to say that --top left rows out, so this says it on standard error. */
void cli_note_omitted_rows(const struct table_style *style, size_t shown, size_t all);

/* Whether standard output wants colour. */
bool cli_use_colour(void);

void cli_print_hints(const struct profile *profile, const struct tally *tally);
void cli_print_all_hints(const struct profile *profile, const struct tally *tally);

/* Says what would shrink a large row of unknown lines or instructions. */
void cli_print_histogram_hint(const struct histogram *histogram);
