/* `fleet push --pyroscope`, against the stand-in of support/pyroscope.py. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/fleet.h"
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

static void push(const char *arguments, int status)
{
	g_autofree char *line = g_strdup_printf("push --pyroscope %s %s", server.url, arguments);
	int found = run_function(command_fleet_push, line, RLIM_INFINITY);

	if (found != status)
		fail_msg("%s: exit %d: %s%s", line, found, out, err);
}

static void assert_file(const char *path, const char *expected)
{
	g_autofree char *text = NULL;

	read_into(&text, path);
	assert_string_equal(text, expected);
}

/* A run of a minute ago, with one clock. */
static struct scene *recent_scene(void)
{
	struct scene *scene = scene_create();
	struct profile_run run = *profile_run(scene->profile, scene->run);
	struct profile_event event = *profile_event(scene->profile, scene->event);

	run.start_ns = g_get_real_time() * 1000 - 60 * NS_PER_SECOND;
	event.run = scene->run = profile_add_run(scene->profile, &run);
	scene->next.event = profile_add_event(scene->profile, &event);
	scene_switch(scene, "app", 100);
	return scene;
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
	assert_file("requests.txt", "200 ");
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
	profile_label_run(scene->profile, scene->run, labels);
	scene_switch(scene, "cut\xc3\n", 200);
	scene_ticks(scene, "main;bad\xff", 1);
	scene_ticks(scene, accents->str, 2);
	save(scene, "a");
	push("a", EXIT_SUCCESS);
	assert_file("series.txt", expected);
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
	assert_file("series.txt", APP "17000\n" CPU "deep host=alpha cpu/nanoseconds 7\n" CPU
				      "wordy host=alpha cpu/nanoseconds 220\n");
	counts("stored.folded --focus '^f169$'", 100);
	counts("stored.folded --focus '^f109x{40000}$'", 2);
}

static void only_a_fault_of_the_recording_is_for_good(G_GNUC_UNUSED void **state)
{
	static const char *const passing[] = { "500 {\"code\":\"internal\"}", "504 ", "404 not found",
					       "400 plain HTTP on a TLS port", "200 <html>Sign in" };
	g_autoptr(Scene) idle = recent_scene();

	start_server("");
	save_small("old", scene_create());
	save_small("new", recent_scene());
	save(idle, "idle");
	save_text("folded", "main 1\n");
	for (size_t i = 0; i < G_N_ELEMENTS(passing); i++) {
		save_text("answers.txt", passing[i]);
		push("new old", EXIT_FAILURE);
		assert_one_line("new was not delivered");
		assert_string_equal(out, "");
	}
	save_text("answers.txt", "-\n413 too large\n429 {\"code\":\"resource_exhausted\"}\n");
	push("old new folded idle new", EXIT_REFUSED);
	assert_true(g_regex_match_simple("^refused old: .*400.*ingestion window.*\nrefused new: .*413.*\n"
					 "refused folded: .*no time\ndelivered idle\ndelivered new\n$",
					 out, 0, 0));
	assert_file("requests.txt", "500 504 404 400 200 400 413 429 200 ");
	assert_file("series.txt", APP "5\n");
}

/* Nothing is mapped at address 0, so the first read of /proc/self/mem gives EIO. A socket cannot be opened.
 */
static void a_read_error_is_not_for_good_and_delays_no_other_file(G_GNUC_UNUSED void **state)
{
	start_server("");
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
	start_server("--tls misnamed.pem");
	push("a --pyroscope-ca misnamed.pem", EXIT_FAILURE);
	assert_one_line("cannot trust");
	assert_int_equal(stop_server(state), 0);
	start_server("--tls right.pem --login me:sesame --tenant team-a");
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(each_service_and_event_is_a_series, stop_server),
		cmocka_unit_test_teardown(names_and_labels_are_made_acceptable, stop_server),
		cmocka_unit_test_teardown(large_services_are_split_and_a_retry_adds_nothing, stop_server),
		cmocka_unit_test_teardown(only_a_fault_of_the_recording_is_for_good, stop_server),
		cmocka_unit_test_teardown(a_read_error_is_not_for_good_and_delays_no_other_file, stop_server),
		cmocka_unit_test_teardown(the_server_is_verified_and_gets_the_login, stop_server),
	};

	g_unsetenv("SYSPROF_PYROSCOPE_CREDENTIALS");
	g_setenv("no_proxy", "*", TRUE);
	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
