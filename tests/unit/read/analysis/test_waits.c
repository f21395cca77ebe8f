#include "read/analysis/waits.h"
#include "unit/support/scene.h"

#define FUTEX "k:do_syscall_64;k:__x64_sys_futex;k:do_futex;k:futex_wait;k:futex_wait_queue_me;k:schedule"
#define EPOLL "c:epoll_wait;k:__x64_sys_epoll_wait;k:do_epoll_wait;k:schedule_hrtimeout_range;k:schedule"
#define POLL "c:poll;k:__x64_sys_poll;k:do_sys_poll;k:poll_schedule_timeout.constprop.0;k:schedule"
#define CONDITION "c:pthread_cond_wait;" FUTEX
#define PYTHON_LOCK "/usr/bin/python3.11!PyThread_acquire_lock_timed;c:sem_wait;" FUTEX
#define STANDARD "/usr/lib/python3.11/"
#define JAVA_PARK                                                                                            \
	"[java]!java.util.concurrent.locks.LockSupport.park;[java]!jdk.internal.misc.Unsafe.park;"           \
	"/jdk/libjvm.so!Unsafe_Park;" CONDITION

static struct wait describe(struct scene *scene, struct symbol_index **symbols, const char *frames)
{
	struct tally_entry entry = { .stack = scene_stack(scene, frames), .state = STATE_SLEEPING };

	*symbols = symbol_index_create(scene->profile, (struct naming){ 0 });

	g_autoptr(Waits) waits = waits_create(scene->profile, *symbols);

	return waits_describe(waits, &entry);
}

/* @expected is the kind, and then "!" for a wait for work, or "?" for one that may be. */
static void assert_wait(const char *frames, const char *expected)
{
	g_autoptr(Scene) scene = scene_create_wall();
	g_autoptr(SymbolIndex) symbols = NULL;
	struct wait wait = describe(scene, &symbols, frames);
	g_autofree char *found =
		g_strconcat(wait_kind_name(wait.kind), (const char *[]){ "", "?", "!" }[wait.purpose], NULL);

	if (!g_str_equal(found, expected))
		fail_msg("%s is %s, not %s", frames, found, expected);
}

static void kernel_frames_give_the_kind(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		/* Linux 5.10, 6.1 and 6.18, and arm64. A sleeper's stack lacks the scheduler's frames. */
		{ FUTEX, "futex" },
		{ "k:__x64_sys_futex;k:futex_wait;k:__futex_wait;k:futex_do_wait", "futex" },
		{ "k:el0_svc;k:invoke_syscall.constprop.0;k:__arm64_sys_futex;k:__switch_to", "futex" },
		{ "k:__do_sys_flock;k:locks_lock_inode_wait", "lock" },
		{ "k:ksys_read;k:vfs_read;k:sock_read_iter;k:tcp_recvmsg;k:sk_wait_data;k:wait_woken",
		  "socket" },
		{ "k:__arm64_sys_recvfrom;k:__sys_recvfrom;k:unix_stream_read_generic", "socket" },
		{ "k:__sys_accept4;k:unix_accept;k:__skb_wait_for_more_packets", "socket!" },
		{ "k:ksys_read;k:vfs_read;k:pipe_read", "pipe" },
		{ "k:ksys_write;k:vfs_write;k:anon_pipe_write", "pipe" },
		{ "k:__x64_sys_fsync;k:ext4_sync_file;k:jbd2_log_wait_commit", "file" },
		{ "k:vfs_read;k:filemap_read;k:folio_wait_bit_common;k:io_schedule", "file" },
		{ "k:exc_page_fault;k:handle_mm_fault;k:filemap_fault;k:wait_on_page_bit_common",
		  "page fault" },
		{ "k:el0_da;k:do_mem_abort;k:do_page_fault;k:down_read", "page fault" },
		{ "k:__x64_sys_clock_nanosleep;k:common_nsleep;k:hrtimer_nanosleep", "sleep" },
		{ POLL, "poll?" },
		{ EPOLL, "poll!" },
		{ "k:__do_sys_wait4;k:kernel_wait4;k:do_wait", "child" },
		{ "k:__x64_sys_pause", "signal!" },
		{ "k:vfs_read;k:tty_read;k:n_tty_read", "terminal!" },
		{ "k:arch_do_signal_or_restart;k:get_signal;k:do_signal_stop", "stopped" },
		{ "k:__vm_munmap;k:down_write_killable", "memory" },
		{ "k:__x64_sys_ioctl;k:schedule", "other" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *frames = g_strconcat("main;handle;step;", cases[i][0], NULL);

		assert_wait(frames, cases[i][1]);
	}
	assert_wait("k:ret_from_fork;k:kthread;k:worker_thread;k:schedule", "other!");
}

static void native_pools_are_told_from_stuck_threads(G_GNUC_UNUSED void **state)
{
	assert_wait("c:start_thread;worker;c:pthread_mutex_lock;" FUTEX, "lock");
	assert_wait("c:start_thread;worker;" CONDITION, "condition?");
	assert_wait("c:start_thread;worker;await_reply;" CONDITION, "condition");
	assert_wait("c:start_thread;worker;handle;step;" CONDITION, "condition");
	assert_wait("c:start_thread;worker;c:sem_wait;" FUTEX, "futex?");
	assert_wait("c:start_thread;worker;handle;step;c:sem_wait;" FUTEX, "futex");
	assert_wait("main;query;LWLockAcquire;PGSemaphoreLock;c:sem_wait;" FUTEX, "lock");
	assert_wait("main;c:pthread_join;" FUTEX, "join!");
	assert_wait("c:start_thread;client;/usr/lib/libpq.so.5!PQexec;" POLL, "poll");
	assert_wait("main;serve;handle;ask;" POLL, "poll");
	assert_wait("/app.js!thumbnail;/bin/node!node::SyncProcessRunner::Spawn;" EPOLL, "child");
	assert_wait("c:start_thread;worker;/usr/lib/libglib.so!g_cond_wait;c:syscall;" FUTEX, "condition?");
	assert_wait("worker;std::sync::mpsc::Receiver<T>::recv;std::thread::park;" FUTEX, "condition?");
	/* A function that holds a lock and sleeps is not waiting for one. */
	assert_wait("main;serve;hold_lock;k:do_nanosleep", "sleep");
}

static void python_waits_are_told_by_the_standard_library(G_GNUC_UNUSED void **state)
{
	assert_wait("/app.py!work;" PYTHON_LOCK, "lock");
	assert_wait("/app.py!work;/usr/bin/python3.11!take_gil;" CONDITION, "lock");
	assert_wait("/app.py!work;/usr/bin/python3.11!?;" CONDITION, "lock");
	assert_wait("/app.py!work;" STANDARD "queue.py!Queue.get;" STANDARD
		    "threading.py!Condition.wait;" PYTHON_LOCK,
		    "condition!");
	assert_wait("/app.py!work;" STANDARD "_base.py!result;" STANDARD "threading.py!wait;" PYTHON_LOCK,
		    "condition");
	assert_wait("/app.py!get_connection;" STANDARD "queue.py!get;" PYTHON_LOCK, "condition");
	assert_wait("/app.py!fetch;" STANDARD "socket.py!readinto;/usr/bin/python3.11!?;" POLL, "socket");
	assert_wait("/app.py!main;" STANDARD "socketserver.py!serve_forever;" POLL, "poll!");
}

static void java_waits_are_told_by_the_standard_library(G_GNUC_UNUSED void **state)
{
	assert_wait("[java]!Shop.buy;/jdk/libjvm.so!?;" CONDITION, "lock");
	assert_wait("[java]!Shop.buy;[java]!java.util.concurrent.locks.ReentrantLock.lock;" JAVA_PARK,
		    "lock");
	assert_wait("[java]!java.util.concurrent.LinkedBlockingQueue.take;"
		    "[java]!java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject."
		    "await;" JAVA_PARK,
		    "condition!");
	assert_wait("[java]!Shop.buy;[java]!java.util.concurrent.CompletableFuture.get;" JAVA_PARK,
		    "condition");
	assert_wait("[java]!Shop.buy;[java]!java.lang.Thread.sleep;/jdk/libjvm.so!?;" CONDITION, "sleep?");
	assert_wait("[java]!Shop.buy;[java]!sun.nio.ch.NioSocketImpl.park;" POLL, "socket");
	assert_wait("[java]!call_stub;[java]!java.lang.ref.Reference.waitForReferencePendingList;/jdk/"
		    "libjvm.so!JVM_WaitForReferencePendingList;/jdk/libjvm.so!?;" CONDITION,
		    "condition!");
	assert_wait("c:start_thread;/jdk/libjvm.so!WorkerThread::run;c:sem_wait;" FUTEX, "condition!");
}

static void assert_place(const char *frames, const char *expected)
{
	g_autoptr(Scene) scene = scene_create_wall();
	g_autoptr(SymbolIndex) symbols = NULL;
	struct place place = describe(scene, &symbols, frames).place;
	g_autoptr(GString) found = g_string_new(NULL);

	for (size_t i = PLACE_DEPTH; i--;) {
		if (place.functions[i])
			g_string_append_printf(found, "%s;",
					       symbol_index_symbol(symbols, place.functions[i]).name);
	}
	g_string_append(found, place.call ? symbol_index_symbol(symbols, place.call).name : "");
	assert_string_equal(found->str, expected);
}

#define POSTGRES_LOCK                                                                                        \
	"main;PostgresMain;ExecUpdate;heap_update;XactLockTableWait;LockAcquireExtended;?;ProcSleep;"        \
	"WaitLatch;" EPOLL

static void a_place_is_in_the_programs_own_code(G_GNUC_UNUSED void **state)
{
	assert_place("main;a;b;b;c;c:pthread_mutex_lock;" FUTEX, "a;b;c;pthread_mutex_lock");
	/* A static program has libc's functions in its own file. */
	assert_place("main;a;usleep;nanosleep;clock_nanosleep;k:do_nanosleep", "main;a;usleep");
	assert_place("main;a;pthread_mutex_lock;__lll_lock_wait;" FUTEX, "main;a;pthread_mutex_lock");
	assert_place("/app.py!main;/usr/bin/python3.11!PyObject_Call;/app.py!work;" PYTHON_LOCK,
		     "main;work;");
	assert_place(
		"[java]!com.shop.Orders.find;[java]!org.pg.Statement.run;[java]!org.pg.Stream.fill;" POLL,
		"com.shop.Orders.find;org.pg.Stream.fill;");
	assert_place("k:ret_from_fork;k:kthread;k:kjournald2;k:schedule", "kjournald2;");
	assert_place("k:kthread;k:worker_thread;k:process_one_work;k:wb_workfn;k:schedule", "wb_workfn;");
	assert_place("k:entry_SYSCALL_64;k:do_exit;k:try_to_wake_up", "");
	assert_place("runtime.mstart;runtime.sysmon;runtime.notetsleep;runtime.futex;" FUTEX,
		     "runtime.sysmon;");
	assert_wait(POSTGRES_LOCK, "lock");
	assert_place(POSTGRES_LOCK, "ExecUpdate;heap_update;XactLockTableWait;");
}

static void a_thread_is_idle_only_if_it_is_never_stuck(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id threads[5] = { scene->next.thread };

	for (uint32_t i = 0; i < G_N_ELEMENTS(threads); i++) {
		threads[i] = i ? scene_thread(scene, "worker", 100 + i) : threads[0];
		scene_wait(scene, i ? "worker;" CONDITION : "main;" EPOLL, 100000, STATE_SLEEPING, 0);
		if (i == 2)
			scene_wait(scene, "worker;c:pthread_mutex_lock;" FUTEX, 20, STATE_SLEEPING, 0);
		else
			scene_wait(scene, "worker;job", i == 3 ? 5000 : 100, STATE_RUNNING, 0);
	}
	/* Its stack may be deeper than it looks. */
	scene->next.stop = STOP_NO_RULE;
	scene_wait(scene, "worker;" CONDITION, 100000, STATE_SLEEPING, 0);

	g_autoptr(SymbolIndex) symbols = symbol_index_create(scene->profile, (struct naming){ 0 });
	g_autoptr(Waits) waits = waits_create(scene->profile, symbols);
	g_autofree bool *idle = waits_find_idle_threads(waits, scene->tally);

	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
		assert_int_equal(idle[threads[i]], i == 1);
}

static void a_runtimes_thread_stays_idle_on_a_busy_machine(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id service = scene_thread(scene, "G1 Service", 101);

	scene_wait(scene, "/jdk/libjvm.so!Monitor::wait;" CONDITION, 900, STATE_SLEEPING, 0);
	scene_wait(scene, "/jdk/libjvm.so!Monitor::wait;" CONDITION, 100, STATE_RUNNABLE, 0);

	profile_id worker = scene_thread(scene, "worker", 102);

	scene_wait(scene, "worker;" CONDITION, 900, STATE_SLEEPING, 0);
	scene_wait(scene, "worker;" CONDITION, 100, STATE_RUNNABLE, 0);

	g_autoptr(SymbolIndex) symbols = symbol_index_create(scene->profile, (struct naming){ 0 });
	g_autoptr(Waits) waits = waits_create(scene->profile, symbols);
	g_autofree bool *idle = waits_find_idle_threads(waits, scene->tally);

	assert_true(idle[service]);
	assert_false(idle[worker]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernel_frames_give_the_kind),
		cmocka_unit_test(native_pools_are_told_from_stuck_threads),
		cmocka_unit_test(python_waits_are_told_by_the_standard_library),
		cmocka_unit_test(java_waits_are_told_by_the_standard_library),
		cmocka_unit_test(a_place_is_in_the_programs_own_code),
		cmocka_unit_test(a_thread_is_idle_only_if_it_is_never_stuck),
		cmocka_unit_test(a_runtimes_thread_stays_idle_on_a_busy_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
