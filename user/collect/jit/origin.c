#include "collect/jit/origin.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"
#include "io/file.h"

/* In /proc/PID/stat, counted from the field after the process's name. */
#define START_TIME_FIELD 19

uint32_t jitdump_marker_pid(const char *path)
{
	const char *name = strrchr(path, '/');
	char *rest;

	if (!name || !g_str_has_prefix(name, "/jit-"))
		return 0;

	uint32_t pid = strtoul(name + strlen("/jit-"), &rest, 10);

	return g_str_has_prefix(rest, ".dump") ? pid : 0;
}

/* How long ago it began. /proc counts the time that the machine was suspended, as the wall clock does. */
static uint64_t age_of(const struct process *process)
{
	if (process->began)
		return monotonic_ns() - process->began;

	g_auto(GStrv) fields = procfs_stat_fields(process->io, process->pid);

	if (g_strv_length(fields) <= START_TIME_FIELD)
		return monotonic_ns() - process->identity.start_time;
	return clock_ns(CLOCK_BOOTTIME) -
	       strtoull(fields[START_TIME_FIELD], NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

/* Returns the root of task @id, or -1 if it is gone. The last "Uid:" is the one that owns new files. */
static int identify(struct io_context *io, struct jit_origin *origin, uint32_t id)
{
	auto_fd root = procfs_open(io, id, "root", O_PATH | O_DIRECTORY);

	if (root < 0 || !procfs_status_number(id, "Uid:", &origin->uid) ||
	    !procfs_status_number(id, "NStgid:", &origin->inner_pid))
		return -1;
	return g_steal_fd(&root);
}

static int open_dump(struct io_context *io, const struct mapping *mapping, uint32_t tid, int root)
{
	g_autofree char *name =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	auto_fd fd = procfs_open(io, tid, name, O_PATH);
	struct stat status;

	if (fd >= 0)
		return g_steal_fd(&fd);
	fd = open_inside(io, root, mapping->path, O_PATH | O_NOFOLLOW);
	return !file_status(fd, &status) && status.st_ino == mapping->identity.inode ? g_steal_fd(&fd) : -1;
}

struct jit_origin *jit_origin_take(struct process *process, uint32_t tid)
{
	struct jit_origin *origin = g_new(struct jit_origin, 1);

	*origin = (struct jit_origin){
		.serial = process->serial,
		.pid = process->pid,
		.began_wall = clock_ns(CLOCK_REALTIME) - age_of(process),
		.began = process->began,
		.dump_fd = -1,
		.follows_generated_code = process->follows_generated_code,
	};

	auto_fd root = identify(process->io, origin, tid);

	if (root < 0)
		root = identify(process->io, origin, process->pid);
	if (root < 0) {
		root = identify(process->io, origin, process->parent);
		/* Its PID inside a container cannot be learned any more. */
		if (root >= 0 && origin->inner_pid != process->parent)
			close_fd(&root);
		else if (root < 0)
			root = identify(process->io, origin, getpid());
		origin->inner_pid = process->pid;
		origin->was_gone = true;
	}
	origin->tmp_fd = open_inside(process->io, root, "tmp", O_PATH | O_DIRECTORY);

	/* A forked child has its parent's marker too. */
	for (size_t i = 0; i < process->space.mappings->len && origin->dump_fd < 0; i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);

		if (jitdump_marker_pid(mapping->path) == origin->inner_pid)
			origin->dump_fd = open_dump(process->io, mapping, tid, root);
	}
	return origin;
}

void jit_origin_destroy(struct jit_origin *origin)
{
	close_fd(&origin->tmp_fd);
	close_fd(&origin->dump_fd);
	g_clear_pointer(&origin->engine, binary_unref);
	g_free(origin);
}
