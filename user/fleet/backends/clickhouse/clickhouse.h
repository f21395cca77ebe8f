/*
 * SQL over ClickHouse's HTTP port. Statements hold only this code's own words and numbers: names travel as
 * rows, as sets of ids, or in hexadecimal.
 */
#pragma once

#include "fleet/backends/backend.h"
#include "fleet/backends/clickhouse/rows.h"

/* How a statement on a Distributed table treats the shards. */
enum shard_mode {
	SHARDS_ALL,    /* it fails unless all that it needs have answered */
	SHARDS_LIVE,   /* a SELECT silently lacks the rows of those that are down */
	SHARDS_QUEUED, /* an INSERT succeeds before its shard has the rows */
	SHARD_MODES
};

typedef struct clickhouse {
	struct http *http;
	char *database; /* letters, digits and _ */
	unsigned int timeout_s;
	enum shard_mode mode;
	/* For each mode, the part of a URL with the settings that this server knows. NULL at first. */
	char *settings[SHARD_MODES];
} ClickHouse;

struct clickhouse *clickhouse_create(const struct backend_settings *settings, GError **error);
void clickhouse_destroy(struct clickhouse *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClickHouse, clickhouse_destroy)

/* A table that lasts for one query, for `x IN name`. */
struct id_set {
	const char *name;
	const struct id_map *ids;
};

/* The rows of a SELECT, to be freed. @sets end in one with no name, or are NULL. */
GString *clickhouse_select(struct clickhouse *server, const struct id_set *sets, GError **error,
			   const char *format, ...) G_GNUC_PRINTF(4, 5);

/* @sql gives one UInt64. */
bool clickhouse_count(struct clickhouse *server, const char *sql, uint64_t *number, GError **error);

bool clickhouse_execute(struct clickhouse *server, GError **error, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* @target is a table and its columns. Under SHARDS_ALL, true means that the shards have the rows. */
bool clickhouse_insert(struct clickhouse *server, const char *target, const GString *rows, GError **error);

/* Appends an expression whose value is @text. */
void sql_append_text(GString *sql, const char *text);
