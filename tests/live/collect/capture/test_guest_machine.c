/* Machines and settings that only a guest can offer. Lockdown cannot be undone, so it comes last. */
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "live/support/names.h"

#define MANY_CPUS 64
#define SECURITY "/sys/kernel/security"

struct setting {
	const char *path, *value;
};

static void restore_setting(void *data)
{
	struct setting *old = data;

	write_file(old->path, old->value);
	g_free(old);
}

static void require_guest(void)
{
	require(emulated(), "this test changes the kernel; run it with make test-guest");
}

static void change_setting(const char *name, const char *value)
{
	const char *path = text("/proc/sys/kernel/%s", name);
	struct setting old = { path, read_file(path) };

	require_guest();
	until_test_ends(g_memdup2(&old, sizeof(old)), restore_setting);
	write_file(path, value);
}

/* Those at the ends of a mask's halves. Each runs a program of its own name, one after another. */
TEST(many_cpus)
{
	static const int cpus[] = { 0, 31, 32, MANY_CPUS - 1 };
	const char *script = "";

	assert_int_equal(sysconf(_SC_NPROCESSORS_ONLN), MANY_CPUS);
	for (size_t i = 0; i < G_N_ELEMENTS(cpus); i++)
		script = text("%s taskset -c %d %s 2000;", script, cpus[i],
			      place("spin-bfd", text("on%d", cpus[i])));
	assert_matches(run(text("sysprof record -F 19 -a -- sh -ec '%s'", script))->err,
		       "\\son\\s+64\\s+CPUs,");
	for (size_t i = 0; i < G_N_ELEMENTS(cpus); i++) {
		const struct stacks *stacks = stacks_of(text("on%d", cpus[i]));
		json_t *rows =
			json_object_get(read_json(text("report --by cpu --comm on%d", cpus[i])), "rows");

		assert_ticks(stacks, SPIN, MAX(10, ticks_under(stacks, "hot")));
		assert_int_equal(json_array_size(rows), 1);
		assert_matches(json_text(json_array_get(rows, 0), "name"), text("\\b%d$", cpus[i]));
	}
	assert_int_equal(json_count(read_json("info"), "lost"), 0);
}

TEST(cycles)
{
	run(text("sysprof record -q -e cycles -F %u -- spin-bfd %u", test_hz(), test_ms()));
	assert_chain(read_stacks("--event cycles"), "hot", SPIN);
	assert_unwound_by("auto");
	/* The emulated CPU runs at 1 GHz. */
	assert_in_range(json_count(report_row("symbol", "hot"), "self_weight"), test_ms() * 500000ULL,
			test_ms() * 1500000ULL);
}

/* Returns the recorder's hints. */
static const char *check_system_calls(bool (*prepare)(void))
{
	const char *command = text("%s record -F %u -- %s system_call %u", copy_here("sysprof", "sysprof"),
				   test_hz(), place("kernel", "app"), test_ms());
	const struct child *recorder = succeed(start_prepared(prepare, command));

	assert_chain(read_stacks(""), "read", MAIN ";system_call;read");
	return whole_hints(recorder->err);
}

static void assert_kernel_is_named(bool expected)
{
	json_t *info = read_json("info --kernel");

	assert_in_range(json_count(info, "ticks"), enough_ticks() / 2, UINT32_MAX);
	assert_int_equal(json_count(info, "named_ticks") > json_count(info, "ticks") / 2, expected);
}

TEST(kptr_restrict_2)
{
	change_setting("kptr_restrict", "2");

	const char *hints = check_system_calls(NULL);

	assert_kernel_is_named(false);
	assert_matches(hints, "kptr_restrict");
	assert_false(matches(hints, "(?s)kptr_restrict.*kptr_restrict"));
	assert_matches(run("sysprof doctor")->out, "limited +kernel names.*kptr_restrict=1");
}

static bool hold_two_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	uint32_t high = CAP_TO_MASK(CAP_BPF) | CAP_TO_MASK(CAP_PERFMON);
	struct __user_cap_data_struct sets[] = { { 0 }, { high, high, high } };

	return prctl(PR_SET_KEEPCAPS, 1) == 0 && become_user() && syscall(SYS_capset, &header, sets) == 0 &&
	       prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_BPF, 0, 0) == 0 &&
	       prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0) == 0;
}

TEST(two_capabilities_record_ones_own_programs)
{
	change_setting("perf_event_paranoid", "2");
	check_system_calls(hold_two_capabilities);
	assert_kernel_is_named(false);
}

static void lock_down(const char *level)
{
	require_guest();
	assert_return_code(mount("securityfs", SECURITY, "securityfs", 0, NULL), 0);
	write_file(SECURITY "/lockdown", level);
}

/* This is the level that Secure Boot sets. */
TEST(lockdown_for_integrity)
{
	lock_down("integrity");
	assert_return_code(umount(SECURITY), 0);
	check_system_calls(NULL);
	assert_kernel_is_named(true);
}

TEST(lockdown_for_confidentiality)
{
	lock_down("confidentiality");
	assert_refused(start("sysprof record -- true"), "lockdown.*lockdown=integrity");
	/* As in a container. */
	assert_return_code(umount(SECURITY), 0);
	assert_refused(start("sysprof record -- true"), "lockdown.*lockdown=integrity");
	assert_matches(finish(start("sysprof doctor"))->out, "failed +no lockdown");
}

LIVE_TESTS(CASE(many_cpus), CASE(cycles), CASE(kptr_restrict_2),
	   CASE(two_capabilities_record_ones_own_programs), CASE(lockdown_for_integrity),
	   CASE(lockdown_for_confidentiality))
