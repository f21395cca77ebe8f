/* How every view shows the functions of scripts, whatever their language. The profiles are made up. */
#include <stdlib.h>
#include <sys/stat.h>
#include <utime.h>

#include "base/clock.h"
#include "profile/frame_info.h"
#include "unit/support/commands.h"

/* A frame of a script's function. It is at a line of 0 unless that is given. */
struct frame {
	const char *path, *name;
	uint32_t start, column, line;
	enum code_tier tier;
};

static char *text_or_null(const char *text)
{
	return text ? g_ref_string_new(text) : NULL;
}

/* @inlined may be NULL. */
static profile_id call(struct scene *scene, profile_id caller, struct frame own, const struct frame *inlined)
{
	struct runtime_function *function = runtime_function_create();
	struct frame_info *info = frame_info_create(function, inlined ? 2 : 1);

	function->name = g_ref_string_new(own.name);
	function->library_path = text_or_null(own.path);
	function->library = g_ref_string_new(own.path ? strrchr(own.path, '/') + 1 : "[vm]");
	function->start = (struct source_start){ own.start, own.column };
	function->tier = own.tier ?: TIER_INTERPRETED;
	info->lines[info->line_count - 1] = (struct source_frame){ .file = text_or_null(own.path), own.line };
	if (inlined)
		info->lines[0] = (struct source_frame){ g_ref_string_new(inlined->name),
							text_or_null(inlined->path),
							inlined->line,
							{ inlined->start, inlined->column } };

	struct profile_stack stack = { caller, frame_info_locate(info, scene->profile, 1) };

	frame_info_unref(info);
	runtime_function_unref(function);
	return profile_add_stack(scene->profile, &stack);
}

static void ticks_in(struct scene *scene, struct frame frame, const struct frame *inlined, unsigned int ticks)
{
	scene_ticks_at(scene, call(scene, scene_stack(scene, "main"), frame, inlined), ticks);
}

/* The rows of a command's JSON that have self ticks, as "NAME LIBRARY:LINE=SELF," for each. */
static void assert_rows(const char *command, const char *expected)
{
	g_autoptr(json_t) answer = json_from(command);
	g_autoptr(GString) rows = g_string_new(NULL);
	json_t *row;
	size_t index;

	json_array_foreach(json_object_get(answer, "rows"), index, row)
		if (json_integer_value(json_object_get(row, "self")))
			g_string_append_printf(rows, "%s %s:%d=%d,",
					       json_string_value(json_object_get(row, "name")),
					       json_string_value(json_object_get(row, "library")),
					       (int)json_integer_value(json_object_get(row, "line")),
					       (int)json_integer_value(json_object_get(row, "self")));
	assert_string_equal(rows->str, expected);
}

static void save_tiers(void)
{
	g_autoptr(Scene) scene = scene_create();
	struct frame leaf = { "/app/lib.js", "leaf", 3, .line = 4 };
	struct frame host = { "/app/main.js", "host", 10, .line = 11, TIER_OPTIMISED };

	ticks_in(scene, leaf, NULL, 10);
	leaf.tier = TIER_BASELINE;
	ticks_in(scene, leaf, NULL, 20);
	ticks_in(scene, host, &leaf, 40);
	ticks_in(scene, host, &(struct frame){ "/app/only.js", "tiny", 1, .line = 1 }, 8);
	ticks_in(scene, host, NULL, 2);
	save(scene, "tiers");
}

static void a_function_is_one_row_in_all_tiers(G_GNUC_UNUSED void **state)
{
	save_tiers();
	assert_rows("report tiers --by symbol --format json",
		    "leaf lib.js:3=70,tiny only.js:1=8,host main.js:10=2,");
	/* Several files are read into a profile that has no line numbers. */
	assert_rows("report tiers tiers --by symbol --format json",
		    "leaf lib.js:3=70,tiny only.js:1=8,host main.js:10=2,");
	assert_rows("report tiers --by library --format json",
		    "lib.js lib.js:0=70,only.js only.js:0=8,main.js main.js:0=2,");
	assert_rows("report tiers --by line --format json",
		    "/app/lib.js:4 lib.js:4=70,/app/only.js:1 only.js:1=8,/app/main.js:11 main.js:11=2,");
	assert_rows("report tiers --by symbol --no-inline --format json",
		    "host main.js:10=50,leaf lib.js:3=30,");
	counts("tiers --library lib.js", 70);
	succeeds("report tiers");
	assert_contains(out, "optimised 62.5%, baseline 25.0%, interpreted 12.5%");
	assert_lacks(out, "(inlined)");
	succeeds("export tiers --format folded -o -");
	assert_contains(out, ";host_[j];leaf_[i] 40\n");
	succeeds("annotate tiers --symbol leaf");
	assert_contains(out, "It has 40 more ticks where it was inlined");
	assert_contains(out, "20 ticks: source (baseline)");
	assert_contains(out, "10 ticks: source (interpreted)");
}

/* Without files or starts, as in a JVM, an inlined call has only its name. */
static void an_inlined_method_joins_the_one_of_its_name(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct frame leaf = { .name = "leaf" };

	ticks_in(scene, leaf, NULL, 10);
	ticks_in(scene, (struct frame){ .name = "host", .tier = TIER_OPTIMISED }, &leaf, 40);
	save(scene, "methods");
	assert_rows("report methods --by symbol --format json", "leaf [vm]:0=50,");
}

static void namesakes_are_told_apart(G_GNUC_UNUSED void **state)
{
	static const struct frame frames[] = {
		{ "/app/a/lib/index.js", "run", .start = 5 },
		{ "/app/b/lib/index.js", "run", .start = 5 },
		{ "/app/app.js", "(anonymous)", .start = 7 },
		{ "/app/app.js", "(anonymous)", 9, .column = 1 },
		{ "/app/app.js", "(anonymous)", 9, .column = 40 },
		{ "/app/app.js", "alone", .start = 12 },
	};
	static const char *const places[] = { "a/lib/index.js", "b/lib/index.js", "app.js:7",
					      "app.js:9:1",     "app.js:9:40",    "app.js" };
	static const char *const views[][3] = { { "report namesakes --by symbol", "  ", "\n" },
						{ "report namesakes --tree", "in ", "\n" },
						{ "export namesakes --format svg -o -", " in ", "" },
						{ "export namesakes --format dot -o -", "\\n", "\\n" } };
	g_autoptr(Scene) scene = scene_create();

	for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
		ticks_in(scene, frames[i], NULL, 60 - i);
	save(scene, "namesakes");
	for (size_t view = 0; view < G_N_ELEMENTS(views); view++) {
		succeeds(views[view][0]);
		for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
			g_autofree char *cell = g_strconcat(views[view][1], places[i], views[view][2], NULL);

			assert_contains(out, cell);
		}
	}
	succeeds("export namesakes --format folded --full-names -o -");
	assert_contains(out, ";run (/app/b/lib/index.js:5)_[j] 59\n");
	assert_contains(out, ";(anonymous) (/app/app.js:9:40)_[j] 56\n");
}

struct change {
	const char *path, *name;
	uint32_t start;
	unsigned int ticks;
};

static void save_side(const char *file, const struct change *functions)
{
	g_autoptr(Scene) scene = scene_create();

	for (; functions->path; functions++)
		ticks_in(scene, (struct frame){ functions->path, functions->name, .start = functions->start },
			 NULL, functions->ticks);
	if (g_str_equal(file, "new"))
		scene_postpone(scene);
	save(scene, file);
}

/* @expected has "OLD>NEW" for the self ticks of each row that has any, and there are no other rows. */
static void assert_pairs(const struct change *old, const struct change *new, const char *expected)
{
	save_side("old", old);
	save_side("new", new);

	g_autoptr(json_t) answer = json_from("diff old new --top 0 --cutoff 0 --format json");
	g_auto(GStrv) wanted = g_strsplit(expected, " ", 0);
	size_t index, count = 0;
	json_t *row;

	json_array_foreach(json_object_get(answer, "rows"), index, row) {
		g_autofree char *pair =
			g_strdup_printf("%d>%d", (int)json_integer_value(json_object_get(row, "old_self")),
					(int)json_integer_value(json_object_get(row, "new_self")));

		if (!g_str_equal(pair, "0>0") && ++count && !g_strv_contains((const char **)wanted, pair))
			fail_msg("%s is not among %s", pair, expected);
	}
	assert_int_equal(count, g_strv_length(wanted));
}

#define SIDE(...) ((const struct change[]){ __VA_ARGS__, { 0 } })

static void diff_follows_moved_lines(G_GNUC_UNUSED void **state)
{
	/* A comment above them all, in another checkout. */
	assert_pairs(SIDE({ "/1/a.js", "f", 10, 100 }, { "/1/a.js", "f", 11, 200 }),
		     SIDE({ "/2/a.js", "f", 11, 101 }, { "/2/a.js", "f", 12, 201 }), "100>101 200>201");
	/* One between them. */
	assert_pairs(SIDE({ "/a.js", "f", 10, 100 }, { "/a.js", "f", 20, 200 }),
		     SIDE({ "/a.js", "f", 10, 101 }, { "/a.js", "f", 21, 201 }), "100>101 200>201");
	/* A named function shows how far they have moved, and so that one is new. */
	assert_pairs(SIDE({ "/a.js", "g", 5, 50 }, { "/a.js", "f", 10, 100 }, { "/a.js", "f", 20, 200 }),
		     SIDE({ "/a.js", "g", 8, 51 }, { "/a.js", "f", 13, 101 }, { "/a.js", "f", 23, 201 },
			  { "/a.js", "f", 40, 300 }),
		     "50>51 100>101 200>201 0>300");
	/* Nothing shows which is which. */
	assert_pairs(SIDE({ "/a.js", "f", 10, 100 }, { "/a.js", "f", 20, 200 }),
		     SIDE({ "/a.js", "f", 13, 101 }, { "/a.js", "f", 27, 201 }), "300>302");
}

static void diff_keeps_files_of_one_name_apart(G_GNUC_UNUSED void **state)
{
	assert_pairs(SIDE({ "/1/a/index.js", "f", 1, 100 }, { "/1/b/index.js", "f", 1, 200 }),
		     SIDE({ "/2/b/index.js", "f", 1, 201 }, { "/2/a/index.js", "f", 2, 101 }),
		     "100>101 200>201");
	assert_pairs(SIDE({ "/1/a/index.js", "f", 1, 100 }, { "/1/b/index.js", "f", 1, 200 }),
		     SIDE({ "/2/c/index.js", "f", 1, 201 }, { "/2/d/index.js", "f", 1, 101 }), "300>302");
}

static void diff_pairs_an_inlined_function_with_itself(G_GNUC_UNUSED void **state)
{
	save_tiers();
	save_side("new", SIDE({ "/app/only.js", "tiny", 2, 9 }));
	succeeds("diff tiers new --top 0 --cutoff 0 --format csv");
	assert_contains(out, "\n\"tiny\",\"only.js\",");
	assert_null(strstr(strstr(out, "\n\"tiny") + 1, "\n\"tiny"));
}

/* Returns the script's path, to be freed. It was written before the scene. */
static char *save_script(struct scene *scene)
{
	char *path = g_canonicalize_filename("work.py", NULL);

	save_text(path, "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\n");
	assert_int_equal(chmod(path, 0644), 0);
	assert_int_equal(utime(path, &(struct utimbuf){ 0, SCENE_START_NS / NS_PER_SECOND - 1 }), 0);
	ticks_in(scene, (struct frame){ path, "work", 1, .line = 9 }, NULL, 50);
	ticks_in(scene, (struct frame){ path, "work", 1, .line = 2 }, NULL, 30);
	ticks_in(scene, (struct frame){ path, "work", .start = 1 }, NULL, 20);
	save(scene, "work");
	return path;
}

static void assert_shown(const char *pattern)
{
	if (!g_regex_match_simple(pattern, out, 0, 0))
		fail_msg("expected /%s/ in:\n%s", pattern, out);
}

static void source_is_shown(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree char *path = save_script(scene);

	succeeds("report work --by line");
	assert_shown("work\\.py:9 +work +work\\.py +nine\n");
	assert_contains(err, "20% of ticks have no line. In scripts, the runtime kept no exact one");
	assert_lacks(err, "-g");
	succeeds("annotate work");
	assert_contains(out, "No line is given for 20 ticks");
	assert_shown(
		"work\\.py\n +1  one\n +30 +30\\.0% +2  two\n +3  three\n +4  four\n +\\.\\.\\.\n +7  seven\n"
		" +8  eight\n +50 +50\\.0% +9  nine\n +10  ten\n +20 +20\\.0% +\\(no line\\)\n$");
	assert_int_equal(utime(path, NULL), 0);
	succeeds("report work --by line");
	assert_lacks(out, "nine");
	assert_contains(err, "work.py is not shown, because it was changed");
}

static void a_host_s_file_does_not_stand_in_for_a_container_s(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_thread thread = *profile_thread(scene->profile, scene->next.thread);
	struct profile_cgroup cgroup = { scene_string(scene, "/gone"),
					 .container = scene_string(scene, "0123456789abcdef") };

	thread.cgroup = profile_add_cgroup(scene->profile, &cgroup);
	scene->next.thread = profile_add_thread(scene->profile, &thread);
	g_free(save_script(scene));
	succeeds("annotate work");
	assert_lacks(out, "nine");
	assert_contains(out, "work.py is not shown, because it is in a container that has ended");
	succeeds("report work --by line --source-dir .");
	assert_contains(out, "nine");
}

static void a_built_in_function_counts_for_its_caller_s_line(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id caller = call(scene, scene_stack(scene, "main"),
				 (struct frame){ "/a.rb", "work", 1, .line = 2 }, NULL);
	profile_id built_in = scene_function(
		scene,
		profile_add_library(scene->profile, &(struct profile_library){ scene_string(scene, "[vm]"),
									       .kind = CODE_JIT }),
		"sort", 0);

	scene_ticks_at(scene, scene_call(scene, caller, built_in), 50);
	save(scene, "built-in");
	assert_rows("report built-in --by symbol --no-native --format json", "sort [vm]:0=50,");
	assert_rows("report built-in --by line --no-native --format json", "/a.rb:2 a.rb:2=50,");
	succeeds("report built-in --by line");
	assert_contains(err, "With --no-native");
	assert_lacks(err, "JVM");
	succeeds("annotate built-in");
	assert_contains(out, "It is built into its runtime");
}

static void a_wide_cell_does_not_touch_the_next(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree char *folder = g_strnfill(80, 'x'), *path = g_strconcat("/", folder, "/a.py", NULL);

	ticks_in(scene, (struct frame){ path, "work", 1, .line = 2 }, NULL, 1);
	save(scene, "wide");
	succeeds("report wide --by line --full-names");
	assert_shown("/a\\.py:2 +work");
}

/* Each tick is in an unnamed function of @library, under a script or with its runtime's frames missing. */
static void report_unnamed(const char *library, bool is_read)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id caller = scene_stack(scene, "main");
	profile_id file = library ? scene_library(scene, library, "ab", CODE_NATIVE) : scene->app;

	if (is_read)
		caller = call(scene, caller, (struct frame){ "/a.pl", "work", 1, .line = 2 }, NULL);
	scene->next.lacks_runtime_frames = !is_read;
	scene_ticks_at(scene, scene_call(scene, caller, scene_function(scene, file, NULL, 0x100)), 50);
	save(scene, "unnamed");
	succeeds("report unnamed");
}

static void only_native_code_is_sent_for_debug_symbols(G_GNUC_UNUSED void **state)
{
	report_unnamed(NULL, true);
	assert_contains(err, "in app. `report --by function` counts them for their Perl callers.\n");
	assert_lacks(err, "install");
	succeeds("report unnamed --by line");
	assert_contains(err, "100% of ticks have no line. With --no-native");
	assert_lacks(err, "install");
	fails("inspect unnamed --symbol work", EXIT_FAILURE, "With --no-native it has those");
	succeeds("annotate unnamed --symbol work");
	assert_contains(out, "      50  100.0%  a.pl:2\n      50  100.0%    > app+0x100  in app\n");
	report_unnamed(NULL, false);
	assert_contains(err, "Debug symbols would name only its native functions.");
	assert_lacks(err, "install");
	report_unnamed("/lib/extension.so", true);
	assert_contains(err, "chiefly in extension.so.");
	assert_contains(err, "To name them, install its debug symbols");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_is_one_row_in_all_tiers),
		cmocka_unit_test(an_inlined_method_joins_the_one_of_its_name),
		cmocka_unit_test(namesakes_are_told_apart),
		cmocka_unit_test(diff_follows_moved_lines),
		cmocka_unit_test(diff_keeps_files_of_one_name_apart),
		cmocka_unit_test(diff_pairs_an_inlined_function_with_itself),
		cmocka_unit_test(source_is_shown),
		cmocka_unit_test(a_host_s_file_does_not_stand_in_for_a_container_s),
		cmocka_unit_test(a_built_in_function_counts_for_its_caller_s_line),
		cmocka_unit_test(a_wide_cell_does_not_touch_the_next),
		cmocka_unit_test(only_native_code_is_sent_for_debug_symbols),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
