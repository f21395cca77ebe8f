#include "cli/query.h"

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

void query_options_clear(struct query_options *options)
{
	memory_guard_stop();
	g_clear_pointer(&options->paths, g_ptr_array_unref);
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
		return fail(
			error,
			"with --clickhouse, OLD and NEW are times such as 03:00..03:20, or labels such as "
			"version=2; not '%s'",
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

void cli_check_store_sides(const struct argp_state *state, const struct query_options *options)
{
	for (unsigned int i = 0; i < options->paths->len; i++) {
		struct query query = options->query;
		g_autoptr(GPtrArray) labels = g_ptr_array_new();
		g_autoptr(GError) error = NULL;

		if (!narrow_to_side(&query, labels, options->paths->pdata[i], &error))
			cli_usage_error(state, "%s", error->message);
	}
}

bool cli_query_side(struct query_options *options, unsigned int index, struct query_result *result,
		    GError **error)
{
	char *side = options->paths->pdata[index];
	struct query query = options->query;
	struct file_inputs inputs = cli_file_inputs(options);
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	g_autoptr(GPtrArray) paths = g_ptr_array_new();

	if (reads_store(options))
		return narrow_to_side(&query, labels, side, error) &&
		       run(&query, chosen_store(options), result, error);
	g_ptr_array_add(paths, side);
	inputs.paths = paths;
	return run(&query, file_source(&inputs), result, error);
}
