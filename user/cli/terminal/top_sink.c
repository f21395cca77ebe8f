#include "cli/terminal/top_sink.h"

#include <malloc.h>

#include "base/clock.h"
#include "collect/pipeline/code_store.h"
#include "collect/pipeline/decay.h"
#include "collect/pipeline/profile_builder.h"
#include "profile/row_copier.h"

#define POLL_INTERVAL_NS (50 * NS_PER_MS)
/* A keeper goes by all the ticks that it has seen, so a new one takes over from time to time. */
#define CODE_STORE_LIFE_NS (10 * NS_PER_SECOND)
#define FINISH_NS (200 * NS_PER_MS)
/* A move costs reading symbols and lines again, so it waits for this much waste, and as much as is in use. */
#define LEAST_WASTE_BYTES (2 << 20)

struct window {
	struct session *session;
	struct profile_builder *profile_builder;
	struct code_store *code_store;
	uint64_t code_store_since;
	GArray *samples;
	GArray *latest; /* the samples of one batch */
	GRand *random;
	uint64_t polled_at;
	/* As of the last batch. */
	uint64_t horizon;
	uint64_t counters[COUNTER_COUNT];
	struct decaying duration;
	struct decaying decaying_counters[COUNTER_COUNT];
};

static void renew_code_store(struct window *window)
{
	g_clear_pointer(&window->code_store, code_store_destroy);
	window->code_store = code_store_create(profile_builder_locator(window->profile_builder));
	window->code_store_since = window->horizon;
}

struct window *window_create(struct session *session)
{
	struct window *window = g_new0(struct window, 1);

	window->session = session;
	window->profile_builder =
		profile_builder_create(session->profile, session->symbolizer, session->event, session->start);
	window->samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	window->latest = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	window->random = g_rand_new();
	window->horizon = session->start;
	renew_code_store(window);
	return window;
}

void window_destroy(struct window *window)
{
	code_store_destroy(window->code_store);
	g_array_unref(window->latest);
	profile_builder_destroy(window->profile_builder);
	g_array_unref(window->samples);
	g_rand_free(window->random);
	g_free(window);
}

void window_add(struct window *window, const struct batch *batch)
{
	g_array_set_size(window->latest, 0);
	profile_builder_add(window->profile_builder, batch, window->latest);
	code_store_add(window->code_store, batch, window->latest);
	g_array_append_vals(window->samples, window->latest->data, window->latest->len);
	window->horizon = batch->horizon;
	if (window->horizon - window->code_store_since >= CODE_STORE_LIFE_NS)
		renew_code_store(window);
	memcpy(window->counters, batch->counters, sizeof(window->counters));
	if (batch->horizon - window->polled_at >= POLL_INTERVAL_NS) {
		window->polled_at = batch->horizon;
		symbolizer_poll(window->session->symbolizer);
	}
}

void window_finish(struct window *window)
{
	profile_builder_finish(window->profile_builder);
	symbolizer_finish(window->session->symbolizer, monotonic_ns() + FINISH_NS, NULL, NULL);
}

static void move_if_wasteful(struct window *window, size_t needed_bytes)
{
	struct session *session = window->session;

	if (profile_rough_bytes(session->profile) < 2 * needed_bytes + LEAST_WASTE_BYTES)
		return;

	struct profile *fresh = profile_extract(
		session->profile, (struct profile_sample *)window->samples->data, window->samples->len);

	profile_builder_move(window->profile_builder, fresh);
	profile_destroy(session->profile);
	session->profile = fresh;
	renew_code_store(window);
	malloc_trim(0);
}

struct snapshot *window_refresh(struct window *window)
{
	struct session *session = window->session;
	uint64_t counters[COUNTER_COUNT];

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		counters[i] = decaying_update(&window->decaying_counters[i], window->counters[i]);
	profile_update_run(session->profile, session->run,
			   decaying_update(&window->duration, window->horizon - session->start), counters);

	struct snapshot *snapshot = snapshot_create(session->profile, window->samples);

	session_note_turns(session, snapshot->profile);
	decay_samples(window->samples, session->profile, window->random);
	move_if_wasteful(window, profile_rough_bytes(snapshot->profile));
	return snapshot;
}
