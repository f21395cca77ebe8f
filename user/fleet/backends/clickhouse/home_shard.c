#include "fleet/backends/clickhouse/home_shard.h"

struct shard {
	struct home_shard home;
	uint32_t weight;
};

/* A Distributed table divides the key by the shards' total weight, and gives each a range of remainders. */
struct home_shard home_shard_find(struct clickhouse *server, const char *cluster, const char *host)
{
	g_autoptr(GString) sql = g_string_new("SELECT sipHash64(");

	sql_append_text(sql, host);
	g_string_append(sql, "), toUInt8(is_local), host_name, host_address, port, toUInt32(shard_weight) "
			     "FROM system.clusters WHERE cluster = ");
	sql_append_text(sql, cluster);

	g_autoptr(GString) answer = clickhouse_select(server, NULL, NULL, "%s ORDER BY shard_num", sql->str);
	g_autoptr(GArray) shards = g_array_new(FALSE, FALSE, sizeof(struct shard));
	struct cursor rows = rows_of(answer);
	uint64_t key = 0, total = 0;

	while (cursor_left(&rows)) {
		struct shard shard;

		key = cursor_uint(&rows, 8);
		shard.home.is_local = cursor_uint(&rows, 1);
		take_text_into(&rows, shard.home.name, sizeof(shard.home.name));
		take_text_into(&rows, shard.home.address, sizeof(shard.home.address));
		shard.home.port = cursor_uint(&rows, 2);
		total += shard.weight = cursor_uint(&rows, 4);
		g_array_append_val(shards, shard);
	}
	if (rows.failed || !total)
		return (struct home_shard){ 0 };

	const struct shard *shard = (struct shard *)shards->data;

	for (uint64_t slot = key % total; slot >= shard->weight; shard++)
		slot -= shard->weight;
	return shard->home;
}

/*
 * In a network error the peer stands in parentheses. The message may also list all shards, but without
 * parentheses.
 */
bool home_shard_is_blamed(const struct home_shard *home, const char *message)
{
	g_autofree char *name = g_regex_escape_string(home->name, -1);
	g_autofree char *address = g_regex_escape_string(home->address, -1);
	g_autofree char *pattern = g_strdup_printf("\\(\\[?(%s|%s)\\]?:%u\\b", name, address, home->port);

	return g_regex_match_simple(pattern, message, G_REGEX_RAW, 0);
}
