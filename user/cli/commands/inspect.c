#include <stdlib.h>

#include "cli/cli.h"
#include "cli/commands/code_reading.h"
#include "read/render/listing.h"
#include "read/render/table.h"

static const char help[] = "Examples:\n"
			   "  sysprof inspect                    the 20 hottest functions\n"
			   "  sysprof inspect --symbol dictFind  one function, by name\n"
			   "  sysprof inspect --all --format json\n"
			   "\n"
			   "Prints the size and shape of hot functions' machine code.";

static void print_function(GString *out, struct annotation *annotation, void *context)
{
	const struct code_reading *reading = context;

	if (reading->as_json)
		inspection_json(out, annotation);
	else
		inspection_text(out, annotation, cli_use_colour());
}

int command_inspect(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &code_reading_argp }, { 0 } };
	static const struct argp argp = { NULL, NULL, "[FILE]...", help, children, NULL, NULL };
	g_autoptr(IoContext) io = io_context_create();
	g_auto(CodeReading) reading = { .debug.io = io, .top = DEFAULT_TOP };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &reading);
	reading.has_top = true;
	if (!code_reading_load(&reading, &error))
		return cli_fail(error);
	code_reading_print(&reading, print_function, &reading);
	return EXIT_SUCCESS;
}
