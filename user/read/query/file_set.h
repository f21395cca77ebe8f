/*
 * Reads a reader's files in two passes, so that memory does not grow with their number. The first, the
 * survey, takes only each file's runs: what --since means, and which copy of a repeated run counts, depend on
 * all of them. The second has one whole file in memory at a time.
 *
 * A file that was found in a folder and cannot be read is left out, whole. One that was named is an error.
 */
#pragma once

#include "profile/combiner.h"
#include "read/query/input_files.h"
#include "read/query/query.h"

/* The first pass. It also settles the times in the reading's filters, and makes its profile, which is empty.
 */
bool reading_survey(struct reading *reading, GError **error);

/* Makes the tables of the only file the reading's profile, if it has no more than one run. Nothing is then
 * combined. */
bool reading_adopt_lone_run(struct reading *reading);

struct open_file {
	struct reading *reading;
	const struct input_file *input;
	struct combiner_file tables;
};

typedef bool file_visitor(void *context, const struct open_file *file, GError **error);

/* The second pass. Each visit lies between combiner_begin() and combiner_end(), unless @combiner is NULL. */
bool reading_visit_files(struct reading *reading, struct combiner *combiner, file_visitor *visit,
			 void *context, GError **error);

/* The samples of the runs that count in @file, with the file's own ids. */
bool open_file_visit_samples(const struct open_file *file, sample_visitor *visit, void *context,
			     GError **error);
