#include "base/clock.h"
#include "base/text.h"
#include "read/render/views.h"
#include "unit/support/scene.h"

static const struct table_style everything = { 0 };

static char *folded(const struct scene *scene, struct naming naming)
{
	return exported("folded", scene->profile, scene->tally, naming);
}

static void assert_folded(const struct scene *scene, struct naming naming, const char *expected)
{
	g_autofree char *text = folded(scene, naming);

	assert_string_equal(text, expected);
}

/* Only the event that the scene's ticks are of. */
static struct events *sampled_event(const struct scene *scene)
{
	struct events *events =
		events_create(scene->profile, event_of(scene->profile, scene->tally).name, NULL);

	tally_distribute(scene->tally, events->by_id);
	return events;
}

static char *table(const struct scene *scene, enum ranking_key key, struct table_style style,
		   enum table_format format)
{
	g_autoptr(Events) events = sampled_event(scene);
	g_autoptr(Ranking) ranking = ranking_create(events, key, style.naming);
	GString *out = g_string_new(NULL);

	style.format = format;
	ranking_write(out, ranking, &style);
	return g_string_free(out, FALSE);
}

/* @expected is "name self total" for each row, comma-separated. */
static void assert_rows(const struct scene *scene, enum ranking_key key, struct naming naming,
			const char *expected)
{
	g_autoptr(Events) events = sampled_event(scene);
	g_autoptr(Ranking) ranking = ranking_create(events, key, naming);
	g_autoptr(GString) rows = g_string_new(NULL);

	for (const struct ranking_row *row = ranking->rows; row < ranking->rows + ranking->count; row++)
		g_string_append_printf(rows, "%s%s %d %d", rows->len ? ", " : "", row->name,
				       (int)row->costs->self.ticks, (int)row->costs->total.ticks);
	assert_string_equal(rows->str, expected);
}

static char *first_screen(const struct scene *scene, struct table_style style)
{
	GString *out = g_string_new(NULL);
	g_autoptr(Events) events = events_split(scene->profile, scene->tally);

	first_screen_write(out, events, &style);
	return g_string_free(out, FALSE);
}

static struct scene *busy_machine(void)
{
	struct scene *scene = scene_create();

	scene->next.unwound_in_kernel = true;
	scene_ticks(scene, "main;hot", 50);
	scene->next.unwound_in_kernel = false;
	scene_ticks(scene, "main;hot;k:read", 20);
	scene->next.cpu = 1;
	scene_switch(scene, "cc1", 201);
	scene_ticks(scene, "main;?", 15);
	scene_switch(scene, "cc1", 202);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "j:loop", 14);
	scene_ticks_at(scene, 0, 1);
	scene_count(scene, COUNTER_IDLE, 306);
	scene_count(scene, COUNTER_LOST, 2);
	scene_count(scene, COUNTER_OWN_CPU_NS, 40 * NS_PER_MS);
	return scene;
}

static void the_first_screen_has_its_shape(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = busy_machine();
	g_autofree char *text = first_screen(scene, (struct table_style){ .top = 3 });

	assert_string_equal(
		text,
		"app (100) and 2 more processes: 10.0 s at 100 Hz, 1.0 s of CPU in 100 ticks (cpu-clock) on "
		"2 CPUs, 25.0% busy\n"
		"\n"
		"Ticks per JIT function, with the native code that each called:\n"
		"    self       %    total       %  function  file\n"
		"      14   14.0%       14   14.0%  loop      [jit]:4096\n"
		"\n"
		"Hottest path (70.0%):  main > hot  (in app)\n"
		"\n"
		"Ticks per symbol:\n"
		"    self       %    total       %  symbol      library\n"
		"      50   50.0%       70   70.0%  hot         app\n"
		"      20   20.0%       20   20.0%  read        [kernel]\n"
		"      15   15.0%       15   15.0%  app+0x1000  app\n"
		"      15   15.0%                   (3 more)\n"
		"\n"
		"Ticks per library:\n"
		"    self       %    total       %  library\n"
		"      65   65.0%       85   85.0%  app\n"
		"      20   20.0%       20   20.0%  [kernel]\n"
		"      14   14.0%       14   14.0%  [jit]\n"
		"       1    1.0%                   (1 more)\n"
		"\n"
		"Ticks per process:\n"
		"      70   70.0%  app (100)   whole stacks 100%   named 100%\n"
		"      30   30.0%  cc1 x2      whole stacks  50%   named  46%\n"
		"\n"
		"Stats:\n"
		"  kernel 20.0%, native 65.0%, JIT 14.0%; not in a symbol 16.0%; unaccounted 1; lost 2; "
		"sysprof's own CPU 0.2%\n");
}

static void every_table_adds_up_to_the_total(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = busy_machine();

	for (enum ranking_key key = 0; key < BY_PROCESS_NAME; key++) {
		g_autofree char *text = table(scene, key, (struct table_style){ .top = 1 }, TABLE_JSON);
		g_autoptr(json_t) report = json_loads(text, 0, NULL);
		int total, omitted, self, row_total;
		const char *name, *library;

		assert_int_equal(json_unpack(report, "{si si s[{ss ss si si}!]}", "total_ticks", &total,
					     "omitted_ticks", &omitted, "rows", "name", &name, "library",
					     &library, "self", &self, "total", &row_total),
				 0);
		assert_int_equal(total, 100);
		assert_int_equal(self + omitted, 100);
	}
	assert_rows(scene, BY_PROCESS, everything.naming, "app 70 70, cc1 15 15, cc1 15 15");
	assert_rows(scene, BY_CPU, everything.naming, "0 70 70, 1 30 30");
	assert_rows(scene, BY_HOST, everything.naming, "alpha 100 100");
	assert_rows(scene, BY_CGROUP, everything.naming, "[unknown] 100 100");
	assert_folded(scene, everything.naming,
		      "app;main;hot 50\n"
		      "app;main;hot;read_[k] 20\n"
		      "cc1;[truncated];[unknown] 1\n"
		      "cc1;[truncated];loop_[j] 14\n"
		      "cc1;main;app+0x1000 15\n");
}

static void thread_rows_carry_ids_and_quality(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = busy_machine();
	g_autofree char *csv = table(scene, BY_THREAD, everything, TABLE_CSV);

	assert_contains(
		csv, "name,library,self,total,self_percent,total_percent,whole,named,pid,tid,process,host,");
	assert_contains(csv, "\n\"cc1\",\"\",15,15,15.0,15.0,0,14,202,202,\"cc1\",\"alpha\",");
}

static void the_cutoff_keeps_rows_at_it_and_is_named(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = busy_machine();
	g_autofree char *text = table(scene, BY_SYMBOL, (struct table_style){ .cutoff = 20 }, TABLE_TEXT);

	assert_contains(text, "read");
	assert_contains(text, "      30   30.0%                   (4 more, below the cutoff of 20%)\n");
}

static void info_counts_each_kind_of_tick(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = busy_machine();
	g_autoptr(GString) out = g_string_new(NULL);
	static const char *const expected[] = {
		"\"format_version\": 1,",   "\"file_bytes\": 77,",
		"\"ticks\": 100,",          "\"lost\": 2,",
		"\"whole_stacks\": 85,",    "\"unwound_in_kernel\": 50,",
		"\"user_mode_ticks\": 80,", "\"whole_user_mode_ticks\": 65,",
		"\"no_rule\": 15,",         "\"other\": 1\n",
		"\"complete\": false,",     "\"start\": \"2025-03-01T03:05:00Z\",",
	};
	g_auto(QueryResult) result = { .input = { .files = { .major = 1, .file_bytes = 77 }, .ticks = 100 } };

	query_result_init(&result);
	info_json(out, scene->profile, scene->tally, &result.input);
	scene->next.stop = 200;
	scene_ticks(scene, "main", 1);
	result.input.ticks++;
	info_json(out, scene->profile, scene->tally, &result.input);
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
		assert_contains(out->str, expected[i]);
}

static void recursion_counts_once_and_ties_go_by_name(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;odd;even;odd", 3);
	scene_ticks(scene, "main;odd;even;odd;even", 3);
	assert_rows(scene, BY_SYMBOL, everything.naming, "even 3 6, odd 3 6, main 0 6");
	assert_rows(scene, BY_LIBRARY, everything.naming, "app 6 6");
}

static void tick_in(struct scene *scene, profile_id library, uint64_t start, unsigned int ticks)
{
	scene_ticks_at(scene, scene_call(scene, 0, scene_function(scene, library, "init", start)), ticks);
}

static void rows_follow_builds_not_names_or_paths(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	tick_in(scene, scene->app, 0x10, 8);
	tick_in(scene, scene_library(scene, "/opt/copy", "aa", CODE_NATIVE), 0x10, 16);
	tick_in(scene, scene->app, 0x20, 4);
	tick_in(scene, scene_library(scene, "/bin/app", "bb", CODE_NATIVE), 0x10, 3);
	tick_in(scene, scene_library(scene, "/one/app", NULL, CODE_NATIVE), 0x10, 2);
	tick_in(scene, scene_library(scene, "/two/app", NULL, CODE_NATIVE), 0x10, 1);
	assert_rows(scene, BY_SYMBOL, everything.naming,
		    "init 24 24, init 4 4, init 3 3, init 2 2, init 1 1");
	assert_rows(scene, BY_LIBRARY, everything.naming, "app 28 28, app 3 3, app 2 2, app 1 1");
	assert_folded(scene, everything.naming, "app;init 34\n");
}

static void tick_inlined_in(struct scene *scene, const char *host, unsigned int ticks)
{
	struct profile *profile = scene->profile;
	profile_id line = profile_add_line(profile, &(struct profile_line){ .number = ticks });

	line = profile_add_line(
		profile, &(struct profile_line){ .caller = line, .name = scene_string(scene, "middle") });
	line = profile_add_line(
		profile, &(struct profile_line){ .caller = line, .name = scene_string(scene, "inner") });

	struct profile_location location = { scene_function(scene, scene->app, host, 0), line, 4 };

	scene_ticks_at(scene,
		       profile_add_stack(profile, &(struct profile_stack){ 0, profile_add_location(
										      profile, &location) }),
		       ticks);
}

static void inlined_frames_are_expanded_unless_told(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct naming no_inline = { .no_inline = true };

	tick_inlined_in(scene, "a", 2);
	tick_inlined_in(scene, "b", 1);
	assert_rows(scene, BY_SYMBOL, everything.naming, "inner 3 3, a 0 2, b 0 1, middle 0 3");
	assert_rows(scene, BY_SYMBOL, no_inline, "a 2 2, b 1 1");
	assert_folded(scene, everything.naming,
		      "app;a;middle_[i];inner_[i] 2\napp;b;middle_[i];inner_[i] 1\n");
	assert_folded(scene, no_inline, "app;a 2\napp;b 1\n");
}

static void tick_in_function(struct scene *scene, struct profile_function function, unsigned int ticks)
{
	scene_ticks_at(scene, scene_call(scene, 0, profile_add_function(scene->profile, &function)), ticks);
}

static void full_names_have_parameters_and_hashes(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	const char *const names[][2] = { { "f", "f@GLIBC" },
					 { "core::run", "_ZN4core3run17h0123456789abcdefE" },
					 { "ns::add", "_ZN2ns3addEiPKc" } };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		tick_in_function(
			scene,
			(struct profile_function){ .name = scene_string(scene, names[i][0]),
						   .linkage_name = scene_string(scene, names[i][1]) },
			i + 1);
	assert_rows(scene, BY_SYMBOL, everything.naming, "ns::add 3 3, core::run 2 2, f 1 1");
	assert_rows(scene, BY_SYMBOL, (struct naming){ .full_names = true },
		    "ns::add(int, char const*) 3 3, core::run::h0123456789abcdef 2 2, f 1 1");
}

static void stats_split_jit_ticks_by_tier(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	for (uint32_t tier = TIER_INTERPRETED; tier <= TIER_OPTIMISED + 1; tier++)
		tick_in_function(scene, (struct profile_function){ .library = scene->jit, .tier = tier },
				 tier);

	g_autofree char *text = first_screen(scene, everything);

	assert_contains(text,
			"JIT 100.0% (optimised 30.0%, baseline 20.0%, interpreted 10.0%, other 40.0%);");
}

static void long_and_wide_names_keep_the_columns(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree char *filler = g_strnfill(500, 'T');
	g_autofree char *name = g_strconcat("begin_", filler, "_end", NULL);

	scene_ticks(scene, name, 2);
	scene_ticks(scene, "計算", 1);

	g_autofree char *text = table(scene, BY_SYMBOL, everything, TABLE_TEXT);
	g_autofree char *full =
		table(scene, BY_SYMBOL, (struct table_style){ .naming.full_names = true }, TABLE_TEXT);
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	assert_contains(lines[2], "begin_TT");
	assert_contains(lines[2], "TT...TT");
	assert_contains(lines[2], "TT_end  app");
	assert_int_equal(strlen(lines[2]), 104);
	assert_contains(lines[3], "計算");
	assert_int_equal(strlen(lines[3]), 104 + 2); /* each character is three bytes in two columns */
	assert_contains(full, name);
}

static void hostile_names_stay_escaped_everywhere(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	const char *name = "=a;\"b\"\n\033[2J\xc2\x9b\xe2\x80\xae\xe6\x97";
	const char *escaped = "=a;\"b\"\\x0a\\x1b[2J\\u009b\\u202e\xef\xbf\xbd";

	scene_switch(scene, name, 7);
	scene_ticks_at(
		scene,
		scene_call(scene, 0,
			   scene_function(scene, scene_library(scene, name, NULL, CODE_NATIVE), name, 0)),
		3);
	for (enum ranking_key key = BY_SYMBOL; key <= BY_THREAD; key++) {
		g_autofree char *text = table(scene, key, everything, TABLE_TEXT);
		g_autofree char *csv = table(scene, key, everything, TABLE_CSV);
		g_autofree char *json = table(scene, key, everything, TABLE_JSON);
		g_autoptr(json_t) parsed = json_loads(json, 0, NULL);

		assert_contains(text, escaped);
		assert_null(strpbrk(text, "\033\x9b\xae"));
		assert_true(g_utf8_validate(text, -1, NULL) && g_utf8_validate(csv, -1, NULL));
		assert_contains(csv, "\n\"'=a;\"\"b\"\"\\x0a\\x1b");
		assert_lacks(csv, "\"=");
		assert_non_null(parsed);
		assert_true(g_str_is_ascii(json) && !strchr(json, '\033'));
	}

	g_autofree char *lines = folded(scene, everything.naming);
	g_auto(GStrv) frames = g_strsplit_set(lines, ";\n", 0);

	assert_int_equal(g_strv_length(frames), 3);
	assert_true(g_str_has_suffix(frames[1], " 3") && g_utf8_validate(lines, -1, NULL));
}

static void weigh(struct scene *scene, const char *frames, unsigned int samples, uint64_t weight)
{
	scene->next.weight = weight;
	scene_ticks(scene, frames, samples);
}

static void switch_event(struct scene *scene, const char *name, uint32_t hz, uint64_t period)
{
	struct profile_event event = { scene->run, scene_string(scene, name), scene_string(scene, "events"),
				       hz, .period = period };

	scene->next.event = profile_add_event(scene->profile, &event);
}

static void each_event_has_a_column(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;hot", 30);
	scene_ticks(scene, "main;warm", 10);
	switch_event(scene, "page-faults", 0, 100);
	weigh(scene, "main;warm", 1, 100);
	weigh(scene, "main;touch", 3, 100);

	g_autofree char *text = first_screen(scene, (struct table_style){ .top = 2 });
	g_autoptr(Events) events = events_split(scene->profile, scene->tally);
	g_autoptr(Ranking) ranking = ranking_create(events, BY_SYMBOL, everything.naming);
	g_autoptr(GString) data = g_string_new(NULL);

	assert_contains(text,
			"10.0 s on 2 CPUs:\n"
			"  cpu-clock at 100 Hz: 40 ticks for about 400.0 ms, 100.0% busy\n"
			"  page-faults at 1 in 100: 4 samples for about 400 events\n\n"
			"Hottest path (75.0%):  main > hot\n\n"
			"Ticks per symbol:\n"
			"    self       %    total       %  cpu-clock  page-faults       %  symbol  library\n"
			"      30   75.0%       30   75.0%   300.0 ms            0    0.0%  hot     app\n"
			"      10   25.0%       10   25.0%   100.0 ms          100   25.0%  warm    app\n"
			"       0    0.0%                      0.0 ms          300   75.0%  (2 more)\n");
	ranking_write(data, ranking, &(struct table_style){ .format = TABLE_JSON });
	ranking_write(data, ranking, &(struct table_style){ .format = TABLE_CSV });
	assert_contains(data->str, "{\"by\": \"symbol\", \"total_ticks\": 40,");
	assert_contains(data->str, "\"page-faults\": {\"self\": 0, \"total\": 4, \"self_percent\": 0.0, "
				   "\"total_percent\": 100.0,");
	assert_contains(data->str, ",\"page-faults.self_weight\",\"page-faults.total_weight\"\n");
	assert_contains(data->str, ",0,0,0.0,0.0,0,0,3,3,75.0,75.0,300,300\n");
}

static void shares_and_order_go_by_weight(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	switch_event(scene, "cycles", 999, 1000);
	weigh(scene, "main;often", 10, 100000);
	weigh(scene, "main;k:heavy", 1, 3000000);

	g_autofree char *text = table(scene, BY_SYMBOL, (struct table_style){ .cutoff = 50 }, TABLE_TEXT);

	assert_string_equal(
		text, "Samples per symbol:\n"
		      "    self       %    total       %     cycles  symbol  library\n"
		      "       1   75.0%        1   75.0%       3.0M  heavy   [kernel]\n"
		      "      10   25.0%                        1.0M  (2 more, below the cutoff of 50%)\n");
	assert_folded(scene, everything.naming, "app;main;heavy_[k] 3000000\napp;main;often 1000000\n");
}

static void rates_add_up_by_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_event fast = *profile_event(scene->profile, scene->event);

	scene_ticks(scene, "k:slow", 3);
	scene_count(scene, COUNTER_IDLE, 4);
	fast.run = profile_add_run(scene->profile, &(struct profile_run){ .cpus = 2 });
	fast.hz = 1000;
	fast.period = NS_PER_MS;
	scene->next.event = profile_add_event(scene->profile, &fast);
	weigh(scene, "fast", 10, NS_PER_MS);

	g_autofree char *text = first_screen(scene, everything);

	assert_rows(scene, BY_SYMBOL, everything.naming, "slow 3 3, fast 10 10");
	assert_contains(text,
			"at 100 to 1000 Hz, 0.040 s of CPU in 13 ticks (cpu-clock) on 2 CPUs, 50.0% busy\n");
	assert_contains(text, "kernel 75.0%, native 25.0%");
}

static void another_events_losses_are_not_busy_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main", 400);
	scene_count(scene, COUNTER_IDLE, 1500);
	switch_event(scene, "page-faults", 0, 1);
	scene_count(scene, COUNTER_LOST, 50000);

	g_autofree char *text = first_screen(scene, everything);

	assert_contains(text, ", 25.0% busy\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_screen_has_its_shape),
		cmocka_unit_test(every_table_adds_up_to_the_total),
		cmocka_unit_test(thread_rows_carry_ids_and_quality),
		cmocka_unit_test(the_cutoff_keeps_rows_at_it_and_is_named),
		cmocka_unit_test(info_counts_each_kind_of_tick),
		cmocka_unit_test(recursion_counts_once_and_ties_go_by_name),
		cmocka_unit_test(rows_follow_builds_not_names_or_paths),
		cmocka_unit_test(inlined_frames_are_expanded_unless_told),
		cmocka_unit_test(full_names_have_parameters_and_hashes),
		cmocka_unit_test(stats_split_jit_ticks_by_tier),
		cmocka_unit_test(long_and_wide_names_keep_the_columns),
		cmocka_unit_test(each_event_has_a_column),
		cmocka_unit_test(shares_and_order_go_by_weight),
		cmocka_unit_test(rates_add_up_by_time),
		cmocka_unit_test(hostile_names_stay_escaped_everywhere),
		cmocka_unit_test(another_events_losses_are_not_busy_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
