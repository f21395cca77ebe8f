/* Finds a host's home: the one shard of a cluster that all of that host's rows go to. */
#pragma once

#include "fleet/backends/clickhouse/clickhouse.h"

/* All zeros if the server would not say. */
struct home_shard {
	bool is_local; /* it is the very server that was asked */
	char name[256];
	char address[64];
	uint16_t port;
};

struct home_shard home_shard_find(struct clickhouse *server, const char *cluster, const char *host);

/* Whether a server's @message gives this shard as one that it could not reach. */
bool home_shard_is_blamed(const struct home_shard *home, const char *message);
