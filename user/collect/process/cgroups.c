#include "collect/process/cgroups.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "collect/process/procfs.h"
#include "io/file.h"

#define ROOT_CGROUP_ID 1
#define ROOT_CGROUP_NAMESPACE_INODE 0xeffffffb
#define FILEID_KERNFS 0xfe
#define MAX_KNOWN_CGROUPS 4096
#define V1_REREAD_NS NS_PER_SECOND

/* ID, RUNTIME-ID.scope, or SLICE:RUNTIME:ID. A container's monitor has its id too, but runs outside it. */
static char *container_in(const char *name)
{
	size_t length = strlen(name) - (g_str_has_suffix(name, ".scope") ? strlen(".scope") : 0);

	if (length < CONTAINER_ID_DIGITS || strstr(name, "-conmon-"))
		return NULL;

	const char *id = name + length - CONTAINER_ID_DIGITS;

	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS || (id > name && !strchr("-:", id[-1])))
		return NULL;
	return g_strndup(id, CONTAINER_ID_DIGITS);
}

static char *unit_in(const char *name)
{
	return g_str_has_suffix(name, ".service") || g_str_has_suffix(name, ".scope") ? g_strdup(name) : NULL;
}

static char *innermost(const char *path, char *(*find)(const char *name))
{
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	char *found = NULL;

	for (size_t i = g_strv_length(names); !found && i-- > 0;)
		found = find(names[i]);
	return found;
}

char *cgroup_path_container(const char *path)
{
	return innermost(path, container_in);
}

char *cgroup_path_unit(const char *path)
{
	return innermost(path, unit_in);
}

struct cgroup_mount {
	char *folder;
	uint32_t hierarchy;
	dev_t device;
};

struct cgroup_names {
	GArray *mounts;
	/* The v2 mount, or NULL and -1. */
	const char *v2_folder;
	int v2_fd;
	GHashTable *paths;
	/* perf's cgroup paths hold for us: its controller is on v2, and we are in the root namespace. */
	bool reports_are_ours;
};

/* The number of the v1 hierarchy that is mounted, from lines of the form NUMBER:CONTROLLER,...:PATH. */
static uint32_t v1_hierarchy(const struct mntent *mount)
{
	g_autofree char *text = procfs_read(NULL, getpid(), "cgroup", NULL);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *number = strsep(&line, ":");
		const char *controller = strsep(&line, ",:");

		if (controller && *controller && hasmntopt(mount, controller))
			return strtoul(number, NULL, 10);
	}
	return 0;
}

static void clear_mount(void *mount)
{
	g_free(((struct cgroup_mount *)mount)->folder);
}

/* The cgroup mounts, with that of v2 first. */
static GArray *list_mounts(void)
{
	GArray *mounts = g_array_new(FALSE, FALSE, sizeof(struct cgroup_mount));
	FILE *table = setmntent("/proc/self/mounts", "re");
	struct stat status;

	g_array_set_clear_func(mounts, clear_mount);
	for (struct mntent *entry; table && (entry = getmntent(table));) {
		uint32_t hierarchy = g_str_equal(entry->mnt_type, "cgroup") ? v1_hierarchy(entry) : 0;

		if ((!hierarchy && !g_str_equal(entry->mnt_type, "cgroup2")) || stat(entry->mnt_dir, &status))
			continue;

		struct cgroup_mount mount = { g_strdup(entry->mnt_dir), hierarchy, status.st_dev };

		g_array_insert_val(mounts, hierarchy ? mounts->len : 0, mount);
	}
	if (table)
		endmntent(table);
	return mounts;
}

static bool is_cgroup(const GArray *mounts, const char *folder, uint64_t *id, uint32_t *hierarchy)
{
	struct stat status;

	if (stat(folder, &status) || !S_ISDIR(status.st_mode))
		return false;
	for (size_t i = 0; i < mounts->len; i++) {
		const struct cgroup_mount *mount = &g_array_index(mounts, struct cgroup_mount, i);

		if (mount->device == status.st_dev) {
			*id = status.st_ino;
			*hierarchy = mount->hierarchy;
			return true;
		}
	}
	return false;
}

bool cgroup_resolve(const char *path, uint64_t *id, uint32_t *hierarchy, GError **error)
{
	g_autoptr(GArray) mounts = list_mounts();

	if (is_cgroup(mounts, path, id, hierarchy))
		return true;
	for (size_t i = 0; *path && i < mounts->len; i++) {
		g_autofree char *folder =
			g_build_filename(g_array_index(mounts, struct cgroup_mount, i).folder, path, NULL);

		if (is_cgroup(mounts, folder, id, hierarchy))
			return true;
	}
	return fail(error,
		    "there is no cgroup %s; give its folder under /sys/fs/cgroup, or its path in "
		    "/proc/PID/cgroup",
		    path);
}

bool cgroups_include_v1(void)
{
	g_autofree char *text = procfs_read(NULL, getpid(), "cgroup", NULL);

	/* The line of v2 is the last. */
	return text && !g_str_has_prefix(text, "0::");
}

static int is_child_cgroup(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && !g_str_equal(entry->d_name, ".") &&
	       !g_str_equal(entry->d_name, "..");
}

static void visit_below(const char *folder, uint32_t hierarchy, bool is_chosen, cgroup_visitor *visit,
			void *context)
{
	g_autofree struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_child_cgroup, NULL);

	for (int i = 0; i < count; i++) {
		g_autofree struct dirent *entry = entries[i];
		g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
		struct visited_cgroup child = { { entry->d_ino, hierarchy }, path, entry->d_name, is_chosen };

		visit_below(path, hierarchy, visit(&child, context), visit, context);
	}
}

void cgroups_visit(cgroup_visitor *visit, void *context)
{
	g_autoptr(GArray) mounts = list_mounts();

	for (size_t i = 0; i < mounts->len; i++) {
		const struct cgroup_mount *mount = &g_array_index(mounts, struct cgroup_mount, i);

		visit_below(mount->folder, mount->hierarchy, false, visit, context);
	}
}

static bool perf_is_on_v2(void)
{
	g_autofree char *text = procfs_read(NULL, getpid(), "cgroup", NULL);

	return text && !strstr(text, "perf_event");
}

static bool in_root_cgroup_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/cgroup", &status) && status.st_ino == ROOT_CGROUP_NAMESPACE_INODE;
}

struct cgroup_names *cgroup_names_create(void)
{
	struct cgroup_names *names = g_new0(struct cgroup_names, 1);

	names->mounts = list_mounts();
	names->paths = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ref_string_release);
	if (names->mounts->len && !g_array_index(names->mounts, struct cgroup_mount, 0).hierarchy)
		names->v2_folder = g_array_index(names->mounts, struct cgroup_mount, 0).folder;
	names->v2_fd = names->v2_folder ? open(names->v2_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	names->reports_are_ours = perf_is_on_v2() && in_root_cgroup_namespace();
	return names;
}

void cgroup_names_destroy(struct cgroup_names *names)
{
	close_fd(&names->v2_fd);
	g_hash_table_destroy(names->paths);
	g_array_unref(names->mounts);
	g_free(names);
}

/* A cgroup's id is its file handle, so it can be found when its last process is gone. */
static GRefString *v2_path(const struct cgroup_names *names, uint64_t id)
{
	if (id == ROOT_CGROUP_ID)
		return g_ref_string_new("/");

	g_autofree struct file_handle *handle = g_malloc(sizeof(*handle) + sizeof(id));

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));

	auto_fd fd = open_by_handle_at(names->v2_fd, handle, O_PATH | O_CLOEXEC);
	g_autofree char *folder = file_path(fd);
	g_autofree char *number = g_strdup_printf("[cgroup %" PRIu64 "]", id);
	struct stat status;

	/* It may have been removed, or lie outside our cgroup namespace. */
	if (!folder || !names->v2_folder || !g_str_has_prefix(folder, names->v2_folder) ||
	    stat(folder, &status) || status.st_ino != id)
		return g_ref_string_new(number);
	return g_ref_string_new(folder[strlen(names->v2_folder)] ? folder + strlen(names->v2_folder) : "/");
}

/* The path on the line of @text, as /proc/PID/cgroup has it, that lists @controller; or else the root. */
static char *v1_path_in(const char *text, const char *controller)
{
	g_autofree char *copy = g_strdup(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		g_auto(GStrv) controllers = g_strsplit(strsep(&line, ":") ?: "", ",", -1);

		if (line && g_strv_contains((const char *const *)controllers, controller))
			return g_strdup(line);
	}
	return g_strdup("/");
}

static bool is_below(const char *path, const char *above)
{
	return g_str_equal(above, "/") || (g_str_has_prefix(path, above) && path[strlen(above)] == '/');
}

/* systemd may place a unit in a controller's hierarchy only as far as its slice, so a deeper path wins. */
static GRefString *v1_path(uint32_t pid)
{
	static const char *const by_preference[] = { "cpu", "name=systemd", "pids", "memory" };
	g_autofree char *text = procfs_read(NULL, pid, "cgroup", NULL);
	g_autofree char *best = NULL;

	for (size_t i = 0; text && i < G_N_ELEMENTS(by_preference); i++) {
		g_autofree char *path = v1_path_in(text, by_preference[i]);

		if (!best || is_below(path, best)) {
			g_free(best);
			best = g_steal_pointer(&path);
		}
	}
	return best ? g_ref_string_new(best) : NULL;
}

static bool has_memory(const struct process *process)
{
	g_autofree char *pages = procfs_read(process->io, process->pid, "statm", NULL);

	return pages && *pages != '0';
}

static GRefString *v1_path_of(struct process *process, uint64_t now)
{
	if (process->v1_cgroup && now - process->v1_cgroup_read_at < V1_REREAD_NS)
		return process->v1_cgroup;

	g_autoptr(GRefString) path = v1_path(process->pid);
	/* /proc shows a task that is exiting at the root of every v1 hierarchy. */
	bool doubtful = !path || (g_str_equal(path, "/") && !has_memory(process));

	if (!doubtful || !process->v1_cgroup) {
		g_clear_pointer(&process->v1_cgroup, g_ref_string_release);
		process->v1_cgroup = g_ref_string_new(path ?: "[unknown]");
	}
	process->v1_cgroup_read_at = now;
	return process->v1_cgroup;
}

/* Takes @path. */
static GRefString *remember(struct cgroup_names *names, uint64_t id, GRefString *path)
{
	if (g_hash_table_size(names->paths) == MAX_KNOWN_CGROUPS)
		g_hash_table_remove_all(names->paths);
	g_hash_table_insert(names->paths, GSIZE_TO_POINTER(id), path);
	return path;
}

void cgroup_names_add(struct cgroup_names *names, uint64_t id, const char *path)
{
	if (names->reports_are_ours)
		remember(names, id, g_ref_string_new(path));
}

static bool is_container(const char *path)
{
	g_autofree char *id = cgroup_path_container(path);

	return id;
}

GRefString *cgroup_names_find(struct cgroup_names *names, uint64_t id, struct process *process, uint64_t now)
{
	GRefString *known = g_hash_table_lookup(names->paths, GSIZE_TO_POINTER(id));
	GRefString *path = known ?: remember(names, id, v2_path(names, id));
	bool has_v1 = names->mounts->len > (names->v2_folder != NULL);
	GRefString *in_v1 = has_v1 && process->pid ? v1_path_of(process, now) : path;

	/* Where both are mounted, a container runtime may leave its containers in its own v2 cgroup. */
	if (id == ROOT_CGROUP_ID || (in_v1 != path && is_container(in_v1) && !is_container(path)))
		path = in_v1;
	return g_ref_string_acquire(path);
}
