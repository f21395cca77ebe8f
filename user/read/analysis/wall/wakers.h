/*
 * Sorts ticks by what ended their waits. A group is one function of the program's own, in one thread or one
 * pool of threads; or a kind of interrupt. The ticks that have no waker have groups too, so all add up.
 */
#pragma once

#include "read/analysis/waits.h"
#include "read/analysis/wall/thread_set.h"

#define NOT_WOKEN_YET "not woken yet"

struct waker_group {
	/* "thread", "timer", "disk", "network", "interrupt", "not woken yet", "unknown", "other"; or for
	 * ticks that were not blocked, "running" or "runnable". */
	const char *kind;
	/* The rest is for "thread". */
	struct thread_set threads;
	uint32_t function; /* symbol, or 0 if its stack is unknown */
};

typedef struct wakers Wakers;

/* @waits is of @profile and @symbols. All must outlive the result. */
struct wakers *wakers_create(const struct profile *profile, struct symbol_index *symbols,
			     struct waits *waits);
void wakers_destroy(struct wakers *wakers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wakers, wakers_destroy)

/* Returns the number of @entry's group, from 1. A group's name and threads change as more is added. */
uint32_t wakers_add(struct wakers *wakers, const struct tally_entry *entry);

const struct waker_group *wakers_group(const struct wakers *wakers, uint32_t number);

/*
 * "[timer]", or "rebuild in shop/indexer". A label also has the thread's id, or the number of threads. These
 * are not yet escaped, and are to be freed.
 */
char *wakers_name(const struct wakers *wakers, uint32_t number);
char *wakers_label(const struct wakers *wakers, uint32_t number);
