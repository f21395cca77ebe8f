#include "cli/cli.h"
#include "cli/query.h"
#include "read/render/views.h"

static const char help[] =
	"Examples:\n"
	"  sysprof info                       what " DEFAULT_RECORDING " holds\n"
	"  sysprof info --comm redis-server   how many of one program's stacks are whole\n"
	"  sysprof info --format json FILE    the same figures, for a script\n"
	"\n"
	"Prints where and when a recording was made, its ticks, what it lost, and where its bytes went.";

static const struct argp_option options[] = {
	{ "format", OPTION_FORMAT, "FORMAT", 0, "text (the default) or json", 1 },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->input;
	return query_parse_option(state->input, key, argument, state);
}

int command_info(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &query_argp }, { 0 } };
	static const struct argp argp = { options, parse_option, "[FILE]...", help, children, NULL, NULL };
	g_auto(QueryResult) result = { 0 };
	g_auto(QueryOptions) shared = { .query.detail = DETAIL_FUNCTIONS };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &shared);
	if (!cli_query(&shared, &result, &error))
		return cli_fail(error);

	g_autoptr(GString) out = g_string_new(NULL);

	(shared.style.format == TABLE_JSON ? info_json : info_text)(out, result.profile, result.tally,
								    &result.input);
	cli_print(out);
	return EXIT_SUCCESS;
}
