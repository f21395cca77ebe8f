#include "unit/support/windows.h"

#include "base/clock.h"
#include "profile/window_name.h"
#include "unit/support/commands.h"

struct scene *window_scene(struct window_facts facts)
{
	struct scene *window = scene_create();
	struct profile_run *run = (struct profile_run *)profile_run(window->profile, window->run);

	run->start_ns = facts.start_s * NS_PER_SECOND;
	run->duration_ns = (facts.seconds ?: 60) * NS_PER_SECOND;
	run->host = scene_string(window, facts.host ?: "alpha");
	run->kernel = scene_string(window, facts.kernel);
	run->target = scene_string(window, facts.target);
	run->labels = scene_string(window, facts.labels);
	run->agent = facts.agent;
	run->boot = facts.boot;
	run->boot_ns = facts.boot_s * NS_PER_SECOND;
	return window;
}

void window_switch(struct scene *window, struct task_facts task)
{
	struct profile_process process = { window->run,
					   task.pid,
					   task.serial,
					   scene_string(window, task.name),
					   task.start_s * NS_PER_SECOND,
					   .exec_id = task.exec_id };
	struct profile_cgroup cgroup = { .container = scene_string(window, task.container) };
	struct profile_thread thread = { profile_add_process(window->profile, &process), task.tid ?: task.pid,
					 process.name,
					 .cgroup = profile_add_cgroup(window->profile, &cgroup) };

	window->next.thread = profile_add_thread(window->profile, &thread);
}

char *window_save(const struct scene *window, const char *folder)
{
	const struct profile_run *run = profile_run(window->profile, window->run);
	g_autofree char *name =
		window_name(run->start_ns, run->duration_ns, profile_string(window->profile, run->host));
	char *path = g_build_filename(folder, name, NULL);

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	save(window, path);
	return path;
}

void window_save_tasks(const char *folder, struct window_facts facts, const struct task_facts *tasks)
{
	g_autoptr(Scene) window = window_scene(facts);

	for (; tasks->name; tasks++) {
		window_switch(window, *tasks);
		scene_ticks(window, "main;work", 1);
	}
	g_free(window_save(window, folder));
}

void windows_save_minutes(const char *folder, uint64_t start_s, unsigned int count)
{
	for (uint64_t i = 0; i < count; i++)
		window_save_tasks(
			folder, (struct window_facts){ .start_s = start_s + 60 * i, .agent = 1 },
			(struct task_facts[]){ { .name = "app", .pid = 100, .serial = 100 }, { 0 } });
}
