/* Targets in namespaces and cgroups of their own. Every mount is made in a private mount namespace. */
#include <errno.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "live/support/names.h"

#define ID "4f1c09b7a2d35e68c0ffee1234567890abcdef0123456789fedcba9876543210"
#define SHORT_RUNS 40
#define IN_PID_NAMESPACE "unshare --pid --fork --kill-child --mount-proc "

static const char *here(void)
{
	return until_test_ends(g_get_current_dir(), g_free);
}

/* Puts a program in root/, and its twin at the same absolute path outside. Returns that path. */
static const char *place_inside(const char *name)
{
	run(text("mkdir -p root%s", here()));
	place("static-hot", text("root%s/%s", here(), name));
	place("static-bad", name);
	return text("%s/%s", here(), name);
}

/* @mounts is a script that runs first, in the container's mount namespace. */
static const char *container(const char *mounts, const char *steps)
{
	return text("unshare --mount sh -ec '%s; exec contain root %s'", mounts, steps);
}

static const char *mounts_for(const char *kind)
{
	if (g_str_equal(kind, "overlay"))
		return "mv root lower; mkdir root top; mount -t tmpfs none top; mkdir top/upper top/work; "
		       "mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work none root";
	if (g_str_equal(kind, "volume"))
		return "mv root$PWD files; mkdir root$PWD; mount -t tmpfs none root$PWD; cp files/* root$PWD";
	return ":";
}

static void assert_named_from_inside(const char *comm)
{
	assert_int_equal(ticks_under(read_stacks(""), "bad"), 0);
	assert_chain(stacks_of(comm), "hot", SPIN);
}

TEST(another_file_outside)
{
	record("auto", container(mounts_for(variant), text("1 %s %u", place_inside("app"), test_ms())));
	assert_named_from_inside("app");
}

/* The recorder has seen the container, but comes to the ticks of its last program only when it has gone. */
TEST(container_has_gone)
{
	const char *early = place_inside("early"), *late = place_inside("late");
	struct child *box = start_stopped(container(
		mounts_for(variant), text("stop 1 %s %u stop 1 %s %u", early, test_ms(), late, test_ms())));
	struct child *recorder = attach(box);

	advance(box);
	hold(recorder);
	complete(box);
	complete(recorder);
	assert_named_from_inside("late");
}

/* The container lives on, but nothing in it that had a tick does. */
TEST(process_has_gone)
{
	struct child *box = start_stopped(
		container(mounts_for(variant), text("stop 1 %s %u stop", place_inside("app"), test_ms())));
	struct child *recorder = attach(box);

	hold(recorder);
	advance(box);
	kill(recorder->pid, SIGCONT);
	stop_recorder(recorder);
	assert_named_from_inside("app");
}

TEST(short_processes)
{
	/* A guest is sampled at a tenth of the rate. */
	unsigned int ms = emulated() ? 40 : 10;

	record("auto", container(mounts_for(variant), text("%d %s %u", SHORT_RUNS, place_inside("app"), ms)));
	assert_named_from_inside("app");
	assert_ticks(stacks_of("app"), SPIN, SHORT_RUNS * ms * test_hz() / 1000 * 3 / 4);
}

TEST(equal_inode_numbers)
{
	run("mkdir root");
	for (int i = 0; i < 2; i++) {
		const char *name = i ? "bad" : "hot";
		const char *mounts = text("mount -t tmpfs none root; cp %s root/app; ln -s app root/%s; "
					  "stat -c %%i root/app >%s.inode",
					  place(text("static-%s", name), name), name, name);

		write_file(text("%s.sh", name), container(mounts, text("1 /%s %u", name, test_ms())));
	}
	record("auto", "sh -ec 'sh hot.sh & sh bad.sh; wait $!'");
	assert_string_equal(read_file("hot.inode"), read_file("bad.inode"));
	assert_chain(stacks_of("hot"), "(hot|bad)", SPIN);
	assert_chain(stacks_of("bad"), "(hot|bad)", MAIN ";a;bad");
}

static void place_stripped(void)
{
	run("mkdir -p root/bin outside");
	place("static-hot", "root/bin/app");
	shell("objcopy --only-keep-debug root/bin/app outside/app.debug; "
	      "objcopy --strip-all --add-gnu-debuglink=outside/app.debug root/bin/app");
}

static const struct stacks *record_stripped(void)
{
	return record("auto", container(":", text("1 /bin/app %u", test_ms())));
}

/* The link is absolute, so it means another file outside. */
TEST(debug_file_inside)
{
	place_stripped();
	if (g_str_equal(variant, "debuglink"))
		shell("mv outside/app.debug root/kept; ln -s /kept root/bin/app.debug");
	else
		shell("id=$(readelf -n root/bin/app | sed -n \"s|.*Build ID: \\(..\\)|\\1/|p\"); "
		      "to=root/usr/lib/debug/.build-id/$id.debug; mkdir -p ${to%/*}; cp outside/app.debug "
		      "$to");
	assert_chain(record_stripped(), "hot", SPIN);
}

TEST(link_out_of_the_container)
{
	place_stripped();
	run(text("ln -s %s/outside/app.debug root/bin/app.debug",
		 g_str_equal(variant, "absolute") ? here() : "../.."));
	require(access("root/bin/app.debug", R_OK) == 0, "the link leads nowhere");

	const struct stacks *stacks = record_stripped();

	assert_int_equal(ticks_under(stacks, "hot"), 0);
	assert_ticks(stacks, "(app\\+0x[0-9a-f]+;?)+", enough_ticks());
}

TEST(same_report_when_all_is_deleted)
{
	const char *command = container(":", text("1 %s %u", place_inside("app"), test_ms()));
	const char *screen = run(text("sysprof record -F %u -- %s", test_hz(), command))->err;
	const char *folded = run("sysprof export --format folded")->out;

	run("rm -r root app");

	const struct child *report = run("sysprof report");

	assert_string_equal(text("%s%s", report->out, report->err), split_text(screen, "Saved ")[0]);
	assert_string_equal(run("sysprof export --format folded")->out, folded);
	assert_named_from_inside("app");
}

/* The target is number 1 in its own namespace. The recorder's gives it 700, and the machine's another. */
TEST(recorder_in_a_pid_namespace)
{
	const char *target = text("twin-bad nested 700 exec %s", place("twin-hot", "app"));

	if (g_str_equal(variant, "command"))
		write_file("script", text("sysprof record -F %u -- %s %u\n", test_hz(), target, test_ms()));
	else
		write_file("script", text("%s 600000 &\n"
					  "until grep -qsx app /proc/700/comm; do sleep 0.01; done\n"
					  "sysprof record -F %u -p 700 -- twin-bad %u\n",
					  target, test_hz(), 2 * test_ms()));
	run(IN_PID_NAMESPACE "sh -e script");
	assert_chain(stacks_of("app"), "hot", TWIN "hot");
	assert_int_equal(json_count(report_row("thread", "app"), "pid"), 700);
	assert_int_equal(json_count(report_row("thread", "app"), "tid"), 700);
}

TEST(tasks_outside_the_pid_namespace)
{
	const char *outsider = unique_name("out"), *insider = unique_name("in");

	start(text("%s 600000", place("twin-bad", outsider)));
	run(text(IN_PID_NAMESPACE "sysprof record -F %u -a -- %s %u", test_hz(), place("twin-hot", insider),
		 2 * test_ms()));

	assert_chain(stacks_of(insider), "hot", TWIN "hot");
	assert_ticks(stacks_of(outsider), ".*", enough_ticks());
	assert_int_equal(ticks_under(stacks_of(outsider), "hot"), 0);
	assert_matches(run(text("sysprof report --hints --comm %s", outsider))->out,
		       "outside sysprof's PID namespace");
}

/* The folder of cgroup v2, or of the v1 hierarchy with @option. NULL if it is not mounted. */
static const char *hierarchy(const char *option)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *folder = NULL;

	for (const struct mntent *mount; !folder && (mount = getmntent(mounts));)
		if (g_str_equal(mount->mnt_type, option ? "cgroup" : "cgroup2") &&
		    (!option || hasmntopt(mount, option)))
			folder = text("%s", mount->mnt_dir);
	endmntent(mounts);
	return folder;
}

static void remove_cgroup(void *folder)
{
	if (rmdir(folder) && errno != ENOENT)
		perror(folder);
}

/* Returns its folder. */
static const char *make_cgroup(const char *mount, const char *path)
{
	const char *folder = mount;

	if (!mount)
		skip_because("cgroup2 is not mounted");
	for (char **name = split_text(path + 1, "/"); *name; name++) {
		folder = text("%s/%s", folder, *name);
		if (mkdir(folder, 0755) == 0)
			until_test_ends((char *)folder, remove_cgroup);
		else if (errno != EEXIST)
			skip_because(text("%s cannot be made: %s", folder, g_strerror(errno)));
	}
	return folder;
}

static const struct owner {
	const char *comm, *path, *container, *unit;
} owners[] = {
	{ "docker", "/docker/" ID, ID, "" },
	{ "docker-scope", "/system.slice/docker-" ID ".scope", ID, "docker-" ID ".scope" },
	{ "containerd", "/kubepods.slice/kubepods-pod12.slice/cri-containerd-" ID ".scope", ID,
	  "cri-containerd-" ID ".scope" },
	{ "crio", "/kubepods.slice/crio-" ID ".scope/container", ID, "crio-" ID ".scope" },
	{ "service", "/system.slice/mill.service", "", "mill.service" },
	{ "plain", "/batch/night", "", "" },
};

static void assert_owner(const char *top, const struct owner *owner)
{
	const char *path = text("%s%s", top, owner->path);
	const char *label = *owner->container ? text("   container %.12s", owner->container)
			    : *owner->unit    ? text("   unit %s", owner->unit)
					      : "";

	for (int by_cgroup = 0; by_cgroup < 2; by_cgroup++) {
		const char *key = by_cgroup ? "cgroup" : "process";
		const json_t *row = report_row(key, by_cgroup ? path : owner->comm);
		const char *report = text("sysprof report --by %s --comm %s", key, owner->comm);

		assert_string_equal(json_text(row, "container"), owner->container);
		assert_string_equal(json_text(row, "unit"), owner->unit);
		assert_matches(run(report)->out, text("named +\\d+%%%s\n", label));
		assert_matches(run(text("%s --format csv", report))->out,
			       text(",\"%s\",\"%s\"\n", owner->container, owner->unit));
	}
}

static const char *move_to(const char *mount, const char *path)
{
	return text("echo 0 >%s/cgroup.procs; ", make_cgroup(mount, path));
}

static const char *in_v2(const char *top G_GNUC_UNUSED, const char *path,
			 const struct owner *owner G_GNUC_UNUSED)
{
	return move_to(hierarchy(NULL), path);
}

/* systemd keeps every unit in a hierarchy of its own, and in a controller's often only the slice. */
static const char *in_v1(const char *top, const char *path, const struct owner *owner G_GNUC_UNUSED)
{
	return text("%s%s%s", move_to(hierarchy("name=systemd"), path), move_to(hierarchy("cpu"), top),
		    hierarchy(NULL) ? move_to(hierarchy(NULL), "/") : "");
}

/* A runtime that knows only v1 leaves its containers in its own v2 cgroup. */
static const char *in_both(const char *top, const char *path, const struct owner *owner)
{
	return text("%s%s", move_to(hierarchy("cpu"), path),
		    move_to(hierarchy(NULL), *owner->container ? text("%s/containerd.service", top) : path));
}

static void check_owners(const char *(*moves)(const char *top, const char *path, const struct owner *owner))
{
	const char *top = text("/%s", unique_name("sysprof")), *script = "";

	for (const struct owner *owner = owners; owner < owners + G_N_ELEMENTS(owners); owner++)
		script = text("%s(%sexec %s %u)\n", script, moves(top, text("%s%s", top, owner->path), owner),
			      place("twin-hot", owner->comm), test_ms() / 2);
	write_file("script", script);
	record("auto", "sh -e script");
	for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
		assert_owner(top, &owners[i]);
}

/* Mounting a hierarchy would change the machine, so only those that it has are tried. */
TEST(container_and_unit)
{
	bool has_v1 = hierarchy("name=systemd") && hierarchy("cpu");

	if (has_v1)
		check_owners(in_v1);
	if (has_v1 && hierarchy(NULL))
		check_owners(in_both);
	if (!has_v1 || hierarchy(NULL))
		check_owners(in_v2);
}

/* Each process is named after its cgroup, which is made for it and removed as it exits. */
TEST(short_lived_cgroups)
{
	const char *top = text("/%s", unique_name("sysprof")), *folder = make_cgroup(hierarchy(NULL), top);
	const char *script = "";
	size_t named = 0;

	place("twin-hot", "app");
	for (int i = 0; i < SHORT_RUNS; i++) {
		const char *job = until_test_ends((char *)text("%s/job%d.service", folder, i), remove_cgroup);

		script = text(
			"%sln -s app job%d; mkdir %s; (echo 0 >%s/cgroup.procs; exec ./job%d 10); rmdir %s\n",
			script, i, job, job, i, job);
	}
	write_file("script", script);
	record("auto", "sh -e script");

	json_t *rows = json_object_get(read_json("report --top 0 --by process"), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		if (g_str_has_prefix(json_text(row, "name"), "job") && *json_text(row, "unit")) {
			assert_string_equal(json_text(row, "unit"),
					    text("%s.service", json_text(row, "name")));
			named++;
		}
	}
	assert_in_range(named, SHORT_RUNS * 3 / 4, SHORT_RUNS);
}

TEST(cgroup_gone_before_its_first_tick_is_handled)
{
	const char *name = unique_name("job"), *folder = make_cgroup(hierarchy(NULL), text("/%s", name));
	const char *job = until_test_ends((char *)text("%s/gone.service", folder), remove_cgroup);
	struct child *recorder = start_recorder(text("sysprof record -q --comm %s", name));

	hold(recorder);
	shell(text("mkdir %s; (echo 0 >%s/cgroup.procs; exec %s 50); rmdir %s", job, job,
		   place("twin-hot", name), job));
	kill(recorder->pid, SIGCONT);
	stop_recorder(recorder);
	assert_string_equal(json_text(report_row("process", name), "unit"), "gone.service");
}

#define ON_EACH_ROOT(test) VARIANT(test, "plain"), VARIANT(test, "overlay"), VARIANT(test, "volume")

LIVE_TESTS(ON_EACH_ROOT(another_file_outside), ON_EACH_ROOT(container_has_gone),
	   VARIANT(process_has_gone, "overlay"), VARIANT(short_processes, "overlay"),
	   CASE(equal_inode_numbers), VARIANT(debug_file_inside, "debuglink"),
	   VARIANT(debug_file_inside, "build_id"), VARIANT(link_out_of_the_container, "absolute"),
	   VARIANT(link_out_of_the_container, "relative"), CASE(same_report_when_all_is_deleted),
	   VARIANT(recorder_in_a_pid_namespace, "command"), VARIANT(recorder_in_a_pid_namespace, "pid"),
	   CASE(tasks_outside_the_pid_namespace), CASE(container_and_unit), CASE(short_lived_cgroups),
	   CASE(cgroup_gone_before_its_first_tick_is_handled))
