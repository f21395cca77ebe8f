/* A process is known from one start of the agent to the next. */
#include <unistd.h>

#include "live/support/agent.h"
#include "live/support/sampler.h"
#include "live/support/stacks.h"

static json_t *rows_of(const char *name)
{
	return read_json(text("report windows --by process --comm %s", name));
}

/* Runs an agent until it has closed two windows and taken a tick of @name. Returns the ticks of all agents so
 * far. */
static uint64_t sample(const char *name, uint64_t ticks_before)
{
	struct child *agent = start_agent("--window 200ms -F 499");

	await_metric(agent, "windows_total", 2);
	for (unsigned int give_up = 0; json_count(rows_of(name), "total_ticks") == ticks_before;)
		keep_waiting(&give_up, "a tick of the shell");
	stop_recorder(agent);
	unlink("health.prom");
	return json_count(rows_of(name), "total_ticks");
}

TEST(a_process_is_one_row_until_it_execs)
{
	const char *name = unique_name("shell");

	run(text("cp /bin/sh %s", name));
	write_file("first", text("while [ ! -e go ]; do :; done; exec ./%s second\n", name));
	write_file("second", ": >execed; while :; do :; done\n");
	start(text("./%s first", name));

	uint64_t ticks = sample(name, sample(name, 0));

	assert_int_equal(json_array_size(json_object_get(rows_of(name), "rows")), 1);

	/* No agent sees this exec, and it keeps the PID, the name and the start time. */
	write_file("go", "");
	for (unsigned int give_up = 0; access("execed", F_OK);)
		keep_waiting(&give_up, "the exec");
	sample(name, ticks);
	assert_int_equal(json_array_size(json_object_get(rows_of(name), "rows")), 2);
}

LIVE_TESTS(CASE(a_process_is_one_row_until_it_execs))
