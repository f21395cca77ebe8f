#include "fleet/backends/backend.h"

const char *const backend_names[BACKEND_KINDS] = { "clickhouse", "pyroscope" };

bool backend_blame_recording(const GError *fault, GError **error)
{
	g_set_error_literal(error,
			    fault->domain == RECORDING_UNREADABLE ? BACKEND_POSTPONED : BACKEND_REFUSED, 0,
			    fault->message);
	return false;
}

uint64_t content_id(const void *bytes, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint64_t digest[4];

	g_checksum_update(checksum, bytes, size);
	g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){ sizeof(digest) });
	return digest[0];
}
