/*
 * Sees to it that no tick of a wait is counted twice. A wait that is going on may be counted several times by
 * sweeps, and is counted whole when it ends. Those reports may come in any order. A thread's ticks are
 * numbered (see include/wait_ticks.h), so the ledger need only remember the highest number of each. Capture
 * thread only.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "wait_ticks.h"

typedef struct wait_ledger WaitLedger;

struct wait_ledger *wait_ledger_create(void);
void wait_ledger_destroy(struct wait_ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitLedger, wait_ledger_destroy)

/* Takes out of @wait, of thread @tid, the ticks that were counted before. The rest are counted from @now on.
 */
void wait_ledger_enter(struct wait_ledger *ledger, uint32_t tid, struct sampled_wait *wait, bool has_ended,
		       uint64_t now);

/* Forgets the threads whose waits ended too long ago for a sweep to be still reading them. */
void wait_ledger_expire(struct wait_ledger *ledger, uint64_t now);
