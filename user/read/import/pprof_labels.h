/*
 * What the labels of a pprof profile's samples mean. Those that sysprof exports name a task, its host and its
 * state. Any other with a text for its value becomes a label of the sample's run, since a profile keeps
 * labels only there. So a file has a run for each set of labels. Those runs are parts of one whole: see
 * first_part.
 */
#pragma once

#include "read/import/pprof_file.h"

typedef struct pprof_labels PprofLabels;

/* Unless the file measures the wall clock, a label called "state" is like any other. */
struct pprof_labels *pprof_labels_create(struct pprof_file *file, bool is_wall);
void pprof_labels_destroy(struct pprof_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PprofLabels, pprof_labels_destroy)

/* Takes each of the file's samples, in order. */
void pprof_labels_survey(struct pprof_labels *labels, const Pprof__Sample *message);

/* Whether every sample says what state its thread was in. */
bool pprof_labels_have_states(const struct pprof_labels *labels);

/*
 * Adds the runs, which are like @whole. A sample that names no process is of @program, which is a string or
 * 0. Returns the first run. The others follow it, up to the profile's last.
 */
profile_id pprof_labels_add_runs(struct pprof_labels *labels, struct profile_run whole, profile_id program);

struct labelled {
	profile_id run;
	profile_id thread;
	profile_id waker; /* thread, or 0 */
	enum thread_state state;
};

/* What the labels of the file's sample at @index came to, once the runs have been added. */
struct labelled pprof_labels_of(const struct pprof_labels *labels, size_t index);
