/*
 * Gets each part of one run into Pyroscope once. Its queries add up whatever it was sent, so a part that got
 * in must never be sent again; and a part that did not must be, however its neighbours fared.
 *
 * The ledger knows the fate of every part but those whose answer never came. For these the server is asked.
 * If it cannot be, the part is not sent again, and the run is reported as possibly incomplete.
 */
#pragma once

#include "fleet/pyroscope_api.h"

/*
 * @parts is not empty. Errors have the domains of fleet/backend.h. Sets @sent to the number of parts that the
 * server took now.
 */
bool pyroscope_upload(struct pyroscope_client *client, const GPtrArray *parts, uint64_t duration_ns,
		      struct ledger *ledger, unsigned int *sent, GError **error);
