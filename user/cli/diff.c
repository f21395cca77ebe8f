#include <math.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/export.h"
#include "cli/output_file.h"
#include "cli/reading_store.h"
#include "page/diff_page.h"
#include "views/text.h"

#define MAX_REGRESSIONS_NAMED 10
/* A store sums each side in this many stretches of time, whose differences show the noise. */
#define STORE_POOLS 10

enum {
	OPTION_BASIS = 0x100,
	OPTION_TOTAL,
	OPTION_TOP,
	OPTION_CUTOFF,
	OPTION_FORMAT,
	OPTION_FAIL_ABOVE,
	OPTION_TITLE,
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_HTML,
};

static const char *const formats[] = { "text", "json", "csv", "html", NULL };

struct request {
	struct reading *reading; /* with both paths */
	struct diff_options options;
	struct table_style style;
	struct page_style page;
	enum format format;
	bool has_format;
	bool has_top;
	const char *output;
	double limit; /* negative unless there is a gate */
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
	  "cost",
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

static enum format format_of_file(const struct argp_state *state, const char *path)
{
	const char *dot = strrchr(path, '.');
	const char *exported = export_format_of(path);

	for (enum format format = 0; dot && formats[format]; format++) {
		if (g_ascii_strcasecmp(exported ?: dot + 1, formats[format]) == 0)
			return format;
	}
	if (exported)
		cli_usage_error(state,
				"a comparison cannot be written as %s. For a flame graph, use -o NAME.html",
				exported);
	return FORMAT_TEXT;
}

static void settle(const struct argp_state *state, struct request *request)
{
	check_paths(state, request->reading->paths);
	if (reads_store(request->reading))
		reading_store_check_parts(state, request->reading);
	request->options.naming = request->style.naming = request->reading->naming;
	if (request->output && !request->has_format)
		request->format = format_of_file(state, request->output);
	if (request->page.title && request->format != FORMAT_HTML)
		cli_usage_error(state, "--title is for --format html");
	if (!request->has_top && request->format != FORMAT_HTML)
		request->style.top = DEFAULT_TOP;
	request->style.colour = !request->output && cli_use_colour();
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = request->reading;
		return 0;
	case OPTION_BASIS:
		request->options.basis = cli_parse_choice(state, "--basis", argument, diff_basis_names);
		return 0;
	case OPTION_TOTAL:
		request->options.with_callees = true;
		return 0;
	case OPTION_FAIL_ABOVE:
		request->limit = parse_limit(state, argument);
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
		request->output = request->reading->output = request->reading->audience.output = argument;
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

static bool write_diff(const struct request *request, const struct diff *diff, const GPtrArray *regressions,
		       GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (request->format == FORMAT_JSON)
		diff_json(out, diff, &request->style, regressions);
	else if (request->format == FORMAT_CSV)
		diff_csv(out, diff, &request->style);
	else if (request->format == FORMAT_HTML)
		diff_page(out, diff, &request->style, &request->page);
	else
		diff_text(out, diff, &request->style);
	return output_file_write(request->output, out, &request->reading->audience, error);
}

static void print_caveats(const struct request *request, const struct diff *diff)
{
	g_autoptr(GPtrArray) shown = diff_shown(diff, &request->style);

	for (unsigned int i = 0; i < diff->caveats->len; i++)
		cli_note("%s", (const char *)diff->caveats->pdata[i]);
	if (request->format == FORMAT_CSV && shown->len < diff->ranked->len && !request->style.cutoff)
		cli_note("These are the first %u of %u rows. --top 0 gives all.", shown->len,
			 diff->ranked->len);
}

static void name_regressions(const GPtrArray *regressions, double limit)
{
	for (unsigned int i = 0; i < MIN(regressions->len, MAX_REGRESSIONS_NAMED); i++) {
		const struct diff_row *row = regressions->pdata[i];

		if (isinf(diff_growth(row)))
			cli_note("sysprof: %s is new, which is over the limit of %g%%", row->function.name,
				 limit);
		else
			cli_note("sysprof: %s grew by %.1f%%, which is over the limit of %g%%",
				 row->function.name, diff_growth(row), limit);
	}
	if (regressions->len > MAX_REGRESSIONS_NAMED)
		cli_note("sysprof: so did %u more", regressions->len - MAX_REGRESSIONS_NAMED);
}

/* A gate must not pass in silence for want of samples. */
static int close_gate(const struct request *request, const struct diff *diff, const GPtrArray *regressions)
{
	double blur = percent(diff->all.margin, diff->all.costs[DIFF_OLD]);
	bool several_runs = diff->sides[DIFF_OLD].runs > 1 || diff->sides[DIFF_NEW].runs > 1;

	if (!tally_ticks(diff->sides[DIFF_NEW].tally)) {
		cli_note("sysprof: NEW has no ticks to hold to the limit. `sysprof report` on it says more");
		return EXIT_FAILURE;
	}
	name_regressions(regressions, request->limit);
	if (!regressions->len && blur > request->limit && !request->reading->quiet)
		cli_note("Noise could hide a change of %.0f%% even in the whole, which is over the limit. "
			 "%s.",
			 ceil(blur),
			 several_runs ? "Add runs to each side, or make each longer"
				      : "Record for longer, or faster with -F");
	return regressions->len ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Each side narrows the audience of @both further. */
static bool load_side(struct reading *side, struct reading *both, enum diff_side index, GError **error)
{
	if (!reading_load_one(side, both, index, error))
		return false;
	both->audience = side->audience;
	return true;
}

int command_diff(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ .argp = &reading_argp },
		{ .argp = &reading_store_argp, .header = STORE_HEADER, .group = 4 },
		{ 0 }
	};
	static const struct argp argp = { options, parse_option, "OLD NEW", help, children, NULL, NULL };
	g_auto(Reading) both = { .store = { .pools = STORE_POOLS, .has_parts = true } };
	g_auto(Reading) old = { 0 };
	g_auto(Reading) new = { 0 };
	struct request request = { .reading = &both, .options.basis = BASIS_AUTOMATIC, .limit = -1 };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &request);
	if (!load_side(&old, &both, DIFF_OLD, &error) || !load_side(&new, &both, DIFF_NEW, &error))
		return cli_fail(error);

	const struct diff_input inputs[] = { { old.events, old.covers }, { new.events, new.covers } };
	g_autoptr(Diff) diff = diff_create(inputs, request.options, &error);

	if (!diff)
		return cli_fail(error);

	g_autoptr(GPtrArray) regressions =
		request.limit >= 0 ? diff_regressions(diff, request.limit, request.style.cutoff) : NULL;

	request.page.warning = reading_warning(&old) ?: reading_warning(&new);
	if (!write_diff(&request, diff, regressions, &error))
		return cli_fail(error);
	if (!both.quiet)
		print_caveats(&request, diff);
	return regressions ? close_gate(&request, diff, regressions) : EXIT_SUCCESS;
}
