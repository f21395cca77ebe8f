#include "cli/options/debug.h"

#include <fcntl.h>

#include "base/fd.h"
#include "cli/cli.h"

static const struct argp_option debug_option_list[] = {
	{ "debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
	  "Look for debug files here too: a .build-id tree, or a folder of binaries. May be repeated", 0 },
	{ "debuginfod", OPTION_DEBUGINFOD, NULL, 0,
	  "Download missing debug files from the servers in DEBUGINFOD_URLS", 0 },
	{ 0 },
};

static void add_directory(struct debug_options *options, const struct argp_state *state, const char *path)
{
	auto_fd directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		cli_usage_error(state, "--debug-dir %s: %s. Name the folder that holds the debug files", path,
				g_strerror(errno));
	if (!options->directories)
		options->directories = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(options->directories, g_strdup(path));
}

static error_t parse_debug_option(int key, char *value, struct argp_state *state)
{
	struct debug_options *options = state->input;

	if (key == OPTION_DEBUG_DIR) {
		add_directory(options, state, value);
		return 0;
	}
	if (key != OPTION_DEBUGINFOD)
		return ARGP_ERR_UNKNOWN;
	if (!*(getenv("DEBUGINFOD_URLS") ?: ""))
		cli_usage_error(state,
				"--debuginfod needs a server in DEBUGINFOD_URLS. sudo drops that variable, "
				"unless it is run as `sudo --preserve-env=DEBUGINFOD_URLS`");
	options->debuginfod = true;
	return 0;
}

const struct argp debug_options_argp = { .options = debug_option_list, .parser = parse_debug_option };

static const struct argp_option directory_option_list[] = {
	{ "debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
	  "Look here too for binaries whose code the recording lacks. May be repeated", 0 },
	{ 0 },
};

const struct argp debug_directory_argp = { .options = directory_option_list, .parser = parse_debug_option };

void debug_options_start_io(struct debug_options *options)
{
	if (options->io)
		return;
	options->io = io_context_create();
	options->sources = sources_create(options->io);
}

void debug_options_apply(const struct debug_options *options, struct symbolizer *symbolizer)
{
	for (size_t i = 0; options->directories && i < options->directories->len; i++)
		debug_search_add_directory(symbolizer_debug_search(symbolizer),
					   options->directories->pdata[i]);
	if (options->debuginfod)
		symbolizer_use_debuginfod(symbolizer);
}

void debug_options_deinit(struct debug_options *options)
{
	g_clear_pointer(&options->directories, g_ptr_array_unref);
	g_clear_pointer(&options->sources, sources_destroy);
	g_clear_pointer(&options->io, io_context_destroy);
}
