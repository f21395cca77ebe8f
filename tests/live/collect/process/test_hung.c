/* Code on a mount that does not answer costs its own process some names and callers, and nobody else
 * anything. */
#include <signal.h>
#include <stdlib.h>

#include "live/support/generated.h"
#include "live/support/mounts.h"

#define EXPLAINED "did not answer in time"

struct scene {
	struct fuse_server *server;
	struct child *victim;
	struct child *neighbour;
	struct child *recorder;
};

static struct scene set_scene(void)
{
	struct scene scene = { .server = fuse_server_start() };

	place("twin-hot", "back/victim");
	place("twin-hot", "neighbour");
	return scene;
}

static void start_recording(struct scene *scene)
{
	scene->neighbour = start_stopped(text("./neighbour stop %u stop", test_ms()));
	scene->recorder =
		start_recorder(text("sysprof record -p %d,%d", scene->victim->pid, scene->neighbour->pid));
}

static void wait_until_held(const struct scene *scene)
{
	for (unsigned int give_up = 0; !fuse_server_held(scene->server);)
		keep_waiting(&give_up, "a request to the hung mount");
}

/* The recorder has to end while its requests are still unanswered. */
static void assert_unharmed(const struct scene *scene)
{
	wait_until_held(scene);
	advance(scene->neighbour);
	stop_recorder(scene->recorder);
	assert_true(json_is_true(json_object_get(read_json("info"), "complete")));
	assert_int_equal(json_count(read_json("info"), "lost"), 0);
	assert_chain(stacks_of("neighbour"), "hot", TWIN "hot");
}

TEST(a_healthy_mount_keeps_names_and_lines)
{
	struct scene scene = set_scene();

	write_file("lined.c", "void hot(void)\n{\n\tfor (volatile long i = 0; i < 200000000; i++) ;\n}\n"
			      "int main(void)\n{\n\thot();\n}\n");
	run("gcc -g -o back/lined lined.c");
	run("sysprof record -- env mnt/lined");
	assert_true(fuse_server_answered(scene.server) > 0);
	assert_ticks(stacks_of("lined"), MAIN ";hot", 10);
	assert_matches(run("sysprof report --by line --top 1")->out, "lined\\.c:3");
}

static unsigned int count_children(pid_t parent, const char *name, pid_t *last)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
	const char *pattern = text("(?s)^Name:\t%s\n.*\nPPid:\t%d\n", name, parent);
	unsigned int count = 0;

	for (const char *pid; (pid = g_dir_read_name(processes));) {
		g_autofree char *path = g_strdup_printf("/proc/%s/status", pid), *status = NULL;

		if (g_file_get_contents(path, &status, NULL, NULL) && matches(status, pattern)) {
			*last = (pid_t)strtol(pid, NULL, 10);
			count++;
		}
	}
	return count;
}

TEST(one_fork_server_starts_every_worker)
{
	struct scene scene = set_scene();
	pid_t server = 0, worker;

	scene.victim = start_stopped("mnt/victim stop 600000");
	start_recording(&scene);
	assert_int_equal(count_children(scene.recorder->pid, "[^\n]*", &server), 1);
	kill(scene.victim->pid, SIGCONT);
	for (unsigned int give_up = 0; !count_children(server, "sysprof-porter", &worker);)
		keep_waiting(&give_up, "an I/O worker");
	for (unsigned int give_up = 0; !count_children(server, "sysprof-names", &worker);)
		keep_waiting(&give_up, "a DWARF worker");
	assert_int_equal(count_children(scene.recorder->pid, "[^\n]*", &server), 1);
	stop_recorder(scene.recorder);
}

/* Its answers add up to more than sampling can wait. */
TEST(a_slow_mount_keeps_its_names)
{
	struct scene scene = set_scene();

	fuse_server_slow_down(scene.server, 10);
	scene.victim = start_stopped(text("mnt/victim stop %u stop", test_ms()));
	start_recording(&scene);
	advance(scene.victim);
	advance(scene.neighbour);
	stop_recorder(scene.recorder);
	assert_chain(stacks_of("neighbour"), "hot", TWIN "hot");
	assert_ticks(stacks_of("victim"), ".*;hot", enough_ticks());
}

/* The first requests are for the mount's type, an open, and the parts of the headers. */
TEST(hangs_after_requests)
{
	struct scene scene = set_scene();

	scene.victim = start_stopped(text("mnt/victim stop %u stop", test_ms()));
	fuse_server_hang_after(scene.server, (int)strtol(variant, NULL, 10));
	start_recording(&scene);
	advance(scene.victim);
	assert_unharmed(&scene);
	assert_ticks(stacks_of("victim"), TRUNCATED ";victim\\+0x[0-9a-f]+|" TRUNCATED ";\\[unknown\\]",
		     enough_ticks());
	assert_matches(full_report(), "victim \\(\\d+\\): \\d+% of ticks are unnamed[^\n]*" EXPLAINED);
}

static void wait_for_whole_stacks(void)
{
	for (unsigned int give_up = 0; ticks_of_chain(read_stacks(""), TWIN "hot") < enough_ticks();
	     g_usleep(100000))
		keep_waiting(&give_up, "whole stacks");
}

/* Closing a file asks its server too. */
TEST(hangs_when_all_has_been_read)
{
	struct scene scene = set_scene();

	scene.victim = start_stopped("mnt/victim stop 600000");
	start_recording(&scene);
	kill(scene.victim->pid, SIGCONT);
	wait_for_file("profile.sysprof", scene.recorder);
	wait_for_whole_stacks();
	fuse_server_hang_after(scene.server, 0);
	advance(scene.neighbour);
	stop_recorder(scene.recorder);
	wait_until_held(&scene);
	assert_chain(stacks_of("neighbour"), "hot", TWIN "hot");
	assert_ticks(stacks_of("victim"), TWIN "hot", enough_ticks());
}

TEST(names_and_callers_return_with_the_mount)
{
	struct scene scene = set_scene();

	scene.victim = start_stopped("mnt/victim stop 600000");
	fuse_server_hang_after(scene.server, 0);
	start_recording(&scene);
	kill(scene.victim->pid, SIGCONT);
	wait_for_file("profile.sysprof", scene.recorder);
	for (unsigned int give_up = 0; !matches(finish(start("sysprof report --hints"))->out, EXPLAINED);
	     g_usleep(100000))
		keep_waiting(&give_up, "the hint");
	fuse_server_resume(scene.server);
	wait_for_whole_stacks();
	stop_recorder(scene.recorder);
}

/* The file of a process that is gone has to be looked up by its path. */
TEST(hangs_on_the_way_to_a_file)
{
	struct scene scene = set_scene();

	scene.victim = start_stopped(text("./neighbour stop exec mnt/victim %u", test_ms()));
	start_recording(&scene);
	hold(scene.recorder);
	complete(scene.victim);
	fuse_server_hang_after(scene.server, 0);
	kill(scene.recorder->pid, SIGCONT);
	assert_unharmed(&scene);
	assert_matches(full_report(), "victim \\(\\d+\\): [^\n]*" EXPLAINED);
}

TEST(hangs_under_a_perf_map)
{
	struct scene scene = set_scene();

	place("jit", "victim");
	scene.victim = start("unshare -m sh -ec 'mount --bind mnt /tmp; exec ./victim unlisted 600000'");
	for (unsigned int give_up = 0;
	     !matches(read_file(text("/proc/%d/maps", scene.victim->pid)), "(?m)^2000000000-\\w+ r-x");)
		keep_waiting(&give_up, "generated code");
	write_file(text("back/perf-%d.map", scene.victim->pid), "2000000000 40 loop\n");
	run(text("sysprof record -d 300ms -p %d", scene.victim->pid));
	assert_ticks(stacks_of("victim"), ".*" JIT("loop"), 1);

	fuse_server_hang_after(scene.server, 0);
	start_recording(&scene);
	assert_unharmed(&scene);
	assert_matches(full_report(), "victim \\(\\d+\\): [^\n]*perf map[^\n]*" EXPLAINED);
}

/* By the time that the recorder looks at the code, a page of the hung file has taken its place. */
TEST(hangs_under_the_memory_of_a_process)
{
	struct scene scene = set_scene();

	place("jit", "back/jit");
	scene.victim = start_stopped(text("mnt/jit covered %u", test_ms() / 10));
	start_recording(&scene);
	advance(scene.victim);
	for (unsigned int give_up = 0; !fuse_server_answered(scene.server);)
		keep_waiting(&give_up, "a request to the mount");
	hold(scene.recorder);
	advance(scene.victim);
	fuse_server_hang_after(scene.server, 0);
	kill(scene.recorder->pid, SIGCONT);
	assert_unharmed(&scene);
}

LIVE_TESTS(CASE(a_healthy_mount_keeps_names_and_lines), CASE(one_fork_server_starts_every_worker),
	   CASE(a_slow_mount_keeps_its_names), VARIANT(hangs_after_requests, "0"),
	   VARIANT(hangs_after_requests, "12"), CASE(hangs_when_all_has_been_read),
	   CASE(names_and_callers_return_with_the_mount), CASE(hangs_on_the_way_to_a_file),
	   CASE(hangs_under_a_perf_map), CASE(hangs_under_the_memory_of_a_process))
