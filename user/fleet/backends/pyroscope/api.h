/*
 * Pyroscope's calls, and what their answers say about a profile. It takes or refuses each profile of a
 * request alone, and an error does not say which, so a request holds only one.
 */
#pragma once

#include "fleet/backends/http.h"
#include "fleet/backends/pyroscope/ledger.h"
#include "fleet/backends/pyroscope/parts.h"

struct pyroscope_client {
	struct http *http;
	char *tenant_header;       /* or NULL */
	uint64_t quickest_push_ns; /* in earlier uploads; or 0 */
};

enum push_result {
	PUSH_TAKEN,
	/* The server does not have it. */
	PUSH_INVALID,      /* and never will */
	PUSH_TOO_OLD,      /* nor any other of its time */
	PUSH_TOO_NEW,      /* until the server's clock gets there */
	PUSH_SERIES_LIMIT, /* though it takes those of series that it knows */
	PUSH_RATE_LIMIT,
	PUSH_UNAVAILABLE,
	PUSH_BLOCKED, /* nor can any other get in: no connection, or a wrong login or URL */
	/* The server may have it. */
	PUSH_ERROR,
	PUSH_UNANSWERED,
};

/* Sends @part once, and writes down in @ledger what became of it. Sets @error unless it was taken. */
enum push_result pyroscope_push(const struct pyroscope_client *client, const struct pyroscope_part *part,
				struct ledger *ledger, GError **error);

enum query_result {
	QUERY_PRESENT,
	QUERY_ABSENT,
	QUERY_BUSY,   /* the server is overloaded or restarting, and should be able to say later */
	QUERY_FAILED, /* this time, or perhaps every time */
	QUERY_DENIED, /* as to a login that may only write, or by a server that only takes profiles */
};

/* Asks whether the server has ticks of @part's series at its time. Sets @error if it does not say. */
enum query_result pyroscope_query(const struct pyroscope_client *client, const struct pyroscope_part *part,
				  GError **error);
