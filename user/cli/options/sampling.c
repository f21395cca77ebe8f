#include "cli/options/sampling.h"

#include "cli/cli.h"
#include "cli/options/event_name.h"
#include "collect/capture/machine.h"

static const struct argp_option option_table[] = {
	{ "freq", 'F', "HZ", 0,
	  "ticks a second on each CPU (999 for processes, threads and commands, 19 for the agent, else 99); "
	  "max is the kernel's limit",
	  0 },
	{ "wall", OPTION_WALL, NULL, 0,
	  "sample each thread's whole life, running or waiting, with what woke it; -F is then for each "
	  "thread",
	  0 },
	{ "event", 'e', "EVENT[,EVENT]", 0,
	  "what to sample (cpu-clock); may be repeated. EVENT:u counts only user mode, and EVENT:k only the "
	  "kernel",
	  0 },
	{ "count", 'c', "N", 0, "sample every Nth event, rather than at a rate; not for cpu-clock", 0 },
	{ "unwind", OPTION_UNWIND, "METHOD", 0,
	  "auto (in the kernel, where it can), copy (always from a stack copy), fp (frame pointers) or none",
	  0 },
	{ "no-runtimes", OPTION_NO_RUNTIMES, NULL, 0,
	  "do not read a language's functions from a process; show the runtime's own code, or its perf map",
	  0 },
	{ 0 },
};

static void add_event(const struct argp_state *state, struct event_set *set, const char *name)
{
	struct event event = event_name_parse(state, name);

	for (uint32_t i = 0; i < set->count; i++)
		if (g_str_equal(set->events[i].name, event.name))
			return;
	for (uint32_t i = 0; i < set->count; i++)
		if (event_is_clock(&event) && event_is_clock(&set->events[i]))
			cli_usage_error(
				state, "--wall includes cpu-clock; read just that part with --state running");
	if (set->count == MAX_EVENTS)
		cli_usage_error(state, "at most %d events can be sampled at once", MAX_EVENTS);
	set->events[set->count++] = event;
}

static void add_events(const struct argp_state *state, struct event_set *set, const char *list)
{
	g_auto(GStrv) names = g_strsplit(*list ? list : ",", ",", -1);

	for (char **name = names; *name; name++)
		add_event(state, set, g_strstrip(*name));
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct capture_options *options = state->input;

	if (key == 'F' && g_str_equal(argument, "max"))
		options->events.hz = machine_highest_rate();
	else if (key == 'F')
		options->events.hz = cli_parse_number(state, "-F", argument, 1, UINT32_MAX);
	else if (key == 'e')
		add_events(state, &options->events, argument);
	else if (key == OPTION_WALL)
		add_event(state, &options->events, wall_event.name);
	else if (key == 'c')
		options->events.fixed_period = cli_parse_number(state, "-c", argument, 1, UINT32_MAX);
	else if (key == OPTION_UNWIND)
		options->unwind = cli_parse_choice(state, "--unwind", argument, unwind_method_names);
	else if (key == OPTION_NO_RUNTIMES)
		options->no_runtimes = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static char *list_events(int key, const char *text, void *input G_GNUC_UNUSED)
{
	if (key != 'e')
		return (char *)text;

	g_autofree char *names = event_list_names();

	return g_strconcat(text, ". The events are ", names, NULL);
}

const struct argp sampling_options_argp = { .options = option_table,
					    .parser = parse_option,
					    .help_filter = list_events };

void sampling_options_settle(const struct argp_state *state, struct capture_options *options, bool of_tasks)
{
	struct event_set *set = &options->events;

	if (!set->hz)
		set->hz = of_tasks ? PROCESS_HZ : MACHINE_HZ;
	if (!set->count)
		set->events[set->count++] = clock_event;
	if (set->fixed_period && set->count == 1 && event_pacing(set, set->events) == PACED_BY_CLOCK)
		cli_usage_error(state, "-c goes with an event given to -e; set the clock's rate with -F");
}
