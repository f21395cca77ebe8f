#include "cli/query.h"
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/options/ids.h"
#include "collect/process/users.h"
#include "profile/labels.h"
#include "read/analysis/waits.h"

/* The kernel keeps this much of a name, and people type all of it. */
#define COMM_LENGTH 15
#define MOST_NAMED_INPUTS 3

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0,
	  "Input (FILE is " DEFAULT_RECORDING " unless given, and may be pprof, `perf script` text or folded "
	  "stacks; a folder means every *.sysprof in it):",
	  2 },
	{ "input", 'i', "FILE", 0, "The same as FILE", 0 },
	{ "quiet", 'q', NULL, 0, "Print no hints or warnings", 0 },
	{ "no-inline", OPTION_NO_INLINE, NULL, 0, "Count inlined functions as part of their callers", 0 },
	{ "no-native", OPTION_NO_NATIVE, NULL, 0,
	  "Count native and kernel code as part of the interpreted or JIT function that called it", 0 },
	{ "full-names", OPTION_FULL_NAMES, NULL, 0,
	  "Keep parameters and hashes in names, and never shorten one", 0 },
	{ "unlimited", OPTION_UNLIMITED, NULL, 0, UNLIMITED_HELP, 0 },
	{ "strict", OPTION_STRICT, NULL, 0, STRICT_HELP, 0 },
	{ NULL, 0, NULL, 0, "Filters (a tick must pass them all; repeat one to allow more values):", 3 },
	{ "pid", OPTION_PID, "PID[,PID]", 0, "Ticks of these processes", 0 },
	{ "tid", OPTION_TID, "TID[,TID]", 0, "Ticks of these threads", 0 },
	{ "uid", 'u', "USER", 0, "Ticks of this user, by name or number", 0 },
	{ "comm", OPTION_COMM, "NAME", 0, "Ticks of processes or threads of this name", 0 },
	{ "unit", OPTION_UNIT, "NAME", 0, "Ticks of this systemd unit, such as nginx or nginx.service", 0 },
	{ "container", OPTION_CONTAINER, "ID", 0, "Ticks of the containers whose ids start with this", 0 },
	{ "host", OPTION_HOST, "NAME", 0, "Ticks of the machine of this name", 0 },
	{ "library", OPTION_LIBRARY, "NAME", 0, "Ticks in the code of the library with this name or path",
	  0 },
	{ "label", OPTION_LABEL, "KEY=VALUE", 0, "Ticks of recordings with this label", 0 },
	{ "event", OPTION_EVENT, "NAME", 0,
	  "Samples of this one event (default: all in tables, and otherwise the first recorded)", 0 },
	{ "state", OPTION_STATE, "STATE", 0,
	  "Ticks of --wall in this state: running, runnable, sleeping, uninterruptible, or waiting for all "
	  "but the first",
	  0 },
	{ "focus", OPTION_FOCUS, "REGEX", 0, "Ticks with a matching function in their stack", 0 },
	{ "ignore", OPTION_IGNORE, "REGEX", 0, "Ticks with no matching function in their stack", 0 },
	{ "since", OPTION_SINCE, "WHEN", 0,
	  "Ticks from this time on: +10s from the start, '5m ago', 03:00, 'yesterday 03:00', '2025-03-01 "
	  "03:00 UTC' or @SECONDS. "
	  "5m is from the start of a recording, but the last five minutes of an agent's folder or a store",
	  0 },
	{ "until", OPTION_UNTIL, "WHEN", 0, "Ticks before this time", 0 },
	{ "user", OPTION_USER, NULL, 0, "Ticks in user mode", 0 },
	{ "kernel", OPTION_KERNEL, NULL, 0, "Ticks in the kernel", 0 },
	{ 0 },
};

static void add_word(GPtrArray **list, const char *word)
{
	if (!*list)
		*list = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(*list, g_strdup(word));
}

/* Adds @name, and takes @other, which is another spelling of it. */
static void add_spellings(GPtrArray **list, const char *name, char *other)
{
	add_word(list, name);
	g_ptr_array_add(*list, other);
}

static void add_container(const struct argp_state *state, GPtrArray **containers, const char *id)
{
	if (!*id || id[strspn(id, G_CSET_DIGITS "abcdef")])
		cli_usage_error(state,
				"--container takes an id as `report --by container` shows it, not '%s'", id);
	add_word(containers, id);
}

static void add_label(const struct argp_state *state, GPtrArray **labels, const char *label)
{
	g_autoptr(GError) error = NULL;

	if (!label_check(label, &error))
		cli_usage_error(state, "%s", error->message);
	add_word(labels, label);
}

static void add_ids(const struct argp_state *state, const char *option, GArray **ids, const char *text)
{
	if (strstr(text, ",,"))
		cli_usage_error(state, "%s takes a list such as 811,930; an id is missing in '%s'", option,
				text);
	if (!*ids)
		*ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	ids_parse(state, option, text, 0, *ids);
}

static void add_user(const struct argp_state *state, GPtrArray **users, const char *name)
{
	if (!*name)
		cli_usage_error(state, "-u takes a user's name or number, as `report --by user` shows it");
	add_word(users, name);
}

static void add_states(const struct argp_state *state, unsigned int *states, const char *text)
{
	const char *names[STATE_COUNT + 2] = { [STATE_COUNT] = "waiting" };
	g_auto(GStrv) words = g_strsplit(*text ? text : ",", ",", 0);

	for (unsigned int i = 0; i < STATE_COUNT; i++)
		names[i] = state_name(i);
	for (char **word = words; *word; word++) {
		unsigned int choice = cli_parse_choice(state, "--state", g_strstrip(*word), names);

		*states |=
			choice < STATE_COUNT ? 1U << choice : (1U << STATE_COUNT) - 1 - (1U << STATE_RUNNING);
	}
}

void query_choose_wall(const struct argp_state *state, struct query *query, const char *option)
{
	if (query->event && !g_str_equal(query->event, WALL_EVENT_NAME))
		cli_usage_error(state, "%s is only for the event " WALL_EVENT_NAME ", so leave out --event",
				option);
	query->event = WALL_EVENT_NAME;
}

static void add_pattern(const struct argp_state *state, const char *option, GPtrArray **patterns,
			const char *text)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GRegex *pattern = g_regex_new(valid, 0, 0, &error);

	if (!pattern)
		cli_usage_error(state, "%s takes a regular expression: %s", option, error->message);
	if (!*patterns)
		*patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
	g_ptr_array_add(*patterns, pattern);
}

static void parse_moment(const struct argp_state *state, const char *option, const char *text,
			 struct moment *moment)
{
	g_autoptr(GError) error = NULL;

	if (!moment_parse(text, moment, &error))
		cli_usage_error(state, "%s %s", option, error->message);
}

static void add_source_dir(const struct argp_state *state, struct query_options *parsed, const char *path)
{
	g_autoptr(GError) error = NULL;

	debug_options_start_io(&parsed->debug);
	if (!sources_add_directory(parsed->debug.sources, path, &error))
		cli_usage_error(state, "--source-dir %s. Name a folder that holds the source",
				error->message);
	parsed->has_source_dir = true;
}

static error_t parse_filter(struct query *query, int key, char *argument, struct argp_state *state)
{
	struct filter_options *filters = &query->filters;

	switch (key) {
	case OPTION_PID:
		add_ids(state, "--pid", &filters->pids, argument);
		break;
	case OPTION_TID:
		add_ids(state, "--tid", &filters->tids, argument);
		break;
	case 'u':
		add_user(state, &filters->users, argument);
		break;
	case OPTION_COMM:
		add_spellings(&filters->comms, argument, g_strndup(argument, COMM_LENGTH));
		break;
	case OPTION_UNIT:
		add_spellings(&filters->units, argument, g_strconcat(argument, ".service", NULL));
		break;
	case OPTION_CONTAINER:
		add_container(state, &filters->containers, argument);
		break;
	case OPTION_HOST:
		add_word(&filters->hosts, argument);
		break;
	case OPTION_LIBRARY:
		add_word(&filters->libraries, argument);
		break;
	case OPTION_LABEL:
		add_label(state, &filters->labels, argument);
		break;
	case OPTION_EVENT:
		if (query->event)
			cli_usage_error(state,
					"give --event once, since ticks of different events do not add up");
		query->event = argument;
		break;
	case OPTION_STATE:
		add_states(state, &filters->states, argument);
		break;
	case OPTION_FOCUS:
		add_pattern(state, "--focus", &filters->focus, argument);
		break;
	case OPTION_IGNORE:
		add_pattern(state, "--ignore", &filters->ignore, argument);
		break;
	case OPTION_SINCE:
		parse_moment(state, "--since", argument, &query->since);
		break;
	case OPTION_UNTIL:
		parse_moment(state, "--until", argument, &query->until);
		break;
	case OPTION_USER:
		filters->user_only = true;
		break;
	case OPTION_KERNEL:
		filters->kernel_only = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void remember_filter(struct query_options *parsed, int key, const char *argument)
{
	const struct argp_option *option = options;

	while (option->doc && option->key != key)
		option++;
	if (!option->doc)
		return;

	const char *quote = argument && (!*argument || strchr(argument, ' ')) ? "'" : "";
	g_autofree char *words =
		g_strconcat("--", option->name, argument ? " " : NULL, quote, argument, quote, NULL);

	add_word(&parsed->filter_words, words);
}

static bool has_namesake(const GPtrArray *paths, const char *path, const char *name)
{
	for (unsigned int i = 0; i < paths->len; i++) {
		g_autofree char *other = g_path_get_basename(paths->pdata[i]);

		if (g_str_equal(name, other) && !g_str_equal(path, paths->pdata[i]))
			return true;
	}
	return false;
}

/* Exports are passed around, so an input's folders are left out, but for one that tells namesakes apart. */
static void append_input(GString *text, const GPtrArray *paths, unsigned int index)
{
	const char *path = paths->pdata[index];
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *whole = g_canonicalize_filename(path, "/");
	g_autofree char *folder = g_path_get_dirname(whole);

	if (has_namesake(paths, path, name) && folder[1])
		g_string_append_printf(text, "%s/", strrchr(folder, '/') + 1);
	g_string_append(text, g_str_equal(path, "-") ? "standard input" : name);
}

static void append_sides(GString *text, const GPtrArray *paths)
{
	/* After an input, the sides are times or labels. */
	bool are_parts = text->len;

	for (unsigned int i = paths->len - 2; i < paths->len; i++) {
		g_string_append(text, i == paths->len - 1 ? " → " : are_parts ? ", " : "");
		if (are_parts)
			g_string_append(text, paths->pdata[i]);
		else
			append_input(text, paths, i);
	}
}

/* A store is not named, since its URL may hold a password. */
char *cli_inputs_text(const struct query_options *parsed)
{
	unsigned int count = parsed->paths ? parsed->paths->len - (parsed->has_sides ? 2 : 0) : 0;
	unsigned int named = count > MOST_NAMED_INPUTS ? MOST_NAMED_INPUTS - 1 : count;
	GString *text = g_string_new(reads_store(parsed) ? "the store" : "");

	for (unsigned int i = 0; i < named; i++)
		append_input(g_string_append(text, i ? ", " : ""), parsed->paths, i);
	if (named < count)
		g_string_append_printf(text, " and %u more", count - named);
	if (parsed->paths && parsed->has_sides)
		append_sides(text, parsed->paths);
	for (unsigned int i = 0; parsed->filter_words && i < parsed->filter_words->len; i++)
		g_string_append_printf(text, " %s", (char *)parsed->filter_words->pdata[i]);
	return g_string_free(text, FALSE);
}

error_t query_parse_option(struct query_options *parsed, int key, char *argument, struct argp_state *state)
{
	struct query *query = &parsed->query;

	switch (key) {
	case 'i':
		add_word(&parsed->paths, argument);
		break;
	case 'q':
		query->quiet = true;
		break;
	case OPTION_NO_NATIVE:
		query->naming.no_native = true;
		break;
	case OPTION_NO_INLINE:
		query->naming.no_inline = true;
		break;
	case OPTION_FULL_NAMES:
		query->naming.full_names = true;
		break;
	case OPTION_UNLIMITED:
		query->unlimited = true;
		break;
	case OPTION_STRICT:
		query->strict = true;
		break;
	case 'o':
		parsed->output = parsed->audience.output = argument;
		break;
	case OPTION_FORMAT:
		parsed->style.format = cli_parse_choice(state, "--format", argument,
							(const char *[]){ "text", "json", NULL });
		break;
	case OPTION_TOP:
		parsed->style.top = cli_parse_number(state, "--top", argument, 0, UINT32_MAX);
		parsed->has_top = true;
		break;
	case OPTION_CUTOFF:
		if (!cli_scan_percent(argument, &parsed->style.cutoff) || parsed->style.cutoff > 100)
			cli_usage_error(state,
					"--cutoff takes a percentage from 0 to 100, such as 0.5, not '%s'",
					argument);
		break;
	case OPTION_TITLE:
		parsed->title = argument;
		break;
	case OPTION_SOURCE_DIR:
		add_source_dir(state, parsed, argument);
		break;
	default:
		if (parse_filter(query, key, argument, state) != 0)
			return ARGP_ERR_UNKNOWN;
		remember_filter(parsed, key, argument);
	}
	return 0;
}

/* --user takes no value here, so a name after it would be taken for a file. */
static void check_not_a_user(const struct argp_state *state, const char *word)
{
	if (!g_file_test(word, G_FILE_TEST_EXISTS) && user_find(word, &(uint32_t){ 0 }))
		cli_usage_error(state, "--user chooses the ticks in user mode; for one user's, write -u %s",
				word);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct query_options *parsed = state->input;

	if (key == ARGP_KEY_ARG && parsed->query.filters.user_only)
		check_not_a_user(state, argument);
	if (key != ARGP_KEY_END)
		return query_parse_option(parsed, key == ARGP_KEY_ARG ? 'i' : key, argument, state);
	if (parsed->query.filters.user_only && parsed->query.filters.kernel_only)
		cli_usage_error(state, "no tick is in both --user and --kernel; leave both out to see all");
	if (parsed->query.filters.states)
		query_choose_wall(state, &parsed->query, "--state");
	parsed->query.now = clock_ns(CLOCK_REALTIME);
	if (!parsed->paths && !reads_store(parsed))
		add_word(&parsed->paths, DEFAULT_RECORDING);
	return 0;
}

const struct argp_option *query_filter_options(void)
{
	const struct argp_option *option = options + 1;

	/* They are the last group, and only a group's header has no name. */
	while (option->name)
		option++;
	return option;
}

const struct argp query_argp = { .options = options, .parser = parse_option };

static error_t parse_store_option(int key, G_GNUC_UNUSED char *argument, struct argp_state *state)
{
	struct query_options *parsed = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &parsed->backends;
	if (key != ARGP_KEY_END || !reads_store(parsed))
		return ARGP_ERR_UNKNOWN;
	if (parsed->paths && !parsed->has_sides)
		cli_usage_error(state, "read either files or --clickhouse, not both");
	return 0;
}

static const struct argp_child store_children[] = { { .argp = &clickhouse_options_argp }, { 0 } };

const struct argp store_argp = { .parser = parse_store_option, .children = store_children };

const struct argp_child query_debug_store_children[] = {
	{ .argp = &query_argp },
	{ .argp = &debug_directory_argp, .group = 1 },
	{ .argp = &store_argp, .header = STORE_HEADER, .group = 4 },
	{ 0 },
};
