/* `annotate` and `inspect`, which choose and load functions alike, and differ in what they print of each. */

#include <elf.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/query.h"
#include "read/analysis/wall/thread_times.h"
#include "read/render/listing.h"

/* A function's calls are shown if they have at least this much of its total. */
#define NOTABLE_CALLS_PERCENT 25

struct code_request {
	struct query_options *shared;
	const char *symbol;
	bool is_inspect;
	struct listing_style style;
};

static const char annotate_help[] =
	"Examples:\n"
	"  sysprof annotate                       the hottest function\n"
	"  sysprof annotate dictFind              one function, by name\n"
	"  sysprof annotate --top 5 --user        the five hottest outside the kernel\n"
	"  sysprof annotate --source-dir ~/redis  with source from another place\n"
	"\n"
	"Prints functions' instructions and source lines, with the ticks of each. If --symbol names one that "
	"spends its time in calls, it prints their totals by line.";

static const char inspect_help[] = "Examples:\n"
				   "  sysprof inspect                    the 20 hottest functions\n"
				   "  sysprof inspect --symbol dictFind  one function, by name\n"
				   "  sysprof inspect --all --format json\n"
				   "\n"
				   "Prints the size and shape of hot functions' machine code.";

static const struct argp_option annotate_options[] = {
	{ "source-dir", OPTION_SOURCE_DIR, "DIR", 0, "Look for source files here first. May be repeated", 1 },
	{ "unfold", OPTION_UNFOLD, NULL, 0, "Show long stretches without ticks too", 0 },
	{ 0 },
};

static error_t parse_annotate_option(int key, char *argument, struct argp_state *state)
{
	struct code_request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = request;
	else if (key == OPTION_UNFOLD)
		request->style.unfold = true;
	else
		return query_parse_option(request->shared, key, argument, state);
	return 0;
}

static const struct argp_option choice_options[] = {
	{ "symbol", OPTION_SYMBOL, "NAME", 0,
	  "Every function of this name, as `report` or the linker spells it. NAME alone will do, if it is no "
	  "file",
	  1 },
	{ "top", OPTION_TOP, "N", 0, "The N hottest functions", 0 },
	{ "all", OPTION_ALL, NULL, 0, "Every function that has ticks, as does --top 0", 0 },
	{ "format", OPTION_FORMAT, "FORMAT", 0, "text (the default) or json", 0 },
	{ 0 },
};

static bool is_program(const char *path)
{
	g_autoptr(FILE) file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
	char start[SELFMAG];

	return file && fread(start, SELFMAG, 1, file) && !memcmp(start, ELFMAG, SELFMAG);
}

/* A program is no recording, and often has the name of one of its functions. Go's names have slashes. */
static bool names_a_function(const char *word)
{
	if (g_file_test(word, G_FILE_TEST_EXISTS))
		return !strchr(word, '/') && is_program(word);
	return *word && !g_regex_match_simple("^\\.{0,2}/|\\.(sysprof|old|data|folded|gz)$|/[^.]*$", word,
					      G_REGEX_RAW, 0);
}

static error_t parse_choice_option(int key, char *argument, struct argp_state *state)
{
	struct code_request *request = state->input;

	if (key == ARGP_KEY_ARG && !request->symbol && !request->shared->has_top &&
	    names_a_function(argument))
		key = OPTION_SYMBOL;

	bool chooses = key == OPTION_SYMBOL || key == OPTION_TOP || key == OPTION_ALL;

	if (chooses && (request->symbol || request->shared->has_top))
		cli_usage_error(state, "give just one of --symbol, --top and --all");
	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = request->shared;
		state->child_inputs[1] = &request->shared->debug;
	} else if (key == OPTION_SYMBOL) {
		request->symbol = argument;
	} else if (key == OPTION_ALL) {
		return query_parse_option(request->shared, OPTION_TOP, "0", state);
	} else {
		return query_parse_option(request->shared, key, argument, state);
	}
	return 0;
}

static const struct argp_child shared_children[] = { { .argp = &query_argp },
						     { .argp = &debug_directory_argp, .group = 1 },
						     { 0 } };
static const struct argp choice_argp = { .options = choice_options,
					 .parser = parse_choice_option,
					 .children = shared_children };
static const struct argp_child children[] = { { .argp = &choice_argp }, { 0 } };

/* If no option chose any function, it takes the hottest that has a name or bounds. */
static GPtrArray *choose(const struct code_request *request, const struct hot_code *code, GError **error)
{
	const GPtrArray *all = code->functions;

	if (request->symbol)
		return hot_code_find(code, request->symbol, error);

	GPtrArray *chosen = g_ptr_array_new();
	bool takes_any = request->shared->has_top || request->is_inspect;
	size_t most = request->shared->style.top ?: SIZE_MAX;

	for (size_t i = 0; i < all->len && chosen->len < most; i++)
		if (takes_any || hot_function_is_one(code, all->pdata[i]))
			g_ptr_array_add(chosen, all->pdata[i]);
	if (!chosen->len && all->len)
		g_ptr_array_add(chosen, all->pdata[0]);
	return chosen;
}

static void append_function(GString *out, const struct code_request *request, const struct hot_code *code,
			    const struct hot_function *function)
{
	g_autoptr(Annotation) annotation = annotation_create(code, function);
	profile_id library = profile_function(code->profile, function->function)->library;
	const struct debug_options *debug = &request->shared->debug;

	if (!request->is_inspect && annotation->lines->len)
		annotation_add_source(annotation, debug->sources,
				      library_built_ns(debug->io, code->profile, library));
	if (request->shared->style.format == TABLE_JSON)
		(request->is_inspect ? inspection_json : listing_json)(out, annotation);
	else if (!request->is_inspect)
		listing_text(out, annotation, request->style);
	else
		inspection_text(out, annotation, request->style.colour);
}

static bool calls_matter(const struct call_sites *sites)
{
	uint64_t total = 0, self = 0;

	for (size_t i = 0; i < sites->functions->len; i++) {
		const struct calling_function *function = sites->functions->pdata[i];

		total += function->total.weight;
		self += function->self.weight;
	}
	return percent(total - self, total) >= NOTABLE_CALLS_PERCENT;
}

/* The lines and calls of the function that --symbol names, or NULL if the @listed ones tell enough. */
static struct call_sites *find_calls(const struct code_request *request, const struct events *events,
				     const GPtrArray *listed)
{
	const struct debug_options *debug = &request->shared->debug;

	if (!request->symbol || request->is_inspect)
		return NULL;

	g_autoptr(CallSites) sites =
		call_sites_create(events, request->shared->query.naming, request->symbol);

	if (!sites->functions->len || (listed->len && !calls_matter(sites)))
		return NULL;
	for (size_t i = 0; i < sites->functions->len; i++) {
		struct calling_function *function = sites->functions->pdata[i];

		call_sites_add_source(sites, function, debug->sources,
				      library_built_ns(debug->io, events->profile, function->symbol.library));
	}
	return g_steal_pointer(&sites);
}

static void append_calls(GString *out, const struct code_request *request, const struct call_sites *calls)
{
	struct table_style style = { .naming = request->shared->query.naming,
				     .colour = request->style.colour };

	for (size_t i = 0; calls && i < calls->functions->len; i++) {
		if (request->shared->style.format == TABLE_JSON)
			call_sites_json(g_string_append(out, i ? ",\n  " : "\n  "),
					calls->functions->pdata[i]);
		else
			call_sites_text(g_string_append(out, i ? "\n" : ""), calls,
					calls->functions->pdata[i], &style);
	}
}

/* It prints a function at a time, since all their listings may be large. */
static void print_functions(const struct code_request *request, const struct hot_code *code,
			    const GPtrArray *chosen, const struct call_sites *calls)
{
	g_autoptr(GString) out = g_string_new(NULL);
	bool as_json = request->shared->style.format == TABLE_JSON;

	if (as_json)
		functions_json_begin(out, code);
	else
		append_calls(out, request, calls);
	for (size_t i = 0; i < chosen->len; i++) {
		if (as_json)
			g_string_append(out, i ? ",\n  " : "\n  ");
		else if (i || calls)
			g_string_append_c(out, '\n');
		append_function(out, request, code, chosen->pdata[i]);
		cli_print(out);
		g_string_truncate(out, 0);
	}
	if (as_json && calls)
		append_calls(g_string_append(out, "\n], \"calls\": ["), request, calls);
	cli_print(g_string_append(out, as_json ? "\n]}\n" : ""));
}

/* For a name that has no code with ticks, as *@error says. That is no failure if the name is in a stack. */
static bool print_calls_alone(const struct code_request *request, const struct hot_code *code, GError **error)
{
	g_autoptr(GPtrArray) none = g_ptr_array_new();
	g_autoptr(CallSites) calls = find_calls(request, code->events, none);

	if (!calls)
		return false;

	const struct calling_function *heaviest = calls->functions->pdata[0];

	print_functions(request, code, none, calls);
	/* It was inlined, and the message names the functions that hold its instructions. */
	if (heaviest->self.ticks && !request->shared->query.quiet)
		cli_note("%s", (*error)->message);
	g_clear_error(error);
	return true;
}

/* All waits end in the scheduler, so without a choice the function of the chief one is shown. To be freed. */
static char *default_symbol(const struct code_request *request, const struct query_result *result)
{
	if (request->symbol || request->shared->has_top || request->is_inspect ||
	    !result->events->each->is_wall)
		return NULL;
	return chief_wait_function(result->profile, result->tally, request->shared->query.naming);
}

static bool show_code(struct code_request *request, GError **error)
{
	struct query *query = &request->shared->query;
	g_auto(QueryResult) result = { 0 };

	query->wants_all_events = true;
	query->naming.ends_in_scripts = !request->is_inspect;
	query->detail = DETAIL_ADDRESSES;
	if (!cli_query(request->shared, &result, error))
		return false;
	if (!event_has(result.events->each, RUN_PLACES))
		return fail(error, "%s no addresses or code. Make a recording with `sysprof record`",
			    event_is_folded(result.events->each) ? "folded stacks have"
								 : "the imported samples have");

	g_autofree char *waiting = default_symbol(request, &result);

	request->symbol = request->symbol ?: waiting;

	struct code_loader loader = { request->shared->debug.io, result.profile,
				      request->shared->debug.directories,
				      .wants_lines = !request->is_inspect };
	g_autoptr(HotCode) code = hot_code_create(result.events, query->naming.full_names);
	g_autoptr(GPtrArray) wanted = choose(request, code, error);

	if (!wanted)
		return print_calls_alone(request, code, error);
	code = hot_code_complete(code, wanted, loader);

	g_autoptr(GPtrArray) chosen = choose(request, code, error);
	const GPtrArray *all = code->functions;

	if (!chosen)
		return false;

	g_autoptr(CallSites) calls = find_calls(request, result.events, chosen);

	print_functions(request, code, chosen, calls);
	/* The hints say why there are no ticks, or why most of them are in no function. */
	if (!query->quiet && (!all->len || (!request->symbol && !hot_function_is_one(code, all->pdata[0]))))
		cli_print_hints(result.profile, result.tally);
	return true;
}

static int run(const struct argp *argp, int argc, char **argv, bool is_inspect)
{
	g_auto(QueryOptions) shared = { .style.top = is_inspect ? DEFAULT_TOP : 1 };
	struct code_request request = { &shared, .is_inspect = is_inspect, .style.colour = cli_use_colour() };
	g_autoptr(GError) error = NULL;

	cli_parse(argp, argc, argv, 0, &request);
	debug_options_start_io(&shared.debug);
	return show_code(&request, &error) ? EXIT_SUCCESS : cli_fail(error);
}

int command_annotate(int argc, char **argv)
{
	static const struct argp argp = {
		annotate_options, parse_annotate_option, "[FILE]...", annotate_help, children, NULL, NULL
	};

	return run(&argp, argc, argv, false);
}

int command_inspect(int argc, char **argv)
{
	static const struct argp argp = { NULL, NULL, "[FILE]...", inspect_help, children, NULL, NULL };

	return run(&argp, argc, argv, true);
}
