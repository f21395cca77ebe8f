/* Carries batches to a thread of its own, so that nothing slow holds up the capture. */
#pragma once

#include "collect/capture/batch.h"

struct relay;

/* Runs on the relay's thread. After a failure it is not called again. */
typedef bool batch_consumer(void *context, const struct batch *batch, GError **error);

struct relay *relay_create(const char *thread_name, batch_consumer *consume, void *context, GError **error);
void relay_destroy(struct relay *relay);

/* Takes @batch, and never blocks. Returns false once the consumer has failed. */
bool relay_submit(struct relay *relay, struct batch *batch);

/* Waits for every batch, and passes on the consumer's failure. It may be called again. */
bool relay_join(struct relay *relay, GError **error);

/* What the whole process has used since the relay was created. */
uint64_t relay_cpu_ns(const struct relay *relay);
