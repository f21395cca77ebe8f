#include "fleet/backends/clickhouse/clickhouse.h"

#include "base/error.h"

#define DEFAULT_DATABASE "sysprof"
#define STATEMENT_TIMEOUT_S 600
#define MOST_ANSWER_BYTES ((size_t)2 << 30)
#define HTTP_OK 200
#define HTTP_TOO_LARGE 413

/*
 * A user's profile can make the server cut an answer or confirm an insert early, without a word. Every
 * statement overrules those settings. These are in every release: a limit that is passed is an error, and so
 * is an error after the first rows. A row of windows unfolds to a thousand, so blocks are of few rows.
 */
#define COMMON_SETTINGS                                                                                      \
	"wait_end_of_query=1&buffer_size=67108864&max_block_size=256&distributed_group_by_no_merge=0&"       \
	"read_overflow_mode=throw&group_by_overflow_mode=throw&sort_overflow_mode=throw&"                    \
	"result_overflow_mode=throw&timeout_overflow_mode=throw&set_overflow_mode=throw&"                    \
	"transfer_overflow_mode=throw&distinct_overflow_mode=throw"

#define EVERY_MODE (~0U)
#define ONLY(mode) (1U << (mode))

/* A server refuses a setting that it does not know, so each of these goes only to one that lists it. */
static const struct {
	const char *name;
	const char *value;
	unsigned int modes;
} optional_settings[] = {
	/* An insert is done only once its shard has written all its rows. */
	{ "wait_for_async_insert", "1", EVERY_MODE },
	{ "input_format_allow_errors_num", "0", EVERY_MODE },
	{ "input_format_allow_errors_ratio", "0", EVERY_MODE },
	{ "distributed_foreground_insert", "1", ~ONLY(SHARDS_QUEUED) },
	{ "insert_distributed_sync", "1", ~ONLY(SHARDS_QUEUED) },
	{ "insert_distributed_sync", "0", ONLY(SHARDS_QUEUED) },
	/* An answer has all the rows that there are now. */
	{ "limit", "0", EVERY_MODE },
	{ "offset", "0", EVERY_MODE },
	{ "read_overflow_mode_leaf", "throw", EVERY_MODE },
	{ "timeout_overflow_mode_leaf", "throw", EVERY_MODE },
	{ "use_query_cache", "0", EVERY_MODE },
	/* After a shard is added, a host's older rows are not where the sharding key points. */
	{ "optimize_skip_unused_shards", "0", EVERY_MODE },
	{ "force_optimize_skip_unused_shards", "0", EVERY_MODE },
	/* A shard that may be skipped is not waited for. */
	{ "connections_with_failover_max_tries", "1", ONLY(SHARDS_LIVE) },
	{ "handshake_timeout_ms", "1000", ONLY(SHARDS_LIVE) },
	{ "receive_timeout", "3", ONLY(SHARDS_LIVE) },
};

struct clickhouse *clickhouse_create(const struct backend_settings *settings, GError **error)
{
	struct http *http = http_create(&settings->http, error);
	struct clickhouse server = { .http = http, .timeout_s = STATEMENT_TIMEOUT_S };

	if (!http)
		return NULL;
	server.database = g_strdup(settings->space ?: DEFAULT_DATABASE);
	return g_memdup2(&server, sizeof(server));
}

void clickhouse_destroy(struct clickhouse *server)
{
	http_destroy(server->http);
	g_free(server->database);
	for (enum shard_mode mode = 0; mode < SHARD_MODES; mode++)
		g_free(server->settings[mode]);
	g_free(server);
}

static const char *advice_for(const struct http_response *response)
{
	static const struct {
		const char *codes;
		const char *advice;
	} causes[] = {
		{ "10|16|47|60|81", ". Run `sysprof fleet init` on each server" },
		{ "192|193|194|195|516", ". Check --clickhouse-credentials" },
		{ "164", ". A user that only reads needs readonly=2, and one that writes readonly=0" },
		{ "32|209|210|279", ". A shard is down: try again when it is back" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
		g_autofree char *pattern = g_strdup_printf("^Code: (%s)\\b", causes[i].codes);

		if (g_regex_match_simple(pattern, response->body->str, G_REGEX_RAW, 0))
			return causes[i].advice;
	}
	return "";
}

/*
 * The server has one status for bad rows and for its own troubles. Rows are checked before they are sent, so
 * a recording is refused only for their size.
 */
static GString *exchange(struct clickhouse *server, const char *parameters, const char *content_type,
			 const GString *body, GError **error)
{
	g_autofree char *path = g_strconcat("/?" COMMON_SETTINGS, parameters, NULL);
	g_autofree char *header = g_strconcat("Content-Type: ", content_type, NULL);
	struct http_request request = { .path = path,
					.headers = (const char *[]){ header, NULL },
					.body = body->str,
					.size = body->len,
					.timeout_s = server->timeout_s,
					.most_bytes = MOST_ANSWER_BYTES };
	g_auto(HttpResponse) response = { 0 };

	if (!http_post(server->http, &request, &response, error))
		return NULL;
	if (response.status == HTTP_OK)
		return g_steal_pointer(&response.body);

	g_autofree char *words = http_describe(server->http, &response);

	g_set_error(error, response.status == HTTP_TOO_LARGE ? BACKEND_REFUSED : SYSPROF_ERROR, 0, "%s%s",
		    words, advice_for(&response));
	return NULL;
}

/*
 * The answer is one row, with an array of names. Two settings can get in the way of this very question, and
 * thereby show that the server knows them: a query cache refuses system tables, and an offset skips the row.
 */
static GString *list_known_settings(struct clickhouse *server, GError **error)
{
	g_autoptr(GString) sql = g_string_new("SELECT groupArray(name) FROM system.settings WHERE name IN (");

	for (size_t i = 0; i < G_N_ELEMENTS(optional_settings); i++)
		g_string_append_printf(sql, "%s'%s'", i ? ", " : "", optional_settings[i].name);
	g_string_append(sql, ") FORMAT RowBinary");

	g_autoptr(GString) parameters = g_string_new(NULL);
	g_autoptr(GError) failure = NULL;
	g_autoptr(GString) answer = exchange(server, "", "text/plain", sql, &failure);

	if (!answer && !strstr(failure->message, "query_cache")) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	if (!answer)
		answer = exchange(server, g_string_append(parameters, "&use_query_cache=0")->str,
				  "text/plain", sql, error);
	if (!answer || answer->len)
		return g_steal_pointer(&answer);
	return exchange(server, g_string_append(parameters, "&offset=0")->str, "text/plain", sql, error);
}

static char *settings_for(enum shard_mode mode, GPtrArray *known)
{
	GString *settings = g_string_new(NULL);

	g_string_printf(settings, "&skip_unavailable_shards=%d", mode == SHARDS_LIVE);
	for (size_t i = 0; i < G_N_ELEMENTS(optional_settings); i++) {
		const char *name = optional_settings[i].name;

		if (optional_settings[i].modes & ONLY(mode) &&
		    g_ptr_array_find_with_equal_func(known, name, g_str_equal, NULL))
			g_string_append_printf(settings, "&%s=%s", name, optional_settings[i].value);
	}
	return g_string_free(settings, FALSE);
}

static bool choose_settings(struct clickhouse *server, GError **error)
{
	g_autoptr(GString) answer = list_known_settings(server, error);
	g_autoptr(GPtrArray) known = g_ptr_array_new_with_free_func(g_free);
	struct cursor rows = rows_of(answer);

	for (size_t count = take_count(&rows); count; count--)
		g_ptr_array_add(known, take_text(&rows));
	if (!answer || !rows_were_whole(&rows, error))
		return false;
	for (enum shard_mode mode = 0; mode < SHARD_MODES; mode++)
		server->settings[mode] = settings_for(mode, known);
	return true;
}

static GString *post(struct clickhouse *server, const char *parameters, const char *content_type,
		     const GString *body, GError **error)
{
	if (!server->settings[server->mode] && !choose_settings(server, error))
		return NULL;

	g_autofree char *all = g_strconcat(server->settings[server->mode], parameters, NULL);

	return exchange(server, all, content_type, body, error);
}

/* If @sql is not NULL it goes in the URL, which leaves the body for data. */
static GString *parameters_for(const struct clickhouse *server, const char *sql)
{
	GString *parameters = g_string_append(g_string_new("&database="), server->database);

	if (sql)
		g_string_append_uri_escaped(g_string_append(parameters, "&query="), sql, NULL, FALSE);
	return parameters;
}

static void append_set(GString *body, const char *boundary, const struct id_set *set)
{
	size_t count;
	const struct id_entry *entries = id_map_entries(set->ids, &count);

	g_string_append_printf(body,
			       "--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n\r\n",
			       boundary, set->name, set->name);
	/* An empty table is not passed on to shards. */
	if (!count)
		put_number(body, 0, sizeof(uint64_t));
	for (size_t i = 0; i < count; i++)
		put_number(body, entries[i].id, sizeof(uint64_t));
	g_string_append(body, "\r\n");
}

static GString *select_with_sets(struct clickhouse *server, const char *sql, const struct id_set *sets,
				 GError **error)
{
	g_autoptr(GString) parameters = parameters_for(server, sql);
	g_autoptr(GString) body = g_string_new(NULL);
	g_autofree char *boundary = g_uuid_string_random();
	g_autofree char *type = g_strconcat("multipart/form-data; boundary=", boundary, NULL);

	for (const struct id_set *set = sets; set->name; set++) {
		g_string_append_printf(parameters, "&%s_format=RowBinary&%s_structure=member%%20UInt64",
				       set->name, set->name);
		append_set(body, boundary, set);
	}
	g_string_append_printf(body, "--%s--\r\n", boundary);
	return post(server, parameters->str, type, body, error);
}

GString *clickhouse_select(struct clickhouse *server, const struct id_set *sets, GError **error,
			   const char *format, ...)
{
	g_autoptr(GString) parameters = parameters_for(server, NULL);
	g_autoptr(GString) sql = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, format);
	g_string_vprintf(sql, format, arguments);
	va_end(arguments);
	g_string_append(sql, " FORMAT RowBinary");
	return sets ? select_with_sets(server, sql->str, sets, error)
		    : post(server, parameters->str, "text/plain", sql, error);
}

bool clickhouse_count(struct clickhouse *server, const char *sql, uint64_t *number, GError **error)
{
	g_autoptr(GString) answer = clickhouse_select(server, NULL, error, "%s", sql);
	struct cursor rows = rows_of(answer);

	*number = cursor_left(&rows) ? cursor_uint(&rows, 8) : 0;
	return answer && rows_were_whole(&rows, error);
}

static bool has_no_answer(GString *answer, GError **error)
{
	g_autoptr(GString) owned = answer;

	return owned &&
	       (!owned->len || fail(error, "the server does not answer as ClickHouse does. Check that "
					   "the URL is its HTTP port"));
}

bool clickhouse_execute(struct clickhouse *server, GError **error, const char *format, ...)
{
	g_autoptr(GString) sql = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, format);
	g_string_vprintf(sql, format, arguments);
	va_end(arguments);
	/* These statements name their own database, because it may not exist yet. */
	return has_no_answer(post(server, "", "text/plain", sql, error), error);
}

bool clickhouse_insert(struct clickhouse *server, const char *target, const GString *rows, GError **error)
{
	g_autofree char *sql = g_strdup_printf("INSERT INTO %s FORMAT RowBinary", target);
	g_autoptr(GString) parameters = parameters_for(server, sql);

	return !rows->len ||
	       has_no_answer(post(server, parameters->str, "application/octet-stream", rows, error), error);
}

void sql_append_text(GString *sql, const char *text)
{
	g_string_append(sql, "unhex('");
	for (; *text; text++)
		g_string_append_printf(sql, "%02x", (unsigned char)*text);
	g_string_append(sql, "')");
}
