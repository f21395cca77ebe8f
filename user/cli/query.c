#include "cli/query.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/memory_guard.h"
#include "fleet/backends/clickhouse/store_source.h"
#include "profile/labels.h"
#include "read/query/file_source.h"

/* Progress shows at once for this many files, and otherwise only if they take this long. */
#define MANY_FILES 100
#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define RANGE_MARK ".."
#define SIDES 2
#define TWO_SIDES "name OLD and NEW; for several recordings a side, name two folders"

void query_options_clear(struct query_options *options)
{
	memory_guard_stop();
	g_clear_pointer(&options->paths, g_ptr_array_unref);
	g_clear_pointer(&options->filter_words, g_ptr_array_unref);
	filter_options_clear(&options->query.filters);
	debug_options_deinit(&options->debug);
}

static void show_progress(void *context, const struct file_progress *at)
{
	struct query_options *options = context;

	if (!at)
		progress_clear(&options->progress);
	else if (at->files >= MANY_FILES || monotonic_ns() - options->started_ns >= PROGRESS_DELAY_NS)
		progress_show(&options->progress, "%s file %u of %u (%u%%)",
			      at->is_survey ? "Finding the runs in" : "Reading", at->index + 1, at->files,
			      (unsigned int)(100 * (at->index + at->fraction) / at->files));
}

struct file_inputs cli_file_inputs(struct query_options *options)
{
	options->progress.wanted = !options->query.quiet;
	options->started_ns = monotonic_ns();
	return (struct file_inputs){ .paths = options->paths,
				     .output = options->output,
				     .audience = &options->audience,
				     .on_file = options->query.unlimited ? NULL : memory_guard_admit,
				     .on_progress = show_progress,
				     .context = options };
}

void cli_print_notes(const struct query_result *result)
{
	for (unsigned int i = 0; i < result->notes->len; i++) {
		const struct query_note *note = &g_array_index(result->notes, struct query_note, i);

		cli_note("%s%s", note->level == NOTE_WARNING ? "sysprof: warning: " : "", note->text);
	}
}

static bool run(const struct query *query, struct query_source source, struct query_result *result,
		GError **error)
{
	bool answered = query_run(query, source, result, error);

	cli_print_notes(result);
	if (!answered && (*error)->domain == QUERY_INVALID) {
		cli_fail(*error);
		exit(EXIT_USAGE);
	}
	return answered;
}

static struct query_source chosen_store(const struct query_options *options)
{
	return store_source(&options->backends.each[BACKEND_CLICKHOUSE]);
}

bool cli_query(struct query_options *options, struct query_result *result, GError **error)
{
	struct file_inputs inputs = cli_file_inputs(options);

	return run(&options->query, reads_store(options) ? chosen_store(options) : file_source(&inputs),
		   result, error);
}

static bool parse_edge(char *text, struct moment *moment, GError **error)
{
	return !*g_strstrip(text) || moment_parse(text, moment, error);
}

static bool narrow_to_range(struct query *query, const char *range, GError **error)
{
	g_auto(GStrv) times = g_strsplit(range, RANGE_MARK, 0);

	if (query->since.kind || query->until.kind)
		return fail(error, "with --since or --until, OLD and NEW are labels such as version=2");
	if (g_strv_length(times) != 2)
		return fail(error,
			    "after a folder or --clickhouse, OLD and NEW are times such as 03:00..03:20, or "
			    "labels such as version=2; not '%s'",
			    range);
	return parse_edge(times[0], &query->since, error) && parse_edge(times[1], &query->until, error);
}

/* @side is a range or a label. For a label, @query gets the list @labels, which starts empty, as its own. */
static bool narrow_to_side(struct query *query, GPtrArray *labels, char *side, GError **error)
{
	const GPtrArray *given = query->filters.labels;

	if (!strchr(side, '='))
		return narrow_to_range(query, side, error);
	for (unsigned int i = 0; given && i < given->len; i++) {
		if (labels_share_key(given->pdata[i], side))
			return fail(error, "%s cannot go with a --label of the same key", side);
		g_ptr_array_add(labels, given->pdata[i]);
	}
	g_ptr_array_add(labels, side);
	query->filters.labels = labels;
	return label_check(side, error);
}

/* The sides are the last two arguments. They are parts of one input, unless they are the only ones. */
static bool sides_are_parts(const struct query_options *options)
{
	return reads_store(options) || options->paths->len > SIDES;
}

static char *side_at(const struct query_options *options, unsigned int index)
{
	return options->paths->pdata[options->paths->len - SIDES + index];
}

static bool looks_like_a_part(const char *side)
{
	return !g_file_test(side, G_FILE_TEST_EXISTS) && !strchr(side, '/') &&
	       (strchr(side, '=') || strstr(side, RANGE_MARK));
}

static void check_whole_sides(const struct argp_state *state, const char *old, const char *new)
{
	if (g_str_equal(old, "-") && g_str_equal(new, "-"))
		cli_usage_error(state, "only one of OLD and NEW can be standard input");
	if (looks_like_a_part(old) && looks_like_a_part(new))
		cli_usage_error(state, "name a folder or a recording first, as in `sysprof diff DIR %s %s`",
				old, new);
}

static void check_part(const struct argp_state *state, const struct query_options *options, char *side)
{
	struct query query = options->query;
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	g_autoptr(GError) error = NULL;

	if (narrow_to_side(&query, labels, side, &error))
		return;
	if (!reads_store(options) && g_file_test(side, G_FILE_TEST_EXISTS))
		cli_usage_error(state, TWO_SIDES);
	cli_usage_error(state, "%s", error->message);
}

void cli_check_sides(const struct argp_state *state, const struct query_options *options)
{
	const GPtrArray *paths = options->paths;

	if ((!paths || paths->len < SIDES) && reads_store(options))
		cli_usage_error(state,
				"name OLD and NEW: times such as 03:00..03:20, or labels such as version=2");
	if (!paths || paths->len < SIDES)
		cli_usage_error(state, "name OLD and NEW, as in `sysprof diff " DEFAULT_RECORDING
				       ".old " DEFAULT_RECORDING "`");
	if (!sides_are_parts(options)) {
		check_whole_sides(state, side_at(options, 0), side_at(options, 1));
		return;
	}
	if (reads_store(options) && paths->len > SIDES)
		cli_usage_error(state, "with --clickhouse, name only OLD and NEW");
	for (unsigned int i = 0; i < SIDES; i++)
		check_part(state, options, side_at(options, i));
	for (unsigned int i = 0; i < paths->len - SIDES; i++) {
		struct stat status;

		if (g_str_equal(paths->pdata[i], "-") ||
		    (!stat(paths->pdata[i], &status) && S_ISFIFO(status.st_mode)))
			cli_usage_error(state, "a pipe cannot be read once for each side. Save it in a file");
	}
}

bool cli_query_side(struct query_options *options, unsigned int index, struct query_result *result,
		    GError **error)
{
	char *side = side_at(options, index);
	struct query query = options->query;
	struct file_inputs inputs = cli_file_inputs(options);
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	g_autoptr(GPtrArray) paths = g_ptr_array_new();

	inputs.paths = paths;
	if (!sides_are_parts(options)) {
		g_ptr_array_add(paths, side);
		return run(&query, file_source(&inputs), result, error);
	}
	for (unsigned int i = 0; i < options->paths->len - SIDES; i++)
		g_ptr_array_add(paths, options->paths->pdata[i]);
	query.omits_other_runs = true;
	if (!narrow_to_side(&query, labels, side, error) ||
	    !run(&query, reads_store(options) ? chosen_store(options) : file_source(&inputs), result,
		 error)) {
		g_prefix_error(error, "%s: ", side);
		return false;
	}
	result->input.side_label = labels->len ? side : NULL;
	return true;
}
