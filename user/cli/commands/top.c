#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/options/record.h"
#include "cli/supervisor/stop_signals.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/top_sink.h"
#include "collect/pipeline/session.h"
#include "read/export/exporter.h"
#include "read/render/heading.h"
#include "read/render/views.h"
#include "read/render/wall_screen.h"

/* How soon the end of a target is noticed. */
#define WATCH_INTERVAL_MS 100
#define LEAST_INTERVAL_NS (50 * NS_PER_MS)
/* The ticks of eight intervals are kept in memory, so an interval cannot be very long. */
#define MOST_INTERVAL_NS (60 * NS_PER_SECOND)

#define HEADING_LINES 2

struct top_options {
	struct record_options record;
	uint64_t interval_ns;
	uint64_t refreshes; /* or 0 */
	enum ranking_key key;
	bool has_key;
	size_t rows; /* of a printed table, or 0 for all */
	bool prints_tables;
	bool has_interval;
};

typedef struct top {
	struct top_options options;
	struct stop_signals signals;
	/* NULL if there is no command. */
	struct supervisor *supervisor;
	struct target_watch *watch;
	struct session *session;
	struct top_sink *sink;
	/* The main thread draws, so the capture needs a thread of its own. */
	GThread *capture_thread;
	int stop_fd; /* an eventfd that ends that thread */
	int news_fd; /* an eventfd that is readable while a snapshot waits */
	/* Both are NULL when tables are printed instead. */
	struct terminal *terminal;
	struct browser *browser;
	struct io_context *io; /* the browser's */
	uint64_t refreshes;
	bool quit;
	/* A signal or the loss of its output made top quit, and not a key or an option. */
	bool interrupted;
} Top;

static const char help[] =
	"Examples:\n"
	"  sudo sysprof top                    the whole machine, live\n"
	"  sudo sysprof top -p 811             one process\n"
	"  sudo sysprof top -n 3 > top.txt     three plain tables\n"
	"\n"
	"Shows where the latest ticks fall. Counts lose an eighth at each refresh. The key ? lists "
	"the others; w saves a recording, and q quits.";

static const struct argp_option option_table[] = {
	{ "interval", OPTION_INTERVAL, "TIME", 0, "refresh every TIME, from 50ms to 60 s (1 s)", 0 },
	{ "refreshes", 'n', "N", 0, "stop after N refreshes", 0 },
	{ "by", OPTION_BY, "KEY", 0,
	  "start with the table by symbol, function, library, process, thread, unit, container or user", 0 },
	{ "stdio", OPTION_STDIO, NULL, 0, "print a table at each refresh, even on a terminal", 0 },
	{ "top", OPTION_TOP, "N", 0, "rows in a printed table (20; 0 prints all)", 0 },
	{ 0 },
};

static enum ranking_key parse_key(const struct argp_state *state, const char *text)
{
	g_autofree const char **names = g_new0(const char *, table_key_count + 1);

	for (size_t i = 0; i < table_key_count; i++)
		names[i] = ranking_keys[table_keys[i].key].name;
	return table_keys[cli_parse_choice(state, "--by", text, names)].key;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct top_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->record;
		return 0;
	case OPTION_INTERVAL:
		options->has_interval = true;
		options->interval_ns = cli_parse_time_ns(state, "--interval", argument);
		if (options->interval_ns < LEAST_INTERVAL_NS || options->interval_ns > MOST_INTERVAL_NS)
			cli_usage_error(state, "--interval takes a time from 50ms to 60 s, not '%s'",
					argument);
		return 0;
	case 'n':
		options->refreshes = cli_parse_number(state, "-n", argument, 1, UINT32_MAX);
		return 0;
	case OPTION_BY:
		options->key = parse_key(state, argument);
		options->has_key = true;
		return 0;
	case OPTION_STDIO:
		options->prints_tables = true;
		return 0;
	case OPTION_TOP:
		options->rows = cli_parse_number(state, "--top", argument, 0, UINT32_MAX);
		return 0;
	case ARGP_KEY_END:
		if (exporter_of_file(options->record.path))
			cli_usage_error(state,
					"-o names the recording that w saves; `sysprof export` draws that");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void stop_capture(struct top *top)
{
	eventfd_write(top->stop_fd, 1);
	g_clear_pointer(&top->capture_thread, g_thread_join);
}

static void top_deinit(struct top *top)
{
	g_clear_pointer(&top->terminal, terminal_close);
	g_clear_pointer(&top->browser, browser_destroy);
	g_clear_pointer(&top->io, io_context_destroy);
	stop_capture(top);
	g_clear_pointer(&top->session, session_destroy);
	g_clear_pointer(&top->sink, top_sink_destroy);
	close_fd(&top->stop_fd);
	close_fd(&top->news_fd);
	g_clear_pointer(&top->watch, target_watch_destroy);
	g_clear_pointer(&top->supervisor, supervisor_destroy);
	close_fd(&top->signals.fd);
	record_options_deinit(&top->options.record);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Top, top_deinit)

/* Without this handler, Ctrl-\ would end top without restoring the terminal. */
static void quit_in_order(int signal G_GNUC_UNUSED)
{
	kill(getpid(), SIGTERM);
}

static bool open_screen(struct top *top, GError **error)
{
	const struct record_options *record = &top->options.record;

	setlocale(LC_CTYPE, "");
	signal(SIGQUIT, quit_in_order);
	top->io = io_context_derive(top->session->writer_io);
	top->browser = browser_create((struct browser_options){
		top->options.key, record->path, record->debug.directories, !record->quiet, top->io,
		.follows_language = !top->options.has_key });
	top->terminal = terminal_open(cli_use_colour(), error);
	return top->terminal;
}

static void *run_capture_thread(void *context)
{
	struct top *top = context;
	uint64_t measured_for = 0;

	for (eventfd_t count; eventfd_read(top->stop_fd, &count);) {
		uint64_t refresh_at = top_sink_next_refresh(top->sink, monotonic_ns());

		if (refresh_at != measured_for)
			session_measure_multiplexing(top->session);
		measured_for = refresh_at;
		session_step(top->session, refresh_at, top->stop_fd);
	}
	session_stop(top->session);
	return NULL;
}

/*
 * The new threads block all signals, since the terminal's handlers must run on the thread that draws. The
 * capture thread inherits the priority that session_start() gives this one.
 */
static bool start_threads(struct top *top, GError **error)
{
	int niceness = getpriority(PRIO_PROCESS, gettid());
	sigset_t all, mask;

	top->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	top->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (top->stop_fd < 0 || top->news_fd < 0)
		return fail(error, "too few file descriptors; raise the limit with ulimit -n");
	top->sink = top_sink_create(top->session->pipeline, top->options.interval_ns, top->news_fd);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	if (session_start(top->session, error))
		top->capture_thread = g_thread_try_new("sysprof-drain", run_capture_thread, top, error);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	setpriority(PRIO_PROCESS, gettid(), niceness);
	return top->capture_thread;
}

static bool start(struct top *top, GError **error)
{
	struct record_options *record = &top->options.record;
	bool is_full_screen = !top->options.prints_tables && terminal_is_usable();

	if (!capture_check(record->capture.events.hz, error) ||
	    (record->command &&
	     !(top->supervisor = record_options_supervise(record, is_full_screen, error))) ||
	    !stop_signals_init(&top->signals, error))
		return false;
	top->watch = target_watch_create(&record->target);
	top->session = session_create(&record->capture, record->labels, NULL, error);
	if (!top->session)
		return false;
	debug_options_apply(&record->debug, top->session->pipeline->symbolizer);
	return start_threads(top, error) && (!is_full_screen || open_screen(top, error)) &&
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

/* A signal must end top even while its output pipe is full. A pipe that was closed is no error. */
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

static void append_functions(GString *out, const struct events *events, const struct table_style *style)
{
	if (!notable_languages(events->profile, events->each->tally))
		return;

	g_autoptr(Ranking) functions = ranking_create(events, BY_FUNCTION, style->naming);

	ranking_drop_native_code(functions);
	ranking_write(out, functions, style);
	g_string_append_c(out, '\n');
}

static void append_tables(GString *out, const struct top_options *options, const struct events *events)
{
	struct table_style style = { .top = options->rows, .colour = cli_use_colour() };

	if (!options->has_key && events->each->is_wall) {
		style.width = SCREEN_WIDTH;
		style.height = options->rows == DEFAULT_TOP ? SCREEN_HEIGHT - HEADING_LINES : 0;
		wall_screen_write(out, events, &style);
		return;
	}

	g_autoptr(Ranking) ranking = ranking_create(events, options->key, (struct naming){ 0 });

	if (!options->has_key)
		append_functions(out, events, &style);
	ranking_write(out, ranking, &style);
}

static bool print_table(struct top *top, const struct snapshot *snapshot, bool is_last, GError **error)
{
	g_autoptr(Events) events = snapshot_tally(snapshot, &(struct filter_options){ 0 }, 0);
	g_autoptr(GString) out = g_string_new(NULL);

	heading_append(out, events);
	append_tables(out, &top->options, events);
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
	g_autoptr(Snapshot) snapshot = top_sink_take_snapshot(top->sink);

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
	       (duration && monotonic_ns() - top->session->pipeline->start >= duration);
}

static void wait_for_news(struct top *top)
{
	struct pollfd fds[] = {
		{ top->terminal ? STDIN_FILENO : -1, POLLIN, 0 },
		{ top->signals.fd, POLLIN, 0 },
		{ top->news_fd, POLLIN, 0 },
	};

	poll(fds, G_N_ELEMENTS(fds), WATCH_INTERVAL_MS);
	read_signals(top);
	if (fds[0].revents & (POLLHUP | POLLERR))
		interrupt(top);
	for (uint32_t key; top->terminal && !top->quit && terminal_read_key(&key);)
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
	stop_capture(top);

	g_autoptr(Snapshot) last = top_sink_finish(top->sink);

	return print_table(top, last, true, error);
}

/* For perf top and procps' top, -d is the time between refreshes. */
static void explain_duration(const struct top *top)
{
	const struct top_options *options = &top->options;

	if (options->record.duration_ns && !options->has_interval && !options->record.quiet &&
	    isatty(STDERR_FILENO))
		cli_note("-d is how long top runs. For the time between refreshes, use --interval.");
}

int command_top(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &record_options_argp }, { 0 } };
	static const struct argp argp = { option_table, parse_option, NULL, help, children, NULL, NULL };
	g_auto(Top) top = { { .interval_ns = NS_PER_SECOND, .rows = DEFAULT_TOP },
			    .signals.fd = -1,
			    .stop_fd = -1,
			    .news_fd = -1 };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, ARGP_IN_ORDER, &top.options);

	bool worked = start(&top, &error) && run(&top, &error);

	g_clear_pointer(&top.terminal, terminal_close);
	if (!worked)
		return cli_fail(error);
	explain_duration(&top);
	if (top.supervisor && !top.interrupted)
		supervisor_end_command(top.supervisor);
	if (top.supervisor && !top.options.record.quiet)
		supervisor_await_command(top.supervisor);
	return EXIT_SUCCESS;
}
