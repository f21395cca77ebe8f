#include "read/analysis/wall/signs.h"

#include <fnmatch.h>

/* Patterns are separated by spaces, and may hold the wildcards * and ?. */
struct rule {
	const char *patterns;
	struct sign sign;
};

/*
 * The innermost frame with a rule decides. Kernels inline and rename these functions, and a sleeping thread's
 * stack lacks the scheduler's own, so each kind has its system calls as well as the functions that block.
 */
static const struct rule kernel_rules[] = {
	{ "handle_mm_fault do_user_addr_fault *exc_page_fault do_page_fault do_mem_abort "
	  "do_translation_fault "
	  "handle_userfault",
	  { WAIT_PAGE_FAULT, SIGN_FINAL } },
	{ "futex_lock_pi", { WAIT_LOCK, 0 } },
	{ "futex_wait* __futex_wait futex_do_wait do_futex sys_futex*", { WAIT_FUTEX, SIGN_FUTEX } },
	{ "*locks_lock_inode_wait do_lock_file_wait fcntl_setlk* sys_flock *do_semtimedop sys_sem*op*",
	  { WAIT_LOCK, 0 } },
	{ "ep_poll do_epoll_*wait sys_epoll_*wait* io_cqring_wait*", { WAIT_POLL, SIGN_EVENT_LOOP } },
	{ "poll_schedule_timeout do_poll do_sys_poll do_restart_poll do_select core_sys_select do_pselect "
	  "kern_select sys_poll sys_ppoll* sys_select sys_pselect6*",
	  { WAIT_POLL, SIGN_POLL } },
	{ "eventfd_read inotify_read fanotify_read devkmsg_read do_syslog", { WAIT_POLL, SIGN_FOR_WORK } },
	{ "do_nanosleep hrtimer_nanosleep* common_nsleep* timerfd_read* sys_*nanosleep*", { WAIT_SLEEP, 0 } },
	{ "inet_csk_accept inet_accept unix_accept do_accept sys_accept*", { WAIT_SOCKET, SIGN_FOR_WORK } },
	/* A UNIX socket's accept() blocks where a datagram's recv() does, so that function has no rule. */
	{ "sk_wait_data sk_stream_wait_* tcp_recvmsg* tcp_sendmsg* udp*_recvmsg inet*_recvmsg inet*_sendmsg "
	  "*inet_stream_connect unix_stream_* *unix_dgram_* unix_wait_for_peer sock_alloc_send_pskb "
	  "*sock_recvmsg *sock_sendmsg sock_read_iter sock_write_iter sys_recv* sys_sendto sys_send*msg "
	  "sys_connect*",
	  { WAIT_SOCKET, 0 } },
	{ "*pipe_read *pipe_write pipe_wait* fifo_open do_msgrcv do_msgsnd do_mq_timed*", { WAIT_PIPE, 0 } },
	{ "n_tty_read tty_read", { WAIT_TERMINAL, SIGN_FOR_WORK } },
	{ "n_tty_write *tty_write", { WAIT_TERMINAL, 0 } },
	{ "do_wait kernel_wait4 kernel_waitid sys_wait* wait_for_vfork_done kernel_clone sys_vfork",
	  { WAIT_CHILD, 0 } },
	{ "do_sigtimedwait sigsuspend signalfd_read* sys_pause sys_rt_sigsuspend sys_rt_sigtimedwait*",
	  { WAIT_SIGNAL, SIGN_FOR_WORK } },
	{ "do_signal_stop ptrace_stop do_jobctl_trap do_freezer_trap __refrigerator get_signal",
	  { WAIT_STOPPED, 0 } },
	{ "try_to_free_*pages *mem_cgroup_handle_over_high vm_mmap_pgoff __vm_munmap do_mprotect_pkey "
	  "do_madvise sys_brk sys_mremap",
	  { WAIT_MEMORY, 0 } },
	{ "io_schedule* *_wait_bit* wait_on_page_* balance_dirty_pages* request_wait_answer read_events "
	  "vfs_* ksys_read ksys_write do_fsync do_filp_open do_sys_openat2 filename_lookup iterate_dir "
	  "do_unlinkat do_renameat2 ksys_sync sys_f*sync sys_sync* sys_msync sys_pread* sys_pwrite* "
	  "sys_readv "
	  "sys_writev",
	  { WAIT_FILE, 0 } },
};

/* The outermost frame with a rule decides, unless one further in is final. */
static const struct rule futex_rules[] = {
	{ "*pthread_mutex_*lock* *lll_lock_wait* *pthread_rwlock_* take_gil PyEval_RestoreThread "
	  "PyEval_AcquireThread ObjectMonitor::enter* ObjectSynchronizer::enter* *monitorenter* "
	  "*complete_monitor_locking* java.util.concurrent.locks.*Lock.*lock* "
	  "java.util.concurrent.locks.*Lock.*Lock* java.util.concurrent.Semaphore.* *Mutex#lock "
	  "*Mutex#synchronize rb_mutex_lock *utex::lock* *RwLock::*contended* *RwLock::lock_* runtime.lock*",
	  { WAIT_LOCK, SIGN_FINAL } },
	{ "*pthread_join* *pthread_clockjoin* java.lang.Thread.join Thread#join",
	  { WAIT_JOIN, SIGN_FOR_WORK } },
	{ "java.lang.Thread.sleep* JVM_Sleep* Kernel#sleep", { WAIT_SLEEP, 0 } },
	{ "java.util.concurrent.*Queue.take java.util.concurrent.*Queue.poll "
	  "java.util.concurrent.ThreadPoolExecutor.getTask java.util.concurrent.ForkJoinPool.awaitWork "
	  "java.lang.ref.*Queue.remove* *aitForReferencePendingList "
	  "java.util.TimerThread.mainLoop *Queue#pop runtime.notesleep runtime.notetsleep* "
	  "g_async_queue_*pop* "
	  "tokio::runtime::*park* rayon_core::sleep::* gomp_thread_start blas_thread_server",
	  { WAIT_CONDITION, SIGN_FOR_WORK } },
	{ "*pthread_cond_*wait* *pthread_barrier_wait std::condition_variable::* *Condvar::wait* "
	  "uv_cond_*wait g_cond_wait* std::thread::park* *Parker::park* std::sync::mp?c::*recv* "
	  "crossbeam_channel::*recv* *futex_unsigned_base::_M_futex_wait* absl::*CondVar::Wait* "
	  "java.lang.Object.wait* java.util.concurrent.*.await* java.util.concurrent.*Future*.get "
	  "java.util.concurrent.locks.LockSupport.park* *ConditionVariable#wait",
	  { WAIT_CONDITION, 0 } },
};

/* Python builds all its waits on locks. Before 3.11, the name of a method lacks its class. */
static const struct {
	const char *script;
	struct rule rule;
} python_rules[] = {
	{ "threading.py", { "*acquire", { WAIT_LOCK, SIGN_FINAL } } },
	{ "threading.py", { "*join _shutdown", { WAIT_JOIN, SIGN_FOR_WORK } } },
	{ "threading.py", { "*wait", { WAIT_CONDITION, 0 } } },
	{ "queue.py", { "*get", { WAIT_CONDITION, SIGN_FOR_WORK } } },
	{ "thread.py", { "_worker", { WAIT_CONDITION, SIGN_FOR_WORK } } },
	{ "pool.py", { "worker _handle_*", { WAIT_CONDITION, SIGN_FOR_WORK } } },
};

/* A name may hold any bytes, and GLib's patterns would need valid UTF-8. */
static bool matches(const char *patterns, const char *name)
{
	g_auto(GStrv) each = g_strsplit(patterns, " ", 0);

	for (char **pattern = each; *pattern; pattern++) {
		if (!fnmatch(*pattern, name, 0))
			return true;
	}
	return false;
}

static struct sign find_sign(const struct rule *rules, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (matches(rules[i].patterns, name))
			return rules[i].sign;
	}
	return (struct sign){ 0 };
}

struct sign sign_of_kernel_function(const char *name)
{
	/* A system call may be __x64_sys_NAME or __arm64_sys_NAME, and any function NAME.isra.0. */
	const char *call = g_str_has_prefix(name, "__") ? strstr(name, "_sys_") : NULL;
	const char *start = call ? call + 1 : name;
	g_autofree char *plain = g_strndup(start, strcspn(start, "."));

	return find_sign(kernel_rules, G_N_ELEMENTS(kernel_rules), plain);
}

/* Appends the words of @name in lower case, each with a space after it: "WaitOnLock" has three. */
static void append_words(GString *words, const char *name)
{
	for (const char *at = name; *at; at++) {
		if (!g_ascii_isalpha(*at))
			continue;
		g_string_append_c(words, g_ascii_tolower(*at));
		if (!g_ascii_isalpha(at[1]) ||
		    (g_ascii_isupper(at[1]) && (g_ascii_islower(*at) || g_ascii_islower(at[2]))))
			g_string_append_c(words, ' ');
	}
}

/* @words starts with a space. */
static bool has_any(const GString *words, const char *wanted)
{
	g_auto(GStrv) each = g_strsplit(wanted, " ", 0);

	for (char **word = each; *word; word++) {
		g_autofree char *whole = g_strconcat(" ", *word, " ", NULL);

		if (strstr(words->str, whole))
			return true;
	}
	return false;
}

static uint16_t flags_of_words(const char *name, const char *library)
{
	g_autoptr(GString) words = g_string_new(" ");

	append_words(words, name);
	if (g_str_equal(library, "socket.py") || g_str_equal(library, "ssl.py"))
		append_words(words, library);
	return (has_any(words, "lock mutex") && has_any(words, "acquire wait slow") ? SIGN_TAKES_LOCK : 0) |
	       (has_any(words, "recv sock sockop socket ssl tls connect curl") ? SIGN_SOCKET : 0) |
	       (has_any(words, "sleep") ? SIGN_SLEEP : 0) |
	       (has_any(words,
			"reply response result future conn connection borrow checkout acquire query rpc "
			"fetch put push send latch barrier")
			? SIGN_REPLY
			: 0) |
	       (has_any(words, "loop serve idle") ? SIGN_SERVES : 0) |
	       (has_any(words, "accept") ? SIGN_ACCEPTS : 0);
}

struct sign sign_of_user_function(const char *name, const char *library)
{
	struct sign sign = find_sign(futex_rules, G_N_ELEMENTS(futex_rules), name);

	for (size_t i = 0; !sign.kind && i < G_N_ELEMENTS(python_rules); i++) {
		if (g_str_equal(library, python_rules[i].script))
			sign = find_sign(&python_rules[i].rule, 1, name);
	}
	sign.flags |= flags_of_words(name, library);
	if (g_str_equal(library, "subprocess.py") || matches("spawnSync node::SyncProcessRunner::*", name))
		sign.flags |= SIGN_RUNS_CHILD;
	return sign;
}

bool is_go_primitive(const char *name)
{
	return strchr(name, '.') &&
	       matches("runtime.futex* runtime.note* runtime.mPark runtime.usleep* runtime.epollwait* "
		       "runtime/internal/syscall* internal/runtime/syscall* syscall.*yscall*",
		       name);
}
