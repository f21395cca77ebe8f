/* `fleet init` and `fleet prune`, which each work on one server. */
#include <inttypes.h>

#include "cli/cli.h"
#include "cli/commands/fleet.h"
#include "cli/options/backend.h"
#include "fleet/backends/clickhouse/schema.h"

struct admin_request {
	struct backend_options backends;
	const char *cluster;
	bool lacks_keep;
	struct pruning pruning;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct admin_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->backends;
		return 0;
	case OPTION_CLUSTER:
		if (!*argument || strlen(argument) > MAX_CLUSTER_NAME ||
		    argument[strspn(argument, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-")])
			cli_usage_error(
				state, "--cluster takes a name of up to %d letters, digits and _.-, not '%s'",
				MAX_CLUSTER_NAME, argument);
		request->cluster = argument;
		return 0;
	case OPTION_KEEP:
		request->pruning.keep_ns = cli_parse_time_ns(state, "--keep", argument);
		request->lacks_keep = false;
		/* A bare 30 is seconds everywhere else, and would drop a month here. */
		if (request->pruning.keep_ns < NS_PER_DAY)
			cli_usage_error(state, "--keep takes a day or more, such as 30d, not '%s'", argument);
		return 0;
	case OPTION_DRY_RUN:
		request->pruning.dry_run = true;
		return 0;
	case ARGP_KEY_END:
		if (!backend_is_chosen(&request->backends, BACKEND_CLICKHOUSE))
			cli_usage_error(state, "name the server with --clickhouse URL");
		if (request->lacks_keep)
			cli_usage_error(state, "say how much to keep, as in --keep 30d");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static struct clickhouse *parse_and_connect(const struct argp_option *options, const char *help, int argc,
					    char **argv, struct admin_request *request, GError **error)
{
	static const struct argp_child children[] = { { .argp = &clickhouse_options_argp }, { 0 } };

	cli_parse(&(struct argp){ options, parse_option, NULL, help, children, NULL, NULL }, argc, argv, 0,
		  request);
	return clickhouse_create(&request->backends.each[BACKEND_CLICKHOUSE], error);
}

int command_fleet_init(int argc, char **argv)
{
	static const char help[] =
		"Examples:\n"
		"  sysprof fleet init --clickhouse http://ch1:8123\n"
		"  sysprof fleet init --clickhouse http://ch1:8123 --cluster profiles\n"
		"\n"
		"Makes the store's tables on one server, or adds what those of an older release lack. "
		"In a cluster, run it for each server.";
	static const struct argp_option options[] = {
		{ "cluster", OPTION_CLUSTER, "NAME", 0,
		  "Spread the tables over this cluster of <remote_servers>", 0 },
		{ 0 },
	};
	struct admin_request request = { 0 };
	g_autoptr(GError) error = NULL;
	g_autoptr(ClickHouse) server = parse_and_connect(options, help, argc, argv, &request, &error);
	uint64_t shards;

	if (!server || !schema_create(server, request.cluster, &shards, &error))
		return cli_fail(error);
	printf("The database %s is ready, with schema version %d.\n", server->database, SCHEMA_VERSION);
	if (shards > 1)
		cli_note("Each of the cluster's %" PRIu64 " servers needs the same command.", shards);
	return EXIT_SUCCESS;
}

int command_fleet_prune(int argc, char **argv)
{
	static const char help[] = "Examples:\n"
				   "  sysprof fleet prune --clickhouse http://ch1:8123 --keep 30d\n"
				   "\n"
				   "Drops old days, with their stacks, for good. Agents may go on running. "
				   "In a cluster, run it for each server.";
	static const struct argp_option options[] = {
		{ "keep", OPTION_KEEP, "TIME", 0, "Keep each day (in UTC) that ended less than TIME ago", 0 },
		{ "dry-run", OPTION_DRY_RUN, NULL, 0, "Only list the days", 0 },
		{ 0 },
	};
	struct admin_request request = { .lacks_keep = true };
	struct pruning *pruning = &request.pruning;
	g_autoptr(GError) error = NULL;
	g_autoptr(ClickHouse) server = parse_and_connect(options, help, argc, argv, &request, &error);
	bool pruned = server && schema_prune(server, pruning, &error);
	g_autoptr(GArray) days = pruning->days;

	if (!pruned)
		return cli_fail(error);
	for (unsigned int i = 0; i < days->len; i++)
		printf("%s %s\n", pruning->dry_run ? "would drop" : "dropped",
		       day_name(g_array_index(days, uint32_t, i)).text);
	cli_note("The store %s from %s on.%s", pruning->dry_run ? "would keep the days" : "keeps the days",
		 day_name(pruning->first_day).text,
		 pruning->in_cluster ? " Each server frees its space when it is pruned itself." : "");
	return EXIT_SUCCESS;
}
