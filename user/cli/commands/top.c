#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/options/top.h"
#include "cli/supervisor/stop_signals.h"
#include "cli/terminal/feed.h"
#include "cli/terminal/terminal.h"
#include "read/render/text_report.h"

/* How soon the end of a target is noticed. */
#define WATCH_INTERVAL_MS 100

typedef struct top {
	struct top_options options;
	struct stop_signals signals;
	/* NULL if there is no command. */
	struct supervisor *supervisor;
	struct target_watch *watch;
	struct session *session;
	struct feed *feed;
	/* Both are NULL when tables are printed instead. */
	struct terminal *terminal;
	struct browser *browser;
	struct io_context *io; /* the browser's */
	uint64_t refreshes;
	bool quit;
	/* A signal or the loss of its output made top quit, and not a key or an option. */
	bool interrupted;
} Top;

static void top_deinit(struct top *top)
{
	g_clear_pointer(&top->terminal, terminal_close);
	g_clear_pointer(&top->browser, browser_destroy);
	g_clear_pointer(&top->io, io_context_destroy);
	g_clear_pointer(&top->feed, feed_destroy);
	g_clear_pointer(&top->session, session_destroy);
	g_clear_pointer(&top->watch, target_watch_destroy);
	g_clear_pointer(&top->supervisor, supervisor_destroy);
	stop_signals_deinit(&top->signals);
	record_options_deinit(&top->options.record);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Top, top_deinit)

/* Ctrl-\ would otherwise leave the terminal as it is. */
static void quit_in_order(int signal G_GNUC_UNUSED)
{
	kill(getpid(), SIGTERM);
}

static bool open_screen(struct top *top, GError **error)
{
	const struct record_options *record = &top->options.record;

	setlocale(LC_CTYPE, "");
	signal(SIGQUIT, quit_in_order);
	top->io = io_context_derive(top->session->io);
	top->browser = browser_create((struct browser_options){
		top->options.key, record->path, record->debug.directories, !record->quiet, top->io });
	top->terminal = terminal_open(cli_use_colour(), error);
	return top->terminal;
}

static bool start(struct top *top, GError **error)
{
	struct record_options *record = &top->options.record;

	if (!capture_check(record->capture.events.hz, error) ||
	    (record->command &&
	     !(top->supervisor = record_options_supervise(record, terminal_is_usable(), error))) ||
	    !stop_signals_init(&top->signals, error))
		return false;
	top->watch = target_watch_create(&record->target);
	top->session = session_create(&record->capture, error);
	if (!top->session)
		return false;
	profile_label_run(top->session->profile, top->session->run, record->labels);
	debug_options_apply(&record->debug, top->session->symbolizer);
	top->feed = feed_create(top->session, top->options.interval_ns, error);
	return top->feed && (!terminal_is_usable() || open_screen(top, error)) &&
	       (!top->supervisor || supervisor_run_command(top->supervisor, error));
}

static void interrupt(struct top *top)
{
	top->quit = top->interrupted = true;
}

static void read_signals(struct top *top)
{
	if (stop_signals_read(&top->signals) &&
	    (!top->supervisor || supervisor_signal_stops_recorder(top->supervisor, top->signals.received)))
		interrupt(top);
}

/* A reader that has stalled must not keep a signal from ending us. One that has left is no error. */
static bool write_out(struct top *top, const GString *text, GError **error)
{
	struct pollfd fds[] = { { STDOUT_FILENO, POLLOUT, 0 }, { top->signals.fd, POLLIN, 0 } };

	for (size_t done = 0; done < text->len && !top->quit;) {
		poll(fds, G_N_ELEMENTS(fds), -1);
		read_signals(top);

		ssize_t written = fds[0].revents ? write(STDOUT_FILENO, text->str + done,
							 MIN(text->len - done, PIPE_BUF))
						 : 0;

		if (written < 0 && errno == EPIPE)
			interrupt(top);
		else if (written < 0 && errno != EAGAIN && errno != EINTR)
			return fail(error,
				    "cannot write the output: %s. Send it somewhere else, or free some space",
				    g_strerror(errno));
		done += MAX(written, 0);
	}
	return true;
}

static bool print_table(struct top *top, const struct snapshot *snapshot, bool is_last, GError **error)
{
	g_autoptr(Events) events = snapshot_tally(snapshot, &(struct filter_options){ 0 }, 0);
	g_autoptr(GString) out = g_string_new(NULL);

	screen_by(out, events, top->options.key,
		  &(struct table_style){ .top = top->options.rows, .colour = cli_use_colour() });
	if (!is_last)
		g_string_append_c(out, '\n');
	if (!write_out(top, out, error))
		return false;
	if (is_last && !top->options.record.quiet)
		cli_print_hints(events->profile, events->each->tally);
	return true;
}

/* The last table stays, so it is printed once the screen is restored. */
static bool take_refresh(struct top *top, GError **error)
{
	g_autoptr(Snapshot) snapshot = feed_take(top->feed);

	if (!snapshot)
		return true;

	bool is_last = ++top->refreshes == top->options.refreshes;

	if (is_last)
		g_clear_pointer(&top->terminal, terminal_close);
	if (top->terminal)
		browser_show(top->browser, g_steal_pointer(&snapshot));
	else if (!print_table(top, snapshot, is_last, error))
		return false;
	top->quit |= is_last;
	return true;
}

static bool has_ended(struct top *top)
{
	uint64_t duration = top->options.record.duration_ns;

	return (top->supervisor && supervisor_command_ended(top->supervisor)) ||
	       target_watch_ended(top->watch) ||
	       (duration && monotonic_ns() - top->session->start >= duration);
}

static void wait_for_news(struct top *top)
{
	struct pollfd fds[] = {
		{ top->terminal ? STDIN_FILENO : -1, POLLIN, 0 },
		{ top->signals.fd, POLLIN, 0 },
		{ feed_fd(top->feed), POLLIN, 0 },
	};

	poll(fds, G_N_ELEMENTS(fds), WATCH_INTERVAL_MS);
	read_signals(top);
	if (fds[0].revents & (POLLHUP | POLLERR))
		interrupt(top);
	for (uint32_t key; top->terminal && !top->quit && terminal_read_key(top->terminal, &key);)
		top->quit = !browser_press(top->browser, key);
}

static bool run(struct top *top, GError **error)
{
	while (!top->quit && !has_ended(top)) {
		if (top->terminal)
			terminal_draw(top->terminal, top->browser);
		wait_for_news(top);
		if (!top->quit && !take_refresh(top, error))
			return false;
	}
	if (top->quit)
		return true;
	g_clear_pointer(&top->terminal, terminal_close);

	g_autoptr(Snapshot) last = feed_finish(top->feed);

	return print_table(top, last, true, error);
}

int command_top(int argc, char **argv)
{
	g_auto(Top) top = { .signals.fd = -1 };
	g_autoptr(GError) error = NULL;

	top_options_parse(&top.options, argc, argv);

	bool worked = start(&top, &error) && run(&top, &error);

	g_clear_pointer(&top.terminal, terminal_close);
	if (!worked)
		return cli_fail(error);
	if (top.supervisor && !top.interrupted)
		supervisor_end_command(top.supervisor);
	if (top.supervisor && !top.options.record.quiet)
		supervisor_await_command(top.supervisor);
	return EXIT_SUCCESS;
}
