#include "collect/pipeline/batch_queue.h"

#include "base/clock.h"

/* If the disk stalls, ticks past this backlog are counted as lost. */
#define MAX_QUEUED_BYTES (256 << 20)

struct relay {
	batch_consumer *consume;
	void *context;
	GThread *thread;
	/* Of batches. The relay itself, in place of one, ends the thread. */
	GAsyncQueue *queue;
	/* Shared by both threads. */
	gsize queued_bytes;
	GError *failure;
	/* The submitting thread's. */
	uint64_t dropped;
	uint64_t cpu_before;
};

static size_t batch_bytes(const struct batch *batch)
{
	return batch->items->len * sizeof(struct item) + batch->frames->len * sizeof(struct frame);
}

static void *work(void *data)
{
	struct relay *relay = data;

	for (void *next; (next = g_async_queue_pop(relay->queue)) != relay;) {
		g_autoptr(Batch) batch = next;
		GError *error = NULL;

		if (!relay->failure && !relay->consume(relay->context, batch, &error))
			g_atomic_pointer_set(&relay->failure, error);
		g_atomic_pointer_add(&relay->queued_bytes, -(gssize)batch_bytes(batch));
	}
	return NULL;
}

struct relay *relay_create(const char *thread_name, batch_consumer *consume, void *context, GError **error)
{
	struct relay *relay = g_new0(struct relay, 1);

	relay->consume = consume;
	relay->context = context;
	relay->cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	relay->queue = g_async_queue_new();
	relay->thread = g_thread_try_new(thread_name, work, relay, error);
	if (!relay->thread)
		g_clear_pointer(&relay, relay_destroy);
	return relay;
}

bool relay_join(struct relay *relay, GError **error)
{
	if (relay->thread) {
		g_async_queue_push(relay->queue, relay);
		g_thread_join(g_steal_pointer(&relay->thread));
	}
	if (relay->failure)
		g_propagate_error(error, g_error_copy(relay->failure));
	return !relay->failure;
}

void relay_destroy(struct relay *relay)
{
	relay_join(relay, NULL);
	g_async_queue_unref(relay->queue);
	g_clear_error(&relay->failure);
	g_free(relay);
}

uint64_t relay_cpu_ns(const struct relay *relay)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - relay->cpu_before;
}

bool relay_submit(struct relay *relay, struct batch *batch)
{
	if ((gsize)g_atomic_pointer_get(&relay->queued_bytes) > MAX_QUEUED_BYTES) {
		batch_drop_ticks(batch);
		relay->dropped += batch->ticks;
	}
	batch->counters[COUNTER_LOST] += relay->dropped;
	batch->counters[COUNTER_OWN_CPU_NS] = relay_cpu_ns(relay);
	g_atomic_pointer_add(&relay->queued_bytes, batch_bytes(batch));
	g_async_queue_push(relay->queue, batch);
	return !g_atomic_pointer_get(&relay->failure);
}
