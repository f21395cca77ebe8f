/* Closes the drafts that were cut off by a kill, a power cut or a failing disk, and logs what each has lost.
 */
#pragma once

#include "fleet/agent/spool.h"

/* These add up over calls. */
struct recovery_figures {
	uint64_t recovered;
	/* Drafts of which nothing could be kept. */
	uint64_t discarded;
	uint64_t damaged_bytes;
	/* Drafts that the last call had to leave for another try. */
	uint64_t waiting;
};

/* No draft may be open. */
void drafts_recover(const struct folder *folder, struct spool *spool, struct recovery_figures *figures);
