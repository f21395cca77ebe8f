#include "cli/options/target.h"

#include "cli/cli.h"
#include "cli/options/ids.h"
#include "collect/capture/groups.h"
#include "collect/capture/machine.h"

static const struct argp_option option_table[] = {
	{ "pid", 'p', "PID[,PID]", 0,
	  "these processes: their threads, and all their descendants; -p $(pgrep NAME) works too", 0 },
	{ "no-inherit", OPTION_NO_INHERIT, NULL, 0, "leave out the descendants of -p or of COMMAND", 0 },
	{ "tid", 't', "TID[,TID]", 0, "these threads", 0 },
	{ "comm", OPTION_COMM, "NAME", 0, "processes and threads of this name, now or later", 0 },
	{ "unit", OPTION_UNIT, "NAME", 0,
	  "only this systemd unit, such as nginx, through its restarts; may be repeated", 0 },
	{ "container", OPTION_CONTAINER, "ID", 0,
	  "only the container whose id starts with this, through its restarts; may be repeated", 0 },
	{ "uid", 'u', "USER", 0, "only tasks of this user, by name or number; may be repeated", 0 },
	{ "user", OPTION_USER, "USER", OPTION_HIDDEN, NULL, 0 },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "only tasks in this cgroup or below it", 0 },
	{ NULL, 'G', "PATH", OPTION_HIDDEN, NULL, 0 },
	{ "cpu", 'C', "CPULIST", 0, "only these CPUs, such as 0-3,8", 0 },
	{ 0 },
};

/* Like a process that does not exist, these are failures, and no mistakes of usage. */
static void add_owner(struct target_options *options, int key, char *name)
{
	struct target *target = options->target;
	g_autoptr(GError) error = NULL;
	bool is_running = true;

	if (key == OPTION_UNIT)
		groups_add_unit(target->groups, name, &is_running, &error);
	else if (key == OPTION_CONTAINER)
		groups_add_container(target->groups, name, &is_running, &error);
	else
		target_add_user(target, name, &error);
	if (error)
		exit(cli_fail(error));
	if (!is_running)
		g_ptr_array_add(options->awaited, name);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct target_options *options = state->input;
	struct target *target = options->target;

	switch (key) {
	case ARGP_KEY_INIT:
		options->awaited = g_ptr_array_new();
		return 0;
	case 'p':
		ids_parse(state, "-p", argument, 1, target->pids);
		return 0;
	case OPTION_NO_INHERIT:
		target->no_inherit = true;
		return 0;
	case 't':
		ids_parse(state, "-t", argument, 1, target->tids);
		return 0;
	case OPTION_COMM:
		if (!*argument || target->names->len == MAX_TARGET_NAMES)
			cli_usage_error(state, "--comm takes a name, up to %d times", MAX_TARGET_NAMES);
		g_ptr_array_add(target->names, argument);
		return 0;
	case OPTION_UNIT:
	case OPTION_CONTAINER:
	case OPTION_USER:
	case 'u':
		if (key == OPTION_USER && *argument == '-')
			cli_usage_error(state, "--user takes a user's name here; for ticks in user mode, "
					       "record both modes and run `sysprof report --user`");
		if (!*argument || strchr(argument, '\n'))
			cli_usage_error(
				state, "--unit, --container and -u each take one name; repeat them for more");
		add_owner(options, key, argument);
		return 0;
	case OPTION_CGROUP:
	case 'G':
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

const struct argp target_options_argp = { .options = option_table, .parser = parse_option };

/* A program may give itself any name, so a path is not refused. */
static void doubt_path_as_name(const char *name)
{
	if (g_path_is_absolute(name) || g_str_has_prefix(name, "./"))
		cli_note("A task is named for its program without the folder. Did you mean --comm %s?",
			 strrchr(name, '/') + 1);
}

void target_options_announce(const struct target_options *options)
{
	for (size_t i = 0; i < options->target->names->len; i++)
		doubt_path_as_name(options->target->names->pdata[i]);
	for (size_t i = 0; i < options->awaited->len; i++)
		cli_note("%s is not running. It will be recorded once it starts.",
			 (const char *)options->awaited->pdata[i]);
}

void target_options_deinit(struct target_options *options)
{
	g_ptr_array_unref(options->awaited);
}
