#include <stdlib.h>

#include "cli/cli.h"
#include "cli/commands/code_reading.h"
#include "read/analysis/annotate/code_loader.h"
#include "read/render/listing.h"

enum {
	OPTION_SOURCE_DIR = 0x100,
	OPTION_UNFOLD,
};

struct annotate {
	struct code_reading *reading;
	struct sources *sources;
	struct listing_style style;
};

static const char help[] = "Examples:\n"
			   "  sysprof annotate                       the hottest function\n"
			   "  sysprof annotate --symbol dictFind     one function, by name\n"
			   "  sysprof annotate --top 5 --user        the five hottest outside the kernel\n"
			   "  sysprof annotate --source-dir ~/redis  with source from another place\n"
			   "\n"
			   "Prints functions' instructions and source lines, with the ticks of each.";

static const struct argp_option options[] = {
	{ "source-dir", OPTION_SOURCE_DIR, "DIR", 0, "Look for source files here first. May be repeated", 1 },
	{ "unfold", OPTION_UNFOLD, NULL, 0, "Show long stretches without ticks too", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct annotate *annotate = state->input;
	g_autoptr(GError) error = NULL;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = annotate->reading;
	else if (key == OPTION_UNFOLD)
		annotate->style.unfold = true;
	else if (key != OPTION_SOURCE_DIR)
		return ARGP_ERR_UNKNOWN;
	else if (!sources_add_directory(annotate->sources, argument, &error))
		cli_usage_error(state, "--source-dir %s. Name a folder that holds the source",
				error->message);
	return 0;
}

static void print_function(GString *out, struct annotation *annotation, void *context)
{
	const struct annotate *annotate = context;
	const struct profile *profile = annotation->code->profile;
	profile_id library = profile_function(profile, annotation->function->function)->library;

	if (annotation->lines->len)
		annotation_add_source(annotation, annotate->sources,
				      library_built_ns(annotate->reading->debug.io, profile, library));
	if (annotate->reading->as_json)
		listing_json(out, annotation);
	else
		listing_text(out, annotation, annotate->style);
}

int command_annotate(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &code_reading_argp }, { 0 } };
	static const struct argp argp = { options, parse_option, "[FILE]...", help, children, NULL, NULL };
	g_autoptr(IoContext) io = io_context_create();
	g_auto(CodeReading) reading = { .debug.io = io, .wants_lines = true };
	g_autoptr(Sources) sources = sources_create(io);
	struct annotate annotate = { &reading, sources, { .colour = cli_use_colour() } };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &annotate);
	if (!code_reading_load(&reading, &error))
		return cli_fail(error);
	code_reading_print(&reading, print_function, &annotate);
	return EXIT_SUCCESS;
}
