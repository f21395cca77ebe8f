/* Carries batches to a thread of its own, so that nothing slow holds up the capture. */
#pragma once

#include "collect/capture/batch.h"

struct batch_queue;

/* Runs on the relay's thread. After a failure it is not called again. */
typedef bool batch_consumer(void *context, const struct batch *batch, GError **error);

struct batch_queue *batch_queue_create(const char *thread_name, batch_consumer *consume, void *context,
				       GError **error);
void batch_queue_destroy(struct batch_queue *batch_queue);

/* Takes @batch, and never blocks. Returns false once the consumer has failed. */
bool batch_queue_submit(struct batch_queue *batch_queue, struct batch *batch);

/* Waits for every batch, and passes on the consumer's failure. It may be called again. */
bool batch_queue_join(struct batch_queue *batch_queue, GError **error);

/* What the whole process has used since the relay was created. */
uint64_t batch_queue_cpu_ns(const struct batch_queue *batch_queue);
