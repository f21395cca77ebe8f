#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/commands/next_step.h"
#include "cli/commands/record_export.h"
#include "cli/first_screen.h"
#include "cli/options/record.h"
#include "cli/supervisor/job_control.h"
#include "cli/supervisor/stop_signals.h"
#include "cli/terminal/progress.h"
#include "collect/pipeline/file_sink.h"
#include "collect/pipeline/session.h"
#include "io/new_file.h"
#include "read/render/views.h"

/* How long the tables wait for source lines, and for a download. `sysprof symbolize` can add the rest. */
#define LINES_WAIT_NS (1500 * NS_PER_MS)
#define DOWNLOAD_WAIT_NS (120 * NS_PER_SECOND)

typedef struct recorder {
	struct record_options options;
	/* If -o names an export, that name, and the recording's, which replaces it in @options. Or NULL. */
	const char *export_path;
	char *export_source;
	struct stop_signals signals;
	struct progress progress;
	struct destination *destination;
	/* NULL if there is no command. */
	struct supervisor *supervisor;
	struct target_watch *watch;
	struct session *session;
	struct file_sink *sink;
} Recorder;

static const char help[] =
	"Examples:\n"
	"  sudo sysprof record -d 10         the whole machine, for 10 seconds\n"
	"  sudo sysprof record -p 811        a process and its descendants, until it ends\n"
	"  sudo sysprof record -- make -j8   a command and all that it starts\n"
	"  sudo sysprof record -o x.svg      a flame graph, beside its recording\n"
	"\n"
	"Samples stacks, saves them, and prints the tick tables.";

static void recorder_deinit(struct recorder *recorder)
{
	g_clear_pointer(&recorder->session, session_destroy);
	g_clear_pointer(&recorder->sink, file_sink_destroy);
	g_clear_pointer(&recorder->watch, target_watch_destroy);
	g_clear_pointer(&recorder->supervisor, supervisor_destroy);
	g_clear_pointer(&recorder->destination, destination_destroy);
	close_fd(&recorder->signals.fd);
	record_options_deinit(&recorder->options);
	g_free(recorder->export_source);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recorder, recorder_deinit)

/* An earlier recording is moved aside only when all else has worked. */
static bool start(struct recorder *recorder, GError **error)
{
	struct record_options *options = &recorder->options;

	recorder->export_source = record_export_source(options->path);
	if (recorder->export_source) {
		recorder->export_path = options->path;
		options->path = recorder->export_source;
	}
	if (!capture_check(options->capture.events.hz, error) ||
	    (options->command && !(recorder->supervisor = record_options_supervise(options, false, error))) ||
	    !stop_signals_init(&recorder->signals, error))
		return false;
	recorder->destination = destination_create(options->path, &options->owner, error);
	if (!recorder->destination)
		return false;
	/* Standard output is the command's alone, so what we would print there goes to standard error. */
	if (options->command)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	recorder->watch = target_watch_create(&options->target);
	recorder->session = session_create(&options->capture, options->labels, NULL, error);
	if (!recorder->session)
		return false;
	debug_options_apply(&options->debug, recorder->session->pipeline->symbolizer);
	recorder->sink = file_sink_create(recorder->session->pipeline, recorder->destination->fd, error);
	return recorder->sink && session_start(recorder->session, error) &&
	       (!recorder->supervisor || supervisor_run_command(recorder->supervisor, error)) &&
	       destination_put_in_place(recorder->destination, error);
}

static void show_ticks(struct recorder *recorder)
{
	const struct session *session = recorder->session;

	progress_show(&recorder->progress,
		      "Recording: %.1f s, %" PRIu64 " ticks, %" PRIu64 " lost. Ctrl-C stops.",
		      (double)(monotonic_ns() - session->pipeline->start) / NS_PER_SECOND, session->ticks,
		      session->lost);
}

static bool is_told_to_stop(struct recorder *recorder)
{
	bool signalled = stop_signals_read(&recorder->signals);

	if (!recorder->supervisor)
		return signalled;
	return supervisor_command_ended(recorder->supervisor) ||
	       (signalled &&
		supervisor_signal_stops_recorder(recorder->supervisor, recorder->signals.received));
}

/* Only -d and the end of a target end the command too. A failure to record is no concern of the command's. */
static void sample(struct recorder *recorder)
{
	struct supervisor *supervisor = recorder->supervisor;
	uint64_t duration = recorder->options.duration_ns, start = recorder->session->pipeline->start;
	uint64_t deadline = duration && duration < UINT64_MAX - start ? start + duration : UINT64_MAX;
	bool is_due = false;

	/* A command has the terminal to itself. */
	recorder->progress.wanted = !recorder->options.quiet && !supervisor;
	while (!is_due && session_step(recorder->session, deadline, recorder->signals.fd) &&
	       !is_told_to_stop(recorder)) {
		show_ticks(recorder);
		is_due = monotonic_ns() >= deadline || target_watch_ended(recorder->watch);
	}
	session_stop(recorder->session);
	session_measure_multiplexing(recorder->session);
	recorder->sink->command_finished =
		recorder->options.records_command && supervisor_command_finished(supervisor);
	progress_clear(&recorder->progress);
	if (supervisor && is_due)
		supervisor_end_command(supervisor);
}

static bool show_lines(void *context, size_t pending, const char *library)
{
	struct recorder *recorder = context;

	progress_show(&recorder->progress, "Reading source lines: %zu to go, most in %s. Ctrl-C skips them.",
		      pending, library);
	return !stop_signals_hurried();
}

static bool finish(struct recorder *recorder, GError **error)
{
	uint64_t wait = recorder->options.debug.debuginfod ? DOWNLOAD_WAIT_NS : LINES_WAIT_NS;

	recorder->progress.wanted = !recorder->options.quiet;
	stop_signals_allow_hurry();

	bool saved = file_sink_finish(recorder->sink, monotonic_ns() + wait, show_lines, recorder, error);

	progress_clear(&recorder->progress);
	return saved;
}

static void print_tables(const struct recorder *recorder)
{
	g_autoptr(Events) events = events_split(recorder->sink->pipeline->profile, recorder->sink->tally);
	struct table_style style = { .top = DEFAULT_TOP,
				     .height = SCREEN_HEIGHT,
				     .colour = cli_use_colour() };

	cli_print_first_screen(events, (struct screen_request){ .style = style });
}

static void print_result(const struct recorder *recorder)
{
	const char *path = recorder->options.path;
	g_autofree char *next = recorder->export_path ? g_strconcat("open ", recorder->export_path, NULL)
						      : next_step(recorder->sink->pipeline->profile,
								  recorder->sink->tally, path);

	if (recorder->supervisor)
		supervisor_await_command(recorder->supervisor);
	print_tables(recorder);
	cli_print_saved(path, recording_writer_bytes(recorder->sink->writer), next);
}

int command_record(int argc, char **argv)
{
	struct argp argp = record_options_argp;
	g_auto(Recorder) recorder = { .signals.fd = -1 };
	g_autoptr(GError) error = NULL;

	argp.doc = help;
	cli_parse(&argp, argc, argv, ARGP_IN_ORDER, &recorder.options);
	if (!start(&recorder, &error))
		return cli_fail(error);
	sample(&recorder);
	if (!finish(&recorder, &error)) {
		/* The tables of what could be summed are the more welcome for there being no whole file. */
		if (!recorder.options.quiet && tally_cost(recorder.sink->tally).ticks)
			print_tables(&recorder);
		return cli_fail(error);
	}
	if (recorder.export_path && !record_export_run(recorder.export_source, recorder.export_path, &error))
		return cli_fail(error);
	if (recorder.supervisor)
		supervisor_report_success(recorder.supervisor);
	/* The recording is saved, so a closed pipe may end sysprof, as it does other programs. */
	signal_unblock(SIGPIPE);
	if (!recorder.options.quiet)
		print_result(&recorder);
	return EXIT_SUCCESS;
}
