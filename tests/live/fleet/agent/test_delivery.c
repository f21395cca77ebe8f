/* The agent's folder as a spool, against the backend of tests/agent/backend.py; and its health. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "live/support/agent.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

#define OF_PYROSCOPE(name) name "{backend=\"pyroscope\"}"

static struct child *start_feeding(const char *url, const char *options)
{
	start("spin-bfd 600000");
	return start_agent(text("-F 199 --pyroscope %s %s", url, options));
}

static unsigned int times_in(const char *log, const char *window)
{
	return g_strv_length(
		       split_text(text("\n%s", read_file(log)), text("%" PRIu64, window_start_ms(window)))) -
	       1;
}

static void await_empty_backlog(struct child *agent)
{
	for (unsigned int give_up = 0; agent_metric(OF_PYROSCOPE("backlog_windows"));
	     keep_waiting(&give_up, "the backlog"))
		require(!has_ended(agent), "the agent ended:\n%s", agent->err);
}

/* A window with no tick has nothing to send. */
static void assert_all_received(char **windows)
{
	assert_non_null(*windows);
	for (; *windows; windows++)
		require(times_in("received", *windows) ||
				!json_count(read_json(text("info windows/%s", *windows)), "ticks"),
			"%s never came", *windows);
}

/* The first window may end before any tick, and is then delivered without a request. */
static void assert_no_tick_was_delivered(void)
{
	for (char **marked = list_windows("windows/delivered/pyroscope"); *marked; marked++)
		assert_int_equal(json_count(read_json(text("info windows/%s", *marked)), "ticks"), 0);
}

TEST(an_outage_loses_nothing)
{
	write_file("login", "agent:hunter2\n");

	struct child *agent =
		start_feeding(start_backend("down"), "--window 200ms --pyroscope-credentials login");

	await_metric(agent, OF_PYROSCOPE("delivery_failures_total"), 2);

	char **during = list_windows("windows");

	assert_no_tick_was_delivered();
	plan_backend("up");
	/* On a busy machine new windows may keep the backlog from ever being empty. */
	for (char **window = during; *window; window++)
		for (unsigned int give_up = 0; access(text("windows/delivered/pyroscope/%s", *window), F_OK);)
			keep_waiting(&give_up, *window);
	/* The end of an outage is logged once a whole push has succeeded, and so before the next one. */
	await_metric(agent, OF_PYROSCOPE("delivered_windows_total"), agent_metric("windows_total") + 1);
	assert_matches(stop_recorder(agent)->err, "^.*\n.*cannot deliver to pyroscope, and will try again: "
						  ".*503.*\n(.*503.*\n)?.*delivering to pyroscope again\n$");
	assert_all_received(during);
	assert_matches(read_file("logins"), "^(Basic YWdlbnQ6aHVudGVyMg==\n)+$");
	assert_false(matches(agent->err, "hunter2") || matches(read_file("health.prom"), "hunter2"));
}

/* The second agent closes no window of its own, so only its start can have set off the delivery. */
TEST(a_hang_and_a_kill_lose_nothing)
{
	const char *url = start_backend("up");
	struct child *agent = start_feeding(url, "--window 200ms");

	await_metric(agent, OF_PYROSCOPE("delivered_windows_total"), 2);

	const char *early = list_windows("windows/delivered/pyroscope")[1];
	unsigned int services = times_in("asked", early);

	plan_backend("hang");
	await_metric(agent, OF_PYROSCOPE("backlog_windows"), 5);
	kill(agent->pid, SIGKILL);
	finish(agent);
	plan_backend("up");
	agent = start_feeding(url, "--window 1h");

	char **before = list_windows("windows");

	await_empty_backlog(agent);
	assert_all_received(before);
	assert_int_equal(times_in("asked", early), services);
	stop_recorder(agent);
}

TEST(a_hang_delays_no_stop)
{
	struct child *agent = start_feeding(start_backend("hang"), "--window 200ms");

	for (unsigned int give_up = 0; !*read_file("asked");)
		keep_waiting(&give_up, "a request");
	stop_recorder(agent);
	assert_non_null(*list_windows("windows/partial/pyroscope"));
	assert_no_tick_was_delivered();
}

TEST(a_profile_that_may_count_twice_is_logged)
{
	const char *url = start_backend("hang");
	struct child *agent = start_feeding(url, "--window 200ms");

	for (unsigned int give_up = 0; !*read_file("asked");)
		keep_waiting(&give_up, "a request");
	kill(agent->pid, SIGKILL);
	finish(agent);
	plan_backend("write-only");
	agent = start_feeding(url, "--window 1h");
	await_empty_backlog(agent);
	assert_matches(stop_recorder(agent)->err, "agent: Pyroscope gave no answer to 1 .* may count twice");
}

/* Windows before the first tick need no request, so they count as delivered even during an outage. */
static char **from_first_tick(char **windows)
{
	while (*windows && !json_count(read_json(text("info windows/%s", *windows)), "ticks"))
		windows++;
	return windows;
}

TEST(a_refused_window_blocks_no_other)
{
	const char *url = start_backend("down");
	struct child *agent = start_feeding(url, "--window 200ms");

	await_metric(agent, OF_PYROSCOPE("backlog_windows"), 5);
	stop_recorder(agent);

	char **windows = from_first_tick(list_windows("windows"));

	write_file(text("windows/%s", windows[0]), "\x89 damaged");
	plan_backend(text("%" PRIu64, window_start_ms(windows[1])));
	agent = start_feeding(url, "--window 1h");
	await_empty_backlog(agent);
	assert_int_equal(agent_metric(OF_PYROSCOPE("refused_windows_total")), 2);
	assert_matches(stop_recorder(agent)->err,
		       text("pyroscope refused %s, which is set aside: .*as planned", windows[1]));
	assert_matches(read_file(text("windows/refused/pyroscope/%s", windows[1])), "as planned");
	assert_all_received(windows + 2);

	unsigned int tries = times_in("asked", windows[1]);

	stop_recorder(start_feeding(url, "--window 1h"));
	assert_int_equal(times_in("asked", windows[1]), tries);
	assert_int_equal(agent_metric(OF_PYROSCOPE("set_aside_windows")), 2);
}

TEST(a_dropped_window_is_logged_and_counted)
{
	struct child *agent = start_feeding(dead_url(), "--window 100ms --max-age 300ms");

	await_metric(agent, OF_PYROSCOPE("dropped_windows_total"), 2);
	stop_recorder(agent);

	unsigned int logged =
		g_strv_length(split_text(agent->err,
					 " before it was delivered to pyroscope: it passed --max-age\n")) -
		1;

	assert_int_equal(agent_metric(OF_PYROSCOPE("dropped_windows_total")), logged);
	/* The first window may end before any tick, and is then delivered without a request. */
	assert_int_equal(agent_metric("windows_total") -
				 agent_metric(OF_PYROSCOPE("delivered_windows_total")),
			 logged + g_strv_length(list_windows("windows")));
}

TEST(health_passes_promtool)
{
	struct child *agent =
		start_feeding(start_backend("up"), text("--window 200ms --clickhouse %s", dead_url()));

	await_metric(agent, OF_PYROSCOPE("delivered_windows_total"), 2);
	await_metric(agent, "delivery_failures_total{backend=\"clickhouse\"}", 1);
	assert_true(agent_metric("whole_stack_ratio") <= 1);
	stop_recorder(agent);
	assert_string_equal(
		run(text("sh -c \"'%s' check metrics <health.prom\"", built("tests/agent/promtool")))->err,
		"");

	json_t *info = read_json("info windows");

	assert_int_equal(agent_metric("whole_stacks_total"), json_count(info, "whole_stacks"));
	assert_int_equal(agent_metric("idle_ticks_total"), counter(info, "idle"));
	assert_int_equal(agent_metric("lost_ticks_total"), json_count(info, "lost"));
	assert_int_equal(agent_metric("backlog_windows{backend=\"clickhouse\"}"), json_count(info, "runs"));
	assert_true(agent_metric("cpu_seconds_total") * 1e9 >= counter(info, "own_cpu_ns"));
	assert_in_range(agent_metric("resident_memory_bytes"), 1 << 20, 1 << 30);
}

LIVE_TESTS(CASE(an_outage_loses_nothing), CASE(a_hang_and_a_kill_lose_nothing), CASE(a_hang_delays_no_stop),
	   CASE(a_profile_that_may_count_twice_is_logged), CASE(a_refused_window_blocks_no_other),
	   CASE(a_dropped_window_is_logged_and_counted), CASE(health_passes_promtool))
