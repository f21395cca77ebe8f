/*
 * The unwound stacks of threads that are in the middle of a wait. A thread's stack cannot change until it
 * runs, so one that sleeps for days is read once. Capture thread only.
 */
#pragma once

#include "collect/capture/batch.h"
#include "swept_thread.h"

struct cached_stack {
	/* The thread and its wait, as they were when the stack was read. */
	struct swept_wait wait;
	/* When it was put here, and when a sweep last counted ticks for it. */
	uint64_t put_at, used_at;
	/* How many more times it may be read in this wait, in the hope of a better result. */
	unsigned int retries;
	/* Only the members that describe a stack are set. Its frames are @frames. */
	struct tick tick;
	struct frame frames[];
};

struct stack_cache;

struct stack_cache *stack_cache_create(void);
void stack_cache_destroy(struct stack_cache *cache);

/* Copies the stack of @tick, which is in @batch, in place of any other of that thread. */
struct cached_stack *stack_cache_put(struct stack_cache *cache, const struct swept_wait *wait,
				     const struct tick *tick, const struct batch *batch);

/* NULL unless the thread has not run since its stack was put here. It lasts until the cache next changes. */
struct cached_stack *stack_cache_find(const struct stack_cache *cache, const struct swept_wait *wait);

/* NULL unless there is a stack from the wait whose end is @sample. It lasts as long. */
const struct cached_stack *stack_cache_find_ended(const struct stack_cache *cache,
						  const struct sample *sample);

void stack_cache_forget_thread(struct stack_cache *cache, uint32_t tid);
/* Forgets the stacks that have been neither put nor used since @time. */
void stack_cache_expire(struct stack_cache *cache, uint64_t time);
/* Call it before a file is closed, since frames hold no reference to theirs. */
void stack_cache_forget_file(struct stack_cache *cache, const struct binary *binary);

/* Gives @tick, which has no frames yet, the stack. */
void cached_stack_copy(const struct cached_stack *stack, struct tick *tick, struct batch *batch);

/*
 * Gives @tick, whose frames are the last in @batch, the user frames of @stack if those are whole and its own
 * are not. A process that is killed in its sleep is gone before its last sample can be unwound.
 */
void cached_stack_mend(const struct cached_stack *stack, struct tick *tick, struct batch *batch);
