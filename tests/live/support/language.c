#include "language.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent.h"
#include "container.h"

#define LANGUAGE_MARK "_[j]"
#define EXACT_PERCENT 97
#define WHOLE_PERCENT 95
/* An emulated CPU takes many ticks to wake a process and to end it. */
#define EMULATED_EXACT_PERCENT 90
/* With a thousand ticks, a workload that is 1% outside its chain is six deviations from failing. */
#define CHAIN_MS 1000
#define SHORT_SCRIPTS 30
#define SHORT_SCRIPT_MS 10

static void unset_variable(void *name)
{
	unsetenv(name);
}

static void set_variables(const char *lines)
{
	for (char **line = split_text(lines, "\n"); *line && **line; line++) {
		char **parts = split_text(*line, "=");

		setenv(until_test_ends(parts[0], unset_variable), parts[1], true);
	}
}

const char *interpreter_of(const struct language *language)
{
	const char *path = getenv(language->variable) ?: language->interpreter;
	const char *variables = text("%s.env", path);

	if (g_file_test(variables, G_FILE_TEST_EXISTS))
		set_variables(read_file(variables));
	return path;
}

static const char *timed_command(const struct language *language, const char *scene, unsigned int ms)
{
	return text("%s %s %s %s %u", interpreter_of(language), language->options ?: "",
		    built(text("tests/workloads/%s", language->scenes)), scene, ms);
}

const char *scene_command(const struct language *language, const char *scene)
{
	return timed_command(language, scene, test_ms());
}

/* The language's inlined frames get its own mark, and native ones are left out. */
static const char *mark_inlined(const char *chain)
{
	g_autoptr(GString) marked = g_string_new(NULL);

	for (char **frame = split_text(chain, ";"); *frame; frame++)
		if (!g_str_has_suffix(*frame, "_[i]"))
			g_string_append_printf(marked, "%s%s", marked->len ? ";" : "", *frame);
		else if (g_str_has_suffix(marked->str, LANGUAGE_MARK))
			g_string_append_printf(marked, ";%.*s" LANGUAGE_MARK,
					       (int)(strlen(*frame) - strlen("_[i]")), *frame);
	return text("%s", marked->str);
}

static const struct stacks *read_language_stacks(const struct language *language, const char *filters)
{
	if (!language->inlined)
		return read_stacks(filters);

	struct stacks *stacks = (struct stacks *)read_inlined_stacks(filters);

	for (size_t i = 0; i < stacks->count; i++)
		stacks->rows[i].user = mark_inlined(stacks->rows[i].user);
	return stacks;
}

/* Returns false if the child stopped again, and true if it has succeeded. */
static bool play(struct child *child)
{
	kill(child->pid, SIGCONT);
	return !stops_before_its_end(child) && succeed(child);
}

const struct stacks *record_stopped(const struct language *language, struct child *child, const char *options)
{
	struct child *recorder =
		start_recorder(text("sysprof record -F %u -p %d %s", test_hz(), child->pid, options));

	if (play(child))
		succeed(recorder);
	else
		stop_recorder(recorder);
	return read_language_stacks(language, "");
}

const struct stacks *record_scene_of(const struct language *language, const char *scene, const char *options)
{
	return record_stopped(language, start_stopped(scene_command(language, scene)), options);
}

/* The language's frames of a stack, each followed by a semicolon, in parts that unknown frames divide. */
static char **parts_of(const struct stack *stack)
{
	g_autoptr(GString) path = g_string_new(NULL);

	for (char **frame = split_text(stack->user, ";"); *frame; frame++)
		if (g_str_has_prefix(*frame, "[truncated]") || g_str_has_prefix(*frame, "[unknown]"))
			g_string_append_c(path, '\n');
		else if (g_str_has_suffix(*frame, LANGUAGE_MARK))
			g_string_append_printf(path, "%.*s;", (int)(strlen(*frame) - strlen(LANGUAGE_MARK)),
					       *frame);
	return split_text(path->str, "\n");
}

static bool starts_a_path(const GRegex *calls, const char *frames)
{
	g_autoptr(GMatchInfo) match = NULL;

	return !*frames || g_regex_match(calls, frames, G_REGEX_MATCH_PARTIAL_SOFT, &match) ||
	       g_match_info_is_partial_match(match);
}

/* A regular expression cannot be entered in its middle, so the callers that other stacks have are tried. */
static bool is_inside_a_path(const GRegex *calls, GHashTable *callers, const char *frames)
{
	GHashTableIter each;
	void *start;

	for (g_hash_table_iter_init(&each, callers); g_hash_table_iter_next(&each, &start, NULL);) {
		g_autofree char *path = g_strconcat(start, frames, NULL);

		if (starts_a_path(calls, path))
			return true;
	}
	return false;
}

static void add_every_start(GHashTable *callers, const char *frames)
{
	for (const char *end = frames; (end = strchr(end, ';')); end++)
		g_hash_table_add(callers, g_strndup(frames, end + 1 - frames));
}

static GRegex *compile_calls(const char *calls)
{
	GError *error = NULL;
	GRegex *regex = g_regex_new(text("^(%s);$", calls), G_REGEX_RAW | G_REGEX_NO_AUTO_CAPTURE, 0, &error);

	require(regex, "%s", error->message);
	return until_test_ends(regex, (GDestroyNotify)g_regex_unref);
}

void assert_no_false_frame(const struct stacks *stacks, const char *calls)
{
	const GRegex *regex = compile_calls(calls);
	GHashTable *callers = until_test_ends(g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
					      (GDestroyNotify)g_hash_table_unref);
	const struct stack *end = stacks->rows + stacks->count;

	g_hash_table_add(callers, g_strdup(""));
	for (const struct stack *row = stacks->rows; row < end; row++) {
		const char *from_root = parts_of(row)[0] ?: "";

		require(starts_a_path(regex, from_root),
			"%" PRIu64 " ticks have a false frame, or lack a caller, in %s\nThe calls are %s",
			row->ticks, row->user, calls);
		add_every_start(callers, from_root);
	}
	for (const struct stack *row = stacks->rows; row < end; row++)
		for (char **part = parts_of(row); *part && *++part;)
			require(is_inside_a_path(regex, callers, *part),
				"%" PRIu64 " ticks have a false frame in %s\nThe calls are %s", row->ticks,
				row->user, calls);
}

static void assert_share(const struct stacks *stacks, const char *chain, uint64_t percent, const char *what)
{
	uint64_t all = ticks_of_chain(stacks, ".*"), ticks = ticks_of_chain(stacks, chain);

	require(all >= enough_ticks(), "there are only %" PRIu64 " ticks", all);
	printf("  %.2f%% of %" PRIu64 " ticks %s\n", 100.0 * (double)ticks / (double)all, all, what);
	if (ticks * 100 < all * percent) {
		show_stacks(stacks, text("(?!(%s)$).*", chain));
		fail_because("under %" PRIu64 "%% of the ticks are %s", percent, chain);
	}
}

void assert_exact(const struct stacks *stacks, const char *chain, const char *calls)
{
	assert_no_false_frame(stacks, calls);
	assert_share(stacks, chain, emulated() ? EMULATED_EXACT_PERCENT : EXACT_PERCENT,
		     "have the exact chain");
}

void assert_mostly_whole(const struct stacks *stacks, const char *chain)
{
	assert_share(stacks, chain, WHOLE_PERCENT, "are whole, with their language's frames");
}

static const char *chain_command(const struct language *language)
{
	return timed_command(language, "chain", MAX(CHAIN_MS, test_ms()));
}

static void assert_chain_is_recorded(const struct language *language, struct child *child,
				     const char *options)
{
	assert_exact(record_stopped(language, child, options), language->chain, language->calls);
}

void known_chain(void **state)
{
	assert_chain_is_recorded(*state, start_stopped(chain_command(*state)), "");
}

void known_chain_from_copies(void **state)
{
	assert_chain_is_recorded(*state, start_stopped(chain_command(*state)), "--unwind copy");
}

void in_a_container(void **state)
{
	struct child *child = start_in_container(chain_command(*state));

	wait_until_stopped(child);
	assert_matches(read_file(text("/proc/%d/maps", child->pid)), " " CONTAINER_FILES "/");
	assert_chain_is_recorded(*state, child, "");
}

/* The scene spans windows, each of which must have the functions' names. */
void under_the_agent(void **state)
{
	const struct language *language = *state;
	struct child *child = start_stopped(chain_command(language));
	struct child *agent = start_agent(text("--window 400ms -F %u", test_hz()));

	play(child);
	stop_recorder(agent);
	assert_exact(read_language_stacks(language, text("windows --pid %d", child->pid)), language->chain,
		     language->calls);
}

/* An interpreter that is starting runs none of the script, so only ticks that show a lack count against it.
 */
void short_scripts(void **state)
{
	const struct language *language = *state;

	run(text("sysprof record -q -F %u -- sh -ec 'for _ in $(seq %d); do %s nonstop; done'", test_hz(),
		 SHORT_SCRIPTS, timed_command(language, "chain", SHORT_SCRIPT_MS)));

	const struct stacks *stacks = read_language_stacks(language, "");
	const char *unread = text("(.+;)?(%s)" ANY_CALLEES, language->unread);
	uint64_t lacking = ticks_of_chain(stacks, unread),
		 all = ticks_of_chain(stacks, text("%s|" JIT(".*") ".*", unread));

	printf("  %" PRIu64 " of %" PRIu64 " ticks lack their language's frames\n", lacking, all);
	if (lacking * 100 > all * (100 - EXACT_PERCENT)) {
		show_stacks(stacks, unread);
		fail_because("too many ticks are under %s", language->unread);
	}
	assert_ticks(stacks, language->chain, SHORT_SCRIPTS * SHORT_SCRIPT_MS * test_hz() / 1000 / 2);
}

void assert_stand_in_is_unread(const char *command, const char *loop, const char *hint)
{
	const struct stacks *stacks = record("auto", text("%s %u", command, test_ms()));

	assert_chain(stacks, "hot", text(MAIN ";%s;hot", loop));
	assert_matches(full_report(),
		       text("[0-9]{2}%% of stacks lack its runtime's own functions\\..*%s", hint));
}
