#include "cgroups.h"

#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void remove_cgroup(void *path)
{
	if (rmdir(path) && errno != ENOENT)
		perror(path);
}

const char *named_cgroup(const char *parent, const char *name)
{
	const char *path = text("%s/%s", parent, name);

	if (mkdir(path, 0755))
		skip_because(text("%s cannot be made: %s", path, g_strerror(errno)));
	return until_test_ends((char *)path, remove_cgroup);
}

const char *new_cgroup(const char *parent)
{
	return named_cgroup(parent, unique_name("sysprof"));
}

const char *cgroup_mount(const char *type)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *path = NULL;

	for (const struct mntent *mount; !path && (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_type, type) == 0 &&
		    (strcmp(type, "cgroup2") == 0 || hasmntopt(mount, "pids")))
			path = text("%s", mount->mnt_dir);
	endmntent(mounts);
	return path;
}

const char *cgroup2_mount(void)
{
	const char *path = cgroup_mount("cgroup2");

	if (!path)
		skip_because("cgroup2 is not mounted");
	return path;
}
