/* How `record` stops, what it prints, and what it leaves behind. */
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "live/support/sampler.h"
#include "live/support/stacks.h"

#define FIRST_SCREEN "(?s)Ticks per symbol:.* hot .*Ticks per library:.*Ticks per process:.*Stats:"

static struct child *start_endless_spin(void)
{
	return start("spin-bfd 600000");
}

static uint64_t cpu_ms(const struct child *child)
{
	clockid_t clock;
	struct timespec used;

	require(clock_getcpuclockid(child->pid, &clock) == 0 && clock_gettime(clock, &used) == 0,
		"`%s` has no CPU clock", child->command);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void let_it_work(const struct child *child)
{
	uint64_t end = cpu_ms(child) + test_ms();

	for (unsigned int give_up = 0; cpu_ms(child) < end;)
		keep_waiting(&give_up, child->command);
}

static void assert_finished_recording(void)
{
	assert_chain(read_stacks(""), "hot", SPIN);
	assert_true(json_is_true(json_object_get(read_json("info"), "complete")));
}

TEST(stops_on_signal)
{
	struct child *spin = start_endless_spin();
	struct child *recorder = start_recorder(text("sysprof record -p %d", spin->pid));

	let_it_work(spin);
	kill(recorder->pid, strcmp(variant, "SIGINT") == 0 ? SIGINT : SIGTERM);
	assert_matches(succeed(recorder)->out, FIRST_SCREEN);
	assert_finished_recording();
	assert_false(has_ended(spin));
}

/* A terminal sends Ctrl-C to the whole process group. */
TEST(ctrl_c_ends_the_command_and_saves)
{
	struct child *recorder =
		start(text("sysprof record -- sh -c 'spin-bfd %u; : >ready; exec sleep 600'", test_ms()));

	for (unsigned int give_up = 0; access("ready", F_OK) != 0 && !has_ended(recorder);)
		keep_waiting(&give_up, recorder->command);
	kill(-recorder->pid, SIGINT);
	assert_matches(finish(recorder)->err, FIRST_SCREEN);
	assert_int_equal(recorder->status, 128 + SIGINT);
	assert_finished_recording();
}

TEST(stops_after_duration)
{
	struct child *spin = start_endless_spin();
	const struct child *recorder = run(text("sysprof record -d %s -p %d", variant, spin->pid));

	assert_matches(recorder->out, "^spin-bfd \\(\\d+\\): 1\\.[5-9] s at 999 Hz, [0-9.]+ s of CPU in \\d+ "
				      "ticks \\(cpu-clock\\) on \\d+ CPUs?,");
	assert_finished_recording();
	assert_false(has_ended(spin));
}

TEST(command_ends_before_duration)
{
	run(text("sysprof record -q -d 2h -- spin-bfd %u", test_ms()));
	assert_finished_recording();
}

TEST(machine_is_sampled_at_99_hz)
{
	assert_matches(run("sysprof record -g -d 300ms")->out, "^[^\n]* at 99 Hz, [^\n]* \\(cpu-clock\\)");
}

TEST(exits_as_the_command_did)
{
	assert_int_equal(finish(start("sysprof record -q -- sh -c 'exit 42'"))->status, 42);
	run("sysprof info");
	assert_int_equal(finish(start("sysprof record -q -- sh -c 'kill -KILL $$'"))->status, 128 + SIGKILL);
}

TEST(command_keeps_its_streams)
{
	const struct child *recorder =
		run("sh -c \"echo in | sysprof record -q -- sh -c 'cat; echo out; echo err >&2'\"");

	assert_matches(recorder->out, "^in\nout\n");
	assert_string_equal(recorder->err, "err\n");
}

TEST(tables_stay_out_of_the_commands_output)
{
	const struct child *recorder =
		run(text("sysprof record -- sh -c 'spin-bfd %u >/dev/null; echo out'", test_ms()));

	assert_string_equal(recorder->out, "out\n");
	assert_matches(recorder->err, FIRST_SCREEN);
}

TEST(command_inherits_nothing_of_the_recorder)
{
	static const char probe[] =
		"sh -c 'exec >seen; ls /proc/self/fd; grep ^Sig[BI] /proc/self/status; ulimit -n'";

	run(probe);

	const char *alone = read_file("seen");

	run(text("sysprof record -q -- %s", probe));
	assert_string_equal(read_file("seen"), alone);
}

TEST(quiet_leaves_only_errors)
{
	assert_matches(run("sysprof record -- spin-bfd 50")->err, "Saved profile\\.sysprof");
	assert_string_equal(run("sysprof record -q -- spin-bfd 50")->err, "");
}

static int terminal;

static bool errors_to_terminal(void)
{
	return dup2(terminal, STDERR_FILENO) == STDERR_FILENO;
}

static const char *terminal_output(const char *command)
{
	struct winsize size = { .ws_row = 24, .ws_col = 100 };
	g_autoptr(GString) shown = g_string_new(NULL);
	char buffer[4096];
	ssize_t length;
	int master;

	require(openpty(&master, &terminal, NULL, NULL, &size) == 0, "no pseudo-terminal is to be had");

	struct child *child = start_prepared(errors_to_terminal, command);

	close(terminal);
	while ((length = read(master, buffer, sizeof(buffer))) > 0)
		g_string_append_len(shown, buffer, length);
	close(master);
	succeed(child);
	return text("%s", shown->str);
}

/* A progress line is drawn over itself, after a carriage return that no newline follows. */
TEST(progress_only_on_a_terminal)
{
	pid_t pid = start_endless_spin()->pid;
	const struct child *piped = run(text("sysprof record -d 1.2 -p %d", pid));

	assert_false(matches(text("%s%s", piped->out, piped->err), "[\r\033]"));
	assert_matches(terminal_output(text("sysprof record -d 1.2 -p %d", pid)), "\r[^\r\n]*\\d+ ticks");
	assert_string_equal(terminal_output(text("sysprof record -q -d 1.2 -p %d", pid)), "");
}

TEST(keeps_the_replaced_recording)
{
	run("sysprof record -q -o mine.sysprof -- spin-bfd 50");
	assert_int_not_equal(access("mine.sysprof.old", F_OK), 0);
	assert_int_not_equal(access("profile.sysprof", F_OK), 0);
	for (int i = 0; i < 2; i++) {
		run("cp mine.sysprof before");
		run(text("sysprof record -q -o mine.sysprof -- spin-gold %u", test_ms()));
		run("cmp before mine.sysprof.old");
	}
	assert_chain(read_stacks("-i mine.sysprof --comm spin-gold"), "hot", SPIN);
}

static void assert_recording_belongs_to(uid_t uid, gid_t gid)
{
	struct stat status;

	assert_int_equal(stat("profile.sysprof", &status), 0);
	assert_int_equal(status.st_uid, uid);
	assert_int_equal(status.st_gid, gid);
	assert_int_equal(status.st_mode & 07777, 0600);
}

TEST(sudo_gives_file_and_command_to_the_user)
{
	const struct child *recorder =
		run(UNDER_SUDO
		    "sysprof record -q -- sh -c 'id -u; id -ru; id -G; grep ^CapPrm /proc/self/status'");

	assert_matches(recorder->out, text("^%d\n%d\n%d\nCapPrm:\t0+\n", TEST_UID, TEST_UID, TEST_GID));
	assert_recording_belongs_to(TEST_UID, TEST_GID);
}

TEST(as_root_gives_only_the_file_to_the_user)
{
	assert_matches(run(UNDER_SUDO "sysprof record -q --as-root -- id -u")->out, "^0\n");
	assert_recording_belongs_to(TEST_UID, TEST_GID);
}

TEST(without_sudo_all_stays_with_root)
{
	assert_matches(run("sysprof record -q -- id -u")->out, "^0\n");
	assert_recording_belongs_to(0, getegid());
}

TEST(report_repeats_the_first_screen_without_root)
{
	const char *sysprof = copy_here("sysprof", "sysprof"),
		   *spin = copy_here("tests/workloads/spin-bfd", "spin");
	const char *screen = run(text(UNDER_SUDO "sysprof record -- %s %u", spin, test_ms()))->err;

	assert_matches(screen, FIRST_SCREEN);
	assert_int_equal(unlink(spin), 0);

	const struct child *report = succeed(start_prepared(become_user, text("%s report", sysprof)));

	assert_string_equal(text("%s%s", report->out, report->err), split_text(screen, "Saved ")[0]);
}

LIVE_TESTS(VARIANT(stops_on_signal, "SIGINT"), VARIANT(stops_on_signal, "SIGTERM"),
	   CASE(ctrl_c_ends_the_command_and_saves), VARIANT(stops_after_duration, "1.5"),
	   VARIANT(stops_after_duration, "1500ms"), CASE(command_ends_before_duration),
	   CASE(machine_is_sampled_at_99_hz), CASE(exits_as_the_command_did), CASE(command_keeps_its_streams),
	   CASE(tables_stay_out_of_the_commands_output), CASE(command_inherits_nothing_of_the_recorder),
	   CASE(quiet_leaves_only_errors), CASE(progress_only_on_a_terminal),
	   CASE(keeps_the_replaced_recording), CASE(sudo_gives_file_and_command_to_the_user),
	   CASE(as_root_gives_only_the_file_to_the_user), CASE(without_sudo_all_stays_with_root),
	   CASE(report_repeats_the_first_screen_without_root))
