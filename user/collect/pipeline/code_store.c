#include "collect/pipeline/code_store.h"

#include "base/clock.h"
#include "symbols/code_copy.h"

/* The leaders are kept whatever their size. Others follow, hottest first, while all fit in the budget. */
#define LEADERS 5
#define BUDGET_BYTES (32 << 10)
/* What is hottest keeps changing in a long recording, and nothing can be taken back. */
#define MAX_KEPT_BYTES (8 << 20)
/*
 * Choosing as it goes leaves code in a recording that is cut off, and gives the lines time to come. Only what
 * is sure to be hot is kept that early.
 */
#define REVIEW_INTERVAL_NS NS_PER_SECOND
#define EARLY_TICKS_BETWEEN_REVIEWS 100
#define EARLY_LEAST_TICKS 3
#define EARLY_LEAST_SHARE 0.005

struct candidate {
	/* Its binary is NULL once that is closed. */
	struct excerpt excerpt;
	uint64_t ticks;
	/* False for a part of an interpreter, which the profile counts as generated code. */
	bool is_native;
	bool is_kept;
};

struct code_keeper {
	struct profile *profile;
	struct namer *namer;
	GHashTable *by_function;
	GPtrArray *candidates; /* owns them */
	uint64_t ticks;
	uint64_t kept_bytes;
	uint64_t reviewed_at;
	uint64_t reviewed_ticks;
};

struct code_keeper *code_keeper_create(struct profile *profile, struct namer *namer)
{
	struct code_keeper *keeper = g_new(struct code_keeper, 1);

	*keeper = (struct code_keeper){ .profile = profile,
					.namer = namer,
					.by_function = g_hash_table_new(NULL, NULL),
					.candidates = g_ptr_array_new_with_free_func(g_free) };
	return keeper;
}

void code_keeper_destroy(struct code_keeper *keeper)
{
	g_hash_table_unref(keeper->by_function);
	g_ptr_array_unref(keeper->candidates);
	g_free(keeper);
}

static struct candidate *add_candidate(struct code_keeper *keeper, profile_id function,
				       const struct frame *leaf)
{
	profile_id location = namer_locate_in_file(keeper->namer, leaf->binary, leaf->address);
	profile_id native = profile_location(keeper->profile, location)->function;
	const struct profile_function *row = profile_function(keeper->profile, native);
	/* The namer may have had no time for the tick, which is then in no function. */
	bool is_in_function = native == function || profile_function(keeper->profile, function)->name;
	struct candidate *candidate = g_new(struct candidate, 1);

	*candidate = (struct candidate){ .excerpt = { function, NULL, row->start,
						      is_in_function ? row->size : 0, 0 },
					 .is_native = native == function };
	g_ptr_array_add(keeper->candidates, candidate);
	return candidate;
}

static void count(struct code_keeper *keeper, const struct frame *leaf, const struct profile_sample *sample)
{
	profile_id location = profile_stack(keeper->profile, sample->stack)->location;
	struct profile_location place = *profile_location(keeper->profile, location);
	uint64_t compilation = place.offset & COMPILATION_BITS;
	void *key = GSIZE_TO_POINTER(compilation | place.function);
	struct candidate *candidate = g_hash_table_lookup(keeper->by_function, key);

	if (!candidate) {
		candidate = add_candidate(keeper, place.function, leaf);
		candidate->excerpt.offset = compilation;
		g_hash_table_insert(keeper->by_function, key, candidate);
	}
	candidate->excerpt.binary = leaf->binary;
	candidate->ticks += sample->ticks;
	keeper->ticks += sample->ticks;
}

static void keep(struct code_keeper *keeper, struct candidate *candidate)
{
	if (candidate->is_kept || keeper->kept_bytes + candidate->excerpt.size > MAX_KEPT_BYTES)
		return;

	profile_id piece = excerpt_copy(keeper->profile, candidate->excerpt);

	if (!piece)
		return;
	candidate->is_kept = true;
	keeper->kept_bytes += candidate->excerpt.size;
	if (candidate->is_native)
		excerpt_survey(keeper->namer, candidate->excerpt, *profile_code(keeper->profile, piece));
}

static int compare_heat(const void *left, const void *right)
{
	const struct candidate *a = *(struct candidate *const *)left, *b = *(struct candidate *const *)right;

	return (a->ticks < b->ticks) - (a->ticks > b->ticks);
}

/* It is the last chance for the functions of the binaries in @closing, or for all if that is NULL. */
static void review(struct code_keeper *keeper, GHashTable *closing)
{
	uint64_t chosen = 0, bytes = 0;

	g_ptr_array_sort(keeper->candidates, compare_heat);
	for (size_t i = 0; i < keeper->candidates->len; i++) {
		struct candidate *candidate = keeper->candidates->pdata[i];
		struct excerpt *excerpt = &candidate->excerpt;
		bool is_last_chance = !closing || g_hash_table_contains(closing, excerpt->binary);
		bool is_sure = candidate->ticks >= MAX(EARLY_LEAST_TICKS, keeper->ticks * EARLY_LEAST_SHARE);

		if (excerpt->size && excerpt->size <= PROFILE_MAX_CODE &&
		    (chosen < LEADERS || bytes + excerpt->size <= BUDGET_BYTES)) {
			/* One huge leader, such as an interpreter's loop, must not leave the rest nothing. */
			bytes += chosen < LEADERS ? MIN(excerpt->size, BUDGET_BYTES / (2 * LEADERS))
						  : excerpt->size;
			chosen++;
			if (excerpt->binary && (is_last_chance || is_sure))
				keep(keeper, candidate);
		}
		if (is_last_chance)
			excerpt->binary = NULL;
	}
}

void code_keeper_add(struct code_keeper *keeper, const struct batch *batch, const GArray *samples)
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
			count(keeper, leaf, sample);
		sample++;
	}

	bool is_due = batch->horizon - keeper->reviewed_at >= REVIEW_INTERVAL_NS ||
		      keeper->ticks >= 2 * keeper->reviewed_ticks + EARLY_TICKS_BETWEEN_REVIEWS;

	if (!is_due && !g_hash_table_size(closing))
		return;
	keeper->reviewed_ticks = keeper->ticks;
	keeper->reviewed_at = batch->horizon;
	review(keeper, closing);

	GHashTableIter each;
	void *binary;

	/* The namer had let go of these, and takes up again any that it is asked about. */
	for (g_hash_table_iter_init(&each, closing); g_hash_table_iter_next(&each, &binary, NULL);)
		namer_forget(keeper->namer, binary);
}

void code_keeper_finish(struct code_keeper *keeper)
{
	review(keeper, NULL);
}
