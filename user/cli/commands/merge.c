#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/query.h"
#include "io/new_file.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "read/analysis/summary.h"
#include "read/export/exporter.h"
#include "read/query/file_source.h"

struct copying {
	struct profile *merged;
	struct combiner *combiner;
	struct recording_writer *writer;
	const struct query *query;
	const char *narrowing; /* the filters that choose among the ticks of one moment, or "" */
	uint64_t ticks;
	/* Of the file at hand. */
	const struct profile *file;
	const struct filter *filter;
};

static const char help[] =
	"Examples:\n"
	"  sysprof merge -o fleet.sysprof web1.sysprof web2.sysprof\n"
	"  sysprof merge -o week.sysprof week.sysprof today/\n"
	"  sysprof merge -o spike.sysprof --since 14:30 --until 14:40 --unit nginx today/\n"
	"\n"
	"Writes recordings, folders of them and other tools' files as one recording. Each run keeps its "
	"host, time, rate and labels, and is taken once. Filters choose the ticks to keep.";

static const struct argp_option options[] = {
	{ "output", 'o', "OUT", 0, "Write to OUT, keeping an earlier one as OUT.old. It may be a FILE", 0 },
	{ "input", 'i', "FILE", 0, "The same as FILE", 0 },
	{ "quiet", 'q', NULL, 0, "Print only errors", 0 },
	{ "unlimited", OPTION_UNLIMITED, NULL, 0, UNLIMITED_HELP, 0 },
	{ "strict", OPTION_STRICT, NULL, 0, STRICT_HELP, 0 },
	{ 0 },
};

static void check_paths(const struct argp_state *state, const char *output, const GPtrArray *inputs)
{
	if (!output || g_str_equal(output, "-"))
		cli_usage_error(state, "name the file to write with -o OUT");
	if (exporter_of_file(output))
		cli_usage_error(
			state,
			"merge writes a recording, not %s. For that, give the same files to `sysprof export`",
			exporter_of_file(output)->name);
	if (!inputs)
		cli_usage_error(state, "name the recordings, or the folders, to merge");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct query_options *shared = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = shared;
	if (key == ARGP_KEY_END)
		check_paths(state, shared->output, shared->paths);
	return query_parse_option(shared, key == ARGP_KEY_ARG ? 'i' : key, argument, state);
}

static error_t parse_filter(int key, char *argument, struct argp_state *state)
{
	return query_parse_option(state->input, key, argument, state);
}

/* Returns "" if the filters choose only whole runs, times or events. */
static char *narrowing_of(const GPtrArray *filter_words)
{
	GString *text = g_string_new(NULL);

	for (unsigned int i = 0; filter_words && i < filter_words->len; i++) {
		if (!g_regex_match_simple("^--(since|until|host|label|event) ", filter_words->pdata[i], 0, 0))
			g_string_append_printf(text, " %s", (const char *)filter_words->pdata[i]);
	}
	return g_string_free(text, FALSE);
}

static bool copy_sample(void *context, const struct profile_sample *sample, GError **error)
{
	struct copying *copying = context;
	struct profile_sample copy = *sample;
	const struct profile_event *event = profile_event(copying->file, sample->event);
	const char *wanted = copying->query->event;

	if ((wanted && !g_str_equal(wanted, profile_string(copying->file, event->name))) ||
	    !filter_keep(copying->filter, &copy))
		return true;
	copy.event = combiner_event(copying->combiner, sample->event);

	uint64_t cut_ns =
		profile_run(copying->merged, profile_event(copying->merged, copy.event)->run)->start_ns -
		profile_run(copying->file, event->run)->start_ns;

	copy.time_ns -= MIN(copy.time_ns, cut_ns);
	copying->ticks += copy.ticks;
	copy.thread = combiner_thread(copying->combiner, sample->thread);
	copy.stack = combiner_stack(copying->combiner, sample->stack);
	copy.waker = combiner_waker(copying->combiner, sample->waker);
	return recording_writer_add(copying->writer, &copy, error);
}

/* Counters have no times. Those that are shown as rates keep their rates. */
static void shorten_run(struct profile_run *run, struct run_cover cover)
{
	static const enum counter rates[] = { COUNTER_IDLE, COUNTER_OTHER_TASKS, COUNTER_OWN_CPU_NS };

	for (size_t i = 0; i < G_N_ELEMENTS(rates); i++)
		run->counters[rates[i]] =
			(unsigned __int128)run->counters[rates[i]] * cover.duration_ns / run->duration_ns;
	run->counters[COUNTER_FINISHED_COMMANDS] = 0;
	run->start_ns = cover.start_ns;
	run->duration_ns = cover.duration_ns;
}

/*
 * A run must not claim the time that was cut from it, which would pass for idle time. One that lacks other
 * ticks says so in its target, and is thereby no longer a copy of the whole run.
 */
static void narrow_run(struct copying *copying, profile_id id, struct run_cover cover)
{
	/* The row is new, so the writer has not seen it yet. */
	struct profile_run *run = (struct profile_run *)profile_run(copying->merged, id);
	const char *target = profile_string(copying->merged, run->target);
	g_autofree char *narrowed =
		g_strconcat(target, *target ? ", " : "", "only", copying->narrowing, NULL);

	if (*copying->narrowing)
		run->target = profile_add_string(copying->merged, narrowed);
	if (cover.chosen && !cover.whole)
		shorten_run(run, cover);
	if (!*copying->narrowing && cover.whole)
		return;
	run->flags |= RUN_IS_FILTERED;
	profile_add_run_note(
		copying->merged, id,
		"A merge kept only some of a recording's ticks. Any losses are those of the whole.");
}

/* The merged file is marked as complete, so a note must say which of its runs were cut off. */
static bool copy_file(void *context, const struct loaded_file *file, GError **error)
{
	struct copying *copying = context;

	if (!filter_is_affordable(copying->query, file, error))
		return false;

	g_autoptr(Filter) filter =
		filter_create(file->tables.profile, &file->set->filters, copying->query->naming);

	copying->file = file->tables.profile;
	copying->filter = filter;
	for (profile_id run = 1; run < profile_run_end(file->tables.profile); run++) {
		if (!file->tables.counts[run])
			continue;
		narrow_run(copying, combiner_run(copying->combiner, run), filter_cover(filter, run));
		if (file->input->is_cut_off)
			profile_add_run_note(
				copying->merged, combiner_run(copying->combiner, run),
				"A merged recording was cut off, or still being written, so it lacks its "
				"end.");
	}
	return loaded_file_visit_samples(file, copy_sample, copying, error);
}

static void note_left_out(struct profile *profile, const GArray *skipped)
{
	for (unsigned int i = 0; i < skipped->len; i++) {
		g_autofree char *name =
			g_path_get_basename(g_array_index(skipped, struct skipped_file, i).path);
		g_autofree char *text =
			g_strdup_printf("%s could not be read, and was left out of a merge.", name);

		profile_add_run_note(profile, profile_run_end(profile) > 1, text);
	}
}

static bool loses_nothing(const GPtrArray *files, const struct recording_facts *facts, const char *output,
			  GError **error)
{
	for (unsigned int i = 0; i < files->len; i++) {
		const struct input_file *file = files->pdata[i];

		if (file->failure && is_same_path_target(file->path, output))
			return fail(error, "the merge would replace a file that it cannot read: %s",
				    file->failure);
	}
	return (!facts->unknown_records && facts->minor <= FORMAT_MINOR) ||
	       fail(error, "a recording holds data from a later sysprof, which this one would lose. Use the "
			   "later one");
}

static bool merge(struct query_options *shared, const char *output, GError **error)
{
	struct combiner_options lossless = { .is_lossless = true,
					     .keeps_addresses = true,
					     .keeps_threads = true,
					     .event = shared->query.event };
	g_autofree char *narrowing = narrowing_of(shared->filter_words);
	struct owner owner = owner_find();
	g_auto(QueryResult) result = { 0 };

	query_result_init(&result);

	g_autoptr(FileSet) set = file_set_survey(cli_file_inputs(shared), &shared->query, &result, error);

	if (!set || !filters_can_apply(&shared->query, set->survey, error) ||
	    !loses_nothing(set->files, &result.input.files, output, error))
		return false;
	/* The result is private, and goes to the user who typed sudo only if that user can read its parts. */
	owner.under_sudo &= audience_has_user(&shared->audience, owner.uid);

	g_autoptr(Combiner) combiner = combiner_create(result.profile, set->survey, lossless);
	g_autoptr(Destination) destination = destination_create(output, &owner, error);
	g_autoptr(RecordingWriter) writer =
		destination ? recording_writer_create(destination->fd, result.profile, error) : NULL;
	struct copying copying = { result.profile, combiner, writer, &shared->query, .narrowing = narrowing };
	bool copied = writer && file_set_visit(set, combiner, copy_file, &copying, error);

	cli_print_notes(&result);
	/* The survey does not see every fault. */
	if (!copied || !loses_nothing(set->files, &result.input.files, output, error))
		return false;
	if (shared->filter_words && !copying.ticks)
		return fail(error, "no tick passes the filters, so %s was not written", output);
	note_left_out(result.profile, result.input.skipped);
	if (!recording_writer_finish(writer, error) || !destination_put_in_place(destination, error))
		return false;

	g_autofree char *size = g_format_size(recording_writer_bytes(writer));
	uint32_t runs = profile_run_end(result.profile) - 1;

	if (!shared->query.quiet)
		cli_note("Saved %s (%s): %" PRIu64 " sample%s of %u run%s.", output, size, copying.ticks,
			 plural(copying.ticks), runs, plural(runs));
	return true;
}

int command_merge(int argc, char **argv)
{
	const struct argp filters = { .options = query_filter_options(), .parser = parse_filter };
	const struct argp_child children[] = { { .argp = &filters }, { 0 } };
	const struct argp argp = { options, parse_option, "-o OUT FILE...", help, children, NULL, NULL };
	g_auto(QueryOptions)
		shared = { .query = { .omits_other_runs = true, .now = clock_ns(CLOCK_REALTIME) } };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &shared);
	/* Taking the output out of the options lets it be an input too. */
	if (merge(&shared, g_steal_pointer(&shared.output), &error))
		return EXIT_SUCCESS;
	cli_fail(error);
	return error->domain == QUERY_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}
