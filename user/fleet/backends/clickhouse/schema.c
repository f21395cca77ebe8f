#include "fleet/backends/clickhouse/schema.h"

#include <inttypes.h>

#include "base/error.h"

#define ALL_SHARDS_TIMEOUT_S 3

/* Windows come before what they refer to, which is the order to drop them in. */
static const struct {
	const char *name;
	const char *columns;
	const char *engine;
} tables[] = {
	{ "windows",
	  "day Date, start_ns UInt64, run UInt64, piece UInt32, pieces UInt32, digest UInt64, "
	  "run_ticks UInt64, duration_ns UInt64, complete UInt8, host String, labels Array(String), "
	  "kernel String, machine String, target String, unwind String, cpus UInt32, "
	  "event String, unit String, hz UInt32, period UInt64, ticks UInt64, weight UInt64, even UInt8, "
	  "counters Array(UInt64), notes Nested(process String, text String), "
	  "tasks Nested(id UInt64, pid UInt32, tid UInt32, process String, thread String, cgroup String, "
	  "container String, unit String), "
	  "samples Nested(stack UInt64, task UInt64, thread UInt64, ticks UInt64, weight UInt64), "
	  "received DateTime DEFAULT now(), copy UInt64 DEFAULT rand64()",
	  "ReplacingMergeTree(run_ticks) PARTITION BY day ORDER BY (start_ns, run, piece) "
	  "SETTINGS index_granularity = 128" },
	{ "stacks",
	  "day Date, host String, id UInt64, process String, stop UInt8, flags UInt8, frames Array(UInt64)",
	  "ReplacingMergeTree() PARTITION BY day ORDER BY id SETTINGS index_granularity = 256" },
	{ "frames",
	  "day Date, host String, id UInt64, library String, path String, build_id String, kind UInt32, "
	  "machine UInt32, problem String, name String, linkage_name String, tier UInt32, start UInt64, "
	  "size UInt64, lines Nested(name String, file String, number UInt32, bytecode UInt32, "
	  "bytecode_name String, previous_bytecode UInt32, previous_bytecode_name String)",
	  "ReplacingMergeTree() PARTITION BY day ORDER BY id SETTINGS index_granularity = 256" },
};

/* Columns that came after the first release. Its statements name theirs, so it goes on working beside these.
 */
static const struct {
	const char *table;
	const char *name;
	const char *type;
} added_columns[] = {
	{ "stacks", "state", "UInt8" },
	{ "stacks", "waker_kind", "UInt8" },
	{ "stacks", "waker_process", "String" },
	{ "stacks", "waker_thread", "String" },
	{ "stacks", "waker_frames", "Array(UInt64)" },
	{ "windows", "samples.uid", "Array(UInt32)" },
	{ "windows", "samples.user", "Array(String)" },
};

struct day_name day_name(uint32_t day)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((int64_t)day * 86400);
	g_autofree char *text = g_date_time_format(time, "%F");
	struct day_name name;

	g_strlcpy(name.text, text, sizeof(name.text));
	return name;
}

static bool read_meta(struct clickhouse *server, const char *suffix, struct store_state *meta, GError **error)
{
	g_autoptr(GString) answer = clickhouse_select(
		server, NULL, error, "SELECT version, first_day, cluster FROM meta%s", suffix);
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows)) {
		uint32_t version = cursor_uint(&rows, 4), first_day = cursor_uint(&rows, 2);

		meta->version = MAX(meta->version, version);
		meta->first_day = MAX(meta->first_day, first_day);
		take_text_into(&rows, meta->cluster, sizeof(meta->cluster));
	}
	if (!answer || !rows_were_whole(&rows, error))
		return false;
	return meta->version <= SCHEMA_VERSION ||
	       fail(error,
		    "the database %s has schema version %u, and this sysprof knows up to %d. Upgrade it",
		    server->database, meta->version, SCHEMA_VERSION);
}

static bool check_finished(const struct clickhouse *server, const struct store_state *meta, GError **error)
{
	return meta->version || fail(error, "the database %s has no schema version. Run `sysprof fleet init`",
				     server->database);
}

bool schema_check(struct clickhouse *server, struct store_state *meta, GError **error)
{
	return read_meta(server, "", meta, error) && check_finished(server, meta, error);
}

static bool write_meta(struct clickhouse *server, const char *cluster, uint32_t first_day, GError **error)
{
	g_autoptr(GString) row = g_string_new(NULL);

	put_number(row, SCHEMA_VERSION, 4);
	put_number(row, first_day, 2);
	put_text(row, cluster);
	return clickhouse_insert(server,
				 *cluster ? "meta" LOCAL " (version, first_day, cluster)"
					  : "meta (version, first_day, cluster)",
				 row, error);
}

/* Plain tables would let replicas drift apart, and an answer would then depend on which one gave it. */
static bool check_cluster(struct clickhouse *server, const char *cluster, uint64_t *shards, GError **error)
{
	g_autofree char *sql =
		g_strdup_printf("SELECT count() FROM system.clusters WHERE cluster = '%s'", cluster);
	g_autofree char *replicas_sql = g_strconcat(sql, " AND replica_num > 1", NULL);
	uint64_t replicas;

	if (!clickhouse_count(server, sql, shards, error) ||
	    !clickhouse_count(server, replicas_sql, &replicas, error))
		return false;
	if (!*shards)
		return fail(error, "the server knows no cluster called %s. Add it to <remote_servers>",
			    cluster);
	return !replicas ||
	       fail(error,
		    "the cluster %s has replicas, which these tables would not keep alike. Define "
		    "one with one server a shard",
		    cluster);
}

/* Sets @meta from this server's own rows, if it has any. */
static bool read_own_meta(struct clickhouse *server, struct store_state *meta, GError **error)
{
	for (const char *const *suffix = (const char *const[]){ LOCAL, "", NULL }; *suffix; suffix++) {
		g_autofree char *sql = g_strdup_printf(
			"SELECT count() FROM system.tables WHERE database = '%s' AND name = 'meta%s'",
			server->database, *suffix);
		uint64_t exists;

		if (!clickhouse_count(server, sql, &exists, error))
			return false;
		if (exists)
			return read_meta(server, *suffix, meta, error);
	}
	return true;
}

/*
 * Another shard may know of a later first day. A window that comes in before that day is never read, like
 * one that races with the pruning. A version that is too new stays in @meta, and fails the second reading.
 */
bool schema_check_for_delivery(struct clickhouse *server, struct store_state *meta, GError **error)
{
	unsigned int timeout_s = server->timeout_s;

	*meta = (struct store_state){ 0 };
	server->timeout_s = ALL_SHARDS_TIMEOUT_S;

	bool all_answered = read_meta(server, "", meta, NULL);

	server->timeout_s = timeout_s;
	if (!all_answered && !read_own_meta(server, meta, error))
		return false;
	meta->lacks_a_shard = !all_answered && *meta->cluster;
	return check_finished(server, meta, error);
}

/* Rows are sharded by host, so that a window that is sent again lands beside its first copy. */
static bool create_table(struct clickhouse *server, const char *cluster, const char *name,
			 const char *columns, const char *engine, GError **error)
{
	const char *database = server->database;

	return clickhouse_execute(server, error, "CREATE TABLE IF NOT EXISTS `%s`.%s%s (%s) ENGINE = %s",
				  database, name, *cluster ? LOCAL : "", columns, engine) &&
	       (!*cluster || clickhouse_execute(server, error,
						"CREATE TABLE IF NOT EXISTS `%s`.%s AS `%s`.%s" LOCAL
						" ENGINE = Distributed('%s', '%s', '%s" LOCAL "'%s)",
						database, name, database, name, cluster, database, name,
						g_str_equal(name, "meta") ? "" : ", sipHash64(host)"));
}

static bool count_columns(struct clickhouse *server, const char *table, const char *suffix, const char *name,
			  uint64_t *count, GError **error)
{
	g_autofree char *sql = g_strdup_printf("SELECT count() FROM system.columns WHERE database = '%s' AND "
					       "table = '%s%s' AND name = '%s'",
					       server->database, table, suffix, name);

	return clickhouse_count(server, sql, count, error);
}

bool schema_find_users(struct clickhouse *server, struct store_state *meta, GError **error)
{
	uint64_t exists = meta->keeps_users;

	if (!exists && !count_columns(server, "windows", "", "samples.user", &exists, error))
		return false;
	meta->keeps_users = exists;
	return true;
}

/* ClickHouse 18.16 has no ADD COLUMN IF NOT EXISTS. */
static bool add_column(struct clickhouse *server, size_t index, const char *suffix, GError **error)
{
	const char *table = added_columns[index].table, *name = added_columns[index].name;
	uint64_t exists;

	return count_columns(server, table, suffix, name, &exists, error) &&
	       (exists ||
		clickhouse_execute(server, error, "ALTER TABLE `%s`.%s%s ADD COLUMN `%s` %s",
				   server->database, table, suffix, name, added_columns[index].type));
}

static bool add_columns(struct clickhouse *server, bool in_cluster, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(added_columns); i++) {
		if ((in_cluster && !add_column(server, i, LOCAL, error)) || !add_column(server, i, "", error))
			return false;
	}
	return true;
}

bool schema_create(struct clickhouse *server, const char *cluster, uint64_t *shards, GError **error)
{
	struct store_state meta = { 0 };

	*shards = 1;
	if (!clickhouse_execute(server, error, "CREATE DATABASE IF NOT EXISTS `%s`", server->database) ||
	    !read_own_meta(server, &meta, error) ||
	    (cluster && !check_cluster(server, cluster, shards, error)))
		return false;
	cluster = cluster ?: "";
	if (meta.version && !g_str_equal(meta.cluster, cluster))
		return fail(error, "the database %s was made for %s%s. Keep to that, or use another database",
			    server->database, *meta.cluster ? "--cluster " : "one server", meta.cluster);
	if (!create_table(server, cluster, "meta", "version UInt32, first_day Date, cluster String",
			  "MergeTree() ORDER BY version", error) ||
	    (!meta.version && !write_meta(server, cluster, 0, error)))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		if (!create_table(server, cluster, tables[i].name, tables[i].columns, tables[i].engine,
				  error))
			return false;
	}
	return add_columns(server, *cluster, error);
}

static bool find_old_days(struct clickhouse *server, struct pruning *pruning, GError **error)
{
	g_autoptr(GString) each = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_string_append_printf(each, "%sSELECT DISTINCT day FROM %s%s WHERE day < toDate(%u)",
				       i ? " UNION ALL " : "", tables[i].name,
				       pruning->in_cluster ? LOCAL : "", pruning->first_day);

	g_autoptr(GString) answer = clickhouse_select(
		server, NULL, error, "SELECT DISTINCT day FROM (%s) ORDER BY day", each->str);
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows))
		g_array_append_vals(pruning->days, &(uint32_t){ cursor_uint(&rows, 2) }, 1);
	return answer && rows_were_whole(&rows, error);
}

static bool drop_day(struct clickhouse *server, bool in_cluster, uint32_t day, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		if (!clickhouse_execute(server, error, "ALTER TABLE `%s`.%s%s DROP PARTITION '%s'",
					server->database, tables[i].name, in_cluster ? LOCAL : "",
					day_name(day).text))
			return false;
	}
	return true;
}

/*
 * A day has its own copy of the stacks that it uses, so later days lose nothing. The first day moves before
 * anything is dropped: a late window whose stacks go from under it is then never read.
 */
bool schema_prune(struct clickhouse *server, struct pruning *pruning, GError **error)
{
	struct store_state meta = { 0 };
	uint64_t now;

	pruning->days = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	if (!schema_check(server, &meta, error) ||
	    !clickhouse_count(server, "SELECT toUInt64(now())", &now, error))
		return false;
	now *= NS_PER_SECOND;
	pruning->in_cluster = *meta.cluster;
	pruning->first_day = MAX(meta.first_day, (now - MIN(now, pruning->keep_ns)) / NS_PER_DAY);
	if (!find_old_days(server, pruning, error))
		return false;
	if (pruning->dry_run)
		return true;
	if (!write_meta(server, meta.cluster, pruning->first_day, error))
		return false;
	for (unsigned int i = 0; i < pruning->days->len; i++) {
		if (!drop_day(server, pruning->in_cluster, g_array_index(pruning->days, uint32_t, i), error))
			return false;
	}
	return true;
}
