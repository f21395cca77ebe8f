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

static void the_first_screen_puts_the_stuck_thread_before_the_idle_pool(G_GNUC_UNUSED void **state)
{
	succeeds("report");
	assert_contains(out, "Chief wait:  lock, for 6.20 s in app (100)\n"
			     "  at  main > handle > update > pthread_mutex_lock\n"
			     "  woken by  rebuild in app/indexer (101)\n");
	assert_contains(
		out,
		"  app (100): 10.00 s\n"
		"    6.20 s   62.0%  lock        main > handle > update > pthread_mutex_lock  rebuild in "
		"app/indexer (101)\n"
		"    3.30 s   33.0%  socket      main > handle > ask > recv                   [network]\n"
		"  300.0 ms    3.0%  running     parse 100%\n"
		"  200.0 ms    2.0%  file        main > save                                  [disk]\n");
	assert_contains(out, "\n  40 threads only waited for work (400.00 s): app/pool-* x40\n");
	assert_contains(out, "running 2.2%, runnable 0.2%, sleeping 97.5%, uninterruptible 0.0%");
	succeeds("report fast " DEFAULT_RECORDING);
	assert_contains(out, "Chief wait:  lock, for 7.20 s in app\n");
	succeeds("report --no-native");
	assert_contains(out, "Ticks per symbol:");
	succeeds("annotate");
	assert_true(g_str_has_prefix(out, "update in app, with its calls: 620 ticks"));
	succeeds("info");
	assert_contains(out, "\nStates:\n  running                930 (2.2% of ticks)\n");
}

static void a_lock_holder_that_only_sleeps_is_not_idle(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id main_thread = scene->next.thread, holder = scene_thread(scene, "holder", 101);

	scene_wait(scene, "c:start_thread;nap;k:hrtimer_nanosleep", 1000, STATE_SLEEPING, 0);
	scene->next.thread = main_thread;
	scene->next.time_ns = 0;
	scene_wait(scene, LOCK, 1000, STATE_SLEEPING, scene_waker(scene, WAKER_THREAD, holder, NULL));
	save(scene, "holder");
	succeeds("report holder");
	assert_contains(out, "  app/holder (101): 10.00 s\n   10.00 s  100.0%  sleep       nap ");
}

/* As in any C program that names no thread. Each waker is of one name and has no stack, as when it is no
 * target. */
static void brief_namesakes_do_not_dilute_a_thread_or_its_waker(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id main_thread = scene->next.thread, other = scene_thread(scene, "app", 101);

	scene_wait(scene, "c:start_thread;rebuild", 1000, STATE_RUNNING, 0);
	for (uint32_t i = 0; i < 10; i++) {
		profile_id brief = scene_thread(scene, "app", 200 + i);

		scene->next.time_ns = 0;
		scene_wait(scene, "c:start_thread;job", 10, STATE_RUNNING, 0);
		scene->next.thread = main_thread;
		scene_wait(scene, SOCKET, 38, STATE_SLEEPING, scene_waker(scene, WAKER_THREAD, brief, NULL));
	}
	scene_wait(scene, LOCK, 620, STATE_SLEEPING, scene_waker(scene, WAKER_THREAD, other, NULL));
	save(scene, "namesakes");
	succeeds("report namesakes");
	assert_contains(out, "62.0%  lock        main > handle > update > pthread_mutex_lock  app (101)\n");
	assert_contains(out, "38.0%  socket      main > handle > ask > recv                   app x10\n");
}

static void a_wrappers_wait_for_its_child_is_not_the_chief(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id child = scene->next.thread;

	scene_wait(scene, SOCKET, 300, STATE_SLEEPING, 0);
	scene_wait(scene, "main;parse", 700, STATE_RUNNING, 0);
	scene_switch(scene, "sh", 99);
	scene->next.time_ns = 0;
	scene_wait(scene, "main;c:wait4;k:do_wait", 1000, STATE_SLEEPING,
		   scene_waker(scene, WAKER_THREAD, child, NULL));
	save(scene, "wrapped");
	succeeds("report wrapped");
	assert_contains(out, "Chief wait:  socket, for 3.00 s in app (100)\n");
	succeeds("report wrapped --comm sh");
	assert_contains(out, "Chief wait:  child, ");
}

static void a_dormant_daemon_is_not_a_machines_chief_wait(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();

	((struct profile_run *)profile_run(scene->profile, scene->run))->target =
		scene_string(scene, "the whole machine");
	scene_wait(scene, SOCKET, 300, STATE_SLEEPING, scene_waker(scene, WAKER_NETWORK, 0, NULL));
	scene_switch(scene, "logger", 99);
	scene->next.time_ns = 0;
	scene_wait(scene, "main;c:read;k:pipe_read", 1000, STATE_SLEEPING,
		   scene_waker(scene, WAKER_NOT_YET, 0, NULL));
	save(scene, "machine");
	succeeds("report machine");
	assert_contains(out, "Chief wait:  socket, for 3.00 s in app (100)\n");
	succeeds("report machine --comm logger");
	assert_contains(out, "Chief wait:  pipe, ");
}

static void one_tick_is_no_chief_wait(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();

	scene_wait(scene, "main;parse", 2, STATE_RUNNING, 0);
	scene_wait(scene, "main;parse", 1, STATE_RUNNABLE, 0);
	save(scene, "brief");
	succeeds("report brief");
	assert_contains(out, "runnable");
	assert_lacks(out, "Chief wait");
}

static void many_threads_and_long_names_fit_the_screen(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();

	for (uint32_t i = 0; i < 200; i++) {
		g_autofree char *letters = g_strnfill(1 + i, 'a' + i % 26);
		g_autofree char *name = g_strconcat("\033[2J\xe6\x97\xa5\n", letters, NULL);
		g_autofree char *frames = g_strdup_printf("main;a%1$s;b%1$s;c%1$s;" FUTEX, name);
		profile_id thread = scene_thread(scene, name, 1000000 + i);

		scene->next.time_ns = 0;
		scene_wait(scene, frames, 500 + i, STATE_SLEEPING,
			   scene_waker(scene, WAKER_THREAD, thread, frames));
		scene_wait(scene, frames, 100, STATE_SLEEPING, 0);
		scene_wait(scene, frames, 200, i % STATE_COUNT, 0);
	}
	save(scene, "many");
	succeeds("report many");
	assert_lacks(out, "\033");
	assert_contains(out, " more rows, with ");

	g_auto(GStrv) lines = g_strsplit(out, "\n", 0);

	assert_in_range(g_strv_length(lines) - 1, 40, 46);
	for (char **line = lines; *line; line++)
		assert_in_range(text_width(*line), 0, 120);
	succeeds("report many --top 0");
	assert_lacks(out, " more rows, with ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ticks_are_summed_and_chosen_by_state),
		cmocka_unit_test(only_the_wall_clock_has_states),
		cmocka_unit_test(a_waker_is_a_function_of_a_thread_or_an_interrupt),
		cmocka_unit_test(a_diff_names_the_function_that_waits_longer),
		cmocka_unit_test(the_first_screen_puts_the_stuck_thread_before_the_idle_pool),
		cmocka_unit_test(a_lock_holder_that_only_sleeps_is_not_idle),
		cmocka_unit_test(brief_namesakes_do_not_dilute_a_thread_or_its_waker),
		cmocka_unit_test(a_wrappers_wait_for_its_child_is_not_the_chief),
		cmocka_unit_test(a_dormant_daemon_is_not_a_machines_chief_wait),
		cmocka_unit_test(one_tick_is_no_chief_wait),
		cmocka_unit_test(many_threads_and_long_names_fit_the_screen),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
