#include "collect/runtime/v8/names.h"

/* An ES module is named by its URL. A file's query only makes Node.js load it once more. */
char *v8_script_path(const char *script)
{
	g_autofree char *url = g_strndup(script, strcspn(script, "?#"));

	return g_filename_from_uri(url, NULL, NULL)
		       ?: script_path_without_secrets(*script ? script : "[eval]");
}

const char *v8_script_library(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
