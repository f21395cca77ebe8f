#include "fleet/backends/backend.h"

const char *const backend_names[BACKEND_KINDS] = { "clickhouse", "pyroscope" };

bool fail_as(GQuark domain, const char *reason, GError **error)
{
	g_set_error_literal(error, domain, 0, reason);
	return false;
}

bool backend_blame_recording(const GError *fault, GError **error)
{
	return fail_as(fault->domain == RECORDING_UNREADABLE ? BACKEND_POSTPONED : BACKEND_REFUSED,
		       fault->message, error);
}

uint64_t content_id(const void *bytes, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint64_t digest[4];

	g_checksum_update(checksum, bytes, size);
	g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){ sizeof(digest) });
	return digest[0];
}
