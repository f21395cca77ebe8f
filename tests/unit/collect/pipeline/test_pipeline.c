/* The pipeline, with a sink of the test's own. */
#include "base/clock.h"
#include "collect/pipeline/pipeline.h"
#include "profile/row_copier.h"
#include "unit/support/names_rig.h"

#define PROCESSES_A_BATCH 500

typedef struct bench {
	struct io_context *io;
	struct pipeline *pipeline;
	struct binary *binary;
	uint64_t mark; /* an offset in that file */
	uint32_t batches;
	/* The sink puts here, for each batch, what chain_at() gives for its last sample. */
	GAsyncQueue *chains;
	uint32_t taken, compactions;
	uint32_t failing_batch;
} Bench;

/* As the agent's sink does at a window's end, it waits for lines, and keeps only the samples still to come.
 */
static bool take(void *context, G_GNUC_UNUSED const struct batch *batch, GArray *samples, GError **error)
{
	struct bench *bench = context;
	struct pipeline *pipeline = bench->pipeline;
	struct profile_sample *last = &g_array_index(samples, struct profile_sample, samples->len - 1);
	profile_id processes = profile_process_end(pipeline->profile);

	if (++bench->taken == bench->failing_batch) {
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC, "the sink is full");
		return false;
	}
	symbolizer_finish(pipeline->symbolizer, UINT64_MAX, NULL, NULL);
	pipeline_compact(pipeline, last, 1, 0);
	bench->compactions += profile_process_end(pipeline->profile) < processes;
	g_async_queue_push(
		bench->chains,
		(void *)chain_at(pipeline->profile, profile_stack(pipeline->profile, last->stack)->location));
	return true;
}

static struct bench *bench_create(enum kept_code kept_code)
{
	struct bench *bench = g_new0(struct bench, 1);

	shell("cp full1 sampled");
	bench->io = io_context_create();
	bench->pipeline = pipeline_create(bench->io);
	bench->binary = open_binary("sampled");
	assert_int_equal(binary_extent(bench->binary, symbol_address("full1", "mark"), 1, &bench->mark), 1);
	bench->chains = g_async_queue_new();
	profile_add_run(bench->pipeline->profile, &(struct profile_run){ 0 });
	profile_add_event(bench->pipeline->profile, &(struct profile_event){ .run = LIVE_RUN });
	bench->pipeline->sink = (struct sink){ take, bench, "test-writer", kept_code };
	assert_true(pipeline_start(bench->pipeline, NULL));
	return bench;
}

static void bench_destroy(struct bench *bench)
{
	pipeline_destroy(bench->pipeline);
	binary_unref(bench->binary);
	io_context_destroy(bench->io);
	g_async_queue_unref(bench->chains);
	g_free(bench);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, bench_destroy)

/* A second's worth of new processes, each with one tick at the mark. */
static bool submit(struct bench *bench)
{
	struct batch *batch = batch_create(NULL);
	struct frame leaf = { .kind = CODE_NATIVE, .binary = bench->binary, .address = bench->mark };

	g_array_append_val(batch->frames, leaf);
	for (uint32_t i = 1; i <= PROCESSES_A_BATCH; i++) {
		struct item item = { .kind = ITEM_TICK,
				     .tick = { .process_serial = bench->batches * PROCESSES_A_BATCH + i,
					       .count = 1,
					       .frame_count = 1,
					       .cgroup = g_ref_string_new("/") } };

		item.tick.task.pid = item.tick.task.tid = item.tick.process_serial;
		g_array_append_val(batch->items, item);
	}
	batch->horizon = ++bench->batches * NS_PER_SECOND;
	return pipeline_submit(bench->pipeline, batch);
}

static void compaction_keeps_symbols_and_lines_while_memory_stays_level(G_GNUC_UNUSED void **state)
{
	g_autoptr(Bench) bench = bench_create(KEEP_NO_CODE);

	assert_true(submit(bench));
	assert_string_equal(g_async_queue_pop(bench->chains), WHOLE_CHAIN);
	shell(": >sampled");
	for (int round = 0; round < 200; round++) {
		assert_true(submit(bench));
		assert_string_equal(g_async_queue_pop(bench->chains), WHOLE_CHAIN);
		assert_in_range(profile_rough_bytes(bench->pipeline->profile), 0, 2 << 20);
	}
	assert_in_range(bench->compactions, 2, 10);
}

static void code_is_kept_only_for_a_sink_that_wants_it(G_GNUC_UNUSED void **state)
{
	for (enum kept_code kept = KEEP_NO_CODE; kept <= KEEP_CODE_HOT_RECENTLY; kept++) {
		g_autoptr(Bench) bench = bench_create(kept);

		assert_true(submit(bench));
		assert_true(pipeline_finish(bench->pipeline, NULL));
		assert_int_equal(profile_code_bytes(bench->pipeline->profile) > 0, kept != KEEP_NO_CODE);
		assert_int_equal(profile_run(bench->pipeline->profile, LIVE_RUN)->duration_ns, NS_PER_SECOND);
	}
}

static void a_sink_that_has_failed_gets_no_more(G_GNUC_UNUSED void **state)
{
	g_autoptr(Bench) bench = bench_create(KEEP_NO_CODE);
	g_autoptr(GError) error = NULL;

	bench->failing_batch = 2;
	for (int i = 0; i < 4; i++)
		submit(bench);
	assert_false(pipeline_finish(bench->pipeline, &error));
	assert_string_equal(error->message, "the sink is full");
	assert_int_equal(bench->taken, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compaction_keeps_symbols_and_lines_while_memory_stays_level),
		cmocka_unit_test(code_is_kept_only_for_a_sink_that_wants_it),
		cmocka_unit_test(a_sink_that_has_failed_gets_no_more),
	};

	return cmocka_run_group_tests(tests, scratch_enter_with_builds, scratch_leave);
}
