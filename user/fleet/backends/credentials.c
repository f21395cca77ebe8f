#include "fleet/backends/credentials.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

#define MAX_BYTES 8192
#define BEARER "Bearer "

/* Of a file that is too long, one byte more than the limit is read. */
static GString *read_file(const char *path, GError **error)
{
	char bytes[MAX_BYTES + 1];
	g_autoptr(FILE) file = fopen(path, "re");
	size_t size = file ? fread(bytes, 1, sizeof(bytes), file) : 0;

	if (file && !ferror(file))
		return g_string_new_len(bytes, size);
	/* The message omits the path, since a password may have been typed in its place. */
	fail(error, "cannot read the credentials file: %s", g_strerror(errno));
	return NULL;
}

static bool parse(struct credentials *credentials, GString *text, const char *origin, GError **error)
{
	if (text->len > MAX_BYTES)
		return fail(error, "%s has over %d bytes, and should be one line", origin, MAX_BYTES);
	if (strlen(text->str) != text->len)
		return fail(error, "%s is UTF-16, or not text. Save it as UTF-8", origin);

	char *line = text->str + bom_length(text->str);

	line += strspn(line, " \t\r\n");

	char *end = line + strcspn(line, "\r\n");
	bool is_alone = !end[strspn(end, " \t\r\n")];
	bool is_token = g_str_has_prefix(line, BEARER);

	*end = '\0';
	if (!is_alone || !(is_token || strchr(line, ':')))
		return fail(error, "%s should be one line: USER:PASSWORD, or Bearer TOKEN", origin);
	credentials->secret = g_strdup(is_token ? g_strstrip(line + strlen(BEARER)) : strchr(line, ':') + 1);
	credentials->encoded =
		is_token ? g_strdup(credentials->secret) : g_base64_encode((guchar *)line, end - line);
	credentials->header =
		g_strconcat("Authorization: ", is_token ? BEARER : "Basic ", credentials->encoded, NULL);
	return true;
}

bool credentials_load(struct credentials *credentials, const char *file, const char *variable, GError **error)
{
	const char *value = variable ? g_getenv(variable) : NULL;

	if (!file && (!value || !*value))
		return true;

	g_autoptr(GString) text = file ? read_file(file, error) : g_string_new(value);

	return text && parse(credentials, text, file ? "the credentials file" : variable, error);
}

struct credentials credentials_copy(const struct credentials *credentials)
{
	return (struct credentials){ g_strdup(credentials->header), g_strdup(credentials->secret),
				     g_strdup(credentials->encoded) };
}

void credentials_clear(struct credentials *credentials)
{
	g_clear_pointer(&credentials->header, g_free);
	g_clear_pointer(&credentials->secret, g_free);
	g_clear_pointer(&credentials->encoded, g_free);
}

void credentials_hide(const struct credentials *credentials, GString *text)
{
	if (credentials->encoded && *credentials->encoded)
		g_string_replace(text, credentials->encoded, "***", 0);
	if (credentials->secret && *credentials->secret)
		g_string_replace(text, credentials->secret, "***", 0);
}
