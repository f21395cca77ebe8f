#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/commands/fleet.h"
#include "cli/options/backend.h"
#include "fleet/backends/stop_guard.h"
#include "read/import/importer.h"
#include "read/query/input_files.h"

static backend_creator *const creators[BACKEND_KINDS] = {
	[BACKEND_CLICKHOUSE] = store_backend_create,
	[BACKEND_PYROSCOPE] = pyroscope_create,
};

struct push_request {
	struct backend_options backends;
	const char *partial_folder;
	GPtrArray *paths;
};

static const char help[] =
	"Examples:\n"
	"  sysprof fleet push --clickhouse http://ch1:8123 profile.sysprof\n"
	"  sysprof fleet push --pyroscope http://pyroscope:4040 /var/lib/sysprof\n"
	"\n"
	"Delivers recordings in order, and prints `delivered FILE` or `refused FILE: REASON` for each. It "
	"stops at a failure that may pass, such as a server that is down. A file that cannot be read "
	"just now is left for later, and the others go on."
	"\vExits with 0 if all were delivered, 1 if those with no line should be tried again later, 2 on "
	"bad usage, and 3 if some were refused for good and all others delivered.";

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct push_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->backends;
		return 0;
	case OPTION_PARTIAL_DIR:
		if (!*argument)
			cli_usage_error(state, "--partial-dir needs a value");
		request->partial_folder = argument;
		return 0;
	case ARGP_KEY_ARG:
		g_ptr_array_add(request->paths, argument);
		return 0;
	case ARGP_KEY_END:
		if (!backend_is_chosen(&request->backends, BACKEND_CLICKHOUSE) &&
		    !backend_is_chosen(&request->backends, BACKEND_PYROSCOPE))
			cli_usage_error(state, "name the server with --clickhouse URL or --pyroscope URL");
		if (!request->paths->len)
			cli_usage_error(state, "name the recordings to deliver");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static GPtrArray *create_backends(const struct push_request *request, GError **error)
{
	g_autoptr(GPtrArray) backends = g_ptr_array_new_with_free_func((GDestroyNotify)backend_destroy);

	for (enum backend_kind kind = 0; kind < BACKEND_KINDS; kind++) {
		if (!backend_is_chosen(&request->backends, kind))
			continue;

		struct backend_settings settings = request->backends.each[kind];

		settings.partial_folder = request->partial_folder;
		settings.note = cli_note;

		struct backend *backend = creators[kind](&settings, error);

		if (!backend)
			return NULL;
		g_ptr_array_add(backends, backend);
	}
	return g_steal_pointer(&backends);
}

/* What became of one file. Each is the first reason of its kind, or NULL. */
struct outcome {
	GError **refusal;
	GError **postponement;
};

static void outcome_add(struct outcome outcome, const GError *problem)
{
	bool may_pass = problem->domain == RECORDING_UNREADABLE || problem->domain == BACKEND_POSTPONED;
	GError **first = may_pass ? outcome.postponement : outcome.refusal;

	if (!*first)
		*first = g_error_copy(problem);
}

/* Fails only if the next file would fail too. One backend's refusal keeps the file from no other. */
static bool deliver(const GPtrArray *backends, const char *path, struct outcome outcome, GError **error)
{
	g_autoptr(GError) problem = NULL;
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open(path, profile, &problem);

	if (!recording)
		outcome_add(outcome, problem);
	for (unsigned int i = 0; recording && i < backends->len; i++) {
		struct backend *backend = backends->pdata[i];

		g_clear_error(&problem);
		if (backend->deliver(backend, path, profile, recording, &problem))
			continue;
		if (problem->domain != BACKEND_REFUSED && problem->domain != BACKEND_POSTPONED)
			return fail(error, "%s was not delivered: %s", path, problem->message);
		outcome_add(outcome, problem);
	}
	return true;
}

static void print_outcome(const char *path, const GError *refusal)
{
	g_autofree char *words = refusal ? g_strdup_printf("refused %s: %s", path, refusal->message)
					 : g_strdup_printf("delivered %s", path);
	g_autofree char *escaped = text_escaped(words);
	g_autoptr(GString) line = g_string_append_c(g_string_new(escaped), '\n');

	cli_print(line);
}

/* Each argument is listed alone, because a file that is named twice gets a line of output each time. */
static GPtrArray *list_files(const GPtrArray *arguments, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	for (unsigned int i = 0; i < arguments->len; i++) {
		g_autoptr(GPtrArray) argument = g_ptr_array_new();

		g_ptr_array_add(argument, arguments->pdata[i]);

		g_autoptr(GPtrArray) files = input_files_list(argument, error);

		if (!files)
			return NULL;
		for (unsigned int at = 0; at < files->len; at++)
			g_ptr_array_add(paths, g_strdup(((struct input_file *)files->pdata[at])->path));
	}
	return g_steal_pointer(&paths);
}

int command_fleet_push(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &backend_options_argp }, { 0 } };
	static const struct argp_option options[] = {
		{ "partial-dir", OPTION_PARTIAL_DIR, "DIR", 0,
		  "Keep in DIR which parts of each file Pyroscope has taken, so that none is sent twice "
		  "(default: ~/.local/state/sysprof/partial)",
		  0 },
		{ 0 },
	};
	static const struct argp argp = { options, parse_option, "FILE...", help, children, NULL, NULL };
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct push_request request = { .paths = paths };
	g_autoptr(GError) error = NULL;
	int status = EXIT_SUCCESS;

	cli_parse(&argp, argc, argv, 0, &request);

	g_autoptr(GPtrArray) files = list_files(paths, &error);
	g_autoptr(GPtrArray) backends = files ? create_backends(&request, &error) : NULL;

	if (!backends)
		return cli_fail(error);
	stop_guard_install();
	for (unsigned int i = 0; i < files->len; i++) {
		const char *path = files->pdata[i];
		g_autoptr(GError) refusal = NULL;
		g_autoptr(GError) postponement = NULL;

		if (!deliver(backends, path, (struct outcome){ &refusal, &postponement }, &error))
			return cli_fail(error);
		if (postponement) {
			/* The agent reads this line too: see agent/push.c. */
			cli_note("sysprof: %s is left for later: %s", path, postponement->message);
			status = EXIT_FAILURE;
			continue;
		}
		print_outcome(path, refusal);
		if (refusal && status == EXIT_SUCCESS)
			status = EXIT_REFUSED;
	}
	return status;
}
