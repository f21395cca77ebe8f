/*
 * A recorded command under an interactive shell, in a pseudo-terminal. The variant "bare" types the same keys
 * with no sysprof.
 */
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "live/support/stacks.h"
#include "live/support/wrapped.h"

#define PROMPT "outer\\$ "
#define CTRL_C "\003"
#define CTRL_Z "\032"
#define CTRL_BACKSLASH "\034"
/* A command that says when it has begun, in words that the echo of the keys does not have. */
#define SLEEPER "sh -c 'echo up$((1+1)); exec sleep 600'"

static int master, slave;
/* What the terminal has shown since the last match. */
static const char *unread;

static bool take_terminal(void)
{
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(slave, fd);
	return !ioctl(slave, TIOCSCTTY, 0) && !close(slave) && !close(master);
}

/* Waits for @pattern, and returns what was shown before it. */
static const char *see(const char *pattern)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	for (unsigned int give_up = 0;; keep_waiting(&give_up, text("'%s' in:\n%s\n", pattern, unread))) {
		g_autoptr(GMatchInfo) match = NULL;
		char shown[4096];
		int start, end;

		if (poll(&(struct pollfd){ .fd = master, .events = POLLIN }, 1, 0) > 0) {
			ssize_t size = read(master, shown, sizeof(shown));

			require(size > 0, "the terminal closed before '%s' in:\n%s", pattern, unread);
			unread = text("%s%.*s", unread, (int)size, shown);
		}
		if (g_regex_match(regex, unread, 0, &match) &&
		    g_match_info_fetch_pos(match, 0, &start, &end)) {
			const char *before = text("%.*s", start, unread);

			unread += end;
			return before;
		}
	}
}

static const char *type(const char *keys, const char *answer)
{
	assert_int_equal(write(master, keys, strlen(keys)), strlen(keys));
	return see(answer);
}

static void close_master(void *unused G_GNUC_UNUSED)
{
	close(master);
}

/* Closing the terminal hangs up on the shell, which passes that on to any job that a failed test has left. */
static void open_shell(void)
{
	require(!openpty(&master, &slave, NULL, NULL, &(struct winsize){ .ws_row = 24, .ws_col = 200 }),
		"no pseudo-terminal is to be had");
	unread = "";
	start_prepared(take_terminal, "env TERM=dumb 'PS1=outer$ ' HISTFILE=/dev/null LC_ALL=C bash --norc");
	until_test_ends(NULL, close_master);
	close(slave);
	see(PROMPT);
	type("ulimit -c 0\n", PROMPT);
}

static void assert_status(int status)
{
	assert_matches(type("echo status=$?\n", PROMPT), text("status=%d\r", status));
}

TEST(an_interpreter_survives_ctrl_c_and_ctrl_z)
{
	open_shell();
	type(text("%s python3 -qi -c 'x = 21'\n", wrapper_for(variant)), ">>> ");
	for (int i = 0; i < 3; i++) {
		type("exec('print(x + 1)\\nwhile True: pass')\n", "22\r");
		type(CTRL_C, "(?s)KeyboardInterrupt.*>>> ");
	}
	type(text("import os; print(os.system('spin-bfd %u') + 99)\n", test_ms()), "\n99\r\n>>> ");
	type("import sys; print(x + 2); exit(int(sys.stdin.readline()))\n", "23\r");
	type(CTRL_Z, "(?s)Stopped.*" PROMPT);
	assert_status(128 + SIGTSTP);
	type("set -b; bg\n", "Stopped");
	type("fg\n", "fg\r\n.*python3");
	type("8\n", PROMPT);
	assert_status(8);
	if (!g_str_equal(variant, "bare"))
		assert_chain(read_stacks("--comm spin-bfd"), "hot", SPIN);
}

TEST(a_shell_keeps_its_own_jobs)
{
	open_shell();
	type(text("%s env 'PS1=$((1+1))inner$ ' bash --norc\n", wrapper_for(variant)), "2inner");
	type(SLEEPER "\n", "up2");
	type(CTRL_Z, "(?s)Stopped.*2inner");
	type("kill -9 %1; wait; " SLEEPER "\n", "up2");
	type(CTRL_C, "2inner");
	type("suspend\n", "(?s)Stopped.*" PROMPT);
	type("fg\n", "2inner");
	type("exit 4\n", PROMPT);
	assert_status(4);
}

TEST(ctrl_c_ends_a_loop)
{
	open_shell();
	write_file("loop", text("for i in 1 2; do %s " SLEEPER "; echo again; done", wrapper_for(variant)));
	type("bash loop\n", "up2");
	assert_false(matches(type(CTRL_C, PROMPT "|again"), "up2"));
	assert_status(128 + SIGINT);
}

TEST(ctrl_backslash_quits_the_command)
{
	open_shell();
	type(text("%s " SLEEPER "\n", wrapper_for(variant)), "up2");
	type(CTRL_BACKSLASH, "(?s)Quit.*" PROMPT);
	assert_status(128 + SIGQUIT);
	if (!g_str_equal(variant, "bare"))
		assert_true(json_is_true(json_object_get(read_json("info"), "complete")));
}

TEST(a_command_that_ignores_ctrl_z_is_not_stopped)
{
	open_shell();
	type(text("%s sh -c 'trap \"\" TSTP; echo up$((1+1)); read status; exit $status'\n",
		  wrapper_for(variant)),
	     "up2");
	type(CTRL_Z, "\\^Z");
	assert_false(matches(type("3\n", PROMPT), "Stopped"));
	assert_status(3);
}

/* timeout moves to a process group of its own, unless it leads one already. */
TEST(a_command_with_its_own_group_gets_the_keys)
{
	open_shell();
	write_file("sleeper.py", "from signal import *\n"
				 "signal(SIGINT, SIG_DFL)\n"
				 "pthread_sigmask(SIG_BLOCK, [SIGCONT])\n"
				 "print('started')\n"
				 "sigwait([SIGCONT])\n"
				 "print('continued')\n"
				 "pause()\n");
	type(text("%s timeout 600 python3 sleeper.py\n", wrapper_for(variant)), "started");
	type(CTRL_Z, "(?s)Stopped.*" PROMPT);
	type("fg\n", "continued");
	type(CTRL_C, PROMPT);
	assert_status(128 + SIGINT);
}

TEST(a_command_with_its_own_group_reads_the_terminal)
{
	open_shell();
	type(text("%s python3 -c 'import os; os.setpgid(0, 0); print(6 * 7); exit(int(input()))'\n",
		  wrapper_for(variant)),
	     "42\r");
	type("5\n", PROMPT);
	assert_status(5);
}

TEST(the_rest_of_a_pipeline_keeps_the_terminal)
{
	open_shell();
	type(text("%s sh -c 'echo up$((1+1)); exec yes' | { head -1; read status </dev/tty; exit $status; "
		  "}\n",
		  wrapper_for(variant)),
	     "up2");
	type("6\n", PROMPT);
	assert_status(6);
}

LIVE_TESTS(BARE_AND_RECORDED(an_interpreter_survives_ctrl_c_and_ctrl_z),
	   BARE_AND_RECORDED(a_shell_keeps_its_own_jobs), BARE_AND_RECORDED(ctrl_c_ends_a_loop),
	   BARE_AND_RECORDED(ctrl_backslash_quits_the_command),
	   BARE_AND_RECORDED(a_command_that_ignores_ctrl_z_is_not_stopped),
	   BARE_AND_RECORDED(a_command_with_its_own_group_gets_the_keys),
	   BARE_AND_RECORDED(a_command_with_its_own_group_reads_the_terminal),
	   BARE_AND_RECORDED(the_rest_of_a_pipeline_keeps_the_terminal))
