/*
 * Copies rows from one profile to another. A row holds the ids of other rows, and those mean nothing in
 * another profile. So to copy a row is to copy all that it refers to, and to remember the id of each copy.
 *
 * Rows are copied only when they are asked for, and the source may grow between two calls. An extract is a
 * new profile that has only the rows that some samples need. One thread at a time.
 */
#pragma once

#include "profile/format/format.h"

enum location_copying {
	/* Equal locations share one row. */
	LOCATIONS_SHARED,
	/* They also lose their offsets and line numbers, and keep only their chains of inlined calls. */
	LOCATIONS_WITHOUT_ADDRESSES,
	/* Each has its own row, since two that are equal may be amended differently later. */
	LOCATIONS_AMENDABLE,
};

typedef struct row_copier RowCopier;

/* Both profiles must outlive it. */
struct row_copier *row_copier_create(const struct profile *from, struct profile *to,
				     enum location_copying locations);
void row_copier_destroy(struct row_copier *copier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowCopier, row_copier_destroy)

/* Returns the id of the row's copy, and makes that copy if there is none. */
profile_id row_copier_copy(struct row_copier *copier, enum record_kind kind, profile_id id);

/* Returns the id of the row's copy, or 0 if it has none. */
profile_id row_copier_find(const struct row_copier *copier, enum record_kind kind, profile_id id);

/* Makes @copy, a row that the caller has added, stand for the row @id in all that is copied afterwards. */
void row_copier_pair(struct row_copier *copier, enum record_kind kind, profile_id id, profile_id copy);

void row_copier_copy_table(struct row_copier *copier, enum record_kind kind);

/* Copies what @sample refers to, and gives it the ids of the copies. */
void row_copier_copy_sample(struct row_copier *copier, struct profile_sample *sample);

/* Copies the machine code of the functions that have been copied so far. */
void row_copier_copy_code(struct row_copier *copier);

/* For LOCATIONS_AMENDABLE: passes on the amendments that copied locations have had since the last call. */
void row_copier_amend(struct row_copier *copier);

/* Returns the row of a run of @from, with its strings added to @to. The caller may edit it, and adds it. */
struct profile_run copy_run_row(struct profile *to, const struct profile *from, profile_id run);

/*
 * Returns an extract for @samples, and gives them its ids. All runs and events keep their ids. The code and
 * notes of the copied rows come along, but only a few of the runs' own notes.
 */
struct profile *profile_extract(const struct profile *from, struct profile_sample *samples, size_t count);

/* About how much memory @profile takes, for telling when an extract should replace it. */
size_t profile_rough_bytes(const struct profile *profile);
