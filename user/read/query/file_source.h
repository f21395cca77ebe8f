/* Sums the samples of a reader's files, with no more detail than its command shows. */
#pragma once

#include "read/query/query.h"

/* What reading_load() does for files. */
bool reading_sum_files(struct reading *reading, GError **error);
