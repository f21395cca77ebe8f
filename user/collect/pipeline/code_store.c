#include "collect/pipeline/code_store.h"

#include "base/clock.h"
#include "profile/code_copy.h"

/* This many of the hottest functions are kept whatever their size. Others follow while all fit the budget. */
#define LEADERS 5
#define BUDGET_BYTES (32 << 10)
/* The hottest functions keep changing in a long recording, and code that was kept cannot be removed. */
#define MAX_KEPT_BYTES (8 << 20)
/*
 * Candidates are reviewed while the recording runs, so that one that is cut off has code too, and so that the
 * lines have time to arrive. Only functions that are sure to be hot are kept that early.
 */
#define REVIEW_INTERVAL_NS NS_PER_SECOND
#define EARLY_TICKS_BETWEEN_REVIEWS 100
#define EARLY_LEAST_TICKS 3
#define EARLY_LEAST_SHARE 0.005

struct candidate {
	/* Its binary is NULL once that is closed. */
	struct code_copy copy;
	uint64_t ticks;
	/* False for a part of an interpreter, which the profile counts as generated code. */
	bool is_native;
	bool is_kept;
};

struct code_store {
	struct profile *profile;
	struct locator *locator;
	GHashTable *by_function;
	GPtrArray *candidates; /* owns them */
	uint64_t ticks;
	uint64_t kept_bytes;
	uint64_t reviewed_at;
	uint64_t reviewed_ticks;
};

struct code_store *code_store_create(struct locator *locator)
{
	struct code_store *store = g_new0(struct code_store, 1);

	store->profile = locator->profile;
	store->locator = locator;
	store->by_function = g_hash_table_new(NULL, NULL);
	store->candidates = g_ptr_array_new_with_free_func(g_free);
	return store;
}

void code_store_destroy(struct code_store *store)
{
	g_hash_table_unref(store->by_function);
	g_ptr_array_unref(store->candidates);
	g_free(store);
}

static struct candidate *add_candidate(struct code_store *store, profile_id function,
				       const struct frame *leaf)
{
	profile_id location = locate_in_file(store->locator, leaf->binary, leaf->address);
	profile_id native = profile_location(store->profile, location)->function;
	const struct profile_function *row = profile_function(store->profile, native);
	/* If the symbolizer's CPU quota was used up when it got the tick, the tick is in no function. */
	bool is_in_function = native == function || profile_function(store->profile, function)->name;
	struct candidate *candidate = g_new(struct candidate, 1);

	*candidate =
		(struct candidate){ .copy = { function, NULL, row->start, is_in_function ? row->size : 0, 0 },
				    .is_native = native == function };
	g_ptr_array_add(store->candidates, candidate);
	return candidate;
}

static void count(struct code_store *store, const struct frame *leaf, const struct profile_sample *sample)
{
	profile_id id = profile_stack(store->profile, sample->stack)->location;
	struct profile_location location = *profile_location(store->profile, id);
	uint64_t compilation = location.offset & COMPILATION_BITS;
	void *key = GSIZE_TO_POINTER(compilation | location.function);
	struct candidate *candidate = g_hash_table_lookup(store->by_function, key);

	if (!candidate) {
		candidate = add_candidate(store, location.function, leaf);
		candidate->copy.offset = compilation;
		g_hash_table_insert(store->by_function, key, candidate);
	}
	candidate->copy.binary = leaf->binary;
	candidate->ticks += sample->ticks;
	store->ticks += sample->ticks;
}

static void keep(struct code_store *store, struct candidate *candidate)
{
	if (candidate->is_kept || store->kept_bytes + candidate->copy.size > MAX_KEPT_BYTES)
		return;

	struct code_copy copy = candidate->copy;
	g_autoptr(Binary) readable = binary_share(symbolizer_io(store->locator->symbolizer), copy.binary);

	copy.binary = readable;

	profile_id piece = code_copy_add(store->profile, copy);

	if (!piece)
		return;
	candidate->is_kept = true;
	store->kept_bytes += candidate->copy.size;
	if (candidate->is_native)
		code_copy_survey(store->locator, candidate->copy, *profile_code(store->profile, piece));
}

static int compare_heat(const void *left, const void *right)
{
	const struct candidate *a = *(struct candidate *const *)left, *b = *(struct candidate *const *)right;

	return (a->ticks < b->ticks) - (a->ticks > b->ticks);
}

/* The functions of the binaries in @closing, or all if that is NULL, cannot be kept after this review. */
static void review(struct code_store *store, GHashTable *closing)
{
	uint64_t chosen = 0, bytes = 0;

	g_ptr_array_sort(store->candidates, compare_heat);
	for (size_t i = 0; i < store->candidates->len; i++) {
		struct candidate *candidate = store->candidates->pdata[i];
		struct code_copy *copy = &candidate->copy;
		bool is_last_chance = !closing || g_hash_table_contains(closing, copy->binary);
		bool is_sure = candidate->ticks >= MAX(EARLY_LEAST_TICKS, store->ticks * EARLY_LEAST_SHARE);

		if (copy->size && copy->size <= PROFILE_MAX_CODE &&
		    (chosen < LEADERS || bytes + copy->size <= BUDGET_BYTES)) {
			/* One huge leader, such as an interpreter's loop, must not leave the rest nothing. */
			bytes +=
				chosen < LEADERS ? MIN(copy->size, BUDGET_BYTES / (2 * LEADERS)) : copy->size;
			chosen++;
			if (copy->binary && (is_last_chance || is_sure))
				keep(store, candidate);
		}
		if (is_last_chance)
			copy->binary = NULL;
	}
}

void code_store_add(struct code_store *store, const struct batch *batch, const GArray *samples)
{
	g_autoptr(GHashTable) closing = g_hash_table_new(NULL, NULL);
	const struct profile_sample *sample = (const struct profile_sample *)samples->data;

	for (size_t i = 0; i < batch->items->len; i++) {
		const struct item *item = &g_array_index(batch->items, struct item, i);

		if (item->kind == ITEM_FILE_CLOSED)
			g_hash_table_add(closing, item->closed);
		if (item->kind != ITEM_TICK)
			continue;

		const struct frame *leaf =
			&g_array_index(batch->frames, struct frame, item->tick.first_frame);

		batch_prefetch(batch, i, 1);
		if (item->tick.frame_count && leaf->kind == CODE_NATIVE)
			count(store, leaf, sample);
		sample++;
	}

	bool is_due = batch->horizon - store->reviewed_at >= REVIEW_INTERVAL_NS ||
		      store->ticks >= 2 * store->reviewed_ticks + EARLY_TICKS_BETWEEN_REVIEWS;

	if (!is_due && !g_hash_table_size(closing))
		return;
	store->reviewed_ticks = store->ticks;
	store->reviewed_at = batch->horizon;
	review(store, closing);

	GHashTableIter each;
	void *binary;

	/* The builder has made the symbolizer forget these, but the lookups above have undone that. */
	for (g_hash_table_iter_init(&each, closing); g_hash_table_iter_next(&each, &binary, NULL);)
		symbolizer_forget(store->locator->symbolizer, binary);
}

void code_store_finish(struct code_store *store)
{
	review(store, NULL);
}
