#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/commands/next_step.h"
#include "cli/options/record.h"
#include "cli/supervisor/stop_signals.h"
#include "cli/terminal/progress.h"
#include "collect/pipeline/file_sink.h"
#include "collect/pipeline/session.h"
#include "io/new_file.h"

/* How long the tables wait for source lines, and for a download. `sysprof symbolize` can add the rest. */
#define LINES_WAIT_NS (1500 * NS_PER_MS)
#define DOWNLOAD_WAIT_NS (120 * NS_PER_SECOND)

typedef struct recording {
	struct record_options options;
	struct stop_signals signals;
	struct progress progress;
	struct destination *destination;
	/* NULL if there is no command. */
	struct supervisor *supervisor;
	struct target_watch *watch;
	struct session *session;
	struct file_sink *sink;
} Recording;

static void recording_deinit(struct recording *recording)
{
	g_clear_pointer(&recording->session, session_destroy);
	g_clear_pointer(&recording->sink, file_sink_destroy);
	g_clear_pointer(&recording->watch, target_watch_destroy);
	g_clear_pointer(&recording->supervisor, supervisor_destroy);
	g_clear_pointer(&recording->destination, destination_destroy);
	stop_signals_deinit(&recording->signals);
	record_options_deinit(&recording->options);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_deinit)

/* An earlier recording is moved aside only when all else has worked. */
static bool start(struct recording *recording, GError **error)
{
	struct record_options *options = &recording->options;

	if (!capture_check(options->capture.events.hz, error) ||
	    (options->command &&
	     !(recording->supervisor = record_options_supervise(options, false, error))) ||
	    !stop_signals_init(&recording->signals, error))
		return false;
	recording->destination = destination_create(options->path, &options->owner, error);
	if (!recording->destination)
		return false;
	/* Standard output is the command's alone, so what we would print there goes to standard error. */
	if (options->command)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	recording->watch = target_watch_create(&options->target);
	recording->session = session_create(&options->capture, options->labels, NULL, error);
	if (!recording->session)
		return false;
	debug_options_apply(&options->debug, recording->session->pipeline->symbolizer);
	recording->sink = file_sink_create(recording->session->pipeline, recording->destination->fd, error);
	return recording->sink && session_start(recording->session, error) &&
	       (!recording->supervisor || supervisor_run_command(recording->supervisor, error)) &&
	       destination_put_in_place(recording->destination, error);
}

static void show_ticks(struct recording *recording)
{
	const struct session *session = recording->session;

	progress_show(&recording->progress,
		      "Recording: %.1f s, %" PRIu64 " ticks, %" PRIu64 " lost. Ctrl-C stops.",
		      (double)(monotonic_ns() - session->pipeline->start) / NS_PER_SECOND, session->ticks,
		      session->lost);
}

static bool is_told_to_stop(struct recording *recording)
{
	bool signalled = stop_signals_read(&recording->signals);

	if (!recording->supervisor)
		return signalled;
	return supervisor_command_ended(recording->supervisor) ||
	       (signalled &&
		supervisor_signal_stops_recorder(recording->supervisor, recording->signals.received));
}

/* Only -d and the end of a target end the command too. A failure to record is no concern of the command's. */
static void sample(struct recording *recording)
{
	struct supervisor *supervisor = recording->supervisor;
	uint64_t duration = recording->options.duration_ns, start = recording->session->pipeline->start;
	uint64_t deadline = duration && duration < UINT64_MAX - start ? start + duration : UINT64_MAX;
	bool is_due = false;

	/* A command has the terminal to itself. */
	recording->progress.wanted = !recording->options.quiet && !supervisor;
	while (!is_due && session_step(recording->session, deadline, recording->signals.fd) &&
	       !is_told_to_stop(recording)) {
		show_ticks(recording);
		is_due = monotonic_ns() >= deadline || target_watch_ended(recording->watch);
	}
	session_stop(recording->session);
	session_measure_multiplexing(recording->session);
	recording->sink->command_finished =
		recording->options.records_command && supervisor_command_finished(supervisor);
	progress_clear(&recording->progress);
	if (supervisor && is_due)
		supervisor_end_command(supervisor);
}

static bool show_lines(void *context, size_t pending, const char *library)
{
	struct recording *recording = context;

	progress_show(&recording->progress, "Reading source lines: %zu to go, most in %s. Ctrl-C skips them.",
		      pending, library);
	return !stop_signals_hurried();
}

static bool finish(struct recording *recording, GError **error)
{
	uint64_t wait = recording->options.debug.debuginfod ? DOWNLOAD_WAIT_NS : LINES_WAIT_NS;

	recording->progress.wanted = !recording->options.quiet;
	stop_signals_allow_hurry();

	bool saved = file_sink_finish(recording->sink, monotonic_ns() + wait, show_lines, recording, error);

	progress_clear(&recording->progress);
	return saved;
}

static void print_result(const struct recording *recording)
{
	const char *path = recording->options.path;
	g_autofree char *size = g_format_size(recording_writer_bytes(recording->sink->writer));
	g_autofree char *next = next_step(recording->sink->pipeline->profile, recording->sink->tally, path);

	if (recording->supervisor)
		supervisor_await_command(recording->supervisor);
	cli_print_first_screen(recording->sink->pipeline->profile, recording->sink->tally);
	cli_note("Saved %s (%s). Next: %s", path, size, next);
}

int command_record(int argc, char **argv)
{
	g_auto(Recording) recording = { .signals.fd = -1 };
	g_autoptr(GError) error = NULL;

	record_options_parse(&recording.options, argc, argv);
	if (!start(&recording, &error))
		return cli_fail(error);
	sample(&recording);
	if (!finish(&recording, &error)) {
		/* The tables of what could be summed are the more welcome for there being no whole file. */
		if (!recording.options.quiet && tally_cost(recording.sink->tally).ticks)
			cli_print_first_screen(recording.sink->pipeline->profile, recording.sink->tally);
		return cli_fail(error);
	}
	if (recording.supervisor)
		supervisor_report_success(recording.supervisor);
	stop_signals_allow_broken_pipe();
	if (!recording.options.quiet)
		print_result(&recording);
	return EXIT_SUCCESS;
}
