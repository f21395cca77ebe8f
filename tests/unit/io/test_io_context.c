/* Contexts: what they share, and what each has of its own. A stopped worker stands in for a hung mount. */
#include "unit/support/names_rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "io/file.h"

/* The PID of the one child of @parent, or 0. The shell that asks is left out. */
static pid_t child_of(pid_t parent)
{
	const char *all = shell(
		"grep -ls '^PPid:.%d$' /proc/[0-9]*/status | cut -d/ -f3 | grep -vx $$ || true", parent);

	assert_null(strchr(all, '\n'));
	return (pid_t)strtol(all, NULL, 10);
}

static void contexts_share_one_server_until_the_last_ends(void **state G_GNUC_UNUSED)
{
	struct io_context *first = io_context_create(), *second = io_context_derive(first);
	pid_t server = child_of(getpid());
	auto_fd handle = open("/proc/self/exe", O_PATH);
	char magic[SELFMAG];

	io_context_destroy(first);
	assert_int_equal(file_read(second, handle, magic, SELFMAG, 0), SELFMAG);
	assert_memory_equal(magic, ELFMAG, SELFMAG);
	assert_int_not_equal(child_of(server), 0);
	io_context_destroy(second);
	assert_int_equal(child_of(getpid()), 0);
}

static void a_binary_stalls_only_in_the_context_that_timed_out(void **state G_GNUC_UNUSED)
{
	g_autoptr(IoContext) hasty = io_context_create();
	g_autoptr(IoContext) patient = io_context_derive(hasty);
	struct binary *binary = binary_create(hasty, open("/proc/self/exe", O_PATH), -1, "test");
	pid_t worker = child_of(child_of(getpid()));
	char magic[SELFMAG];

	assert_null(binary->problem);
	assert_int_not_equal(worker, 0);
	kill(worker, SIGSTOP);
	shell("until grep -q '^State:.T' /proc/%d/status; do :; done", worker);
	io_context_set_timeout(hasty, NS_PER_MS);
	assert_int_equal(binary_read_at(binary, 0, magic, SELFMAG), 0);
	assert_true(binary_is_stalled(binary));
	assert_false(file_is_answering(hasty, binary->fd));
	assert_true(file_is_answering(patient, binary->fd));

	g_autoptr(Binary) shared = binary_share(patient, binary);

	binary_unref(binary);
	assert_non_null(binary_section(shared, ".text"));
	assert_int_equal(binary_read_at(shared, 0, magic, SELFMAG), SELFMAG);
	assert_true(binary_is_intact(shared));
}

static void a_local_binary_is_shared_as_it_is(void **state G_GNUC_UNUSED)
{
	g_autoptr(IoContext) io = io_context_create();
	g_autoptr(Binary) binary = open_binary("/proc/self/exe");
	g_autoptr(Binary) shared = binary_share(io, binary);

	assert_ptr_equal(shared, binary);
}

static void report_priority(int channel, const int files[WORKER_MAX_FILES] G_GNUC_UNUSED)
{
	for (int priority; recv(channel, &priority, sizeof(priority), 0) > 0;) {
		priority = getpriority(PRIO_PROCESS, 0);
		send(channel, &priority, sizeof(priority), 0);
	}
}

static int priority_of(int channel)
{
	int priority = 0;

	send(channel, &priority, sizeof(priority), 0);
	assert_int_equal(recv(channel, &priority, sizeof(priority), 0), sizeof(priority));
	return priority;
}

static void only_background_workers_are_slowed(void **state G_GNUC_UNUSED)
{
	g_autoptr(IoContext) io = io_context_create();
	struct fork_server *server = io_context_fork_server(io);
	int ours = getpriority(PRIO_PROCESS, 0);
	auto_fd foreground = fork_server_start_foreground(server, report_priority);

	fork_server_hurry(server, false);

	/* The server takes its requests in order, so this worker's answer shows that it has taken that one.
	 */
	auto_fd background = fork_server_start(server, report_priority, NULL, 0);

	assert_int_equal(priority_of(background), MIN(ours + 10, PRIO_MAX - 1));
	assert_int_equal(priority_of(foreground), ours);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(contexts_share_one_server_until_the_last_ends),
		cmocka_unit_test(a_binary_stalls_only_in_the_context_that_timed_out),
		cmocka_unit_test(a_local_binary_is_shared_as_it_is),
		cmocka_unit_test(only_background_workers_are_slowed),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
