/*
 * Reads a recording (docs/format.md) in two steps: its tables, then its samples. By the second, every
 * amendment has been applied, so a sample's ids are final when it is seen. One thread at a time.
 */
#pragma once

#include "profile/format/encoding.h"

typedef struct recording Recording;

/* The domain of an error that says nothing about the file's content: the system could not open or read it. */
#define RECORDING_UNREADABLE g_quark_from_static_string("sysprof-unreadable")

struct recording_facts {
	uint16_t major;
	uint16_t minor;
	bool complete; /* false if it was cut off, or is still being written */
	uint64_t file_bytes;
	uint64_t folded_bytes;    /* of those, in folded stacks, which have no version or encoding */
	uint64_t unknown_records; /* of kinds from a later version: skipped, and so lost by a rewrite */
	struct encoding encoding;
};

/*
 * Reads @path, which may also hold folded stacks, once from start to end, so a pipe will do, and adds its
 * tables to @profile, which may hold other recordings and must outlive this one. The samples stay in memory,
 * compressed, but for those of a large file, which stays open. After a failure @profile is valid, but may
 * have gained rows.
 */
struct recording *recording_open(const char *path, struct profile *profile, GError **error);

/*
 * The same, but quicker, for a look at the file's runs and events. It may pass over every other table, and so
 * over their faults, and it has no samples to read.
 */
struct recording *recording_open_runs(const char *path, struct profile *profile, GError **error);

void recording_close(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_close)

const struct recording_facts *recording_facts(const struct recording *recording);

/* Returns false, with @error set, to stop. */
typedef bool sample_visitor(void *context, const struct profile_sample *sample, GError **error);

/* Visits the samples in the order they were written, with the ids of the profile. It may be called again. */
bool recording_read_samples(const struct recording *recording, sample_visitor *visit, void *context,
			    GError **error);

/* Whether @path is a regular file that starts as a recording does. */
bool is_recording(const char *path);
