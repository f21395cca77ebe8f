#include "collect/process/users.h"

#include <glib.h>
#include <pwd.h>

#define ENTRY_BYTES 16384

char *user_name(uint32_t uid)
{
	g_autofree char *strings = g_malloc(ENTRY_BYTES);
	struct passwd entry, *found = NULL;

	getpwuid_r(uid, &entry, strings, ENTRY_BYTES, &found);
	return found && *found->pw_name ? g_strdup(found->pw_name) : g_strdup_printf("%u", uid);
}

bool user_find(const char *text, uint32_t *uid)
{
	const struct passwd *entry = getpwnam(text);
	guint64 number = 0;

	if (!entry && !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL))
		return false;
	*uid = entry ? entry->pw_uid : number;
	return true;
}
