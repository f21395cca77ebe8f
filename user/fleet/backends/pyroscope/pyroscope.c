/* Pyroscope as a backend: delivers recordings as pprof, over its push API. */
#include <inttypes.h>

#include "base/clock.h"
#include "fleet/backends/backend.h"
#include "fleet/backends/pyroscope/upload.h"

#define NAME backend_names[BACKEND_PYROSCOPE]
#define USER_LEDGERS_KEPT_S (30 * 86400)

struct pyroscope {
	struct backend backend;
	struct pyroscope_client client;
	char *ledger_folder; /* NULL if there is nowhere to keep them */
	/*
	 * In the user's own folder, a ledger is named after its server and its run, and so is found again
	 * under any file's name. In a folder that was given, it has the file's name.
	 */
	bool names_by_run;
	uint64_t server_id;
	void (*note)(const char *format, ...);
};

static char *ledger_name(const struct pyroscope *pyroscope, const char *path, const struct profile_run *run)
{
	return pyroscope->names_by_run ? g_strdup_printf("%016" PRIx64 "-%" PRIu64, pyroscope->server_id,
							 run->start_ns / NS_PER_MS)
				       : g_path_get_basename(path);
}

static bool deliver_run(struct pyroscope *pyroscope, const char *path, const struct profile_run *run,
			const GPtrArray *parts, GError **error)
{
	g_autofree char *name = ledger_name(pyroscope, path, run);
	g_autoptr(GError) problem = NULL;
	g_autoptr(Ledger) ledger = ledger_open(pyroscope->ledger_folder, NAME, name, &problem);
	struct upload_counts counts;

	if (!ledger)
		return fail_as(BACKEND_POSTPONED, problem->message, error);

	bool is_whole = pyroscope_upload(&pyroscope->client, parts, run->duration_ns, ledger, &counts, error);

	if (counts.resent_in_doubt)
		pyroscope->note(
			BACKEND_WARNING
			"Pyroscope gave no answer to %u of the profiles of %s and cannot be queried, so they "
			"were sent again, and may count twice. Give the login the right to query.",
			counts.resent_in_doubt, path);
	if (is_whole && !counts.sent && !ledger_has_gaps(ledger))
		pyroscope->note(
			"Pyroscope has taken a run of %s before, so it was not sent again. See %s/%s/%s.",
			path, pyroscope->ledger_folder, NAME, name);
	return is_whole;
}

/* A run that is refused or postponed keeps no other from the server. */
static bool deliver(struct backend *backend, const char *path, const struct profile *profile,
		    const struct recording *recording, GError **error)
{
	g_autoptr(GError) worst = NULL;

	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		if (run_is_imported(profile, run))
			return fail_as(BACKEND_REFUSED, "it holds folded stacks or another tool's samples",
				       error);
	}

	g_autoptr(GPtrArray) by_run = pyroscope_parts_by_run(profile, recording, &worst);

	if (!by_run)
		return backend_blame_recording(worst, error);
	for (profile_id run = 0; run < by_run->len; run++) {
		const GPtrArray *parts = by_run->pdata[run];
		g_autoptr(GError) problem = NULL;

		if (!parts->len || deliver_run((struct pyroscope *)backend, path, profile_run(profile, run),
					       parts, &problem))
			continue;
		if (problem->domain != BACKEND_REFUSED && problem->domain != BACKEND_POSTPONED)
			return fail_as(problem->domain, problem->message, error);
		if (!worst || worst->domain == BACKEND_REFUSED) {
			g_clear_error(&worst);
			worst = g_steal_pointer(&problem);
		}
	}
	return !worst || fail_as(worst->domain, worst->message, error);
}

static void destroy(struct backend *backend)
{
	struct pyroscope *pyroscope = (struct pyroscope *)backend;

	http_destroy(pyroscope->client.http);
	g_free(pyroscope->client.tenant_header);
	g_free(pyroscope->ledger_folder);
	g_free(pyroscope);
}

static void use_the_users_folder(struct pyroscope *pyroscope, const struct backend_settings *settings)
{
	g_autofree char *own = g_build_filename(g_get_user_state_dir(), "sysprof", NULL);
	g_autofree char *server = g_strconcat(http_url(pyroscope->client.http), " ", settings->space, NULL);

	pyroscope->names_by_run = true;
	pyroscope->server_id = content_id(server, strlen(server));
	if (g_mkdir_with_parents(own, 0700)) {
		settings->note("Cannot make %s, to keep track of what Pyroscope takes. Name a folder with "
			       "--partial-dir.",
			       own);
		return;
	}
	pyroscope->ledger_folder = g_build_filename(own, "partial", NULL);
	ledgers_expire(pyroscope->ledger_folder, NAME, USER_LEDGERS_KEPT_S);
}

struct backend *pyroscope_create(const struct backend_settings *settings, GError **error)
{
	struct http *http = http_create(&settings->http, error);

	if (!http)
		return NULL;

	struct pyroscope *pyroscope = g_new(struct pyroscope, 1);
	char *tenant_header = settings->space ? g_strconcat("X-Scope-OrgID: ", settings->space, NULL) : NULL;

	*pyroscope = (struct pyroscope){ .backend = { deliver, destroy },
					 .client = { .http = http, .tenant_header = tenant_header },
					 .ledger_folder = g_strdup(settings->partial_folder),
					 .note = settings->note };
	if (!settings->partial_folder)
		use_the_users_folder(pyroscope, settings);
	return &pyroscope->backend;
}
