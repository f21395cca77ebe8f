#include "collect/source/source.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "collect/source/dither.h"
#include "collect/source/perf_ring.h"

#define LONGEST_AWAITED_TICK_NS (3 * NS_PER_MS)
/* The clock has a perf event for each of its timers. */
#define MAX_PERF_EVENTS (MAX_EVENTS + CLOCK_TIMERS - 1)

struct perf_cpu {
	bool is_open;
	int fds[MAX_PERF_EVENTS];
	int link_fds[MAX_PERF_EVENTS];
	struct dither dither;
};

struct perf_source {
	struct source source;
	const struct program *program;
	const struct event_set *set;
	/* For each of a CPU's perf events, the index in @set of the event that it samples. */
	uint32_t events[MAX_PERF_EVENTS];
	uint32_t count;
	uint64_t tick_ns;
	bool has_clock;
	bool running;
	GRand *random;
	/* The timers are restarted at the end of each epoch. The cost is the last restart's CPU time. */
	uint64_t epoch_length, epoch_end, epoch_cost;
	struct perf_cpu cpus[]; /* one for each possible CPU */
};

static uint32_t list_perf_events(const struct event_set *set, uint32_t *events)
{
	uint32_t count = 0;

	for (uint32_t index = 0; index < set->count; index++) {
		const struct event *event = &set->events[index];
		int needed = event_is_clock(event) ? CLOCK_TIMERS : 1;

		for (int i = 0; event->source == &perf_source && i < needed; i++)
			events[count++] = index;
	}
	return count;
}

static uint32_t configure(const struct event_set *set, struct settings *settings)
{
	for (uint32_t i = 0; i < set->count; i++)
		settings->pacing[i] = event_pacing(set, &set->events[i]);
	/* With several events, each perf event also has a link. */
	return list_perf_events(set, (uint32_t[MAX_PERF_EVENTS]){ 0 }) * (set->count > 1 ? 2 : 1);
}

static bool is_timer(const struct perf_source *perf, uint32_t index)
{
	return event_is_clock(&perf->set->events[perf->events[index]]);
}

static struct source *create(const struct program *program, const struct event_set *set)
{
	struct perf_source *perf = g_malloc0(sizeof(*perf) + program->possible_cpus * sizeof(*perf->cpus));

	*perf = (struct perf_source){
		{ &perf_source }, program, set, .random = g_rand_new(), .epoch_end = UINT64_MAX
	};
	perf->tick_ns = event_period(set, &clock_event);
	perf->count = list_perf_events(set, perf->events);
	for (uint32_t i = 0; i < perf->count; i++)
		perf->has_clock |= is_timer(perf, i);
	return &perf->source;
}

static void remove_cpu(struct source *source, uint32_t cpu)
{
	struct perf_source *perf = (struct perf_source *)source;

	for (uint32_t i = 0; perf->cpus[cpu].is_open && i < perf->count; i++) {
		close_fd(&perf->cpus[cpu].link_fds[i]);
		close_fd(&perf->cpus[cpu].fds[i]);
	}
	perf->cpus[cpu].is_open = false;
}

static void destroy(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;

	for (int cpu = 0; cpu < perf->program->possible_cpus; cpu++)
		remove_cpu(source, cpu);
	g_rand_free(perf->random);
	g_free(perf);
}

static void restart_timers(struct perf_source *perf, struct perf_cpu *events)
{
	const uint64_t *period = events->dither.periods;

	dither_draw_periods(&events->dither, perf->random, perf->tick_ns, monotonic_ns(), perf->epoch_length);
	for (uint32_t i = 0; i < perf->count; i++)
		if (is_timer(perf, i))
			ioctl(events->fds[i], PERF_EVENT_IOC_PERIOD, period++);
}

/* Starts or stops the events of @cpu, as @perf->running says. */
static void run_cpu(struct perf_source *perf, uint32_t cpu)
{
	struct perf_cpu *events = &perf->cpus[cpu];

	if (perf->running) {
		perf->program->reports[cpu].counted_until = 0;
		dither_init(&events->dither, perf->tick_ns < LONGEST_AWAITED_TICK_NS ? 0 : perf->tick_ns);
		restart_timers(perf, events);
	}
	for (uint32_t i = 0; i < perf->count; i++)
		ioctl(events->fds[i], perf->running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* One program serves all events. A link tells it which of several has fired; one alone needs none. */
static bool attach(const struct perf_source *perf, struct perf_cpu *events, uint32_t index)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = perf->events[index]);
	int program = perf->program->perf_event_fd;

	if (perf->set->count == 1)
		return !ioctl(events->fds[index], PERF_EVENT_IOC_SET_BPF, program);
	events->link_fds[index] = bpf_link_create(program, events->fds[index], BPF_PERF_EVENT, &options);
	return events->link_fds[index] >= 0;
}

static bool open_event(struct perf_source *perf, uint32_t cpu, uint32_t index, GError **error)
{
	const struct event *event = &perf->set->events[perf->events[index]];
	int fd = perf->cpus[cpu].fds[index] = perf_open(event_attributes(perf->set, event), cpu);

	if (fd < 0 && event->type != PERF_TYPE_SOFTWARE &&
	    (errno == ENOENT || errno == EOPNOTSUPP || errno == EINVAL || errno == ENODEV))
		return fail(error,
			    "this machine cannot sample %s: CPU %u has no such counter, as is usual in a "
			    "virtual machine; leave out -e to sample cpu-clock",
			    event->name, cpu);
	if (fd < 0)
		return perf_refused(cpu, error);
	return attach(perf, &perf->cpus[cpu], index) ||
	       fail(error, "cannot attach the BPF program to CPU %u (%s); the kernel needs CONFIG_BPF_EVENTS",
		    cpu, g_strerror(errno));
}

static bool add_cpu(struct source *source, uint32_t cpu, GError **error)
{
	struct perf_source *perf = (struct perf_source *)source;

	perf->cpus[cpu].is_open = true;
	for (uint32_t i = 0; i < perf->count; i++)
		perf->cpus[cpu].fds[i] = perf->cpus[cpu].link_fds[i] = -1;
	for (uint32_t i = 0; i < perf->count; i++)
		if (!open_event(perf, cpu, i, error))
			return false;
	if (perf->running)
		run_cpu(perf, cpu);
	return true;
}

static void plan_epoch(struct perf_source *perf)
{
	perf->epoch_length = dither_draw_epoch(perf->random, perf->tick_ns, perf->epoch_cost);
	perf->epoch_end = perf->running && perf->has_clock ? monotonic_ns() + perf->epoch_length : UINT64_MAX;
}

/*
 * New timers take a few ticks' time to fire, so a command that started at once would never be seen starting.
 * At a low rate that wait would be felt, and too few ticks are at stake.
 */
static void await_first_ticks(struct perf_source *perf)
{
	double ticks = g_rand_double_range(perf->random, CLOCK_TIMERS, 2 * CLOCK_TIMERS);

	if (perf->tick_ns < LONGEST_AWAITED_TICK_NS)
		g_usleep((gulong)(ticks * (double)perf->tick_ns / 1000));
}

static void run(struct source *source, bool running)
{
	struct perf_source *perf = (struct perf_source *)source;

	perf->running = running;
	plan_epoch(perf);
	for (int cpu = 0; cpu < perf->program->possible_cpus; cpu++)
		if (perf->cpus[cpu].is_open)
			run_cpu(perf, cpu);
	if (running)
		await_first_ticks(perf);
}

static uint64_t tend(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;

	if (monotonic_ns() < perf->epoch_end)
		return perf->epoch_end;

	uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	plan_epoch(perf);
	for (int cpu = 0; cpu < perf->program->possible_cpus; cpu++)
		if (perf->cpus[cpu].is_open)
			restart_timers(perf, &perf->cpus[cpu]);
	perf->epoch_cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
	return perf->epoch_end;
}

static double coverage(const struct source *source, uint32_t event)
{
	const struct perf_source *perf = (const struct perf_source *)source;
	struct {
		uint64_t count, enabled, running;
	} reading, sum = { 0 };

	for (int cpu = 0; cpu < perf->program->possible_cpus; cpu++) {
		for (uint32_t i = 0; perf->cpus[cpu].is_open && i < perf->count; i++) {
			if (perf->events[i] == event &&
			    read(perf->cpus[cpu].fds[i], &reading, sizeof(reading)) == sizeof(reading)) {
				sum.enabled += reading.enabled;
				sum.running += reading.running;
			}
		}
	}
	return sum.enabled ? (double)sum.running / (double)sum.enabled : 1;
}

const struct source_class perf_source = {
	configure, create, destroy, add_cpu, remove_cpu, run, tend, coverage
};
