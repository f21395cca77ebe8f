#include "cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spelling.h"
#include "base/text.h"
#include "cli/options/translation.h"
#include "collect/runtime/common/runtime.h"
#include "read/analysis/annotate/missing_lines.h"
#include "read/analysis/hints.h"
#include "read/render/views.h"

#define DIGITS "0123456789"
#define MAX_SOURCE_NOTES 3
#define NOTABLE_UNKNOWN_PERCENT 5

void cli_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *line = g_strdup_vprintf(format, arguments);
	g_autofree char *escaped = text_escaped(line);

	va_end(arguments);
	fprintf(stderr, "%s\n", escaped);
}

void cli_note_each(const char *prefix, const GPtrArray *lines)
{
	for (unsigned int i = 0; i < lines->len; i++)
		cli_note("%s%s", prefix, (const char *)lines->pdata[i]);
}

int cli_fail(const GError *error)
{
	cli_note("sysprof: %s", error->message);
	return EXIT_FAILURE;
}

/* By the address of an argument. */
static GHashTable *origins;

void cli_set_origin(const char *argument, const char *origin)
{
	if (!origins)
		origins = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(origins, (void *)argument, g_strconcat(origin, ": ", NULL));
}

static const char *origin_at(const struct argp_state *state)
{
	return (origins && state->next ? g_hash_table_lookup(origins, state->argv[state->next - 1]) : NULL)
		       ?: "";
}

void cli_usage_error(const struct argp_state *state, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	cli_note("%s: %s%s (see `%s --help`)", state->name, origin_at(state), message, state->name);
	g_free(message);
	exit(EXIT_USAGE);
}

/* Runs after the command's own parsers. */
static error_t parse_leftovers(int key, char *argument, struct argp_state *state)
{
	if (key == ARGP_KEY_ARG)
		cli_usage_error(state, "unexpected argument '%s'", argument);
	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	/* getopt still names an ambiguous option or a missing value, but argp adds no second line to that. */
	state->err_stream = NULL;
	return 0;
}

void cli_parse(const struct argp *argp, int argc, char **argv, unsigned int flags, void *input)
{
	const struct argp leftovers = { .parser = parse_leftovers };
	const struct argp_child children[] = { { .argp = argp }, { .argp = &leftovers }, { 0 } };
	const struct argp both = { .children = children };
	const GPtrArray *words = translate_command_line(argp, argc, argv, flags);

	if (argp_parse(&both, (int)words->len - 1, (char **)words->pdata, flags, NULL, input))
		exit(EXIT_USAGE);
}

const char *cli_scan_decimal(const char *text, double *value)
{
	size_t length = strspn(text, DIGITS);
	char *end;

	if (text[length] == '.')
		length += 1 + strspn(text + length + 1, DIGITS);
	*value = g_ascii_strtod(text, &end);
	return length && end == text + length ? end : NULL;
}

bool cli_scan_percent(const char *text, double *value)
{
	const char *rest = cli_scan_decimal(text, value);

	return rest && (!*rest || g_str_equal(rest, "%"));
}

uint64_t cli_parse_time_ns(const struct argp_state *state, const char *option, const char *text)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", NS_PER_SECOND },       { "ms", NS_PER_MS },           { "s", NS_PER_SECOND },
		{ "m", 60 * NS_PER_SECOND }, { "h", 3600 * NS_PER_SECOND }, { "d", 86400 * NS_PER_SECOND },
	};
	double value;
	const char *unit = cli_scan_decimal(text, &value);

	for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++) {
		if (!g_str_equal(unit, units[i].name))
			continue;
		if (value * units[i].ns > 36500.0 * 86400 * NS_PER_SECOND)
			cli_usage_error(state, "%s takes a time of at most 100 years, not '%s'", option,
					text);
		return llround(value * units[i].ns);
	}
	cli_usage_error(state, "%s takes a time such as 10, 1.5, 500ms, 5m or 2h, not '%s'", option, text);
}

uint64_t cli_parse_number(const struct argp_state *state, const char *option, const char *text,
			  uint64_t least, uint64_t most)
{
	guint64 value;

	if (!g_ascii_string_to_unsigned(text, 10, least, most, &value, NULL))
		cli_usage_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
				option, least, most, text);
	return value;
}

unsigned int cli_parse_choice(const struct argp_state *state, const char *option, const char *text,
			      const char *const *choices)
{
	for (unsigned int i = 0; choices[i]; i++) {
		if (g_str_equal(text, choices[i]))
			return i;
	}

	g_autofree char *list = g_strjoinv("|", (char **)choices);
	const char *meant = spelling_closest(text, choices);

	if (meant)
		cli_usage_error(state, "%s takes %s, not '%s'; did you mean %s?", option, list, text, meant);
	cli_usage_error(state, "%s takes %s, not '%s'", option, list, text);
}

void cli_print(const GString *text)
{
	if (fwrite(text->str, 1, text->len, stdout) == text->len && fflush(stdout) == 0)
		return;
	cli_note("sysprof: cannot write the output: %s. Send it somewhere else, or free some space",
		 g_strerror(errno));
	clearerr(stdout);
	exit(EXIT_FAILURE);
}

void cli_note_omitted_rows(const struct table_style *style, size_t shown, size_t all)
{
	if (style->format == TABLE_CSV && shown < all && !style->cutoff)
		cli_note("These are the first %zu of %zu rows. --top 0 gives all.", shown, all);
}

bool cli_use_colour(void)
{
	return isatty(STDOUT_FILENO) && !g_getenv("NO_COLOR") && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void print_hints(const GPtrArray *hints)
{
	if (hints->len && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO))
		fputc('\n', stderr);
	cli_note_each("", hints);
}

void cli_print_hints(const struct profile *profile, const struct tally *tally)
{
	g_autoptr(GPtrArray) hints = hints_find_brief(profile, tally);

	print_hints(hints);
}

void cli_print_all_hints(const struct profile *profile, const struct tally *tally)
{
	g_autoptr(GPtrArray) hints = hints_find_all(profile, tally);

	print_hints(hints);
}

void cli_print_histogram_hint(const struct histogram *histogram)
{
	double share = histogram_unknown_percent(histogram);
	g_autofree char *interpreters = runtimes_join_phrases(PHRASE_INTERPRETER, " and ");
	g_autofree char *exceptions = runtimes_join_phrases(PHRASE_WITHOUT_BYTECODES, " or ");
	g_autofree char *for_lines = runtimes_join_phrases(PHRASE_HOW_TO_GET_LINES, "; ");
	g_autofree char *why_no_lines =
		histogram->key->source == OF_LINES
			? missing_lines_explain(histogram->code->profile,
						histogram->code->events->each->tally, for_lines)
			: NULL;
	const GPtrArray *notes = histogram->notes;

	for (size_t i = 0; i < MIN(notes->len, MAX_SOURCE_NOTES); i++)
		cli_note("%s", (const char *)notes->pdata[i]);
	if (notes->len > MAX_SOURCE_NOTES)
		cli_note("The source of %u more file%s is not shown either.", notes->len - MAX_SOURCE_NOTES,
			 plural(notes->len - MAX_SOURCE_NOTES));
	if (share < NOTABLE_UNKNOWN_PERCENT)
		return;
	if (event_is_folded(histogram->code->events->each))
		cli_note("Folded stacks have no lines or code.");
	else if (!event_has(histogram->code->events->each, RUN_COUNTERS))
		cli_note("%.0f%% of ticks lack that. Another tool's file holds no code, and only the lines "
			 "that it "
			 "states: `perf script -F +srcline` prints them.",
			 share);
	else if (histogram->key->source == OF_BYTECODES)
		cli_note("%.0f%% of ticks have no bytecode. It is read only in the %s interpreters, and not "
			 "in %s. --comm chooses a process.",
			 share, interpreters, exceptions);
	else if (histogram->key->source == OF_LINES)
		cli_note("%.0f%% of ticks have no line.%s", share, why_no_lines);
	else
		cli_note("%.0f%% of ticks are in code that was not found; `sysprof annotate` says why for "
			 "each function. --user leaves out the kernel.",
			 share);
}
