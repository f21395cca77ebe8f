/* What must not cost the agent a window: a wrong clock, a passing error, a full disk, the loss of its folder.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/support/agent.h"
#include "live/support/mounts.h"
#include "live/support/sampler.h"

#define OF_PYROSCOPE(name) name "{backend=\"pyroscope\"}"
#define FOR_A_FULL_DISK "deleted_windows_total{cause=\"full_disk\"}"
#define LAST_WINDOW "last_window_timestamp_seconds"
#define EIGHT_DAYS "691200"

/* The setting is replaced at once, since the agent reads it all the time. See tests/agent/faults.c. */
static void set(const char *name, const char *value)
{
	require(g_file_set_contents(name, value, -1, NULL), "cannot write %s", name);
}

static struct child *start_faulty_agent(const char *options)
{
	unlink("health.prom");
	return start_recorder(text("env LD_PRELOAD='%s' sysprof agent " AGENT_FILES
				   " -F 199 --window 100ms %s",
				   built("tests/agent/faults.so"), options));
}

static void await_more(struct child *agent, const char *metric, unsigned int count)
{
	await_metric(agent, metric, agent_metric(metric) + count);
}

static bool exists(const char *folder, const char *name)
{
	return !access(text("%s/%s", folder, name), F_OK);
}

static void assert_all_exist(const char *folder, char **names)
{
	assert_non_null(*names);
	for (; *names; names++)
		require(exists(folder, *names), "%s is not in %s", *names, folder);
}

static void assert_no_tick_is_missing(void)
{
	assert_int_equal(agent_metric("write_failures_total"), 0);
	assert_int_equal(agent_metric("unsaved_ticks_total"), 0);
}

TEST(a_clock_step_deletes_nothing)
{
	const char *options = *variant == 'u' ? text("--pyroscope %s", dead_url()) : "";
	struct child *agent = start_faulty_agent(options);

	await_metric(agent, "windows_total", 2);

	char **before = list_windows("windows");

	set("clock", EIGHT_DAYS);
	await_more(agent, "windows_total", 3);
	set("clock", "-" EIGHT_DAYS);
	await_more(agent, "windows_total", 3);
	assert_matches(stop_recorder(agent)->err,
		       "(?s)clock went forward by " EIGHT_DAYS " s.*clock went back");
	assert_all_exist("windows", before);
	assert_int_equal(g_strv_length(list_windows("windows")), agent_metric("windows_total"));

	before = list_windows("windows");
	set("clock", "315360000");
	agent = start_faulty_agent(options);
	await_metric(agent, "windows_total", 2);
	stop_recorder(agent);
	assert_all_exist("windows", before);
}

TEST(a_window_that_cannot_be_read_is_tried_again)
{
	static const int codes[] = { EACCES, EMFILE, EIO };
	struct child *agent = start_faulty_agent("");

	await_metric(agent, "windows_total", 2);
	stop_recorder(agent);

	const char *url = start_backend("up"), *first = *list_windows("windows");

	/* With long windows the backlog ends, however slow the machine is. */
	for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
		if (i)
			stop_recorder(agent);
		set("faults", text("fopen %d %s", codes[i], first));
		agent = start_faulty_agent(text("--window 1h --pyroscope %s", url));
		await_metric(agent, OF_PYROSCOPE("delivery_failures_total"), 1);
		assert_false(exists("windows/delivered/pyroscope", first));
		assert_non_null(*list_windows("windows/delivered/pyroscope"));
	}
	set("faults", "");
	for (unsigned int give_up = 0; !exists("windows/delivered/pyroscope", first);)
		keep_waiting(&give_up, "the delivery");
	assert_matches(stop_recorder(agent)->err, "will try again: .*Input/output error");
	assert_null(*list_windows("windows/refused/pyroscope"));
}

TEST(a_failed_write_is_made_up_for_before_the_window_ends)
{
	start("spin-bfd 600000");
	set("faults", text("pwrite %d /.open-", EIO));

	struct child *agent = start_faulty_agent("--window 1h");

	set("faults", "");
	stop_recorder(agent);
	assert_int_equal(json_count(read_json("info windows"), "ticks"), agent_metric("ticks_total"));
	assert_non_null(*list_windows("windows"));
}

TEST(the_alert_fires_while_nothing_is_saved)
{
	set("clock", EIGHT_DAYS);

	struct child *agent = start_faulty_agent("");

	await_metric(agent, "windows_total", 1);
	set("faults", text("pwrite %d /.open-", EIO));
	await_metric(agent, "write_failures_total", 1);

	double last = agent_metric(LAST_WINDOW);

	await_more(agent, "write_failures_total", 2);
	assert_true(agent_metric(LAST_WINDOW) < last + 0.05);
	/* A time from the future would keep the alert quiet. */
	set("clock", "0");
	await_more(agent, "write_failures_total", 3);
	last = agent_metric(LAST_WINDOW);
	assert_true(last < (double)clock_ns(CLOCK_REALTIME) / NS_PER_SECOND - 0.2);
	set("faults", "");
	await_metric(agent, LAST_WINDOW, last + 0.2);
	stop_recorder(agent);
}

TEST(a_small_disk_makes_room_for_new_windows)
{
	mount_privately("windows", "tmpfs", strstr(variant, "inodes") ? "nr_inodes=24" : "size=96k");

	struct child *agent = start_agent("--window 100ms");

	await_metric(agent, FOR_A_FULL_DISK, 4);
	assert_matches(stop_recorder(agent)->err, "its disk is full: deleted \\d+ window");
	assert_no_tick_is_missing();
	assert_int_equal(agent_metric("windows_total") - agent_metric(FOR_A_FULL_DISK),
			 g_strv_length(list_windows("windows")));
}

TEST(a_full_disk_gives_up_only_delivered_windows)
{
	mount_privately("windows", "tmpfs", "size=96k");
	start("spin-bfd 600000");

	struct child *agent = start_agent(text("--window 100ms -F 99 --pyroscope %s", start_backend("down")));

	await_metric(agent, "write_failures_total", 2);

	char **backlog = list_windows("windows");

	assert_int_equal(agent_metric(OF_PYROSCOPE("dropped_windows_total")), 0);
	plan_backend("up");
	await_metric(agent, OF_PYROSCOPE("delivered_windows_total"), g_strv_length(backlog) + 4);
	assert_true(agent_metric(FOR_A_FULL_DISK) > 0);
	kill(agent->pid, SIGTERM);
	assert_matches(finish(agent)->err, "(?s)No space left.*writing windows again");
	assert_int_equal(agent_metric(OF_PYROSCOPE("dropped_windows_total")), 0);
}

TEST(a_lost_folder_is_written_to_again)
{
	start("spin-bfd 600000");

	struct child *agent = start_agent(text("--window 100ms -F 199 --pyroscope %s", start_backend("up")));

	await_metric(agent, OF_PYROSCOPE("delivered_windows_total"), 1);
	suspend(agent);
	run(text("sh -ec '%s'", variant));
	kill(agent->pid, SIGCONT);
	for (unsigned int give_up = 0; !*list_windows("windows/delivered/pyroscope");)
		keep_waiting(&give_up, "a delivery from the new folder");
	assert_refused(start("sysprof agent --dir windows"), "another agent is using");
	await_more(agent, "windows_total", 8);
	stop_recorder(agent);
	assert_no_tick_is_missing();
	assert_int_equal(agent_metric(OF_PYROSCOPE("refused_windows_total")), 0);
	assert_int_equal(agent_metric("folder_windows"), g_strv_length(list_windows("windows")));
}

TEST(deliveries_outlive_the_current_folder)
{
	mkdir("home", 0700);
	start("spin-bfd 600000");

	struct child *agent =
		start_recorder(text("env -C home sysprof agent --dir windows --textfile '%s/health.prom' "
				    "--window 100ms -F 199 --pyroscope %s",
				    realpath(".", (char[PATH_MAX]){ 0 }), start_backend("up")));

	await_metric(agent, OF_PYROSCOPE("delivered_windows_total"), 1);
	suspend(agent);
	run("sh -ec 'mv home old; rm -r old; mkdir home'");
	kill(agent->pid, SIGCONT);
	for (unsigned int give_up = 0; g_strv_length(list_windows("home/windows/delivered/pyroscope")) < 3;)
		keep_waiting(&give_up, "deliveries from the new folder");
	stop_recorder(agent);
}

/* A service may write only in a mount of its folder, and that mount goes with the folder. */
TEST(a_folder_that_cannot_come_back_ends_the_agent)
{
	mount_privately("sandbox", "tmpfs", "");
	mount_privately("sandbox/windows", "tmpfs", "");
	assert_int_equal(mount(NULL, "sandbox", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL), 0);

	struct child *agent = start_agent("--window 100ms --dir sandbox/windows");

	assert_int_equal(umount2("sandbox/windows", MNT_DETACH), 0);
	assert_int_equal(finish(agent)->status, 1);
	assert_matches(agent->err, "stopping, because .*/sandbox/windows is gone");
}

TEST(open_windows_that_hold_nothing_are_logged_and_counted)
{
	mkdir("windows", 0700);
	write_file("windows/.open-1", "");
	write_file("windows/.open-2", "\x89SYSP");

	struct child *agent = start_agent("");

	assert_matches(stop_recorder(agent)->err, "discarded \\.open-1, .*\n.*\\.open-2 had 5 torn or "
						  "damaged bytes.*\n.*discarded \\.open-2, ");
	assert_int_equal(agent_metric("discarded_windows_total"), 2);
	assert_int_equal(agent_metric("damaged_bytes_total"), 5);
}

TEST(limits_need_units)
{
	write_file("agent.conf", "dir = windows\nmax-age = 90\n");
	assert_refused(start("sysprof agent --config agent.conf --check"),
		       "line 2: .*needs a unit: write 90d");
	assert_refused(start("sysprof agent --dir windows --max-age 365.5"), "needs a unit");
	assert_refused(start("sysprof agent --dir windows --max-age 3M"), "such as 12h or 30d");
	assert_refused(start("sysprof agent --dir windows --max-size 20000"), "needs a unit: write 20000M");
	run("sysprof agent --check --dir windows --max-age 90s --max-size 20000B");
	run("sysprof agent --check --dir windows --max-size 1000000000");
}

#define LOSS(name, command)                                                                                  \
	{                                                                                                    \
		"a_lost_folder_is_written_to_again/" name, a_lost_folder_is_written_to_again, NULL, NULL,    \
			command                                                                              \
	}

LIVE_TESTS(CASE(limits_need_units), VARIANT(a_clock_step_deletes_nothing, "undelivered"),
	   VARIANT(a_clock_step_deletes_nothing, "no_backend"),
	   CASE(a_window_that_cannot_be_read_is_tried_again),
	   CASE(a_failed_write_is_made_up_for_before_the_window_ends),
	   CASE(the_alert_fires_while_nothing_is_saved),
	   VARIANT(a_small_disk_makes_room_for_new_windows, "blocks"),
	   VARIANT(a_small_disk_makes_room_for_new_windows, "inodes"),
	   CASE(a_full_disk_gives_up_only_delivered_windows), LOSS("removed", "mv windows old; rm -r old"),
	   LOSS("replaced", "mv windows old; mkdir windows"),
	   LOSS("emptied", "mkdir old; mv windows/* windows/.[a-z]* old"),
	   CASE(deliveries_outlive_the_current_folder), CASE(a_folder_that_cannot_come_back_ends_the_agent),
	   CASE(open_windows_that_hold_nothing_are_logged_and_counted))
