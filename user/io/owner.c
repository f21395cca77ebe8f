#include "io/owner.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

static char *read_proc(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *contents;

	return g_file_get_contents(path, &contents, size, NULL) ? contents : NULL;
}

static bool read_id(const char *variable, guint64 *id)
{
	return g_ascii_string_to_unsigned(g_getenv(variable) ?: "", 10, 0, G_MAXUINT32 - 1, id, NULL);
}

struct owner owner_find(void)
{
	guint64 uid, gid;

	if (geteuid() || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || !uid)
		return (struct owner){ 0 };
	return (struct owner){ true, uid, gid, getppid() };
}

/* sudo has put root's PATH in our environment. The user's is still in its own. */
static void restore_path(pid_t sudo)
{
	size_t size = 0;
	g_autofree char *name = read_proc(sudo, "comm", NULL);
	g_autofree char *environment = g_strcmp0(name, "sudo\n") ? NULL : read_proc(sudo, "environ", &size);

	for (const char *entry = environment; entry && entry < environment + size; entry += strlen(entry) + 1)
		if (g_str_has_prefix(entry, "PATH="))
			g_setenv("PATH", entry + strlen("PATH="), TRUE);
}

bool owner_become(const struct owner *owner)
{
	if (!owner->under_sudo)
		return true;

	const struct passwd *user = getpwuid(owner->uid);

	restore_path(owner->sudo);
	g_unsetenv("MAIL");
	if (user) {
		g_setenv("HOME", user->pw_dir, TRUE);
		g_setenv("USER", user->pw_name, TRUE);
		g_setenv("LOGNAME", user->pw_name, TRUE);
	}
	return !(user ? initgroups(user->pw_name, owner->gid) : setgroups(0, NULL)) && !setgid(owner->gid) &&
	       !setuid(owner->uid);
}
