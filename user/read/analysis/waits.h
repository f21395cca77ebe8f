/*
 * What the ticks of a wall-clock profile were spent on.
 *
 * The kernel's frames give the kind of a wait. Where they say only "futex" or "poll", the names of the user
 * frames above may say more. Those names also give its purpose: a thread that waits for work is idle, and one
 * that waits for a lock or a reply is stuck. A wait counts as idle only on evidence, since an idle thread
 * that is shown costs a line, and a stuck one that is hidden costs the answer.
 *
 * All of this is for choosing what to show first. It never changes a count.
 */
#pragma once

#include "read/query/symbol_index.h"

enum wait_kind {
	/* The thread was running. */
	WAIT_NONE,
	/* It was runnable. */
	WAIT_CPU,
	WAIT_LOCK,
	/* A condition variable, an event, a queue or a future. */
	WAIT_CONDITION,
	/* A futex of which the stack does not show whether it is a lock or a condition, as with a semaphore.
	 */
	WAIT_FUTEX,
	/* For another thread to end. */
	WAIT_JOIN,
	WAIT_SOCKET,
	WAIT_PIPE,
	WAIT_FILE,
	WAIT_SLEEP,
	WAIT_POLL,
	WAIT_CHILD,
	WAIT_PAGE_FAULT,
	/* For the kernel to reclaim, map or unmap memory. */
	WAIT_MEMORY,
	WAIT_SIGNAL,
	WAIT_TERMINAL,
	/* By a signal, a debugger or the cgroup freezer. */
	WAIT_STOPPED,
	WAIT_OTHER,
	WAIT_KIND_COUNT
};

enum wait_purpose {
	/* The thread's work is held up, for all that is known. Running and runnable ticks have this too. */
	PURPOSE_PROGRESS,
	/* It is idle if it never does anything else, as with a sleep near the top of a helper thread. */
	PURPOSE_UNCLEAR,
	/* It has nothing to do, as in accept(), an event loop or a pool's queue. */
	PURPOSE_WORK,
};

#define PLACE_DEPTH 3

/* Where a stack is in the program's own code. These are symbols, or 0 where there is none. */
struct place {
	uint32_t functions[PLACE_DEPTH]; /* innermost first */
	uint32_t call;                   /* the library's function that the first of those called */
};

struct wait {
	enum wait_kind kind;
	enum wait_purpose purpose;
	struct place place;
};

/* "running", "runnable", "sleeping", "uninterruptible", or "other" for a later version's. */
const char *state_name(unsigned int state);
/* "running", "runnable", "lock", "page fault" and so on. */
const char *wait_kind_name(enum wait_kind kind);

static inline bool state_is_blocked(unsigned int state)
{
	return state > STATE_RUNNABLE;
}

typedef struct waits Waits;

/* @symbols is an index of @profile without no_native. Both must outlive the result. */
struct waits *waits_create(const struct profile *profile, struct symbol_index *symbols);
void waits_destroy(struct waits *waits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waits, waits_destroy)

struct wait waits_describe(struct waits *waits, const struct tally_entry *entry);
struct place waits_place(struct waits *waits, profile_id stack);
/* If @stack ends in the kernel, the frame of it that has the place of a wait there. Otherwise @stack. */
profile_id waits_cut_at_place(struct waits *waits, profile_id stack);

/*
 * By thread, and to be freed: whether it only ever waited for work in @tally. If all the ticks are of one
 * process, its main thread is idle only if it waits for other threads, since an event loop that awaits a
 * reply looks like an idle one.
 */
bool *waits_find_idle_threads(struct waits *waits, const struct tally *tally);
