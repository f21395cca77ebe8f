/*
 * Loads what a command is going to show. A query says which samples are wanted, and in how much detail. A
 * source holds samples: it is some files (file_source.h), or a fleet's store. A result is the source's
 * answer: a profile, a tally for each event, and notes on whatever was missing or surprising.
 *
 * A query prints nothing and never exits. The profile holds only what the source has. What the query chose
 * or left out is in the tallies and in the rest of the result.
 */
#pragma once

#include "profile/format/reader.h"
#include "read/query/time_range.h"
#include "read/query/timeline.h"

/* The domain of an error that lies in the query itself, such as a range that ends before it starts. */
#define QUERY_INVALID g_quark_from_static_string("sysprof-invalid-query")

/* What the sums of several runs must tell apart. Less detail takes less memory. */
enum query_detail {
	DETAIL_TASK_STACKS, /* the stacks of each thread */
	DETAIL_ADDRESSES,   /* stacks by the names of their process and thread; and apart from that, tasks */
	DETAIL_FUNCTIONS,   /* the same, but with no offsets, line numbers or machine code */
};

/* A query of zeros asks for all the samples. */
struct query {
	struct filter_options filters; /* with no span. The source works that out from the next three */
	struct moment since;
	struct moment until;
	uint64_t now;
	const char *event; /* or NULL for all */
	struct naming naming;

	/* A source may give more detail than these ask for, if that costs it little. */
	enum query_detail detail;
	bool wants_all_events;   /* or else only the first is shown, and a note says so */
	bool wants_thread_names; /* on stacks */
	bool wants_tasks;        /* sums by host, cgroup, process or thread */
	bool lists_processes;    /* so no process may go into a pool */
	bool lists_threads;
	bool lists_users;
	bool lists_labels; /* so the sums by task must be of runs that have their labels */
	bool wants_timeline;
	/* In that timeline, for a table of the first event. Running stacks may then lack their native
	 * callers. */
	bool wants_intervals;
	uint64_t interval_ns; /* their length, or 0 to have it chosen */
	bool wants_samples;   /* each one, with its time. This needs DETAIL_TASK_STACKS */
	/* If not 0, the first event's runs stay apart, so that noise can be measured. If there are very many
	 * runs, they are summed in this many stretches of time. */
	unsigned int stretches;

	/* Runs of other hosts, labels or times are not even counted, and it is an error if none is left. */
	bool omits_other_runs;

	bool strict;    /* it is an error if any part of the input is missing */
	bool unlimited; /* lifts the limits on work and memory that the size of the input sets */
	bool quiet;     /* the only notes wanted are those that say that the input is damaged */
};

static inline bool query_is_about_users(const struct query *query)
{
	return query->filters.users || query->lists_users;
}

/* A file in a folder that could not be read. */
struct skipped_file {
	char *path;
	char *reason; /* the whole message, with the path and the fix */
};

/* What a result is of, and what it lacks. Views repeat this, since their output is seen without notes. */
struct input_facts {
	bool has_range;              /* the query gave a time */
	struct span range;           /* an edge that it did not give is the input's own */
	bool lacks_dates;            /* times count from the first sample, and not from the Unix epoch */
	const char *side_label;      /* the KEY=VALUE that makes it one side of a comparison, or NULL */
	GArray *skipped;             /* of struct skipped_file */
	GPtrArray *cut_off;          /* the paths of files that were read, but lack their ends */
	uint32_t unfinished_windows; /* that a store left out, because only some of their rows have arrived */
	struct run_cover *covers;    /* by run: how much of it the query chose */
	uint32_t count_scale;        /* see largest_count_scale() */
	/* These cover all the files together. A store sets only @files.complete. */
	struct recording_facts files;
	uint64_t ticks; /* of every event, before any filter */
};

enum note_level {
	NOTE_HINT,
	NOTE_WARNING,
};

struct query_note {
	enum note_level level;
	char *text; /* one line, not yet escaped */
};

/* It must not be moved, since its tallies point to its @input. */
typedef struct query_result {
	struct profile *profile;
	struct events *events;
	struct tally *tally; /* the first event's, by stack */
	/* NULL, unless the source summed @events by task alone. Then these are by stack, and hold @tally. */
	struct events *stack_events;
	struct timeline *timeline; /* if it was wanted */
	/* Of struct profile_sample: those in @tally, with times since the Unix epoch. A store has none. */
	GArray *samples;
	struct input_facts input;
	GArray *notes; /* of struct query_note, in the order in which to show them */
} QueryResult;

struct query_source {
	/* Sets the result's profile, events and covers, and its timeline if the samples have times. */
	bool (*answer)(const void *context, const struct query *query, struct query_result *result,
		       GError **error);
	const void *context;
};

/* Fills in @result, which starts as zeros. After a failure only its notes may be read. */
bool query_run(const struct query *query, struct query_source source, struct query_result *result,
	       GError **error);

void query_result_clear(struct query_result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueryResult, query_result_clear)

/* How many files or windows could not be read. */
static inline unsigned int input_left_out(const struct input_facts *input)
{
	return input->skipped->len + input->unfinished_windows;
}

/* An instant of the input, in a form that --since reads. */
struct time_text input_time_text(const struct input_facts *input, uint64_t ns);

/* A sentence for a picture to show if part of the input is missing, or else NULL. */
const char *input_warning(const struct input_facts *input);

/* The rest is for sources. */

void query_result_init(struct query_result *result);
void query_note(struct query_result *result, enum note_level level, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* timeline_create(), with the query's own wishes added to @request. */
struct timeline *query_create_timeline(const struct query *query, const struct profile *profile,
				       const struct profile *runs, const struct filter *filter,
				       struct grid_request request, GError **error);

/*
 * Works out what the query's times mean for an input that has @times, and states that in @result. If the
 * query gives no time, @range stays as it is.
 */
bool query_resolve_range(const struct query *query, const struct time_context *times,
			 struct time_range *range, struct query_result *result, GError **error);
