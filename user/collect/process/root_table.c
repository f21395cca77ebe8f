#include "collect/process/root_table.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"
#include "io/file.h"

/* Fields of a line of /proc/PID/mountinfo. */
#define DEVICE_FIELD 2
#define SOURCE_FIELD 3
#define MOUNT_POINT_FIELD 4

/* Types of file handle: an inode number of 32 bits, or XFS's of 64 bits, and then a generation. */
#define HANDLE_INODE_32 1
#define HANDLE_INODE_64 0x81

#define ROOT_KEPT_NS (5 * NS_PER_SECOND)

struct mount {
	uint64_t device;
	bool is_overlay;
	/* What part of the file system is mounted, or "" for all of it. */
	char *source;
	char *mount_point;
};

static void clear_mount(void *data)
{
	struct mount *mount = data;

	g_free(mount->source);
	g_free(mount->mount_point);
}

/* Spaces in paths are escaped in octal, so the separator before the type can be nothing else. */
static void add_if_useful(GArray *mounts, const char *line)
{
	const char *type = strstr(line, " - ") ?: "";
	bool is_overlay = g_str_has_prefix(type, " - overlay ");
	unsigned int major, minor;

	if (!is_overlay && !g_str_has_prefix(type, " - ext") && !g_str_has_prefix(type, " - xfs ") &&
	    !g_str_has_prefix(type, " - f2fs "))
		return;

	g_auto(GStrv) fields = g_strsplit(line, " ", 0);

	/* g_strcompress() warns of a field that ends in the middle of an escape. */
	if (g_strv_length(fields) <= MOUNT_POINT_FIELD || g_str_has_suffix(fields[SOURCE_FIELD], "\\") ||
	    g_str_has_suffix(fields[MOUNT_POINT_FIELD], "\\") ||
	    sscanf(fields[DEVICE_FIELD], "%u:%u", &major, &minor) != 2)
		return;

	const char *source = g_str_equal(fields[SOURCE_FIELD], "/") ? "" : fields[SOURCE_FIELD];
	struct mount mount = { makedev(major, minor), is_overlay, g_strcompress(source),
			       g_strcompress(fields[MOUNT_POINT_FIELD]) };

	g_array_append_val(mounts, mount);
}

static GArray *read_mounts(int fd)
{
	GArray *mounts = g_array_new(FALSE, FALSE, sizeof(struct mount));
	g_autoptr(GString) text = g_string_new(NULL);
	char block[4096];

	g_array_set_clear_func(mounts, clear_mount);
	for (ssize_t got; (got = pread(fd, block, sizeof(block), (off_t)text->len)) > 0;)
		g_string_append_len(text, block, got);
	for (char *rest = text->str, *line; (line = strsep(&rest, "\n"));)
		add_if_useful(mounts, line);
	return mounts;
}

/* The kernel reports a change of the mounts as POLLPRI. */
static const GArray *current_mounts(struct root *root)
{
	struct pollfd change = { .fd = root->mountinfo_fd, .events = POLLPRI };

	if (poll(&change, 1, 0) > 0)
		g_clear_pointer(&root->mounts, g_array_unref);
	if (!root->mounts)
		root->mounts = read_mounts(root->mountinfo_fd);
	return root->mounts;
}

GPtrArray *root_overlay_paths(struct root *root, const char *layer_path)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	const GArray *mounts = current_mounts(root);

	for (size_t i = mounts->len; i-- > 0;) {
		const struct mount *mount = &g_array_index(mounts, struct mount, i);

		if (!mount->is_overlay || !g_str_has_prefix(layer_path, mount->source))
			continue;

		const char *rest = layer_path + strlen(mount->source);
		g_autofree char *path = g_build_filename(mount->mount_point, rest, NULL);

		if ((!*rest || *rest == '/') && !g_str_equal(path, layer_path))
			g_ptr_array_add(paths, g_steal_pointer(&path));
	}
	return paths;
}

static int open_by_numbers(int folder, const struct file_identity *file)
{
	bool is_wide = file->inode > UINT32_MAX;
	uint32_t words[] = { (uint32_t)file->inode, is_wide ? file->inode >> 32 : file->generation,
			     file->generation };
	g_autofree struct file_handle *handle = g_malloc(sizeof(*handle) + sizeof(words));
	/* open_by_handle_at() takes no O_PATH descriptor. */
	auto_fd mount_fd = reopen_directly(folder);

	handle->handle_type = is_wide ? HANDLE_INODE_64 : HANDLE_INODE_32;
	handle->handle_bytes = (is_wide ? 3 : 2) * sizeof(*words);
	memcpy(handle->f_handle, words, sizeof(words));
	return open_by_handle_at(mount_fd, handle, O_PATH | O_CLOEXEC);
}

int root_open_inode(struct io_context *io, struct root *root, const struct file_identity *file)
{
	const GArray *mounts = current_mounts(root);
	struct stat status;

	for (size_t i = 0; i < mounts->len; i++) {
		const struct mount *mount = &g_array_index(mounts, struct mount, i);

		if (mount->is_overlay || mount->device != file->device)
			continue;

		auto_fd folder = open_inside(io, root->fd, mount->mount_point, O_PATH | O_DIRECTORY);

		/* Another mount may cover this one. */
		if (!file_status(folder, &status) && status.st_dev == file->device)
			return open_by_numbers(folder, file);
	}
	return -1;
}

static void release_root(struct root *root)
{
	close_fd(&root->fd);
	close_fd(&root->mountinfo_fd);
	g_clear_pointer(&root->mounts, g_array_unref);
}

struct root *root_table_note(struct root_table *table, uint32_t tid)
{
	auto_fd fd = procfs_open(table->io, tid, "root", O_PATH | O_DIRECTORY);
	struct statx status;
	size_t index = 0, oldest = 1;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
		return NULL;
	for (; index < table->count; index++) {
		if (table->entries[index].mount_id == status.stx_mnt_id &&
		    table->entries[index].inode == status.stx_ino)
			break;
		if (index && table->entries[index].seen_at < table->entries[oldest].seen_at)
			oldest = index;
	}
	if (index == table->count) {
		if (index == MAX_ROOTS)
			release_root(&table->entries[index = oldest]);
		else
			table->count++;
		table->entries[index] =
			(struct root){ g_steal_fd(&fd), procfs_open(NULL, tid, "mountinfo", O_RDONLY),
				       .mount_id = status.stx_mnt_id, .inode = status.stx_ino };
	}
	table->entries[index].seen_at = monotonic_ns();
	return &table->entries[index];
}

void root_table_expire(struct root_table *table, uint64_t now)
{
	for (size_t i = table->count; i-- > 1;) {
		if (table->entries[i].seen_at + ROOT_KEPT_NS < now) {
			release_root(&table->entries[i]);
			table->entries[i] = table->entries[--table->count];
		}
	}
}

void root_table_deinit(struct root_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		release_root(&table->entries[i]);
}
