/* `fleet push --pyroscope`, against the stand-in of support/pyroscope.py. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/commands/fleet.h"
#include "profile/format/reader.h"
#include "profile/labels.h"
#include "unit/support/commands.h"

#define CPU "__name__=process_cpu service_name="
#define APP CPU "app host=alpha cpu/nanoseconds "

static struct {
	GPid pid;
	int input;
	char url[64];
} server;

static void start_server(const char *options)
{
	g_autofree char *line = g_strdup_printf(
		"env 'GOCACHE=%1$s/tests/go-cache' python3 '%1$s/tests/unit/support/pyroscope.py' %2$s",
		g_getenv("SYSPROF_BUILD"), options);
	g_auto(GStrv) argv = NULL;
	int output;

	assert_true(g_shell_parse_argv(line, NULL, &argv, NULL));
	assert_true(g_spawn_async_with_pipes(NULL, argv, NULL,
					     G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
					     &server.pid, &server.input, &output, NULL, NULL));

	FILE *words = fdopen(output, "r");

	assert_non_null(fgets(server.url, sizeof(server.url), words));
	g_strchomp(server.url);
	fclose(words);
}

static int stop_server(G_GNUC_UNUSED void **state)
{
	close(server.input);
	return waitpid(server.pid, NULL, 0) == server.pid ? 0 : -1;
}

/* No file may grow past @room. */
static void push_within(const char *arguments, int status, rlim_t room)
{
	g_autofree char *line = g_strdup_printf("push --pyroscope %s %s", server.url, arguments);
	int found = run_function(command_fleet_push, line, room);

	if (found != status)
		fail_msg("%s: exit %d: %s%s", line, found, out, err);
}

static void push(const char *arguments, int status)
{
	push_within(arguments, status, RLIM_INFINITY);
}

static void assert_file(const char *path, const char *expected)
{
	g_autofree char *text = NULL;

	read_into(&text, path);
	assert_string_equal(text, expected);
}

/* However the server is asked, and whenever. */
static void assert_series(const char *expected)
{
	assert_file("series.txt", expected);
	assert_file("compacted.txt", expected);
}

/* Further ticks go to a new run, with one clock. */
static void start_run(struct scene *scene, uint64_t start_ns, uint64_t agent)
{
	struct profile_run run = *profile_run(scene->profile, scene->run);
	struct profile_event event = *profile_event(scene->profile, scene->event);

	run.start_ns = start_ns;
	run.agent = agent;
	event.run = scene->run = profile_add_run(scene->profile, &run);
	scene->next.event = profile_add_event(scene->profile, &event);
	scene_switch(scene, "app", 100);
}

static uint64_t a_minute_ago(void)
{
	return g_get_real_time() * 1000 - 60 * NS_PER_SECOND;
}

static struct scene *scene_at(uint64_t start_ns, uint64_t agent)
{
	struct scene *scene = scene_create();

	start_run(scene, start_ns, agent);
	return scene;
}

static struct scene *recent_scene(void)
{
	return scene_at(a_minute_ago(), 0);
}

static void save_small(const char *path, struct scene *scene)
{
	scene_ticks(scene, "main;hot", 5);
	save(scene, path);
	scene_destroy(scene);
}

static void tick_in(struct scene *scene, const char *process, const char *unit, const char *container,
		    unsigned int ticks)
{
	struct profile_cgroup cgroup = { scene_string(scene, unit), scene_string(scene, container),
					 scene_string(scene, unit) };
	struct profile_thread thread = { .process = scene_switch(scene, process, 200 + ticks),
					 .cgroup = profile_add_cgroup(scene->profile, &cgroup) };

	scene->next.thread = profile_add_thread(scene->profile, &thread);
	scene_ticks(scene, "main;serve;k:read", ticks);
}

static void switch_event(struct scene *scene, const char *name)
{
	struct profile_event event = { .run = scene->run, .name = scene_string(scene, name), .period = 1 };

	scene->next.event = profile_add_event(scene->profile, &event);
}

/* Makes the lines of all ledgers in partial/ older, so that no test waits for a write to land. */
static void let_time_pass(int seconds)
{
	g_autofree char *line = g_strdup_printf(
		"find . -path './partial/pyroscope/*' -exec perl -pi -e 's/(\\d+)$/$1 - %d/e' {} +", seconds);
	int status;

	assert_true(g_spawn_command_line_sync(line, NULL, NULL, &status, NULL));
	assert_int_equal(status, 0);
}

static void each_service_and_event_is_a_series(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = recent_scene();

	start_server("");
	tick_in(scene, "nginx", "nginx.service", NULL, 1);
	tick_in(scene, "logrotate", "nginx.service", NULL, 2);
	tick_in(scene, "java", "containerd.service", "0123456789abcdef", 4);
	tick_in(scene, "kworker/0:1", NULL, NULL, 8);
	tick_in(scene, "kworker/u4:2", NULL, NULL, 16);
	tick_in(scene, "vim", "session-7.scope", NULL, 32);
	switch_event(scene, "page-faults");
	scene_ticks(scene, "main;touch", 64);
	switch_event(scene, "task-clock");
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "lost", 128);
	save(scene, "a");
	push("a", EXIT_SUCCESS);
	assert_string_equal(out, "delivered a\n");
	assert_file("series.txt",
		    "__name__=page_faults service_name=vim host=alpha page_faults/count 64\n" CPU
		    "0123456789ab host=alpha cpu/nanoseconds 4\n" CPU
		    "kworker host=alpha cpu/nanoseconds 24\n" CPU
		    "nginx.service host=alpha cpu/nanoseconds 3\n" CPU "vim host=alpha cpu/nanoseconds 32\n"
		    "__name__=task_clock service_name=vim host=alpha cpu/nanoseconds 128\n");
	assert_file("stored.folded", "[truncated];lost 128\nmain;serve;read 63\nmain;touch 64\n");
	assert_file("requests.txt", "200 200 200 200 200 200 ");
}

static void each_state_of_the_wall_clock_is_a_series(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();

	start_server("");
	start_run(scene, a_minute_ago(), 0);
	scene_wait(scene, "main;ask", 5, STATE_SLEEPING, scene_waker(scene, WAKER_NETWORK, 0, NULL));
	scene_wait(scene, "main;ask", 8, STATE_SLEEPING, scene_waker(scene, WAKER_TIMER, 0, NULL));
	scene_wait(scene, "main;parse", 2, STATE_RUNNING, 0);
	save(scene, "wall");
	push("wall", EXIT_SUCCESS);
	assert_series("__name__=wall service_name=app host=alpha state=running wall/nanoseconds 2\n"
		      "__name__=wall service_name=app host=alpha state=sleeping wall/nanoseconds 13\n");
}

static void names_and_labels_are_made_acceptable(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = recent_scene();
	g_autoptr(GString) accents = g_string_new(NULL);

	for (int i = 0; i < 40000; i++)
		g_string_append(accents, "é");

	g_autofree char *labels = g_strconcat("9-a=1\n__name__=x\nenv=\"prod\"\nhost=mine\nlabel_host=2\nz=a",
					      accents->str, "\n", NULL);
	g_autofree char *expected = g_strdup_printf(
		CPU "cut\xef\xbf\xbd\\x0a host=alpha _9_a=1 label___name__=x env=\"prod\" label_host=mine "
		    "label_label_host=2 z=a%.2046s cpu/nanoseconds 3\n",
		accents->str);

	start_server("");
	scene_label(scene, labels);
	scene_switch(scene, "cut\xc3\n", 200);
	scene_ticks(scene, "main;bad\xff", 1);
	scene_ticks(scene, accents->str, 2);
	save(scene, "a");
	/* Only a query that spells these labels rightly finds the profile. */
	save_text("answers.txt", "take close\n");
	push("a", EXIT_FAILURE);
	push("a", EXIT_SUCCESS);
	assert_series(expected);
}

static profile_id call_wordy(struct scene *scene, profile_id caller, int number, size_t length)
{
	g_autofree char *padding = g_strnfill(length, 'x');
	g_autofree char *name = g_strdup_printf("f%d%s", number, padding);

	return scene_call(scene, caller, scene_function(scene, scene->app, name, 0x1000));
}

/* One service has too many stacks for a profile, one too many bytes, and one a single stack of too many. */
static void large_services_are_split_and_a_retry_adds_nothing(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = recent_scene();
	profile_id deep = 0;

	start_server("");
	for (int i = 0; i < 17000; i++)
		scene_ticks_at(scene, call_wordy(scene, call_wordy(scene, 0, i / 100, 0), i % 100, 1), 1);
	scene_switch(scene, "wordy", 200);
	for (int i = 0; i < 110; i++)
		scene_ticks_at(scene, call_wordy(scene, 0, i, 40000), 2);
	scene_switch(scene, "deep", 300);
	for (int i = 0; i < 60; i++)
		deep = call_wordy(scene, deep, i, 40000);
	scene_ticks_at(scene, deep, 7);
	save(scene, "a");
	save_text("answers.txt", "-\n-\n503 restarting\n");
	push("a", EXIT_FAILURE);
	push("a", EXIT_SUCCESS);
	assert_series(APP "17000\n" CPU "deep host=alpha cpu/nanoseconds 7\n" CPU
			  "wordy host=alpha cpu/nanoseconds 220\n");
	counts("stored.folded --focus '^f169$'", 100);
	counts("stored.folded --focus '^f109x{40000}$'", 2);
}

static void only_a_fault_of_the_recording_is_for_good(G_GNUC_UNUSED void **state)
{
	static const char *const passing[] = { "500 {\"code\":\"internal\"}", "504 ", "404 not found",
					       "400 plain HTTP on a TLS port", "200 <html>Sign in" };
	g_autoptr(Scene) idle = recent_scene();

	start_server("--totals-only");
	save_small("old", scene_create());
	save_small("new", recent_scene());
	save(idle, "idle");
	save_text("folded", "main 1\n");
	for (size_t i = 0; i < G_N_ELEMENTS(passing); i++) {
		save_text("answers.txt", passing[i]);
		let_time_pass(60);
		push("--partial-dir partial new old", EXIT_FAILURE);
		assert_one_line("new was not delivered");
		assert_string_equal(out, "");
	}
	save_text("answers.txt", "-\n413 too large\n429 {\"code\":\"resource_exhausted\"}\n");
	push("old new folded idle new", EXIT_REFUSED);
	assert_true(
		g_regex_match_simple("^refused old: .*400.*ingestion window.*\nrefused new: .*413.*\n"
				     "refused folded: .*folded stacks.*\ndelivered idle\ndelivered new\n$",
				     out, 0, 0));
	assert_file("requests.txt", "500 504 404 400 200 400 413 429 200 ");
	assert_file("series.txt", APP "5\n");
}

/* Nothing is mapped at address 0, so the first read of /proc/self/mem gives EIO. A socket cannot be opened.
 */
static void a_read_error_is_not_for_good_and_delays_no_other_file(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_small("a", recent_scene());
	save_text("damaged", "\x89 damaged");
	assert_int_equal(mknod("socket", S_IFSOCK | 0600, 0), 0);
	push("/proc/self/mem socket damaged absent a", EXIT_FAILURE);
	assert_true(
		g_regex_match_simple("^refused damaged: .*\nrefused absent: .*\ndelivered a\n$", out, 0, 0));
	assert_true(g_regex_match_simple("^sysprof: /proc/self/mem is left for later: .*Input/output error\n"
					 "sysprof: socket is left for later: cannot open.*\n$",
					 err, 0, 0));
	assert_file("series.txt", APP "5\n");
}

static bool samples_are_unreadable;

typeof(recording_read_samples) __real_recording_read_samples, __wrap_recording_read_samples;

bool __wrap_recording_read_samples(const struct recording *recording, sample_visitor *visit, void *context,
				   GError **error)
{
	if (!samples_are_unreadable)
		return __real_recording_read_samples(recording, visit, context, error);
	g_set_error_literal(error, RECORDING_UNREADABLE, 0, "Input/output error");
	return false;
}

/* The samples of a large file are read a second time, after it has been opened. */
static void a_late_read_error_is_not_for_good(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_small("large", recent_scene());
	samples_are_unreadable = true;

	g_autofree char *line = g_strdup_printf("push --pyroscope %s large", server.url);
	int status = run_function(command_fleet_push, line, RLIM_INFINITY);

	samples_are_unreadable = false;
	assert_int_equal(status, EXIT_FAILURE);
	assert_one_line("large is left for later: Input/output error");
}

#define ONE CPU "one host=alpha cpu/nanoseconds 1\n"
#define TWO CPU "other host=alpha cpu/nanoseconds 2\n"
#define THREE CPU "third host=alpha cpu/nanoseconds 3\n"

static void save_three_services(const char *path)
{
	g_autoptr(Scene) scene = recent_scene();

	tick_in(scene, "one", NULL, NULL, 1);
	tick_in(scene, "other", NULL, NULL, 2);
	tick_in(scene, "third", NULL, NULL, 3);
	save(scene, path);
}

/* Each plan fails a push at or after its second profile. The next push must bring each series to its total.
 */
static void whatever_fails_each_profile_gets_in_once(void **state)
{
	static const char *const plans[] = {
		"-\n503 {}\n", "-\n503 {}\n503 {}\n", "-\n401 {}\n", "-\n500 {}\n",     "-\ntake 502 x\n",
		"-\n504 {}\n", "-\ntake 504 {}\n",    "-\nclose\n",  "-\ntake close\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(plans); i++) {
		g_autofree char *arguments = g_strdup_printf("--partial-dir partial %zu", i);

		if (i)
			assert_int_equal(stop_server(state), 0);
		start_server("--totals-only");
		save_three_services(strrchr(arguments, ' ') + 1);
		save_text("answers.txt", plans[i]);
		push(arguments, EXIT_FAILURE);
		assert_string_equal(out, "");
		let_time_pass(60);
		push(arguments, EXIT_SUCCESS);
		assert_series(ONE TWO THREE);
	}
}

static void a_rate_limit_repeats_only_what_it_declined(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_three_services("a");
	save_text("answers.txt", "-\n429 {\"code\":\"resource_exhausted\"}\n");
	push("a", EXIT_SUCCESS);
	assert_file("requests.txt", "200 429 200 200 ");
	assert_series(ONE TWO THREE);
}

static void a_kill_before_the_answer_counts_nothing_twice(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_three_services("a");
	save_text("answers.txt", "-\ntake hang\n");
	fflush(NULL);

	pid_t child = fork();

	if (!child)
		_exit(command_fleet_push(4, (char *[]){ "push", "--pyroscope", server.url, "a", NULL }));
	while (!g_file_test("hanging", G_FILE_TEST_EXISTS)) {
		assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
		g_usleep(10 * G_TIME_SPAN_MILLISECOND);
	}
	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, NULL, 0), child);
	push("a", EXIT_SUCCESS);
	assert_file("requests.txt", "200 hang 200 ");
	assert_series(ONE TWO THREE);
}

static void a_write_that_has_yet_to_land_is_not_repeated(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_small("landing", recent_scene());
	save_text("answers.txt", "take 504 {}\n");
	push("--partial-dir partial landing", EXIT_FAILURE);
	save_text("queries.txt", "503 {}\n200 {\"flamegraph\":{}}\n");
	push("--partial-dir partial landing", EXIT_FAILURE);
	assert_one_line("does not say yet whether it has it");
	/* A line from the future is as fresh as can be, however slowly this test runs. */
	let_time_pass(-3600);
	push("--partial-dir partial landing", EXIT_SUCCESS);
	assert_series(APP "5\n");
}

static void a_doubt_that_cannot_be_settled_loses_nothing(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only --write-only");
	save_three_services("a");
	save_text("answers.txt", "500 {}\nclose\n");
	push("a", EXIT_FAILURE);
	push("a", EXIT_SUCCESS);
	assert_one_line("no answer to 1 of the profiles of a and cannot be queried");
	assert_series(ONE TWO THREE);
}

static void a_doubt_outlasts_an_outage(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_small("a", recent_scene());
	save_text("answers.txt", "take close\n503 {}\n");
	push("--partial-dir partial a", EXIT_FAILURE);
	let_time_pass(1000);
	save_text("queries.txt", "503 {}\n");
	push("--partial-dir partial a", EXIT_FAILURE);
	push("--partial-dir partial a", EXIT_SUCCESS);
	assert_file("requests.txt", "close 503 ");
	assert_series(APP "5\n");
}

static void pushes_that_recover_before_queries_repeat_nothing(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_three_services("recovering");
	save_text("answers.txt", "take 502 x\ntake close\n");
	push("--partial-dir partial recovering", EXIT_FAILURE);
	let_time_pass(120);
	save_text("queries.txt", "503 {}\n429 {}\n");
	push("--partial-dir partial recovering", EXIT_FAILURE);
	push("--partial-dir partial recovering", EXIT_SUCCESS);
	assert_series(ONE TWO THREE);
}

static void a_clock_that_went_back_prolongs_no_doubt(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_small("ahead", recent_scene());
	save_text("answers.txt", "close\n");
	save_text("queries.txt", "close\nclose\n");
	push("--partial-dir partial ahead", EXIT_FAILURE);
	let_time_pass(-86400);
	push("--partial-dir partial ahead", EXIT_FAILURE);
	let_time_pass(60);
	push("--partial-dir partial ahead", EXIT_SUCCESS);
	assert_series(APP "5\n");
}

static void one_bad_series_loses_no_other(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only --max-series 2");
	save_three_services("a");
	save_text("answers.txt", "400 {\"code\":\"invalid_argument\"}\n");
	push("a", EXIT_REFUSED);
	assert_non_null(strstr(out, "2 of its 3 profiles got in"));
	assert_series(TWO THREE);

	/* Now the first series is over the limit, in each of two files. */
	save_three_services("b");
	push("a b", EXIT_FAILURE);
	assert_true(g_regex_match_simple(
		"^sysprof: a is left for later: .*\nsysprof: b is left for later: ", err, 0, 0));
	assert_series(CPU "other host=alpha cpu/nanoseconds 4\n" CPU "third host=alpha cpu/nanoseconds 6\n");
}

static void a_time_that_has_not_come_is_not_for_good(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_small("early", scene_at(a_minute_ago() + 3600 * NS_PER_SECOND, 0));
	save_small("a", recent_scene());
	push("early a", EXIT_FAILURE);
	assert_one_line("early is left for later: its time has not come");
	assert_string_equal(out, "delivered a\n");
}

static void a_second_push_sends_only_what_the_server_lacks(G_GNUC_UNUSED void **state)
{
	uint64_t start_ns = a_minute_ago();
	struct scene *longer = scene_at(start_ns, 0);

	start_server("--totals-only");
	save_small("a", scene_at(start_ns, 0));
	save_small("renamed", scene_at(start_ns, 0));
	scene_ticks(longer, "main;later", 1);
	save_small("longer", longer);
	push("a", EXIT_SUCCESS);
	push("renamed", EXIT_SUCCESS);
	assert_one_line("was not sent again");
	push("longer", EXIT_REFUSED);
	assert_series(APP "5\n");

	/* This server only said that it took the profile. */
	save_small("lost", recent_scene());
	save_text("answers.txt", "200 {}\n");
	push("--partial-dir partial lost", EXIT_SUCCESS);
	let_time_pass(60);
	push("--partial-dir partial lost", EXIT_SUCCESS);
	assert_series(APP "10\n");
}

/* The ledger has room for less than a line, and the streams for nothing of use. */
static void a_ledger_that_cannot_be_written_stops_nothing(G_GNUC_UNUSED void **state)
{
	start_server("--totals-only");
	save_three_services("full");
	save_text("answers.txt", "-\n401 {}\n");
	push_within("--partial-dir partial full", EXIT_FAILURE, 10);
	assert_series(ONE);
	push("--partial-dir partial full", EXIT_SUCCESS);
	assert_series(ONE TWO THREE);
}

static void no_two_profiles_share_a_series_and_a_time(G_GNUC_UNUSED void **state)
{
	uint64_t start_ns = a_minute_ago() / NS_PER_MS * NS_PER_MS;
	struct scene *merged = scene_at(start_ns, 0);

	start_server("--totals-only");
	scene_ticks(merged, "main;first", 2);
	start_run(merged, start_ns + 1000, 0);
	save_small("merged", merged);
	save_small("clone1", scene_at(start_ns, 1));
	save_small("clone2", scene_at(start_ns, 2));
	push("merged clone1 clone2", EXIT_SUCCESS);
	assert_series(APP "7\n" CPU "app host=alpha sysprof_agent=0000000000000001 cpu/nanoseconds 5\n" CPU
			  "app host=alpha sysprof_agent=0000000000000002 cpu/nanoseconds 5\n");
}

/* One at a time, these would take more than half of the run's 10 s. */
static void many_series_share_the_wait_for_a_flush(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = recent_scene();
	g_autofree char *most = NULL;

	start_server("--totals-only --flush 0.5 --login me:sesame");
	for (int i = 0; i < 13; i++)
		tick_in(scene, (char[]){ 'a' + i, '\0' }, NULL, NULL, 1);
	save(scene, "a");
	save_text("login", "me:sesame\n");
	save_text("answers.txt", "-\n-\n-\ntake close\n");
	push("a --pyroscope-credentials login", EXIT_FAILURE);
	push("a --pyroscope-credentials login", EXIT_SUCCESS);
	assert_file("stored.folded", "all 13\n");
	read_into(&most, "most.txt");
	assert_string_not_equal(most, "1");
}

/* The second file's profiles all go at once, since the first has shown how slow the server is. */
static void short_windows_with_many_series_keep_up(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = recent_scene();

	start_server("--totals-only --flush 0.2 --gather 12");
	save_small("first", scene_at(a_minute_ago() - NS_PER_SECOND, 0));
	for (int i = 0; i < 12; i++)
		tick_in(scene, (char[]){ 'a' + i, '\0' }, NULL, NULL, 1);
	profile_update_run(scene->profile, scene->run, 200 * NS_PER_MS, (uint64_t[COUNTER_COUNT]){ 0 });
	save(scene, "short");
	push("first short", EXIT_SUCCESS);
	assert_file("stored.folded", "all 17\n");
	assert_file("most.txt", "12");
}

static void make_certificate(const char *name, const char *subject)
{
	g_autofree char *line = g_strdup_printf(
		"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
		"-addext subjectAltName=%2$s -keyout %1$s -out %1$s",
		name, subject);
	g_autofree char *progress = NULL;
	int status;

	assert_true(g_spawn_command_line_sync(line, NULL, &progress, &status, NULL));
	assert_int_equal(status, 0);
}

static void the_server_is_verified_and_gets_the_login(void **state)
{
	make_certificate("right.pem", "IP:127.0.0.1");
	make_certificate("misnamed.pem", "DNS:other.invalid");
	save_small("a", recent_scene());
	start_server("--totals-only --tls misnamed.pem");
	push("a --pyroscope-ca misnamed.pem", EXIT_FAILURE);
	assert_one_line("cannot trust");
	assert_int_equal(stop_server(state), 0);
	start_server("--totals-only --tls right.pem --login me:sesame --tenant team-a");
	save_text("login", "me:sesame\r\n");
	push("a --pyroscope-credentials login --pyroscope-tenant team-a", EXIT_FAILURE);
	assert_one_line("cannot trust");
	push("a --pyroscope-ca right.pem --pyroscope-credentials login", EXIT_FAILURE);
	push("a --pyroscope-ca right.pem --pyroscope-tenant team-a", EXIT_FAILURE);
	push("a --pyroscope-ca right.pem --pyroscope-credentials login --pyroscope-tenant team-a",
	     EXIT_SUCCESS);
	assert_file("requests.txt", "401 401 200 ");
	assert_file("series.txt", APP "5\n");
}

static int enter_folder(void **state)
{
	if (commands_enter_folder(state))
		return -1;

	g_autofree char *here = g_get_current_dir();

	return setenv("XDG_STATE_HOME", here, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(each_service_and_event_is_a_series, stop_server),
		cmocka_unit_test_teardown(each_state_of_the_wall_clock_is_a_series, stop_server),
		cmocka_unit_test_teardown(names_and_labels_are_made_acceptable, stop_server),
		cmocka_unit_test_teardown(large_services_are_split_and_a_retry_adds_nothing, stop_server),
		cmocka_unit_test_teardown(only_a_fault_of_the_recording_is_for_good, stop_server),
		cmocka_unit_test_teardown(a_read_error_is_not_for_good_and_delays_no_other_file, stop_server),
		cmocka_unit_test_teardown(a_late_read_error_is_not_for_good, stop_server),
		cmocka_unit_test_teardown(whatever_fails_each_profile_gets_in_once, stop_server),
		cmocka_unit_test_teardown(a_rate_limit_repeats_only_what_it_declined, stop_server),
		cmocka_unit_test_teardown(a_kill_before_the_answer_counts_nothing_twice, stop_server),
		cmocka_unit_test_teardown(a_write_that_has_yet_to_land_is_not_repeated, stop_server),
		cmocka_unit_test_teardown(a_doubt_that_cannot_be_settled_loses_nothing, stop_server),
		cmocka_unit_test_teardown(a_doubt_outlasts_an_outage, stop_server),
		cmocka_unit_test_teardown(pushes_that_recover_before_queries_repeat_nothing, stop_server),
		cmocka_unit_test_teardown(a_clock_that_went_back_prolongs_no_doubt, stop_server),
		cmocka_unit_test_teardown(one_bad_series_loses_no_other, stop_server),
		cmocka_unit_test_teardown(a_time_that_has_not_come_is_not_for_good, stop_server),
		cmocka_unit_test_teardown(a_second_push_sends_only_what_the_server_lacks, stop_server),
		cmocka_unit_test_teardown(a_ledger_that_cannot_be_written_stops_nothing, stop_server),
		cmocka_unit_test_teardown(no_two_profiles_share_a_series_and_a_time, stop_server),
		cmocka_unit_test_teardown(many_series_share_the_wait_for_a_flush, stop_server),
		cmocka_unit_test_teardown(short_windows_with_many_series_keep_up, stop_server),
		cmocka_unit_test_teardown(the_server_is_verified_and_gets_the_login, stop_server),
	};

	g_unsetenv("SYSPROF_PYROSCOPE_CREDENTIALS");
	g_setenv("no_proxy", "*", TRUE);
	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
