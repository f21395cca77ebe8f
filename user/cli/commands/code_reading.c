#include "cli/commands/code_reading.h"

#include "base/error.h"
#include "cli/cli.h"
#include "read/analysis/annotate/code_loader.h"
#include "read/render/listing.h"

enum {
	OPTION_SYMBOL = 0x500,
	OPTION_TOP,
	OPTION_ALL,
	OPTION_FORMAT,
};

static const struct argp_option options[] = {
	{ "symbol", OPTION_SYMBOL, "NAME", 0,
	  "Every function of this name, as `report` or the linker spells it", 1 },
	{ "top", OPTION_TOP, "N", 0, "The N hottest functions", 0 },
	{ "all", OPTION_ALL, NULL, 0, "Every function that has ticks, as does --top 0", 0 },
	{ "format", OPTION_FORMAT, "FORMAT", 0, "text (the default) or json", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const char *const formats[] = { "text", "json", NULL };
	struct code_reading *reading = state->input;
	bool chooses = key == OPTION_SYMBOL || key == OPTION_TOP || key == OPTION_ALL;

	if (chooses && (reading->symbol || reading->has_top))
		cli_usage_error(state, "give just one of --symbol, --top and --all");
	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = &reading->shared;
		state->child_inputs[1] = &reading->debug;
	} else if (key == OPTION_SYMBOL) {
		reading->symbol = argument;
	} else if (chooses) {
		reading->has_top = true;
		reading->top =
			key == OPTION_ALL ? 0 : cli_parse_number(state, "--top", argument, 0, UINT32_MAX);
	} else if (key == OPTION_FORMAT) {
		reading->as_json = cli_parse_choice(state, "--format", argument, formats);
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_child children[] = { { .argp = &query_argp },
					      { .argp = &debug_directory_argp, .group = 1 },
					      { 0 } };

const struct argp code_reading_argp = { .options = options, .parser = parse_option, .children = children };

static GPtrArray *choose(const struct code_reading *reading, GError **error)
{
	const GPtrArray *all = reading->code->functions;

	if (reading->symbol)
		return hot_code_find(reading->code, reading->symbol, error);

	GPtrArray *chosen = g_ptr_array_new();
	size_t most = reading->has_top ? reading->top ?: SIZE_MAX : 1;

	for (size_t i = 0; i < all->len && chosen->len < most; i++)
		if (reading->has_top || hot_function_is_one(reading->code, all->pdata[i]))
			g_ptr_array_add(chosen, all->pdata[i]);
	if (!chosen->len && all->len)
		g_ptr_array_add(chosen, all->pdata[0]);
	return chosen;
}

/* A function's first instruction has a line if its lines were recorded. */
static GArray *list_incomplete(const struct hot_code *code, const GPtrArray *functions, bool wants_lines)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(profile_id));

	for (size_t i = 0; i < functions->len; i++) {
		const struct hot_function *function = functions->pdata[i];

		if (!code_index_piece(code->index, function->function, 0) ||
		    (wants_lines && !code_index_line(code->index, function->function, 0)))
			g_array_append_val(ids, function->function);
	}
	return ids;
}

/* Takes @code, since the profile changes under it, and returns its successor. */
static struct hot_code *complete(struct hot_code *code, const GPtrArray *functions, struct code_loader loader)
{
	g_autoptr(GArray) incomplete = list_incomplete(code, functions, loader.wants_lines);
	const struct events *events = code->events;
	bool full_names = code->full_names;

	if (!incomplete->len)
		return code;
	hot_code_destroy(code);
	load_code(loader, incomplete);
	return hot_code_create(events, full_names);
}

struct hot_code *hot_code_with_bytes(const struct query_result *result, struct naming naming,
				     const struct debug_options *debug)
{
	struct hot_code *code = hot_code_create(result->events, naming.full_names);

	return complete(code, code->functions,
			(struct code_loader){ debug->io, result->profile, debug->directories, false });
}

struct hot_code *hot_code_with_lines(const struct query_result *result, struct naming naming,
				     const struct debug_options *debug,
				     GPtrArray *(*pick)(const struct hot_code *code))
{
	struct hot_code *code = hot_code_create(result->events, naming.full_names);
	g_autoptr(GPtrArray) wanted = pick(code);

	return complete(code, wanted,
			(struct code_loader){ debug->io, result->profile, debug->directories, true });
}

bool code_reading_load(struct code_reading *reading, GError **error)
{
	reading->shared.query.wants_all_events = true;
	reading->shared.query.detail = DETAIL_ADDRESSES;
	if (!cli_query(&reading->shared, &reading->result, error))
		return false;
	if (!event_has(reading->result.events->each, RUN_CODE))
		return fail(
			error,
			"folded stacks have no addresses or code. Make a recording with `sysprof record`");
	reading->code = hot_code_create(reading->result.events, reading->shared.query.naming.full_names);

	g_autoptr(GPtrArray) wanted = choose(reading, error);

	if (!wanted)
		return false;

	struct code_loader loader = { reading->debug.io, reading->result.profile, reading->debug.directories,
				      reading->wants_lines };

	reading->code = complete(reading->code, wanted, loader);
	reading->chosen = choose(reading, error);
	return reading->chosen;
}

void code_reading_print(const struct code_reading *reading, function_printer *print, void *context)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (reading->as_json)
		functions_json_begin(out, reading->code);
	for (size_t i = 0; i < reading->chosen->len; i++) {
		g_autoptr(Annotation) annotation =
			annotation_create(reading->code, reading->chosen->pdata[i]);

		if (reading->as_json)
			g_string_append(out, i ? ",\n  " : "\n  ");
		else if (i)
			g_string_append_c(out, '\n');
		print(out, annotation, context);
		cli_print(out);
		g_string_truncate(out, 0);
	}
	if (reading->as_json)
		cli_print(g_string_append(out, "\n]}\n"));

	const GPtrArray *all = reading->code->functions;
	/* The hints say why there are no ticks, or why most of them are in no function. */
	bool needs_hints =
		!all->len || (!reading->symbol && !hot_function_is_one(reading->code, all->pdata[0]));

	if (needs_hints && !reading->shared.query.quiet)
		cli_print_hints(reading->result.profile, reading->result.tally);
}

void code_reading_clear(struct code_reading *reading)
{
	g_clear_pointer(&reading->chosen, g_ptr_array_unref);
	g_clear_pointer(&reading->code, hot_code_destroy);
	debug_options_deinit(&reading->debug);
	query_result_clear(&reading->result);
	query_options_clear(&reading->shared);
}
