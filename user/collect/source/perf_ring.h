/* A perf event on one CPU, and the buffer that it writes its records to. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_PERF_RECORD_BYTES 65536

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	/* Positions only grow. Records from @tail on are unread. */
	uint64_t tail;
};

/* For all tasks on @cpu. Returns a descriptor, or -1 and sets errno. */
int perf_open(struct perf_event_attr attributes, uint32_t cpu);

/* Fails with what errno means after perf_open(). */
bool perf_refused(uint32_t cpu, GError **error);

/* The descriptor becomes readable when a quarter of @size, a power of two, has been written. */
bool perf_ring_init(struct perf_ring *ring, struct perf_event_attr attributes, uint32_t cpu, size_t size,
		    GError **error);
void perf_ring_deinit(struct perf_ring *ring);

static inline uint64_t perf_ring_head(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* The aligned word at @position, which cannot wrap around. */
static inline const void *perf_ring_word(const struct perf_ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

/* The record at @position: in place, or in @spare (of MAX_PERF_RECORD_BYTES) if it wraps around. */
const struct perf_event_header *perf_ring_record(const struct perf_ring *ring, uint64_t position,
						 void *spare);

/* Hands all before @position back to the kernel. */
static inline void perf_ring_release(struct perf_ring *ring, uint64_t position)
{
	ring->tail = position;
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}
