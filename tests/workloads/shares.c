/* Splits its CPU time in known ways, and reports what each part really used. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload.h"

/* Each change from one part to the next can move a tick, so there are few of them. */
#define ROUNDS 4

static atomic_bool bursts_over;

/* So can each preemption, so the measured thread takes precedence over the machine's other work, if it may.
 */
static void avoid_preemption(void)
{
	setpriority(PRIO_PROCESS, gettid(), -20);
}

static inline __attribute__((always_inline)) uint64_t burn_percent(unsigned int percent)
{
	uint64_t start_ns = cpu_ns();

	burn_until(start_ns + budget_ns / ROUNDS * percent / 100);
	return cpu_ns() - start_ns;
}

static uint64_t fifty(void)
{
	return burn_percent(50);
}

static uint64_t thirty(void)
{
	return burn_percent(30);
}

static uint64_t twenty(void)
{
	return burn_percent(20);
}

static void split(void)
{
	uint64_t used_ns[3] = { 0 };

	avoid_preemption();
	for (int round = 0; round < ROUNDS; round++) {
		used_ns[0] += fifty();
		used_ns[1] += thirty();
		used_ns[2] += twenty();
	}
	report_cpu("fifty", used_ns[0]);
	report_cpu("thirty", used_ns[1]);
	report_cpu("twenty", used_ns[2]);
	report_cpu("total", cpu_ns());
}

static inline __attribute__((always_inline)) void spin_percent(double percent)
{
	uint64_t end_ns = cpu_ns() + (uint64_t)(budget_ns * percent / 100 / ROUNDS);
	volatile uint64_t state = 1;

	while (cpu_ns() < end_ns) {
		for (int i = 0; i < 100000; i++)
			state = state * 3 + 1;
	}
}

/* The same work each time, but `number` percent more of it in part_b(). */
static void part_a(void)
{
	spin_percent(35);
}

static void part_b(void)
{
	spin_percent(50 + number / 2.0);
}

static void part_c(void)
{
	spin_percent(15);
}

static void regress(void)
{
	avoid_preemption();
	for (int round = 0; round < ROUNDS; round++) {
		part_a();
		part_b();
		part_c();
	}
}

static void *steady(void *unused)
{
	while (!bursts_over)
		hot();
	report_cpu("steady", cpu_ns());
	return unused;
}

/* A millisecond of work in about every ten. */
static void bursty(void)
{
	uint64_t start_ns = cpu_ns();

	avoid_preemption();
	/* Slack would let the sampling interrupt end the sleep, and so tie the bursts to the ticks. */
	prctl(PR_SET_TIMERSLACK, 1);
	for (uint64_t used_ns = NS_PER_MS; used_ns <= budget_ns; used_ns += NS_PER_MS) {
		usleep(9000);
		burn_exactly_until(start_ns + used_ns);
	}
	report_cpu("bursty", cpu_ns() - start_ns);
}

static void steady_and_bursty(void)
{
	pthread_t thread;
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	must(sched_setaffinity(0, sizeof(here), &here) == 0, "sched_setaffinity");
	must(pthread_create(&thread, NULL, steady, NULL) == 0, "pthread_create");
	bursty();
	bursts_over = true;
	pthread_join(thread, NULL);
}

static uint64_t wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

static inline __attribute__((always_inline)) uint64_t spin_until(uint64_t end_ns)
{
	uint64_t start_ns = cpu_ns();

	while (wall_ns() < end_ns)
		;
	return cpu_ns() - start_ns;
}

static uint64_t early(uint64_t end_ns)
{
	return spin_until(end_ns);
}

static uint64_t late(uint64_t end_ns)
{
	return spin_until(end_ns);
}

/* Always busy. Of every `number` nanoseconds on the wall clock, the first fifth go to early(). */
static void periodic(void)
{
	uint64_t early_ns = 0;

	avoid_preemption();
	while (cpu_ns() < budget_ns) {
		uint64_t start_ns = wall_ns() / number * number;

		early_ns += early(start_ns + number / 5);
		late(start_ns + number);
	}
	report_cpu("early", early_ns);
	report_cpu("total", cpu_ns());
}

/* Wakes at each multiple of `number` nanoseconds on the wall clock, and works for a fifth of that. */
static void periodic_job(void)
{
	uint64_t early_ns = 0;

	avoid_preemption();
	prctl(PR_SET_TIMERSLACK, 1);
	while (cpu_ns() < budget_ns) {
		uint64_t start_ns = (wall_ns() / number + 1) * number, second = 1000 * NS_PER_MS;
		struct timespec start = { (time_t)(start_ns / second), (long)(start_ns % second) };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL);
		early_ns += early(start_ns + number / 5);
	}
	report_cpu("early", early_ns);
	report_cpu("total", cpu_ns());
}

const struct scenario scenarios[] = { ONCE(split),    ONCE(regress),      ONCE(steady_and_bursty),
				      ONCE(periodic), ONCE(periodic_job), { 0 } };
