#include "collect/capture/drain.h"

#include <limits.h>

#include "base/clock.h"
#include "collect/capture/side_band.h"

/* After the header come the raw data's size, and the padding that the program sends to align the sample. */
#define SAMPLE_OFFSET (sizeof(struct perf_event_header) + 8)
#define LARGEST_SIDE_BAND_RECORD (PATH_MAX + 128)
#define CACHE_LINE_BYTES 64
#define USUAL_RECORD_BYTES 384
#define READ_AHEAD_BYTES 2048
#define READ_AHEAD_RECORDS 4

struct pending {
	uint64_t time;
	/* In the buffer; or the index of an overflow slot. */
	uint64_t position;
	uint32_t cpu_index;
	enum {
		FROM_SIDE_BAND,
		FROM_FULL_SIDE_BAND,
		FROM_SAMPLES,
		FROM_OVERFLOW
	} source;
};

struct drain {
	GArray *cpus;
	struct cpu_report *reports;
	struct drain_handlers handlers;
	GArray *pending, *spare_pending;
	uint64_t horizon;
	uint64_t spare[MAX_PERF_RECORD_BYTES / 8];
	uint64_t look_ahead_spare[MAX_PERF_RECORD_BYTES / 8];
};

struct drain *drain_create(GArray *cpus, struct cpu_report *reports, struct drain_handlers handlers)
{
	struct drain *drain = g_new0(struct drain, 1);

	drain->cpus = cpus;
	drain->reports = reports;
	drain->handlers = handlers;
	drain->pending = g_array_new(FALSE, FALSE, sizeof(struct pending));
	drain->spare_pending = g_array_new(FALSE, FALSE, sizeof(struct pending));
	return drain;
}

void drain_destroy(struct drain *drain)
{
	g_array_unref(drain->pending);
	g_array_unref(drain->spare_pending);
	g_free(drain);
}

/* Other CPUs wrote the records, and each would be waited for in turn. */
static void prefetch(const struct perf_ring *ring, uint64_t position, size_t size)
{
	for (size_t at = 0; at < MIN(size, USUAL_RECORD_BYTES); at += CACHE_LINE_BYTES)
		__builtin_prefetch(perf_ring_word(ring, position + at));
}

static void gather_ring(struct drain *drain, const struct perf_ring *ring, struct pending next)
{
	uint64_t head = perf_ring_head(ring);

	for (next.position = ring->tail; next.position < head;) {
		const struct perf_event_header *header = perf_ring_word(ring, next.position);
		uint64_t time_offset =
			next.source == FROM_SIDE_BAND ? header->size - sizeof(uint64_t) : SAMPLE_OFFSET;

		/* An interrupt can swap two records' times. They keep their order, to be released in it. */
		if (next.source == FROM_SIDE_BAND || header->type == PERF_RECORD_SAMPLE)
			next.time = MAX(next.time,
					*(const uint64_t *)perf_ring_word(ring, next.position + time_offset));
		if (next.time > drain->horizon)
			return;
		g_array_append_val(drain->pending, next);
		prefetch(ring, next.position + READ_AHEAD_BYTES, header->size);
		next.position += header->size;
	}
	if (next.source == FROM_SIDE_BAND && head - ring->tail > ring->size - LARGEST_SIDE_BAND_RECORD) {
		next.source = FROM_FULL_SIDE_BAND;
		g_array_append_val(drain->pending, next);
	}
}

static void gather_overflow(struct drain *drain, uint32_t cpu_index)
{
	struct cpu_buffers *buffers = cpu_buffers_at(drain->cpus, cpu_index);
	struct cpu_report *report = &drain->reports[buffers->cpu];
	uint64_t overflowed = __atomic_load_n(&report->overflowed, __ATOMIC_ACQUIRE);
	bool emptied = true;

	if (overflowed == buffers->overflow_seen)
		return;
	for (size_t i = 0; i < OVERFLOW_SLOTS; i++) {
		const struct overflow_slot *slot = &report->overflow[i];

		if (__atomic_load_n(&slot->ticks, __ATOMIC_ACQUIRE) == slot->taken)
			continue;

		struct pending next = { slot->last_time, i, cpu_index, FROM_OVERFLOW };

		if (next.time <= drain->horizon)
			g_array_append_val(drain->pending, next);
		else
			emptied = false;
	}
	if (emptied)
		buffers->overflow_seen = overflowed;
}

static void handle_overflow(struct drain *drain, uint32_t cpu, struct overflow_slot *slot)
{
	uint32_t ticks = __atomic_load_n(&slot->ticks, __ATOMIC_ACQUIRE);
	struct overflow_slot copy = *slot;

	__atomic_store_n(&slot->taken, ticks, __ATOMIC_RELEASE);
	drain->handlers.overflow(drain->handlers.context, cpu, &copy, ticks - copy.taken);
}

static void handle(struct drain *drain, const struct pending *next)
{
	const struct drain_handlers *handlers = &drain->handlers;
	struct cpu_buffers *buffers = cpu_buffers_at(drain->cpus, next->cpu_index);

	if (next->source == FROM_OVERFLOW) {
		handle_overflow(drain, buffers->cpu, &drain->reports[buffers->cpu].overflow[next->position]);
	} else if (next->source == FROM_FULL_SIDE_BAND) {
		struct task_event loss = { .kind = TASK_EVENTS_LOST,
					   .time = next->time,
					   .until = monotonic_ns() };

		handlers->loss(handlers->context, &loss);
	} else {
		struct perf_ring *ring =
			next->source == FROM_SAMPLES ? &buffers->samples : &buffers->side_band;
		const struct perf_event_header *record = perf_ring_record(ring, next->position, drain->spare);

		/* A sample buffer's LOST records repeat what the program has counted. */
		if (next->source == FROM_SIDE_BAND)
			handlers->side_band(handlers->context, record);
		else if (record->type == PERF_RECORD_SAMPLE)
			handlers->sample(handlers->context, buffers->cpu,
					 (const void *)((const char *)record + SAMPLE_OFFSET));
		perf_ring_release(ring, next->position + record->size);
	}
}

/* Stable, and a byte of the time at a pass. With 256 CPUs, g_array_sort() would be 6% of a tick's cost. */
static void sort_by_time(struct drain *drain)
{
	const struct pending *from = (const struct pending *)drain->pending->data;
	size_t count = drain->pending->len;
	uint64_t first = drain->horizon;

	for (size_t i = 0; i < count; i++)
		first = MIN(first, from[i].time);
	for (unsigned int shift = 0; shift < 64 && (drain->horizon - first) >> shift; shift += 8) {
		GArray *sorted = g_array_set_size(drain->spare_pending, count);
		uint32_t starts[256 + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			starts[(uint8_t)((from[i].time - first) >> shift) + 1]++;
		for (size_t digit = 1; digit < 256; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			g_array_index(sorted, struct pending,
				      starts[(uint8_t)((from[i].time - first) >> shift)]++) = from[i];
		drain->spare_pending = drain->pending;
		drain->pending = sorted;
		from = (const struct pending *)sorted->data;
	}
}

uint64_t drain_run(struct drain *drain)
{
	drain->horizon = monotonic_ns();
	g_array_set_size(drain->pending, 0);
	for (uint32_t i = 0; i < drain->cpus->len; i++) {
		struct cpu_buffers *buffers = cpu_buffers_at(drain->cpus, i);

		gather_ring(drain, &buffers->side_band,
			    (struct pending){ .cpu_index = i, .source = FROM_SIDE_BAND });
		if (buffers->samples.control) {
			gather_ring(drain, &buffers->samples,
				    (struct pending){ .cpu_index = i, .source = FROM_SAMPLES });
			gather_overflow(drain, i);
		}
	}
	sort_by_time(drain);

	const struct pending *pending = (const struct pending *)drain->pending->data;

	for (size_t i = 0; i < drain->pending->len; i++) {
		const struct pending *soon = &pending[MIN(i + READ_AHEAD_RECORDS, drain->pending->len - 1)];

		if (soon->source == FROM_SAMPLES)
			prefetch(&cpu_buffers_at(drain->cpus, soon->cpu_index)->samples, soon->position,
				 USUAL_RECORD_BYTES);
		handle(drain, &pending[i]);
	}
	return drain->horizon;
}

void drain_look_ahead(struct drain *drain, void (*visit)(void *context, const struct task_event *event),
		      void *context)
{
	struct task_event event;

	for (size_t i = 0; i < drain->cpus->len; i++) {
		const struct perf_ring *ring = &cpu_buffers_at(drain->cpus, i)->side_band;

		for (uint64_t position = ring->tail, head = perf_ring_head(ring); position < head;) {
			const struct perf_event_header *record =
				perf_ring_record(ring, position, drain->look_ahead_spare);

			if (side_band_task_event(record, &event))
				visit(context, &event);
			position += record->size;
		}
	}
}
