/* The container and the unit that a cgroup's path stands for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "collect/process/cgroups.h"

#define SHORT_ID "f1c09b7a2d35e68c0ffee1234567890abcdef0123456789fedcba9876543210"
#define ID "4" SHORT_ID
#define INNER_ID "5" SHORT_ID
#define POD "pod0b2c7f1e_55aa_4c1d_9e0f_123456789abc"

static void check(char *(*find)(const char *), const char *path, const char *expected)
{
	g_autofree char *found = find(path);

	if (g_strcmp0(found, expected) != 0)
		fail_msg("%s gives %s, not %s", path, found ?: "nothing", expected ?: "nothing");
}

static void every_runtime_gives_the_same_id(void **state G_GNUC_UNUSED)
{
	static const char *const paths[] = {
		"/docker/" ID,
		"/docker/" ID "/init.scope",
		"/system.slice/docker-" ID ".scope",
		"/kubepods/burstable/" POD "/" ID,
		"/kubepods.slice/kubepods-" POD ".slice/cri-containerd-" ID ".scope",
		"/system.slice/containerd.service/kubepods-" POD ".slice:cri-containerd:" ID,
		"/kubepods.slice/kubepods-" POD ".slice/crio-" ID ".scope",
		"/kubepods/" POD "/crio-" ID,
		"/machine.slice/libpod-" ID ".scope/container",
		"/../../" ID,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		check(cgroup_path_container, paths[i], ID);
}

static void the_innermost_container_counts(void **state G_GNUC_UNUSED)
{
	check(cgroup_path_container, "/docker/" ID "/docker/" INNER_ID, INNER_ID);
}

static void look_alikes_are_no_containers(void **state G_GNUC_UNUSED)
{
	static const char *const paths[] = {
		"",
		"/",
		"/.scope",
		"[cgroup 12]",
		"/docker/" SHORT_ID,
		"/docker/0" ID,
		"/docker/g" SHORT_ID,
		"/system.slice/docker.service",
		"/system.slice/var-lib-docker-containers-" ID ".mount",
		"/kubepods.slice/crio-conmon-" ID ".scope",
		"/machine.slice/libpod-conmon-" ID ".scope",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		check(cgroup_path_container, paths[i], NULL);
}

static void the_innermost_unit_counts(void **state G_GNUC_UNUSED)
{
	check(cgroup_path_unit, "/system.slice/redis.service", "redis.service");
	check(cgroup_path_unit, "/system.slice/systemd-udevd.service/udev", "systemd-udevd.service");
	check(cgroup_path_unit, "/user.slice/user-1000.slice/session-3.scope", "session-3.scope");
	check(cgroup_path_unit, "/user.slice/user@1000.service/app.slice/mill@a.service", "mill@a.service");
	check(cgroup_path_unit, "/system.slice", NULL);
	check(cgroup_path_unit, "/", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_runtime_gives_the_same_id),
		cmocka_unit_test(the_innermost_container_counts),
		cmocka_unit_test(look_alikes_are_no_containers),
		cmocka_unit_test(the_innermost_unit_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
