/* Bad input and poor machines: sysprof works, or says in one line what is wrong and harms nothing. */
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "live/support/stacks.h"

/* The kernel allows no PID this high. */
#define NO_PID "4194304"

static void make_earlier_recordings(void)
{
	for (int i = 0; i < 2; i++)
		run("sysprof record -q -- spin-bfd 20");
	run(text("chown %d profile.sysprof profile.sysprof.old", TEST_UID));
}

/* The names and contents of the files in the test's folder. */
static const char *folder_state(void)
{
	return run("sh -c 'find . -type f ! -name \".stream-*\" | sort | xargs cksum'")->out;
}

static int check_refusal(bool (*prepare)(void), const char *command, const char *pattern)
{
	make_earlier_recordings();

	const char *before = folder_state();
	int status = assert_refused(start_prepared(prepare, command), pattern)->status;

	assert_string_equal(folder_state(), before);
	return status;
}

static bool hide_btf(void)
{
	return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	       mount("none", "/sys/kernel/btf", "tmpfs", MS_RDONLY, NULL) == 0;
}

TEST(no_privileges)
{
	const char *command = text("%s record -- touch ran", copy_here("sysprof", "sysprof"));

	assert_int_equal(check_refusal(become_user, command, "sudo"), 1);
}

TEST(no_btf)
{
	assert_int_equal(check_refusal(hide_btf, "sysprof record -- touch ran", "CONFIG_DEBUG_INFO_BTF"), 1);
}

TEST(unknown_pid)
{
	check_refusal(NULL, "sysprof record -p " NO_PID, NO_PID);
}

TEST(unknown_thread)
{
	check_refusal(NULL, "sysprof record -t " NO_PID, NO_PID);
}

TEST(unknown_cgroup)
{
	check_refusal(NULL, "sysprof record --cgroup /no/such/cgroup", "/no/such/cgroup");
}

TEST(unknown_cpu)
{
	check_refusal(NULL, "sysprof record -C 8000", "8000");
}

TEST(unknown_command)
{
	check_refusal(NULL, "sysprof record -- no-such-command", "no-such-command");
	assert_refused(start("sysprof record 811"), "put -p before a process id");
	assert_refused(start("sysprof record 'sleep 1'"), "sh -c");
	assert_refused(start("sysprof record LANG=C true"), "write env before it");
}

TEST(command_that_cannot_run)
{
	write_file("notes", "not a program\n");
	check_refusal(NULL, "sysprof record -- ./notes", "notes");
}

TEST(rate_above_the_limit)
{
	long limit = strtol(read_file("/proc/sys/kernel/perf_event_max_sample_rate"), NULL, 10);

	check_refusal(NULL, text("sysprof record -F %ld -- touch ran", limit + 1),
		      "perf_event_max_sample_rate");
}

TEST(unwritable_path)
{
	assert_int_equal(check_refusal(NULL, text("sysprof record -o %s -- touch ran", variant), variant), 1);
}

TEST(folder_as_output)
{
	run("mkdir -p folder/inner");
	assert_int_equal(check_refusal(NULL, "sysprof record -o folder -- touch ran", "folder"), 1);
	assert_int_equal(access("folder/inner", F_OK), 0);
}

TEST(bad_usage)
{
	assert_int_equal(check_refusal(NULL, text("sysprof record %s -- touch ran", variant),
				       strchr(variant, ' ') + 1),
			 2);
}

TEST(mistaken_commands_get_a_suggestion)
{
	static const char *const cases[][2] = {
		{ "reprot", "did you mean report\\?" },
		{ "rec", "did you mean record\\?" },
		{ "fleet prnue", "did you mean prune\\?" },
		{ "stat", "perf stat counts" },
		{ "script", "export --format folded" },
		{ "-p 1", "options follow the command" },
		{ "sleep 1", "sysprof record -- 'sleep'" },
		{ "saved.sysprof", "sysprof report 'saved.sysprof'" },
		{ "record --duraton 1", "did you mean --duration\\?" },
	};

	write_file("saved.sysprof", "");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(assert_refused(start(text("sysprof %s", cases[i][0])), cases[i][1])->status,
				 2);
}

TEST(unknown_owner)
{
	assert_int_equal(
		assert_refused(start(text("sysprof record %s", variant)), strchr(variant, ' ') + 1)->status,
		1);
}

TEST(file_that_is_no_recording)
{
	write_file("notes", "These are not the ticks that you are looking for.\n");
	write_file("empty", "");
	for (char **file = split_text("notes empty missing", " "); *file; file++)
		assert_int_equal(check_refusal(NULL, text("sysprof %s %s", variant, *file), *file), 1);
}

/* Returns whether it worked. */
static bool assert_works_or_explains(bool (*prepare)(void), const char *pattern)
{
	struct child *recorder =
		finish(start_prepared(prepare, text("sysprof record -q -- spin-bfd %u", test_ms())));

	if (recorder->status == 0)
		assert_chain(read_stacks(""), "hot", SPIN);
	else
		assert_refused(recorder, pattern);
	return recorder->status == 0;
}

/* Without this, root would just raise its limits again. */
static bool set_limit(int resource, rlim_t value)
{
	return setrlimit(resource, &(struct rlimit){ value, value }) == 0 &&
	       prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE) == 0 && prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK) == 0;
}

static bool no_locked_memory(void)
{
	return set_limit(RLIMIT_MEMLOCK, 0);
}

TEST(low_limit_on_locked_memory)
{
	assert_works_or_explains(no_locked_memory, "ulimit -l");
}

static rlim_t descriptor_limit;

static bool few_descriptors(void)
{
	return set_limit(RLIMIT_NOFILE, descriptor_limit);
}

/* Each limit may make another step the first to fail. The lowest that are accepted must really do. */
TEST(low_limit_on_descriptors)
{
	int successes = 0;

	for (descriptor_limit = 8; successes < 2; descriptor_limit++)
		successes += assert_works_or_explains(few_descriptors, "ulimit -n");
}

TEST(doctor_on_a_fit_machine)
{
	assert_matches(run("sysprof doctor")->out, "(?s)BTF.*\nok +waits");
}

TEST(doctor_in_a_pid_namespace)
{
	assert_matches(run("unshare --pid --fork --mount-proc sysprof doctor")->out,
		       "(?s)limited.*PID namespace.*Processes outside it");
}

static void assert_doctor_prescribes(bool (*prepare)(void), const char *fix)
{
	const struct child *doctor =
		finish(start_prepared(prepare, text("%s doctor", copy_here("sysprof", "sysprof"))));

	assert_int_equal(doctor->status, 1);
	assert_matches(doctor->out, fix);
}

TEST(doctor_without_privileges)
{
	assert_doctor_prescribes(become_user, "sudo");
}

TEST(doctor_without_btf)
{
	assert_doctor_prescribes(hide_btf, "CONFIG_DEBUG_INFO_BTF");
}

LIVE_TESTS(CASE(no_privileges), CASE(no_btf), CASE(unknown_pid), CASE(unknown_thread), CASE(unknown_cgroup),
	   CASE(unknown_cpu), VARIANT(unknown_owner, "--unit no-such-unit"),
	   VARIANT(unknown_owner, "--container 0123456789abcdef0123"),
	   VARIANT(unknown_owner, "-u no-such-user"), CASE(mistaken_commands_get_a_suggestion),
	   CASE(unknown_command), CASE(command_that_cannot_run), CASE(rate_above_the_limit),
	   VARIANT(unwritable_path, "missing/out"), VARIANT(unwritable_path, "profile.sysprof/out"),
	   CASE(folder_as_output), VARIANT(bad_usage, "-d soon"), VARIANT(bad_usage, "-F fast"),
	   VARIANT(bad_usage, "--unwind magic"), VARIANT(file_that_is_no_recording, "report"),
	   VARIANT(file_that_is_no_recording, "info"),
	   VARIANT(file_that_is_no_recording, "export --format folded"), CASE(low_limit_on_locked_memory),
	   CASE(low_limit_on_descriptors), CASE(doctor_on_a_fit_machine), CASE(doctor_in_a_pid_namespace),
	   CASE(doctor_without_privileges), CASE(doctor_without_btf))
