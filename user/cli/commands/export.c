#include <unistd.h>

#include "cli/cli.h"
#include "cli/output_file.h"
#include "cli/query.h"
#include "read/export/exporter.h"

struct export_options {
	struct query_options *shared;
	const struct exporter *exporter;
};

static const char help[] = "Examples:\n"
			   "  sysprof export -o profile.html           a page to explore and pass around\n"
			   "  sysprof export --pid 811 -o flame.svg    a picture for a ticket\n"
			   "  sysprof export -o cpu.pb.gz              for go tool pprof\n"
			   "  sysprof export -o profile.json.gz        for the Firefox Profiler\n"
			   "  sysprof export --format dot | dot -Tsvg > calls.svg\n"
			   "  sysprof export --comm redis-server -o redis.folded\n"
			   "\n"
			   "Draws recordings, or writes them in another tool's format.";

/* filter_help() completes these texts from the list of exporters. */
static const struct argp_option options[] = {
	{ "format", OPTION_FORMAT, "FORMAT", 0, "The format", 1 },
	{ "output", 'o', "OUT", 0, "Write to OUT, not to standard output. Its extension chooses the format",
	  0 },
	{ "cutoff", OPTION_CUTOFF, "PCT", 0, "draw what has at least this share of total ticks", 0 },
	{ "title", OPTION_TITLE, "TEXT", 0, "the title", 0 },
	{ "source-dir", OPTION_SOURCE_DIR, "DIR", 0,
	  "put the hottest functions' source lines in the page, looking here first. May be repeated", 0 },
	{ 0 },
};

/* What the help and the messages list of each format. */
enum listed {
	LIST_NAMES,
	LIST_SORTED_NAMES,
	LIST_EXTENSIONS,
	LIST_CUTOFFS,
};

static int compare_words(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Lists the formats that take @option, or all if it is 0, with commas and with @last before the last. */
static char *list_formats(unsigned int option, enum listed listed, const char *last)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	GString *text = g_string_new(NULL);

	for (const struct exporter *const *each = exporters; *each; each++) {
		const char *word = listed == LIST_EXTENSIONS ? (*each)->extensions[0]
				   : listed == LIST_CUTOFFS  ? (*each)->cutoff_help
							     : (*each)->name;

		if (((*each)->options & option) == option)
			g_ptr_array_add(words, (char *)word);
	}
	if (listed == LIST_SORTED_NAMES)
		g_ptr_array_sort(words, compare_words);
	for (size_t i = 0; i < words->len; i++) {
		if (i)
			g_string_append(text, i + 1 < words->len ? ", " : last);
		g_string_append(text, words->pdata[i]);
	}
	return g_string_free(text, FALSE);
}

static char *describe_formats(void)
{
	GString *text = g_string_new(NULL);

	for (const struct exporter *const *each = exporters; *each; each++)
		g_string_append_printf(text, "%s%s: %s", text->len ? ". " : "", (*each)->name, (*each)->help);
	return g_string_free(text, FALSE);
}

static char *describe_option(enum export_option option, const char *text)
{
	g_autofree char *names = list_formats(option, LIST_NAMES, " and ");
	g_autofree char *defaults = list_formats(EXPORT_TAKES_CUTOFF, LIST_CUTOFFS, ", and ");

	return option == EXPORT_TAKES_CUTOFF
		       ? g_strdup_printf("For %s: %s (default: %s)", names, text, defaults)
		       : g_strdup_printf("For %s: %s", names, text);
}

/* argp frees the result, unless it is @text. */
static char *filter_help(int key, const char *text, G_GNUC_UNUSED void *input)
{
	g_autofree char *extensions = list_formats(0, LIST_EXTENSIONS, " or ");

	switch (key) {
	case OPTION_FORMAT:
		return describe_formats();
	case 'o':
		return g_strdup_printf("%s: %s", text, extensions);
	case OPTION_CUTOFF:
		return describe_option(EXPORT_TAKES_CUTOFF, text);
	case OPTION_TITLE:
		return describe_option(EXPORT_TAKES_TITLE, text);
	case OPTION_SOURCE_DIR:
		return describe_option(EXPORT_TAKES_CODE, text);
	default:
		return (char *)text;
	}
}

/* The error for an unknown name lists the text formats, and then the binary ones. */
static const struct exporter *parse_format(const struct argp_state *state, const char *text)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (int binary = false; binary <= true; binary++) {
		for (const struct exporter *const *each = exporters; *each; each++) {
			if ((*each)->is_binary == binary)
				g_ptr_array_add(names, (char *)(*each)->name);
		}
	}
	g_ptr_array_add(names, NULL);
	return exporter_called(
		names->pdata[cli_parse_choice(state, "--format", text, (const char **)names->pdata)]);
}

static bool wants_code(const struct query_options *shared)
{
	return shared->has_source_dir || shared->debug.directories;
}

static void check_options(const struct argp_state *state, const struct query_options *shared,
			  const struct exporter *exporter)
{
	if (exporter->is_binary && g_str_equal(shared->output ?: "-", "-") && isatty(STDOUT_FILENO))
		cli_usage_error(state,
				"%s is binary, so it is not written to a terminal; name a file with -o",
				exporter->name);
	if (shared->style.cutoff >= 0 && !(exporter->options & EXPORT_TAKES_CUTOFF))
		cli_usage_error(state, "--cutoff is for --format %s; %s keeps every tick",
				list_formats(EXPORT_TAKES_CUTOFF, LIST_SORTED_NAMES, " and "),
				exporter->name);
	if (shared->title && !(exporter->options & EXPORT_TAKES_TITLE))
		cli_usage_error(state, "--title is for --format %s",
				list_formats(EXPORT_TAKES_TITLE, LIST_SORTED_NAMES, " and "));
	if (wants_code(shared) && !(exporter->options & EXPORT_TAKES_CODE))
		cli_usage_error(state, "--source-dir and --debug-dir are for --format %s",
				list_formats(EXPORT_TAKES_CODE, LIST_SORTED_NAMES, " and "));
	if (wants_code(shared) && reads_store(shared))
		cli_usage_error(state, "the store keeps no instructions to annotate, so --source-dir and "
				       "--debug-dir are for files");
}

static void settle(const struct argp_state *state, struct export_options *request)
{
	struct query_options *shared = request->shared;

	if (!request->exporter && shared->output)
		request->exporter = exporter_of_file(shared->output);
	if (!request->exporter)
		cli_usage_error(state,
				"choose a format with --format %s, or with an extension, as in -o profile%s",
				list_formats(0, LIST_NAMES, " or "), exporters[0]->extensions[0]);
	check_options(state, shared, request->exporter);
	shared->query.wants_thread_names = true;
	shared->query.detail = request->exporter->detail;
	shared->query.wants_all_events = request->exporter->wants_all_events;
	shared->query.wants_samples = request->exporter->wants_samples;
	shared->query.wants_timeline = request->exporter->wants_timeline;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct export_options *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[2] = request->shared;
		state->child_inputs[1] = &request->shared->debug;
		return 0;
	case OPTION_FORMAT:
		request->exporter = parse_format(state, argument);
		return 0;
	case ARGP_KEY_END:
		settle(state, request);
		return 0;
	default:
		return query_parse_option(request->shared, key, argument, state);
	}
}

static void run_exporter(GString *out, const struct exporter *exporter, const struct query_options *shared,
			 const struct query_result *result)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *inputs = cli_inputs_text(shared);
	struct code_loader loader = { shared->debug.io, result->profile, shared->debug.directories,
				      .wants_lines = true };
	struct export_request export = {
		.result = result,
		.naming = shared->query.naming,
		.notes = notes,
		.title = shared->title,
		.inputs = inputs,
		.cutoff = shared->style.cutoff,
		.loader = loader.io ? &loader : NULL,
		.sources = shared->has_source_dir ? shared->debug.sources : NULL,
	};

	exporter->write(out, &export);
	if (!shared->query.quiet)
		cli_note_each("", notes);
}

int command_export(int argc, char **argv)
{
	static const struct argp argp = {
		options, parse_option, "[FILE]...", help, query_debug_store_children, filter_help, NULL
	};
	g_auto(QueryOptions) shared = { .style.cutoff = -1 };
	g_auto(QueryResult) result = { 0 };
	struct export_options request = { .shared = &shared };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &request);
	if (request.exporter->options & EXPORT_TAKES_CODE && !reads_store(&shared))
		debug_options_start_io(&shared.debug);
	if (!cli_query(&shared, &result, &error))
		return cli_fail(error);

	g_autoptr(GString) out = g_string_new(NULL);

	run_exporter(out, request.exporter, &shared, &result);
	/* The output may then hold source and code that some who can read the recordings cannot read. */
	if (wants_code(&shared))
		audience_make_private(&shared.audience);
	if (!output_file_write(shared.output, out, &shared.audience, &error))
		return cli_fail(error);
	if (!shared.query.quiet)
		cli_print_hints(result.profile, result.tally);
	return EXIT_SUCCESS;
}
