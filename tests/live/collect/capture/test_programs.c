/* How the BPF programs fit together, as seen and arranged through a recorder's maps. */
#include <bpf/bpf.h>

#include "live/support/generated.h"
#include "settings.h"

static int open_map(pid_t recorder, const char *name, struct bpf_map_info *info)
{
	g_autoptr(GDir) descriptors = g_dir_open(text("/proc/%d/fdinfo", recorder), 0, NULL);

	for (const char *each; (each = g_dir_read_name(descriptors));) {
		g_autofree char *fdinfo = NULL;

		g_file_get_contents(text("/proc/%d/fdinfo/%s", recorder, each), &fdinfo, NULL, NULL);

		const char *id = fdinfo ? strstr(fdinfo, "\nmap_id:") : NULL;
		int fd = id ? bpf_map_get_fd_by_id(strtoul(id + strlen("\nmap_id:"), NULL, 10)) : -1;

		if (fd < 0)
			continue;
		close_when_test_ends(fd);
		*info = (struct bpf_map_info){ 0 };
		if (!bpf_obj_get_info_by_fd(fd, info, &(uint32_t){ sizeof(*info) }) &&
		    g_str_equal(info->name, name))
			return fd;
	}
	fail_because("the recorder has no map called %s", name);
}

static unsigned int count_walkers(pid_t recorder)
{
	struct bpf_map_info info;
	int table = open_map(recorder, "perf_programs", &info);
	unsigned int count = 0;

	for (uint32_t slot = 1; slot <= MAX_RUNTIME_ID; slot++)
		count += !bpf_map_lookup_elem(table, &slot, &(uint32_t){ 0 });
	return count;
}

static const char *python_scene(void)
{
	return text("/usr/bin/python3 -I -S %s chain %u", built("tests/workloads/scenes.py"), test_ms());
}

TEST(a_walker_is_loaded_when_its_runtime_first_runs)
{
	struct child *child = start_stopped(text("sh -c 'kill -STOP $$; exec %s'", python_scene()));
	struct child *recorder = attach(child);

	assert_int_equal(count_walkers(recorder->pid), 0);
	advance(child);
	for (unsigned int give_up = 0; !count_walkers(recorder->pid);)
		keep_waiting(&give_up, "the walker");
	complete(child);
	succeed(recorder);
	assert_true(ticks_under(read_stacks(""), JIT("Worker\\.hot")) >= enough_ticks());
}

TEST(a_running_interpreter_s_walker_is_ready_before_its_first_tick)
{
	assert_int_equal(count_walkers(attach(start_stopped(python_scene()))->pid), 1);
}

/* A shell stands in for a program such as node_exporter. */
TEST(a_name_alone_loads_no_walker)
{
	pid_t sampler;

	shell("mkdir python; cp /bin/sh python/python3");
	assert_int_equal(count_walkers(attach(start_stopped("python/python3 -c 'kill -STOP $$'"))->pid), 0);
	start_command_recorder("sysprof record -o other -- python/python3 -c 'tail --pid $PPID -f /dev/null'",
			       &sampler);
	assert_int_equal(count_walkers(sampler), 0);
}

TEST(no_walker_is_loaded_for_frame_pointers)
{
	struct child *child =
		start_stopped(text("sh -c 'kill -STOP $$; %s nonstop; kill -STOP $$'", python_scene()));
	struct child *idle = start_stopped(python_scene());
	struct child *recorder =
		start_recorder(text("sysprof record --unwind fp -p %d,%d", child->pid, idle->pid));

	advance(child);
	assert_int_equal(count_walkers(recorder->pid), 0);
}

/* A workspace of ones is marked as in use, as it is while a program that builds a sample is interrupted. */
TEST(a_nested_sample_is_counted_and_changes_nothing)
{
	struct child *child = start_stopped(text("sh -c 'kill -STOP $$; exec spin-bfd %u'", test_ms()));
	struct child *recorder = attach(child);
	struct bpf_map_info info;
	int workspaces = open_map(recorder->pid, "workspaces", &info);
	void *ones = until_test_ends(memset(g_malloc(info.value_size), 1, info.value_size), g_free);
	void *found = until_test_ends(g_malloc(info.value_size), g_free);

	for (uint32_t cpu = 0; cpu < info.max_entries; cpu++)
		assert_int_equal(bpf_map_update_elem(workspaces, &cpu, ones, BPF_ANY), 0);
	complete(child);
	succeed(recorder);
	for (uint32_t cpu = 0; cpu < info.max_entries; cpu++) {
		assert_int_equal(bpf_map_lookup_elem(workspaces, &cpu, found), 0);
		assert_int_equal(memcmp(found, ones, info.value_size), 0);
	}
	assert_int_equal(json_count(read_json("info"), "ticks"), 0);
	assert_true(json_count(read_json("info"), "lost") >= enough_ticks());
}

static const char *descriptors_of(const struct child *recorder)
{
	return shell(text("cat /proc/%d/fdinfo/* 2>/dev/null || true", recorder->pid))->out;
}

TEST(only_wall_follows_the_scheduler)
{
	struct child *child = start_stopped("sh -c 'kill -STOP $$'");
	const char *plain = descriptors_of(attach(child));
	const char *wall =
		descriptors_of(start_recorder(text("sysprof record --wall -o other -p %d", child->pid)));
	const char *hooks[] = { "tp_name:\\s+sched_waking",
				text("prog_type:\\s+%d\\b", BPF_PROG_TYPE_TRACING) };

	for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++) {
		assert_matches(wall, hooks[i]);
		assert_false(matches(plain, hooks[i]));
	}
}

static unsigned int count_keys(int map)
{
	unsigned int count = 0;

	for (uint32_t id; !bpf_map_get_next_key(map, count ? &id : NULL, &id);)
		count++;
	return count;
}

/* An agent would otherwise run out of room for them. */
TEST(threads_that_end_or_exec_leave_no_record)
{
	struct child *child = start_stopped("waking execs 50 1");
	struct child *recorder = start_recorder(text("sysprof record --wall -p %d", child->pid));
	struct bpf_map_info info;
	int waiters = open_map(recorder->pid, "waiters", &info);

	advance(child);
	for (unsigned int give_up = 0; count_keys(waiters) != 1;)
		keep_waiting(&give_up, "the records to go");
}

TEST(a_lack_of_room_for_threads_is_explained)
{
	struct child *child = start_stopped("waking births 50 1");
	struct child *recorder = start_recorder(text("sysprof record --wall -p %d", child->pid));
	struct bpf_map_info info;
	int waiters = open_map(recorder->pid, "waiters", &info);

	for (uint32_t id = MAX_TASK_ID; !bpf_map_update_elem(waiters, &id, &(struct waiter){ 0 }, BPF_ANY);)
		id++;
	complete(child);
	succeed(recorder);
	assert_matches(full_report(), "no\\s+room\\s+to\\s+follow");
	assert_int_equal(json_count(read_json("info"), "lost"), 0);
}

LIVE_TESTS(CASE(a_lack_of_room_for_threads_is_explained), CASE(only_wall_follows_the_scheduler),
	   CASE(threads_that_end_or_exec_leave_no_record),
	   CASE(a_walker_is_loaded_when_its_runtime_first_runs),
	   CASE(a_running_interpreter_s_walker_is_ready_before_its_first_tick),
	   CASE(a_name_alone_loads_no_walker), CASE(no_walker_is_loaded_for_frame_pointers),
	   CASE(a_nested_sample_is_counted_and_changes_nothing))
