/*
 * replay PID CPUS TICKS OUTPUT
 * Takes real samples of a process, and then feeds them to the recorder over and over, from the buffers of
 * CPUS imaginary CPUs with a thread each. Prints the CPU seconds that the way from buffer to file took.
 *
 * It is the product's own session, with three of its functions wrapped by the linker.
 */
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>

#include "base/clock.h"
#include "collect/capture/drain.h"
#include "collect/pipeline/file_sink.h"
#include "collect/pipeline/session.h"

#define TAKING_HZ 9999
#define TAKING_NS (8 * NS_PER_SECOND)
/* What a CPU has at 999 Hz, after the 50 ms between two drains. */
#define TICKS_IN_A_DRAIN 50
#define RING_BYTES (256 << 10)
#define FIRST_SPARE_TID (1 << 22)

struct record {
	struct perf_event_header header;
	uint32_t raw_size, padding;
	struct sample sample;
};

static struct drain_handlers resolving;
static GPtrArray *taken;
static struct drain *imaginary;
static sem_t stored;

struct drain *__real_drain_create(GArray *cpus, struct cpu_report *reports, struct drain_handlers handlers);
struct drain *__wrap_drain_create(GArray *cpus, struct cpu_report *reports, struct drain_handlers handlers);
uint64_t __real_drain_run(struct drain *drain);
uint64_t __wrap_drain_run(struct drain *drain);
void __real_batch_destroy(struct batch *batch);
void __wrap_batch_destroy(struct batch *batch);

/* Copies go on, to teach the kernel. The rest are held back, so that the replay is the first to name them. */
static void take(void *context, uint32_t cpu, const struct sample *sample)
{
	size_t size = (const char *)sample_tail(sample) - (const char *)sample;

	if (sample->flags != SAMPLE_HAS_USER_STACK) {
		resolving.sample(context, cpu, sample);
		return;
	}

	struct record *record = g_malloc0(offsetof(struct record, sample) + size);

	record->header.type = PERF_RECORD_SAMPLE;
	record->header.size = offsetof(struct record, sample) + size;
	memcpy(&record->sample, sample, size);
	g_ptr_array_add(taken, record);
}

struct drain *__wrap_drain_create(GArray *cpus, struct cpu_report *reports, struct drain_handlers handlers)
{
	resolving = handlers;
	handlers.sample = take;
	return __real_drain_create(cpus, reports, handlers);
}

uint64_t __wrap_drain_run(struct drain *drain)
{
	return __real_drain_run(imaginary ?: drain);
}

void __wrap_batch_destroy(struct batch *batch)
{
	__real_batch_destroy(batch);
	sem_post(&stored);
}

static struct perf_ring imagine_ring(size_t size)
{
	return (struct perf_ring){ .fd = -1,
				   .control = g_new0(struct perf_event_mmap_page, 1),
				   .data = g_malloc0(size),
				   .size = size };
}

static GArray *imagine_cpus(uint32_t count)
{
	GArray *cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu_buffers));

	for (uint32_t cpu = 0; cpu < count; cpu++)
		g_array_append_val(cpus, ((struct cpu_buffers){ .cpu = cpu,
								.side_band = imagine_ring(RING_BYTES),
								.samples = imagine_ring(RING_BYTES) }));
	imaginary = __real_drain_create(cpus, g_new0(struct cpu_report, count), resolving);
	return cpus;
}

static void put(struct perf_ring *ring, const struct record *record)
{
	size_t at = ring->control->data_head % ring->size, first = MIN(record->header.size, ring->size - at);

	memcpy((uint8_t *)ring->data + at, record, first);
	memcpy((uint8_t *)ring->data, (const uint8_t *)record + first, record->header.size - first);
	ring->control->data_head += record->header.size;
	g_assert(ring->control->data_head - ring->tail <= ring->size);
}

/* Their times are spread over those since @since, with each CPU's timer in a phase of its own. */
static void fill(GArray *cpus, uint64_t since, uint64_t now, GRand *random)
{
	uint64_t period = (now - since) / TICKS_IN_A_DRAIN;

	for (uint32_t cpu = 0; cpu < cpus->len; cpu++) {
		for (uint32_t tick = 0; tick < TICKS_IN_A_DRAIN; tick++) {
			struct record *record = taken->pdata[g_rand_int_range(random, 0, (gint32)taken->len)];

			record->sample.time =
				since + period * tick + period * (cpu * 97 % cpus->len) / cpus->len;
			record->sample.task.tid = FIRST_SPARE_TID + cpu;
			put(&g_array_index(cpus, struct cpu_buffers, cpu).samples, record);
		}
	}
}

/* One batch at a time, as on one core. */
static void step(struct session *session, uint64_t deadline)
{
	if (!session_step(session, deadline, -1))
		g_error("the recording failed");
	sem_wait(&stored);
}

static uint64_t replay(struct session *session, GArray *cpus, uint64_t ticks)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t began = clock_ns(CLOCK_PROCESS_CPUTIME_ID), filling = 0, since = monotonic_ns();

	for (ticks += session->ticks; session->ticks < ticks; step(session, 0)) {
		uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID), now = monotonic_ns();

		fill(cpus, since, now, random);
		since = now;
		filling += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
	}
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began - filling;
}

int main(int argc, char **argv)
{
	struct target target;
	struct capture_options options = { .target = &target,
					   .events = { { clock_event }, 1, TAKING_HZ, 0 } };
	g_autoptr(GError) error = NULL;

	if (argc != 5)
		g_error("usage: replay PID CPUS TICKS OUTPUT");
	target_init(&target);
	g_array_append_val(target.pids, (uint32_t){ strtoul(argv[1], NULL, 10) });
	taken = g_ptr_array_new();
	sem_init(&stored, 0, 0);

	struct session *session = session_create(&options, NULL, NULL, &error);
	int fd = open(argv[4], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct file_sink *sink = session ? file_sink_create(session->pipeline, fd, &error) : NULL;

	if (!sink || !session_start(session, &error))
		g_error("%s", error->message);
	while (monotonic_ns() < session->pipeline->start + TAKING_NS)
		step(session, session->pipeline->start + TAKING_NS);
	capture_run(session->capture, false);
	step(session, 0);
	if (taken->len < TAKING_HZ / 10)
		g_error("the process gave only %u samples", taken->len);

	uint64_t before = session->ticks;
	uint64_t spent =
		replay(session, imagine_cpus(strtoul(argv[2], NULL, 10)), strtoull(argv[3], NULL, 10));

	if (!file_sink_finish(sink, UINT64_MAX, NULL, NULL, &error))
		g_error("%s", error->message);
	printf("{\"cpu_us\": %" G_GUINT64_FORMAT ", \"ticks\": %" G_GUINT64_FORMAT ", \"samples\": %u}\n",
	       spent / 1000, session->ticks - before, taken->len);
	return 0;
}
