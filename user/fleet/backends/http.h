/*
 * POSTs to one server, over a connection that is kept. TLS is always verified, and redirects are never
 * followed. No message holds the credentials. One thread at a time.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct http_settings {
	const char *url;                  /* as http_check_url() wants it */
	const char *ca_file;              /* trusted instead of the system's authorities; or NULL */
	const char *credentials_file;     /* one line: USER:PASSWORD, or Bearer TOKEN; or NULL */
	const char *credentials_variable; /* of the environment: holds that line if there is no file */
};

/* Takes http[s]://HOST[:PORT][/PATH]. The message never repeats @url, which may hold a secret. */
bool http_check_url(const char *url, GError **error);

typedef struct http Http;

/* Loads libcurl and reads the credentials, but does not connect yet. It keeps nothing of @settings. */
struct http *http_create(const struct http_settings *settings, GError **error);
/* One for the same server, with a connection of its own, which another thread may use. */
struct http *http_copy(const struct http *http);
void http_destroy(struct http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_destroy)

/* With no slash at its end. */
const char *http_url(const struct http *http);

struct http_request {
	const char *path;           /* follows the URL: it starts with a slash, and is already escaped */
	const char *const *headers; /* "Name: value", up to a NULL; or NULL */
	const void *body;
	size_t size;
	unsigned int timeout_s; /* for the whole exchange; 0 means a minute */
	size_t most_bytes;      /* of the answer; 0 means 1 MiB */
	/*
	 * For a request that must not arrive twice; or NULL. Until this is called, the server cannot have the
	 * whole body. After it, a connection that breaks is a failure, and is not replaced.
	 */
	void (*before_last_bytes)(void *context);
	void *context;
};

/* It starts as zeros. */
typedef struct http_response {
	long status;
	GString *body;
} HttpResponse;

void http_response_clear(struct http_response *response);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpResponse, http_response_clear)

/* Succeeds if a whole answer came, whatever its status. */
bool http_post(struct http *http, const struct http_request *request, struct http_response *response,
	       GError **error);

/* "URL answered STATUS: the start of its words", for a message. To be freed; not yet escaped. */
char *http_describe(const struct http *http, const struct http_response *response);
