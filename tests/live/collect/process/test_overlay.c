/*
 * Programs and libraries on overlayfs, whose files each kernel reports in its own way. Every mount is made in
 * a private mount namespace.
 */
#include <signal.h>

#include "live/support/names.h"

#define HINT_OF_CHANGE "% of ticks are unnamed.*(changed|overwritten)"

/* Commands that mount an overlay of lower/ at root/. A variant that starts with "one_" has one file system.
 */
static const char *mount_overlay(const char *variant)
{
	const char *options = strstr(variant, "xino")       ? "xino=on"
			      : strstr(variant, "metacopy") ? "xino=off,metacopy=on"
							    : "xino=off";
	/* Outside a guest the test's own folder may be on overlayfs, which cannot be an upper layer. */
	const char *upper = emulated() ? ":" : "mount -t tmpfs none top";
	const char *lower = g_str_has_prefix(variant, "one_") ? ":" : "mount -t tmpfs none top/lower";

	return text("mkdir top root; %s; mkdir top/lower top/upper top/work; %s; cp -a lower top/; "
		    "mount -t overlay -o lowerdir=top/lower,upperdir=top/upper,workdir=top/work,%s none root",
		    upper, lower, options);
}

/* Starts @script where the overlay is mounted, and returns when it has stopped itself. */
static struct child *start_on_overlay(const char *variant, const char *script)
{
	return start_stopped(text("unshare --mount sh -ec '%s; %s'", mount_overlay(variant), script));
}

/* The folder of @child as it sees it, with its mounts. */
static const char *folder_of(const struct child *child)
{
	return text("/proc/%d/cwd", child->pid);
}

/* Returns the recorder's hints. If @late, it comes to the ticks only when @child has stopped again. */
static const char *record_next_step(struct child *child, bool late)
{
	struct child *recorder = attach(child);

	hold(recorder);
	if (!late)
		kill(recorder->pid, SIGCONT);
	advance(child);
	kill(recorder->pid, SIGCONT);
	return whole_hints(stop_recorder(recorder)->err);
}

/* One program is in the lower layer, one has been copied up, and one is in the upper layer alone. */
static void check_each_layer(const char *variant, bool late)
{
	unsigned int ms = test_ms() / 4;
	const char *script = text("chmod 711 root/copied; cp root/low root/high; "
				  "exec contain root stop 1 /low %u 1 /copied %u 1 /high %u stop",
				  ms, ms, ms);

	run("mkdir lower");
	place("static-hot", "lower/low");
	place("static-hot", "lower/copied");

	const char *hints = record_next_step(start_on_overlay(variant, script), late);

	assert_ticks(stacks_of("low"), SPIN, enough_ticks() / 4);
	assert_ticks(stacks_of("high"), SPIN, enough_ticks() / 4);
	/* A kernel may give no path for it, and on tmpfs it cannot be opened by number. */
	if (emulated() || !late || !matches(hints, "copied \\(\\d+\\).*overlayfs has copied up"))
		assert_ticks(stacks_of("copied"), SPIN, enough_ticks() / 4);
}

TEST(started_during_the_recording)
{
	check_each_layer(variant, false);
}

TEST(exited_before_it_was_opened)
{
	check_each_layer(variant, true);
}

/* The overlay is not the process's root, so a path inside a layer is not the path of the file. */
TEST(mounted_below_the_root)
{
	g_autofree char *here = g_get_current_dir();
	bool is_part = strstr(variant, "part");
	const char *path = is_part ? "a part/app" : "root/bin/app";
	const char *script =
		text("%s; kill -STOP $$; \"./%s\" %u; kill -STOP $$",
		     is_part ? "mount --bind root/bin \"a part\"; umount root" : ":", path, test_ms());

	run("mkdir -p lower/bin 'a part'");
	place("static-hot", "lower/bin/app");
	record_next_step(start_on_overlay("two", script), strstr(variant, "exited"));
	assert_chain(stacks_of("app"), "hot", SPIN);
	assert_string_equal(json_text(report_row("library", "app"), "path"), text("%s/%s", here, path));
}

/* As in reproducible builds, neither size nor date tells the twins apart. */
static void place_twins(const char *hot, const char *bad)
{
	run("mkdir lower");
	place(hot, "lower/app");
	place(bad, "new");
	shell("truncate -s 1M lower/app new; touch -t 200101010000 lower/app new");
}

/* Busybox's cp would remove the file first. */
static const char *replacement(const char *variant)
{
	return strstr(variant, "overwritten") ? "cat new >root/app; touch -r new root/app"
					      : "cp -p new root/next; mv root/next root/app";
}

TEST(replaced_after_its_exit)
{
	place_twins("static-hot", "static-bad");

	const char *script =
		text("kill -STOP $$; root/app %u; %s; kill -STOP $$", test_ms(), replacement(variant));
	const char *hints = record_next_step(start_on_overlay(variant, script), true);

	/* The lower file is still there, and some kernels report enough to find it. */
	if (!matches(hints, "app \\(\\d+\\): \\d+% of ticks are unnamed.*(gone|changed)"))
		assert_chain(stacks_of("app"), "hot", SPIN);
	assert_int_equal(ticks_under(read_stacks(""), "bad"), 0);
	assert_ticks(stacks_of("app"), ".*", enough_ticks());
}

/* Each layer is a new tmpfs, in which inode numbers count up. The upper one is made to catch up. */
TEST(equal_inode_numbers_in_two_layers)
{
	run("mkdir lower");
	place("static-hot", "old");
	place("static-bad", "new");
	shell("ln -s root/app first; ln -s root/app second");
	write_file("script",
		   text("mkdir top root; mount -t tmpfs none lower; mount -t tmpfs none top; mkdir top/upper "
			"top/work\n"
			"for i in $(seq 15); do : >lower/$i; done; cp -p old lower/app\n"
			"mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work,xino=off "
			"none root\n"
			"until : >root/next; [ $(stat -c %%i root/next) = $(stat -c %%i root/app) ]; do\n"
			"	[ $(stat -c %%i root/next) -lt 99 ]; rm root/next\n"
			"done\n"
			"cat new >root/next; chmod +x root/next; touch -r old root/next\n"
			"./first %u; mv root/next root/app; ./second %u\n",
			test_ms(), test_ms()));
	record("auto", "unshare --mount sh -e script");
	assert_chain(stacks_of("first"), "(hot|bad)", SPIN);
	assert_chain(stacks_of("second"), "(hot|bad)", MAIN ";a;bad");
}

static struct child *start_with_library(const char *variant)
{
	place_twins("hot.so", "bad.so");
	return start_on_overlay(variant, text("exec twin-hot load root/app stop %u stop", test_ms()));
}

/* The process goes on running the lower file, though every path to it now leads to the copy. */
TEST(library_overwritten_before_the_recording)
{
	struct child *old = start_with_library(variant);
	const char *folder = folder_of(old);

	shell(text("cd %s; %s", folder, replacement("overwritten")));

	/* This one opens the copy first, and has the right to its names. */
	struct child *new = start_stopped(
		text("%s load %s/root/app stop %u stop", place("twin-hot", "later"), folder, test_ms()));
	struct child *recorder =
		start_recorder(text("sysprof record -F %u -p %d,%d", test_hz(), old->pid, new->pid));

	advance(new);
	advance(old);
	assert_matches(whole_hints(stop_recorder(recorder)->err), "twin-hot \\(\\d+\\): \\d+" HINT_OF_CHANGE);
	assert_int_equal(ticks_under(stacks_of("twin-hot"), "bad"), 0);
	assert_ticks(stacks_of("twin-hot"), ".*", enough_ticks());
	assert_chain(stacks_of("later"), "bad", TWIN "bad");
}

TEST(library_copied_up_unchanged)
{
	struct child *app = start_with_library(variant);

	shell(text("chown %d %s/root/app", TEST_UID, folder_of(app)));
	record_next_step(app, false);
	assert_chain(stacks_of("twin-hot"), "hot", TWIN "hot");
}

#define ON_EACH_OVERLAY(test)                                                                                \
	VARIANT(test, "one_system"), VARIANT(test, "two"), VARIANT(test, "two_xino"),                        \
		VARIANT(test, "one_metacopy"), VARIANT(test, "two_metacopy")

LIVE_TESTS(VARIANT(started_during_the_recording, "one_system"),
	   VARIANT(started_during_the_recording, "two_xino"), ON_EACH_OVERLAY(exited_before_it_was_opened),
	   VARIANT(mounted_below_the_root, "alive"), VARIANT(mounted_below_the_root, "exited"),
	   VARIANT(mounted_below_the_root, "part_exited"),
	   VARIANT(replaced_after_its_exit, "one_overwritten"),
	   VARIANT(replaced_after_its_exit, "two_renamed_over"), CASE(equal_inode_numbers_in_two_layers),
	   VARIANT(library_overwritten_before_the_recording, "one_system"),
	   VARIANT(library_copied_up_unchanged, "one_system"))
