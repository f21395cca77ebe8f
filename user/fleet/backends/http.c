#include "fleet/backends/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/error.h"
#include "fleet/backends/credentials.h"

#define CONNECT_TIMEOUT_S 10L
#define DEFAULT_TIMEOUT_S 60
#define DEFAULT_MOST_BYTES (1 << 20)
#define MOST_WORDS_BYTES 400

#define EACH_HANDLE_FUNCTION(DO) DO(easy_init) DO(easy_duphandle) DO(easy_cleanup) DO(easy_setopt)
#define EACH_REQUEST_FUNCTION(DO) DO(easy_perform) DO(easy_getinfo) DO(slist_append) DO(slist_free_all)
#define EACH_CURL_FUNCTION(DO) EACH_HANDLE_FUNCTION(DO) EACH_REQUEST_FUNCTION(DO)
#define DECLARE(name) typeof(curl_##name) *(name);
#define RESOLVE(name) &&(http->name = dlsym(library, "curl_" #name))

struct http {
	EACH_CURL_FUNCTION(DECLARE)
	CURL *handle;
	char *url; /* with no slash at its end */
	struct credentials credentials;
	char problem[CURL_ERROR_SIZE];
};

struct receiver {
	GString *body;
	size_t most_bytes;
};

struct sender {
	const struct http_request *request;
	size_t offset;
	bool is_committed;
};

bool http_check_url(const char *url, GError **error)
{
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);

	if (strpbrk(url, "@?#"))
		return fail(error, "a URL may hold no user, password or query, since other users can read "
				   "command lines. Put USER:PASSWORD in a credentials file");
	if (!uri || !g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(uri)) ||
	    !*(g_uri_get_host(uri) ?: "") || strpbrk(url, " \t\r\n"))
		return fail(error, "a URL is http://HOST[:PORT][/PATH], or the same with https");
	return true;
}

/* libcurl brings some 30 other libraries with it, so it is loaded only by the commands that need it. */
static bool load_curl(struct http *http, GError **error)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW);

	if (library EACH_CURL_FUNCTION(RESOLVE) && (http->handle = http->easy_init()))
		return true;
	return fail(error, "cannot load libcurl: %s. Install libcurl4", dlerror() ?: "it did not start");
}

static size_t receive(const char *bytes, size_t size, size_t count, void *context)
{
	struct receiver *receiver = context;

	if (size * count > receiver->most_bytes - receiver->body->len)
		return 0;
	g_string_append_len(receiver->body, bytes, size * count);
	return size * count;
}

static size_t send_body(char *buffer, size_t size, size_t count, void *context)
{
	struct sender *sender = context;
	const struct http_request *request = sender->request;
	size_t left = request->size - sender->offset, length = MIN(left, size * count);

	if (!length)
		return 0;
	if (length == left && request->before_last_bytes) {
		sender->is_committed = true;
		request->before_last_bytes(request->context);
	}
	memcpy(buffer, (const char *)request->body + sender->offset, length);
	sender->offset += length;
	return length;
}

/* If a kept connection ends with no answer, libcurl sends the request again, unless this refuses. */
static int rewind_body(void *context, curl_off_t offset, G_GNUC_UNUSED int origin)
{
	struct sender *sender = context;

	if (sender->is_committed)
		return CURL_SEEKFUNC_FAIL;
	sender->offset = offset;
	return CURL_SEEKFUNC_OK;
}

/* Verifying the peer and its name, and following no redirect, are libcurl's defaults. */
struct http *http_create(const struct http_settings *settings, GError **error)
{
	g_autoptr(Http) http = g_new0(struct http, 1);

	if (!http_check_url(settings->url, error) ||
	    !credentials_load(&http->credentials, settings->credentials_file, settings->credentials_variable,
			      error) ||
	    !load_curl(http, error))
		return NULL;
	http->url = g_strdup(settings->url);
	for (char *end = strchr(http->url, '\0'); end[-1] == '/';)
		*--end = '\0';
	http->easy_setopt(http->handle, CURLOPT_ERRORBUFFER, http->problem);
	http->easy_setopt(http->handle, CURLOPT_WRITEFUNCTION, receive);
	http->easy_setopt(http->handle, CURLOPT_POST, 1L);
	http->easy_setopt(http->handle, CURLOPT_READFUNCTION, send_body);
	http->easy_setopt(http->handle, CURLOPT_SEEKFUNCTION, rewind_body);
	http->easy_setopt(http->handle, CURLOPT_USERAGENT, "sysprof");
	http->easy_setopt(http->handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	http->easy_setopt(http->handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (settings->ca_file) {
		http->easy_setopt(http->handle, CURLOPT_CAINFO, settings->ca_file);
		http->easy_setopt(http->handle, CURLOPT_CAPATH, NULL);
	}
	return g_steal_pointer(&http);
}

struct http *http_copy(const struct http *http)
{
	struct http *copy = g_memdup2(http, sizeof(*http));

	copy->handle = http->easy_duphandle(http->handle);
	if (!copy->handle)
		g_error("out of memory");
	copy->url = g_strdup(http->url);
	copy->credentials = credentials_copy(&http->credentials);
	copy->easy_setopt(copy->handle, CURLOPT_ERRORBUFFER, copy->problem);
	return copy;
}

const char *http_url(const struct http *http)
{
	return http->url;
}

void http_destroy(struct http *http)
{
	if (!http)
		return;
	if (http->handle)
		http->easy_cleanup(http->handle);
	credentials_clear(&http->credentials);
	g_free(http->url);
	g_free(http);
}

void http_response_clear(struct http_response *response)
{
	if (response->body)
		g_string_free(response->body, TRUE);
	*response = (struct http_response){ 0 };
}

static struct curl_slist *list_headers(const struct http *http, const char *const *headers)
{
	/* Without this, libcurl would wait for permission before it sends a large body. */
	struct curl_slist *list = http->slist_append(NULL, "Expect:");

	if (http->credentials.header)
		list = http->slist_append(list, http->credentials.header);
	for (; headers && *headers; headers++)
		list = http->slist_append(list, *headers);
	return list;
}

bool http_post(struct http *http, const struct http_request *request, struct http_response *response,
	       GError **error)
{
	g_autofree char *url = g_strconcat(http->url, request->path, NULL);
	struct curl_slist *headers = list_headers(http, request->headers);
	struct receiver receiver = { g_string_new(NULL), request->most_bytes ?: DEFAULT_MOST_BYTES };
	struct sender sender = { .request = request };

	http_response_clear(response);
	response->body = receiver.body;
	http->easy_setopt(http->handle, CURLOPT_URL, url);
	http->easy_setopt(http->handle, CURLOPT_HTTPHEADER, headers);
	http->easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
	http->easy_setopt(http->handle, CURLOPT_READDATA, &sender);
	http->easy_setopt(http->handle, CURLOPT_SEEKDATA, &sender);
	http->easy_setopt(http->handle, CURLOPT_TIMEOUT, (long)(request->timeout_s ?: DEFAULT_TIMEOUT_S));
	http->easy_setopt(http->handle, CURLOPT_WRITEDATA, &receiver);

	CURLcode code = http->easy_perform(http->handle);

	http->slist_free_all(headers);
	http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &response->status);
	if (code == CURLE_WRITE_ERROR)
		return fail(error, "the answer of %s passes the limit of %zu MiB", http->url,
			    receiver.most_bytes >> 20);
	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return fail(error, "cannot trust %s: %s. Check the host's name, and the CA file", http->url,
			    http->problem);
	if (code == CURLE_SEND_FAIL_REWIND)
		return fail(error, "no answer from %s: it closed the connection", http->url);
	return code == CURLE_OK || fail(error, "no answer from %s: %s", http->url, http->problem);
}

char *http_describe(const struct http *http, const struct http_response *response)
{
	g_autoptr(GString) words = g_string_new(response->body->str);

	credentials_hide(&http->credentials, words);
	g_string_truncate(words, MIN(words->len, MOST_WORDS_BYTES));
	g_strstrip(g_strdelimit(words->str, "\r\n\t", ' '));
	return g_strdup_printf("%s answered %ld%s%s", http->url, response->status, *words->str ? ": " : "",
			       words->str);
}
