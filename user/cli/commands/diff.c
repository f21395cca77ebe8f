#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/output_file.h"
#include "cli/query.h"
#include "read/analysis/diff/gate.h"
#include "read/export/exporter.h"
#include "read/export/html/diff_page.h"
#include "read/render/views.h"

#define EXIT_UNDECIDED 3
/* A side with very many runs is summed in this many stretches of time, whose differences show the noise. */
#define STRETCHES 10

enum {
	OPTION_BASIS = 0x100,
	OPTION_TOTAL,
	OPTION_TOP,
	OPTION_CUTOFF,
	OPTION_FORMAT,
	OPTION_FAIL_ABOVE,
	OPTION_TITLE,
};

/* The formats of a table, and then the page. */
#define FORMAT_HTML (TABLE_CSV + 1)

static const char *const formats[] = { "text", "json", "csv", "html", NULL };

struct diff_request {
	struct query_options *shared; /* with both paths */
	struct diff_options options;
	struct table_style style;
	struct page_style page;
	unsigned int format;
	bool has_format;
	bool has_top;
	const char *output;
	double limit; /* if there is a gate */
};

static const char help[] =
	"Examples:\n"
	"  sysprof diff before.sysprof after.sysprof      which functions cost more, or less\n"
	"  sysprof diff monday/ tuesday/ --comm nginx     one program, in folders of recordings\n"
	"  sysprof diff before.sysprof after.sysprof -o change.html     as a flame graph\n"
	"  sysprof diff base/ change/ --fail-above 5      exit with 1 if anything grew by over 5%\n"
	"  sysprof diff --clickhouse URL 02:00..02:20 03:00..03:20      two times, or two labels\n"
	"\n"
	"Ranks functions by their change, and says which changes sampling noise could explain.";

static const struct argp_option options[] = {
	{ "basis", OPTION_BASIS, "BASIS", 0,
	  "Compare cost a second, cost a run, or shares: second, run or share (default: run for commands "
	  "that ran to their end, share for folded stacks, and otherwise second)",
	  1 },
	{ "total", OPTION_TOTAL, NULL, 0, "Count each function with its callees", 0 },
	{ "fail-above", OPTION_FAIL_ABOVE, "PCT", 0,
	  "Exit with 1 if a function, or the whole, grew beyond noise and by over PCT percent of its old "
	  "cost. Exit with 3 if noise could hide such a change",
	  0 },
	{ "top", OPTION_TOP, "N", 0, "Show N rows (default: 20, and for html all; 0 shows all)", 0 },
	{ "cutoff", OPTION_CUTOFF, "PCT", 0,
	  "Pass over functions with a smaller share on both sides, in the table and in --fail-above", 0 },
	{ "format", OPTION_FORMAT, "FORMAT", 0,
	  "text (the default), json, csv, or html for a differential flame graph", 0 },
	{ "output", 'o', "OUT", 0,
	  "Write to OUT, not to standard output. The extension .json, .csv or .html chooses the format", 0 },
	{ "title", OPTION_TITLE, "TEXT", 0, "For html: the title", 0 },
	{ 0 },
};

static double parse_limit(const struct argp_state *state, const char *text)
{
	double value;
	const char *rest = cli_scan_decimal(text, &value);

	if (!rest || (*rest && !g_str_equal(rest, "%")))
		cli_usage_error(state, "--fail-above takes a percentage, such as 5 or 2.5, not '%s'", text);
	return value;
}

static void check_paths(const struct argp_state *state, const GPtrArray *paths)
{
	if (!paths || paths->len != DIFF_SIDES)
		cli_usage_error(state, "name OLD and NEW; for several recordings a side, name two folders");
	if (g_str_equal(paths->pdata[DIFF_OLD], "-") && g_str_equal(paths->pdata[DIFF_NEW], "-"))
		cli_usage_error(state, "only one of OLD and NEW can be standard input");
}

static unsigned int format_of_file(const struct argp_state *state, const char *path)
{
	const char *dot = strrchr(path, '.');
	const struct exporter *exporter = exporter_of_file(path);
	const char *exported = exporter ? exporter->name : NULL;

	for (unsigned int format = 0; dot && formats[format]; format++) {
		if (g_ascii_strcasecmp(exported ?: dot + 1, formats[format]) == 0)
			return format;
	}
	if (exported)
		cli_usage_error(state,
				"a comparison cannot be written as %s. For a flame graph, use -o NAME.html",
				exported);
	return TABLE_TEXT;
}

static void settle(const struct argp_state *state, struct diff_request *request)
{
	check_paths(state, request->shared->paths);
	if (reads_store(request->shared))
		cli_check_store_sides(state, request->shared);
	request->options.naming = request->style.naming = request->shared->query.naming;
	if (request->output && !request->has_format)
		request->format = format_of_file(state, request->output);
	if (request->page.title && request->format != FORMAT_HTML)
		cli_usage_error(state, "--title is for --format html");
	if (!request->has_top && request->format != FORMAT_HTML)
		request->style.top = DEFAULT_TOP;
	if (request->format != FORMAT_HTML)
		request->style.format = request->format;
	request->style.colour = !request->output && cli_use_colour();
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct diff_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = request->shared;
		return 0;
	case OPTION_BASIS:
		request->options.basis = cli_parse_choice(state, "--basis", argument, diff_basis_names);
		return 0;
	case OPTION_TOTAL:
		request->options.with_callees = true;
		return 0;
	case OPTION_FAIL_ABOVE:
		request->limit = parse_limit(state, argument);
		request->options.is_gate = true;
		return 0;
	case OPTION_TOP:
		request->style.top = cli_parse_number(state, "--top", argument, 0, UINT32_MAX);
		request->has_top = true;
		return 0;
	case OPTION_CUTOFF:
		request->style.cutoff = cli_parse_cutoff(state, argument);
		return 0;
	case OPTION_FORMAT:
		request->format = cli_parse_choice(state, "--format", argument, formats);
		request->has_format = true;
		return 0;
	case 'o':
		request->output = request->shared->output = request->shared->audience.output = argument;
		return 0;
	case OPTION_TITLE:
		request->page.title = argument;
		return 0;
	case ARGP_KEY_SUCCESS:
		settle(state, request);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static bool write_diff(const struct diff_request *request, const struct diff *diff, const struct gate *gate,
		       GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	size_t shown = 0;

	if (request->format == FORMAT_HTML)
		diff_page(out, diff, &request->style, &request->page);
	else
		shown = diff_write(out, diff, gate, &request->style);
	if (!output_file_write(request->output, out, &request->shared->audience, error))
		return false;
	if (request->shared->query.quiet)
		return true;
	for (unsigned int i = 0; i < diff->caveats->len; i++)
		cli_note("%s", (const char *)diff->caveats->pdata[i]);
	cli_note_omitted_rows(&request->style, shown, diff->ranked->len);
	return true;
}

/* The reasons explain an exit status, so --quiet keeps them. */
static int close_gate(const struct gate *gate)
{
	static const int statuses[] = {
		[GATE_PASSED] = EXIT_SUCCESS, [GATE_FAILED] = EXIT_FAILURE, [GATE_UNDECIDED] = EXIT_UNDECIDED
	};

	for (unsigned int i = 0; i < gate->reasons->len; i++)
		cli_note("sysprof: %s", (const char *)gate->reasons->pdata[i]);
	return statuses[gate->result];
}

int command_diff(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ .argp = &query_argp }, { .argp = &store_argp, .header = STORE_HEADER, .group = 4 }, { 0 }
	};
	static const struct argp argp = { options, parse_option, "OLD NEW", help, children, NULL, NULL };
	g_auto(QueryOptions) shared = { .query.stretches = STRETCHES, .has_sides = true };
	g_auto(QueryResult) old = { 0 };
	g_auto(QueryResult) new = { 0 };
	struct diff_request request = { .shared = &shared, .options.basis = BASIS_AUTOMATIC };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &request);
	if (!cli_query_side(&shared, DIFF_OLD, &old, &error) ||
	    !cli_query_side(&shared, DIFF_NEW, &new, &error))
		return cli_fail(error);

	const struct diff_input inputs[] = { { old.events, old.input.covers },
					     { new.events, new.input.covers } };
	g_autoptr(Diff) diff = diff_create(inputs, request.options, &error);

	if (!diff)
		return cli_fail(error);

	struct gate_options gating = {
		.limit = request.limit,
		.cutoff = request.style.cutoff,
		.lacks_files = input_left_out(&old.input) || input_left_out(&new.input),
		.has_cut_file = !old.input.files.complete || !new.input.files.complete,
	};
	g_autoptr(Gate) gate = request.options.is_gate ? gate_create(diff, gating) : NULL;

	request.page.warning = input_warning(&old.input) ?: input_warning(&new.input);
	if (!write_diff(&request, diff, gate, &error))
		return cli_fail(error);
	return gate ? close_gate(gate) : EXIT_SUCCESS;
}
