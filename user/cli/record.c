#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/next_step.h"
#include "cli/progress.h"
#include "cli/record_options.h"
#include "cli/stop_signals.h"
#include "record/command.h"
#include "record/destination.h"
#include "record/session.h"

/* How long the tables wait for source lines, and for a download. `sysprof symbolize` can add the rest. */
#define LINES_WAIT_NS (1500 * NS_PER_MS)
#define DOWNLOAD_WAIT_NS (120 * NS_PER_SECOND)
#define COMMAND_POLL_US 2000
#define COMMAND_WAIT_NS (2 * NS_PER_SECOND)

typedef struct recording {
	struct record_options options;
	struct stop_signals signals;
	struct progress progress;
	struct destination *destination;
	struct command *command;
	struct target_watch *watch;
	struct session *session;
	int status;
} Recording;

static void recording_deinit(struct recording *recording)
{
	g_clear_pointer(&recording->session, session_destroy);
	g_clear_pointer(&recording->watch, target_watch_destroy);
	g_clear_pointer(&recording->command, command_destroy);
	g_clear_pointer(&recording->destination, destination_destroy);
	stop_signals_deinit(&recording->signals);
	record_options_deinit(&recording->options);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_deinit)

static bool prepare_command(struct recording *recording, GError **error)
{
	recording->command =
		record_options_create_command(&recording->options, &recording->signals.mask, error);
	/* Standard output is the command's alone, so what we would print there goes to standard error. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	return recording->command;
}

/* An earlier recording is moved aside only when all else has worked. */
static bool start(struct recording *recording, GError **error)
{
	struct record_options *options = &recording->options;
	struct owner owner = owner_find();

	if (!capture_check(options->capture.events.hz, error) ||
	    !stop_signals_init(&recording->signals, error))
		return false;
	recording->destination = destination_create(options->path, &owner, error);
	if (!recording->destination || (options->command && !prepare_command(recording, error)))
		return false;
	recording->watch = target_watch_create(&options->target);
	recording->session = session_create(&options->capture, error);
	if (!recording->session)
		return false;
	profile_label_run(recording->session->profile, recording->session->run, options->labels);
	debug_options_apply(&options->debug, recording->session->namer);
	if (!session_start(recording->session, recording->destination->fd, error) ||
	    (recording->command && !command_start(recording->command, error)))
		return false;
	if (destination_put_in_place(recording->destination, error))
		return true;
	if (recording->command)
		command_signal(recording->command, SIGTERM);
	return false;
}

static void show_ticks(struct recording *recording)
{
	const struct session *session = recording->session;

	progress_show(
		&recording->progress, "Recording: %.1f s, %" PRIu64 " ticks, %" PRIu64 " lost. Ctrl-C stops.",
		(double)(monotonic_ns() - session->start) / NS_PER_SECOND, session->ticks, session->lost);
}

static void sample(struct recording *recording)
{
	uint64_t duration = recording->options.duration_ns, start = recording->session->start;
	uint64_t deadline = duration && duration < UINT64_MAX - start ? start + duration : UINT64_MAX;

	/* A command has the terminal to itself. */
	recording->progress.wanted = !recording->options.quiet && !recording->command;
	while (session_step(recording->session, deadline, recording->signals.fd) &&
	       !stop_signals_read(&recording->signals) && monotonic_ns() < deadline &&
	       !(recording->command && command_ended(recording->command, &recording->status)) &&
	       !target_watch_ended(recording->watch))
		show_ticks(recording);
	session_stop(recording->session);
	recording->session->command_finished =
		recording->options.records_command && !recording->signals.received &&
		(command_ended(recording->command, &(int){ 0 }) || target_watch_ended(recording->watch));
	progress_clear(&recording->progress);
	if (recording->command && !recording->signals.from_terminal)
		command_signal(recording->command, recording->signals.received ?: SIGTERM);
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

	bool saved = session_finish(recording->session, monotonic_ns() + wait, show_lines, recording, error);

	progress_clear(&recording->progress);
	return saved;
}

static void print_result(const struct recording *recording)
{
	const char *path = recording->options.path;
	g_autofree char *size = g_format_size(recorder_bytes(recording->session->recorder));
	g_autofree char *next = next_step(recording->session->profile, recording->session->tally, path);

	cli_print_first_screen(recording->session->profile, recording->session->tally);
	cli_note("Saved %s (%s). Next: %s", path, size, next);
}

/* A command that was cut short by -d, or by the target's end, did nothing wrong. One that was interrupted did
 * not finish. */
static void await_command(struct recording *recording)
{
	uint64_t deadline = monotonic_ns() + COMMAND_WAIT_NS;
	int status;

	while (!command_ended(recording->command, &status)) {
		if (monotonic_ns() > deadline) {
			if (!recording->options.quiet)
				cli_note("%s (%d) is still running.", recording->options.command[0],
					 command_pid(recording->command));
			status = EXIT_SIGNAL_BASE + recording->signals.received;
			break;
		}
		g_usleep(COMMAND_POLL_US);
	}
	if (recording->signals.received)
		recording->status = status;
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
		if (!recording.options.quiet && tally_ticks(recording.session->tally))
			cli_print_first_screen(recording.session->profile, recording.session->tally);
		return cli_fail(error);
	}
	stop_signals_allow_broken_pipe();
	if (!recording.options.quiet)
		print_result(&recording);
	if (recording.command)
		await_command(&recording);
	return recording.status;
}
