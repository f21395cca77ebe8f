#include "collect/runtime/common/rivals.h"

#include "base/clock.h"
#include "collect/runtime/common/walked.h"

/* Counts of recent samples are halved at this. A runtime must lead by the other to take the walker's turn. */
#define MOST_RECENT_SAMPLES 128
#define LEAST_LEAD 8

/* The walker that was there first goes on, until the new runtime proves to be the busier. */
void rivals_meet(struct runtime *newcomer)
{
	for (struct runtime *other = newcomer->next; other && newcomer->walker; other = other->next) {
		if (other->walker && !other->is_waiting) {
			other->rival = newcomer->class;
			newcomer->rival = other->class;
			newcomer->is_waiting = true;
		}
	}
}

/* Counts the sample at hand for @busy. */
static void share_walker(struct process *process, struct runtime *busy)
{
	bool is_full = ++busy->recent_samples >= MOST_RECENT_SAMPLES;

	EACH_RUNTIME(other, process) {
		if (busy->is_waiting && other->walker && !other->is_waiting &&
		    busy->recent_samples >= other->recent_samples + LEAST_LEAD) {
			busy->is_waiting = false;
			busy->waited_until = monotonic_ns();
			other->is_waiting = true;
			other->rival = busy->class;
			process->space.stale_in_kernel = true;
		}
	}
	EACH_RUNTIME(each, process)
		each->recent_samples >>= is_full;
}

/* Of the runtimes that have a rival, the one whose code is nearest to the leaf; or NULL. */
static struct runtime *innermost_rival(const struct process *process, const struct user_stack *frames)
{
	struct runtime *innermost = NULL;
	size_t end = frames->count;

	EACH_RUNTIME(runtime, process) {
		const struct walked_process *walked = (const struct walked_process *)runtime;

		for (size_t i = 0; runtime->rival && i < end; i++) {
			if (walked_range_holds(walked, walked->build->text,
					       user_stack_at(frames, i)->address)) {
				innermost = runtime;
				end = i;
			}
		}
	}
	return innermost;
}

void rivals_count_sample(struct process *process, const struct user_stack *frames)
{
	struct runtime *busy = innermost_rival(process, frames);

	if (busy)
		share_walker(process, busy);
}
