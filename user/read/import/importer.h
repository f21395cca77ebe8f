/*
 * Opens an input file of any format. An importer reads one format of another tool. It adds the file's rows to
 * a profile and lists its samples, and the file then looks like a recording to everything above this layer.
 * The runs that it adds state what the format lacks (enum run_content), so that views can leave that out.
 *
 * An importer is a file that defines a struct importer, and a line in the list in importer.c.
 */
#pragma once

#include "profile/format/reader.h"

struct import {
	FILE *file; /* at its start, with gzip and UTF-16 undone. It may be a pipe */
	struct profile *profile;
	GArray *samples; /* of struct profile_sample, for the importer to append to */
	uint64_t bytes;  /* for the importer to set: the file's size, by which the limits on its cost go */
	bool is_cut_off; /* for the importer to set, if the file ends in the middle of a sample */
};

struct importer {
	/* A folder that has no recordings stands for its files whose names end in one of these. */
	const char *extensions[4];
	/* @head is the file's first 16 KiB, or all of it. It may hold any bytes. */
	bool (*recognizes)(const GString *head);
	/* The message of an error continues a sentence that starts with the file's name. */
	bool (*import)(struct import *import, GError **error);
};

/* All importers, then NULL. A file that is no recording goes to the first that recognizes it. */
extern const struct importer *const importers[];

/* recording_read() for a file of any format. Messages name @path. recording_open() takes all its tables. */
struct recording *recording_open_file(const char *path, struct profile *profile, bool runs_only,
				      GError **error);
struct recording *recording_open(const char *path, struct profile *profile, GError **error);
