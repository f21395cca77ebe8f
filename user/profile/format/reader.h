/*
 * Reads a recording (docs/format.md) in two steps: its tables, then its samples. Every amendment has been
 * applied before the second step, so a sample's ids are final when it is seen. One thread at a time.
 */
#pragma once

#include "profile/format/chunk.h"
#include "profile/format/format.h"

/* The domain of an error that says nothing about the file's content: the system could not open or read it. */
#define RECORDING_UNREADABLE g_quark_from_static_string("sysprof-unreadable")

enum varint_width {
	VARINT_32, /* and narrower */
	VARINT_64,
	VARINT_WIDTHS
};

/* Where a recording's bytes went. Any besides its headers and stored bytes are in a cut-off chunk. */
struct encoding {
	uint64_t header_bytes; /* the file's and the chunks' */
	uint64_t chunks;
	uint64_t stored_bytes;
	uint64_t unpacked_bytes;
	/* By kind, and at 0 those of unknown kinds. Their bytes add up to the unpacked ones. */
	struct record_use {
		uint64_t records;
		uint64_t rows;
		uint64_t bytes;
	} kinds[RECORD_KIND_COUNT];
	/* The values in columns. */
	struct varint_use {
		uint64_t count;
		uint64_t bytes;
	} varints[VARINT_WIDTHS];
};

struct recording_facts {
	uint16_t major;
	uint16_t minor;
	bool complete; /* false if it was cut off, or is still being written */
	uint64_t file_bytes;
	uint64_t imported_bytes;  /* of those, in other formats, which have no version or encoding */
	uint64_t unknown_records; /* of kinds from a later version: skipped, and so lost by a rewrite */
	struct encoding encoding;
};

void recording_facts_add(struct recording_facts *sum, const struct recording_facts *more);

/* Returns false, with @error set, to stop. */
typedef bool sample_visitor(void *context, const struct profile_sample *sample, GError **error);

/* A file whose tables are in a profile, and whose samples can be read. Importers make these too. */
typedef struct recording {
	struct recording_facts facts;
	bool (*read_samples)(const struct recording *recording, sample_visitor *visit, void *context,
			     GError **error);
	void (*close)(struct recording *recording);
} Recording;

/*
 * Reads *@file once from start to end, so a pipe will do. It adds the tables to @profile, which may hold
 * other recordings and must outlive this one. The samples stay in memory, compressed. Only those of a large
 * file are read again, and the recording then takes *@file. A message continues a sentence that starts with
 * @path. After a failure @profile is valid, but may have gained rows.
 *
 * With @runs_only it is quicker: it neither reads nor checks the samples, or any table after the events.
 */
struct recording *recording_read(FILE **file, const char *path, struct profile *profile, bool runs_only,
				 GError **error);

static inline void recording_close(struct recording *recording)
{
	if (recording)
		recording->close(recording);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_close)

static inline const struct recording_facts *recording_facts(const struct recording *recording)
{
	return &recording->facts;
}

/* Visits the samples in the order they were written, with the ids of the profile. It may be called again. */
bool recording_read_samples(const struct recording *recording, sample_visitor *visit, void *context,
			    GError **error);

/* Whether @path is a regular file that starts as a recording does. */
bool is_recording(const char *path);
