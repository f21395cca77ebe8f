/* Appends a profile and its samples to a recording (docs/format.md). One thread at a time. */
#pragma once

#include "profile/profile.h"

typedef struct recording_writer RecordingWriter;

/* Writes the header. @fd need not be seekable. It and @profile are borrowed, and must outlive the writer. */
struct recording_writer *recording_writer_create(int fd, const struct profile *profile, GError **error);
void recording_writer_destroy(struct recording_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordingWriter, recording_writer_destroy)

/* May write a chunk, if enough has gathered. */
bool recording_writer_add(struct recording_writer *writer, const struct profile_sample *sample,
			  GError **error);

/* Writes the samples so far and all that changed in the profile. The file is then readable up to here. */
bool recording_writer_flush(struct recording_writer *writer, GError **error);

/* Flushes, and marks the recording as complete. */
bool recording_writer_finish(struct recording_writer *writer, GError **error);

uint64_t recording_writer_bytes(const struct recording_writer *writer);

/*
 * Finishes the recording at @fd, whose writer was cut off. It drops what follows the last sound chunk, and
 * adds an end marker. The file's tables are added to @profile, which gains no run if too little was written.
 * A failure comes from the disk, and the call may then be repeated.
 */
bool recording_repair(int fd, struct profile *profile, GError **error);
