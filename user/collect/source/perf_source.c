#include "collect/source/source.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "collect/capture/side_band.h"

/* About 170 execs of a program with ten libraries. */
#define SIDE_BAND_BYTES (256 << 10)

bool cpu_events_init(struct cpu_events *events, uint32_t cpu, GError **error)
{
	*events = (struct cpu_events){ .cpu = cpu };
	return perf_ring_init(&events->side_band, side_band_attributes(), cpu, SIDE_BAND_BYTES, error);
}

/* One program serves all events. A link tells it which of several has fired; one alone needs none. */
static bool attach(int fd, const struct program *program, const struct event_set *set, uint32_t index,
		   int *link_fd)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);

	if (set->count == 1)
		return !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program->tick_fd);
	*link_fd = bpf_link_create(program->tick_fd, fd, BPF_PERF_EVENT, &options);
	return *link_fd >= 0;
}

static bool add_source(struct cpu_events *events, const struct program *program, const struct event_set *set,
		       uint32_t index, GError **error)
{
	uint32_t source = events->source_count++;
	const struct event *event = &set->events[index];
	int fd = perf_open(event_attributes(set, event), events->cpu);

	events->sources[source].fd = fd;
	events->sources[source].link_fd = -1;
	events->sources[source].event = index;
	events->sources[source].is_timer = event_pacing(set, event) == PACED_BY_CLOCK;
	if (fd < 0 && event->type != PERF_TYPE_SOFTWARE &&
	    (errno == ENOENT || errno == EOPNOTSUPP || errno == EINVAL || errno == ENODEV))
		return fail(error,
			    "this machine cannot sample %s: CPU %u has no such counter, as is usual in a "
			    "virtual machine; "
			    "leave out -e to sample cpu-clock",
			    event->name, events->cpu);
	if (fd < 0)
		return perf_refused(events->cpu, error);
	return attach(fd, program, set, index, &events->sources[source].link_fd) ||
	       fail(error, "cannot attach the BPF program to CPU %u (%s); the kernel needs CONFIG_BPF_EVENTS",
		    events->cpu, g_strerror(errno));
}

bool cpu_events_add_sources(struct cpu_events *events, const struct program *program,
			    const struct event_set *set, size_t buffer_bytes, GError **error)
{
	const struct perf_event_attr output = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
	};

	if (!perf_ring_init(&events->samples, output, events->cpu, buffer_bytes, error))
		return false;
	if (bpf_map_update_elem(program->samples_fd, &events->cpu, &events->samples.fd, BPF_ANY))
		return perf_refused(events->cpu, error);
	for (uint32_t index = 0; index < set->count; index++) {
		int sources = event_pacing(set, &set->events[index]) == PACED_BY_CLOCK ? CLOCK_TIMERS : 1;

		while (sources--)
			if (!add_source(events, program, set, index, error))
				return false;
	}
	return true;
}

void cpu_events_deinit(struct cpu_events *events)
{
	for (uint32_t i = 0; i < events->source_count; i++) {
		close_fd(&events->sources[i].link_fd);
		close_fd(&events->sources[i].fd);
	}
	perf_ring_deinit(&events->samples);
	perf_ring_deinit(&events->side_band);
}

void cpu_events_run(struct cpu_events *events, bool run)
{
	for (uint32_t i = 0; i < events->source_count; i++)
		ioctl(events->sources[i].fd, run ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void cpu_events_start_epoch(struct cpu_events *events, GRand *random, uint64_t tick, uint64_t length)
{
	const uint64_t *period = events->dither.periods;

	dither_draw_periods(&events->dither, random, tick, monotonic_ns(), length);
	for (uint32_t i = 0; i < events->source_count; i++)
		if (events->sources[i].is_timer)
			ioctl(events->sources[i].fd, PERF_EVENT_IOC_PERIOD, period++);
}

static bool is_empty(const struct perf_ring *ring)
{
	return !ring->control || perf_ring_head(ring) == ring->tail;
}

/* The kernel says nothing, but a dead event's time stands still. */
bool cpu_events_are_spent(const struct cpu_events *events)
{
	struct {
		uint64_t count, enabled;
	} first = { 0 }, second = { 0 };

	if (read(events->side_band.fd, &first, sizeof(first)) < 0 ||
	    read(events->side_band.fd, &second, sizeof(second)) < 0)
		return false;
	return first.enabled == second.enabled && is_empty(&events->side_band) && is_empty(&events->samples);
}

void cpu_events_add_times(const struct cpu_events *events, uint32_t event, uint64_t *enabled,
			  uint64_t *running)
{
	struct {
		uint64_t count, enabled, running;
	} reading;

	for (uint32_t i = 0; i < events->source_count; i++) {
		if (events->sources[i].event == event &&
		    read(events->sources[i].fd, &reading, sizeof(reading)) == sizeof(reading)) {
			*enabled += reading.enabled;
			*running += reading.running;
		}
	}
}
