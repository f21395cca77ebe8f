/* Chooses the samples that count. A sample must pass every condition, and match one value of each list. */
#pragma once

#include "base/clock.h"
#include "profile/tally.h"
#include "read/query/symbol_index.h"

/* What is NULL or zero lets everything through. A store judges hosts, labels and times in SQL. */
struct filter_options {
	GArray *pids; /* of uint32_t, like @tids */
	GArray *tids;
	GPtrArray *users;      /* the name or the number of the thread's */
	GPtrArray *comms;      /* the name of the process or of the thread */
	GPtrArray *units;      /* the thread's systemd unit */
	GPtrArray *containers; /* the start of the id of the thread's container */
	GPtrArray *hosts;      /* the run's */
	GPtrArray *libraries;  /* the name or path of the innermost frame's */
	GPtrArray *labels;     /* KEY=VALUE of the run: one value of each key */
	GPtrArray *focus;      /* of GRegex: some frame's name matches */
	GPtrArray *ignore;     /* of GRegex: no frame's name matches */
	unsigned int states;   /* a bit for each enum thread_state that passes */
	struct span span;
	bool has_span;
	bool user_only;
	bool kernel_only;
	/* NULL, or a cache of what @focus and @ignore make of each name, for many filters to share. */
	GHashTable *verdicts;
};

void filter_options_clear(struct filter_options *options);

/* The conditions on threads alone: whether there are any, and their verdict. */
bool filter_is_on_threads(const struct filter_options *options);
bool filter_takes_thread(const struct filter_options *options, const struct profile *profile, profile_id id);

typedef struct filter Filter;

/* @profile must not change while the filter lives. */
struct filter *filter_create(const struct profile *profile, const struct filter_options *options,
			     struct naming naming);
void filter_destroy(struct filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_destroy)

bool filter_keep_state(const struct filter *filter, uint8_t state);

/* Whether *@stack passes the conditions on stacks. no_native then cuts it to end in a runtime's frame. */
bool filter_keep_stack(const struct filter *filter, profile_id *stack);

/*
 * Whether any of @sample passes. Its stack is changed as by filter_keep_stack(). A long wait is cut to the
 * ticks that lie in the span, and tally_skip_rest() counts the others.
 */
bool filter_keep(const struct filter *filter, struct profile_sample *sample);

/* Adds @sample to @tally if it passes, and otherwise counts it as skipped. */
void filter_tally(const struct filter *filter, const struct profile_sample *sample, struct tally *tally);

/* How much of a run lies within the filter's hosts, labels and times. */
struct run_cover {
	bool chosen; /* any of it */
	bool whole;
	uint64_t duration_ns;
	uint64_t start_ns; /* since the Unix epoch */
	/* With very many runs, the samples of several are summed under the first of them. */
	bool is_pooled;       /* under another */
	uint32_t pooled_runs; /* the others under this one, and their durations */
	uint64_t pooled_ns;
};

struct run_cover filter_cover(const struct filter *filter, profile_id run);

/* Records that the samples of the run of @cover are summed under the run of @first. */
void run_cover_pool(struct run_cover *first, struct run_cover *cover);
