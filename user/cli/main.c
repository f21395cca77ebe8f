#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

#define VERSION "0.1.0"

static const struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *job;
} commands[] = {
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
};

static void print_help(void)
{
	fputs("Usage: sysprof COMMAND [OPTION...]\n"
	      "Examples:\n"
	      "  sudo sysprof record -d 10        profile the whole machine for 10 seconds\n"
	      "  sudo sysprof record -- make      profile a command and all that it starts\n"
	      "  sysprof report --by process      read the recording again, without root\n"
	      "\n"
	      "Commands:\n",
	      stdout);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-9s %s\n", commands[i].name, commands[i].job);
	fputs("\n`sysprof COMMAND --help` lists a command's options. `sysprof --version` prints the "
	      "version.\n",
	      stdout);
}

/* Covers what is printed without cli_print(), such as argp's help. */
static void check_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return;
	cli_note("sysprof: cannot write the output. Send it somewhere else, or free some space");
	_Exit(EXIT_FAILURE);
}

static int run(const char *name, int argc, char **argv)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (g_str_equal(name, commands[i].name)) {
			g_autofree char *title = g_strconcat("sysprof ", name, NULL);

			argv[0] = title;
			return commands[i].run(argc, argv);
		}
	}
	cli_note("sysprof: there is no command '%s' (see `sysprof --help`)", name);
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
	if (g_str_equal(argv[1], "--version") || g_str_equal(argv[1], "-V")) {
		puts("sysprof " VERSION);
		return EXIT_SUCCESS;
	}
	if (!g_strv_contains(help_words, argv[1]))
		return run(argv[1], argc - 1, argv + 1);
	if (argc > 2)
		return run(argv[2], 2, (char *[]){ NULL, "--help", NULL });
	print_help();
	return EXIT_SUCCESS;
}
