/* Follows processes, and turns samples into ticks whose frames name a file and an offset. Capture thread
 * only. */
#pragma once

#include "collect/capture/batch.h"
#include "collect/capture/drain.h"

struct resolver;

struct resolver *resolver_create(struct arena processes, struct arena rules, bool reads_runtimes);
/* Every batch that was taken must have been destroyed, or be of no further use. */
void resolver_destroy(struct resolver *resolver);

/* The handlers that feed it. *@drain must be the drain that calls them. */
struct drain_handlers resolver_handlers(struct resolver *resolver, struct drain *const *drain);

/* Reads a process that is running already. One that is left out is read at its first tick, if it still lives.
 */
void resolver_add_running(struct resolver *resolver, uint32_t pid);

/* Between drains: up to now, task events may have gone unheard. */
void resolver_missed_events(struct resolver *resolver);

/* All that was handled since the last call, which goes up to @horizon. Of its counters, only the resolver's
 * are set. */
struct batch *resolver_take_batch(struct resolver *resolver, uint64_t horizon);
