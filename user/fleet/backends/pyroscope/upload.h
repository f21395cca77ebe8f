/*
 * Gets each part of one run into Pyroscope once. Its queries add up whatever it was sent, so a part that got
 * in must never be sent again; and a part that did not must be, however its neighbours fared.
 *
 * The ledger knows the fate of every part but those whose answer never came. For these the server is asked.
 * If it cannot be, the part is sent again: in an outage most such parts never arrived, and the server can
 * drop a second copy when it compacts, but cannot make up for a missing one.
 */
#pragma once

#include "fleet/backends/pyroscope/api.h"

struct upload_counts {
	unsigned int sent;            /* parts that the server took now */
	unsigned int resent_in_doubt; /* parts that it may have had already, and could not be asked about */
};

/* @parts is not empty. Errors have the domains of backend.h. */
bool pyroscope_upload(struct pyroscope_client *client, const GPtrArray *parts, uint64_t duration_ns,
		      struct ledger *ledger, struct upload_counts *counts, GError **error);
