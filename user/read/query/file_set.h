/*
 * Reads any number of files in two passes, so that memory does not grow with their number. The first pass,
 * the survey, takes only each file's runs and events. They must all be known beforehand, because they decide
 * what a time such as `5m` means, and which copy counts of a run that is in two files. The second pass visits
 * the files, and has the tables of only a few in memory at a time (see read_ahead.h).
 *
 * A file that was found in a folder and cannot be read is left out, whole. If it was named, that is an error.
 */
#pragma once

#include "io/audience.h"
#include "profile/combiner.h"
#include "read/query/input_files.h"
#include "read/query/query.h"

struct file_progress {
	bool is_survey;
	unsigned int index; /* of the file at hand, from 0 */
	unsigned int files;
	double fraction; /* of that file's samples, which have been read */
};

/* Which files to read, and whom to tell about it. All but @paths may be NULL. */
struct file_inputs {
	const GPtrArray *paths;    /* of files and folders */
	const char *output;        /* a file that will be replaced, and so must not be among them */
	struct audience *audience; /* is narrowed to the users who can read them all */
	/* Is called before a file is first opened. */
	void (*on_file)(const char *path);
	/* Is called often during each pass, and with NULL at its end. */
	void (*on_progress)(void *context, const struct file_progress *progress);
	void *context;
};

typedef struct file_set {
	GPtrArray *files;              /* of struct input_file */
	struct profile *survey;        /* the runs and events of all the files, and nothing else */
	struct time_context times;     /* of those runs */
	struct time_range range;       /* what the query's times mean, if it gave any */
	struct filter_options filters; /* the query's, with that span */

	/* The rest is private. */
	struct file_inputs inputs;
	const struct query *query;
	struct query_result *result;
	struct table runs;
	unsigned int repeated_runs;
	const char *first_repeater; /* the first file that repeats a run */
	struct file_progress progress;
} FileSet;

/*
 * The first pass. It gives @result an empty profile. Both passes add to the result's notes and to the facts
 * of its input. @query and @result must outlive the set.
 */
struct file_set *file_set_survey(struct file_inputs inputs, const struct query *query,
				 struct query_result *result, GError **error);
void file_set_destroy(struct file_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileSet, file_set_destroy)

/* If there is one file with at most one run, makes its tables the result's profile and returns true. */
bool file_set_adopt_lone_run(struct file_set *set);

struct loaded_file {
	struct file_set *set;
	const struct input_file *input;
	struct combiner_file tables;
};

typedef bool file_visitor(void *context, const struct loaded_file *file, GError **error);

/* The second pass. Each visit lies between combiner_begin() and combiner_end(), unless @combiner is NULL. */
bool file_set_visit(struct file_set *set, struct combiner *combiner, file_visitor *visit, void *context,
		    GError **error);

/* Visits the samples of the runs that count in @file. They have the file's own ids. */
bool loaded_file_visit_samples(const struct loaded_file *file, sample_visitor *visit, void *context,
			       GError **error);
