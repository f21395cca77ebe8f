/* Passes over the target threads that are waiting, with the BPF program of bpf/source/sweep.h. One at a time.
 */
#pragma once

#include "swept_thread.h"

#include "collect/capture/program.h"

struct task_iterator;

/* @program must outlive it. */
struct task_iterator *task_iterator_create(const struct program *program, GError **error);
void task_iterator_destroy(struct task_iterator *iterator);

/* Ends any earlier pass. */
void task_iterator_begin(struct task_iterator *iterator, struct sweep_request request);

typedef void wait_visitor(void *context, const struct swept_wait *wait);

/* Visits the next few threads of the pass. Returns false once the pass has ended. */
bool task_iterator_visit(struct task_iterator *iterator, wait_visitor *visit, void *context);

/* 0, or the errno with which the kernel cut the last pass short. */
int task_iterator_error(const struct task_iterator *iterator);

/* Whether the thread is still in the wait of its snapshot, so that it has not changed its stack since. */
bool task_iterator_is_unchanged(const struct task_iterator *iterator, const struct thread_snapshot *thread);
