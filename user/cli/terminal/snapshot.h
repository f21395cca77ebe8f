/* What one refresh shows. It shares nothing, so it can pass between threads and be kept for any time. */
#pragma once

#include "read/query/events.h"
#include "read/query/filter.h"

typedef struct snapshot {
	struct profile *profile;
	GArray *samples;
} Snapshot;

/* Copies @samples, of struct profile_sample, and what they need of @profile. */
struct snapshot *snapshot_create(const struct profile *profile, const GArray *samples);
void snapshot_destroy(struct snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_destroy)

/* The samples that pass @filters, of the event with id @only, or of all if that is 0. */
struct events *snapshot_tally(const struct snapshot *snapshot, const struct filter_options *filters,
			      profile_id only);
/* The same, with each stack cut where @naming ends it. */
struct events *snapshot_tally_named(const struct snapshot *snapshot, const struct filter_options *filters,
				    profile_id only, struct naming naming);

/* Writes a recording, as `record` would: see io/new_file.h. */
bool snapshot_save(const struct snapshot *snapshot, const char *path, GError **error);
