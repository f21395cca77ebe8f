/*
 * Counts the waits that have not ended. The scheduler's source samples a wait at its end, so by itself it
 * would miss a thread that never wakes, and put all of a long wait into the last window that it touches.
 *
 * A survey (see survey.h) reads the stacks of the target threads that are waiting, once in each wait. A sweep
 * up to some time is a survey that also gives each of those threads its ticks up to that time. Any thread
 * that woke meanwhile has been sampled in the usual way. So all waits are then settled up to that time: no
 * later batch has a tick from before it.
 *
 * Surveys also come unasked, as often as is cheap, so that a thread has a whole stack even if its process is
 * killed, and is gone by the time that its wait is handled.
 *
 * The work is done in small steps between drains, on the capture thread. Only the reading of memory is not.
 */
#pragma once

#include "collect/capture/sample_processor.h"

struct sweep;

/* All must outlive it. */
struct sweep *sweep_create(struct io_context *io, const struct program *program,
			   struct sample_processor *processor, enum unwind_method unwind, GError **error);
void sweep_destroy(struct sweep *sweep);

/* Asks for a sweep up to @time, once that has come. It replaces any request that has not been begun. */
void sweep_request(struct sweep *sweep, uint64_t time);

/* The time up to which all waits have been given to the sample processor. */
uint64_t sweep_settled(const struct sweep *sweep);

/* NULL, or a static note on what has gone wrong since the last call. */
const char *sweep_take_warning(struct sweep *sweep);

/* Call it after each drain, with the time up to which that went. */
void sweep_step(struct sweep *sweep, uint64_t horizon);

/* The next step is due at this time, or when the descriptor is readable. */
uint64_t sweep_next_step(const struct sweep *sweep);
int sweep_fd(const struct sweep *sweep);
