#include "cli/commands/fleet.h"

#include <stdlib.h>

#include "cli/cli.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *job;
} commands[] = {
	{ "init", command_fleet_init, "make the tables of a ClickHouse store" },
	{ "push", command_fleet_push, "deliver recordings to ClickHouse or Pyroscope" },
	{ "prune", command_fleet_prune, "drop a ClickHouse store's old days" },
};

static void print_help(void)
{
	fputs("Usage: sysprof fleet COMMAND [OPTION...]\n"
	      "Examples:\n"
	      "  sysprof fleet init --clickhouse http://ch1:8123\n"
	      "  sysprof fleet push --clickhouse http://ch1:8123 profile.sysprof\n"
	      "  sysprof report --clickhouse http://ch1:8123 --since 03:00 --until 03:20\n"
	      "\n"
	      "Commands:\n",
	      stdout);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-9s %s\n", commands[i].name, commands[i].job);
	fputs("\n`sysprof fleet COMMAND --help` lists a command's options.\n", stdout);
}

int command_fleet(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (g_str_equal(name, commands[i].name)) {
			g_autofree char *title = g_strconcat(argv[0], " ", name, NULL);

			argv[1] = title;
			return commands[i].run(argc - 1, argv + 1);
		}
	}
	if (g_strv_contains((const char *[]){ "--help", "-h", "-?", NULL }, name)) {
		print_help();
		return EXIT_SUCCESS;
	}
	cli_note("sysprof fleet: name init, push or prune first (see `sysprof fleet --help`)");
	return EXIT_USAGE;
}
