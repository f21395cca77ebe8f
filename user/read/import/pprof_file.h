/*
 * A pprof profile as it is stored: one protobuf message, whose parts come in any order and refer to each
 * other by number. This finds the parts, and decodes one at a time. So an error can say where it lies, and
 * memory goes by the file's size.
 */
#pragma once

#include <stdio.h>

#include "pprof.pb-c.h"
#include "profile/profile.h"

/* These are the numbers of the fields of a Profile, in read/export/pprof.proto. */
enum pprof_field {
	PPROF_MEASURES = 1,
	PPROF_SAMPLES = 2,
	PPROF_MAPPINGS = 3,
	PPROF_LOCATIONS = 4,
	PPROF_FUNCTIONS = 5,
	PPROF_STRINGS = 6,
	PPROF_START_NS = 9,
	PPROF_DURATION_NS = 10,
	PPROF_PERIOD_MEASURE = 11,
	PPROF_PERIOD = 12,
	PPROF_DEFAULT_MEASURE = 14,
	PPROF_FIELD_COUNT = 16
};

typedef struct pprof_file {
	struct profile *profile;
	GString *bytes;
	GArray *parts[PPROF_FIELD_COUNT];    /* where each of a field's messages lies in the bytes */
	uint64_t numbers[PPROF_FIELD_COUNT]; /* of the fields that are numbers */
	GArray *strings;                     /* of the profile's ids */
	/* What is wrong with the part at hand, as a phrase; or NULL. Whoever takes the part sets it. */
	const char *fault;
} PprofFile;

/* Whether @head, the start of a file, is binary and made of a Profile's fields. */
bool pprof_file_recognizes(const GString *head);

/* @file starts as zeros. Its strings are added to @profile. A message continues the file's name. */
bool pprof_file_read(struct pprof_file *file, FILE *stream, struct profile *profile, GError **error);

void pprof_file_clear(struct pprof_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PprofFile, pprof_file_clear)

/* Calls @take with each message of @field, such as a Pprof__Sample, until one has a fault. */
bool pprof_file_each(struct pprof_file *file, enum pprof_field field,
		     void (*take)(void *context, const void *message), void *context, GError **error);

/* The profile's string for an index into the file's. If there is none, it sets the fault. */
profile_id pprof_string(struct pprof_file *file, int64_t index);

static inline const char *pprof_text(struct pprof_file *file, int64_t index)
{
	return profile_string(file->profile, pprof_string(file, index));
}
