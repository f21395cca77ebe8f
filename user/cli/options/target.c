#include "cli/options/target.h"

#include "cli/cli.h"
#include "collect/capture/machine.h"

enum {
	OPTION_COMM = 0x300,
	OPTION_CGROUP,
	OPTION_NO_INHERIT,
};

static const struct argp_option options[] = {
	{ "pid", 'p', "PID[,PID]", 0, "these processes: their threads, and all their descendants", 0 },
	{ "no-inherit", OPTION_NO_INHERIT, NULL, 0, "leave out the descendants of -p or of COMMAND", 0 },
	{ "tid", 't', "TID[,TID]", 0, "these threads", 0 },
	{ "comm", OPTION_COMM, "NAME", 0, "processes and threads of this name, now or later", 0 },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "only tasks in this cgroup or below it", 0 },
	{ "cpu", 'C', "CPULIST", 0, "only these CPUs, such as 0-3,8", 0 },
	{ 0 },
};

/* Spaces and newlines separate ids as commas do, so that "$(pgrep NAME)" works. */
static void parse_ids(const struct argp_state *state, const char *option, const char *text, GArray *ids)
{
	g_auto(GStrv) words = g_strsplit_set(text, ", \t\r\n", -1);
	size_t before = ids->len;

	for (char **word = words; *word; word++) {
		if (!**word)
			continue;

		uint32_t id = cli_parse_number(state, option, *word, 1, INT32_MAX);

		g_array_append_val(ids, id);
	}
	if (ids->len == before)
		cli_usage_error(state, "%s needs at least one id", option);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct target *target = state->input;

	switch (key) {
	case 'p':
		parse_ids(state, "-p", argument, target->pids);
		return 0;
	case OPTION_NO_INHERIT:
		target->no_inherit = true;
		return 0;
	case 't':
		parse_ids(state, "-t", argument, target->tids);
		return 0;
	case OPTION_COMM:
		if (!*argument || target->names->len == MAX_TARGET_NAMES)
			cli_usage_error(state, "--comm takes a name, up to %d times", MAX_TARGET_NAMES);
		g_ptr_array_add(target->names, argument);
		return 0;
	case OPTION_CGROUP:
		if (target->cgroup)
			cli_usage_error(state,
					"--cgroup can be given once; name a cgroup that holds them all");
		target->cgroup = argument;
		return 0;
	case 'C':
		if (!cpu_list_parse(argument, target->cpus))
			cli_usage_error(state, "-C takes a list of CPUs such as 0-3,8, not '%s'", argument);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp target_options_argp = { .options = options, .parser = parse_option };
