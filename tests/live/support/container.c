#include "container.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEW_ROOT "container"

static bool link_to_machine_files(void)
{
	g_autoptr(GDir) names = g_dir_open(CONTAINER_FILES, 0, NULL);

	for (const char *name; names && (name = g_dir_read_name(names));)
		if (!g_str_equal(name, "proc") &&
		    symlink(text(CONTAINER_FILES "/%s", name), text("/%s", name)))
			return false;
	return names;
}

static bool change_root(void)
{
	return !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !g_mkdir_with_parents(NEW_ROOT, 0755) && !mount("tmpfs", NEW_ROOT, "tmpfs", 0, NULL) &&
	       !mkdir(NEW_ROOT CONTAINER_FILES, 0755) &&
	       !syscall(SYS_pivot_root, NEW_ROOT, NEW_ROOT CONTAINER_FILES) && link_to_machine_files() &&
	       !mkdir("/proc", 0755) && !mount("proc", "/proc", "proc", 0, NULL);
}

struct child *start_in_container(const char *command)
{
	int own_namespace = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);

	close_when_test_ends(own_namespace);
	require(!unshare(CLONE_NEWPID), "cannot make a PID namespace: %s", g_strerror(errno));
	/* A PID namespace ends with its first process. */
	start("sleep 86400");

	struct child *child = start_prepared(change_root, command);

	require(!setns(own_namespace, CLONE_NEWPID), "cannot leave a PID namespace: %s", g_strerror(errno));
	return child;
}
