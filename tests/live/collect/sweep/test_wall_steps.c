/* The ticks of --wall match the times that a workload measured for its own steps and threads. */
#include <inttypes.h>
#include <math.h>

#include "live/support/generated.h"
#include "live/support/steal.h"

#define DEFAULT_HZ 999
/* At the default rate, chance alone moves a thread's total by half a percent. */
#define HZ 4999
#define SERVICE_MS 2000
/* Only a running thread can lose ticks to a hypervisor, and the workloads mostly wait. */
#define MOST_STOLEN 0.05
#define MOST_STACKLESS_POINTS 10.0
#define MOST_POINTS 2.0
#define LIFE_TOLERANCE 0.02

static const char *service_command(const char *language)
{
	if (g_str_equal(language, "c"))
		return text("steps service %u", SERVICE_MS);
	if (g_str_equal(language, "python"))
		return text("/usr/bin/python3 -I -S %s %u", built("tests/workloads/scenes_steps.py"),
			    SERVICE_MS);
#ifndef __x86_64__
	skip();
#endif
	return text("java -XX:-UsePerfData -cp %s scenes.Steps %u", built("tests/workloads"), SERVICE_MS);
}

static const struct child *record_wall(unsigned int hz, const char *command)
{
	return run_undisturbed(text("sysprof record -q --wall -F %u -- %s", hz, command), MOST_STOLEN,
			       &(double){ 0 });
}

static uint64_t tid_of(const struct child *workload, const char *thread)
{
	return llround(reported_ticks(workload, text("%s_tid", thread), 1000000000));
}

static const struct stacks *stacks_of_thread(const struct child *workload, const char *thread)
{
	return read_inlined_stacks(text("--tid %" PRIu64, tid_of(workload, thread)));
}

static double ticks_of_step(const struct stacks *stacks, const char *step)
{
	return (double)ticks_of_chain(stacks, text(".*;(scenes\\.Steps\\.)?%s(_\\[[ji]\\])?(;.*)?", step));
}

/* A thread cannot time its own birth and end, so its life lies between its own measure and its creator's. */
static void assert_life(const struct child *workload, const char *thread)
{
	double ticks = (double)ticks_of_chain(stacks_of_thread(workload, thread), ".*");
	double least = reported_ticks(workload, thread, HZ),
	       most = reported_ticks(workload, "all_threads", HZ);

	print_message("%-10s %.0f ticks for a life worth %.1f to %.1f\n", thread, ticks, least, most);
	assert_true(ticks >= least * (1 - LIFE_TOLERANCE) && ticks <= most * (1 + LIFE_TOLERANCE));
}

/* A wait has no stack if the kernel reports no switch at its end. It is counted, and may be of any step. */
static double stackless_ticks(const struct child *workload)
{
	const json_t *info = read_json(text("info --tid %" PRIu64, tid_of(workload, "worker")));

	return (double)json_count(json_object_get(info, "stop_reasons"), "left_scheduler");
}

TEST(steps)
{
	static const char *const names[] = { "take_lock", "ask_server", "sync_file", "compute", "take_naps" };
	const struct child *workload = record_wall(HZ, service_command(variant));
	const struct stacks *stacks = stacks_of_thread(workload, "worker");
	double ticks = (double)ticks_of_chain(stacks, ".*"), life = reported_ticks(workload, "worker", HZ),
	       stackless = 100 * stackless_ticks(workload) / ticks, worst = 0;

	print_message("%.2f%% of the ticks have no stack\n", stackless);
	assert_true(stackless <= MOST_STACKLESS_POINTS);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		double sampled = 100 * ticks_of_step(stacks, names[i]) / ticks;
		double timed = 100 * reported_ticks(workload, names[i], HZ) / life;

		print_message("%-10s %5.2f%% of the ticks, %5.2f%% of the time\n", names[i], sampled, timed);
		worst = fmax(worst, fmax(sampled - timed, timed - sampled - stackless));
	}
	if (worst > MOST_POINTS) {
		show_stacks(stacks, ".*");
		fail_because("a share is off by %.2f points", worst);
	}
	assert_life(workload, "worker");
	assert_life(workload, "holder");
	assert_life(workload, "server");
}

TEST(one_stall_among_short_waits)
{
	const struct child *workload = record_wall(DEFAULT_HZ, "steps one_stall 0 100000");
	double ticks = ticks_of_step(stacks_of_thread(workload, "worker"), "stall");
	double timed = reported_ticks(workload, "stall", DEFAULT_HZ);

	require(fabs(ticks / timed - 1) <= 0.01, "the stall has %.0f ticks, for a time worth %.1f", ticks,
		timed);
}

LIVE_TESTS(VARIANT(steps, "c"), VARIANT(steps, "python"), VARIANT(steps, "java"),
	   CASE(one_stall_among_short_waits))
