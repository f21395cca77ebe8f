#include "collect/pipeline/pipeline.h"

#include "base/clock.h"

/* If the disk stalls, ticks past this backlog are counted as lost. */
#define MAX_QUEUED_BYTES (256 << 20)

struct batch_queue {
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
	struct batch_queue *batch_queue = data;

	for (void *next; (next = g_async_queue_pop(batch_queue->queue)) != batch_queue;) {
		g_autoptr(Batch) batch = next;
		GError *error = NULL;

		if (!batch_queue->failure && !batch_queue->consume(batch_queue->context, batch, &error))
			g_atomic_pointer_set(&batch_queue->failure, error);
		g_atomic_pointer_add(&batch_queue->queued_bytes, -(gssize)batch_bytes(batch));
	}
	return NULL;
}

struct batch_queue *batch_queue_create(const char *thread_name, batch_consumer *consume, void *context,
				       GError **error)
{
	struct batch_queue *batch_queue = g_new0(struct batch_queue, 1);

	batch_queue->consume = consume;
	batch_queue->context = context;
	batch_queue->cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	batch_queue->queue = g_async_queue_new();
	batch_queue->thread = g_thread_try_new(thread_name, work, batch_queue, error);
	if (!batch_queue->thread)
		g_clear_pointer(&batch_queue, batch_queue_destroy);
	return batch_queue;
}

bool batch_queue_join(struct batch_queue *batch_queue, GError **error)
{
	if (batch_queue->thread) {
		g_async_queue_push(batch_queue->queue, batch_queue);
		g_thread_join(g_steal_pointer(&batch_queue->thread));
	}
	if (batch_queue->failure)
		g_propagate_error(error, g_error_copy(batch_queue->failure));
	return !batch_queue->failure;
}

void batch_queue_destroy(struct batch_queue *batch_queue)
{
	batch_queue_join(batch_queue, NULL);
	g_async_queue_unref(batch_queue->queue);
	g_clear_error(&batch_queue->failure);
	g_free(batch_queue);
}

uint64_t batch_queue_cpu_ns(const struct batch_queue *batch_queue)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - batch_queue->cpu_before;
}

bool batch_queue_submit(struct batch_queue *batch_queue, struct batch *batch)
{
	if ((gsize)g_atomic_pointer_get(&batch_queue->queued_bytes) > MAX_QUEUED_BYTES) {
		batch_drop_ticks(batch);
		batch_queue->dropped += batch->ticks;
	}
	batch->counters[COUNTER_LOST] += batch_queue->dropped;
	batch->counters[COUNTER_OWN_CPU_NS] = batch_queue_cpu_ns(batch_queue);
	g_atomic_pointer_add(&batch_queue->queued_bytes, batch_bytes(batch));
	g_async_queue_push(batch_queue->queue, batch);
	return !g_atomic_pointer_get(&batch_queue->failure);
}
