/* The agent as sysprof-agent.service runs it: as no root, with the unit's capabilities and no others. */
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "live/support/agent.h"
#include "live/support/asleep.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

#define UNIT "sysprof-agent.service"
#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define ADMIN (UINT64_C(1) << CAP_SYS_ADMIN)
#define CAPABILITY(name)                                                                                     \
	{                                                                                                    \
#name, name                                                                                  \
	}

static const struct {
	const char *name;
	int number;
} known[] = { CAPABILITY(CAP_BPF),
	      CAPABILITY(CAP_PERFMON),
	      CAPABILITY(CAP_SYS_PTRACE),
	      CAPABILITY(CAP_DAC_READ_SEARCH),
	      CAPABILITY(CAP_CHECKPOINT_RESTORE),
	      CAPABILITY(CAP_SYSLOG),
	      CAPABILITY(CAP_SYS_ADMIN) };

static uint64_t granted;
/* What the last agent that names_everything() ran was left with. */
static uint64_t kept;

static uint64_t capabilities_in(const char *file, const char *setting)
{
	char **halves = split_text(read_file(built(text("tests/agent/%s", file))), text("\n%s=", setting));
	char **names = split_text(split_text(halves[1], "\n")[0], " ");
	uint64_t set = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (g_strv_contains((const char *const *)names, known[i].name))
			set |= UINT64_C(1) << known[i].number;
	assert_int_equal(__builtin_popcountll(set), g_strv_length(names));
	return set;
}

static uint64_t capabilities_of(const char *file)
{
	uint64_t ambient = capabilities_in(file, "AmbientCapabilities");

	assert_int_equal(capabilities_in(file, "CapabilityBoundingSet"), ambient);
	return ambient;
}

static bool is_paranoid(void)
{
	return strtol(read_file(PARANOID), NULL, 10) > 2;
}

static bool become_service(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	uint32_t low = (uint32_t)granted, high = granted >> 32;
	struct __user_cap_data_struct sets[] = { { low, low, low }, { high, high, high } };

	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (prctl(PR_SET_KEEPCAPS, 1) || !become_user() || syscall(SYS_capset, &header, sets))
		return false;
	for (int i = 0; i < 64; i++)
		if (granted >> i & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, i, 0, 0))
			return false;
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static bool become_another_user(void)
{
	return !setgid(TEST_GID + 1) && !setuid(TEST_UID + 1);
}

/* Its program is private to its user, and is deleted before the agent starts. */
static void start_strangers_spin(const char *name)
{
	const char *program = copy_here("tests/workloads/spin-bfd", name);

	require(!chmod(".", 0755) && !chown(name, TEST_UID + 1, TEST_GID + 1) && !chmod(name, 0700),
		"cannot give it away");

	struct child *spin = start_prepared(become_another_user, text("%s 600000", program));
	const char *comm = text("/proc/%d/comm", spin->pid);

	for (unsigned int give_up = 0; !matches(read_file(comm), name);)
		keep_waiting(&give_up, "the workload");
	unlink(name);
}

/* Whether an agent with @capabilities names that program, and the kernel. */
static bool names_everything(uint64_t capabilities, const char *name)
{
	granted = capabilities;
	run("rm -rf windows health.prom");

	struct child *agent = start_prepared(
		become_service, text("./sysprof agent " AGENT_FILES " --window 300ms -F %u", test_hz()));

	for (unsigned int give_up = 0; agent_metric("windows_total") < 2 && !has_ended(agent);)
		keep_waiting(&give_up, "two windows");
	if (!has_ended(agent))
		kept = strtoull(split_text(read_file(text("/proc/%d/status", agent->pid)), "CapPrm:")[1],
				NULL, 16);
	kill(agent->pid, SIGTERM);
	if (finish(agent)->status) {
		assert_matches(agent->err, "CAP_");
		return false;
	}

	json_t *kernel = read_json("info windows --kernel");

	return ticks_of_chain(read_stacks(text("windows --comm %s", name)), SPIN) &&
	       json_count(kernel, "named_ticks") > json_count(kernel, "ticks") / 2;
}

static const char *set_the_scene(void)
{
	const char *name = unique_name("spin");

	copy_here("sysprof", "sysprof");
	start_strangers_spin(name);
	start("dd if=/dev/zero of=/dev/null bs=1M");
	return name;
}

static void restore_paranoia(void *level)
{
	write_file(PARANOID, level);
}

/* A guest starts with Debian's setting, and can be given the other as well. */
TEST(names_with_the_units_capabilities)
{
	const char *name = set_the_scene();

	if (is_paranoid()) {
		assert_true(names_everything(capabilities_of(UNIT), name));
		if (!emulated())
			return;
		assert_int_equal(kept, capabilities_of(UNIT));
		granted = capabilities_of(UNIT) & ~ADMIN;
		assert_refused(start_prepared(become_service, "./sysprof agent --dir other"),
			       "paranoid.*CAP_SYS_ADMIN");
		until_test_ends((void *)read_file(PARANOID), restore_paranoia);
		write_file(PARANOID, "2");
	}
	assert_true(names_everything(capabilities_of(UNIT), name));
	assert_int_equal(kept, capabilities_of(UNIT) & ~ADMIN);
}

/* CAP_SYS_ADMIN would stand in for most. The test above shows when it is needed. */
TEST(each_capability_is_needed)
{
	uint64_t capabilities = capabilities_of(UNIT) & ~ADMIN;
	const char *name = set_the_scene();

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		uint64_t fewer = capabilities & ~(UINT64_C(1) << known[i].number);

		require(fewer == capabilities || !names_everything(fewer, name), "%s is not needed",
			known[i].name);
	}
}

TEST(wall_in_the_config_file_reads_a_strangers_sleeping_threads)
{
	const char *program = copy_here("tests/workloads/sleepers", "sleepers");

	copy_here("sysprof", "sysprof");
	write_file("agent.conf", "wall = yes\nwindow = 300ms\n");
	require(!chmod(".", 0777), "cannot open the folder to others");

	struct child *sleepers =
		await_sleep(start_prepared(become_another_user, text("%s four_waits 0", program)), 3);

	require(!chmod(".", 0755), "cannot close the folder again");
	granted = capabilities_of(UNIT);

	struct child *agent =
		start_prepared(become_service, "./sysprof agent " AGENT_FILES " --config agent.conf");

	await_metric(agent, "windows_total", 2);
	stop_recorder(agent);
	assert_ticks(read_stacks(text("windows --pid %d", sleepers->pid)), RESTING("four_waits"), 4);
}

LIVE_TESTS(CASE(names_with_the_units_capabilities), CASE(each_capability_is_needed),
	   CASE(wall_in_the_config_file_reads_a_strangers_sleeping_threads))
