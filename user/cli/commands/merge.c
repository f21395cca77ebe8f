#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/query.h"
#include "io/new_file.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "read/export/exporter.h"

struct copying {
	struct profile *merged;
	struct combiner *combiner;
	struct recording_writer *writer;
};

static const char help[] =
	"Examples:\n"
	"  sysprof merge -o fleet.sysprof web1.sysprof web2.sysprof\n"
	"  sysprof merge -o week.sysprof week.sysprof today/\n"
	"\n"
	"Writes recordings, folders of them and other tools' files as one recording. Each run keeps its "
	"host, time, rate and labels, and is taken once.";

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

	if (key == ARGP_KEY_END)
		check_paths(state, shared->output, shared->paths);
	return query_parse_option(shared, key == ARGP_KEY_ARG ? 'i' : key, argument, state);
}

static bool copy_sample(void *context, const struct profile_sample *sample, GError **error)
{
	struct copying *copying = context;
	struct profile_sample copy = *sample;

	copy.event = combiner_event(copying->combiner, sample->event);
	copy.thread = combiner_thread(copying->combiner, sample->thread);
	copy.stack = combiner_stack(copying->combiner, sample->stack);
	copy.waker = combiner_waker(copying->combiner, sample->waker);
	return recording_writer_add(copying->writer, &copy, error);
}

/* The merged file is marked as complete, so a note must say which of its runs were cut off. */
static bool copy_file(void *context, const struct loaded_file *file, GError **error)
{
	struct copying *copying = context;

	for (profile_id run = 1; run < profile_run_end(file->tables.profile); run++) {
		if (file->input->is_cut_off && file->tables.counts[run])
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
	static const struct combiner_options lossless = { .is_lossless = true,
							  .keeps_addresses = true,
							  .keeps_threads = true };
	struct owner owner = owner_find();
	g_auto(QueryResult) result = { 0 };

	query_result_init(&result);

	g_autoptr(FileSet) set = file_set_survey(cli_file_inputs(shared), &shared->query, &result, error);

	if (!set || !loses_nothing(set->files, &result.input.files, output, error))
		return false;
	/* The result is private, and goes to the user who typed sudo only if that user can read its parts. */
	owner.under_sudo &= audience_has_user(&shared->audience, owner.uid);

	g_autoptr(Combiner) combiner = combiner_create(result.profile, set->survey, lossless);
	g_autoptr(Destination) destination = destination_create(output, &owner, error);
	g_autoptr(RecordingWriter) writer =
		destination ? recording_writer_create(destination->fd, result.profile, error) : NULL;
	struct copying copying = { result.profile, combiner, writer };
	bool copied = writer && file_set_visit(set, combiner, copy_file, &copying, error);

	cli_print_notes(&result);
	/* The survey does not see every fault. */
	if (!copied || !loses_nothing(set->files, &result.input.files, output, error))
		return false;
	note_left_out(result.profile, result.input.skipped);
	if (!recording_writer_finish(writer, error) || !destination_put_in_place(destination, error))
		return false;

	g_autofree char *size = g_format_size(recording_writer_bytes(writer));
	uint32_t runs = profile_run_end(result.profile) - 1;

	if (!shared->query.quiet)
		cli_note("Saved %s (%s): %" PRIu64 " sample%s of %u run%s.", output, size, result.input.ticks,
			 plural(result.input.ticks), runs, plural(runs));
	return true;
}

int command_merge(int argc, char **argv)
{
	static const struct argp argp = { options, parse_option, "-o OUT FILE...", help, NULL, NULL, NULL };
	g_auto(QueryOptions) shared = { 0 };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &shared);
	/* Taking the output out of the options lets it be an input too. */
	return merge(&shared, g_steal_pointer(&shared.output), &error) ? EXIT_SUCCESS : cli_fail(error);
}
