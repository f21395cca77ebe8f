/*
 * The interface of a backend: a kind of server that recordings are delivered to.
 *
 * `sysprof fleet push` creates each backend that was chosen, and gives it one recording after another. One
 * thread at a time may use a backend.
 */
#pragma once

#include "fleet/backends/http.h"
#include "profile/format/reader.h"

enum backend_kind {
	BACKEND_CLICKHOUSE,
	BACKEND_PYROSCOPE,
	BACKEND_KINDS
};

/* "clickhouse" and "pyroscope". */
extern const char *const backend_names[BACKEND_KINDS];

/* The domain of an error that no retry can cure, because its cause is in the recording. */
#define BACKEND_REFUSED g_quark_from_static_string("sysprof-refused")
/* The domain of an error that may pass, and that is no reason to hold back other recordings. */
#define BACKEND_POSTPONED g_quark_from_static_string("sysprof-postponed")

/* A note that starts with this also goes to the agent's log. */
#define BACKEND_WARNING "sysprof: warning: "

struct backend_settings {
	struct http_settings http; /* its URL is NULL for a backend that is not used */
	const char *space;         /* ClickHouse's database or Pyroscope's tenant; or NULL */
	/* For deliveries only. */
	const char *partial_folder; /* where to keep which parts got in; or NULL for the user's own folder */
	void (*note)(const char *format, ...); /* tells the user of something that is no failure */
};

/* A backend's own struct starts with this one. */
struct backend {
	/*
	 * @profile holds only @recording, which was read from @path. True means that the server has all of
	 * it. The same recording may come again, whatever became of it before.
	 */
	bool (*deliver)(struct backend *backend, const char *path, const struct profile *profile,
			const struct recording *recording, GError **error);
	void (*destroy)(struct backend *backend);
};

/* A failure here is never BACKEND_REFUSED. */
typedef struct backend *backend_creator(const struct backend_settings *settings, GError **error);

backend_creator store_backend_create, pyroscope_create;

/* Sets @error, and returns false. */
bool fail_as(GQuark domain, const char *reason, GError **error);

/* Passes @fault on as a refusal, or as a postponement if the file only could not be read. Returns false. */
bool backend_blame_recording(const GError *fault, GError **error);

/* An id that all hosts agree on: the first 8 bytes of the SHA-256. */
uint64_t content_id(const void *bytes, size_t size);

static inline void backend_destroy(struct backend *backend)
{
	backend->destroy(backend);
}
