/* The agent's windows and its folder. */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/support/agent.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

#define QUICK "--window 200ms -F 499"
#define FOR_EVER "600000"

/* A spin under a name that no other process has. */
static struct child *start_spin(const char *name, const char *milliseconds)
{
	return start(text("%s %s", copy_here("tests/workloads/spin-bfd", name), milliseconds));
}

static uint64_t ticks_in(const char *arguments)
{
	return json_count(read_json(text("info %s", arguments)), "ticks");
}

static const char *iso_time(uint64_t ns)
{
	g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc((int64_t)(ns / NS_PER_SECOND));
	g_autofree char *start = g_date_time_format(second, "%FT%T");

	return text("%s.%06uZ", start, (unsigned int)(ns % NS_PER_SECOND / 1000));
}

/* Every period of every CPU is a tick of some kind. */
static void assert_all_periods_counted(const json_t *info)
{
	double periods = (double)json_count(info, "duration_ns") / NS_PER_SECOND * json_count(info, "hz") *
			 json_count(info, "cpus");
	uint64_t counted = json_count(info, "ticks") + counter(info, "idle") + json_count(info, "lost") +
			   counter(info, "timer_missed");

	assert_in_range(counted, periods * 0.9, periods * 1.01);
}

TEST(windows_have_each_tick_once)
{
	const char *name = unique_name("spin");
	struct child *agent = start_agent(QUICK);
	uint64_t ticks = 0, end = 0;

	succeed(start_spin(name, "700"));
	unlink(name);
	await_closed_windows(agent);
	assert_matches(stop_recorder(agent)->err, "^sysprof agent: sampling at 499 Hz[^\n]*\n$");

	char **windows = list_windows("windows");

	assert_in_range(g_strv_length(windows), 4, UINT32_MAX);
	for (char **window = windows; *window; window++) {
		json_t *info = read_json(text("info windows/%s", *window));
		uint64_t start = json_count(info, "start_ns");

		assert_true(json_is_true(json_object_get(info, "complete")));
		assert_int_equal(start, end ?: start);
		end = start + json_count(info, "duration_ns");
		assert_true(!window[1] || end % (200 * NS_PER_MS) == 0);
		assert_int_equal(
			ticks_in(text("windows --since %s --until %s", iso_time(start), iso_time(end + 999))),
			json_count(info, "ticks"));
		ticks += json_count(info, "ticks");
	}
	assert_int_equal(ticks, agent_metric("ticks_total"));
	assert_all_periods_counted(read_json("info windows"));
	assert_ticks(read_stacks(text("windows --comm %s", name)), SPIN, 250);
}

TEST(a_late_window_stands_alone)
{
	const char *name = unique_name("spin");
	struct child *agent = start_agent(QUICK " --host 'web 1/ü' --label env=prod");
	struct child *spin = start_spin(name, FOR_EVER);

	await_metric(agent, "windows_total", agent_metric("windows_total") + 4);
	kill(spin->pid, SIGKILL);
	unlink(name);
	stop_recorder(agent);

	char **windows = list_windows("windows");
	size_t last = g_strv_length(windows) - 1;

	while (last && ticks_in(text("windows/%s --comm %s", windows[last], name)) < 3)
		last--;
	assert_in_range(last, 1, UINT32_MAX);
	run(text("mv windows/%s profile.sysprof", windows[last]));
	assert_ticks(read_stacks(text("--comm %s --label env=prod", name)), SPIN, 1);
	assert_matches(run("sysprof report --by host")->out, " web 1/ü ");
	assert_matches(run("sysprof info")->out, "ran without --lines");
}

TEST(lines_when_asked)
{
	const char *name = unique_name("lines");
	struct child *agent = start_agent("--window 10 -F 499 --lines");

	run(text("%s planted 300", copy_here("tests/workloads/slow_line", name)));
	stop_recorder(agent);
	assert_matches(run(text("sysprof report windows --comm %s --by line", name))->out,
		       "slow_line\\.c:\\d+");
	assert_false(matches(run("sysprof info windows")->out, "ran without --lines"));
}

static const char *open_window_path(void)
{
	glob_t found;
	const char *path = glob("windows/.open-*", 0, NULL, &found) ? NULL : text("%s", found.gl_pathv[0]);

	globfree(&found);
	return path;
}

static off_t size_of(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) ? status.st_size : 0;
}

TEST(a_cut_window_is_recovered)
{
	const char *name = unique_name("spin");

	/* No window may end meanwhile. */
	for (unsigned int give_up = 0; time(NULL) % 3600 > 3540;)
		keep_waiting(&give_up, "the next hour");
	start_spin(name, FOR_EVER);

	struct child *agent = start_agent("--window 1h -F 99");

	/* The file grows a page at a time, and a kill between two would tear its only chunk. */
	for (unsigned int give_up = 0; size_of(open_window_path()) < 100 || !ticks_in(open_window_path());)
		keep_waiting(&give_up, "the first chunk");
	kill(agent->pid, SIGKILL);
	finish(agent);
	assert_null(*list_windows("windows"));

	uint64_t ticks = ticks_in(open_window_path());

	run(text("sh -c 'echo the start of a chunk that was never finished >>%s'", open_window_path()));
	write_file("windows/.open-1", "");
	assert_matches(stop_recorder(start_agent(""))->err, "recovered [0-9.]+ s of a window");
	assert_null(open_window_path());
	assert_int_equal(agent_metric("recovered_windows_total"), 1);

	const char *first = text("windows/%s", *list_windows("windows"));

	assert_true(json_is_true(json_object_get(read_json(text("info %s", first)), "complete")));
	assert_int_equal(ticks_in(first), ticks);
	assert_ticks(read_stacks(text("%s --comm %s", first, name)), SPIN, 5);
}

TEST(one_agent_a_folder)
{
	struct child *agent = start_agent(QUICK);

	assert_refused(start("sysprof agent --dir ./windows/"), "another agent is using");
	await_closed_windows(agent);
	stop_recorder(agent);
}

TEST(retention_takes_only_its_own_oldest)
{
	static const char ancient[] = "windows/20200101T000000.000Z_60.000s_web1.sysprof";
	off_t bytes = 0;

	run(text("sh -ec 'mkdir windows; touch -d 2020-01-01 windows/mine.sysprof; touch %s'", ancient));

	struct child *agent = start_agent("--window 100ms -F 99 --max-size 24K");

	assert_int_equal(access(ancient, F_OK), -1);
	await_metric(agent, "windows_total", 9);
	stop_recorder(agent);
	assert_int_equal(unlink("windows/mine.sysprof"), 0);

	char **windows = list_windows("windows");

	for (char **window = windows; *window; window++)
		bytes += size_of(text("windows/%s", *window));
	assert_in_range(bytes, 1, 24 << 10);
	assert_in_range(g_strv_length(windows), 1, agent_metric("windows_total") - 1);

	json_t *info = read_json("info windows");

	/* What is left runs without a hole up to the end. */
	assert_in_range((json_count(info, "start_ns") + json_count(info, "duration_ns")) / NS_PER_MS,
			agent_metric("last_window_timestamp_seconds") * 1000 - 1, UINT64_MAX);
}

TEST(readers_work_beside_it)
{
	static const char *const readers[] = {
		"report windows",
		"report windows --tree",
		"info windows",
		"export --format folded windows",
		"export --format html windows",
		"diff windows windows",
		"merge -o all.sysprof windows",
	};
	const char *name = unique_name("spin");
	struct child *agent =
		start_recorder(UNDER_SUDO "sysprof agent " AGENT_FILES " " QUICK " --max-size 200K");
	const char *sysprof = copy_here("sysprof", "sysprof");

	start_spin(name, FOR_EVER);
	await_metric(agent, "windows_total", 6);
	for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
		assert_false(
			matches(succeed(start_prepared(become_user, text("%s %s", sysprof, readers[i])))->err,
				"incomplete"));
	assert_matches(run(text("sysprof annotate windows --comm %s --symbol hot", name))->out, "\\bret");
	stop_recorder(agent);
}

static void unmount(void *path)
{
	umount2(path, MNT_DETACH);
}

/*
 * The agent deletes an open window that it could not finish, and a small window would fit in the block that
 * this frees. An open file keeps its blocks.
 */
static void fill_disk(struct child *agent)
{
	suspend(agent);

	const char *window = open_window_path();

	if (window)
		close_when_test_ends(open(window, O_RDONLY | O_CLOEXEC));
	finish(start("cp /dev/zero windows/filler"));
	kill(agent->pid, SIGCONT);
}

TEST(a_full_disk_is_outlived)
{
	require(!mkdir("windows", 0700) && !unshare(CLONE_NEWNS) &&
			!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
			!mount("small", "windows", "tmpfs", 0, "size=2m"),
		"cannot mount a small disk: %s", g_strerror(errno));
	until_test_ends("windows", unmount);
	start_spin(unique_name("spin"), FOR_EVER);

	struct child *agent = start_agent(QUICK);

	await_metric(agent, "windows_total", 1);
	fill_disk(agent);
	await_metric(agent, "write_failures_total", 3);
	unlink("windows/filler");
	await_metric(agent, "windows_total", agent_metric("windows_total") + 2);
	assert_matches(stop_recorder(agent)->err,
		       "^.*\n.*No space left on device.*\n(.*recovered.*\n)?.*writing windows again\n$");
	assert_null(open_window_path());
	assert_true(agent_metric("unsaved_ticks_total") > 0);
	assert_int_equal(ticks_in("windows"),
			 agent_metric("ticks_total") - agent_metric("unsaved_ticks_total"));
}

TEST(settings_from_a_file)
{
	write_file("agent.conf", "\xef\xbb\xbf# As Notepad saves it\r\n\r\n"
				 "dir=elsewhere\r\n"
				 "\twindow = 100ms   # short\r\n"
				 "label = \"team=a # b\"\r\n"
				 "label = env=prod\r\n"
				 "quiet = Yes\r\n"
				 "host = web1");

	struct child *agent = start_agent("--config agent.conf --host web2");

	await_metric(agent, "windows_total", 1);
	assert_string_equal(stop_recorder(agent)->err, "");
	assert_matches(run("sysprof info windows")->out, "(?s)host +web2\n.*env=prod.*team=a # b\n");
	assert_int_equal(access("elsewhere", F_OK), -1);
}

TEST(faults_in_a_file_name_their_line)
{
	static const char *const faults[][2] = {
		{ "max_size = 1G", "unknown key 'max_size'" },
		{ "win = 5", "unknown key 'win'" },
		{ "config = other.conf", "unknown key 'config'" },
		{ "check = yes", "unknown key 'check'" },
		{ "window: 5", "write KEY = VALUE" },
		{ "window = soon", "--window takes a time" },
		{ "window = 2h", "from 100ms to 1h" },
		{ "max-size = 1,5G", "such as 500M" },
		{ "lines = 2", "yes or no" },
		{ "host = \"web1", "one pair of quotes" },
		{ "host = \u201cweb1\u201d", "curly quote" },
		{ "host = caf\xe9", "not UTF-8" },
		{ "host =", "needs a value" },
		{ "label = env", "a label is KEY=VALUE" },
		{ "clickhouse = ch1:8123", "--clickhouse" },
		{ "clickhouse-credentials = agent:hunter2", "the name of a file that holds them \\(see" },
		{ "pyroscope-credentials = Bearer hunter2", "the name of a file that holds them \\(see" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
		write_file("agent.conf", text("dir = windows\n\n%s\nfreq = 19\n", faults[i][0]));
		assert_int_equal(assert_refused(start("sysprof agent --config agent.conf"),
						text("agent.conf, line 3: .*%s", faults[i][1]))
					 ->status,
				 2);
	}
	assert_refused(start("sysprof agent --config /dev/zero"), "limit of 64 KiB");
	assert_refused(start("sysprof agent --config absent"), "cannot read absent");
	assert_refused(start("sysprof agent --conf agent.conf --dir windows"), "spell it out");
	assert_refused(start("sysprof agent --dir windows --textfile /dev/null"), "not a regular file");
}

TEST(windows_out_of_range_are_not_opened)
{
	struct child *agent = start_agent(QUICK);

	await_metric(agent, "windows_total", 2);
	stop_recorder(agent);

	json_t *info = read_json("info windows");
	uint64_t start_ns = json_count(info, "start_ns"), ticks = json_count(info, "ticks");
	g_autoptr(GDateTime) began = g_date_time_new_from_unix_local((int64_t)(start_ns / NS_PER_SECOND));
	g_autofree char *minute = g_date_time_format(began, "%H:%M");

	write_file("windows/20200101T000000.000Z_60.000s_web1.sysprof", "\x89 damaged");
	assert_refused(start("sysprof info windows --strict"), "20200101T");
	assert_int_equal(ticks_in(text("windows --strict --since %s", minute)), ticks);
	assert_int_equal(ticks_in("windows --strict --since +61"), ticks);
	assert_refused(start("sysprof info windows --strict --since +59"), "20200101T");

	/* A file of another name is always read. */
	run(text("mv windows/%s windows/renamed.sysprof", list_windows("windows")[1]));
	assert_int_equal(ticks_in(text("windows --since %s", iso_time(start_ns))), ticks);
}

LIVE_TESTS(CASE(faults_in_a_file_name_their_line), CASE(windows_out_of_range_are_not_opened),
	   CASE(windows_have_each_tick_once), CASE(a_late_window_stands_alone), CASE(lines_when_asked),
	   CASE(a_cut_window_is_recovered), CASE(one_agent_a_folder),
	   CASE(retention_takes_only_its_own_oldest), CASE(readers_work_beside_it),
	   CASE(a_full_disk_is_outlived), CASE(settings_from_a_file))
