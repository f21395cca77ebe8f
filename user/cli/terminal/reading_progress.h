/* A reader's progress line. It shows at once for many files, and otherwise only if the reading takes a while.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct reading_progress;

/* Free it with g_free(). */
struct reading_progress *reading_progress_create(bool wanted, unsigned int files);

/* @doing is such as "Reading", and @index counts from 0. */
void reading_progress_at_file(struct reading_progress *progress, const char *doing, unsigned int index);

/* Within the file that was last given, @done of @all samples have been read. */
void reading_progress_in_file(struct reading_progress *progress, uint64_t done, uint64_t all);

void reading_progress_clear(struct reading_progress *progress);
