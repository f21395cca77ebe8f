#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/options/debug.h"
#include "cli/output_file.h"
#include "cli/terminal/progress.h"
#include "fleet/agent/marks.h"
#include "io/new_file.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "profile/gap_pool.h"
#include "read/import/importer.h"
#include "read/query/input_files.h"

#define PROGRESS_INTERVAL (2 * NS_PER_SECOND)
#define MOST_NAMED_FAILURES 10

struct symbolize_request {
	GPtrArray *inputs;
	const char *output; /* NULL to replace the inputs */
	struct debug_options *debug;
	bool quiet;
};

/* Counts of the locations in native code. */
struct census {
	size_t all;
	size_t named;
	size_t lined;
};

static const char help[] =
	"Examples:\n"
	"  sysprof symbolize --debug-dir build/\n"
	"  sysprof symbolize server.sysprof --debuginfod -o named.sysprof\n"
	"  sysprof symbolize /var/lib/sysprof --debug-dir build/    an agent's windows, while it runs\n"
	"\n"
	"Adds the names and lines that recordings lack, from files with the same build id.";

static const struct argp_option options[] = {
	{ "output", 'o', "OUT", 0, "Write to OUT, and leave FILE as it is", 0 },
	{ "input", 'i', "FILE", 0, "Another way to name FILE, which is " DEFAULT_RECORDING " unless told",
	  0 },
	{ "quiet", 'q', NULL, 0, "Print only errors", 0 },
	{ 0 },
};

static bool is_one_file(const GPtrArray *inputs)
{
	return inputs->len == 1 && !g_file_test(inputs->pdata[0], G_FILE_TEST_IS_DIR);
}

static void settle(const struct argp_state *state, struct symbolize_request *request)
{
	if (!request->inputs->len)
		g_ptr_array_add(request->inputs, (char *)DEFAULT_RECORDING);
	if (request->output && !is_one_file(request->inputs))
		cli_usage_error(state, "-o is for one recording. To leave these as they are, `sysprof merge` "
				       "them, and symbolize the result");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct symbolize_request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = request->debug;
	else if (key == 'o')
		request->output = argument;
	else if (key == 'q')
		request->quiet = true;
	else if (key == 'i' || key == ARGP_KEY_ARG)
		g_ptr_array_add(request->inputs, argument);
	else if (key == ARGP_KEY_END)
		settle(state, request);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static bool loses_nothing(const struct recording_facts *facts, const char *input, const char *output,
			  GError **error)
{
	struct stat status;

	if (facts->imported_bytes)
		return fail(error,
			    "%s is another tool's file, which has no addresses that names could be added to",
			    input);
	if (facts->unknown_records || facts->minor > FORMAT_MINOR)
		return fail(
			error,
			"%s holds data from a later sysprof, which this one would lose. Use the later one",
			input);
	if (!facts->complete && is_same_path_target(input, output))
		return cannot_write(output, "it is cut off, or still being recorded", error);
	if (!stat(output, &status) && !S_ISREG(status.st_mode))
		return cannot_write(output, "it is not a regular file", error);
	return true;
}

static bool copy_sample(void *writer, const struct profile_sample *sample, GError **error)
{
	return recording_writer_add(writer, sample, error);
}

/* A recording that was cut off must not come to look complete. */
static bool write_recording(int fd, const struct recording *recording, const struct profile *profile,
			    GError **error)
{
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, profile, error);

	if (!writer || !recording_read_samples(recording, copy_sample, writer, error))
		return false;
	return recording_facts(recording)->complete ? recording_writer_finish(writer, error)
						    : recording_writer_flush(writer, error);
}

/* If the owner cannot be kept, the file stays private to us. */
static void copy_ownership(int fd, const char *input, const char *output)
{
	struct audience audience = { .output = output };
	struct stat status;

	if (stat(input, &status) || !S_ISREG(status.st_mode))
		return;
	audience_add_input(&audience, input);
	if (!is_same_path_target(input, output))
		audience_add_replaced(&audience, output);
	if (!fchown(fd, audience_has_user(&audience, status.st_uid) ? status.st_uid : geteuid(),
		    status.st_gid))
		audience_grant(&audience, fd, status.st_mode);
}

/*
 * A backend that has only some parts of a window is sent the others later, and new names could split the
 * window differently. A window that the agent has deleted must stay deleted: its marks are gone too, so it
 * would be delivered again.
 */
static bool replace(struct new_file *file, const char *path, GError **error)
{
	if (marks_show_partial_delivery(file->folder, file->name))
		return fail(error, "a backend has only a part of %s so far. Try again once it is delivered",
			    path);
	return new_file_replace(file) || cannot_write(path, g_strerror(errno), error);
}

static bool save(const struct recording *recording, const struct profile *profile, const char *input,
		 const char *output, GError **error)
{
	const char *cause;
	g_autofree char *target = output_path_resolve(output, &cause);
	g_auto(NewFile) file = NO_NEW_FILE;

	if (!target || !new_file_init(&file, target, 0600))
		return cannot_write(output, target ? g_strerror(errno) : cause, error);
	copy_ownership(file.fd, input, output);
	if (!write_recording(file.fd, recording, profile, error))
		return false;
	if (fsync(file.fd))
		return cannot_write(output, g_strerror(errno), error);
	if (g_str_equal(input, output) || is_same_path_target(input, output))
		return replace(&file, output, error);
	return (new_file_keep_old(&file) && new_file_put_in_place(&file)) ||
	       cannot_write(output, g_strerror(errno), error);
}

static struct census take_census(const struct profile *profile)
{
	struct census census = { 0 };

	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		const struct profile_location *location = profile_location(profile, id);
		const struct profile_function *function = profile_function(profile, location->function);

		if (profile_library(profile, function->library)->kind != CODE_NATIVE)
			continue;
		census.all++;
		census.named += function->name != 0;
		census.lined += location->line != 0;
	}
	return census;
}

static bool show_progress(void *context, size_t pending, const char *library)
{
	uint64_t *shown_ns = context;

	if (monotonic_ns() - *shown_ns >= PROGRESS_INTERVAL) {
		cli_note("Reading the debug information of %s; %zu addresses to go", library, pending);
		*shown_ns = monotonic_ns();
	}
	return true;
}

/* By library: the names and lines that its locations lack. */
static size_t *count_gaps(const struct profile *profile)
{
	size_t *gaps = g_new0(size_t, profile_library_end(profile));

	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		const struct profile_location *location = profile_location(profile, id);
		const struct profile_function *function = profile_function(profile, location->function);

		gaps[function->library] += !function->name + !location->line;
	}
	return gaps;
}

static GArray *take_notes(struct profile *profile)
{
	GArray *notes = g_array_new(FALSE, FALSE, sizeof(struct profile_note));

	for (profile_id id = 1; id < profile_note_end(profile); id++)
		g_array_append_vals(notes, profile_note(profile, id), 1);
	profile_clear_notes(profile);
	return notes;
}

/* Drops the old notes about libraries that gained names or lines. Any that still hold were given again. */
static void restore_notes(struct profile *profile, const GArray *notes, const size_t *gaps_before)
{
	g_autofree size_t *gaps = count_gaps(profile);

	for (unsigned int i = 0; i < notes->len; i++) {
		const struct profile_note *note = &g_array_index(notes, struct profile_note, i);

		if (!note->library || gaps[note->library] >= gaps_before[note->library])
			profile_add_note(profile, note);
	}
}

static void print_notes(const struct profile *profile, const struct symbolize_request *request)
{
	for (profile_id id = 1; !request->quiet && id < profile_note_end(profile); id++)
		cli_note("%s", profile_string(profile, profile_note(profile, id)->text));
}

static void add_names(struct profile *profile, const struct symbolize_request *request)
{
	g_autoptr(Symbolizer) symbolizer = symbolizer_create(request->debug->io);
	g_autoptr(Locator) locator = locator_create(symbolizer, profile, profile_run_end(profile) - 1);
	g_autoptr(GArray) old_notes = take_notes(profile);
	g_autofree size_t *gaps = count_gaps(profile);
	uint64_t shown_ns = monotonic_ns();

	debug_options_apply(request->debug, symbolizer);
	locator_fill_gaps(locator, request->quiet ? NULL : show_progress, &shown_ns);
	print_notes(profile, request);
	restore_notes(profile, old_notes, gaps);
}

static void sum_up(struct census before, struct census after, const char *output)
{
	cli_note("Added %zu names and %zu lines. Of the %zu addresses of native code in %s, %zu have a name "
		 "and %zu a line.",
		 after.named - before.named, after.lined - before.lined, after.all, output, after.named,
		 after.lined);
	if (after.named < after.all)
		cli_note("For the rest, give a folder with their unstripped binaries or debug files to "
			 "--debug-dir, or try --debuginfod.");
}

static bool symbolize(const struct symbolize_request *request, GError **error)
{
	const char *input = request->inputs->pdata[0];
	const char *output = request->output ?: input;
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open(input, profile, error);

	if (!recording || !loses_nothing(recording_facts(recording), input, output, error))
		return false;

	struct census before = take_census(profile);

	add_names(profile, request);
	if (!save(recording, profile, input, output, error))
		return false;
	if (!request->quiet)
		sum_up(before, take_census(profile), output);
	return true;
}

/* Many recordings */

struct batch {
	const struct symbolize_request *request;
	struct gap_pool *pool;
	struct census before;
	struct census after;
	unsigned int rewritten;
	unsigned int failures;
};

/* A step gets one recording, which can be rewritten without loss. */
typedef bool batch_step(struct batch *batch, const char *path, const struct recording *recording,
			struct profile *profile, GError **error);

static bool pool_gaps(struct batch *batch, G_GNUC_UNUSED const char *path,
		      G_GNUC_UNUSED const struct recording *recording, struct profile *profile,
		      G_GNUC_UNUSED GError **error)
{
	gap_pool_add(batch->pool, profile);
	return true;
}

static void census_add(struct census *sum, struct census more)
{
	*sum = (struct census){ sum->all + more.all, sum->named + more.named, sum->lined + more.lined };
}

static bool rewrite_if_it_gains(struct batch *batch, const char *path, const struct recording *recording,
				struct profile *profile, GError **error)
{
	struct census before = take_census(profile);
	g_autoptr(GArray) old_notes = take_notes(profile);
	g_autofree size_t *gaps = count_gaps(profile);

	gap_pool_fill(batch->pool, profile);
	restore_notes(profile, old_notes, gaps);

	struct census after = take_census(profile);
	bool gains = after.named > before.named || after.lined > before.lined;

	if (gains && !save(recording, profile, path, path, error))
		return false;
	batch->rewritten += gains;
	census_add(&batch->before, before);
	census_add(&batch->after, after);
	return true;
}

/* A file that fails is named, and taken out of @files. One that an agent has deleted meanwhile is no failure.
 */
static void for_each_file(struct batch *batch, GPtrArray *files, const char *doing, batch_step *step)
{
	struct progress progress = { .wanted = !batch->request->quiet };

	for (unsigned int i = 0; i < files->len;) {
		const struct input_file *file = files->pdata[i];
		g_autoptr(GError) error = NULL;
		g_autoptr(Profile) profile = profile_create();
		g_autoptr(Recording) recording = recording_open(file->path, profile, &error);

		progress_show(&progress, "%s file %u of %u", doing, i + 1, files->len);
		if (recording && loses_nothing(recording_facts(recording), file->path, file->path, &error) &&
		    step(batch, file->path, recording, profile, &error)) {
			i++;
			continue;
		}
		progress_clear(&progress);
		if ((file->is_named || !input_file_is_gone(file)) && ++batch->failures <= MOST_NAMED_FAILURES)
			cli_note("sysprof: warning: left a file as it is: %s", error->message);
		g_ptr_array_remove_index(files, i);
	}
	progress_clear(&progress);
}

static bool symbolize_many(const struct symbolize_request *request, GError **error)
{
	g_autoptr(GPtrArray) files = input_files_list(request->inputs, error);

	if (!files)
		return false;

	g_autoptr(Symbolizer) symbolizer = symbolizer_create(request->debug->io);
	g_autoptr(GapPool) pool = gap_pool_create();
	struct batch batch = { .request = request, .pool = pool };

	for_each_file(&batch, files, "Reading", pool_gaps);

	uint64_t shown_ns = monotonic_ns();

	debug_options_apply(request->debug, symbolizer);
	print_notes(gap_pool_look_up(pool, symbolizer, request->quiet ? NULL : show_progress, &shown_ns),
		    request);
	for_each_file(&batch, files, "Adding names to", rewrite_if_it_gains);

	g_autofree char *all = g_strdup_printf("%u recording%s", files->len, plural(files->len));

	if (!request->quiet && files->len) {
		cli_note("Rewrote %u of %s.", batch.rewritten, all);
		sum_up(batch.before, batch.after, all);
	}
	return !batch.failures || fail(error, "%u file%s could not be given names. The others are done",
				       batch.failures, plural(batch.failures));
}

int command_symbolize(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &debug_options_argp }, { 0 } };
	static const struct argp argp = { options, parse_option, "[FILE]...", help, children, NULL, NULL };
	g_auto(DebugOptions) debug = { 0 };
	g_autoptr(GPtrArray) inputs = g_ptr_array_new();
	struct symbolize_request request = { inputs, .debug = &debug };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &request);
	debug_options_start_io(&debug);
	if (is_one_file(inputs) ? symbolize(&request, &error) : symbolize_many(&request, &error))
		return EXIT_SUCCESS;
	return cli_fail(error);
}
