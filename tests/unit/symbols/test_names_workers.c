/* The worker processes: what they may do, how they end, and what happens when they do not answer. */
#include "unit/support/names_rig.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "io/fork_server.h"
#include "symbols/dwarf/sandbox.h"

#define TIMEOUT_MS 60000

/* The pids of a process's children, as text. The shell that asks is one of ours, and is left out. */
static const char *children_of(pid_t parent)
{
	return shell("grep -ls '^PPid:.%d$' /proc/[0-9]*/status | cut -d/ -f3 | grep -vx $$ || true", parent);
}

static pid_t only_child_of(pid_t parent)
{
	char *rest;
	pid_t child = strtol(children_of(parent), &rest, 10);

	assert_in_range(child, 2, INT32_MAX);
	assert_string_equal(rest, "");
	return child;
}

static void assert_hangs_up(int fd)
{
	struct pollfd watched = { .fd = fd };

	assert_int_equal(poll(&watched, 1, TIMEOUT_MS), 1);
	assert_true(watched.revents & POLLHUP);
}

static void try_forbidden_things(int channel, const int files[WORKER_MAX_FILES] G_GNUC_UNUSED)
{
	bool confined = sandbox_enter();
	bool done[] = {
		confined,
		open("/", O_RDONLY) >= 0,
		socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
		mmap(NULL, UINT64_C(5) << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
		     0) != MAP_FAILED,
	};

	send(channel, done, sizeof(done), 0);
	recv(channel, done, sizeof(done), 0);
}

static void the_sandbox_holds(void **state G_GNUC_UNUSED)
{
	struct fork_server *fork_server = fork_server_create();
	auto_fd channel = fork_server_start(fork_server, try_forbidden_things, NULL, 0);
	bool done[4];

	assert_int_equal(recv(channel, done, sizeof(done), 0), sizeof(done));
	assert_memory_equal(done, ((bool[]){ true, false, false, false }), sizeof(done));
	const char *status = shell("cat /proc/%d/status", only_child_of(only_child_of(getpid())));

	assert_contains(status, "CapPrm:\t0000000000000000");
	assert_null(strstr(status, "Uid:\t0\t"));
	fork_server_destroy(fork_server);
	assert_string_equal(children_of(getpid()), "");
}

static void wait_for_ever(int channel, const int files[WORKER_MAX_FILES] G_GNUC_UNUSED)
{
	send(channel, "", 1, 0);
	for (;;)
		pause();
}

static int start_waiting(struct fork_server *fork_server, int held)
{
	int channel = fork_server_start(fork_server, wait_for_ever, &held, 1);
	char ready;

	recv(channel, &ready, 1, 0);
	return channel;
}

/* A pipe hangs up once the worker that holds its other end is dead. */
static void a_worker_ends_with_its_socket_or_its_parent(void **state G_GNUC_UNUSED)
{
	struct fork_server *fork_server = fork_server_create();
	int ends[2];

	assert_return_code(pipe(ends), errno);
	int channel = start_waiting(fork_server, ends[1]);

	close(ends[1]);
	assert_int_equal(poll(&(struct pollfd){ .fd = ends[0] }, 1, 0), 0);
	close(channel);
	assert_hangs_up(ends[0]);
	close(ends[0]);
	fork_server_destroy(fork_server);

	assert_return_code(pipe(ends), errno);
	pid_t parent = fork();

	if (!parent) {
		start_waiting(fork_server_create(), ends[1]);
		raise(SIGKILL);
	}
	close(ends[1]);
	assert_hangs_up(ends[0]);
	close(ends[0]);
	assert_int_equal(waitpid(parent, NULL, 0), parent);
}

static void workers_hold_none_of_our_pipes(void **state G_GNUC_UNUSED)
{
	int ends[2];

	assert_return_code(pipe(ends), errno);
	g_autoptr(Rig) rig = rig_create();

	close(ends[1]);
	assert_hangs_up(ends[0]);
	close(ends[0]);
	assert_int_not_equal(fork_server_cpu_ns(io_context_fork_server(rig->io)), 0);
	assert_string_equal(shell("cd /proc/%d/fd; readlink 0 1 2 | uniq", only_child_of(getpid())),
			    "/dev/null");
}

static bool stop_at_once(void *context, size_t pending, const char *library)
{
	*(const char **)context = keep_string(g_strdup_printf("%zu in %s", pending, library));
	return false;
}

static void signals_and_deadlines_lose_no_lookup(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("full1");
	const char *progress = "";

	rig_locate(rig, binary, symbol_address("full1", "main"));
	rig_finish(rig);
	pid_t server = only_child_of(getpid());
	pid_t worker = only_child_of(server);

	shell("kill -INT %d %d; kill -STOP %d", server, worker, worker);
	profile_id location = rig_locate(rig, binary, symbol_address("full1", "mark"));

	symbolizer_poll(rig->symbolizer);
	assert_false(symbolizer_finish(rig->symbolizer, UINT64_MAX, stop_at_once, &progress));
	assert_string_equal(progress, "1 in full1");
	assert_false(symbolizer_finish(rig->symbolizer, monotonic_ns(), NULL, NULL));
	assert_string_equal(chain_at(rig->profile, location), "hot");
	assert_contains(all_notes(rig->profile), "sysprof symbolize");
	kill(worker, SIGCONT);
	rig_finish(rig);
	assert_string_equal(chain_at(rig->profile, location), WHOLE_CHAIN);
}

static void a_crash_costs_one_file_its_lines(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) first = open_binary("full1");
	g_autoptr(Binary) second = open_binary("full2");

	rig_locate(rig, first, symbol_address("full1", "main"));
	rig_finish(rig);
	kill(only_child_of(only_child_of(getpid())), SIGKILL);
	profile_id lost = rig_locate(rig, first, symbol_address("full1", "mark"));
	profile_id kept = rig_locate(rig, second, symbol_address("full2", "mark"));

	rig_finish(rig);
	assert_string_equal(chain_at(rig->profile, lost), "hot");
	assert_string_equal(chain_at(rig->profile, kept), WHOLE_CHAIN);
	assert_contains(all_notes(rig->profile), "full1: lines and inlined calls are missing");
}

static profile_id run_once(struct rig *rig, const char *path, uint64_t address)
{
	g_autoptr(Binary) binary = open_binary(path);
	profile_id location = rig_locate(rig, binary, address);

	symbolizer_forget(rig->symbolizer, binary);
	return location;
}

static void a_file_that_comes_back_is_not_read_again(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	uint64_t mark = symbol_address("full1", "mark");
	profile_id location = run_once(rig, "full1", mark);

	rig_finish(rig);
	assert_string_equal(chain_at(rig->profile, location), WHOLE_CHAIN);
	assert_int_equal(run_once(rig, "full1", mark), location);
	/* Nothing is pending, or this could not succeed without waiting. */
	assert_true(symbolizer_finish(rig->symbolizer, 0, NULL, NULL));
	assert_string_equal(name_at(rig->profile, run_once(rig, "full1", symbol_address("full1", "main"))),
			    "main");
}

static void polling_serves_many_deleted_files_and_releases_them(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	uint64_t mark = symbol_address("full1", "mark");
	uint64_t deadline = monotonic_ns() + TIMEOUT_MS * NS_PER_MS;
	profile_id locations[40];

	shell("mkdir brief; for i in $(seq 0 39); do cp full1 brief/$i; done");
	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++)
		locations[i] = run_once(rig, keep_string(g_strdup_printf("brief/%zu", i)), mark);
	shell("rm -r brief");
	while (*shell("ls -l /proc/%d/fd 2>&1 | grep /brief/ || true", getpid()) &&
	       monotonic_ns() < deadline) {
		symbolizer_poll(rig->symbolizer);
		g_usleep(50000);
	}
	assert_true(monotonic_ns() < deadline);
	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++)
		assert_string_equal(chain_at(rig->profile, locations[i]), WHOLE_CHAIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sandbox_holds),
		cmocka_unit_test(a_worker_ends_with_its_socket_or_its_parent),
		cmocka_unit_test(workers_hold_none_of_our_pipes),
		cmocka_unit_test(signals_and_deadlines_lose_no_lookup),
		cmocka_unit_test(a_crash_costs_one_file_its_lines),
		cmocka_unit_test(a_file_that_comes_back_is_not_read_again),
		cmocka_unit_test(polling_serves_many_deleted_files_and_releases_them),
	};

	return cmocka_run_group_tests(tests, scratch_enter_with_builds, scratch_leave);
}
