#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/spelling.h"
#include "cli/cli.h"
#include "cli/commands/fleet.h"
#include "cli/options/perf_habits.h"

#define VERSION "0.1.0"

/* A list of these ends with one that has no name. */
struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *job;
};

static void print_help(const char *parent, const struct subcommand *list, const char *examples,
		       const char *ending)
{
	printf("Usage: %s COMMAND [OPTION...]\nExamples:\n%s\nCommands:\n", parent, examples);
	for (; list->name; list++)
		printf("  %-9s %s\n", list->name, list->job);
	printf("\n`%s COMMAND --help` lists a command's options.%s\n", parent, ending);
}

/* Runs the command that argv[0] names, and returns its status; or -1 if @list has none of that name. */
static int dispatch(const char *parent, const struct subcommand *list, int argc, char **argv)
{
	g_autofree char *title = g_strconcat(parent, " ", argv[0], NULL);

	while (list->name && g_strcmp0(list->name, argv[0]))
		list++;
	if (!list->name)
		return -1;
	argv[0] = title;
	return list->run(argc, argv);
}

static const char *closest_command(const struct subcommand *list, const char *typed)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	do
		g_ptr_array_add(names, (char *)list->name);
	while (list++->name);
	return spelling_closest(typed, (const char **)names->pdata);
}

static int command_fleet(int argc, char **argv)
{
	static const struct subcommand list[] = {
		{ "init", command_fleet_init, "make the tables of a ClickHouse store" },
		{ "push", command_fleet_push, "deliver recordings to ClickHouse or Pyroscope" },
		{ "prune", command_fleet_prune, "drop a ClickHouse store's old days" },
		{ 0 },
	};
	int status = dispatch(argv[0], list, argc - 1, argv + 1);

	if (status >= 0)
		return status;
	if (argc < 2 || !g_strv_contains((const char *[]){ "--help", "-h", "-?", NULL }, argv[1])) {
		const char *meant = closest_command(list, argv[1] ?: "");

		if (meant)
			cli_note("sysprof fleet: there is no command '%s'; did you mean %s?", argv[1], meant);
		else
			cli_note(
				"sysprof fleet: name init, push or prune first (see `sysprof fleet --help`)");
		return EXIT_USAGE;
	}
	print_help(argv[0], list,
		   "  sysprof fleet init --clickhouse http://ch1:8123\n"
		   "  sysprof fleet push --clickhouse http://ch1:8123 profile.sysprof\n"
		   "  sysprof report --clickhouse http://ch1:8123 --since 03:00 --until 03:20\n",
		   "");
	return EXIT_SUCCESS;
}

static const struct subcommand commands[] = {
	{ "record", command_record,
	  "sample the machine, a process or a command; save and print the profile" },
	{ "top", command_top, "show the tick table live" },
	{ "agent", command_agent, "sample the machine for ever, into a folder and a fleet's backends" },
	{ "report", command_report, "print the tick tables of recordings" },
	{ "annotate", command_annotate, "show a function's instructions and source lines, with their ticks" },
	{ "inspect", command_inspect, "show the size and shape of hot functions' code" },
	{ "export", command_export, "write recordings in another tool's format" },
	{ "diff", command_diff, "rank functions by how they changed between recordings" },
	{ "merge", command_merge, "write several recordings as one" },
	{ "info", command_info, "show what a recording holds, and what it lost" },
	{ "symbolize", command_symbolize, "add names and lines to a recording, from debug files" },
	{ "fleet", command_fleet, "set up, feed and prune the store of many machines" },
	{ "doctor", command_doctor, "check what this machine allows, with the fix for what it does not" },
	{ 0 },
};

/* Covers what is printed without cli_print(), such as argp's help. */
static void check_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return;
	cli_note("sysprof: cannot write the output. Send it somewhere else, or free some space");
	_Exit(EXIT_FAILURE);
}

/* To be freed. */
static char *guess_intent(const char *typed)
{
	const char *advice = perf_command_advice(typed);
	const char *meant = closest_command(commands, typed + strspn(typed, "-"));
	g_autofree char *program = g_find_program_in_path(typed);
	g_autofree char *quoted = g_shell_quote(typed);

	if (advice)
		return g_strconcat(": ", advice, NULL);
	if (meant)
		return g_strdup_printf("; did you mean %s?", meant);
	if (*typed == '-')
		return g_strdup("; options follow the command, as in `sysprof record -p 811`");
	if (program)
		return g_strdup_printf("; to profile that program, run `sysprof record -- %s`", quoted);
	if (g_file_test(typed, G_FILE_TEST_EXISTS))
		return g_strdup_printf("; to read that, run `sysprof report %s`", quoted);
	return g_strdup("");
}

static int run(int argc, char **argv)
{
	int status = dispatch("sysprof", commands, argc, argv);

	if (status >= 0)
		return status;

	g_autofree char *guess = guess_intent(argv[0]);

	cli_note("sysprof: there is no command '%s'%s (see `sysprof --help`)", argv[0], guess);
	return EXIT_USAGE;
}

/*
 * Otherwise the next file to be opened would take the number, and get the output. A recorded command finds
 * them closed again.
 */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
			exit(EXIT_FAILURE);
}

/* The write then fails, and is reported. Unlike SIG_IGN, a handler does not pass to a recorded command. */
static void on_file_too_large(int signal G_GNUC_UNUSED)
{
}

int main(int argc, char **argv)
{
	static const char *const help_words[] = { "--help", "-h", "-?", "help", NULL };

	fill_standard_descriptors();
	if (signal(SIGXFSZ, on_file_too_large) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
	argp_err_exit_status = EXIT_USAGE;
	atexit(check_output);
	if (argc < 2) {
		cli_note("sysprof: name a command, as in `sudo sysprof record -d 10` (see `sysprof --help`)");
		return EXIT_USAGE;
	}
	if (g_strv_contains((const char *[]){ "--version", "-V", "-v", "version", NULL }, argv[1])) {
		puts("sysprof " VERSION);
		return EXIT_SUCCESS;
	}
	if (!g_strv_contains(help_words, argv[1]))
		return run(argc - 1, argv + 1);
	if (argc > 2)
		return run(2, (char *[]){ argv[2], "--help", NULL });
	print_help("sysprof", commands,
		   "  sudo sysprof record -d 10        profile the whole machine for 10 seconds\n"
		   "  sudo sysprof record -- make      profile a command and all that it starts\n"
		   "  sysprof report --by process      read the recording again, without root\n",
		   " `sysprof --version` prints the version.\n"
		   "perf's usual options work too, such as -h, -g, --call-graph, --stdio and --children.");
	return EXIT_SUCCESS;
}
