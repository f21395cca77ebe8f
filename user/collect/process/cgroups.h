/* Finds cgroups by path, names them by id, and tells from a path which container or unit it is. */
#pragma once

#include "collect/process/process_table.h"
#include "settings.h"

/* The 64 hex digits by which Docker, containerd, CRI-O and Podman know a container, to be freed; or NULL. */
char *cgroup_path_container(const char *path);

/* The innermost systemd service or scope, to be freed; or NULL. */
char *cgroup_path_unit(const char *path);

struct cgroup_names;

struct cgroup_names *cgroup_names_create(void);
void cgroup_names_destroy(struct cgroup_names *names);

/*
 * The path of a tick's cgroup, to be released. That is its cgroup v2 path, unless it is at the root there,
 * or only a v1 hierarchy names its container.
 */
GRefString *cgroup_names_find(struct cgroup_names *names, uint64_t id, struct process *process, uint64_t now);

/* Learns of a cgroup as perf reports its creation, since it may be gone by its first tick. */
void cgroup_names_add(struct cgroup_names *names, uint64_t id, const char *path);

/* @path is a cgroup's folder, or a path as /proc/PID/cgroup shows it. @hierarchy becomes 0 for cgroup v2. */
bool cgroup_resolve(const char *path, uint64_t *id, uint32_t *hierarchy, GError **error);

bool cgroups_include_v1(void);

struct visited_cgroup {
	struct cgroup_key key;
	const char *folder;
	const char *name;
	/* The visitor returned true for its parent. */
	bool is_below_chosen;
};

typedef bool cgroup_visitor(const struct visited_cgroup *cgroup, void *context);

/* Visits every cgroup below the mounted hierarchies' roots. Its children are listed only after its visit. */
void cgroups_visit(cgroup_visitor *visit, void *context);
