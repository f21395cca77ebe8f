/* What every reader shares: its files, its filters, and the profile that they load. */
#pragma once

#include <argp.h>

#include "cli/options/backend.h"
#include "cli/terminal/reading_progress.h"
#include "fleet/backends/clickhouse/store_source.h"
#include "io/audience.h"
#include "profile/format/reader.h"
#include "profile/run_register.h"
#include "read/query/events.h"
#include "read/query/filter.h"
#include "read/query/time_range.h"
#include "read/query/timeline.h"

/* What the sums of several runs must tell apart. The less, the less memory a week of windows takes. */
enum reading_detail {
	READ_EVERYTHING, /* the stacks of each thread */
	READ_ADDRESSES,  /* stacks by the names of their process and thread, and apart from that, tasks */
	READ_FUNCTIONS,  /* the same, but with no offsets, line numbers or machine code */
};

/* It starts as zeros. */
typedef struct reading {
	GPtrArray *paths;
	struct filter_options filters; /* its span is set from these, once the input is known */
	struct moment since;
	struct moment until;
	uint64_t now;
	const char *event;  /* or NULL for all */
	const char *output; /* or NULL: a file that will be replaced, and so must be no input */
	/* Who can read all the files. A command that writes a file sets its output. */
	struct audience audience;
	struct naming naming;
	bool quiet;
	bool strict; /* anything that is missing from the input is an error */
	/* Lifts the limits that the files' size sets. */
	bool unlimited;
	/* The command shows every event. For one that does not, loading says which is counted. */
	bool shows_all_events;
	bool wants_timeline;
	enum reading_detail detail;
	/* It shows a row for each process, or for each thread too, so those are never pooled. */
	bool lists_processes;
	bool lists_threads;
	/* For a command that can read a store. See reading_store.h. */
	struct {
		struct backend_options backends;
		enum store_detail detail;
		unsigned int pools;
		bool has_parts;              /* its paths are times or labels */
		struct events *stack_events; /* with STORE_TASKS, what holds the reading's tally */
	} store;

	/* For reading_files.c. */
	GPtrArray *files;           /* of struct input_file */
	struct profile *survey;     /* the runs and events of all the files, and nothing else */
	struct run_register *runs;  /* of the survey. Its holders are the files */
	const char *first_repeater; /* the first file that repeats a run */
	struct reading_progress *progress;

	/* For reading_resolve_times(). */
	struct time_context times;
	struct time_range range;

	/* Set by reading_load(). */
	struct profile *profile;
	struct recording_facts facts; /* of all the files together */
	struct events *events;
	struct timeline *timeline; /* if it was wanted */
	struct tally *tally;       /* the first event's */
	struct run_cover *covers;  /* by run */
	uint64_t file_ticks;       /* of every event, before any filter */
} Reading;

#define UNLIMITED_HELP "Lift the limits on the work and memory that a file of its size may cost"
#define STRICT_HELP "Fail if a file in a folder cannot be read, or if any is cut off"

/* A reader's argp children. Its parser sets child_inputs[0] to a struct reading. */
extern const struct argp_child reading_children[];
/* The one parser among those, for a command that has other children too. */
extern const struct argp reading_argp;

/* Sets the span of the filters from the reading's @since, @until and @times, or ends in a usage error. */
void reading_resolve_times(struct reading *reading);

/* Notes what is surprising about that span, in which @chosen_runs lie. */
void reading_explain_times(const struct reading *reading, unsigned int chosen_runs);

/* Opens the files, and sums the samples that pass the filters. */
bool reading_load(struct reading *reading, GError **error);

/* Loads only the path at @index of @options, which was parsed, into @reading, which is zeros. */
bool reading_load_one(struct reading *reading, const struct reading *options, unsigned int index,
		      GError **error);

void reading_clear(struct reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* For a picture, which is seen without the warnings on standard error. NULL if all is well. */
const char *reading_warning(const struct reading *reading);
