/*
 * What changed between two profiles, function by function, and whether noise could explain it.
 * docs/comparing.md gives the reasoning. The inputs must outlive the diff.
 *
 * A side is OLD or NEW. The basis says what is compared: weight a second, weight a run, or shares. A
 * function's cost is its weight on that basis, which is its weight times its side's scale. The whole is all
 * the functions taken as one.
 */
#pragma once

#include "read/analysis/diff/match.h"
#include "read/analysis/ranking.h"
#include "read/query/filter.h"

enum diff_basis {
	BASIS_SECOND, /* weight a second: for a load that goes on */
	BASIS_RUN,    /* weight a run: for a fixed amount of work */
	BASIS_SHARE,  /* percent of the side's weight */
	BASIS_AUTOMATIC,
};

/* As --basis spells them, up to BASIS_SHARE; then NULL. */
extern const char *const diff_basis_names[];
extern const char *const diff_side_names[DIFF_SIDES];

struct diff_input {
	const struct events *events;    /* the first is compared */
	const struct run_cover *covers; /* by run */
};

struct diff_options {
	enum diff_basis basis;
	bool with_callees;    /* costs are of total weight, not of self weight */
	bool charges_callers; /* self costs go by counts_for_caller(), as in a table by function */
	bool is_gate;         /* rises are judged for gate.h, which must not miss them */
	struct naming naming;
};

enum diff_verdict {
	VERDICT_NOISE,
	/* Beyond noise, but its share is not: all went faster or slower, as on another machine or load. */
	VERDICT_IN_STEP,
	VERDICT_LESS,
	VERDICT_MORE,
};

struct diff_row {
	struct matched function;
	struct row_cost sums[DIFF_SIDES];
	double costs[DIFF_SIDES];
	double margin; /* roughly the change in cost that noise could make */
	double blur;   /* the least growth, in percent, that could not have gone unseen */
	enum diff_verdict verdict;
};

typedef struct diff {
	struct diff_options options; /* with the basis settled */
	struct diff_whole {
		struct diff_input input;
		const struct profile *profile;
		const struct tally *tally;
		size_t runs;     /* that the filters leave */
		size_t pools;    /* those of them whose samples are not summed under another */
		size_t commands; /* those of them that are all of a command's work */
		double seconds;  /* of the runs, summed; 0 for folded stacks */
		double extent;   /* its seconds, its runs or its weight, as the basis says */
		double scale;    /* from weight to cost */
		double kept;     /* the part of its ticks that was neither lost nor missed */
	} sides[DIFF_SIDES];
	struct diff_row all;     /* everything, as one function. It is never in step */
	GArray *rows;            /* of struct diff_row, by function number */
	GPtrArray *ranked;       /* the rows that have any cost: real changes first */
	size_t compared;         /* the rows with enough samples to be judged */
	double false_alarm_rate; /* the chance that unchanged code has anything marked */
	GPtrArray *caveats;      /* lines, not yet escaped */
	/* The basis would have been the run, but only some runs are of commands that ran to their end. */
	bool lacks_command_ends;
	struct matching *matching;
} Diff;

/* Fails if the sides cannot be compared, or not on the basis that was asked for. */
struct diff *diff_create(const struct diff_input inputs[DIFF_SIDES], struct diff_options options,
			 GError **error);
void diff_destroy(struct diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_destroy)

/* A bit for each language that is notable on either side. With no_native it is 0: the rows are theirs
 * already. */
unsigned int diff_languages(const struct diff *diff);

/* The same comparison of only the functions of languages; or NULL if diff_languages() has none. */
struct diff *diff_create_of_languages(const struct diff *of_symbols, bool charges_callers);

/* For diff_create(): sets the verdict, margin and blur of each row and of the whole, from their costs. */
void diff_judge(struct diff *diff);

/* The position in a stack of the function that gets its self cost. */
size_t diff_charged_frame(const struct diff *diff, const uint32_t *frames, size_t depth);

/* As matching_stack(): function numbers, innermost first, for diff_row(). */
static inline const uint32_t *diff_stack(const struct diff *diff, enum diff_side side, profile_id stack,
					 size_t *count)
{
	return matching_stack(diff->matching, side, stack, count);
}

static inline const struct diff_row *diff_row(const struct diff *diff, uint32_t number)
{
	return &g_array_index(diff->rows, struct diff_row, number);
}

static inline const struct event_tally *diff_event(const struct diff *diff, enum diff_side side)
{
	return diff->sides[side].input.events->each;
}

/* Whether a side has several runs, which show how much runs differ. */
static inline bool diff_has_repeats(const struct diff *diff)
{
	return diff->sides[DIFF_OLD].pools > 1 || diff->sides[DIFF_NEW].pools > 1;
}

static inline bool diff_is_real(const struct diff_row *row)
{
	return row->verdict == VERDICT_MORE || row->verdict == VERDICT_LESS;
}

/* The self or total weight of @row, as the options say, and that in percent of its side's. */
uint64_t diff_weight(const struct diff *diff, const struct diff_row *row, enum diff_side side);
double diff_share(const struct diff *diff, const struct diff_row *row, enum diff_side side);

static inline double diff_mean_share(const struct diff *diff, const struct diff_row *row)
{
	return (diff_share(diff, row, DIFF_OLD) + diff_share(diff, row, DIFF_NEW)) / 2;
}

/* What a cutoff is compared with. */
static inline double diff_larger_share(const struct diff *diff, const struct diff_row *row)
{
	return MAX(diff_share(diff, row, DIFF_OLD), diff_share(diff, row, DIFF_NEW));
}

/* In percent of the old cost. Infinite for a new function. */
double diff_growth(const struct diff_row *row);

/* "noise", "in step", "less" or "more". */
const char *diff_verdict_name(enum diff_verdict verdict);
