/* A signal ends `fleet push` only once the request under way has its answer. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fleet/backends/stop_guard.h"
#include "unit/support/scene.h"

/* Runs @steps in a child, which SIGTERM must end. Returns how many bytes it wrote before that. */
static ssize_t progress_of(void (*steps)(int fd))
{
	int ends[2], status;
	char bytes[8];

	assert_int_equal(pipe(ends), 0);

	pid_t child = fork();

	if (!child) {
		stop_guard_install();
		steps(ends[1]);
		_exit(0);
	}
	close(ends[1]);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);

	ssize_t size = read(ends[0], bytes, sizeof(bytes));

	close(ends[0]);
	return size;
}

static void between_requests(int fd)
{
	stop_guard_enter();
	stop_guard_leave();
	raise(SIGTERM);
	dprintf(fd, ".");
}

static void within_a_request(int fd)
{
	stop_guard_enter();
	raise(SIGTERM);
	raise(SIGTERM);
	dprintf(fd, ".");
	stop_guard_leave();
	dprintf(fd, ".");
}

static void within_a_request_that_hangs(int fd)
{
	stop_guard_enter();
	raise(SIGTERM);
	/* The answer of a slow server would still be in time. */
	if (alarm(1) > 1)
		dprintf(fd, ".");
	sleep(120);
	dprintf(fd, ".");
}

static void a_signal_waits_only_for_an_answer_and_not_for_ever(G_GNUC_UNUSED void **state)
{
	assert_int_equal(progress_of(between_requests), 0);
	assert_int_equal(progress_of(within_a_request), 1);
	assert_int_equal(progress_of(within_a_request_that_hangs), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_signal_waits_only_for_an_answer_and_not_for_ever) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
