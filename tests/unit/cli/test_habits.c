/* What people type out of habit or by mistake: it works as it does in perf, or one line says what to type. */
#include <inttypes.h>

#include "cli/cli.h"
#include "cli/options/record.h"
#include "collect/capture/machine.h"
#include "unit/support/commands.h"

static int enter_folder(void **state)
{
	g_autoptr(Scene) scene = scene_create();

	if (commands_enter_folder(state))
		return -1;
	scene_ticks(scene, "main;serve;hash", 60);
	scene_ticks(scene, "main;serve;c:memcpy", 25);
	scene_switch(scene, "other", 200);
	scene_ticks(scene, "start;k:write", 10);
	scene_switch(scene, "third", 300);
	scene_ticks(scene, "start;idle", 5);
	save(scene, DEFAULT_RECORDING);
	return 0;
}

/* Stands in for `record`, and prints what its options came to. */
static int describe_options(int argc, char **argv)
{
	static struct record_options options;

	cli_parse(&record_options_argp, argc, argv, ARGP_IN_ORDER, &options);
	printf("hz=%" PRIu32 " all=%d inherit=%d cgroup=%s", options.capture.events.hz, options.whole_machine,
	       !options.target.no_inherit, options.target.cgroup ?: "");
	for (unsigned int i = 0; i < options.target.pids->len; i++)
		printf(" pid=%" PRIu32, g_array_index(options.target.pids, uint32_t, i));
	for (uint32_t i = 0; i < options.capture.events.count; i++) {
		const struct event *event = &options.capture.events.events[i];
		struct perf_event_attr attributes = event_attributes(&options.capture.events, event);

		printf(" %s%s%s", event->name, attributes.exclude_user ? " without user" : "",
		       attributes.exclude_kernel ? " without kernel" : "");
	}
	for (char **word = options.command; word && *word; word++)
		printf(" [%s]", *word);
	return EXIT_SUCCESS;
}

static int run_line(const char *line)
{
	if (g_str_has_prefix(line, "record"))
		return run_function(describe_options, line, RLIM_INFINITY);
	return g_str_has_prefix(line, "top") ? run_function(command_top, line, RLIM_INFINITY)
					     : run_within(line, RLIM_INFINITY);
}

static const char *output_of(const char *line)
{
	if (run_line(line))
		fail_msg("%s: %s", line, err);
	return out;
}

static void a_habit_gives_what_our_own_option_gives(G_GNUC_UNUSED void **state)
{
	static const char *const pairs[][2] = {
		{ "report -h", "report --help" },
		{ "report --stdio --no-children -n -g none", "report" },
		{ "report --stdio --sort dso", "report --by library" },
		{ "report --children", "report --sort total" },
		{ "report --sort dso,sym", "report --by symbol" },
		{ "report -s comm", "report --by process" },
		{ "report --sort=pid", "report --by thread" },
		{ "report -g graph,20,caller", "report --tree --cutoff 20" },
		{ "report --children --no-children", "report" },
		{ "report -g profile.sysprof", "report --tree" },
		{ "report --comms app,other", "report --comm app --comm other" },
		{ "report --dsos=libc.so.6", "report --library libc.so.6" },
		{ "report --percent-limit 20", "report --cutoff 20" },
		{ "report --pid 100 200 profile.sysprof", "report --pid 100,200" },
		{ "annotate --stdio memcpy", "annotate --symbol memcpy" },
		{ "annotate profile.sysprof memcpy", "annotate --symbol memcpy" },
		{ "annotate -s memcpy -i profile.sysprof", "annotate --symbol memcpy" },
		{ "record -h", "record --help" },
		{ "record -agF99 --call-graph dwarf,16384 -m 8 -- sleep 1", "record -a -F 99 sleep 1" },
		{ "record --call-graph=fp -i -G /web", "record --no-inherit --cgroup /web" },
		{ "record --off-cpu", "record --wall" },
		{ "record -e cpu-clock:pppH,faults:uk", "record -e cpu-clock,page-faults" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		g_autofree char *wanted = g_strdup(output_of(pairs[i][1]));

		assert_string_not_equal(wanted, "");
		assert_string_equal(output_of(pairs[i][0]), wanted);
	}
}

static void ids_may_be_separate_words_and_a_command_keeps_its_own(G_GNUC_UNUSED void **state)
{
	assert_contains(output_of("record -p 7 8 9 -F 5"),
			"hz=5 all=0 inherit=1 cgroup= pid=7 pid=8 pid=9 cpu-clock");
	assert_contains(output_of("record -p '7\n8' sleep 9"), " pid=7 pid=8 cpu-clock [sleep] [9]");
	assert_contains(output_of("record -p7 8 -- 9"), " pid=7 pid=8 cpu-clock [9]");
	assert_contains(output_of("record -g ls -h --stdio --frob -p 1 2"),
			" [ls] [-h] [--stdio] [--frob] [-p] [1] [2]");
	assert_contains(output_of("record -o -h true"), " [true]");
}

static void events_take_modes_and_the_rate_its_limit(G_GNUC_UNUSED void **state)
{
	g_autofree char *highest = g_strdup_printf("hz=%" PRId64 " ", machine_highest_rate());

	assert_contains(output_of("record -F max"), highest);
	assert_contains(output_of("record -e cycles:u,cycles:k"),
			" cycles:u without kernel cycles:k without user");
	assert_string_equal(err, "");
	assert_contains(output_of("record -e cycles:upp"), " cycles:u without kernel");
	assert_one_line("without precise addresses");
}

static void cpus_beside_a_command_differ_from_perf_and_say_so(G_GNUC_UNUSED void **state)
{
	output_of("record -C 0 -- sleep 5");
	assert_one_line("add -a");
	output_of("record -a -C 0 -- sleep 5");
	assert_string_equal(err, "");
}

static void a_path_is_doubted_as_a_task_s_name(G_GNUC_UNUSED void **state)
{
	output_of("record --comm /usr/bin/python3 --comm kworker/0:1");
	assert_one_line("--comm python3?");
}

static void the_rest_get_a_pointer(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "record -e sched:sched_switch", "-e context-switches" },
		{ "record -e 'syscalls:sys_enter_*'", "--wall" },
		{ "record -e kmem:kmalloc", "a tracepoint" },
		{ "record -e r003c", "no raw events" },
		{ "record -e cpu/event=0x3c,umask=0/", "no raw events" },
		{ "record -e {cycles,instructions}", "without the braces" },
		{ "record -e cpu-clock:u", "report --user" },
		{ "record -e cycles:G", ":u for user mode" },
		{ "record -e cylces:u", "did you mean cycles?" },
		{ "record -e LLC-load-miss", "did you mean LLC-load-misses?" },
		{ "record -b", "branch records" },
		{ "record --call-graph sleep 1", "fp, dwarf or lbr" },
		{ "record -D 500", "--since" },
		{ "record -p -d 5", "pgrep found nothing" },
		{ "record -d 5 -p", "pgrep found nothing" },
		{ "record -output x", "write --output, with two dashes" },
		{ "record --rate 99", "did you mean --freq?" },
		{ "record --user -- true", "report --user" },
		{ "record -o flame.PNG", ".svg or .html" },
		{ "report --json", "did you mean --format json?" },
		{ "report --sort totl", "did you mean total?" },
		{ "diff -o 1 a b", "not perf's column" },
		{ "diff", "profile.sysprof.old profile.sysprof" },
		{ "record -p nginx", "--comm nginx" },
		{ "record --duraton 5", "did you mean --duration?" },
		{ "record -ax", "no option -x in -ax" },
		{ "top --children", "its total" },
		{ "top --by thraed", "did you mean thread?" },
		{ "top -o flame.svg", "sysprof export" },
		{ "report --sort comm,dso", "a table has one key" },
		{ "report -g graph,0.5,callee", "--callers" },
		{ "report -g fractal", "--tree" },
		{ "report --time 1,2", "--since" },
		{ "report --by proces", "did you mean process?" },
		{ "report --fromat json", "did you mean --format?" },
		{ "report --user root", "-u root" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_int_equal(run_line(cases[i][0]), EXIT_USAGE);
		assert_one_line(cases[i][1]);
		assert_string_equal(out, "");
	}
}

/* A recording that is missing must not be reported as a function that is. */
static void annotate_tells_a_function_from_a_file(G_GNUC_UNUSED void **state)
{
	fails("annotate gone.sysprof", EXIT_FAILURE, "No such file");
	fails("annotate runs/gone", EXIT_FAILURE, "No such file");
	assert_int_equal(symlink("/proc/self/exe", "hash"), 0);
	assert_contains(output_of("annotate hash"), "hash in app: 60 ticks");
	assert_int_equal(link(DEFAULT_RECORDING, "memcpy"), 0);
	assert_contains(output_of("annotate memcpy"), "hash in app: 60 ticks");
	assert_int_equal(unlink("memcpy"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_habit_gives_what_our_own_option_gives),
		cmocka_unit_test(ids_may_be_separate_words_and_a_command_keeps_its_own),
		cmocka_unit_test(events_take_modes_and_the_rate_its_limit),
		cmocka_unit_test(cpus_beside_a_command_differ_from_perf_and_say_so),
		cmocka_unit_test(a_path_is_doubted_as_a_task_s_name),
		cmocka_unit_test(the_rest_get_a_pointer),
		cmocka_unit_test(annotate_tells_a_function_from_a_file),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
