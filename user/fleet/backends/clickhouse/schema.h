/* Makes the store's tables, checks their version, and drops old days. docs/schema.md is the specification. */
#pragma once

#include "fleet/backends/clickhouse/clickhouse.h"

#define SCHEMA_VERSION 1
#define MAX_CLUSTER_NAME 150

/* In a cluster this ends the names of the tables that hold rows, and the plain names are Distributed. */
#define LOCAL "_local"

/* Days count from the Unix epoch, in UTC. */
struct day_name {
	char text[16];
};

struct day_name day_name(uint32_t day);

/*
 * Makes what this one server lacks. @cluster is NULL for a server on its own, and otherwise has no quote or
 * backslash. Sets @shards.
 */
bool schema_create(struct clickhouse *server, const char *cluster, uint64_t *shards, GError **error);

/* The summary of a meta table's rows. It starts as zeros. */
struct store_state {
	uint32_t version;                   /* 0 if there are none */
	uint32_t first_day;                 /* nothing before it may be read or written */
	char cluster[MAX_CLUSTER_NAME + 1]; /* empty for a server on its own */
	bool lacks_a_shard;                 /* found only for a delivery */
	bool keeps_users;                   /* found only by schema_find_users() */
};

/* Fails unless this release knows the schema. */
bool schema_check(struct clickhouse *server, struct store_state *meta, GError **error);

/* Like schema_check(), but if some shard does not answer promptly, it trusts this one server. */
bool schema_check_for_delivery(struct clickhouse *server, struct store_state *meta, GError **error);

/* A store that an older release made has no columns for users, until `fleet init` adds them. */
bool schema_find_users(struct clickhouse *server, struct store_state *meta, GError **error);

struct pruning {
	uint64_t keep_ns;
	bool dry_run;
	/* Set by schema_prune(). */
	uint32_t first_day;
	GArray *days; /* of uint32_t: the earlier ones that this server had. The caller frees it */
	bool in_cluster;
};

/* Hides the old days on all servers, and drops them on this one. */
bool schema_prune(struct clickhouse *server, struct pruning *pruning, GError **error);
