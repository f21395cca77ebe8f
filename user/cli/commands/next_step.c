#include "cli/commands/next_step.h"

#include "base/function_name.h"
#include "base/text.h"
#include "cli/cli.h"
#include "read/analysis/hot_path.h"
#include "read/analysis/wall/thread_times.h"
#include "read/query/events.h"
#include "read/render/views.h"

#define PLAIN_IN_A_SHELL G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.:/@,"
/* If the hottest path's program has less of the ticks than this, the next step is to look at it alone. */
#define LEADING_PROGRAM_PERCENT 50
/* If the path's last function does less of its work itself, its callees matter more than its lines. */
#define OWN_WORK_PERCENT 25
/* A function's name is shortened to fit the line, but not to less than this. */
#define LEAST_NAME_WIDTH 32

static void append_word(GString *command, const char *word)
{
	g_autofree char *quoted = g_shell_quote(word);

	g_string_append_printf(command, " %s",
			       !*word || word[strspn(word, PLAIN_IN_A_SHELL)] ? quoted : word);
}

/* The innermost step of @path that is the program's own, or else a package's; or NULL. */
static const struct path_step *step_to_change(const struct hot_path *path)
{
	const struct path_step *last = hot_path_step(path, path->steps->len - 1);

	for (size_t i = path->steps->len; i-- > 1;)
		if (hot_path_step(path, i)->class.role == ROLE_OWN && hot_path_step(path, i)->has_name)
			return hot_path_step(path, i);
	return last->has_name && !frame_is_plumbing(last->class) ? last : NULL;
}

/* The options accept a name as a table prints it: escaped, and perhaps shortened. */
static void append_with_function(GString *command, const char *words, const char *function, size_t room)
{
	size_t used = command->len + strlen(words) + strlen(" ''");
	g_autofree char *name = function_name_shorten(
		function, CLAMP(room - MIN(room, used), LEAST_NAME_WIDTH, MAX_NAME_WIDTH));

	append_word(g_string_append(command, words), name);
}

static bool has_callers(const struct profile *profile)
{
	for (profile_id run = 1; run < profile_run_end(profile); run++)
		if (!g_str_equal(profile_string(profile, profile_run(profile, run)->unwind), "none"))
			return true;
	return false;
}

static void append_cpu_command(GString *command, const struct events *events, size_t room)
{
	g_autoptr(HotPath) path = hot_path_create(events->profile, events->each->tally, (struct naming){ 0 });
	uint64_t whole = tally_cost(events->each->tally).weight;

	if (!path->steps->len) {
		g_string_append(command, "info");
		return;
	}

	const struct path_step *step = step_to_change(path),
			       *last = hot_path_step(path, path->steps->len - 1);
	bool is_spread = percent(path->end_weight, path->weight) < OWN_WORK_PERCENT;

	if (percent(path->program_weight, whole) < LEADING_PROGRAM_PERCENT)
		append_word(g_string_append(command, "report --comm"), path->program);
	else if (step)
		append_with_function(command, is_spread ? "report --callees" : "annotate --symbol",
				     step->name, room);
	else if (!has_callers(events->profile))
		g_string_append(command, "report --by symbol");
	else if (last->class.role == ROLE_INTERPRETER)
		g_string_append(command, "report --by thread");
	else if (last->has_name && !is_spread)
		append_with_function(command, "report --callers", last->name, room);
	else
		g_string_append(command, "report --tree");
}

static void append_wall_command(GString *command, const struct events *events, size_t room)
{
	g_autofree char *function =
		chief_wait_function(events->profile, events->each->tally, (struct naming){ 0 });

	if (function)
		append_with_function(command, "annotate --symbol", function, room);
	else
		g_string_append(command, "report --tree");
}

char *next_step(const struct profile *profile, const struct tally *tally, const char *path)
{
	g_autoptr(Events) events = events_split(profile, tally);
	GString *command = g_string_new("sysprof ");
	g_autofree char *file = g_strconcat(*path == '-' ? "./" : "", path, NULL);
	g_autoptr(GString) input = g_string_new(NULL);

	if (!g_str_equal(path, DEFAULT_RECORDING))
		append_word(input, file);

	g_autofree char *shown = text_escaped(input->str);
	size_t room = SCREEN_WIDTH - MIN(SCREEN_WIDTH, strlen("Next: ") + text_width(shown));

	(events->each->is_wall ? append_wall_command : append_cpu_command)(command, events, room);
	return g_string_free(g_string_append(command, input->str), FALSE);
}

/* A store's URL may hold a password, which is not repeated. */
static void append_argument(GString *command, const char *word)
{
	const char *host = strstr(word, "://"), *at = host ? strrchr(host, '@') : NULL;
	g_autofree char *shown =
		at ? g_strdup_printf("%.*s://USER:PASSWORD%s", (int)(host - word), word, at) : g_strdup(word);

	append_word(command, shown);
}

/* Each of these takes a value. An option may be abbreviated. */
static bool is_replaced(const char *word)
{
	static const char *const options[] = {
		"--by", "--interval", "--since", "--until", "--top", "--cutoff"
	};
	size_t length = strcspn(word, "=");

	for (size_t i = 0; length > strlen("--") && i < G_N_ELEMENTS(options); i++) {
		if (!strncmp(word, options[i], length))
			return true;
	}
	return false;
}

char *next_step_in_range(char *const *arguments, const char *since, const char *until)
{
	GString *command = g_string_new("sysprof report --since");
	bool has_options = true;

	append_argument(command, since);
	append_argument(g_string_append(command, " --until"), until);
	for (char *const *word = arguments; *word; word++) {
		has_options &= !g_str_equal(*word, "--");
		if (!has_options || !is_replaced(*word))
			append_argument(command, *word);
		else if (!strchr(*word, '=') && word[1])
			word++;
	}
	return g_string_free(command, FALSE);
}
