#include <math.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/options/backend.h"
#include "cli/options/config_file.h"
#include "cli/options/debug.h"
#include "cli/options/sampling.h"
#include "cli/supervisor/stop_signals.h"
#include "collect/capture/privileges.h"
#include "collect/capture/seccomp.h"
#include "fleet/agent/agent.h"
#include "fleet/agent/log.h"
#include "profile/labels.h"

#define DEFAULT_WINDOW_NS (60 * NS_PER_SECOND)
#define MIN_WINDOW_NS (100 * NS_PER_MS)
#define MAX_WINDOW_NS (3600 * NS_PER_SECOND)
#define DEFAULT_MAX_BYTES (UINT64_C(1) << 30)
#define LEAST_MAX_BYTES (16 << 10)
#define LEAST_BARE_BYTES (16 << 20)
#define DEFAULT_MAX_AGE_NS (7 * 86400 * NS_PER_SECOND)
#define MAX_HOST_BYTES 255

/* What the command line and the config file say. */
typedef struct agent_request {
	struct agent_options agent;
	struct target target;
	struct debug_options debug;
	struct backend_options backends;
	const char *config;
	bool lines;
	bool quiet;
	bool only_checks;
	/* The config file's and then the command line's. The strings above are theirs. */
	GPtrArray *arguments;
} AgentRequest;

static const char help[] = "Examples:\n"
			   "  sudo sysprof agent --dir windows --label env=prod\n"
			   "  sudo sysprof agent --dir windows --clickhouse http://ch1:8123\n"
			   "  sysprof report windows --since 03:00 --until 03:20\n"
			   "\n"
			   "Samples the whole machine until it is stopped, into one recording a window, and "
			   "delivers those to the backends.";

static const struct argp_option option_table[] = {
	{ "dir", OPTION_DIR, "DIR", 0, "keep the windows here", 1 },
	{ "window", OPTION_WINDOW, "TIME", 0, "the length of a window (60s)", 1 },
	{ "max-size", OPTION_MAX_SIZE, "SIZE", 0,
	  "delete the oldest windows beyond this size: 500M or 2G (1G)", 1 },
	{ "max-age", OPTION_MAX_AGE, "TIME", 0,
	  "delete windows older than this, with a unit: 12h or 30d (7d)", 1 },
	{ "host", OPTION_HOST, "NAME", 0, "call this machine NAME, not by its host name", 1 },
	{ "label", OPTION_LABEL, "KEY=VALUE", 0,
	  "label the windows, for readers to filter by; may be repeated", 1 },
	{ "textfile", OPTION_TEXTFILE, "FILE", 0, "keep the agent's health in FILE, as Prometheus metrics",
	  1 },
	{ "config", OPTION_CONFIG, "FILE", 0,
	  "read KEY = VALUE lines, for the options --KEY=VALUE, before these", 1 },
	{ "check", OPTION_CHECK, NULL, 0, "only check the options and the config file", 1 },
	{ "quiet", 'q', NULL, 0, "print only errors", 1 },
	{ "lines", OPTION_LINES, NULL, 0,
	  "read lines and inlined calls from DWARF, which can take much memory", 4 },
	{ 0 },
};

static uint64_t parse_size(const struct argp_state *state, const char *text)
{
	static const char prefixes[] = "KMGT";
	double bytes;
	const char *unit = cli_scan_decimal(text, &bytes);

	if (!unit || !g_regex_match_simple("^ ?([KMGT]i?)?B?$", unit, G_REGEX_RAW | G_REGEX_CASELESS, 0))
		cli_usage_error(state, "--max-size takes a size such as 500M or 2G, not '%s'", text);
	unit += *unit == ' ';
	for (int i = 0; prefixes[i]; i++)
		if (g_ascii_toupper(*unit) == prefixes[i])
			bytes = ldexp(bytes, 10 * (i + 1));
	/* A bare number this small was probably meant in kilobytes or megabytes. */
	if (!*unit && bytes < LEAST_BARE_BYTES)
		cli_usage_error(
			state, "--max-size needs a unit: write %sM for megabytes, or use K, G, T or B", text);
	if (bytes < LEAST_MAX_BYTES || bytes > ldexp(1, 50))
		cli_usage_error(state, "--max-size takes a size from 16K to 1024T, not '%s'", text);
	return (uint64_t)bytes;
}

/* Elsewhere a bare number is in seconds. Here, days that were taken for seconds would empty the folder. */
static uint64_t parse_age(const struct argp_state *state, const char *text)
{
	const char *unit = cli_scan_decimal(text, &(double){ 0 });

	if (unit && !*unit)
		cli_usage_error(state,
				"--max-age needs a unit: write %sd for days, or use h, m (minutes) or s",
				text);
	if (!unit || !g_strv_contains((const char *[]){ "ms", "s", "m", "h", "d", NULL }, unit))
		cli_usage_error(state, "--max-age takes a time such as 12h or 30d, not '%s'", text);
	return cli_parse_time_ns(state, "--max-age", text);
}

static uint64_t parse_window(const struct argp_state *state, const char *text)
{
	uint64_t ns = cli_parse_time_ns(state, "--window", text);

	if (ns < MIN_WINDOW_NS || ns > MAX_WINDOW_NS || ns % NS_PER_MS)
		cli_usage_error(state, "--window takes whole milliseconds, from 100ms to 1h, not '%s'", text);
	return ns;
}

static const char *parse_line(const struct argp_state *state, const char *option, const char *text)
{
	if (!*text || strpbrk(text, "\r\n"))
		cli_usage_error(state, "%s needs a value, on one line", option);
	return text;
}

static char **push_command(const struct backend_options *backends, enum backend_kind kind, const char *folder)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	/* The current folder may be removed and made again while the agent runs. */
	g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
	g_autofree char *partial = g_strconcat("--partial-dir=", absolute, "/partial", NULL);

	g_strv_builder_add_many(builder, program ?: "sysprof", "fleet", "push", partial, NULL);
	backend_options_repeat(backends, kind, builder);
	return g_strv_builder_end(builder);
}

static void settle(const struct argp_state *state, struct agent_request *request)
{
	struct agent_options *options = &request->agent;
	struct event_set *events = &options->capture.events;

	if (!options->folder)
		cli_usage_error(state, "name the folder for the windows with --dir");
	if (options->max_age_ns < options->window_ns)
		cli_usage_error(state, "--max-age is shorter than --window");
	events->hz = events->hz ?: AGENT_HZ;
	sampling_options_settle(state, &options->capture, false);
	options->capture.unhurried = events->hz * events->count <= AGENT_HZ && !events->fixed_period;
	for (enum backend_kind kind = 0; kind < BACKEND_KINDS; kind++)
		if (backend_is_chosen(&request->backends, kind))
			options->push_commands[kind] =
				push_command(&request->backends, kind, options->folder);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct agent_request *request = state->input;
	struct agent_options *options = &request->agent;
	g_autoptr(GError) error = NULL;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->backends;
		state->child_inputs[1] = &options->capture;
		state->child_inputs[2] = &request->debug;
		break;
	case OPTION_DIR:
		options->folder = parse_line(state, "--dir", argument);
		break;
	case OPTION_WINDOW:
		options->window_ns = parse_window(state, argument);
		break;
	case OPTION_MAX_SIZE:
		options->max_bytes = parse_size(state, argument);
		break;
	case OPTION_MAX_AGE:
		options->max_age_ns = parse_age(state, argument);
		break;
	case OPTION_HOST:
		if (strlen(argument) > MAX_HOST_BYTES || !g_utf8_validate(argument, -1, NULL))
			cli_usage_error(state, "--host takes up to %d bytes of UTF-8", MAX_HOST_BYTES);
		options->host = parse_line(state, "--host", argument);
		break;
	case OPTION_LABEL:
		if (!labels_add(&options->labels, argument, &error))
			cli_usage_error(state, "%s", error->message);
		break;
	case OPTION_TEXTFILE:
		options->textfile = parse_line(state, "--textfile", argument);
		break;
	case OPTION_LINES:
		request->lines = true;
		break;
	case OPTION_CONFIG:
		if (g_strcmp0(argument, request->config))
			cli_usage_error(state, "give --config once, and spell it out");
		break;
	case OPTION_CHECK:
		request->only_checks = true;
		break;
	case 'q':
		request->quiet = true;
		break;
	case ARGP_KEY_END:
		settle(state, request);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

/* The file's options come first, wherever it is named, so that the command line overrides them. */
static const char *find_config(char **argv)
{
	for (; *argv; argv++) {
		if (g_str_equal(*argv, "--config"))
			return argv[1];
		if (g_str_has_prefix(*argv, "--config="))
			return *argv + strlen("--config=");
	}
	return NULL;
}

static void agent_request_parse(struct agent_request *request, int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &backend_options_argp, 0, "Backends:", 2 },
		{ &sampling_options_argp, 0, "Sampling:", 3 },
		{ &debug_options_argp, 0, "Names:", 4 },
		{ 0 },
	};
	static const struct argp argp = { option_table, parse_option, NULL, help, children, NULL, NULL };

	*request = (struct agent_request){
		.agent = { .capture.target = &request->target,
			   .window_ns = DEFAULT_WINDOW_NS,
			   .max_bytes = DEFAULT_MAX_BYTES,
			   .max_age_ns = DEFAULT_MAX_AGE_NS },
		.config = find_config(argv),
		.arguments = g_ptr_array_new_null_terminated(0, g_free, TRUE),
	};
	target_init(&request->target);
	g_ptr_array_add(request->arguments, g_strdup(argv[0]));
	if (request->config)
		config_file_read(request->config, &argp, argv[0], request->arguments);
	for (int i = 1; i < argc; i++)
		g_ptr_array_add(request->arguments, g_strdup(argv[i]));
	cli_parse(&argp, (int)request->arguments->len, (char **)request->arguments->pdata, 0, request);
}

static void agent_request_deinit(struct agent_request *request)
{
	for (enum backend_kind kind = 0; kind < BACKEND_KINDS; kind++)
		g_strfreev(request->agent.push_commands[kind]);
	g_free(request->agent.labels);
	debug_options_deinit(&request->debug);
	target_deinit(&request->target);
	g_ptr_array_unref(request->arguments);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AgentRequest, agent_request_deinit)

static void print_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
		      const char *message, void *unused G_GNUC_UNUSED)
{
	cli_note("sysprof agent: %s", message);
}

static int run(const struct agent_request *request, struct stop_signals *signals)
{
	const struct agent_options *options = &request->agent;
	g_autoptr(GError) error = NULL;
	g_autoptr(Agent) agent = agent_create(options, &error);

	if (!agent)
		return cli_fail(error);
	debug_options_apply(&request->debug, agent_symbolizer(agent));
	if (!request->lines && !request->debug.debuginfod)
		symbolizer_skip_dwarf(agent_symbolizer(agent));
	if (!agent_start(agent, &error))
		return cli_fail(error);
	if (!request->quiet)
		agent_log("sampling at %u Hz, into windows of %g s in %s", options->capture.events.hz,
			  (double)options->window_ns / NS_PER_SECOND, options->folder);
	while (!stop_signals_read(signals) && agent_step(agent, signals->fd))
		continue;
	stop_signals_allow_hurry();
	return agent_stop(agent) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_agent(int argc, char **argv)
{
	g_auto(AgentRequest) request;
	struct stop_signals signals;
	g_autoptr(GError) error = NULL;

	agent_request_parse(&request, argc, argv);
	if (request.only_checks)
		return EXIT_SUCCESS;
	privileges_drop_unneeded();
	if (!capture_check(request.agent.capture.events.hz, &error) || !stop_signals_init(&signals, &error))
		return cli_fail(error);
	g_log_set_handler(AGENT_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, print_log, NULL);
	if (!seccomp_check_optional(&error))
		agent_log("%s", error->message);

	int status = run(&request, &signals);

	close_fd(&signals.fd);
	return status;
}
