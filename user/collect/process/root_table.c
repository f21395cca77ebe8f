#include "collect/process/root_table.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"

#define ROOT_KEPT_NS (5 * NS_PER_SECOND)

static void release_root(struct root *root)
{
	close_fd(&root->fd);
	mount_table_destroy(root->mounts);
}

struct root *root_table_note(struct root_table *table, uint32_t tid)
{
	auto_fd fd = procfs_open(table->io, tid, "root", O_PATH | O_DIRECTORY);
	struct statx status;
	size_t index = 0, oldest = 1;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
		return NULL;
	for (; index < table->count; index++) {
		if (table->roots[index].mount == status.stx_mnt_id &&
		    table->roots[index].inode == status.stx_ino)
			break;
		if (index && table->roots[index].seen < table->roots[oldest].seen)
			oldest = index;
	}
	if (index == table->count) {
		if (index == MAX_ROOTS)
			release_root(&table->roots[index = oldest]);
		else
			table->count++;
		table->roots[index] = (struct root){ g_steal_fd(&fd), mount_table_create(tid),
						     status.stx_mnt_id, status.stx_ino, 0 };
	}
	table->roots[index].seen = monotonic_ns();
	return &table->roots[index];
}

void root_table_expire(struct root_table *table, uint64_t now)
{
	for (size_t i = table->count; i-- > 1;) {
		if (table->roots[i].seen + ROOT_KEPT_NS < now) {
			release_root(&table->roots[i]);
			table->roots[i] = table->roots[--table->count];
		}
	}
}

void root_table_deinit(struct root_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		release_root(&table->roots[i]);
}
