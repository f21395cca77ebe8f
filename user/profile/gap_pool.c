#include "profile/gap_pool.h"

#include "profile/row_copier.h"

struct gap_pool {
	/* The gaps as they were recorded, by which a recording finds its own again. */
	struct profile *asked;
	/* Its locations have the same ids, and are amended. */
	struct profile *answered;
	bool *has_answer; /* by location */
	profile_id end;
};

struct gap_pool *gap_pool_create(void)
{
	struct gap_pool *pool = g_new0(struct gap_pool, 1);

	pool->asked = profile_create();
	pool->answered = profile_create();
	return pool;
}

void gap_pool_destroy(struct gap_pool *pool)
{
	profile_destroy(pool->asked);
	profile_destroy(pool->answered);
	g_free(pool->has_answer);
	g_free(pool);
}

void gap_pool_add(struct gap_pool *pool, const struct profile *profile)
{
	g_autoptr(RowCopier) copier = row_copier_create(profile, pool->asked, LOCATIONS_SHARED);

	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		if (location_is_gap(profile, id))
			row_copier_copy(copier, RECORD_LOCATIONS, id);
	}
}

const struct profile *gap_pool_look_up(struct gap_pool *pool, struct symbolizer *symbolizer,
				       symbolizer_progress *progress, void *context)
{
	g_autoptr(RowCopier) copier = row_copier_create(pool->asked, pool->answered, LOCATIONS_AMENDABLE);
	g_autoptr(Locator) locator = locator_create(symbolizer, pool->answered, 0);
	size_t count;

	row_copier_copy_table(copier, RECORD_LOCATIONS);
	pool->end = profile_location_end(pool->answered);
	pool->has_answer = g_new0(bool, pool->end);
	locator_fill_gaps(locator, progress, context);
	for (const profile_id *amended = profile_amendments(pool->answered, &count); count--; amended++)
		pool->has_answer[*amended] = true;
	return pool->answered;
}

static void copy_notes(const struct gap_pool *pool, struct row_copier *answers, struct profile *profile)
{
	for (profile_id id = 1; id < profile_note_end(pool->answered); id++) {
		struct profile_note note = *profile_note(pool->answered, id);

		note.library = row_copier_find(answers, RECORD_LIBRARIES, note.library);
		if (!note.library)
			continue;
		note.run = profile_run_end(profile) - 1;
		note.text = row_copier_copy(answers, RECORD_STRINGS, note.text);
		profile_add_note(profile, &note);
	}
}

/* A function that only got another name keeps the machine code that was recorded for it. */
static bool is_renamed(const struct profile *profile, profile_id old, profile_id new)
{
	const struct profile_function *was = profile_function(profile, old);
	const struct profile_function *is = profile_function(profile, new);

	return old != new && was->name && was->start == is->start && was->size == is->size;
}

void gap_pool_fill(struct gap_pool *pool, struct profile *profile)
{
	g_autoptr(RowCopier) questions = row_copier_create(profile, pool->asked, LOCATIONS_SHARED);
	g_autoptr(RowCopier) answers = row_copier_create(pool->answered, profile, LOCATIONS_SHARED);
	struct code_sharing shared = { 0 };

	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		profile_id pooled =
			location_is_gap(profile, id) ? row_copier_copy(questions, RECORD_LOCATIONS, id) : 0;

		/* A file that was replaced since it was added may have new gaps. */
		if (pooled >= pool->end || !pool->has_answer[pooled])
			continue;

		struct profile_location row = *profile_location(pool->answered, pooled);
		profile_id old_function = profile_location(profile, id)->function;

		row.function = row_copier_copy(answers, RECORD_FUNCTIONS, row.function);
		row.line = row_copier_copy(answers, RECORD_LINES, row.line);
		if (is_renamed(profile, old_function, row.function))
			share_code(&shared, profile, old_function, row.function);
		profile_amend_location(profile, id, &row);
	}
	copy_notes(pool, answers, profile);
}
