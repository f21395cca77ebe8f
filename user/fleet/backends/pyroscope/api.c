#include "fleet/backends/pyroscope/api.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "fleet/backends/stop_guard.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define QUERY_PATH "/querier.v1.QuerierService/SelectMergeStacktraces"
#define QUERY_TIMEOUT_S 20

enum status {
	STATUS_OK = 200,
	STATUS_TOO_LARGE = 413,
	STATUS_TOO_MANY_REQUESTS = 429,
	STATUS_CANCELED = 499,
	STATUS_INTERNAL = 500,
	STATUS_NOT_IMPLEMENTED = 501,
	STATUS_BAD_GATEWAY = 502,
	STATUS_UNAVAILABLE = 503,
	STATUS_TIMEOUT = 504,
};

struct departure {
	const struct pyroscope_part *part;
	struct ledger *ledger;
	bool has_left;
};

static bool call(const struct pyroscope_client *client, struct http_request request, const json_t *message,
		 struct http_response *response, GError **error)
{
	const char *const headers[] = { "Content-Type: application/json", "Connect-Protocol-Version: 1",
					client->tenant_header, NULL };
	g_autoptr(GString) body = g_string_new(NULL);

	text_append_json(body, message, JSON_COMPACT);
	request.headers = headers;
	request.body = body->str;
	request.size = body->len;
	return http_post(client->http, &request, response, error);
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* The server names the profile's time and its window's end in one format, which sorts as times do. */
static bool is_after_the_window(const char *message)
{
	g_autoptr(GRegex) times = g_regex_new(
		"\\(profile timestamp: ([-0-9 :]{19})[^']* ends at ([-0-9 :]{19})", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(times, message, 0, &match))
		return false;

	g_autofree char *own = g_match_info_fetch(match, 1), *end = g_match_info_fetch(match, 2);

	return strcmp(own, end) >= 0;
}

/*
 * Pyroscope's own client drops a profile if the password or the URL is wrong. Here the profile waits until
 * those are corrected. The status alone cannot tell, since 400 is also the answer to plain HTTP on a TLS
 * port.
 */
static enum push_result judge_push(const struct http_response *response)
{
	static const char *const invalid[] = { "invalid_argument", "out_of_range", "failed_precondition",
					       "already_exists", NULL };
	g_autoptr(json_t) answer = json_loadb(response->body->str, response->body->len, 0, NULL);
	const char *message = text_of(answer, "message");

	switch (response->status) {
	case STATUS_OK:
		return json_is_object(answer) ? PUSH_TAKEN : PUSH_BLOCKED;
	case STATUS_TOO_LARGE:
		return PUSH_INVALID;
	case STATUS_TOO_MANY_REQUESTS:
		return strstr(message, "active series limit") ? PUSH_SERIES_LIMIT : PUSH_RATE_LIMIT;
	case STATUS_UNAVAILABLE:
		return PUSH_UNAVAILABLE;
	case STATUS_NOT_IMPLEMENTED:
		return PUSH_BLOCKED;
	/* Someone stopped waiting for the write, which goes on. */
	case STATUS_CANCELED:
	case STATUS_TIMEOUT:
		return PUSH_UNANSWERED;
	default:
		break;
	}
	if (!g_strv_contains(invalid, text_of(answer, "code")))
		return response->status >= STATUS_INTERNAL ? PUSH_ERROR : PUSH_BLOCKED;
	if (!strstr(message, "is outside of ingestion window"))
		return PUSH_INVALID;
	return is_after_the_window(message) ? PUSH_TOO_NEW : PUSH_TOO_OLD;
}

static const char *advice_for(enum push_result result, long status)
{
	if (result == PUSH_TOO_OLD)
		return "it is too old for the server, unless its reject_older_than is raised. ";
	if (result == PUSH_TOO_NEW)
		return "its time has not come yet by the server's clock, so check this machine's. ";
	return status == STATUS_OK ? "this is not Pyroscope, so check the URL. " : "";
}

/* A second try that is declined says nothing about a first one whose answer never came. */
static enum part_state state_after(enum push_result result, enum part_state before)
{
	switch (result) {
	case PUSH_TAKEN:
		return PART_TAKEN;
	case PUSH_ERROR:
		return PART_FAILED;
	case PUSH_UNANSWERED:
		return PART_UNANSWERED;
	default:
		return before == PART_UNANSWERED || before == PART_FAILED ? before : PART_DECLINED;
	}
}

static void on_departure(void *context)
{
	struct departure *departure = context;

	stop_guard_enter();
	departure->has_left = true;
	ledger_record(departure->ledger, departure->part->key, PART_UNANSWERED, departure->part->ticks);
}

enum push_result pyroscope_push(const struct pyroscope_client *client, const struct pyroscope_part *part,
				struct ledger *ledger, GError **error)
{
	g_autofree char *text = g_base64_encode((const guchar *)part->pprof->str, part->pprof->len);
	/* Jansson marks a value while it prints it, so threads cannot share one. */
	g_autoptr(json_t) message = json_pack("{s[{so s[{ss}]}]}", "series", "labels",
					      json_deep_copy(part->labels), "samples", "rawProfile", text);
	enum part_state before = ledger_find(ledger, part->key).state;
	struct departure departure = { part, ledger, false };
	struct http_request request = { .path = PUSH_PATH,
					.before_last_bytes = on_departure,
					.context = &departure };
	g_auto(HttpResponse) response = { 0 };
	bool answered = call(client, request, message, &response, error);
	enum push_result result = answered             ? judge_push(&response)
				  : departure.has_left ? PUSH_UNANSWERED
						       : PUSH_BLOCKED;

	if (departure.has_left || result == PUSH_TAKEN)
		ledger_record(ledger, part->key, state_after(result, before), part->ticks);
	if (departure.has_left)
		stop_guard_leave();
	if (answered && result != PUSH_TAKEN) {
		g_autofree char *words = http_describe(client->http, &response);

		fail(error, "%s%s", advice_for(result, response.status), words);
	}
	return result;
}

/* The first label is __name__, which the profile's type gives. Values hold no control characters. */
static GString *selector_of(const json_t *labels)
{
	GString *selector = g_string_new("{");

	for (size_t i = 1; i < json_array_size(labels); i++) {
		const json_t *label = json_array_get(labels, i);

		g_string_append_printf(selector, "%s%s=\"", i > 1 ? "," : "", text_of(label, "name"));
		for (const char *at = text_of(label, "value"); *at; at++) {
			if (*at == '"' || *at == '\\')
				g_string_append_c(selector, '\\');
			g_string_append_c(selector, *at);
		}
		g_string_append_c(selector, '"');
	}
	return g_string_append_c(selector, '}');
}

/* In protobuf's JSON a 64-bit number is a string, and a zero is left out. */
static bool has_ticks(const json_t *flame_graph)
{
	return g_ascii_strtoll(text_of(flame_graph, "total"), NULL, 10) > 0 ||
	       json_integer_value(json_object_get(flame_graph, "total")) > 0;
}

enum query_result pyroscope_query(const struct pyroscope_client *client, const struct pyroscope_part *part,
				  GError **error)
{
	g_autoptr(GString) selector = selector_of(part->labels);
	json_int_t start_ms = part->time_ns / NS_PER_MS;
	g_autoptr(json_t) message =
		json_pack("{ss ss sI sI si}", "profileTypeID", part->type, "labelSelector", selector->str,
			  "start", start_ms, "end", start_ms + 1, "maxNodes", 1);
	g_auto(HttpResponse) response = { 0 };
	uint64_t nearly_timeout_ns = monotonic_ns() + (QUERY_TIMEOUT_S - 1) * NS_PER_SECOND;

	if (!call(client, (struct http_request){ .path = QUERY_PATH, .timeout_s = QUERY_TIMEOUT_S }, message,
		  &response, error))
		return monotonic_ns() >= nearly_timeout_ns ? QUERY_BUSY : QUERY_FAILED;

	g_autoptr(json_t) answer = json_loadb(response.body->str, response.body->len, 0, NULL);
	const json_t *flame_graph = json_object_get(answer, "flamegraph");
	g_autofree char *words = http_describe(client->http, &response);

	if (response.status == STATUS_OK && json_is_object(flame_graph))
		return has_ticks(flame_graph) ? QUERY_PRESENT : QUERY_ABSENT;
	fail(error, "%s", words);
	switch (response.status) {
	case STATUS_TOO_MANY_REQUESTS:
	case STATUS_CANCELED:
	case STATUS_BAD_GATEWAY:
	case STATUS_UNAVAILABLE:
	case STATUS_TIMEOUT:
		return QUERY_BUSY;
	case STATUS_INTERNAL:
		return QUERY_FAILED;
	default:
		return QUERY_DENIED;
	}
}
