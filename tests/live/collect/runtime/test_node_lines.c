/* The lines and inlined functions of JavaScript: in the distribution's Node.js, or in SYSPROF_TEST_NODE. */
#include "live/support/language.h"
#include "read/import/importer.h"

#define SCENES "scenes_lines.js"
#define RELAY_LINE 103

static const struct language node = {
	.variable = "SYSPROF_TEST_NODE", .interpreter = "/usr/bin/node", .scenes = SCENES, .inlined = true
};

struct reading {
	const struct profile *profile;
	GArray *rows;
};

/* Reports show only the line of a stack's leaf, so this reads the recording itself. */
static bool add_sample(void *context, const struct profile_sample *sample, GError **error G_GNUC_UNUSED)
{
	struct reading *reading = context;
	const struct profile *profile = reading->profile;
	g_autoptr(GString) chain = g_string_new(NULL);

	for (profile_id stack = sample->stack; stack; stack = profile_stack(profile, stack)->caller) {
		const struct profile_location *location =
			profile_location(profile, profile_stack(profile, stack)->location);
		const struct profile_function *function = profile_function(profile, location->function);

		if (!library_is_script(profile_library(profile, function->library)))
			continue;
		for (profile_id id = location->line; id; id = profile_line(profile, id)->caller) {
			const struct profile_line *line = profile_line(profile, id);

			g_string_prepend(chain, text(";%s:%u%s",
						     profile_string(profile, line->name ?: function->name),
						     line->number, line->name ? "i" : ""));
		}
	}
	g_array_append_vals(reading->rows, &(struct stack){ "", text("%s", chain->str), "", sample->ticks },
			    1);
	return true;
}

static unsigned int major_version(void)
{
	return g_ascii_strtoull(run(text("%s -p process.versions.node", interpreter_of(&node)))->out, NULL,
				10);
}

/* Each stack has only the frames of scripts, as ";NAME:LINE", with an "i" after one that was inlined. */
static const struct stacks *record_lines(const char *flags, const char *scene)
{
	struct language flagged = node;

	/* The compilers have then finished by the time that the scene starts. */
	flagged.options =
		text("--no-concurrent-recompilation %s %s", major_version() < 22 ? "" : "--no-maglev", flags);
	record_scene_of(&flagged, scene, "");

	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open("profile.sysprof", profile, NULL);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct stack));

	assert_true(recording &&
		    recording_read_samples(recording, add_sample, &(struct reading){ profile, rows }, NULL));

	struct stacks *stacks =
		until_test_ends(g_malloc(sizeof(*stacks) + rows->len * sizeof(struct stack)), g_free);

	stacks->count = rows->len;
	memcpy(stacks->rows, rows->data, rows->len * sizeof(struct stack));
	return stacks;
}

/* A pattern for the numbers of the lines of the scenes that end with a comment which matches @mark. */
static const char *lines_marked(const char *mark)
{
	char **lines = split_text(read_file(built("tests/workloads/" SCENES)), "\n");
	const char *numbers = NULL;

	for (size_t i = 0; lines[i]; i++)
		if (matches(lines[i], text("// %s$", mark)))
			numbers = numbers ? text("%s|%zu", numbers, i + 1) : text("%zu", i + 1);
	require(numbers, "no line is marked %s", mark);
	return text("(%s)", numbers);
}

static void assert_none(const struct stacks *stacks, const char *chain)
{
	if (ticks_of_chain(stacks, chain)) {
		show_stacks(stacks, chain);
		fail_because("a frame has a line or a caller that it never had");
	}
}

/* @mark is a pattern for what follows each line of the three innermost frames. */
static const char *chain_with_lines(const char *leaf_line, const char *mark)
{
	return text(".*;chain:%s;outer:%si?;middle:%s%s;relay:%d%s;spin:%s%s", lines_marked("chain calls"),
		    lines_marked("outer calls"), lines_marked("middle calls"), mark, RELAY_LINE, mark,
		    leaf_line, mark);
}

static void assert_lines(const struct stacks *stacks, const char *chain, unsigned int percent)
{
	uint64_t all = ticks_of_chain(stacks, ".*;chain:[^;]*;outer:.*");

	for (char **name = split_text("spin middle outer", " "); *name; name++)
		assert_none(stacks, text(".*;%s:(?!(0|%s)i?(;|$)).*", *name,
					 lines_marked(text("%s( calls)?", *name))));
	assert_none(stacks, ".*;relay:(?!(0|102|103)i?(;|$)).*");
	print_message("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " ticks have every line\n",
		      ticks_of_chain(stacks, chain), all);
	assert_true(all >= enough_ticks());
	assert_ticks(stacks, chain, all * percent / 100);
}

/* A handler that has made a frame of its own may have put its offset anywhere, so some leaves have no line.
 */
TEST(interpreted)
{
	const struct stacks *stacks = record_lines(text("--no-opt --no-sparkplug %s", variant), "chain");

	assert_lines(stacks, chain_with_lines("[0-9]+", ""), 90);
	assert_lines(stacks, chain_with_lines(lines_marked("spin"), ""), 30);
}

TEST(baseline)
{
	assert_lines(record_lines("--no-opt --always-sparkplug", "chain"),
		     chain_with_lines(lines_marked("spin"), ""), 90);
}

TEST(optimised)
{
	assert_lines(record_lines("--no-turbo-inlining", "chain"), chain_with_lines(lines_marked("spin"), ""),
		     90);
}

TEST(inlined)
{
	assert_lines(record_lines("", "chain"), chain_with_lines(lines_marked("spin"), "i"), 90);
	assert_string_equal(
		json_text(report_row("line", text("%s:24", built("tests/workloads/" SCENES))), "function"),
		"spin");
	assert_string_equal(json_text(report_row("symbol", "relay"), "library"), "relay.js");
	assert_matches(run("sysprof annotate")->out, "% .*value = \\(value \\* 31");
}

/* Only calls have lines in its code. `spin` has too much bytecode to be inlined. */
TEST(maglev)
{
	if (major_version() < 24)
		skip();

	const struct stacks *stacks = record_lines("--maglev --no-turbofan "
						   "--max-maglev-inlined-bytecode-size=60",
						   "chain");

	assert_lines(stacks, chain_with_lines("0", "i?"), 90);
	assert_lines(stacks, ".*;relay:103i;spin:0", 90);
}

TEST(discarded_code_on_the_stack)
{
	if (*variant && major_version() < 24)
		skip();

	const struct stacks *stacks = record_lines(text("--allow-natives-syntax %s", variant), "discarded");

	assert_lines(stacks,
		     text(".*;host:%s;guest:%si;linger:.*;outer:.*", lines_marked("host calls"),
			  lines_marked("guest calls")),
		     90);
}

TEST(churn_lends_no_line)
{
	const struct stacks *stacks = record_lines(variant, "churn");

	assert_none(stacks, ".*;(at|in)(?<n>[0-9]+):(?!(0|\\g{n})i?(;|$)).*");
	assert_none(stacks, ".*;at(?<n>[0-9]+):[0-9]+i?;in(?!\\g{n}:).*");
	print_message("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " ticks have a line\n",
		      ticks_of_chain(stacks, ".*;at[0-9]+:[1-9].*"),
		      ticks_of_chain(stacks, ".*;at[0-9]+:.*"));
	assert_ticks(stacks, ".*;at[0-9]+:[1-9].*", 1);
}

/* `make test` has time only for these. */
#define FIRST_CASES                                                                                          \
	VARIANT(interpreted, ""), CASE(baseline), CASE(inlined), VARIANT(discarded_code_on_the_stack, ""),   \
		VARIANT(churn_lends_no_line, "--stress-compaction")

int main(int argc G_GNUC_UNUSED, char **argv)
{
	static const struct CMUnitTest first[] = { FIRST_CASES };
	static const struct CMUnitTest all[] = {
		FIRST_CASES,
		VARIANT(interpreted, "--interpreted-frames-native-stack"),
		CASE(optimised),
		CASE(maglev),
		VARIANT(discarded_code_on_the_stack, "--maglev"),
		VARIANT(churn_lends_no_line, "--gc-global --compact-on-every-full-gc"),
	};

	if (g_getenv(node.variable))
		return run_live_tests(argv, all, G_N_ELEMENTS(all));
	return run_live_tests(argv, first, G_N_ELEMENTS(first));
}
