#include "collect/runtime/v8/names.h"

/* Takes any user and password out of @url, and returns it. */
static char *without_user(char *url)
{
	char *host = strstr(url, "://") + strlen("://");
	const char *at = memrchr(host, '@', strcspn(host, "/"));

	if (at)
		memmove(host, at + 1, strlen(at + 1) + 1);
	return url;
}

/*
 * An ES module is named by its URL. A file's query only makes Node.js load it once more. The query and the
 * user of a server's URL may be secrets, and a data URL is the module's whole source, so those are not kept.
 */
char *v8_script_path(const char *script)
{
	g_autofree char *url = g_strndup(script, strcspn(script, "?#"));

	if (g_str_has_prefix(url, V8_DATA_SCHEME))
		return g_strdup("[data]");
	if (g_str_has_prefix(url, "http://") || g_str_has_prefix(url, "https://"))
		return without_user(g_steal_pointer(&url));
	return g_filename_from_uri(url, NULL, NULL) ?: g_strdup(*script ? script : "[eval]");
}

const char *v8_script_library(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
