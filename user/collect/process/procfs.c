#include "collect/process/procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/fd.h"

/* A process that waits for a server may hold the locks that most of its files in /proc need. */
static bool may_hang(struct io_context *io, uint32_t id)
{
	return io_tasks_may_hang(io) && id != (uint32_t)getpid();
}

static int send_request(struct io_context *io, uint32_t id, struct io_request *request, const char *path)
{
	g_strlcpy(request->path, path, sizeof(request->path));
	return (int)io_run(io, (struct io_target){ .task = id }, request, -1, NULL);
}

char *procfs_read(struct io_context *io, uint32_t id, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", id, name);
	auto_fd copy = -1;
	char *contents;

	if (may_hang(io, id)) {
		copy = send_request(io, id, &(struct io_request){ .kind = IO_REQUEST_COPY }, path);
		g_free(path);
		path = g_strdup_printf("/proc/self/fd/%d", copy);
	}
	return g_file_get_contents(path, &contents, size, NULL) ? contents : NULL;
}

int procfs_open(struct io_context *io, uint32_t id, const char *name, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", id, name);

	if ((flags & O_PATH) && may_hang(io, id))
		return send_request(
			io, id, &(struct io_request){ .kind = IO_REQUEST_OPEN, .how.flags = flags }, path);
	return open(path, flags | O_CLOEXEC);
}

bool procfs_status_number(uint32_t id, const char *key, uint32_t *number)
{
	g_autofree char *status = procfs_read(NULL, id, "status", NULL);
	g_autofree char *line_start = g_strconcat("\n", key, NULL);
	char *line = status ? strstr(status, line_start) : NULL;

	if (!line)
		return false;
	*strchrnul(line + 1, '\n') = '\0';

	const char *last = strrchr(line, '\t');

	if (last)
		*number = strtoul(last, NULL, 10);
	return last;
}

char **procfs_stat_fields(struct io_context *io, uint32_t id)
{
	g_autofree char *stat = procfs_read(io, id, "stat", NULL);
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return g_strsplit(name_end ? name_end + strlen(") ") : "", " ", 0);
}

bool procfs_layout(struct io_context *io, uint32_t id, uint64_t *layout)
{
	enum {
		END_CODE = 24,
		START_STACK = 25
	};
	g_auto(GStrv) fields = procfs_stat_fields(io, id);

	if (g_strv_length(fields) <= START_STACK)
		return false;
	*layout = strtoull(fields[END_CODE], NULL, 10) ^ strtoull(fields[START_STACK], NULL, 10);
	return *layout;
}

/* START-END PERMS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *line, bool executable_only, struct task_event *event)
{
	event->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	event->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < 6 || (executable_only && line[3] != 'x'))
		return false;
	event->offset = strtoull(line + 5, &line, 16);

	unsigned int major = strtoul(line, &line, 16);

	if (*line != ':')
		return false;

	unsigned int minor = strtoul(line + 1, &line, 16);

	event->file.device = makedev(major, minor);
	event->file.inode = strtoull(line, &line, 10);
	event->path = line + strspn(line, " ");
	return true;
}

bool procfs_read_mappings(struct io_context *io, uint32_t id, bool executable_only, mapping_visitor *visit,
			  void *context)
{
	g_autofree char *maps = procfs_read(io, id, "maps", NULL);
	struct task_event event = { .kind = TASK_MAP, .time = monotonic_ns(), .from_proc = true };
	bool any = false;

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		if (parse_mapping(line, executable_only, &event)) {
			visit(&event, context);
			any = true;
		}
	}
	return any;
}

GArray *procfs_list_ids(const char *folder)
{
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		uint32_t id = strtoul(name, NULL, 10);

		if (id)
			g_array_append_val(ids, id);
	}
	return ids;
}

static bool has_memory(struct io_context *io, uint32_t tid)
{
	auto_fd program = procfs_open(io, tid, "exe", O_PATH);

	return program >= 0;
}

uint32_t procfs_living_thread(struct io_context *io, uint32_t pid, uint32_t tid)
{
	if (has_memory(io, tid))
		return tid;

	g_autofree char *folder = g_strdup_printf("/proc/%u/task", pid);
	g_autoptr(GArray) tids = procfs_list_ids(folder);

	for (size_t i = 0; i < tids->len; i++)
		if (has_memory(io, g_array_index(tids, uint32_t, i)))
			return g_array_index(tids, uint32_t, i);
	return tid;
}

ssize_t process_memory_gather(struct io_context *io, uint32_t id, struct iovec buffer,
			      const struct iovec *ranges, size_t count)
{
	size_t done = 0;

	if (!may_hang(io, id))
		return process_vm_readv((pid_t)id, &buffer, 1, ranges, count, 0);
	for (const struct iovec *range = ranges; range < ranges + count; range++) {
		ssize_t got =
			io_read(io, (struct io_target){ .task = id }, -1, (uint8_t *)buffer.iov_base + done,
				MIN(range->iov_len, buffer.iov_len - done), (uintptr_t)range->iov_base);

		if (got < 0 && !done)
			return -1;
		done += MAX(got, 0);
		if (got != (ssize_t)range->iov_len)
			break;
	}
	return (ssize_t)done;
}

bool process_memory_read(struct io_context *io, uint32_t id, uint64_t address, void *buffer, size_t size)
{
	struct iovec range = { GSIZE_TO_POINTER(address), size };

	return process_memory_gather(io, id, (struct iovec){ buffer, size }, &range, 1) == (ssize_t)size;
}
