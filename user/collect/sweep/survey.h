/*
 * A survey is one pass over the target threads that are waiting. It reads and unwinds the stacks that the
 * sample processor's cache lacks, and it may count each thread's ticks. It goes a few dozen threads at a
 * step, so that it holds up no drain. Capture thread only.
 */
#pragma once

#include "collect/capture/sample_processor.h"

struct survey;

/* All must outlive it. */
struct survey *survey_create(struct io_context *io, const struct program *program,
			     struct sample_processor *processor, enum unwind_method unwind, GError **error);
void survey_destroy(struct survey *survey);

/* If @request lists the known waits, then the survey counts the ticks of all. */
void survey_begin(struct survey *survey, struct sweep_request request);

/* Call it just after a drain that went past the request's time. Returns false once the survey has ended. */
bool survey_step(struct survey *survey);

/* Whether the kernel cut the last survey short. */
bool survey_has_failed(const struct survey *survey);

/* While it has not ended, the next step is due at this time, or when the descriptor is readable. */
uint64_t survey_next_step(const struct survey *survey);
int survey_fd(const struct survey *survey);
