#include "stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define KERNEL_MARK "_[k]"
#define STARTUP_TICKS 2
#define STACKS_SHOWN 8
#define ROOT_BYTES_SHOWN 60
#define LEAF_BYTES_SHOWN 600

unsigned int test_hz(void)
{
	return emulated() ? 99 : 999;
}

unsigned int test_ms(void)
{
	return emulated() ? 1500 : 400;
}

uint64_t enough_ticks(void)
{
	return test_hz() * test_ms() / 1000 / 2;
}

const struct stacks *record(const char *unwind, const char *command)
{
	run(text("sysprof record -q -F %u --unwind %s -- %s", test_hz(), unwind, command));
	return read_stacks("");
}

static void append_frame(GString *chain, const char *frame, size_t length)
{
	if (chain->len)
		g_string_append_c(chain, ';');
	g_string_append_len(chain, frame, (gssize)length);
}

static struct stack parse_stack(char *line)
{
	char *space = strrchr(line, ' ');
	guint64 ticks;

	require(space && g_ascii_string_to_unsigned(space + 1, 10, 1, G_MAXUINT64, &ticks, NULL),
		"a folded line has no count: %s", line);
	*space = '\0';

	g_auto(GStrv) frames = g_strsplit(line, ";", 0);
	g_autoptr(GString) user = g_string_new(NULL);
	g_autoptr(GString) kernel = g_string_new(NULL);

	require(frames[0] && frames[1], "a folded line has no frames: %s", line);
	for (char **frame = frames + 1; *frame; frame++) {
		if (g_str_has_suffix(*frame, KERNEL_MARK)) {
			append_frame(kernel, *frame, strlen(*frame) - strlen(KERNEL_MARK));
			continue;
		}
		require(!kernel->len, "a user frame follows a kernel frame: %s", line);
		append_frame(user, *frame, strlen(*frame));
	}
	return (struct stack){ text("%s", frames[0]), text("%s", user->str), text("%s", kernel->str), ticks };
}

static int heavier_first(const void *a, const void *b)
{
	const struct stack *left = a, *right = b;

	return (left->ticks < right->ticks) - (left->ticks > right->ticks);
}

const struct stacks *read_stacks(const char *filters)
{
	return read_inlined_stacks(text("--no-inline %s", filters));
}

const struct stacks *read_inlined_stacks(const char *filters)
{
	char **lines = split_text(run(text("sysprof export --format folded %s", filters))->out, "\n");
	struct stacks *stacks = g_malloc0(sizeof(*stacks) + g_strv_length(lines) * sizeof(struct stack));

	until_test_ends(stacks, g_free);
	for (char **line = lines; *line && **line; line++)
		stacks->rows[stacks->count++] = parse_stack(*line);
	qsort(stacks->rows, stacks->count, sizeof(struct stack), heavier_first);
	return stacks;
}

static void release_json(void *json)
{
	json_decref(json);
}

json_t *read_json(const char *arguments)
{
	json_error_t error;
	json_t *json = json_loads(run(text("sysprof %s --format json", arguments))->out, 0, &error);

	require(json, "`sysprof %s` printed bad JSON: %s", arguments, error.text);
	return until_test_ends(json, release_json);
}

uint64_t json_count(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	require(json_is_integer(value), "the JSON has no count called %s", key);
	return json_integer_value(value);
}

static GRegex *compile_chain(const char *chain)
{
	GError *error = NULL;
	GRegex *regex = g_regex_new(text("^(%s)$", chain), G_REGEX_RAW | G_REGEX_NO_AUTO_CAPTURE, 0, &error);

	require(regex, "%s", error->message);
	return until_test_ends(regex, (GDestroyNotify)g_regex_unref);
}

const char *whole_hints(const char *screen)
{
	const char *hints = run("sysprof report --hints")->out;
	const char *unwrapped = until_test_ends(g_strjoinv(" ", split_text(screen, "\n  ")), g_free);

	for (char **hint = split_text(hints, "\n"); *hint; hint++)
		require(strstr(unwrapped, *hint) || strstr(unwrapped, "report --hints"),
			"no sign of \"%s\" in:\n%s", *hint, screen);
	return hints;
}

uint64_t ticks_of_chain(const struct stacks *stacks, const char *chain)
{
	GRegex *regex = compile_chain(chain);
	uint64_t ticks = 0;

	for (size_t i = 0; i < stacks->count; i++)
		if (g_regex_match(regex, stacks->rows[i].user, 0, NULL))
			ticks += stacks->rows[i].ticks;
	return ticks;
}

/* Most of what is shown of a long chain is its inner end, where stacks differ. */
static const char *shortened(const char *chain)
{
	size_t length = strlen(chain);

	return length <= ROOT_BYTES_SHOWN + LEAF_BYTES_SHOWN
		       ? chain
		       : text("%.*s ... %s", ROOT_BYTES_SHOWN, chain, chain + length - LEAF_BYTES_SHOWN);
}

void show_stacks(const struct stacks *stacks, const char *chain)
{
	GRegex *regex = compile_chain(chain);
	unsigned int shown = 0;

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++)
		if (g_regex_match(regex, row->user, 0, NULL) && shown++ < STACKS_SHOWN)
			fprintf(stderr, "%8" PRIu64 " %s | %.100s\n", row->ticks, shortened(row->user),
				row->kernel);
}

static const char *any_chain_with(const char *function)
{
	return text("(.+;)?%s" ANY_CALLEES, function);
}

uint64_t ticks_under(const struct stacks *stacks, const char *function)
{
	return ticks_of_chain(stacks, any_chain_with(function));
}

void assert_ticks(const struct stacks *stacks, const char *chain, uint64_t least)
{
	uint64_t ticks = ticks_of_chain(stacks, chain);

	if (ticks < least) {
		show_stacks(stacks, ".*");
		fail_because("%" PRIu64 " ticks, not %" PRIu64 " or more, are %s", ticks, least, chain);
	}
}

static void assert_at_most(const struct stacks *stacks, const char *chain, uint64_t most, const char *fault)
{
	uint64_t ticks = ticks_of_chain(stacks, chain);

	if (ticks > most) {
		show_stacks(stacks, chain);
		fail_because("%" PRIu64 " ticks %s", ticks, fault);
	}
}

void assert_chain(const struct stacks *stacks, const char *function, const char *chain)
{
	assert_at_most(stacks, text("(?!(%s)$)%s", chain, any_chain_with(function)), 0,
		       text("under %s are not %s", function, chain));
	assert_ticks(stacks, any_chain_with(function), enough_ticks());
}

void assert_whole(const struct stacks *stacks)
{
	assert_at_most(stacks, TRUNCATED ANY_CALLEES, STARTUP_TICKS, "are truncated");
}

/* bpf_loop came with 5.17. */
static bool kernel_can_walk(void)
{
	struct utsname system;

	return uname(&system) == 0 && strverscmp(system.release, "5.17") >= 0;
}

void assert_unwound_by(const char *unwind)
{
	json_t *info = read_json("info");
	uint64_t ticks = json_count(info, "ticks"), in_kernel = json_count(info, "unwound_in_kernel");

	require(strcmp(unwind, "copy") == 0 || !kernel_can_walk() ? in_kernel == 0 : in_kernel > ticks / 2,
		"with --unwind %s the kernel finished %" PRIu64 " of %" PRIu64 " stacks", unwind, in_kernel,
		ticks);
}

double reported_ticks(const struct child *workload, const char *part, unsigned int hz)
{
	const char *label = text("%s ", part);

	for (char **line = split_text(workload->out, "\n"); *line; line++)
		if (g_str_has_prefix(*line, label))
			return g_ascii_strtod(*line + strlen(label), NULL) * hz / 1e9;
	fail_because("`%s` did not report the CPU time of %s", workload->command, part);
}
