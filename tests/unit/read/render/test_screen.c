/* The first screen of made-up profiles: its size, its hottest path, its hints and its next step. */
#include "base/function_name.h"
#include "cli/commands/next_step.h"
#include "read/render/paragraph.h"
#include "read/render/views.h"
#include "unit/support/commands.h"

/* The two lines that `record` may add. */
#define SAVED_LINES 2

static void report(const struct scene *scene)
{
	save(scene, "profile.sysprof");
	succeeds("report");

	g_autofree char *screen = g_strconcat(out, *err ? "\n" : "", err, NULL);
	g_auto(GStrv) lines = g_strsplit(screen, "\n", 0);

	if (count_lines(screen) + SAVED_LINES > 48)
		fail_msg("too many lines:\n%s", screen);
	for (char **line = lines; *line; line++)
		if (text_width(*line) > 120)
			fail_msg("too wide:\n%s", *line);
}

/* The command must also work, for which it may have no quoted spaces. */
static void assert_next(const struct scene *scene, const char *expected)
{
	g_autofree char *command = next_step(scene->profile, scene->tally, "profile.sysprof");

	assert_string_equal(command + strlen("sysprof "), expected);
	save(scene, "profile.sysprof");
	succeeds(expected);
}

static void add_event(struct scene *scene, const char *name)
{
	struct profile_event event = { scene->run, scene_string(scene, name), scene_string(scene, "events"),
				       .period = 100 };

	scene->next.event = profile_add_event(scene->profile, &event);
}

/* Each of its processes has long names, some of them in wide characters, and needs a hint. */
static void add_crowd(struct scene *scene)
{
	g_autofree char *filler = g_strnfill(150, 'x');

	for (uint32_t i = 0; i < 30; i++) {
		g_autofree char *name = g_strdup_printf("%u計算%s", i, filler);
		g_autofree char *stack = g_strdup_printf("main;/%s.py!%s;/%s.py!C.%s;/lib/%s.so!f<%s>", name,
							 name, name, name, name, name);

		scene_switch(scene, name, 4000000 + i);
		scene_ticks(scene, stack, 40);
		scene->next.stop = STOP_UNMAPPED;
		scene_ticks(scene, "main;?", 10);
		scene->next.stop = STOP_ROOT;
	}
}

static void a_crowded_screen_fits(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_count(scene, COUNTER_LOST, 123456789);
	scene_count(scene, COUNTER_TASK_EVENTS_LOST, 1234);
	add_crowd(scene);
	for (int events = 1; events <= 16; events++) {
		g_autofree char *name = g_strdup_printf("%0*d", events * events, events);

		report(scene);
		assert_contains(out, "Ticks per Python function");
		assert_contains(out, "\nHottest path (");
		assert_contains(out, "\nTicks per symbol");
		assert_contains(out, "\nTicks per library");
		assert_contains(out, "\nTicks per process");
		assert_contains(out, "\nStats:");
		add_event(scene, name);
		scene_ticks(scene, "main;touch", 3);
	}
}

static void hints_beyond_three_are_counted_and_can_be_read(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	for (uint32_t i = 0; i < 3; i++) {
		scene_switch(scene, (char[]){ 'a' + i, 0 }, 200 + i);
		scene_ticks(scene, "main;?", 50 - i);
	}
	report(scene);
	assert_int_equal(count_lines(err), 3);
	assert_lacks(err, "--hints");
	scene_count(scene, COUNTER_LOST, 9);
	report(scene);
	assert_int_equal(count_lines(err), 3);
	assert_true(g_str_has_prefix(err, "9 ticks"));
	assert_contains(err, "\na (200): 100% of ticks are unnamed");
	assert_contains(err, "\n`sysprof report --hints` has 2 more hints.\n");
	succeeds("report --hints");
	assert_int_equal(count_lines(out), 4);
	assert_contains(out, "c (202): 100%");
}

static void a_long_hint_points_to_its_end(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GString) note = g_string_new(NULL);

	for (int i = 0; i < 20; i++)
		g_string_append_printf(note, "This is sentence %d. ", i);
	profile_add_note(scene->profile,
			 &(struct profile_note){ scene->run, 0, scene_string(scene, note->str), 0 });
	scene_ticks(scene, "main", 1);
	report(scene);
	assert_int_equal(count_lines(err), 2);
	assert_contains(err, "sentence 8. `report --hints` says more.\n");
	succeeds("report --hints");
	assert_contains(out, note->str);
}

static void a_script_is_charged_with_what_it_calls(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;/a.py!<module>;/a.py!serve;/a.py!search;?", 40);
	scene_ticks(scene, "main;/a.py!<module>;/a.py!serve;/a.py!search;c:memcmp", 30);
	scene_ticks(scene, "main;/a.py!<module>;/a.py!serve;/a.py!render", 20);
	scene_ticks(scene, "main;k:read", 10);
	report(scene);
	assert_true(g_str_has_prefix(out, "app (100): 10.0 s at 100 Hz, 1.0 s of CPU in 100 ticks"));
	assert_contains(out, "file\n      70   70.0%       70   70.0%  search    a.py:");
	assert_contains(out, "Hottest path (70.0%):  serve > search\n");
	assert_next(scene, "annotate --symbol search");
	assert_contains(out, "search in a.py, with its calls: 70 ticks");
	assert_contains(out, "      30   42.9%    > memcmp  in libc.so.6\n");
	succeeds("report --by function --format csv");
	assert_contains(out, "\"[native code]\",\"\",10,10,");
}

static void the_path_leaves_out_start_up_and_libraries(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "_start;c:__libc_start_main;main;index;std::sort<int>;c:memcpy", 60);
	scene_ticks(scene, "_start;c:__libc_start_main;main;index;c:malloc;k:page_fault", 30);
	scene_ticks(scene, "_start;c:__libc_start_main;main;render", 10);
	report(scene);
	assert_lacks(out, "function");
	assert_contains(out, "Hottest path (90.0%):  main > index\n");
	assert_next(scene, "annotate --symbol index");

	g_autoptr(json_t) answer = json_from("annotate --symbol index --format json");
	const char *callee;
	int total;

	assert_int_equal(json_unpack(answer, "{s[!] s[{si s[{s[{ss}]}]}]}", "functions", "calls", "total",
				     &total, "lines", "callees", "name", &callee),
			 0);
	assert_int_equal(total, 90);
	assert_string_equal(callee, "std::sort<int>");
	fails("annotate --symbol absent", EXIT_FAILURE, "no function called 'absent'");
}

static void the_path_finds_a_function_with_many_callers(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;a;escape", 20);
	scene_ticks(scene, "main;b;escape", 20);
	scene_ticks(scene, "main;c;escape", 20);
	scene_ticks(scene, "main;d", 40);
	report(scene);
	assert_contains(out, "Hottest path (60.0%):  ... > escape\n");
}

static void a_recursion_is_one_step(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;walk;visit;walk;weigh", 30);
	scene_ticks(scene, "main;walk;visit;walk;visit;walk;weigh", 30);
	scene_ticks(scene, "main;walk;weigh", 30);
	scene_ticks(scene, "main", 10);
	report(scene);
	assert_contains(out, "Hottest path (90.0%):  main > walk > weigh\n");
}

static void a_stripped_programs_path_stays_with_most_of_its_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "?;c:memcmp", 22);
	scene_ticks(scene, "?;c:malloc", 20);
	scene_ticks(scene, "?;c:free", 19);
	scene_ticks(scene, "?;c:strlen", 19);
	scene_ticks(scene, "?", 20);
	report(scene);
	assert_contains(out, "Hottest path (100.0%):  app+0x1000\n");
	assert_next(scene, "report --tree");
	scene_ticks(scene, "?;c:memcpy", 900);
	assert_next(scene, "report --callers memcpy");
}

static void a_shortened_name_can_be_pasted(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree char *filler = g_strnfill(500, 'T');
	g_autofree char *stack = g_strconcat("main;Cache<", filler, ">::find", NULL);

	scene_ticks(scene, stack, 10);
	report(scene);
	assert_contains(out, "main > Cache<...>::find\n");
	fails("annotate --symbol find", EXIT_FAILURE, "Did you mean 'Cache<...>::find'?");
	fails("report --callers find", EXIT_FAILURE, "Did you mean: Cache<...>::find.");
	succeeds("annotate --symbol Cache<...>::find");
	succeeds("report --callers Cache<...>::find");
}

static void the_next_step_on_a_busy_machine_is_one_program(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	assert_next(scene, "info");
	for (uint32_t i = 0; i < 3; i++) {
		scene_switch(scene, (char[]){ 'a' + i, 0 }, 200 + i);
		scene_ticks(scene, "main;work", 30 + i);
	}
	report(scene);
	assert_contains(out, "main > work  (in c)\n");
	assert_next(scene, "report --comm c");
}

static void rows_can_be_sorted_by_total(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;index;hash", 6);
	scene_ticks(scene, "main;index", 1);
	scene_ticks(scene, "main;render", 3);
	save(scene, "profile.sysprof");
	succeeds("report --by symbol --sort total --cutoff 70");
	assert_contains(out, "  0    0.0%       10  100.0%  main    app\n"
			     "       1   10.0%        7   70.0%  index   app\n"
			     "       9   90.0%                   (2 more");
	succeeds("report --by symbol --sort self --top 1");
	assert_contains(out, "  hash ");
	fails("report --by line --sort total", 2, "only self ticks");
}

static void a_function_and_its_inlined_copies_are_one_row(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_line host = { .file = scene_string(scene, "a.c"), .number = 9 };
	struct profile_line copy = { .caller = profile_add_line(scene->profile, &host),
				     .name = scene_string(scene, "hash"),
				     .file = host.file,
				     .number = 2 };
	struct profile_location location = { .function = scene_function(scene, scene->app, "main", 0x2000),
					     .line = profile_add_line(scene->profile, &copy) };

	scene_ticks_at(scene,
		       profile_add_stack(
			       scene->profile,
			       &(struct profile_stack){ 0, profile_add_location(scene->profile, &location) }),
		       5);
	for (int compiled = 0; compiled < 2; compiled++) {
		int self, inlined;

		scene_ticks(scene, "hash", compiled);
		report(scene);
		assert_int_equal(!!strstr(out, "hash (inlined)"), !compiled);

		g_autoptr(json_t) answer = json_from("report --format json");

		assert_int_equal(
			json_unpack(answer, "{s[{si sb} {}!]}", "rows", "self", &self, "inlined", &inlined),
			0);
		assert_int_equal(self, 5 + compiled);
		assert_int_equal(inlined, !compiled);
	}
}

static void a_comparison_has_the_languages_functions(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	const char *name, *verdict;

	scene_ticks(scene, "main;/a.py!render;?", 500);
	scene_ticks(scene, "main;/a.py!search;?", 100);
	save(scene, "old");
	scene_postpone(scene);
	scene_ticks(scene, "main;/a.py!search;?", 400);
	save(scene, "new");
	succeeds("diff old new");
	assert_contains(out, "per Python function");

	g_autoptr(json_t) answer = json_from("diff old new --format json");

	assert_int_equal(json_unpack(answer, "{s{s[{ss ss}]}}", "functions", "rows", "name", &name, "verdict",
				     &verdict),
			 0);
	assert_string_equal(name, "search");
	assert_string_equal(verdict, "more");
}

static void the_jdk_counts_for_the_method_that_called_it(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	const char *name;

	scene_ticks(scene, "[java]!Shop.main;[java]!Shop.buy", 500);
	scene_ticks(scene, "[java]!java.lang.ref.Reference.process", 50);
	save(scene, "old");
	scene_postpone(scene);
	scene_ticks(scene, "[java]!Shop.main;[java]!Shop.find;[java]!java.util.List.indexOf;c:memcmp", 450);
	report(scene);
	assert_contains(out, "Java function, with the native code and JDK methods that each called:");
	assert_contains(out, "     450   45.0%      450   45.0%  Shop.find ");
	assert_contains(out, "      50    5.0%       50    5.0%  java.lang.ref.Reference.process ");
	succeeds("report --by function");
	assert_contains(out, "       0    0.0%      450   45.0%  java.util.List.indexOf ");

	g_autoptr(json_t) answer = json_from("diff old profile.sysprof --format json");

	assert_int_equal(json_unpack(answer, "{s{s[{ss}]}}", "functions", "rows", "name", &name), 0);
	assert_string_equal(name, "Shop.find");
}

static void java_overloads_can_be_told_apart(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id library = leaf_function(scene->profile, scene_stack(scene, "[java]!Shop.main"))->library;
	const char *const full_names[] = { "Shop.find(int)", "Shop.find(String)" };

	for (uint32_t i = 0; i < 4; i++) {
		struct profile_function function = { .library = library,
						     .name = scene_string(scene, "Shop.find"),
						     .linkage_name = scene_string(scene, full_names[i / 2]) };
		struct profile_line line = { .file = scene_string(scene, "org/Shop.java"), .number = 20 - i };
		struct profile_location location = { .function =
							     profile_add_function(scene->profile, &function),
						     .line = profile_add_line(scene->profile, &line) };

		scene_ticks_at(
			scene,
			profile_add_stack(scene->profile,
					  &(struct profile_stack){
						  0, profile_add_location(scene->profile, &location) }),
			5);
	}
	report(scene);
	assert_contains(out, "Shop.find  Shop.java:17\n");
	assert_contains(out, "Shop.find  Shop.java:19\n");
	succeeds("report --by symbol --full-names");
	assert_contains(out, full_names[0]);
	assert_contains(out, full_names[1]);
}

static void large_overheads_are_named(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "/jdk/libjvm.so!WorkerThread::run;/jdk/libjvm.so!mark", 19);
	scene_ticks(scene, "WorkerThread::run", 11);
	report(scene);
	assert_lacks(out, "Overhead");
	scene_ticks(scene, "/jdk/libjvm.so!WorkerThread::run;/jdk/libjvm.so!mark", 31);
	scene_ticks(scene, "/lib/ld-linux.so.2!?;k:page_fault", 15);
	scene_ticks(scene, "k:do_exit;k:unmap", 15);
	scene_ticks(scene, "main;/lib/ld-linux.so.2!?", 9);
	report(scene);
	assert_contains(
		out,
		"\nOverhead:  garbage collection 50.0%, starting and ending processes or threads 30.0%\n\n");
	assert_next(scene, "report --by thread");
}

static void the_next_step_asks_for_no_callers_that_are_missing(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	((struct profile_run *)profile_run(scene->profile, scene->run))->unwind = scene_string(scene, "none");
	scene->next.stop = STOP_NOT_UNWOUND;
	scene_ticks(scene, "c:memcpy", 10);
	assert_next(scene, "report --by symbol");
}

static void the_next_step_makes_room_for_a_long_path(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree char *path = g_strnfill(50, 'p');

	scene_ticks(scene, "main;org::example::shop::orders::storage::Ledger::find_duplicates", 10);

	g_autofree char *command = next_step(scene->profile, scene->tally, path);

	assert_true(strlen("Next: ") + strlen(command) <= 120);
	assert_contains(command, "Ledger::find_duplicates ");
	save(scene, path);
	succeeds(command + strlen("sysprof "));
}

static void long_names_keep_the_methods_name(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *name;
		size_t width;
		const char *expected;
	} cases[] = {
		{ "ns::Map<int, long>::find(Key const&)", 36, "ns::Map<int, long>::find(Key const&)" },
		{ "ns::Map<int, long>::find(Key const&)", 35, "ns::Map<int, long>::find(...)" },
		{ "ns::Map<int, long>::find(Key const&)", 28, "ns::Map<...>::find(...)" },
		{ "ns::Map<int, long>::find(Key const&)", 12, "...find(...)" },
		{ "std::operator<< <std::char_traits<char> >", 30, "std::operator<< <...>" },
		{ "Less<Order const*>::operator()(Order const*)", 30, "Less<...>::operator()(...)" },
		{ "org.example.shop.OrderService.place", 25, "...OrderService.place" },
		{ "example.org/shop/store.(*Cache[go.shape.int]).Get", 30, "...store.(*Cache[...]).Get" },
		{ "shop::orders::place::{{closure}}", 25, "...place::{{closure}}" },
		{ "App\\Http\\Controllers\\Order::show", 16, "...Order::show" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *shortened = function_name_shorten(cases[i].name, cases[i].width);

		assert_string_equal(shortened, cases[i].expected);
		assert_true(function_name_is_spelled(cases[i].name, shortened));
		assert_false(function_name_is_spelled("ns::Map<int, long>::erase(Key const&)", shortened));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crowded_screen_fits),
		cmocka_unit_test(hints_beyond_three_are_counted_and_can_be_read),
		cmocka_unit_test(a_long_hint_points_to_its_end),
		cmocka_unit_test(a_script_is_charged_with_what_it_calls),
		cmocka_unit_test(the_path_leaves_out_start_up_and_libraries),
		cmocka_unit_test(the_path_finds_a_function_with_many_callers),
		cmocka_unit_test(a_recursion_is_one_step),
		cmocka_unit_test(a_stripped_programs_path_stays_with_most_of_its_time),
		cmocka_unit_test(a_shortened_name_can_be_pasted),
		cmocka_unit_test(the_next_step_on_a_busy_machine_is_one_program),
		cmocka_unit_test(rows_can_be_sorted_by_total),
		cmocka_unit_test(a_function_and_its_inlined_copies_are_one_row),
		cmocka_unit_test(a_comparison_has_the_languages_functions),
		cmocka_unit_test(the_jdk_counts_for_the_method_that_called_it),
		cmocka_unit_test(java_overloads_can_be_told_apart),
		cmocka_unit_test(large_overheads_are_named),
		cmocka_unit_test(the_next_step_asks_for_no_callers_that_are_missing),
		cmocka_unit_test(the_next_step_makes_room_for_a_long_path),
		cmocka_unit_test(long_names_keep_the_methods_name),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
