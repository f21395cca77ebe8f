#include "cli/options/translation.h"

#include "base/spelling.h"
#include "cli/cli.h"
#include "cli/options/ids.h"
#include "cli/options/perf_habits.h"

struct translation {
	/* Only for usage errors. */
	struct argp_state state;
	const char *command;
	/* The first word that is no option starts a command, whose options are its own. */
	bool runs_command;
	GPtrArray *options;
	/* The words that are still to be read, which end in NULL. */
	char **next;
	GPtrArray *words;
	/* The last of @words is a list of process or thread ids. */
	bool ends_in_ids;
	/* The rest holds no options of ours, or argp will end the process before it reads them. */
	bool is_settled;
};

static const struct argp_option argps_own[] = {
	{ "help", '?', NULL, 0, NULL, 0 },
	{ "usage", 0, NULL, 0, NULL, 0 },
	{ 0 },
};

static void add_options(GPtrArray *options, const struct argp *argp)
{
	for (const struct argp_option *option = argp->options;
	     option && (option->name || option->key || option->doc || option->group); option++)
		g_ptr_array_add(options, (void *)option);
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		add_options(options, child->argp);
}

GPtrArray *options_of(const struct argp *argp)
{
	GPtrArray *options = g_ptr_array_new();

	add_options(options, argp);
	return options;
}

const char *option_closest(const GPtrArray *options, const char *typed)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (size_t i = 0; i < options->len; i++) {
		const struct argp_option *option = options->pdata[i];

		if (option->name)
			g_ptr_array_add(names, (char *)option->name);
	}
	g_ptr_array_add(names, NULL);
	return spelling_closest(typed, (const char **)names->pdata);
}

/* As getopt finds it: by its whole name, or by the start of that. *@matches counts the candidates. */
static const struct argp_option *find_long(const GPtrArray *options, const char *name, size_t *matches)
{
	const struct argp_option *found = NULL;

	*matches = 0;
	for (size_t i = 0; i < options->len; i++) {
		const struct argp_option *option = options->pdata[i];

		if (!option->name || !g_str_has_prefix(option->name, name))
			continue;
		if (g_str_equal(option->name, name))
			return option;
		found = option;
		++*matches;
	}
	return *matches == 1 ? found : NULL;
}

static const struct argp_option *find_short(const GPtrArray *options, char letter)
{
	for (size_t i = 0; i < options->len; i++)
		if (((const struct argp_option *)options->pdata[i])->key == letter)
			return options->pdata[i];
	return NULL;
}

static void add_joined(struct translation *translation, const char *start, const char *end)
{
	g_autofree char *word = g_strconcat(start, end, NULL);

	g_ptr_array_add(translation->words, (char *)g_intern_string(word));
	translation->is_settled |= g_str_equal(word, "--help");
}

/* The first number in a call graph's style is the least share of a branch that is shown. */
static void add_threshold(struct translation *translation, const char *style)
{
	g_auto(GStrv) items = g_strsplit(style, ",", -1);

	for (char **item = items; *item; item++) {
		if (g_ascii_isdigit(**item)) {
			add_joined(translation, "--cutoff=", *item);
			return;
		}
	}
}

/* @value is what was attached to the option, which was typed as @typed; or NULL. */
static void follow_habit(struct translation *translation, const struct perf_habit *habit, const char *typed,
			 const char *value)
{
	const char *next = *translation->next;
	bool needs_value = habit->takes == TAKES_VALUE || habit->takes == TAKES_LIST;

	if (!value && next &&
	    (needs_value || (habit->takes == TAKES_STYLE && perf_is_call_graph_style(next))))
		value = *translation->next++;
	if (needs_value && (!value || !*value))
		cli_usage_error(&translation->state, "%s needs a value", typed);
	habit = perf_habit_find(translation->command, habit->name, habit->letter, value ?: "");
	if (!habit->means)
		cli_usage_error(&translation->state, "%s%s%s: %s", typed, value ? " " : " is perf's",
				value ?: "", habit->advice);
	if (habit->takes == TAKES_STYLE && value && *habit->means)
		add_threshold(translation, value);
	if (!g_str_has_suffix(habit->means, "=")) {
		if (*habit->means)
			add_joined(translation, habit->means, NULL);
		return;
	}

	g_auto(GStrv) items = g_strsplit(value, ",", habit->takes == TAKES_LIST ? -1 : 1);

	for (char **item = items; *item; item++)
		add_joined(translation, habit->means, *item);
	translation->ends_in_ids = g_str_equal(habit->means, "--pid=");
}

static bool takes_ids(const struct argp_option *option)
{
	return option->arg && (g_str_has_prefix(option->arg, "PID") || g_str_has_prefix(option->arg, "TID"));
}

static void keep_value(struct translation *translation, const struct argp_option *option, bool is_attached)
{
	/* An unquoted $(pgrep NAME) may leave no word at all. An empty list gets the message for that. */
	if (takes_ids(option) && !is_attached && !*translation->next)
		g_ptr_array_add(translation->words, "");
	if (option->arg && !is_attached && !(option->flags & OPTION_ARG_OPTIONAL) && *translation->next)
		g_ptr_array_add(translation->words, *translation->next++);
	translation->ends_in_ids = takes_ids(option);
	translation->is_settled |= option == &argps_own[0] || option == &argps_own[1];
}

/* Both have a --sort, but perf's names the keys of a table. */
static bool sorts_like_perf(const struct argp_option *option, const char *value)
{
	return g_str_equal(option->name, "sort") && value && *value &&
	       !spelling_closest(value, (const char *[]){ "self", "total", NULL });
}

/* What other tools call our options. */
static const struct {
	const char *typed, *ours, *value;
} synonyms[] = {
	{ "rate", "freq", "" },
	{ "hz", "freq", "" },
	{ "time", "duration", "" },
	{ "seconds", "duration", "" },
	{ "limit", "top", "" },
	{ "json", "format", " json" },
	{ "csv", "format", " csv" },
	{ "svg", "output", " flame.svg" },
	{ "html", "output", " profile.html" },
};

G_NORETURN static void refuse_long(const struct translation *translation, const char *typed)
{
	const char *name = typed + strlen("--"), *meant = option_closest(translation->options, name),
		   *value = "";
	size_t matches;

	for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++) {
		if (g_str_equal(name, synonyms[i].typed) &&
		    find_long(translation->options, synonyms[i].ours, &matches)) {
			meant = synonyms[i].ours;
			value = synonyms[i].value;
		}
	}
	if (meant)
		cli_usage_error(&translation->state, "there is no option %s; did you mean --%s%s?", typed,
				meant, value);
	cli_usage_error(&translation->state, "there is no option %s", typed);
}

static void read_long(struct translation *translation, char *word)
{
	g_autofree char *typed = g_strndup(word, strcspn(word, "="));
	const char *name = typed + strlen("--"), *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
	size_t matches;
	const struct argp_option *option = find_long(translation->options, name, &matches);
	const struct perf_habit *habit = perf_habit_find(translation->command, name, 0, NULL);

	if (habit && (!option || sorts_like_perf(option, value ?: *translation->next))) {
		follow_habit(translation, habit, typed, value);
		return;
	}
	if (!option && !matches)
		refuse_long(translation, typed);
	g_ptr_array_add(translation->words, word);
	if (option)
		keep_value(translation, option, value);
	else
		translation->is_settled = true;
}

/* Go's tools have one dash before a name. Here -output would be -o utput. */
static void check_not_a_name(const struct translation *translation, const char *word)
{
	g_autofree char *name = g_strndup(word + 1, strcspn(word + 1, "="));
	size_t matches;
	const struct argp_option *option = find_long(translation->options, name, &matches);

	if (option && option != &argps_own[0] && g_str_equal(option->name, name))
		cli_usage_error(&translation->state, "write --%s, with two dashes", name);
}

/* A word such as -ag or -qF99. */
static void read_letters(struct translation *translation, const char *word)
{
	check_not_a_name(translation, word);
	for (const char *at = word + 1; *at && !translation->is_settled; at++) {
		const struct argp_option *option = find_short(translation->options, *at);
		const struct perf_habit *habit = perf_habit_find(translation->command, NULL, *at, NULL);
		char typed[] = { '-', *at, '\0' };

		if (!option && !habit)
			cli_usage_error(&translation->state, "there is no option %s%s%s", typed,
					word[2] ? " in " : "", word[2] ? word : "");

		bool takes_rest = option                        ? option->arg != NULL
				  : habit->takes == TAKES_STYLE ? perf_is_call_graph_style(at + 1)
								: habit->takes != TAKES_NOTHING;
		const char *value = takes_rest && at[1] ? at + 1 : NULL;

		if (option) {
			add_joined(translation, typed, value);
			keep_value(translation, option, value);
		} else {
			follow_habit(translation, habit, typed, value);
		}
		if (takes_rest)
			return;
	}
}

/* An unquoted $(pgrep NAME) gives a word for each id. A reader's file may be called by a number too. */
static bool continues_ids(const struct translation *translation, const char *word)
{
	return translation->ends_in_ids && g_ascii_isdigit(*word) &&
	       !word[strspn(word, G_CSET_DIGITS ID_SEPARATORS)] &&
	       (translation->runs_command || !g_file_test(word, G_FILE_TEST_EXISTS));
}

static void read_word(struct translation *translation, char *word)
{
	GPtrArray *words = translation->words;
	bool is_option = word[0] == '-' && word[1];

	if (!translation->is_settled && continues_ids(translation, word)) {
		g_autoptr(GString) more = g_string_new(" ");

		g_string_append(more, word);
		while (*translation->next && continues_ids(translation, *translation->next))
			g_string_append_printf(more, " %s", *translation->next++);
		add_joined(translation, g_ptr_array_steal_index(words, words->len - 1), more->str);
		return;
	}
	translation->ends_in_ids = false;
	translation->is_settled |= g_str_equal(word, "--") || (!is_option && translation->runs_command);
	if (translation->is_settled || !is_option)
		g_ptr_array_add(words, word);
	else if (word[1] == '-')
		read_long(translation, word);
	else
		read_letters(translation, word);
}

GPtrArray *translate_command_line(const struct argp *argp, int argc, char **argv, unsigned int flags)
{
	static GSList *kept;
	g_autoptr(GPtrArray) options = options_of(argp);
	g_autofree char **given = memcpy(g_new0(char *, argc + 1), argv, argc * sizeof(*argv));
	const char *space = strrchr(argv[0], ' ');
	struct translation translation = { .state.name = argv[0],
					   .command = space ? space + 1 : argv[0],
					   .runs_command = flags & ARGP_IN_ORDER,
					   .options = options,
					   .next = given + 1,
					   .words = g_ptr_array_new() };

	kept = g_slist_prepend(kept, translation.words);
	add_options(options, &(struct argp){ .options = argps_own });
	g_ptr_array_add(translation.words, argv[0]);
	while (*translation.next)
		read_word(&translation, *translation.next++);
	g_ptr_array_add(translation.words, NULL);
	return translation.words;
}
