/* Closes the open windows that a kill, a power cut or a failing disk cut off, and logs what each lost. */
#pragma once

#include "fleet/agent/spool.h"

/* These add up over calls. */
struct recovery_figures {
	uint64_t recovered;
	/* Open windows of which nothing could be kept. */
	uint64_t discarded;
	uint64_t damaged_bytes;
	/* Open windows that the last call had to leave for another try. */
	uint64_t waiting;
};

/* The agent must have no window open. */
void windows_recover(const struct folder *folder, struct spool *spool, struct recovery_figures *figures);
