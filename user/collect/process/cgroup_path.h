/* What a cgroup's path says of its owner. Each result is to be freed, and is NULL if the path does not say.
 */
#pragma once

/* The 64 hex digits by which Docker, containerd, CRI-O and Podman know a container. */
char *cgroup_path_container(const char *path);

/* The innermost systemd service or scope. */
char *cgroup_path_unit(const char *path);
