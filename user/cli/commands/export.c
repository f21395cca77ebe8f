#include "cli/commands/export.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/commands/export_page.h"
#include "cli/output_file.h"
#include "cli/reading_store.h"
#include "read/analysis/call_graph.h"
#include "read/export/folded.h"
#include "read/export/pprof.h"
#include "read/export/svg.h"
#include "read/render/text_report.h"

#define SVG_CUTOFF_TEXT G_STRINGIFY(FLAME_DEFAULT_CUTOFF)
#define DOT_NODES_TEXT G_STRINGIFY(GRAPH_DEFAULT_NODES)

enum {
	OPTION_FORMAT = 0x100,
	OPTION_CUTOFF,
	OPTION_TITLE,
	OPTION_SOURCE_DIR,
};

struct request {
	struct reading *reading;
	struct debug_options *debug;
	struct sources *sources;
	bool has_source_dir;
	const char *output;
	const char *title;
	const struct format *format;
	double cutoff; /* negative unless given */
};

struct format {
	const char *name;
	const char *extensions[4];
	void (*append)(GString *out, const struct request *request);
	bool takes_cutoff;
	bool takes_title;
	bool is_page; /* it shows every event, times and code */
	bool is_binary;
	bool has_task_ids; /* it gives the stacks of each process and thread */
};

static const char help[] = "Examples:\n"
			   "  sysprof export -o profile.html           a page to explore and pass around\n"
			   "  sysprof export --pid 811 -o flame.svg    a picture for a ticket\n"
			   "  sysprof export -o cpu.pb.gz              for go tool pprof\n"
			   "  sysprof export --format dot | dot -Tsvg > calls.svg\n"
			   "  sysprof export --comm redis-server -o redis.folded\n"
			   "\n"
			   "Draws recordings, or writes them in another tool's format.";

static const struct argp_option options[] = {
	{ "format", OPTION_FORMAT, "FORMAT", 0,
	  "html: an interactive flame graph in one file. svg: a plain one. pprof: for `go tool pprof`. "
	  "folded: one 'comm;root;...;leaf TICKS' line a stack. dot: a call graph for Graphviz",
	  1 },
	{ "output", 'o', "OUT", 0,
	  "Write to OUT, not to standard output. Its extension chooses the format: .html, .svg, .pb.gz, "
	  ".folded or .dot",
	  0 },
	{ "cutoff", OPTION_CUTOFF, "PCT", 0,
	  "For svg and dot: draw what has at least this share of total ticks (default: " SVG_CUTOFF_TEXT
	  " for svg, and for dot the " DOT_NODES_TEXT " functions that say most)",
	  0 },
	{ "title", OPTION_TITLE, "TEXT", 0, "For html and svg: the title", 0 },
	{ "source-dir", OPTION_SOURCE_DIR, "DIR", 0,
	  "For html: put the hottest functions' source lines in the page, looking here first. May be "
	  "repeated",
	  0 },
	{ 0 },
};

static void append_html(GString *out, const struct request *request)
{
	const struct reading *reading = request->reading;
	struct page_style style = { request->title, reading_warning(reading), reading->naming };

	export_page(out, reading, &style, request->debug, request->has_source_dir ? request->sources : NULL);
}

static void append_svg(GString *out, const struct request *request)
{
	const struct reading *reading = request->reading;
	struct flame_style style = { request->title, reading_warning(reading), reading->naming,
				     request->cutoff < 0 ? FLAME_DEFAULT_CUTOFF : request->cutoff };

	flame_svg(out, reading->events, &style);
}

static void append_folded(GString *out, const struct request *request)
{
	const struct reading *reading = request->reading;
	const struct event_tally *event = reading->events->each;

	folded_append(out, reading->profile, reading->tally, reading->naming);
	if (!reading->quiet && event->is_clock && !event_is_even(event))
		cli_note("The recordings' rates differ, so the counts are scaled to ticks of %g ms, the "
			 "shortest.",
			 (double)event->least_period / NS_PER_MS);
}

static void append_dot(GString *out, const struct request *request)
{
	const struct reading *reading = request->reading;
	g_autoptr(CallGraph) graph =
		call_graph_create(reading->profile, reading->tally, reading->naming, request->cutoff);
	g_autoptr(GString) heading = g_string_new(NULL);
	struct events first = events_first(reading->events);

	screen_heading(heading, &first);
	call_graph_dot(out, graph, heading->str, reading->naming);
}

static void append_pprof(GString *out, const struct request *request)
{
	const struct reading *reading = request->reading;
	struct pprof_options pprof = { .naming = reading->naming };
	g_autofree bool *counted = g_new0(bool, profile_run_end(reading->profile));

	for (profile_id id = 1; id < profile_event_end(reading->profile); id++) {
		profile_id run = profile_event(reading->profile, id)->run;
		const struct run_cover *cover = &reading->covers[run];

		if (reading->events->by_id[id] != reading->tally || counted[run])
			continue;
		counted[run] = true;
		if (cover->start_ns)
			pprof.start_ns = MIN(pprof.start_ns ?: UINT64_MAX, cover->start_ns);
		pprof.duration_ns += cover->duration_ns;
	}
	pprof_append(out, reading->profile, reading->tally, pprof);
}

static const struct format formats[] = {
	{ "html",
	  { ".html", ".htm" },
	  .append = append_html,
	  .takes_title = true,
	  .is_page = true,
	  .has_task_ids = true },
	{ "svg", { ".svg" }, .append = append_svg, .takes_cutoff = true, .takes_title = true },
	{ "folded", { ".folded" }, .append = append_folded },
	{ "dot", { ".dot", ".gv" }, .append = append_dot, .takes_cutoff = true },
	{ "pprof",
	  { ".pb.gz", ".pprof", ".pprof.gz" },
	  .append = append_pprof,
	  .is_binary = true,
	  .has_task_ids = true },
};

static const struct format *parse_format(const struct argp_state *state, const char *text)
{
	const char *names[G_N_ELEMENTS(formats) + 1] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		names[i] = formats[i].name;
	return &formats[cli_parse_choice(state, "--format", text, names)];
}

static const struct format *format_of_file(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	for (const struct format *format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
		for (const char *const *extension = format->extensions; *extension; extension++) {
			if (g_str_has_suffix(lower, *extension))
				return format;
		}
	}
	return NULL;
}

const char *export_format_of(const char *path)
{
	const struct format *format = format_of_file(path);

	return format ? format->name : NULL;
}

static void settle(const struct argp_state *state, struct request *request)
{
	if (!request->format && request->output)
		request->format = format_of_file(request->output);
	if (!request->format)
		cli_usage_error(state,
				"choose a format with --format html, svg, pprof, folded or dot, or with an "
				"extension, as in -o profile.html");

	const struct format *format = request->format;

	if (format->is_binary && g_str_equal(request->output ?: "-", "-") && isatty(STDOUT_FILENO))
		cli_usage_error(state,
				"%s is binary, so it is not written to a terminal; name a file with -o",
				format->name);
	if (request->cutoff >= 0 && !format->takes_cutoff)
		cli_usage_error(state, "--cutoff is for --format dot and svg; %s keeps every tick",
				format->name);
	if (request->title && !format->takes_title)
		cli_usage_error(state, "--title is for --format html and svg");
	if ((request->has_source_dir || request->debug->directories) && !format->is_page)
		cli_usage_error(state, "--source-dir and --debug-dir are for --format html");
	request->reading->shows_all_events |= format->is_page;
	if ((request->has_source_dir || request->debug->directories) && reads_store(request->reading))
		cli_usage_error(state, "the store keeps no instructions to annotate, so --source-dir and "
				       "--debug-dir are for files");
	request->reading->store.detail = STORE_THREAD_NAMES;
	request->reading->detail = format->has_task_ids ? READ_EVERYTHING : READ_FUNCTIONS;
	request->reading->wants_timeline = format->is_page;
}

static void add_source_dir(const struct argp_state *state, struct request *request, const char *path)
{
	g_autoptr(GError) error = NULL;

	if (!sources_add_directory(request->sources, path, &error))
		cli_usage_error(state, "--source-dir %s. Name a folder that holds the source",
				error->message);
	request->has_source_dir = true;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[2] = request->reading;
		state->child_inputs[1] = request->debug;
		return 0;
	case OPTION_FORMAT:
		request->format = parse_format(state, argument);
		return 0;
	case 'o':
		request->output = request->reading->output = request->reading->audience.output = argument;
		return 0;
	case OPTION_CUTOFF:
		request->cutoff = cli_parse_cutoff(state, argument);
		return 0;
	case OPTION_TITLE:
		request->title = argument;
		return 0;
	case OPTION_SOURCE_DIR:
		add_source_dir(state, request, argument);
		return 0;
	case ARGP_KEY_END:
		settle(state, request);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int command_export(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ .argp = &reading_argp },
		{ .argp = &debug_directory_argp, .group = 1 },
		{ .argp = &reading_store_argp, .header = STORE_HEADER, .group = 4 },
		{ 0 }
	};
	static const struct argp argp = { options, parse_option, "[FILE]...", help, children, NULL, NULL };
	g_autoptr(IoContext) io = io_context_create();
	g_auto(Reading) reading = { 0 };
	g_auto(DebugOptions) debug = { .io = io };
	g_autoptr(Sources) sources = sources_create(io);
	struct request request = { .reading = &reading, .debug = &debug, .sources = sources, .cutoff = -1 };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &request);
	if (!reading_load(&reading, &error))
		return cli_fail(error);

	g_autoptr(GString) out = g_string_new(NULL);

	request.format->append(out, &request);
	/* The page may then hold source and code from files that the recordings' readers cannot open. */
	if (request.has_source_dir || debug.directories)
		audience_make_private(&reading.audience);
	if (!output_file_write(request.output, out, &reading.audience, &error))
		return cli_fail(error);
	if (!reading.quiet)
		cli_print_hints(reading.profile, reading.tally);
	return EXIT_SUCCESS;
}
