#include "collect/process/users.h"

#include <pwd.h>

#include "base/fd.h"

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

GHashTable *local_users_read(const char *path)
{
	GHashTable *users = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(FILE) file = fopen(path, "re");
	g_autofree char *strings = g_malloc(ENTRY_BYTES);
	struct passwd entry, *found;

	/* The first entry of a uid counts, as in getpwuid(). Those that start with + or - are NIS's. */
	while (file && !fgetpwent_r(file, &entry, strings, ENTRY_BYTES, &found))
		if (!strchr("+-", *entry.pw_name) &&
		    !g_hash_table_contains(users, GUINT_TO_POINTER(entry.pw_uid)))
			g_hash_table_insert(users, GUINT_TO_POINTER(entry.pw_uid), g_strdup(entry.pw_name));
	return users;
}

char *local_user_name(GHashTable *users, uint32_t uid)
{
	const char *name = g_hash_table_lookup(users, GUINT_TO_POINTER(uid));

	return name ? g_strdup(name) : g_strdup_printf("%u", uid);
}
