#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/options/debug.h"
#include "cli/output_file.h"
#include "io/new_file.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "profile/locator.h"
#include "read/import/importer.h"
#include "read/query/input_files.h"

#define PROGRESS_INTERVAL (2 * NS_PER_SECOND)

struct symbolize_request {
	const char *input;
	const char *output; /* NULL to replace the input */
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
	"\n"
	"Adds the names and lines that a recording lacks, from files with the same build id.";

static const struct argp_option options[] = {
	{ "output", 'o', "OUT", 0, "Write to OUT, and leave FILE as it is", 0 },
	{ "input", 'i', "FILE", 0, "Another way to name FILE, which is " DEFAULT_RECORDING " unless told",
	  0 },
	{ "quiet", 'q', NULL, 0, "Print only errors", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct symbolize_request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = request->debug;
	else if (key == 'o')
		request->output = argument;
	else if (key == 'q')
		request->quiet = true;
	else if (key != 'i' && key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	else if (request->input)
		cli_usage_error(state, "name one recording at a time");
	else
		request->input = argument;
	return 0;
}

static bool loses_nothing(const struct recording_facts *facts, const char *input, const char *output,
			  GError **error)
{
	struct stat status;

	if (facts->imported_bytes)
		return fail(error,
			    "%s is folded stacks, which have no addresses or build ids to find names by",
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

static bool save(const struct recording *recording, const struct profile *profile, const char *input,
		 const char *output, GError **error)
{
	const char *cause;
	g_autofree char *target = output_path_resolve(output, &cause);
	g_auto(NewFile) file = NO_NEW_FILE;

	if (!target || !new_file_init(&file, target, 0600))
		return cannot_write(output, target ? g_strerror(errno) : cause, error);
	copy_ownership(file.fd, input, output);
	return write_recording(file.fd, recording, profile, error) &&
	       ((!fsync(file.fd) && (is_same_path_target(input, output) || new_file_keep_old(&file)) &&
		 new_file_put_in_place(&file)) ||
		cannot_write(output, g_strerror(errno), error));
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

static void add_names(struct profile *profile, const struct symbolize_request *request)
{
	g_autoptr(Symbolizer) symbolizer = symbolizer_create(request->debug->io);
	g_autoptr(Locator) locator = locator_create(symbolizer, profile, profile_run_end(profile) - 1);
	g_autoptr(GArray) old_notes = take_notes(profile);
	g_autofree size_t *gaps = count_gaps(profile);
	uint64_t shown_ns = monotonic_ns();

	debug_options_apply(request->debug, symbolizer);
	locator_fill_gaps(locator, request->quiet ? NULL : show_progress, &shown_ns);
	for (profile_id id = 1; !request->quiet && id < profile_note_end(profile); id++)
		cli_note("%s", profile_string(profile, profile_note(profile, id)->text));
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
	const char *input = request->input ?: DEFAULT_RECORDING;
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

int command_symbolize(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &debug_options_argp }, { 0 } };
	static const struct argp argp = { options, parse_option, "[FILE]", help, children, NULL, NULL };
	g_auto(DebugOptions) debug = { 0 };
	struct symbolize_request request = { .debug = &debug };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &request);
	debug_options_start_io(&debug);
	return symbolize(&request, &error) ? EXIT_SUCCESS : cli_fail(error);
}
