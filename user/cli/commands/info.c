#include <stdlib.h>

#include "cli/cli.h"
#include "cli/query.h"
#include "read/render/views.h"

#define INFO_OPTION_FORMAT 0x100

struct info {
	struct query_options *shared;
	bool json;
};

static const char help[] =
	"Examples:\n"
	"  sysprof info                       what " DEFAULT_RECORDING " holds\n"
	"  sysprof info --comm redis-server   how many of one program's stacks are whole\n"
	"  sysprof info --format json FILE    the same figures, for a script\n"
	"\n"
	"Prints where and when a recording was made, its ticks, what it lost, and where its bytes went.";

static const struct argp_option options[] = {
	{ "format", INFO_OPTION_FORMAT, "FORMAT", 0, "text (the default) or json", 1 },
	{ 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const char *const formats[] = { "text", "json", NULL };
	struct info *info = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = info->shared;
	else if (key == INFO_OPTION_FORMAT)
		info->json = cli_parse_choice(state, "--format", argument, formats);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

int command_info(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &query_argp }, { 0 } };
	static const struct argp argp = { options, parse_option, "[FILE]...", help, children, NULL, NULL };
	g_auto(QueryResult) result = { 0 };
	g_auto(QueryOptions) shared = { .query.detail = DETAIL_FUNCTIONS };
	struct info info = { .shared = &shared };
	g_autoptr(GError) error = NULL;

	cli_parse(&argp, argc, argv, 0, &info);
	if (!cli_query(&shared, &result, &error))
		return cli_fail(error);

	g_autoptr(GString) out = g_string_new(NULL);

	(info.json ? info_json : info_text)(out, result.profile, result.tally, &result.input);
	cli_print(out);
	return EXIT_SUCCESS;
}
