#include "io/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"
#include "io/output_path.h"

static char *temporary_name(void)
{
	return g_strdup_printf(".sysprof-%08x%08x", g_random_int(), g_random_int());
}

bool new_file_init(struct new_file *file, const char *resolved, int mode)
{
	*file = (struct new_file){ .fd = -1, .name = g_path_get_basename(resolved) };
	file->folder = output_path_open_folder(resolved);
	if (file->folder < 0)
		return false;
	/* Naming it takes /proc. */
	if (!access("/proc/self/fd", F_OK))
		file->fd = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return true;

	g_autofree char *temporary = temporary_name();

	file->fd = openat(file->folder, temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd >= 0)
		file->temporary = g_steal_pointer(&temporary);
	return file->fd >= 0;
}

bool new_file_keep_old(const struct new_file *file)
{
	g_autofree char *old = g_strconcat(file->name, ".old", NULL);

	return !renameat(file->folder, file->name, file->folder, old) || errno == ENOENT;
}

bool new_file_put_in_place(struct new_file *file)
{
	if (!file->temporary) {
		g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);

		if (!linkat(AT_FDCWD, link, file->folder, file->name, AT_SYMLINK_FOLLOW))
			return true;

		/* A link cannot replace anything. Random numbers can take a second just after boot. */
		g_autofree char *temporary = temporary_name();

		if (linkat(AT_FDCWD, link, file->folder, temporary, AT_SYMLINK_FOLLOW))
			return false;
		file->temporary = g_steal_pointer(&temporary);
	}
	if (renameat(file->folder, file->temporary, file->folder, file->name))
		return false;
	g_clear_pointer(&file->temporary, g_free);
	return true;
}

void new_file_deinit(struct new_file *file)
{
	if (file->temporary)
		unlinkat(file->folder, file->temporary, 0);
	close_fd(&file->fd);
	close_fd(&file->folder);
	g_free(file->temporary);
	g_free(file->name);
}
