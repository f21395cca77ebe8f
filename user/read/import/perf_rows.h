/*
 * The runs, events and tasks of `perf script` text. They are known only once all of it has been read: which
 * fields every sample has, what each process is called, and whether two events have one name. So samples
 * refer to events and threads by provisional numbers, which perf_rows_finish() replaces.
 */
#pragma once

#include "read/import/importer.h"
#include "read/import/perf_line.h"

typedef struct perf_rows PerfRows;

struct perf_rows *perf_rows_create(struct import *import);
void perf_rows_destroy(struct perf_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfRows, perf_rows_destroy)

/* Takes a line that starts with #, as --header prints them. */
void perf_rows_take_comment(struct perf_rows *rows, const char *line);

/* Counts samples that the kernel dropped. */
void perf_rows_count_lost(struct perf_rows *rows, uint64_t samples);

/* Makes a sample with no stack. Returns NULL, or a phrase that says which limit it exceeds. */
const char *perf_rows_sample(struct perf_rows *rows, const struct perf_sample_line *line,
			     struct profile_sample *sample);

/* Adds the run, and completes the import's samples. @frames_lack is the enum run_content that those lack. */
void perf_rows_finish(struct perf_rows *rows, profile_id target, unsigned int frames_lack);
