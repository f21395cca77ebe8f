/*
 * A tally sums samples over time, and is what the views read. Its memory grows with the number of distinct
 * stacks, and not with the ticks. One thread at a time, even if it only reads.
 */
#pragma once

#include "profile/profile.h"

/*
 * What some samples add up to. Ticks count the samples, and the weight sums their periods. Shares and orders
 * go by weight, since periods may differ.
 */
struct cost {
	uint64_t ticks;
	uint64_t weight;
};

/* The weight saturates. */
static inline void cost_add(struct cost *sum, struct cost more)
{
	sum->ticks += more.ticks;
	if (__builtin_add_overflow(sum->weight, more.weight, &sum->weight))
		sum->weight = UINT64_MAX;
}

typedef struct tally Tally;
struct input_facts;

struct tally *tally_create(void);
/* One that will hold only @event, or others of its name, and knows so even while it is empty. */
struct tally *tally_create_for(profile_id event);
void tally_destroy(struct tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_destroy)

void tally_add(struct tally *tally, const struct profile_sample *sample);

/*
 * Many tasks times many stacks is too many entries for a week of windows. So a query may keep two tallies of
 * the same samples. The main one then tells tasks apart only by their names, and runs hardly at all. The
 * other, which this returns and @tally owns, tells hosts and tasks apart, and has a stand-in for each kind of
 * stack.
 */
struct tally *tally_split_tasks(struct tally *tally);

/*
 * The tally to read for anything by host, CPU, process, thread or cgroup: that other one, or else @tally
 * itself. Its stacks tell whether the leaf has a name; if not, the leaf's library; and with STOP_NO_RULE, the
 * library of the outermost frame. Its entries have states, but no wakers.
 */
const struct tally *tally_by_task(const struct tally *tally);

/* Counts a sample that a filter left out. */
void tally_skip(struct tally *tally, const struct profile_sample *sample);
/* Counts what a filter cut from @whole, if it kept only a @part of its ticks. */
void tally_skip_rest(struct tally *tally, const struct profile_sample *whole,
		     const struct profile_sample *part);

/* All the samples that differ only in time and CPU. */
struct tally_entry {
	profile_id event;
	profile_id thread;
	profile_id stack;
	uint8_t stop; /* enum stop_reason, or a later version's */
	bool has_user_stack;
	bool unwound_in_kernel;
	bool lacks_runtime_frames;
	profile_id waker;
	uint8_t state;     /* enum thread_state, or a later version's */
	uint8_t unused[3]; /* Entries are compared as bytes, so there may be no padding. */
	struct cost cost;
};

/* CPUs are summed apart from stacks, or a large machine would multiply the entries by its CPUs. */
struct tally_cpu {
	profile_id event;
	uint32_t cpu;
	struct cost cost;
};

/* The arrays last until the next tally_add(). */
const struct tally_entry *tally_entries(const struct tally *tally, size_t *count);
const struct tally_cpu *tally_cpus(const struct tally *tally, size_t *count);

/* The cost of the samples that were added, and of those that a filter left out. */
struct cost tally_cost(const struct tally *tally);
struct cost tally_skipped(const struct tally *tally);

/* Whether the weights, with those skipped, add up to more than 64 bits hold. */
bool tally_has_overflowed(const struct tally *tally);

/* The event that it was created for, or else that of its first sample, or 0. */
profile_id tally_event(const struct tally *tally);

/* What a query (read/query/query.h) chose the samples from, or NULL. The tally borrows it. */
const struct input_facts *tally_input(const struct tally *tally);
void tally_set_input(struct tally *tally, const struct input_facts *input);

/* Adds what @tally kept of each event to @by_event[event], unless that is NULL. */
void tally_distribute(const struct tally *tally, struct tally *const *by_event);
