/* The reading commands on wall-clock profiles. */
#include "cli/cli.h"
#include "unit/support/commands.h"

#define FUTEX "k:__x64_sys_futex;k:futex_wait;k:schedule"
#define LOCK "main;handle;update;c:pthread_mutex_lock;" FUTEX
#define SOCKET "main;handle;ask;c:recv;k:__x64_sys_recvfrom;k:sk_wait_data;k:schedule"
#define IDLE "c:start_thread;worker;c:pthread_cond_wait;" FUTEX

/* In 10 s, the main thread waits for a lock that "indexer" holds, and for a socket. A pool is idle. */
static struct scene *shop(unsigned int lock_ticks)
{
	struct scene *scene = scene_create_wall();
	profile_id main_thread = scene->next.thread, indexer = scene_thread(scene, "indexer", 101);
	profile_id holder =
		scene_waker(scene, WAKER_THREAD, indexer, "rebuild;c:pthread_mutex_unlock;k:futex_wake");

	scene_wait(scene, "c:start_thread;rebuild", 900, STATE_RUNNING, 0);
	scene_wait(scene, "c:start_thread;rebuild", 100, STATE_RUNNABLE, 0);
	for (uint32_t i = 0; i < 40; i++) {
		g_autofree char *name = g_strdup_printf("pool-%u", i);

		scene->next.time_ns = 0;
		scene_thread(scene, name, 200 + i);
		scene_wait(scene, IDLE, 1000, STATE_SLEEPING, scene_waker(scene, WAKER_NOT_YET, 0, NULL));
	}
	scene->next.thread = main_thread;
	scene->next.time_ns = 0;
	scene_wait(scene, LOCK, lock_ticks, STATE_SLEEPING, holder);
	scene_wait(scene, SOCKET, 950 - lock_ticks, STATE_SLEEPING,
		   scene_waker(scene, WAKER_NETWORK, 0, NULL));
	scene_wait(scene, "main;save;k:do_fsync;k:schedule", 20, STATE_UNINTERRUPTIBLE,
		   scene_waker(scene, WAKER_DISK, 0, NULL));
	scene_wait(scene, "main;handle;parse", 30, STATE_RUNNING, 0);
	return scene;
}

static int enter_folder(void **state)
{
	g_autoptr(Scene) slow = shop(620);
	g_autoptr(Scene) fast = shop(100);
	g_autoptr(Scene) cpu = scene_create();

	if (commands_enter_folder(state))
		return -1;
	scene_postpone(fast);
	scene_postpone(cpu);
	scene_postpone(cpu);
	scene_ticks(cpu, "main;handle;parse", 30);
	save(slow, DEFAULT_RECORDING);
	save(fast, "fast");
	save(cpu, "cpu");
	return 0;
}

static void ticks_are_summed_and_chosen_by_state(G_GNUC_UNUSED void **state)
{
	succeeds("report --by state --format csv");
	assert_string_equal(out, "name,library,self,total,self_percent,total_percent\n"
				 "\"sleeping\",\"\",40950,40950,97.5,97.5\n"
				 "\"running\",\"\",930,930,2.21,2.21\n"
				 "\"runnable\",\"\",100,100,0.24,0.24\n"
				 "\"uninterruptible\",\"\",20,20,0.05,0.05\n");
	counts("--state waiting", 41070);
	counts("--state runnable --state uninterruptible", 120);
	counts("--state running,runnable --comm indexer", 1000);
	counts("--state uninterruptible fast " DEFAULT_RECORDING, 40);
	succeeds("export --format folded --state uninterruptible");
	assert_string_equal(out, "app;main;save;do_fsync_[k];schedule_[k] 20\n");
}

static void only_the_wall_clock_has_states(G_GNUC_UNUSED void **state)
{
	fails("report --state asleep", EXIT_USAGE, "uninterruptible");
	fails("report --state=", EXIT_USAGE, "uninterruptible");
	fails("report --by waker --event cpu-clock", EXIT_USAGE, "leave out --event");
	fails("report --by state cpu", EXIT_FAILURE, "Record with --wall");
	fails("info --state waiting cpu", EXIT_FAILURE, "Record with --wall");
	counts("--state running cpu " DEFAULT_RECORDING, 930);
}

static void a_waker_is_a_function_of_a_thread_or_an_interrupt(G_GNUC_UNUSED void **state)
{
	succeeds("report --by waker");
	assert_contains(out, " 620    1.5%  rebuild in app/indexer (101)\n");
	assert_contains(out, " 330    0.8%  [network]\n");
	succeeds("report --by waker --format csv");
	assert_contains(out, ",kind,function,thread,threads,tid\n");
	assert_contains(
		out, "\n\"rebuild in "
		     "app/indexer\",\"\",620,620,1.48,1.48,\"thread\",\"rebuild\",\"app/indexer\",1,101\n");
	assert_contains(out, "\n\"[disk]\",\"\",20,20,0.05,0.05,\"disk\",,,,\n");
	succeeds("merge -o both fast " DEFAULT_RECORDING);

	g_autoptr(json_t) merged = json_from("report --by waker --focus update --format json both");
	json_t *row = json_array_get(json_object_get(merged, "rows"), 0);

	assert_string_equal(json_string_value(json_object_get(row, "function")), "rebuild");
	assert_int_equal(json_integer_value(json_object_get(row, "self")), 720);
}

static void a_diff_names_the_function_that_waits_longer(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) diff = json_from("diff --format json fast " DEFAULT_RECORDING);
	json_t *row = json_array_get(json_object_get(diff, "rows"), 0);

	assert_string_equal(json_string_value(json_object_get(row, "name")), "update");
	succeeds("diff fast " DEFAULT_RECORDING);
	assert_contains(out, "Change in wall-clock time a second");
	succeeds("diff --total --top 0 fast " DEFAULT_RECORDING);
	assert_contains(out, "pthread_mutex_lock");
	fails("diff cpu fast", EXIT_FAILURE, "do not compare");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ticks_are_summed_and_chosen_by_state),
		cmocka_unit_test(only_the_wall_clock_has_states),
		cmocka_unit_test(a_waker_is_a_function_of_a_thread_or_an_interrupt),
		cmocka_unit_test(a_diff_names_the_function_that_waits_longer),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
