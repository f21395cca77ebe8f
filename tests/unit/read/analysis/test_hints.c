#include "read/analysis/hints.h"
#include "unit/support/scene.h"

/* There must be @count hints, with @part among them. */
static void assert_hints(const struct scene *scene, unsigned int count, const char *part)
{
	g_autoptr(GPtrArray) hints = hints_find(scene->profile, scene->tally);

	g_ptr_array_add(hints, NULL);

	g_autofree char *text = g_strjoinv("\n", (char **)hints->pdata);

	assert_contains(text, part);
	assert_int_equal(hints->len - 1, count);
}

static void stopped_ticks(struct scene *scene, const char *frames, enum stop_reason stop, unsigned int ticks)
{
	scene->next.stop = stop;
	scene_ticks(scene, frames, ticks);
	scene->next.stop = STOP_ROOT;
}

static void an_empty_recording_says_so(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	assert_hints(scene, 1, "No ticks were recorded");
	tally_skip(scene->tally, &scene->next);
	assert_hints(scene, 1, "No tick passes the filters (1 left out)");
}

/* A run of 10 s, in which @target got @ticks and the CPUs were idle for @idle_ticks. */
static void assert_idle_hint(const char *target, unsigned int ticks, uint64_t idle_ticks, const char *hint)
{
	g_autoptr(Scene) scene = scene_create();

	((struct profile_run *)profile_run(scene->profile, scene->run))->target = scene_string(scene, target);
	scene_count(scene, COUNTER_IDLE, idle_ticks);
	scene_ticks(scene, "main", ticks);
	assert_hints(scene, *hint != '\0', hint);
}

static void an_idle_target_is_pointed_to_the_wall_clock(G_GNUC_UNUSED void **state)
{
	assert_idle_hint("pid 100", 200, 1800, "mostly idle: it used 20.0% of one CPU. Record with --wall");
	assert_idle_hint("pid 100", 9, 0, "mostly idle, or the CPUs were too busy");
	assert_idle_hint("pid 100", 200, 0, "");
	assert_idle_hint("pid 100", 600, 1400, "");
	assert_idle_hint("the whole machine", 9, 1991, "");
}

static void one_percent_and_no_unwinding_need_no_hint(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	stopped_ticks(scene, "hot", STOP_NOT_UNWOUND, 990);
	scene_ticks(scene, "main;?", 10);
	assert_hints(scene, 0, "");
	scene_ticks(scene, "main;?", 1);
	assert_hints(scene, 1,
		     "app (100): 1% of ticks are unnamed, chiefly in app. Install its debug symbols");
}

static void a_brief_process_is_explained_or_counted(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;?", 2);
	assert_hints(scene, 1, "app (100): 100% of ticks are unnamed");
	scene_switch(scene, "sound", 5);
	scene_ticks(scene, "main", 1000);
	assert_hints(scene, 1,
		     "2 ticks without a name or callers are in 1 process. `sysprof report --hints`");
}

static void namesakes_share_only_a_cause(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main", 10000);
	for (uint32_t pid = 201; pid <= 203; pid++) {
		scene_switch(scene, "app", pid);
		scene_ticks(scene, "main", 10);
		scene_ticks(scene, pid == 202 ? "main;j:?" : "main;?", 10);
	}
	assert_hints(scene, 2, "app x2: 50% of ticks are unnamed, chiefly in app");
	assert_hints(scene, 2, "app (202): 50% of ticks are unnamed JIT code");
}

static void one_line_gives_the_chief_cause_of_both_flaws(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_switch(scene, "node", 4410);
	scene_ticks(scene, "main;j:?", 30);
	assert_hints(scene, 1, "node (4410): 100% of ticks are unnamed JIT code. Have its runtime write");
	scene_ticks(scene, "main;?", 10);
	stopped_ticks(scene, "hot", STOP_NO_RULE, 10);
	stopped_ticks(scene, "hot", STOP_BUFFER_FULL, 50);
	assert_hints(scene, 1,
		     "node (4410): 40% of ticks are unnamed, chiefly in JIT code. Have its runtime write a "
		     "perf map or a jitdump. 60% "
		     "of stacks are truncated: a CPU's buffer was full. Record at a lower rate with -F.");
}

static void every_stop_reason_has_advice(G_GNUC_UNUSED void **state)
{
	for (enum stop_reason stop = STOP_DEPTH_LIMIT; stop <= STOP_REASON_COUNT; stop++) {
		g_autoptr(Scene) scene = scene_create();

		stopped_ticks(scene, "hot;k:read", stop, 50);
		if (stop != STOP_NOT_UNWOUND)
			assert_hints(scene, 1,
				     stop == STOP_NO_RULE ? "they stop in app"
							  : "100% of stacks are truncated: ");
	}
}

static void a_problem_is_quoted_and_notes_explain_only_their_flaw(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_library library = { .name = scene_string(scene, "libx.so"),
					   .kind = CODE_NATIVE,
					   .problem = scene_string(scene, "it is gone") };
	profile_id before_renaming = scene_switch(scene, "old", 9);

	scene_switch(scene, "new", 9);
	scene_ticks_at(
		scene,
		scene_call(scene, 0,
			   scene_function(scene, profile_add_library(scene->profile, &library), NULL, 0)),
		50);
	assert_hints(scene, 1, "new (9): 100% of ticks are unnamed, chiefly in libx.so: it is gone.");
	profile_add_note(scene->profile, &(struct profile_note){ scene->run, before_renaming,
								 scene_string(scene, "Do this."), 0 });
	assert_hints(scene, 1, "new (9): 100% of ticks are unnamed, chiefly in libx.so: it is gone.");
	stopped_ticks(scene, "hot", STOP_NO_RULE, 50);
	profile_add_note(scene->profile, &(struct profile_note){ scene->run, before_renaming,
								 scene_string(scene, "And that."), 0 });
	assert_hints(scene, 1, "libx.so: it is gone. 50% of stacks are truncated. Do this. And that.");
}

static void symbolize_is_not_advised_without_a_build_id(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id library = scene_library(scene, "/lib/libx.so", NULL, CODE_NATIVE);

	scene_ticks_at(scene, scene_call(scene, 0, scene_function(scene, library, NULL, 0)), 50);
	assert_hints(scene, 1, "has no build id, so if it is stripped, record an unstripped build");
}

static void only_the_busiest_groups_are_named(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	for (int i = 0; i < 16; i++) {
		scene_switch(scene, (char[]){ 'a' + i / 2, 0 }, 200 + i);
		scene_ticks(scene, "?", 20 + i);
	}
	assert_hints(scene, 6, "h x2: 100%");
	assert_hints(scene, 6, "135 ticks without a name or callers are in 6 other processes");

	g_autoptr(GPtrArray) all = hints_find_all(scene->profile, scene->tally);

	assert_int_equal(all->len, 8);
	assert_contains(all->pdata[7], "a x2: 100%");
}

static void a_nameless_kernel_gets_one_line(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;k:?", 50);
	scene_switch(scene, "other", 2);
	scene_ticks(scene, "main;k:?", 50);
	assert_hints(scene, 1, "100% of ticks are unnamed kernel code");
	profile_add_note(scene->profile,
			 &(struct profile_note){ scene->run, 0, scene_string(scene, "Something else."), 0 });
	assert_hints(scene, 2, "100% of ticks are unnamed kernel code");
	profile_add_note(
		scene->profile,
		&(struct profile_note){ scene->run, 0, scene_string(scene, "/proc/kallsyms hides it."), 0 });
	assert_hints(scene, 2, "Something else.\n/proc/kallsyms hides it.");
}

static void losses_are_explained(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main", 970);
	scene_count(scene, COUNTER_TIMER_MISSED, 30);
	assert_hints(scene, 0, "");
	scene_count(scene, COUNTER_TIMER_MISSED, 40);
	assert_hints(scene, 1, "The timer missed 4%");
	scene_count(scene, COUNTER_LOST, 30);
	assert_hints(scene, 2, "30 ticks (3.0%)");
	profile_add_event(scene->profile, &(struct profile_event){ .run = scene->run, .period = 1 });
	assert_hints(scene, 2, "30 ticks (of all events together)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_recording_says_so),
		cmocka_unit_test(an_idle_target_is_pointed_to_the_wall_clock),
		cmocka_unit_test(one_percent_and_no_unwinding_need_no_hint),
		cmocka_unit_test(a_brief_process_is_explained_or_counted),
		cmocka_unit_test(namesakes_share_only_a_cause),
		cmocka_unit_test(one_line_gives_the_chief_cause_of_both_flaws),
		cmocka_unit_test(every_stop_reason_has_advice),
		cmocka_unit_test(a_problem_is_quoted_and_notes_explain_only_their_flaw),
		cmocka_unit_test(symbolize_is_not_advised_without_a_build_id),
		cmocka_unit_test(only_the_busiest_groups_are_named),
		cmocka_unit_test(a_nameless_kernel_gets_one_line),
		cmocka_unit_test(losses_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
