/* top in a real terminal, which is a tmux server of the test's own, and through a pipe. */
#include <signal.h>

#include "live/support/child.h"

#define TMUX "tmux -S tmux.sock "

static void keys(const char *words)
{
	run(text(TMUX "send-keys %s", words));
}

/* Waits until the screen, with its attributes as escapes, matches. */
static const char *see(const char *pattern)
{
	for (unsigned int give_up = 0;; keep_waiting(&give_up, pattern)) {
		const char *screen = run(TMUX "capture-pane -p -e")->out;

		if (matches(screen, pattern))
			return screen;
	}
}

/* The server stays in the foreground, so it ends with the test, and hangs up on what runs in it. */
static void open_terminal(void)
{
	start(TMUX "-D -f /dev/null");
	for (unsigned int give_up = 0; !g_file_test("tmux.sock", G_FILE_TEST_EXISTS);)
		keep_waiting(&give_up, "tmux");
	run(TMUX "new-session -d -x 100 -y 24 'env -u NO_COLOR LC_ALL=C.UTF-8 PS1=ready: sh -i'");
	see("ready:");
	keys("'stty -g > modes' Enter");
}

static void run_top(const char *environment, pid_t target)
{
	write_file("top.sh", text("echo $$ > pid; exec env %s sysprof top --interval 100ms -p %d\n",
				  environment, target));
	keys("'sh top.sh' Enter");
	see("Ticks per symbol[^>]*> .* hot ");
}

static void assert_restored(void)
{
	for (unsigned int give_up = 0;
	     !matches(run(TMUX "display -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}'")->out,
		      "^0 1 0");)
		keep_waiting(&give_up, "the normal screen");
	see("ready: *\n*$");
	keys("'status=$?; stty -g | cmp - modes && echo same modes, status $status' Enter");
	see("same modes, status \\d");
}

TEST(keys_and_resizing)
{
	open_terminal();
	run_top("", start("spin-bfd 60000")->pid);
	keys("Enter");
	see("(?s)Callers of hot.* a\n.* main\n");
	keys("a");
	see("(?s)hot in spin-bfd: \\d+ ticks.*\\+0x0 ");
	keys("l");
	see("(?s)Ticks per library.*spin-bfd");
	keys("s / mai Enter Space w");
	assert_false(matches(see("(?s) main .*paused.*Saved profile.sysprof"), " hot "));
	assert_matches(run("sysprof export --format folded")->out, ";main;a;hot \\d+\n");
	run(TMUX "resize-window -x 1 -y 1");
	keys("Down End");
	run(TMUX "resize-window -x 20 -y 30");
	keys("?");
	see("Keys:.*\n(.*\n){28}.*paused");
	run(TMUX "resize-window -x 100 -y 24");
	keys("q");
	assert_restored();
	see("status 0");
}

TEST(ends_by)
{
	struct child *target = start("spin-bfd 60000");

	open_terminal();
	run_top("", target->pid);
	if (g_str_has_prefix(variant, "C-"))
		keys(text("'%s'", variant));
	else if (g_str_equal(variant, "target"))
		kill(target->pid, SIGKILL);
	else
		kill((pid_t)strtol(read_file("pid"), NULL, 10),
		     g_str_equal(variant, "TERM") ? SIGTERM : SIGHUP);
	assert_restored();
	see("status 0");
}

TEST(suspends_and_resumes_without_colour)
{
	open_terminal();
	run_top("NO_COLOR=1", start("spin-bfd 60000")->pid);
	assert_null(strchr(see("q quit"), '\033'));
	keys("C-z");
	assert_restored();
	keys("fg Enter");
	see("q quit");
	keys("p");
	see("Ticks per process");
}

TEST(a_command_is_suspended_and_ended_with_the_screen)
{
	open_terminal();
	keys("'sysprof top --interval 100ms -- spin-bfd 600000' Enter");
	see("Ticks per symbol[^>]*> .* hot ");
	keys("C-z");
	assert_restored();
	keys("fg Enter");
	see("q quit");
	keys(variant);
	assert_restored();
	see(g_str_equal(variant, "q") ? "status 0" : "status 130");
}

TEST(an_error_leaves_the_terminal_alone)
{
	open_terminal();
	keys("'sysprof top -- no-such-command' Enter");
	see("command not found");
	assert_restored();
	see("status 127");
}

TEST(habits_from_perf_top)
{
	open_terminal();
	keys("'sysprof top -d 0.2 --stdio --top 1 --sort pid -- spin-bfd 60000' Enter");
	see("Ticks per thread");
	see("use --interval");
	assert_restored();
	see("status 0");
}

TEST(a_pipe_gets_plain_tables)
{
	const char *tables = run("sysprof top -n 3 --interval 100ms --top 1 -- spin-bfd 60000")->out;

	assert_int_equal(g_strv_length(split_text(tables, "Ticks per symbol:")), 4);
	assert_matches(tables, " hot +spin-bfd\n");
	assert_null(strchr(tables, '\033'));
	assert_int_equal(finish(start("sysprof top -- sh -c 'exit 3'"))->status, 3);
	assert_refused(start("sysprof top --interval 1ms"), "50ms to 60 s");
}

LIVE_TESTS(CASE(keys_and_resizing), VARIANT(ends_by, "C-c"), VARIANT(ends_by, "C-\\"),
	   VARIANT(ends_by, "TERM"), VARIANT(ends_by, "HUP"), VARIANT(ends_by, "target"),
	   CASE(suspends_and_resumes_without_colour),
	   VARIANT(a_command_is_suspended_and_ended_with_the_screen, "q"),
	   VARIANT(a_command_is_suspended_and_ended_with_the_screen, "C-c"),
	   CASE(an_error_leaves_the_terminal_alone), CASE(habits_from_perf_top),
	   CASE(a_pipe_gets_plain_tables))
