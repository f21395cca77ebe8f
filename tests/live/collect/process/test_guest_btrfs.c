/* A mapping cannot tell apart the files of two btrfs snapshots. The tests' folders must be on btrfs. */
#include <signal.h>

#include "live/support/names.h"

/* The harness removes nothing that has another device number. */
static void remove_subvolume(void *name)
{
	run(text("rm -r %s", (const char *)name));
}

static void make_subvolume(const char *command, const char *name)
{
	run(text("btrfs subvolume %s %s", command, name));
	until_test_ends((void *)name, remove_subvolume);
}

/* Two roots whose /app has one inode number and one generation, and other contents. */
static void make_snapshots(void)
{
	make_subvolume("create", "hot");
	place("static-hot", "hot/app");
	shell("ln -s app hot/hot; ln -s app hot/bad");
	make_subvolume("snapshot hot", "bad");
	shell(text("cat %s >bad/app", built("tests/workloads/static-bad")));
	assert_string_equal(run("stat -c %i hot/app")->out, run("stat -c %i bad/app")->out);
}

TEST(snapshots_keep_their_own_names)
{
	make_snapshots();
	record("auto", text("sh -ec 'contain hot 1 /hot %u; contain bad 1 /bad %u'", test_ms(), test_ms()));
	assert_chain(stacks_of("hot"), "(hot|bad)", SPIN);
	assert_chain(stacks_of("bad"), "(hot|bad)", MAIN ";a;bad");
}

/* Returns the hints of a recorder that comes to the ticks of @first and @second when they have exited. */
static const char *record_late(const char *first, const char *second)
{
	struct child *a = start_stopped(text("contain %s stop 1 /hot %u stop", first, test_ms()));
	struct child *b = start_stopped(text("contain %s stop 1 /bad %u stop", second, test_ms()));
	struct child *recorder =
		start_recorder(text("sysprof record -F %u -p %d,%d", test_hz(), a->pid, b->pid));

	hold(recorder);
	advance(a);
	advance(b);
	kill(recorder->pid, SIGCONT);
	return whole_hints(stop_recorder(recorder)->err);
}

TEST(exited_in_snapshots_that_differ)
{
	make_snapshots();
	assert_matches(record_late("hot", "bad"), "unnamed.*several subvolumes");
	assert_int_equal(ticks_under(stacks_of("hot"), "bad"), 0);
	assert_int_equal(ticks_under(stacks_of("bad"), "hot"), 0);
}

TEST(exited_in_snapshots_that_agree)
{
	make_snapshots();
	make_subvolume("snapshot hot", "same");
	record_late("hot", "same");
	assert_chain(stacks_of("hot"), "hot", SPIN);
	assert_chain(stacks_of("bad"), "hot", SPIN);
}

LIVE_TESTS(CASE(snapshots_keep_their_own_names), CASE(exited_in_snapshots_that_differ),
	   CASE(exited_in_snapshots_that_agree))
