#include "base/clock.h"
#include "cli/cli.h"
#include "cli/commands/next_step.h"
#include "cli/first_screen.h"
#include "cli/query.h"
#include "profile/labels.h"
#include "read/analysis/hints.h"
#include "read/render/heading.h"
#include "read/render/time_table.h"
#include "read/render/views.h"

#define LABEL_PREFIX "label:"

struct report {
	struct query_options *shared;
	const struct query_result *result;
	enum ranking_key key;
	const char *label_key; /* with BY_LABEL */
	struct tree_request tree;
	bool has_key;
	bool by_time;
	bool by_histogram;
	enum histogram_key histogram;
	bool has_tree;
	bool wants_hints;
};

static const char help[] = "Examples:\n"
			   "  sysprof report                        the tables that `record` printed\n"
			   "  sysprof report --by thread --pid 811  one process, thread by thread\n"
			   "  sysprof report --focus '^gc_' --user  ticks in or under some functions\n"
			   "  sysprof report --sort total           functions with what they call\n"
			   "  sysprof report --callers memcpy       the paths that lead to a function\n"
			   "  sysprof report --by time DIR          when it was busy, and with what\n"
			   "  sysprof report --top 0 --format csv   every symbol, for a spreadsheet\n"
			   "\n"
			   "Prints where the ticks of recordings fell.";

static const struct argp_option options[] = {
	{ "by", OPTION_BY, "KEY", 0,
	  "Print one table, by time, symbol, function (of Python and the like), library, process, thread, "
	  "cpu, cgroup, unit, container, user, host, label:KEY, state, waker, line, opcode, "
	  "opcode-pair, bytecode or bytecode-pair",
	  1 },
	{ "interval", OPTION_INTERVAL, "TIME", 0,
	  "With --by time, the length of a row, such as 500ms or 5m (default: rows that fit a screen)", 0 },
	{ "tree", OPTION_TREE, NULL, 0, "Print the call tree, from its roots", 0 },
	{ "callers", OPTION_CALLERS, "SYMBOL", 0, "Print the tree of what calls SYMBOL", 0 },
	{ "callees", OPTION_CALLEES, "SYMBOL", 0, "Print the tree of what SYMBOL calls", 0 },
	{ "hints", OPTION_HINTS, NULL, 0, "Print every hint in full, and nothing else", 0 },
	{ "sort", OPTION_SORT, "ORDER", 0,
	  "Order rows by self ticks (the default) or by total ticks: self or total", 0 },
	{ "top", OPTION_TOP, "N", 0,
	  "Show N rows a table (default: 20, or as many as fit the first screen; 0 shows all), or N under "
	  "each row of a tree",
	  0 },
	{ "cutoff", OPTION_CUTOFF, "PCT", 0,
	  "Hide rows with a smaller share of self ticks or, in a tree or with --sort total, of total ticks",
	  0 },
	{ "source-dir", OPTION_SOURCE_DIR, "DIR", 0,
	  "With --by line, look for scripts here first. May be repeated", 0 },
	{ "format", OPTION_FORMAT, "FORMAT", 0, "text (the default), json or csv", 0 },
	{ 0 },
};

static void choose_tree(const struct argp_state *state, struct report *report, enum tree_view view,
			const char *symbol)
{
	if (report->has_tree)
		cli_usage_error(state, "give only one of --tree, --callers and --callees");
	if (symbol && !*symbol)
		cli_usage_error(state,
				"--callers and --callees take a symbol, as `sysprof report` prints it");
	report->tree = (struct tree_request){ .view = view, .symbol = symbol };
	report->has_tree = true;
}

static void settle_for_store(const struct argp_state *state, struct report *report)
{
	if (report->by_histogram ? histogram_keys[report->histogram].source == OF_OPCODES
				 : ranking_keys[report->key].source == OF_CPUS)
		cli_usage_error(state,
				"the store keeps no CPU numbers or machine code. For that --by, read a "
				"host's own recordings");
	if (!report->by_histogram && ranking_keys[report->key].source == OF_TASKS)
		report->shared->query.wants_tasks = true;
}

static void settle_for_time(const struct argp_state *state, struct report *report)
{
	struct query *query = &report->shared->query;

	if (query->interval_ns && !report->by_time)
		cli_usage_error(state, "--interval is the length of a row of --by time. Give that too");
	if (!report->by_time)
		return;
	if (report->shared->style.sorts_by_total)
		cli_usage_error(
			state,
			"the rows of --by time are in order of time, so it cannot go with --sort total");
	query->wants_timeline = query->wants_intervals = true;
	query->wants_all_events = false;
	if (!report->shared->has_top)
		report->shared->style.top = 0;
}

static void settle(const struct argp_state *state, struct report *report)
{
	if (report->has_tree && report->has_key)
		cli_usage_error(state, "a call tree is by symbol, so it cannot go with --by; narrow it with "
				       "--comm or --pid");
	if (ranking_keys[report->key].source == OF_WAITS)
		query_choose_wall(state, &report->shared->query,
				  report->key == BY_STATE ? "--by state" : "--by waker");
	if (report->wants_hints &&
	    (report->has_tree || report->has_key || report->shared->style.format != TABLE_TEXT))
		cli_usage_error(
			state,
			"--hints prints only text, so it cannot go with --by, a call tree or --format");
	if (report->by_histogram && report->shared->style.sorts_by_total)
		cli_usage_error(state, "lines and instructions have only self ticks, so that --by cannot go "
				       "with --sort total");
	if (!report->shared->has_top && !report->has_tree)
		report->shared->style.top = DEFAULT_TOP;
	if (!report->has_tree)
		report->shared->style.cutoff = MAX(report->shared->style.cutoff, 0);
	/* What an instruction of an interpreter calls is part of its work. */
	if (report->by_histogram && histogram_keys[report->histogram].source == OF_BYTECODES)
		report->shared->query.naming.no_native = true;
	report->shared->query.naming.ends_in_scripts =
		report->by_histogram && report->histogram == HISTOGRAM_LINE;
	report->shared->query.wants_all_events = !report->has_tree;
	report->shared->query.detail = report->by_histogram ? DETAIL_ADDRESSES : DETAIL_FUNCTIONS;
	report->shared->query.lists_threads = ranking_keys[report->key].facts & FACT_TID;
	report->shared->query.lists_processes = ranking_keys[report->key].facts & FACT_PID;
	report->shared->query.lists_users = report->key == BY_USER;
	report->shared->query.lists_labels = report->key == BY_LABEL;
	settle_for_time(state, report);
	if (reads_store(report->shared))
		settle_for_store(state, report);
}

static void parse_label_key(const struct argp_state *state, struct report *report, const char *key)
{
	if (!label_key_is_valid(key))
		cli_usage_error(
			state, "--by label:KEY takes the key of a label, as in label:version; not '%s'", key);
	report->key = BY_LABEL;
	report->label_key = key;
	report->by_time = report->by_histogram = false;
}

static void parse_key(const struct argp_state *state, struct report *report, const char *text)
{
	const unsigned int rankings = BY_PROCESS_NAME;
	const char *names[BY_PROCESS_NAME + HISTOGRAM_KEY_COUNT + 3] = { 0 };

	for (unsigned int i = 0; i < rankings + HISTOGRAM_KEY_COUNT; i++)
		names[i] = i < rankings ? ranking_keys[i].name : histogram_keys[i - rankings].name;
	names[rankings + HISTOGRAM_KEY_COUNT] = "time";
	/* This one is only for the list in an error, since parse_label_key() gets all that is like it. */
	names[rankings + HISTOGRAM_KEY_COUNT + 1] = LABEL_PREFIX "KEY";

	unsigned int choice = cli_parse_choice(state, "--by", text, names);

	report->by_time = g_str_equal(names[choice], "time");
	report->by_histogram = choice >= rankings && !report->by_time;
	if (report->by_histogram)
		report->histogram = choice - rankings;
	report->key = choice < rankings ? choice : BY_SYMBOL;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const char *const formats[] = { "text", "json", "csv", NULL };
	static const char *const orders[] = { "self", "total", NULL };
	struct report *report = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[2] = report->shared;
		state->child_inputs[1] = &report->shared->debug;
		return 0;
	case OPTION_BY:
		if (g_str_has_prefix(argument, LABEL_PREFIX))
			parse_label_key(state, report, argument + strlen(LABEL_PREFIX));
		else
			parse_key(state, report, argument);
		report->has_key = true;
		return 0;
	case OPTION_INTERVAL:
		report->shared->query.interval_ns = cli_parse_time_ns(state, "--interval", argument);
		if (!report->shared->query.interval_ns || report->shared->query.interval_ns % NS_PER_MS)
			cli_usage_error(
				state,
				"--interval takes a whole number of milliseconds, from 1ms up, not '%s'",
				argument);
		return 0;
	case OPTION_FORMAT:
		report->shared->style.format = cli_parse_choice(state, "--format", argument, formats);
		return 0;
	case OPTION_SORT:
		report->shared->style.sorts_by_total = cli_parse_choice(state, "--sort", argument, orders);
		return 0;
	case OPTION_HINTS:
		report->wants_hints = true;
		return 0;
	case OPTION_TREE:
		choose_tree(state, report, TREE_FROM_ROOTS, NULL);
		return 0;
	case OPTION_CALLERS:
	case OPTION_CALLEES:
		choose_tree(state, report, key == OPTION_CALLERS ? TREE_OF_CALLERS : TREE_OF_CALLEES,
			    argument);
		return 0;
	case ARGP_KEY_END:
		settle(state, report);
		return 0;
	default:
		return query_parse_option(report->shared, key, argument, state);
	}
}

static void print_histogram(GString *out, const struct report *report)
{
	struct code_loader loader = { report->shared->debug.io, report->result->profile,
				      report->shared->debug.directories, .wants_lines = false };
	g_autoptr(HotCode) code =
		hot_code_create(report->result->events, report->shared->style.naming.full_names);

	if (histogram_keys[report->histogram].source == OF_OPCODES)
		code = hot_code_complete(code, code->functions, loader);

	g_autoptr(Histogram) histogram =
		histogram_create(code, report->histogram, report->shared->style.naming.no_inline);

	if (report->histogram == HISTOGRAM_LINE)
		histogram_add_source(histogram, report->shared->debug.sources,
				     report->shared->style.top ?: SIZE_MAX);

	size_t shown = histogram_write(out, histogram, &report->shared->style);

	cli_print(out);
	if (report->shared->query.quiet)
		return;
	cli_note_omitted_rows(&report->shared->style, shown, histogram->rows->len);
	cli_print_histogram_hint(histogram);
}

static void note_absent_label(const struct profile *profile, const char *key)
{
	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		g_autofree char *value = run_label(profile, run, key);

		if (value)
			return;
	}
	cli_note("sysprof: warning: no run has the label %s. `sysprof info` lists a recording's labels", key);
}

static void render_ranking(GString *out, const struct report *report)
{
	const struct query_result *result = report->result;
	g_autoptr(Ranking) ranking =
		report->key == BY_LABEL
			? ranking_create_by_label(result->events, report->label_key)
			: ranking_create(result->events, report->key, report->shared->style.naming);

	if (report->key == BY_LABEL && !report->shared->query.quiet)
		note_absent_label(result->profile, report->label_key);
	if (report->shared->style.sorts_by_total)
		ranking_sort_by_total(ranking);

	size_t shown = ranking_write(out, ranking, &report->shared->style);

	if (!report->shared->query.quiet)
		cli_note_omitted_rows(&report->shared->style, shown, ranking->count);
}

static void render_tree(GString *out, const struct report *report, GError **error)
{
	const struct query_result *result = report->result;
	struct tree_request request = report->tree;

	request.naming = report->shared->style.naming;
	request.top = report->shared->style.top;
	request.cutoff = report->shared->style.cutoff;

	g_autoptr(CallTree) tree = call_tree_create(result->profile, result->tally, request, error);

	if (tree)
		call_tree_write(out, tree, &report->shared->style);
}

static void print_first_screen(const struct report *report)
{
	const GArray *notes = report->result->notes;
	struct screen_request request = { report->shared->style, .quiet = report->shared->query.quiet };

	request.style.height = report->shared->has_top ? 0 : SCREEN_HEIGHT;
	for (unsigned int i = 0; i < notes->len; i++)
		request.lines_used += 1 + strlen(g_array_index(notes, struct query_note, i).text) /
						  (SCREEN_WIDTH - strlen("sysprof: warning: "));
	cli_print_first_screen(report->result->events, request);
}

/* Here the hints are the result, so they go to standard output. */
static void print_whole_hints(const struct query_result *result)
{
	g_autoptr(GPtrArray) hints = hints_find_all(result->profile, result->tally);
	g_autoptr(GString) out = g_string_new(NULL);

	for (unsigned int i = 0; i < hints->len; i++) {
		append_escaped(out, "%s", (const char *)hints->pdata[i]);
		g_string_append_c(out, '\n');
	}
	cli_print(out);
}

static void print_times(GString *out, const struct report *report, char *const *arguments)
{
	struct range_advice range = time_table_write(out, report->result, &report->shared->style);

	cli_print(out);
	if (report->shared->query.quiet || report->shared->style.format != TABLE_TEXT || !*range.since.text)
		return;

	g_autofree char *command = next_step_in_range(arguments, range.since.text, range.until.text);

	cli_note("Next: %s", command);
}

int command_report(int argc, char **argv)
{
	static const struct argp argp = {
		options, parse_option, "[FILE]...", help, query_debug_store_children, NULL, NULL
	};
	g_auto(QueryOptions) shared = { .style = { .cutoff = AUTOMATIC_CUTOFF, .colour = cli_use_colour() } };
	g_auto(QueryResult) result = { 0 };
	struct report report = { .shared = &shared, .result = &result };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &report);
	if (report.by_histogram && histogram_keys[report.histogram].source != OF_BYTECODES)
		debug_options_start_io(&shared.debug);
	shared.style.naming = shared.query.naming;
	if (!cli_query(&shared, &result, &error))
		return cli_fail(error);
	if (report.wants_hints) {
		print_whole_hints(&result);
		return EXIT_SUCCESS;
	}
	if (shared.style.format == TABLE_TEXT && !report.has_key && !report.has_tree) {
		print_first_screen(&report);
		return EXIT_SUCCESS;
	}

	g_autoptr(GString) out = g_string_new(NULL);
	struct events shown =
		report.has_tree || report.by_time ? events_first(result.events) : *result.events;

	if (shared.style.format == TABLE_TEXT)
		heading_append(out, &shown);
	if (report.by_time) {
		print_times(out, &report, argv + 1);
		return EXIT_SUCCESS;
	}
	if (report.by_histogram) {
		print_histogram(out, &report);
		return EXIT_SUCCESS;
	}
	if (report.has_tree)
		render_tree(out, &report, &error);
	else
		render_ranking(out, &report);
	if (error)
		return cli_fail(error);
	cli_print(out);
	if (shared.query.quiet)
		return EXIT_SUCCESS;
	if (report.key == BY_PROCESS && !shared.style.top)
		cli_print_all_hints(result.profile, result.tally);
	else
		cli_print_hints(result.profile, result.tally);
	return EXIT_SUCCESS;
}
