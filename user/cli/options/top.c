#include "cli/options/top.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "read/render/table.h"

#define LEAST_INTERVAL_NS (50 * NS_PER_MS)
/* The ticks of eight intervals are kept in memory, so an interval cannot be very long. */
#define MOST_INTERVAL_NS (60 * NS_PER_SECOND)

enum {
	OPTION_INTERVAL = 0x400,
	OPTION_BY,
	OPTION_TOP,
};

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
	{ "by", OPTION_BY, "KEY", 0, "start with the table by symbol, library or process", 0 },
	{ "top", OPTION_TOP, "N", 0, "rows in a printed table (20; 0 prints all)", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const char *const keys[] = {
		[BY_SYMBOL] = "symbol", [BY_LIBRARY] = "library", [BY_PROCESS] = "process", NULL
	};
	struct top_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->record;
		return 0;
	case OPTION_INTERVAL:
		options->interval_ns = cli_parse_time_ns(state, "--interval", argument);
		if (options->interval_ns < LEAST_INTERVAL_NS || options->interval_ns > MOST_INTERVAL_NS)
			cli_usage_error(state, "--interval takes a time from 50ms to 60 s, not '%s'",
					argument);
		return 0;
	case 'n':
		options->refreshes = cli_parse_number(state, "-n", argument, 1, UINT32_MAX);
		return 0;
	case OPTION_BY:
		options->key = cli_parse_choice(state, "--by", argument, keys);
		return 0;
	case OPTION_TOP:
		options->rows = cli_parse_number(state, "--top", argument, 0, UINT32_MAX);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

void top_options_parse(struct top_options *options, int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &record_options_argp }, { 0 } };
	static const struct argp argp = {
		.options = option_table, .parser = parse_option, .doc = help, .children = children
	};

	*options = (struct top_options){ .interval_ns = NS_PER_SECOND, .rows = DEFAULT_TOP };
	cli_parse(&argp, argc, argv, ARGP_IN_ORDER, options);
}
