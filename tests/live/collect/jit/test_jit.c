/* Perf maps and jitdumps, from a JIT whose every frame has a known right name. */
#include <signal.h>
#include <string.h>

#include "live/support/generated.h"

#define ANY_TO(frame) "(.+;)?" frame

static pid_t record_jit(const char *unwind, const char *preparation, const char *scenario,
			unsigned int number)
{
	return record_runtime(unwind, preparation, text("jit %s %u %u", scenario, test_ms(), number));
}

/* Code that is called @name ran for long under @scenario, and never had another name. */
static void assert_named(const struct stacks *stacks, const char *scenario, const char *name,
			 bool may_lack_name)
{
	assert_chain(stacks, text("in_%s", name),
		     text(MAIN ";%s;enter;(" JIT("%s") "%s);in_%s(;hot)?", scenario, name,
			  may_lack_name ? "|" UNNAMED_JIT : "", name));
	assert_ticks(stacks, text(ANY_TO(JIT("%s")) ANY_CALLEES, name), enough_ticks());
}

static void assert_loop_is(const char *frame)
{
	const struct stacks *stacks = read_stacks("");

	assert_ticks(stacks, text(ANY_TO("%s"), frame), enough_ticks());
	assert_int_equal(ticks_of_chain(stacks, text(ANY_TO("%s"), frame)),
			 ticks_of_chain(stacks, ANY_TO(JIT("[^;]+"))));
}

TEST(redefined_code_keeps_each_name)
{
	record_jit(variant, "", "redefine", 0);

	const struct stacks *stacks = read_stacks("");

	assert_named(stacks, "redefine", "first", true);
	assert_named(stacks, "redefine", "second", true);
}

TEST(code_without_a_map_is_one_row_and_a_hint)
{
	pid_t pid = record_jit("auto", "", "unlisted", 0);

	assert_chain(read_stacks(""), UNNAMED_JIT, MAIN ";unlisted;enter;" UNNAMED_JIT);
	assert_true(json_count(report_row("symbol", "[unknown]"), "self") >= enough_ticks());
	assert_matches(full_report(),
		       text("unnamed.* JIT code. Have its runtime write /tmp/perf-%d.map", pid));
}

TEST(late_map_names_only_its_own_process)
{
	record_runtime("auto", text("jit unlisted %u; touch go", test_ms()), text("jit late %u", test_ms()));

	const struct stacks *stacks = read_stacks("");

	assert_chain(stacks, JIT("loop"), MAIN ";late;unlisted;enter;" JIT("loop"));
	assert_chain(stacks, UNNAMED_JIT, MAIN ";unlisted;enter;" UNNAMED_JIT);
}

TEST(map_from_before_the_exec_is_ignored)
{
	record_jit("auto", "", "stale", g_str_equal(variant, "just-before"));
	assert_loop_is(UNNAMED_JIT);
	assert_matches(full_report(), "map is older than the process");
}

TEST(old_lines_are_ignored_although_the_new_program_has_added_to_them)
{
	record_jit("auto", "", "inherited", 0);
	assert_loop_is(UNNAMED_JIT);
	assert_matches(full_report(), "begun by an earlier process or program.*Remove that file");
}

TEST(a_line_that_comes_after_its_code_has_run_corrects_the_name)
{
	record_jit("auto", "", "buffers", 0);

	const struct stacks *stacks = read_stacks("");

	assert_named(stacks, "buffers", "first", true);
	assert_named(stacks, "buffers", "second", true);
}

TEST(code_that_is_never_announced_does_not_get_the_old_name)
{
	record_jit("auto", "", variant, g_str_equal(variant, "buffers"));

	const struct stacks *stacks = read_stacks("");

	assert_named(stacks, variant, "first", true);
	assert_chain(stacks, "in_second", text(MAIN ";%s;enter;" UNNAMED_JIT ";in_second(;hot)?", variant));
}

TEST(forked_child_keeps_its_parents_names)
{
	record_jit("auto", "", "forks", 0);
	assert_named(read_stacks(""), "forks", "first", false);
}

TEST(untrusted_map_is_refused)
{
	static const char *const cases[][3] = {
		{ "symlink", "touch real; ln -s $PWD/real $map", "is not a regular file" },
		{ "fifo", "mkfifo $map", "is not a regular file" },
		{ "foreign", "touch $map; chown " G_STRINGIFY(TEST_UID) " $map", "belongs to another user" },
		{ "linked", "touch $map.twin; ln $map.twin $map; mv $map.twin twin", "is a hard link" },
	};
	size_t i = 0;

	while (strcmp(cases[i][0], variant) != 0)
		i++;
	record_jit("auto", cases[i][1], "listed", 0);
	assert_loop_is(UNNAMED_JIT);
	assert_matches(full_report(), cases[i][2]);
}

TEST(ordinary_users_map_is_read)
{
	record_runtime("auto", g_str_equal(variant, "roots") ? "touch $map; chmod 666 $map" : "",
		       text("setpriv --reuid %d --regid %d --clear-groups %s listed %u", TEST_UID, TEST_GID,
			    place("jit", "jit"), test_ms()));
	assert_loop_is(JIT("loop"));
}

static struct child *watch(const char *name)
{
	return start_recorder(text("sysprof record -q -F %u --comm %s", test_hz(), name));
}

static void release(struct child *recorder)
{
	kill(recorder->pid, SIGCONT);
	stop_recorder(recorder);
}

TEST(map_is_read_after_its_container_has_gone)
{
	const char *name = unique_name("jit"), *program = place("jit", name);
	struct child *recorder = watch(name);
	struct child *container = start(text("unshare --mount --pid --kill-child "
					     "sh -ec 'mount -t tmpfs none /tmp; exec %s late %u'",
					     program, test_ms()));

	wait_for_file("spun", container);
	hold(recorder);
	write_file("go", "");
	succeed(container);
	release(recorder);
	assert_loop_is(JIT("loop"));
}

TEST(map_of_a_process_that_was_never_seen_alive)
{
	const char *name = unique_name("jit"), *program = place("jit", name);
	struct child *recorder = watch(name);

	hold(recorder);

	struct child *workload = start(text("%s listed %u", program, test_ms()));

	claim_perf_map(workload->pid);
	succeed(workload);
	release(recorder);
	assert_loop_is(JIT("loop"));
}

TEST(jitdump_names_follow_the_code)
{
	record_jit(variant, "", "dump", 0);

	const struct stacks *stacks = read_stacks("");

	assert_named(stacks, "dump", "first", false);
	assert_named(stacks, "dump", "second", false);
	assert_false(matches(full_report(), "jitdump"));
}

TEST(jitdump_on_another_clock_is_read_in_order)
{
	record_jit("auto", "", "dump", 1);

	const struct stacks *stacks = read_stacks("");

	assert_named(stacks, "dump", "first", true);
	assert_named(stacks, "dump", "second", true);
	assert_matches(full_report(), "read in file order");
}

LIVE_TESTS(BOTH_UNWINDERS(redefined_code_keeps_each_name), CASE(code_without_a_map_is_one_row_and_a_hint),
	   CASE(late_map_names_only_its_own_process),
	   VARIANT(map_from_before_the_exec_is_ignored, "long-before"),
	   VARIANT(map_from_before_the_exec_is_ignored, "just-before"),
	   CASE(old_lines_are_ignored_although_the_new_program_has_added_to_them),
	   CASE(a_line_that_comes_after_its_code_has_run_corrects_the_name),
	   VARIANT(code_that_is_never_announced_does_not_get_the_old_name, "buffers"),
	   VARIANT(code_that_is_never_announced_does_not_get_the_old_name, "unflushed"),
	   CASE(forked_child_keeps_its_parents_names), VARIANT(untrusted_map_is_refused, "symlink"),
	   VARIANT(untrusted_map_is_refused, "fifo"), VARIANT(untrusted_map_is_refused, "foreign"),
	   VARIANT(untrusted_map_is_refused, "linked"), VARIANT(ordinary_users_map_is_read, "own"),
	   VARIANT(ordinary_users_map_is_read, "roots"), CASE(map_is_read_after_its_container_has_gone),
	   CASE(map_of_a_process_that_was_never_seen_alive), BOTH_UNWINDERS(jitdump_names_follow_the_code),
	   CASE(jitdump_on_another_clock_is_read_in_order))
