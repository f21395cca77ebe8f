#include "cli/options/record.h"

#include "cli/cli.h"
#include "cli/options/sampling.h"
#include "cli/options/target.h"
#include "profile/labels.h"

#define OPTION_AS_ROOT 0x100
#define OPTION_LABEL 0x180

static const char help[] =
	"Examples:\n"
	"  sudo sysprof record -d 10         the whole machine, for 10 seconds\n"
	"  sudo sysprof record -p 811        a process and its descendants, until it ends\n"
	"  sudo sysprof record -- make -j8   a command and all that it starts\n"
	"\n"
	"Samples stacks, saves them, and prints the tick tables.";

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
	options->records_command =
		options->command && !options->whole_machine && !names_tasks && !options->target.cgroup;
	sampling_options_settle(state, &options->capture, names_tasks || options->records_command);
}

static void add_label(const struct argp_state *state, struct record_options *options, const char *label)
{
	g_autoptr(GError) error = NULL;

	if (!labels_add(&options->labels, label, &error))
		cli_usage_error(state, "%s", error->message);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct record_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		*options = (struct record_options){ .path = DEFAULT_RECORDING,
						    .owner = owner_find(),
						    .capture.target = &options->target };
		target_init(&options->target);
		state->child_inputs[0] = &options->target;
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
		options->path = argument;
		return 0;
	case OPTION_LABEL:
		add_label(state, options, argument);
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

void record_options_parse(struct record_options *options, int argc, char **argv)
{
	struct argp argp = record_options_argp;

	argp.doc = help;
	cli_parse(&argp, argc, argv, ARGP_IN_ORDER, options);
}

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
	target_deinit(&options->target);
	debug_options_deinit(&options->debug);
	g_free(options->labels);
}
