/*
 * Reads the kernel frames of the stacks that the scheduler's programs take, by their functions' names. Such a
 * stack begins with the frames of the tracer, and of the interrupt that it ran in. A waker's also shows whose
 * work the wake-up was. Writer thread only.
 */
#pragma once

#include "collect/capture/batch.h"
#include "symbols/kernel.h"

typedef struct scheduler_frames SchedulerFrames;

/* @kernel must outlive it. */
struct scheduler_frames *scheduler_frames_create(struct kernel_symbolizer *kernel);
void scheduler_frames_destroy(struct scheduler_frames *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SchedulerFrames, scheduler_frames_destroy)

/*
 * Takes the tracer's frames off @tick, a wait or a waker, whose frames are among @all. If the thread had
 * already left the scheduler, the stack is not that of its wait, and no frame is left.
 */
void scheduler_frames_trim(struct scheduler_frames *reader, struct tick *tick, const struct frame *all);

/* For a waker's tick. WAKER_THREAD means the tick's own task. */
enum waker_kind scheduler_frames_waker(struct scheduler_frames *reader, const struct tick *tick,
				       const struct frame *all);
