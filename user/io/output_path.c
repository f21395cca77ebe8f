#include "io/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

#define MAX_LINKS 40

bool is_trusted_user(uid_t uid)
{
	g_autofree char *number = g_strdup_printf("%u", uid);

	return !uid || uid == geteuid() || (!geteuid() && !g_strcmp0(number, g_getenv("SUDO_UID")));
}

static char *take_first_name(GString *rest)
{
	size_t skipped = strspn(rest->str, "/"), length = strcspn(rest->str + skipped, "/");
	char *name = g_strndup(rest->str + skipped, length);

	g_string_erase(rest, 0, (gssize)(skipped + length));
	return name;
}

/* What /dev/stdout leads to may have no path, and is then left as a link. */
static char *link_target(const char *link)
{
	g_autofree char *target = g_file_read_link(link, NULL);

	return g_str_has_prefix(link, "/proc/") && target && strstr(target, ":[") ? NULL
										  : g_steal_pointer(&target);
}

/* The kernel's fs.protected_symlinks may be off, and does not cover a folder that another user has made. */
char *output_path_resolve(const char *path, const char **cause)
{
	g_autofree char *here = g_path_is_absolute(path) ? g_strdup("") : getcwd(NULL, 0);
	g_autoptr(GString) rest = g_string_new(NULL);
	g_autofree char *done = g_strdup("/");
	bool is_shared = false;

	*cause = g_strerror(ENOENT);
	if (!here || !*path)
		return NULL;
	g_string_printf(rest, "%s/%s", here, path);
	for (int links = 0; rest->len;) {
		g_autofree char *name = take_first_name(rest);
		g_autofree char *next = g_canonicalize_filename(name, done);
		struct stat status;

		if (lstat(next, &status))
			return g_strconcat(next, rest->str, NULL);
		if (is_shared && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) &&
		    !is_trusted_user(status.st_uid)) {
			*cause = "it leads through a link or pipe that another user left in a shared folder";
			return NULL;
		}
		is_shared |= S_ISDIR(status.st_mode) && (status.st_mode & S_IWOTH);

		g_autofree char *target = S_ISLNK(status.st_mode) ? link_target(next) : NULL;

		if (target && ++links > MAX_LINKS) {
			*cause = g_strerror(ELOOP);
			return NULL;
		}
		if (target)
			g_string_prepend(rest, target);
		if (!target || *target == '/') {
			g_free(done);
			done = g_strdup(target ? "/" : next);
		}
	}
	return g_steal_pointer(&done);
}

int output_path_open_folder(const char *resolved)
{
	g_autofree char *path = g_path_get_dirname(resolved);
	g_auto(GStrv) names = g_strsplit(path, "/", 0);
	int fd = open("/", O_PATH | O_CLOEXEC);

	for (char **name = names; *name && fd >= 0; name++) {
		auto_fd parent = fd;

		fd = openat(parent, **name ? *name : ".", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}
