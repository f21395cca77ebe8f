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

/* The formats of a table, and then the page. */
#define FORMAT_HTML (TABLE_CSV + 1)

static const char *const formats[] = { "text", "json", "csv", "html", NULL };

struct diff_request {
	struct query_options *shared; /* with both paths */
	struct diff_options options;
	unsigned int format;
	bool has_format;
	double limit; /* if there is a gate */
};

static const char help[] =
	"Examples:\n"
	"  sysprof diff before.sysprof after.sysprof      which functions cost more, or less\n"
	"  sysprof diff monday/ tuesday/ --comm nginx     one program, in folders of recordings\n"
	"  sysprof diff before.sysprof after.sysprof -o change.html     as a flame graph\n"
	"  sysprof diff base/ change/ --fail-above 5      exit with 1 if anything grew by over 5%\n"
	"  sysprof diff /var/lib/sysprof 02:00..02:20 03:00..03:20      two times in one folder\n"
	"  sysprof diff --clickhouse URL version=41 version=42          or two labels; also in a store\n"
	"\n"
	"Ranks functions by their change, and says which changes sampling noise could explain.";

static const struct argp_option options[] = {
	{ "basis", OPTION_BASIS, "BASIS", 0,
	  "Compare cost a second, cost a run, or shares: second, run or share (default: run for commands "
	  "that ran to their end, share for other tools' samples, and otherwise second)",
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
	struct query_options *shared = request->shared;

	cli_check_sides(state, shared);
	if (shared->output && g_ascii_isdigit(*shared->output) && !shared->output[1])
		cli_usage_error(
			state,
			"-o names a file here, and not perf's column to sort by; write -o ./%s for that file",
			shared->output);
	request->options.naming = shared->style.naming = shared->query.naming;
	if (shared->output && !request->has_format)
		request->format = format_of_file(state, shared->output);
	if (shared->title && request->format != FORMAT_HTML)
		cli_usage_error(state, "--title is for --format html");
	if (!shared->has_top && request->format != FORMAT_HTML)
		shared->style.top = DEFAULT_TOP;
	if (request->format != FORMAT_HTML)
		shared->style.format = request->format;
	shared->style.colour = !shared->output && cli_use_colour();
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
		if (!cli_scan_percent(argument, &request->limit))
			cli_usage_error(state, "--fail-above takes a percentage, such as 5 or 2.5, not '%s'",
					argument);
		request->options.is_gate = true;
		return 0;
	case OPTION_FORMAT:
		request->format = cli_parse_choice(state, "--format", argument, formats);
		request->has_format = true;
		return 0;
	case ARGP_KEY_SUCCESS:
		settle(state, request);
		return 0;
	default:
		return query_parse_option(request->shared, key, argument, state);
	}
}

static bool write_diff(const struct diff_request *request, const struct diff *diff, const struct gate *gate,
		       const char *warning, GError **error)
{
	const struct query_options *shared = request->shared;
	g_autoptr(GString) out = g_string_new(NULL);
	g_autofree char *inputs = cli_inputs_text(shared);
	size_t shown = 0;

	if (request->format == FORMAT_HTML)
		diff_page(
			out, diff, &shared->style,
			&(struct page_style){ .title = shared->title, .inputs = inputs, .warning = warning });
	else
		shown = diff_write(out, diff, gate, &shared->style);
	if (!output_file_write(shared->output, out, &shared->audience, error))
		return false;
	if (shared->query.quiet)
		return true;
	cli_note_each("", diff->caveats);
	cli_note_omitted_rows(&shared->style, shown, diff->ranked->len);
	return true;
}

/* The reasons explain an exit status, so --quiet keeps them. */
static int close_gate(const struct gate *gate)
{
	static const int statuses[] = {
		[GATE_PASSED] = EXIT_SUCCESS, [GATE_FAILED] = EXIT_FAILURE, [GATE_UNDECIDED] = EXIT_UNDECIDED
	};

	cli_note_each("sysprof: ", gate->reasons);
	return statuses[gate->result];
}

int command_diff(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ .argp = &query_argp }, { .argp = &store_argp, .header = STORE_HEADER, .group = 4 }, { 0 }
	};
	static const struct argp argp = {
		options, parse_option, "[DIR] OLD NEW", help, children, NULL, NULL
	};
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
		.cutoff = shared.style.cutoff,
		.lacks_files = input_left_out(&old.input) || input_left_out(&new.input),
		.has_cut_file = !old.input.files.complete || !new.input.files.complete,
	};
	g_autoptr(Gate) gate = request.options.is_gate ? gate_create(diff, gating) : NULL;

	if (!write_diff(&request, diff, gate, input_warning(&old.input) ?: input_warning(&new.input), &error))
		return cli_fail(error);
	return gate ? close_gate(gate) : EXIT_SUCCESS;
}
