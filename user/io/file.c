#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/context.h"

/* Before Linux 6.8, which ignores this flag, a new mount soon gets the numbers of one that has gone. */
#define MOUNT_ID_UNIQUE 0x4000U
#define LOCAL_VERDICT_NS NS_PER_SECOND
#define REMOTE_VERDICT_NS (10 * NS_PER_SECOND)
#define VERDICTS 64

#define BCACHEFS_TYPE 0xca451a4e
#define ZFS_TYPE 0x2fc12fc1

struct verdict {
	uint64_t device;
	uint64_t mount;
	uint64_t until;
	bool is_remote;
};

static int met_remote;

static bool is_local_type(uint32_t type)
{
	static const uint32_t local[] = { TMPFS_MAGIC,        OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
					  ZFS_TYPE,           BCACHEFS_TYPE,         RAMFS_MAGIC,
					  HUGETLBFS_MAGIC,    EROFS_SUPER_MAGIC_V1,  PROC_SUPER_MAGIC,
					  SYSFS_MAGIC,        DEBUGFS_MAGIC,         TRACEFS_MAGIC,
					  CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,   DEVPTS_SUPER_MAGIC,
					  SECURITYFS_MAGIC };

	for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
		if (type == local[i])
			return true;
	return false;
}

static int cached_statx(int fd, struct statx *status)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		     STATX_BASIC_STATS | STATX_MNT_ID | MOUNT_ID_UNIQUE, status);
}

/*
 * Asking a file system what it is asks its server, and no table of mounts lists one that is lazily unmounted.
 * Where no process can be started, tmpfs and overlayfs must still be readable.
 */
static struct verdict judge(int fd, uint64_t device, uint64_t mount)
{
	struct statfs system;
	struct io_request io_request = { .kind = IO_REQUEST_FILE_SYSTEM, .size = sizeof(system) };
	bool answered = io_workers_run((struct hazard){ .device = device }, &io_request, fd, &system) > 0 ||
			(errno == ECHILD && !fstatfs(fd, &system));
	bool is_remote = !answered || !is_local_type(system.f_type);

	if (is_remote)
		g_atomic_int_set(&met_remote, true);
	return (struct verdict){ device, mount,
				 monotonic_ns() +
					 (answered && is_remote ? REMOTE_VERDICT_NS : LOCAL_VERDICT_NS),
				 is_remote };
}

uint64_t remote_device(int fd)
{
	static __thread struct verdict verdicts[VERDICTS];
	struct statx status;

	/* Only a file system on a disk has a major number. */
	if (cached_statx(fd, &status) || status.stx_dev_major)
		return 0;

	struct verdict *verdict = &verdicts[status.stx_dev_minor % VERDICTS];
	uint64_t device = makedev(0, status.stx_dev_minor);

	if (verdict->device != device || verdict->mount != status.stx_mnt_id ||
	    verdict->until < monotonic_ns())
		*verdict = judge(fd, device, status.stx_mnt_id);
	return verdict->is_remote ? device : 0;
}

bool is_remote_handle(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & O_PATH);
}

static struct hazard hazard_of(int fd)
{
	struct stat status = { 0 };

	file_status(fd, &status);
	return (struct hazard){ .device = status.st_dev };
}

bool file_is_answering(int fd)
{
	return !io_workers_are_held_up(hazard_of(fd));
}

/* These make a process wait with its memory locked. FUSE hardly does, and every desktop has it mounted. */
static bool has_network_mount(void)
{
	static const char *const types[] = { "nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "afs", NULL };
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[PATH_MAX];
	struct mntent entry;
	bool found = false;

	while (mounts && !found && getmntent_r(mounts, &entry, line, sizeof(line)))
		found = g_strv_contains(types, entry.mnt_type);
	endmntent(mounts);
	return found;
}

bool remote_is_in_use(void)
{
	static gsize looked;

	if (g_once_init_enter(&looked)) {
		if (has_network_mount())
			g_atomic_int_set(&met_remote, true);
		g_once_init_leave(&looked, true);
	}
	return g_atomic_int_get(&met_remote);
}

ssize_t file_read(int fd, void *buffer, size_t size, uint64_t offset)
{
	ssize_t got = TEMP_FAILURE_RETRY(pread(fd, buffer, size, (off_t)offset));

	return got < 0 && errno == EBADF && fd >= 0 ? io_workers_read(hazard_of(fd), fd, buffer, size, offset)
						    : got;
}

static struct timespec to_timespec(struct statx_timestamp time)
{
	return (struct timespec){ time.tv_sec, time.tv_nsec };
}

int file_status(int fd, struct stat *status)
{
	struct statx known;

	if (cached_statx(fd, &known))
		return -1;
	*status = (struct stat){
		.st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
		.st_ino = known.stx_ino,
		.st_mode = known.stx_mode,
		.st_nlink = known.stx_nlink,
		.st_uid = known.stx_uid,
		.st_size = (off_t)known.stx_size,
		.st_mtim = to_timespec(known.stx_mtime),
		.st_ctim = to_timespec(known.stx_ctime),
	};
	return 0;
}

int file_fresh_status(int fd, struct stat *status)
{
	if (!is_remote_handle(fd))
		return fstat(fd, status);

	struct io_request io_request = { .kind = IO_REQUEST_STATUS, .size = sizeof(*status) };

	return io_workers_run(hazard_of(fd), &io_request, fd, status) > 0 ? 0 : -1;
}
