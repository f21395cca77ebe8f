/* The user's half of bpf/source/scheduler.h. The program itself is loaded with the sampler. */
#include "collect/source/source.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/source/perf_ring.h"

/* A perf event that nobody reads. Each record that is written to it makes its CPU interrupt itself. */
struct nudge {
	int fd;
	void *buffer; /* or NULL */
};

struct scheduler_source {
	struct source source;
	const struct program *program;
	struct nudge nudges[]; /* one for each possible CPU */
};

/* The control page, and one for records. */
static size_t buffer_bytes(void)
{
	return 2 * (size_t)getpagesize();
}

static uint32_t configure(const struct event_set *set, struct settings *settings)
{
	settings->samples_waits = true;
	for (uint32_t i = 0; i < set->count; i++)
		if (set->events[i].wait_source)
			settings->wall_event = i;
	return 1;
}

static struct source *create(const struct program *program, const struct event_set *set G_GNUC_UNUSED)
{
	struct scheduler_source *scheduler =
		g_malloc0(sizeof(*scheduler) + program->possible_cpus * sizeof(*scheduler->nudges));

	*scheduler = (struct scheduler_source){ { &scheduler_source }, program };
	return &scheduler->source;
}

static void remove_cpu(struct source *source, uint32_t cpu)
{
	struct nudge *nudge = &((struct scheduler_source *)source)->nudges[cpu];

	if (!nudge->buffer)
		return;
	munmap(g_steal_pointer(&nudge->buffer), buffer_bytes());
	close_fd(&nudge->fd);
}

static void destroy(struct source *source)
{
	struct scheduler_source *scheduler = (struct scheduler_source *)source;

	for (int cpu = 0; cpu < scheduler->program->possible_cpus; cpu++)
		remove_cpu(source, cpu);
	g_free(scheduler);
}

static bool add_cpu(struct source *source, uint32_t cpu, GError **error)
{
	struct scheduler_source *scheduler = (struct scheduler_source *)source;
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
		.wakeup_events = 1,
	};
	auto_fd fd = perf_open(attributes, cpu);
	/* In a buffer that is mapped read-only, the kernel overwrites old records, so it is never full. */
	void *buffer = fd < 0 ? MAP_FAILED : mmap(NULL, buffer_bytes(), PROT_READ, MAP_SHARED, fd, 0);

	if (buffer == MAP_FAILED)
		return perf_refused(cpu, error);
	scheduler->nudges[cpu] = (struct nudge){ g_steal_fd(&fd), buffer };
	return !bpf_map_update_elem(scheduler->program->nudges_fd, &cpu, &scheduler->nudges[cpu].fd,
				    BPF_ANY) ||
	       perf_refused(cpu, error);
}

/* A wait that ends after the stop is still sampled, with its ticks up to then. */
static void run(struct source *source, bool running)
{
	struct wall_span *span = ((struct scheduler_source *)source)->program->wall_span;

	__atomic_store_n(running ? &span->start : &span->end, monotonic_ns(), __ATOMIC_SEQ_CST);
}

static uint64_t tend(struct source *source G_GNUC_UNUSED)
{
	return UINT64_MAX;
}

static double coverage(const struct source *source G_GNUC_UNUSED, uint32_t event G_GNUC_UNUSED)
{
	return 1;
}

const struct source_class scheduler_source = { configure,  create, destroy, add_cpu,
					       remove_cpu, run,    tend,    coverage };
