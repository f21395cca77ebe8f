/* Copies rows of a profile that is still growing into another, as they are needed. */
#pragma once

#include "profile/format/format.h"

struct row_copier;

/* Rows of @from_run become rows of @to_run. Both profiles must outlive it. */
struct row_copier *row_copier_create(const struct profile *from, profile_id from_run, struct profile *to,
				     profile_id to_run);
void row_copier_destroy(struct row_copier *copier);

/* Makes @copy, which the caller has added, the copy of the row @id. */
void row_copier_pair(struct row_copier *copier, enum record_kind kind, profile_id id, profile_id copy);

/* The id of a row's copy, which is made, with all that it refers to, if there is none. */
profile_id row_copier_copy(struct row_copier *copier, enum record_kind kind, profile_id id);
bool row_copier_has(const struct row_copier *copier, enum record_kind kind, profile_id id);

/* Passes on the amendments that the copied locations have had since the last call. */
void row_copier_amend(struct row_copier *copier);

/* The row of a run of @from, with its strings added to @to. The row itself is not added. */
struct profile_run copy_run_row(struct profile *to, const struct profile *from, profile_id run);
