#include "collect/runtime/common/script_path.h"

#include <glib.h>
#include <string.h>

char *script_path_without_secrets(const char *path)
{
	const char *colon = path + strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.");

	if (!g_ascii_strncasecmp(path, DATA_SCHEME, strlen(DATA_SCHEME)))
		return g_strdup("[data]");
	/* A URL with no host, such as a member of an archive has, names a local file. */
	if (!g_str_has_prefix(colon, "://") || g_str_has_prefix(colon, ":///"))
		return g_strdup(path);

	char *url = g_strndup(path, strcspn(path, "?#"));
	char *host = url + (colon - path) + strlen("://");
	const char *at = memrchr(host, '@', strcspn(host, "/"));

	if (at)
		memmove(host, at + 1, strlen(at + 1) + 1);
	return url;
}
