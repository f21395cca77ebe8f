/*
 * A survey reads and unwinds the stacks of the target threads that are waiting, and leaves them in the sample
 * processor's cache. It goes a few dozen threads at a step, so that it holds up no drain. Capture thread
 * only.
 */
#pragma once

#include "collect/capture/sample_processor.h"
#include "collect/sweep/task_iterator.h"

struct survey;

/* All must outlive it. */
struct survey *survey_create(struct io_context *io, struct task_iterator *iterator,
			     struct sample_processor *processor, enum unwind_method unwind, GError **error);
void survey_destroy(struct survey *survey);

/* It takes the waits whose first tick came after @known_until and by @until. It uses the iterator until it
 * ends. */
void survey_begin(struct survey *survey, uint64_t known_until, uint64_t until);

/* Call it just after a drain that went past @until. Returns false once the survey has ended. */
bool survey_step(struct survey *survey);

/* While it has not ended, the next step is due at this time, or when the descriptor is readable. */
uint64_t survey_next_step(const struct survey *survey);
int survey_fd(const struct survey *survey);
