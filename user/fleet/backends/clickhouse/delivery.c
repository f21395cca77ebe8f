/*
 * Frames go in before their stacks, and stacks before their windows. So wherever a delivery is cut off, each
 * row that is there has all that it refers to.
 *
 * All rows of a host go to one shard, its home. A delivery needs no other shard, but a Distributed table asks
 * them all. So while a shard is down, a delivery takes another route: see enum route.
 */
#include <inttypes.h>

#include "base/error.h"
#include "base/hash.h"
#include "fleet/backends/clickhouse/home_shard.h"
#include "fleet/backends/clickhouse/schema.h"
#include "fleet/backends/clickhouse/window_rows.h"

/* The runs of a merged recording go in together, up to about this much. */
#define PARCEL_BYTES (16 << 20)
#define TIMEOUT_S 120
/* For statements that a frozen shard can hold up. */
#define DETOUR_TIMEOUT_S 10
#define ARRIVAL_PAUSE_MS 200

enum route {
	/* Through the Distributed tables, or those of a server on its own. */
	ROUTE_USUAL,
	/* A shard is down, and the server is the host's home: straight to its local tables. */
	ROUTE_LOCAL,
	/*
	 * A shard is down, and the home is another server. Lookups skip dead shards, which at worst sends a
	 * stack once more.
	 */
	ROUTE_DETOUR,
};

struct store_backend {
	struct backend backend;
	struct clickhouse *server;
	bool is_checked;
	struct store_state state;
	GHashTable *stranded_hosts; /* from the name of one whose home is down, to the failure's message */
};

/* Windows of one day. */
struct parcel {
	struct clickhouse *server;
	const struct profile *profile;
	struct window_packer *packer;
	enum route route;
	struct home_shard home; /* not on the usual route */
	profile_id first_run;
	uint64_t digest; /* of the last run, which on a detour is the only one */
};

static uint32_t day_of(const struct profile *profile, profile_id run)
{
	return profile_run(profile, run)->start_ns / NS_PER_DAY;
}

static const char *table_suffix(const struct parcel *parcel)
{
	return parcel->route == ROUTE_LOCAL ? LOCAL : "";
}

/* Those of @ids that @table lacks for the parcel's day. */
static struct id_map *find_missing(const struct parcel *parcel, const char *table, const struct id_map *ids,
				   GError **error)
{
	g_autoptr(IdMap) present = id_map_create();
	size_t count;
	const struct id_entry *entries = id_map_entries(ids, &count);

	parcel->server->mode = parcel->route == ROUTE_DETOUR ? SHARDS_LIVE : SHARDS_ALL;

	g_autoptr(GString) answer =
		count ? clickhouse_select(
				parcel->server, (struct id_set[]){ { "wanted", ids }, { 0 } }, error,
				"SELECT id FROM %s%s WHERE day = toDate(%u) AND id IN wanted", table,
				table_suffix(parcel), day_of(parcel->profile, parcel->first_run))
		      : g_string_new(NULL);
	struct cursor rows = rows_of(answer);

	parcel->server->mode = SHARDS_ALL;
	while (cursor_left(&rows))
		id_map_add(present, cursor_uint(&rows, 8));
	if (!answer || !rows_were_whole(&rows, error))
		return NULL;

	struct id_map *missing = id_map_create();

	for (size_t i = 0; i < count; i++) {
		if (!id_map_find(present, entries[i].id))
			*id_map_add(missing, entries[i].id) = entries[i];
	}
	return missing;
}

static bool ids_have_arrived(const struct parcel *parcel, const char *table, const struct id_map *ids)
{
	g_autoptr(IdMap) missing = find_missing(parcel, table, ids, NULL);
	size_t count = 1;

	if (missing)
		id_map_entries(missing, &count);
	return !count;
}

static bool window_has_arrived(const struct parcel *parcel)
{
	g_autofree char *sql = g_strdup_printf(
		"SELECT toUInt64(count() > 0 AND uniqExact(piece) = max(pieces)) FROM windows "
		"WHERE day = toDate(%u) AND start_ns = %" PRIu64 " AND digest = %" PRIu64,
		day_of(parcel->profile, parcel->first_run),
		profile_run(parcel->profile, parcel->first_run)->start_ns, parcel->digest);
	uint64_t is_whole;

	parcel->server->mode = SHARDS_LIVE;

	bool answered = clickhouse_count(parcel->server, sql, &is_whole, NULL);

	parcel->server->mode = SHARDS_ALL;
	return answered && is_whole;
}

/*
 * ClickHouse 18.16 fails every insert that waits for its shard while any shard is down. Its queue for each
 * shard still works, so the rows go through that, and are then looked for.
 */
static bool insert_through_queue(const struct parcel *parcel, const char *table, const char *target,
				 const GString *rows, const struct id_map *ids)
{
	parcel->server->mode = SHARDS_QUEUED;

	bool is_queued = clickhouse_insert(parcel->server, target, rows, NULL);

	parcel->server->mode = SHARDS_ALL;
	for (uint64_t deadline = monotonic_ns() + DETOUR_TIMEOUT_S * NS_PER_SECOND;
	     is_queued && monotonic_ns() < deadline;) {
		g_usleep(ARRIVAL_PAUSE_MS * G_TIME_SPAN_MILLISECOND);
		if (ids ? ids_have_arrived(parcel, table, ids) : window_has_arrived(parcel))
			return true;
	}
	return false;
}

/* @ids are those of @rows, or NULL if they are the parcel's windows. */
static bool insert(const struct parcel *parcel, const char *table, const char *columns, const GString *rows,
		   const struct id_map *ids, GError **error)
{
	g_autofree char *target = g_strdup_printf("%s%s (%s)", table, table_suffix(parcel), columns);
	g_autoptr(GError) failure = NULL;

	return clickhouse_insert(parcel->server, target, rows, &failure) ||
	       (parcel->route == ROUTE_DETOUR && !home_shard_is_blamed(&parcel->home, failure->message) &&
		insert_through_queue(parcel, table, target, rows, ids)) ||
	       fail_as(failure->domain, failure->message, error);
}

static void start_row(GString *rows, const struct parcel *parcel, uint64_t id)
{
	put_number(rows, day_of(parcel->profile, parcel->first_run), 2);
	put_string(rows, parcel->profile, profile_run(parcel->profile, parcel->first_run)->host);
	put_number(rows, id, 8);
}

static bool send_frames(const struct parcel *parcel, const struct id_map *frames, GError **error)
{
	g_autoptr(IdMap) missing = find_missing(parcel, "frames", frames, error);
	g_autoptr(GString) rows = g_string_new(NULL);
	size_t count;

	if (!missing)
		return false;
	for (const struct id_entry *frame = id_map_entries(missing, &count); count--; frame++) {
		start_row(rows, parcel, frame->id);
		put_frame(rows, parcel->profile, frame->value);
	}
	return insert(parcel, "frames", "day, host, " FRAME_COLUMNS, rows, missing, error);
}

static bool send_stacks(const struct parcel *parcel, const struct id_map *stacks, GError **error)
{
	g_autoptr(IdMap) missing = find_missing(parcel, "stacks", stacks, error);
	g_autoptr(IdMap) frames = id_map_create();
	g_autoptr(GString) rows = g_string_new(NULL);
	size_t count;

	if (!missing)
		return false;
	for (const struct id_entry *stack = id_map_entries(missing, &count); count--; stack++) {
		start_row(rows, parcel, stack->id);
		window_packer_put_stack(parcel->packer, stack->value, rows, frames);
	}
	return send_frames(parcel, frames, error) &&
	       insert(parcel, "stacks", window_packer_stack_columns(parcel->packer), rows, missing, error);
}

static const char *host_of(const struct profile *profile, profile_id run)
{
	return profile_string(profile, profile_run(profile, run)->host);
}

/* Sends some runs from *@run on, and moves that past them. While a shard is down, they go one by one. */
static bool send_parcel(const struct store_backend *store, const struct profile *profile,
			struct window_packer *packer, profile_id *run, GError **error)
{
	g_autoptr(GString) windows = g_string_new(NULL);
	g_autoptr(IdMap) stacks = id_map_create();
	struct parcel parcel = {
		.server = store->server, .profile = profile, .packer = packer, .first_run = *run
	};

	if (store->state.lacks_a_shard) {
		parcel.home = home_shard_find(store->server, store->state.cluster, host_of(profile, *run));
		parcel.route = parcel.home.is_local ? ROUTE_LOCAL : ROUTE_DETOUR;
	}
	do
		parcel.digest = window_packer_pack(packer, (*run)++, windows, stacks);
	while (parcel.route == ROUTE_USUAL && *run < profile_run_end(profile) &&
	       windows->len < PARCEL_BYTES && day_of(profile, *run) == day_of(profile, parcel.first_run));
	store->server->timeout_s = parcel.route == ROUTE_DETOUR ? DETOUR_TIMEOUT_S : TIMEOUT_S;
	return send_stacks(&parcel, stacks, error) &&
	       insert(&parcel, "windows", window_packer_columns(packer), windows, NULL, error);
}

/* While a shard is down, one host's failure says nothing about the others. */
static bool send_runs(struct store_backend *store, const struct profile *profile,
		      struct window_packer *packer, GError **error)
{
	const char *postponement = NULL;

	for (profile_id run = 1; run < profile_run_end(profile);) {
		const char *host = host_of(profile, run);
		g_autoptr(GError) failure = NULL;

		if (g_hash_table_contains(store->stranded_hosts, host)) {
			run++;
		} else if (send_parcel(store, profile, packer, &run, &failure)) {
			continue;
		} else {
			g_assert(failure);
			if (!store->state.lacks_a_shard || failure->domain == BACKEND_REFUSED)
				return fail_as(failure->domain, failure->message, error);
			g_hash_table_insert(store->stranded_hosts, g_strdup(host),
					    g_strdup(failure->message));
		}
		postponement = g_hash_table_lookup(store->stranded_hosts, host);
	}
	return !postponement || fail_as(BACKEND_POSTPONED, postponement, error);
}

static bool check_runs(const struct profile *profile, uint32_t first_day, GError **error)
{
	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		uint32_t day = day_of(profile, run);

		if (run_is_imported(profile, run))
			return fail(error, "the store takes only what sysprof recorded, and not folded "
					   "stacks or another tool's samples");
		if (day < EARLIEST_DAY || day >= LATEST_DAY)
			return fail(error, "it is dated %s, so its machine's clock was wrong",
				    day_name(day).text);
		if (day < first_day)
			return fail(error, "it is of %s, and the store was pruned of all before %s",
				    day_name(day).text, day_name(first_day).text);
		if (profile_run(profile, run)->duration_ns > LONGEST_WINDOW_NS)
			return fail(error, "it has a run that passes the store's limit of 24 hours");
	}
	return true;
}

static bool deliver(struct backend *backend, G_GNUC_UNUSED const char *path, const struct profile *profile,
		    const struct recording *recording, GError **error)
{
	struct store_backend *store = (struct store_backend *)backend;
	g_autoptr(GError) fault = NULL;

	if (!store->is_checked && !schema_check_for_delivery(store->server, &store->state, error))
		return false;
	store->is_checked = true;
	if (!schema_find_users(store->server, &store->state, error))
		return false;

	g_autoptr(WindowPacker) packer = check_runs(profile, store->state.first_day, &fault)
						 ? window_packer_create(profile, recording, &fault)
						 : NULL;

	if (!packer)
		return backend_blame_recording(fault, error);
	if (store->state.keeps_users)
		window_packer_include_users(packer);
	return send_runs(store, profile, packer, error);
}

static void destroy(struct backend *backend)
{
	struct store_backend *store = (struct store_backend *)backend;

	clickhouse_destroy(store->server);
	g_hash_table_unref(store->stranded_hosts);
	g_free(store);
}

struct backend *store_backend_create(const struct backend_settings *settings, GError **error)
{
	struct store_backend store = { { deliver, destroy }, .server = clickhouse_create(settings, error) };

	if (!store.server)
		return NULL;
	store.server->timeout_s = TIMEOUT_S;
	store.stranded_hosts = g_hash_table_new_full(hash_text, g_str_equal, g_free, g_free);
	return g_memdup2(&store, sizeof(store));
}
