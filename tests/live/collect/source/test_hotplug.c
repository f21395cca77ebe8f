/* CPUs that come online during a recording. It changes the machine, so it runs only in a guest. */
#include <signal.h>

#include "live/support/agent.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

#define CPU "1"
#define ONLINE "/sys/devices/system/cpu/cpu" CPU "/online"

static void bring_back(void *unused G_GNUC_UNUSED)
{
	write_file(ONLINE, "1");
}

static void take_offline(void)
{
	require(emulated(), "this test is for `make test-guest`");
	until_test_ends(NULL, bring_back);
	write_file(ONLINE, "0");
}

/* It is mapped before anything listens on that CPU, and outlasts the wait for it. */
static void spin_on_it(void)
{
	run(text("taskset -c " CPU " spin-bfd %u", 1000 + test_ms()));
}

static void assert_sampled(const char *files)
{
	json_t *info = read_json(text("info %s", files));

	assert_chain(read_stacks(text("%s --comm spin-bfd", files)), "hot", SPIN);
	/* The time offline is not taken for ticks that the timer missed. */
	assert_in_range(counter(info, "timer_missed"), 0, json_count(info, "ticks"));
}

TEST(offline_at_the_start)
{
	take_offline();

	struct child *recorder = start_recorder(text("sysprof record -q -F %u", test_hz()));

	bring_back(NULL);
	spin_on_it();
	stop_recorder(recorder);
	assert_sampled("");
}

/* The recorder is held meanwhile, so it never sees the CPU missing from the list. */
TEST(away_and_back_unseen)
{
	struct child *recorder = start_recorder(text("sysprof record -q -F %u -C " CPU, test_hz()));

	suspend(recorder);
	take_offline();
	bring_back(NULL);
	kill(recorder->pid, SIGCONT);
	spin_on_it();
	stop_recorder(recorder);
	assert_sampled("");
}

static uint64_t cpus_of_last_window(struct child *agent)
{
	await_closed_windows(agent);
	await_metric(agent, "windows_total", agent_metric("windows_total") + 2);

	char **windows = list_windows("windows");

	return json_count(read_json(text("info windows/%s", windows[g_strv_length(windows) - 1])), "cpus");
}

TEST(agent_follows)
{
	struct child *agent = start_agent(text("--window 500ms -F %u", test_hz()));

	take_offline();
	assert_int_equal(cpus_of_last_window(agent), 1);
	bring_back(NULL);
	spin_on_it();
	assert_int_equal(cpus_of_last_window(agent), 2);
	stop_recorder(agent);
	assert_sampled("windows");
}

LIVE_TESTS(CASE(offline_at_the_start), CASE(away_and_back_unseen), CASE(agent_follows))
