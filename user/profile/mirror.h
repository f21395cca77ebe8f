/* Copies rows of a profile that is still growing into another, as they are needed. */
#pragma once

#include "profile/format/format.h"

struct mirror;

/* Rows of @from_run become rows of @to_run. Both profiles must outlive it. */
struct mirror *mirror_create(const struct profile *from, profile_id from_run, struct profile *to,
			     profile_id to_run);
void mirror_destroy(struct mirror *mirror);

/* Makes @copy, which the caller has added, the copy of the row @id. */
void mirror_pair(struct mirror *mirror, enum record_kind kind, profile_id id, profile_id copy);

/* The id of a row's copy, which is made, with all that it refers to, if there is none. */
profile_id mirror_row(struct mirror *mirror, enum record_kind kind, profile_id id);
bool mirror_has(const struct mirror *mirror, enum record_kind kind, profile_id id);

/* Passes on the amendments that the copied locations have had since the last call. */
void mirror_amend(struct mirror *mirror);

/* The row of a run of @from, with its strings added to @to. The row itself is not added. */
struct profile_run mirror_run_row(struct profile *to, const struct profile *from, profile_id run);
