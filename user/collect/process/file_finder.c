#include "collect/process/file_finder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"
#include "io/file.h"

#define SCAN_INTERVAL_NS NS_PER_SECOND
#define SCAN_NS (10 * NS_PER_MS)
/* A host can have thousands of overlays. Searching them may take this much of each interval between scans. */
#define OVERLAY_SEARCH_NS (20 * NS_PER_MS)
#define MAX_VDSO_BYTES (1 << 20)

struct file_search {
	struct io_context *io;
	const struct mapping *mapping;
	struct binary *known;
	/* The task whose map_files are being tried. */
	uint32_t tid;
	/* /proc/PID/maps has shown that the task still has the mapping. */
	bool is_still_mapped;
	/* Another file is at the path, under the task's own root. */
	bool was_replaced;
	int fd;
	/* That file is not the mapped one, but overlayfs copied it up from that one. */
	bool is_copy;
	/* The errno that best explains a failure, so far. */
	int error;
};

uint64_t file_changed_ns(int fd)
{
	struct stat status;

	return file_status(fd, &status) ? 0 : timespec_ns(status.st_ctim);
}

/* Whether a file's date is later than @time, which is on the monotonic clock. */
static bool is_after(uint64_t date_ns, uint64_t time)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);

	/* A date in the future says nothing. The margin is for clocks that are being slewed. */
	return date_ns > now - (monotonic_ns() - time) + NS_PER_MS && date_ns <= now;
}

bool rewritten_since(const struct binary *binary, const struct mapping *mapping)
{
	return is_after(binary->modified_ns, mapping->since);
}

static bool is_unchanged(const struct binary *binary, int fd)
{
	struct stat status;

	return !file_status(fd, &status) && status.st_dev == binary->device &&
	       status.st_ino == binary->inode && timespec_ns(status.st_ctim) == binary->changed_ns;
}

/* A copy-up sets a file's ctime, so a mapping that was made after that time has the data that we read. */
static bool rules_out_copy_up(const struct binary *binary, const struct mapping *mapping)
{
	return mapping_was_reported(mapping) && !is_after(binary->changed_ns, mapping->since);
}

bool identity_is_proof(const struct binary *binary, enum file_system_kind kind, const struct mapping *mapping)
{
	if (kind != FILE_SYSTEM_OVERLAY)
		return kind == FILE_SYSTEM_PLAIN;

	g_autofree char *path = file_path(binary->fd);

	/* A lower file that has been replaced can have the same numbers as the upper file in its place. */
	return path && !g_str_has_suffix(path, DELETED_SUFFIX) && is_unchanged(binary, binary->fd) &&
	       rules_out_copy_up(binary, mapping);
}

/* Closes the O_PATH descriptor @handle, and keeps its file in @search if that is the mapped one. */
static bool consider(struct file_search *search, int handle)
{
	bool is_known = search->known && is_unchanged(search->known, handle);
	auto_fd fd =
		is_known ? fcntl(search->known->fd, F_DUPFD_CLOEXEC, 0) : reopen_regular(search->io, handle);

	if (fd < 0 &&
	    (errno == EMFILE || errno == ENFILE || errno == ETIMEDOUT || (errno == EACCES && !search->error)))
		search->error = errno;
	close_fd(&handle);
	if (fd < 0)
		return false;

	enum match match = is_known ? MATCH_YES : match_identity(fd, search->mapping);

	search->is_copy =
		match == MATCH_NO && search->is_still_mapped && file_system_kind(fd) == FILE_SYSTEM_OVERLAY;
	if (match == MATCH_UNKNOWN)
		search->error = ENODATA;
	if (match != MATCH_YES && !search->is_copy)
		return false;
	search->fd = g_steal_fd(&fd);
	return true;
}

static bool try_map_file(struct file_search *search, uint64_t start, uint64_t end)
{
	g_autofree char *name = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, start, end);

	return consider(search, procfs_open(search->io, search->tid, name, O_PATH));
}

static bool shows_mapping(const struct task_event *event, const struct mapping *mapping)
{
	return event->start < mapping->end && event->end > mapping->start &&
	       event->file.device == mapping->identity.device && event->file.inode == mapping->identity.inode;
}

static void try_if_overlapping(const struct task_event *event, void *context)
{
	struct file_search *search = context;

	if (search->fd >= 0 || event->start >= search->mapping->end || event->end <= search->mapping->start)
		return;
	search->is_still_mapped = shows_mapping(event, search->mapping);
	try_map_file(search, event->start, event->end);
	search->is_still_mapped = false;
}

static bool try_map_files(struct file_search *search, uint32_t id)
{
	search->tid = id;
	/* The kernel may have split or merged the mapping since. */
	if (!try_map_file(search, search->mapping->start, search->mapping->end))
		procfs_read_mappings(search->io, id, false, try_if_overlapping, search);
	return search->fd >= 0;
}

/*
 * A file that was not found through a live mapping must have a ctime from before it was mapped. Its mtime
 * proves nothing: cp -p, tar and package managers set that.
 */
static bool consider_if_untouched(struct file_search *search, int handle)
{
	if (!consider(search, handle))
		return false;
	if (!is_after(file_changed_ns(search->fd), search->mapping->since))
		return true;
	close_fd(&search->fd);
	search->error = ESTALE;
	return false;
}

static bool try_path(struct file_search *search, const struct root *root, const char *path)
{
	return consider_if_untouched(search, open_inside(search->io, root->fd, path, O_PATH));
}

/*
 * Notes the roots of running processes, newest first, and tries @search under each unless that is NULL. A
 * container whose work is done by short processes is found through the idle ones that stay in it.
 */
static struct root *scan_roots(struct file_finder *finder, struct file_search *search)
{
	uint64_t start = monotonic_ns();

	if ((search && search->error) || start - finder->scanned_at < SCAN_INTERVAL_NS)
		return NULL;
	finder->scanned_at = start;

	g_autoptr(GArray) pids = procfs_list_ids("/proc");

	for (size_t i = pids->len; i-- > 0 && monotonic_ns() - start < SCAN_NS;) {
		struct root *root = root_table_note(&finder->roots, g_array_index(pids, uint32_t, i));

		if (search && root && root != finder->roots.entries &&
		    try_path(search, root, search->mapping->path))
			return root;
	}
	return NULL;
}

/* The mapping's path may be one inside a layer of an overlay that is mounted somewhere below a root. */
static struct root *try_overlays(struct file_finder *finder, struct file_search *search)
{
	uint64_t start = monotonic_ns();
	struct root *found = NULL;

	if (start - finder->overlay_interval_start >= SCAN_INTERVAL_NS) {
		finder->overlay_interval_start = start;
		finder->overlay_search_ns = 0;
	}

	uint64_t deadline = start + OVERLAY_SEARCH_NS - MIN(OVERLAY_SEARCH_NS, finder->overlay_search_ns);

	for (size_t i = finder->roots.count; !found && i-- > 0 && monotonic_ns() < deadline;) {
		struct root *root = &finder->roots.entries[i];
		g_autoptr(GPtrArray) paths = root_overlay_paths(root, search->mapping->path);

		for (size_t j = 0; !found && j < paths->len && monotonic_ns() < deadline; j++)
			found = try_path(search, root, paths->pdata[j]) ? root : NULL;
	}
	finder->overlay_search_ns += monotonic_ns() - start;
	return found;
}

/* This also finds a layer's file when its container has gone, on kernels that report the layer's numbers. */
static struct root *try_inode(struct file_search *search, struct root *ours)
{
	int handle = root_open_inode(search->io, ours, &search->mapping->identity);

	return consider_if_untouched(search, handle) ? ours : NULL;
}

static struct root *try_roots(struct file_finder *finder, struct file_search *search, struct root *own)
{
	const char *path = search->mapping->path;

	if (own && try_path(search, own, path))
		return own;

	auto_fd other = own ? open_inside(search->io, own->fd, path, O_PATH) : -1;

	search->was_replaced = other >= 0;
	/* Any root will do, since only a file with the mapping's identity is accepted. */
	for (struct root *root = finder->roots.entries; root < finder->roots.entries + finder->roots.count;
	     root++)
		if (root != own && try_path(search, root, path))
			return root;

	struct root *found = scan_roots(finder, search);

	if (found || !mapping_was_reported(search->mapping) || !finder->roots.count)
		return found;
	return try_overlays(finder, search) ?: try_inode(search, finder->roots.entries);
}

static bool has_rival(struct file_finder *finder, const struct file_search *search,
		      const struct binary *binary)
{
	if (search->known && is_rival(search->known->fd, binary))
		return true;
	scan_roots(finder, NULL);
	for (const struct root *root = finder->roots.entries;
	     root < finder->roots.entries + finder->roots.count; root++) {
		auto_fd handle = open_inside(search->io, root->fd, binary->path, O_PATH);
		auto_fd fd = reopen_regular(search->io, handle);

		if (fd >= 0 && is_rival(fd, binary))
			return true;
	}
	return false;
}

static void note_if_still_mapped(const struct task_event *event, void *context)
{
	struct file_search *search = context;

	search->is_still_mapped |= shows_mapping(event, search->mapping);
}

/* Whether @binary, on overlayfs, may have other contents than the lower file that the process runs. */
static bool is_changed_copy(struct file_search *search, const struct binary *binary)
{
	const struct mapping *mapping = search->mapping;

	if (!search->is_copy && rules_out_copy_up(binary, mapping))
		return false;

	/* A forked child's mappings are older than it is, so the dates alone cannot clear the file. */
	bool is_suspect = search->is_copy || is_after(binary->changed_ns, mapping->earliest);
	enum match match = match_memory(binary, mapping, search->tid, is_suspect);

	if (is_suspect || match != MATCH_NO)
		return is_suspect && match != MATCH_YES;
	/* The memory also differs if the process has moved on to other code. */
	procfs_read_mappings(search->io, search->tid, true, note_if_still_mapped, search);
	return search->is_still_mapped;
}

/* The path of the file under @root, to be freed. A record may have only the one inside a layer. */
static char *true_path(const struct file_search *search, const struct root *root)
{
	g_autofree char *path = file_path(search->fd), *top = root ? file_path(root->fd) : NULL;
	size_t skipped = top && top[1] ? strlen(top) : 0;

	if (!path || !top || !g_str_has_prefix(path, top) || path[skipped] != '/' || !path[skipped + 1])
		return g_strdup(search->mapping->path);
	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	return g_strdup(path + skipped);
}

static const char *describe(int error)
{
	if (error == EMFILE || error == ENFILE)
		return "sysprof ran out of file descriptors (raise the limit with ulimit -n)";
	if (error == EACCES)
		return "sysprof may not read it";
	if (error == ETIMEDOUT)
		return BINARY_STALLED;
	if (error == ESTALE)
		return "it was changed before sysprof could open it";
	if (error == ENODATA)
		return "it is on overlayfs, and the kernel refused the perf event that identifies such a "
		       "file";
	return "it was gone before sysprof could open it";
}

/* Overlayfs copies a file up into a nameless one, which the kernel calls #INODE even after it is linked. */
static bool is_nameless(const struct mapping *mapping)
{
	g_autofree char *name = g_strdup_printf("/#%" PRIu64, mapping->identity.inode);

	return g_str_has_suffix(mapping->path, name);
}

static const char *describe_failure(const struct file_search *search)
{
	if (!search->error && is_nameless(search->mapping))
		return "its process had exited, and the kernel gave no path for it, as some do for a file "
		       "that overlayfs has copied up";
	return describe(search->error ?: search->was_replaced ? ESTALE : 0);
}

/* Every 64-bit process has the vDSO that we have. A 32-bit one lies low, and has another. */
static struct binary *open_vdso(struct io_context *io, uint32_t tid, const struct mapping *mapping)
{
	size_t size = MIN(mapping->end - mapping->start + mapping->offset, MAX_VDSO_BYTES);
	g_autofree uint8_t *image = g_malloc(size);
	bool copied = mapping->end <= UINT32_MAX + UINT64_C(1)
			      ? process_memory_read(io, tid, mapping->start, image, size)
			      : process_memory_read(io, getpid(), getauxval(AT_SYSINFO_EHDR), image, size);
	auto_fd fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!copied || fd < 0 || write(fd, image, size) != (ssize_t)size)
		return binary_create_unreadable(mapping->path, describe(errno));
	return binary_create(io, g_steal_fd(&fd), -1, mapping->path);
}

/* Takes the descriptor that @search has found. */
static struct binary *take_found(struct file_finder *finder, struct file_search *search, struct root *root,
				 enum file_system_kind kind)
{
	if (root)
		root->seen_at = monotonic_ns();
	if (search->known && is_unchanged(search->known, search->fd)) {
		close_fd(&search->fd);
		return binary_ref(search->known);
	}

	bool needs_true_path = mapping_was_reported(search->mapping) &&
			       (kind == FILE_SYSTEM_OVERLAY || is_nameless(search->mapping));
	int root_fd = root && root != finder->roots.entries ? fcntl(root->fd, F_DUPFD_CLOEXEC, 0) : -1;
	g_autofree char *path = needs_true_path ? true_path(search, root) : g_strdup(search->mapping->path);

	return binary_create(search->io, g_steal_fd(&search->fd), root_fd, path);
}

struct binary *file_finder_open(struct file_finder *finder, uint32_t pid, uint32_t tid,
				const struct mapping *mapping, struct binary *known)
{
	struct io_context *io = finder->roots.io;
	struct file_search search = { .io = io, .mapping = mapping, .known = known, .fd = -1 };

	if (mapping->kind == MAPPING_VDSO)
		return open_vdso(io, tid, mapping);
	if (mapping->path[0] != '/')
		return binary_create_unreadable(mapping->path, "it is code of the kernel's with no file");

	uint32_t living = procfs_living_thread(io, pid, tid);
	struct root *own = root_table_note(&finder->roots, living), *root = own;

	/* That thread may itself be exiting just now. */
	if (!try_map_files(&search, living) && !try_map_files(&search, procfs_living_thread(io, pid, living)))
		root = try_roots(finder, &search, own);
	if (search.fd < 0)
		return binary_create_unreadable(mapping->path, describe_failure(&search));

	enum file_system_kind kind = file_system_kind(search.fd);
	g_autoptr(Binary) binary = take_found(finder, &search, root, kind);

	if (rewritten_since(binary, mapping))
		return binary_create_unreadable(binary->path, "it was overwritten while it was in use");
	if (kind == FILE_SYSTEM_OVERLAY && !binary->problem && is_changed_copy(&search, binary))
		return binary_create_unreadable(binary->path, describe(ESTALE));
	if (kind == FILE_SYSTEM_SUBVOLUMES && root != own && has_rival(finder, &search, binary))
		return binary_create_unreadable(binary->path,
						"its process had exited, and several subvolumes "
						"have a file with its path and inode number");
	return g_steal_pointer(&binary);
}
