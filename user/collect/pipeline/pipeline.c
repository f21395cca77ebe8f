#include "collect/pipeline/pipeline.h"

#include <malloc.h>

#include "base/clock.h"
#include "collect/pipeline/code_store.h"
#include "collect/pipeline/profile_builder.h"
#include "collect/runtime/common/runtime.h"
#include "profile/row_copier.h"

/* If the sink stalls, ticks past this backlog are counted as lost. */
#define MAX_QUEUED_BYTES (256 << 20)
#define POLL_INTERVAL_NS (50 * NS_PER_MS)
/* A code store judges by all the ticks that it has seen, so only a new one finds what is hot recently. */
#define RECENT_NS (10 * NS_PER_SECOND)
/* Compaction copies all that is needed, so it waits until it can free as much again, and this much more. */
#define LEAST_WASTE_BYTES (2 << 20)
#define NOTABLE_PERCENT_UNCOUNTED 3

struct pipeline *pipeline_create(struct io_context *io)
{
	struct pipeline *pipeline = g_new0(struct pipeline, 1);

	pipeline->profile = profile_create();
	pipeline->symbolizer = symbolizer_create(io);
	symbolizer_use_lister(pipeline->symbolizer, runtimes_list_functions);
	pipeline->queue = g_async_queue_new();
	pipeline->settle_at = UINT64_MAX;
	return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	pipeline_join(pipeline, NULL);
	g_clear_pointer(&pipeline->code_store, code_store_destroy);
	g_clear_pointer(&pipeline->builder, profile_builder_destroy);
	g_clear_pointer(&pipeline->locator, locator_destroy);
	symbolizer_destroy(pipeline->symbolizer);
	profile_destroy(pipeline->profile);
	g_async_queue_unref(pipeline->queue);
	g_clear_error(&pipeline->failure);
	g_free(pipeline);
}

static void renew_code_store(struct pipeline *pipeline)
{
	g_clear_pointer(&pipeline->code_store, code_store_destroy);
	if (pipeline->sink.kept_code != KEEP_NO_CODE)
		pipeline->code_store = code_store_create(pipeline->locator);
	pipeline->code_store_since = profile_run(pipeline->profile, LIVE_RUN)->duration_ns;
}

static bool process_batch(struct pipeline *pipeline, const struct batch *batch, GArray *samples,
			  GError **error)
{
	uint64_t duration = batch->horizon - pipeline->start;

	g_array_set_size(samples, 0);
	profile_builder_add(pipeline->builder, batch, samples);
	profile_update_run(pipeline->profile, LIVE_RUN, duration, batch->counters);
	if (batch->warning)
		profile_add_run_note(pipeline->profile, LIVE_RUN, batch->warning);
	if (pipeline->code_store)
		code_store_add(pipeline->code_store, batch, samples);
	if (pipeline->sink.kept_code == KEEP_CODE_HOT_RECENTLY &&
	    duration - pipeline->code_store_since >= RECENT_NS)
		renew_code_store(pipeline);
	if (batch->horizon - pipeline->polled_at >= POLL_INTERVAL_NS) {
		pipeline->polled_at = batch->horizon;
		symbolizer_poll(pipeline->symbolizer);
	}
	return pipeline->sink.take(pipeline->sink.context, batch, samples, error);
}

static size_t batch_bytes(const struct batch *batch)
{
	return batch->items->len * sizeof(struct item) + batch->frames->len * sizeof(struct frame);
}

static void *run_writer_thread(void *context)
{
	struct pipeline *pipeline = context;
	g_autoptr(GArray) samples = g_array_sized_new(FALSE, FALSE, sizeof(struct profile_sample), 1);

	for (void *next; (next = g_async_queue_pop(pipeline->queue)) != pipeline;) {
		g_autoptr(Batch) batch = next;
		GError *error = NULL;

		if (!pipeline->failure && !process_batch(pipeline, batch, samples, &error))
			g_atomic_pointer_set(&pipeline->failure, error);
		g_atomic_pointer_add(&pipeline->queued_bytes, -(gssize)batch_bytes(batch));
	}
	return NULL;
}

bool pipeline_start(struct pipeline *pipeline, GError **error)
{
	pipeline->locator = locator_create(pipeline->symbolizer, pipeline->profile, LIVE_RUN);
	pipeline->builder = profile_builder_create(pipeline->locator, pipeline->start);
	renew_code_store(pipeline);
	pipeline->cpu_before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	pipeline->thread = g_thread_try_new(pipeline->sink.thread_name, run_writer_thread, pipeline, error);
	return pipeline->thread;
}

uint64_t pipeline_cpu_ns(const struct pipeline *pipeline)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - pipeline->cpu_before_ns;
}

bool pipeline_submit(struct pipeline *pipeline, struct batch *batch)
{
	if ((gsize)g_atomic_pointer_get(&pipeline->queued_bytes) > MAX_QUEUED_BYTES) {
		batch_drop_ticks(batch);
		pipeline->dropped_ticks += batch->ticks;
	}
	batch->counters[COUNTER_LOST] += pipeline->dropped_ticks;
	batch->counters[COUNTER_OWN_CPU_NS] = pipeline_cpu_ns(pipeline);
	g_atomic_pointer_add(&pipeline->queued_bytes, batch_bytes(batch));
	g_async_queue_push(pipeline->queue, batch);
	return !g_atomic_pointer_get(&pipeline->failure);
}

void pipeline_ask_to_settle(struct pipeline *pipeline, uint64_t time)
{
	__atomic_store_n(&pipeline->settle_at, time, __ATOMIC_RELAXED);
}

uint64_t pipeline_settle_at(const struct pipeline *pipeline)
{
	return __atomic_load_n(&pipeline->settle_at, __ATOMIC_RELAXED);
}

bool pipeline_join(struct pipeline *pipeline, GError **error)
{
	if (pipeline->thread) {
		g_async_queue_push(pipeline->queue, pipeline);
		g_thread_join(g_steal_pointer(&pipeline->thread));
	}
	if (pipeline->failure)
		g_propagate_error(error, g_error_copy(pipeline->failure));
	return !pipeline->failure;
}

bool pipeline_finish(struct pipeline *pipeline, GError **error)
{
	if (!pipeline_join(pipeline, error))
		return false;
	if (pipeline->sink.kept_code == KEEP_CODE_HOT_OVERALL)
		code_store_finish(pipeline->code_store);
	profile_builder_finish(pipeline->builder);
	return true;
}

void pipeline_compact(struct pipeline *pipeline, struct profile_sample *samples, size_t count,
		      size_t needed_bytes)
{
	struct profile *old = pipeline->profile;

	if (profile_rough_bytes(old) < 2 * needed_bytes + LEAST_WASTE_BYTES)
		return;
	pipeline->profile = profile_extract(old, samples, count);
	locator_destroy(pipeline->locator);
	pipeline->locator = locator_create(pipeline->symbolizer, pipeline->profile, LIVE_RUN);
	profile_builder_move(pipeline->builder, pipeline->locator);
	renew_code_store(pipeline);
	profile_destroy(old);
	malloc_trim(0);
}

void pipeline_note_multiplexing(const struct pipeline *pipeline, struct profile *profile)
{
	for (profile_id event = 1; event < profile_event_end(profile); event++) {
		int uncounted = g_atomic_int_get(&pipeline->percent_uncounted[event - 1]);

		if (uncounted < NOTABLE_PERCENT_UNCOUNTED)
			continue;
		g_autofree char *text = g_strdup_printf(
			"%s had a hardware counter for only %d%% of the time, so its sums are that much of "
			"the truth. Sample fewer events at once.",
			profile_string(profile, profile_event(profile, event)->name), 100 - uncounted);

		profile_add_run_note(profile, LIVE_RUN, text);
	}
}
