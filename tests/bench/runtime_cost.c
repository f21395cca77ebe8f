#include "runtime_cost.h"

#include <signal.h>

#include "live/support/names.h"

static const struct {
	const char *runtime, *interpreter, *script;
} deep_scripts[] = {
	{ "python", "/usr/bin/python3", "deep.py" },
	/* Its helper threads have no frames of JavaScript, and their ticks would lower the mean. */
	{ "node", "node --single-threaded", "deep.js" },
	{ "php", "php", "deep.php" },
	{ "ruby", "ruby", "deep.rb" },
	{ "perl", "perl", "deep.pl" },
};

struct child *start_deep_script(const char *runtime, int cpu)
{
	size_t i = 0;

	while (!g_str_equal(deep_scripts[i].runtime, runtime))
		require(++i < G_N_ELEMENTS(deep_scripts), "no runtime is called %s", runtime);

	struct child *script = start_stopped(text("taskset -c %d %s %s/%s", cpu, deep_scripts[i].interpreter,
						  built("tests/bench/targets"), deep_scripts[i].script));

	advance(script);
	return script;
}

static double time_a_lap(struct child *script)
{
	advance(script);
	return g_ascii_strtod(read_file("lap"), NULL);
}

/* A profiler's start is paid once, however long it runs, and `peers` counts it. */
static double time_a_lap_when_settled(struct child *script)
{
	g_usleep(G_USEC_PER_SEC / 2);
	time_a_lap(script);
	return time_a_lap(script);
}

static double under_sysprof(struct child *script)
{
	struct child *recorder = start(text("sysprof record -q -F 999 -p %d", script->pid));
	double seconds = time_a_lap_when_settled(script);

	stop_recorder(recorder);
	assert_ticks(read_stacks(""), DEEP_CHAIN, json_count(read_json("info"), "ticks") * 9 / 10);
	return seconds;
}

static double under_perf(struct child *script)
{
	struct child *recorder = start(text("perf record -q -N -g -e cpu-clock -F 999 -p %d", script->pid));
	double seconds = time_a_lap_when_settled(script);

	kill(recorder->pid, SIGINT);
	finish(recorder);
	assert_matches(run("perf report --stats")->out, "SAMPLE events: +[0-9]{3}");
	return seconds;
}

void measure_slowdown(const char *runtime, double ours[COST_ROUNDS], double theirs[COST_ROUNDS])
{
	int first, cpu;

	usable_cpus(&first, &cpu);

	struct child *script = start_deep_script(runtime, cpu);

	for (int round = 0; round < COST_ROUNDS; round++) {
		double with_ours = round % 2 ? under_sysprof(script) : 0;
		double with_theirs = round % 2 ? 0 : under_perf(script);
		double alone = time_a_lap(script);

		ours[round] = 100 * ((with_ours ?: under_sysprof(script)) / alone - 1);
		theirs[round] = 100 * ((with_theirs ?: under_perf(script)) / alone - 1);
	}
}
