#include "cli/options/record.h"

#include "cli/cli.h"
#include "cli/options/sampling.h"
#include "profile/labels.h"

static const struct argp_option option_table[] = {
	{ "all", 'a', NULL, 0, "the whole machine, for as long as COMMAND runs", 1 },
	{ "duration", 'd', "TIME", 0, "stop after TIME: 10, 1.5, 500ms, 5m or 2h", 1 },
	{ "output", 'o', "FILE", 0,
	  "save to FILE (" DEFAULT_RECORDING "), keeping an earlier one as FILE.old", 1 },
	{ "label", OPTION_LABEL, "KEY=VALUE", 0,
	  "label the recording, for readers to filter by; may be repeated", 1 },
	{ "quiet", 'q', NULL, 0, "print only errors", 1 },
	{ "as-root", OPTION_AS_ROOT, NULL, 0, "run COMMAND as root, not as the user who typed sudo", 1 },
	{ NULL, 'g', NULL, 0, "accepted for perf's sake; stacks are always recorded", 1 },
	{ 0 },
};

static void settle(const struct argp_state *state, struct record_options *options)
{
	bool names_tasks = target_selects_tasks(&options->target);

	if (options->whole_machine && names_tasks)
		cli_usage_error(state, "-a records the whole machine, so it cannot go with -p, -t or --comm");
	names_tasks |= target_selects_owners(&options->target);
	options->records_command =
		options->command && !options->whole_machine && !names_tasks && !options->target.cgroup;
	sampling_options_settle(state, &options->capture, names_tasks || options->records_command);
	if (options->quiet)
		return;
	target_options_announce(&options->targeting);
	if (options->records_command && options->target.cpus->len)
		cli_note("Only the command is recorded. For all that runs on those CPUs, as with perf's -C, "
			 "add -a.");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct record_options *options = state->input;
	g_autoptr(GError) error = NULL;

	switch (key) {
	case ARGP_KEY_INIT:
		*options = (struct record_options){ .path = DEFAULT_RECORDING,
						    .owner = owner_find(),
						    .targeting.target = &options->target,
						    .capture.target = &options->target };
		target_init(&options->target);
		state->child_inputs[0] = &options->targeting;
		state->child_inputs[1] = &options->debug;
		state->child_inputs[2] = &options->capture;
		return 0;
	case 'a':
		options->whole_machine = true;
		return 0;
	case 'd':
		options->duration_ns = cli_parse_time_ns(state, "-d", argument);
		if (!options->duration_ns)
			cli_usage_error(state,
					"-d needs a time above 0; leave it out to record until Ctrl-C");
		return 0;
	case 'o':
		if (g_str_equal(argument, "-"))
			cli_usage_error(
				state,
				"-o takes a file; standard output is for the tables, or for the command");
		if (g_regex_match_simple("\\.(png|jpe?g|pdf)$", argument, G_REGEX_RAW | G_REGEX_CASELESS, 0))
			cli_usage_error(state,
					"sysprof draws no %s; for a flame graph, give a name that ends in "
					".svg or .html",
					strrchr(argument, '.'));
		options->path = argument;
		return 0;
	case OPTION_LABEL:
		if (!labels_add(&options->labels, argument, &error))
			cli_usage_error(state, "%s", error->message);
		return 0;
	case 'q':
		options->quiet = true;
		return 0;
	case OPTION_AS_ROOT:
		options->as_root = true;
		return 0;
	case 'g':
		return 0;
	case ARGP_KEY_ARG:
		/* All from here on is the command's, its options too. */
		options->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		settle(state, options);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ &target_options_argp, 0, "Targets (with none, the whole machine):", 2 },
	{ &debug_options_argp, 0, "Names:", 4 },
	{ &sampling_options_argp, 0, "Sampling:", 3 },
	{ 0 },
};

const struct argp record_options_argp = { .options = option_table,
					  .parser = parse_option,
					  .args_doc = "[-- COMMAND [ARG...]]",
					  .children = children };

struct supervisor *record_options_supervise(struct record_options *options, bool full_screen, GError **error)
{
	struct supervisor_options wanted = {
		.command = { .argv = options->command,
			     .owner = options->owner,
			     .hides_terminal = full_screen },
		.output_path = options->path,
		.full_screen = full_screen,
	};

	wanted.command.owner.under_sudo &= !options->as_root;

	struct supervisor *supervisor = supervisor_start(&wanted, error);

	if (supervisor && options->records_command) {
		options->target.command = options->command;
		options->target.command_pid = supervisor_command_pid(supervisor);
		g_array_append_val(options->target.pids, options->target.command_pid);
	}
	return supervisor;
}

void record_options_deinit(struct record_options *options)
{
	target_options_deinit(&options->targeting);
	target_deinit(&options->target);
	debug_options_deinit(&options->debug);
	g_free(options->labels);
}
