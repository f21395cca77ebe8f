/* report --by time, on recordings and on folders of windows. */
#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/commands/next_step.h"
#include "read/analysis/spikes.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

/* 2025-03-01T00:00:00Z */
#define DAY_START_S (WINDOWS_START_S - UINT64_C(3) * 3600)
#define PARTS 12
#define MINUTES 1440
#define SPIKE_MINUTE (14 * 60 + 37)

static int enter_folder(void **state)
{
	g_setenv("TZ", "UTC", TRUE);
	tzset();
	return commands_enter_folder(state);
}

/* Adds @ticks as one sample, at the scene's time. */
static void add_sum(struct scene *scene, const char *frames, uint64_t ticks)
{
	struct profile_sample sample = scene->next;

	sample.stack = scene_stack(scene, frames);
	sample.ticks = ticks;
	sample.weight = ticks * scene->next.weight;
	if (ticks)
		g_array_append_val(scene->samples, sample);
}

/* 6,000 ticks are one CPU. */
static void save_minute(const char *folder, unsigned int minute, uint64_t serving, uint64_t rebuilding)
{
	g_autoptr(Scene) window =
		window_scene((struct window_facts){ DAY_START_S + UINT64_C(60) * minute, .agent = 1 });

	for (uint64_t part = 0; part < PARTS; part++) {
		window->next.time_ns = part * 60 * NS_PER_SECOND / PARTS;
		add_sum(window, "main;serve", (serving + part) / PARTS);
		add_sum(window, "main;rebuild_index", (rebuilding + part) / PARTS);
	}
	g_free(window_save(window, folder));
}

static json_t *field(json_t *report, const char *list, size_t index, const char *key)
{
	return json_object_get(json_array_get(json_object_get(report, list), index), key);
}

/* Each row as "NAME SELF TOP;". */
static void assert_rows(const char *arguments, const char *expected)
{
	g_autofree char *line = g_strconcat("report --by time --format json ", arguments, NULL);
	g_autoptr(json_t) report = json_from(line);
	g_autoptr(GString) rows = g_string_new(NULL);

	for (size_t i = 0; field(report, "rows", i, "name"); i++) {
		assert_true(json_equal(field(report, "rows", i, "self"), field(report, "rows", i, "total")));
		g_string_append_printf(rows, "%s %d %s;", json_string_value(field(report, "rows", i, "name")),
				       (int)json_integer_value(field(report, "rows", i, "self")),
				       json_string_value(field(report, "rows", i, "top")) ?: "-");
	}
	assert_string_equal(rows->str, expected);
}

static void save_phases(void)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;parse", 300);
	scene_ticks(scene, "main;eval;/app.py!weigh;eval;c:memcpy", 150);
	scene->next.time_ns = 8 * NS_PER_SECOND;
	scene_ticks(scene, "main;=tidy", 50);
	scene_count(scene, COUNTER_LOST, 7);
	save(scene, "phases");
}

static void rows_are_in_order_with_their_top_functions(G_GNUC_UNUSED void **state)
{
	save_phases();
	assert_rows("--interval 2s phases", "0s 200 parse;2s 200 parse;4s 50 weigh;6s 0 -;8s 50 =tidy;");
	assert_rows("--interval 2s --focus weigh phases", "0s 0 -;2s 100 weigh;4s 50 weigh;6s 0 -;8s 0 -;");
	assert_rows("--interval 2s --since 3s --until 6s phases", "3s 150 weigh;5s 0 -;");
	assert_rows("--interval 4s --top 1 phases", "0s 400 parse;");
	assert_rows("--interval 36500d phases", "0s 500 parse;");

	g_autoptr(json_t) report = json_from("report --by time --interval 2s --format json phases");

	assert_int_equal(json_integer_value(field(report, "rows", 1, "start_ns")),
			 SCENE_START_NS + 2 * NS_PER_SECOND);
	assert_true(json_number_value(field(report, "rows", 2, "load")) == 0.25);
	succeeds("report --by time --interval 2s --format csv phases");
	assert_true(g_str_has_prefix(out, "name,self,"));
	assert_contains(out, ",\"'=tidy\",");
	succeeds("report --by time --interval 2s phases");
	assert_contains(out, " ####################  ");
	assert_contains(out, " #####...............  100.0%  weigh\n");
	assert_contains(out, "The recorder lost 7 more");

	/* The stacks of several files are combined without their native callers, but filters still see those.
	 */
	save_minute("later", 200, 0, 0);
	assert_rows("--interval 10m --focus ^eval phases later",
		    "2025-03-01 03:00:00 UTC 150 weigh;2025-03-01 03:20:00 UTC 0 -;");
}

static void a_spike_of_a_minute_is_found_in_a_day(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	/* The evening is busier than the spike, and the spike adds under 2% to its hour. */
	for (unsigned int minute = 0; minute < MINUTES; minute++) {
		double usual = 6000 - 4000 * sin(2 * G_PI * (minute - 840.0) / MINUTES + G_PI);

		save_minute("day", minute, (uint64_t)(usual * g_rand_double_range(random, 0.95, 1.05)),
			    minute == SPIKE_MINUTE ? 3000 : 10);
	}
	succeeds("report --by time day");
	assert_contains(out, "Spikes, the highest first:\n  14:37 for 1m: ");
	assert_contains(out, "rebuild_index rose most, from 0.002 to 0.50\n");
	assert_null(strstr(strstr(out, "rose most") + 1, "rose most"));
	assert_string_equal(err, "Next: sysprof report --since '2025-03-01 14:37:00 UTC' --until '2025-03-01 "
				 "14:38:00 UTC' day\n");

	g_auto(GStrv) lines = g_strsplit(out, "\n", 0);

	assert_in_range(g_strv_length(lines), 24, 47);
	for (char **line = lines; *line; line++)
		assert_in_range(strlen(*line), 0, 120);
}

static void a_takeover_of_a_saturated_machine_is_a_spike(G_GNUC_UNUSED void **state)
{
	for (unsigned int minute = 0; minute < 90; minute++)
		save_minute("full", minute, minute == 50 ? 4000 : 12000, minute == 50 ? 8000 : 0);

	g_autoptr(json_t) report = json_from("report --by time --format json full");

	assert_int_equal(json_array_size(json_object_get(report, "spikes")), 1);
	assert_string_equal(json_string_value(field(report, "spikes", 0, "top")), "rebuild_index");
	assert_string_equal(json_string_value(field(report, "spikes", 0, "name")), "2025-03-01 00:50:00 UTC");
}

static void time_that_was_not_recorded_is_not_idle(G_GNUC_UNUSED void **state)
{
	for (unsigned int minute = 0; minute < 50; minute++) {
		if (minute < 15 || minute >= 30)
			save_minute("gap", minute, minute < 40 ? 6000 : 0, 0);
	}
	assert_rows("--interval 10m gap",
		    "2025-03-01 00:00:00 UTC 60000 serve;2025-03-01 00:10:00 UTC 30000 serve;"
		    "2025-03-01 00:30:00 UTC 60000 serve;2025-03-01 00:40:00 UTC 0 -;");
	succeeds("report --by time --interval 10m gap");
	assert_true(g_regex_match_simple("00:10 +30000 +1.00 .* #{20} .*\\(5m recorded\\)\n"
					 " +00:20 +not recorded until 00:30\n.*\n +00:40 +0 +0.00",
					 out, 0, 0));
}

static void a_long_wait_is_spread_and_waits_for_work_are_left_out(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();

	scene_ticks(scene, "main;compute", 300);
	scene_wait(scene, "main;save;c:fsync;k:do_fsync;k:io_schedule;k:schedule", 450, STATE_UNINTERRUPTIBLE,
		   0);
	scene_wait(scene, "main;compute;k:irqentry_exit;k:schedule", 250, STATE_RUNNABLE, 0);
	scene_thread(scene, "listener", 101);
	scene->next.time_ns = 0;
	scene_wait(scene, "listen;c:accept;k:__sys_accept4;k:inet_csk_accept;k:schedule", 1000,
		   STATE_SLEEPING, 0);
	save(scene, "wall");
	assert_rows("--interval 2500ms wall", "0s 500 compute;2.5s 500 save;5s 500 save;7.5s 500 compute;");
	succeeds("report --by time --interval 2500ms wall");
	assert_true(g_regex_match_simple("2.5s +250 +1.00 .* ####={16} ", out, 0, 0));
	assert_contains(out, "Waits for work are left out: 50.0% of all ticks.");
}

static void what_cannot_be_shown_is_refused(G_GNUC_UNUSED void **state)
{
	save_phases();
	save_text("folded", "main;a 5\n");
	save_minute("ends", 0, 1, 0);
	save_minute("ends", 1000, 1, 0);
	fails("report --by time folded", EXIT_FAILURE, "--by time cannot");
	fails("report --interval 1s phases", EXIT_USAGE, "--by time");
	fails("report --by time --interval 0 phases", EXIT_USAGE, "from 1ms up");
	fails("report --by time --interval 1ms ends", EXIT_USAGE, "100,000 rows");
	fails("report --by time --tree phases", EXIT_USAGE, "cannot go with --by");
	assert_rows("--since 1h phases", "");
}

static void the_next_step_keeps_inputs_and_filters(G_GNUC_UNUSED void **state)
{
	char *words[] = { "--by=time",
			  "--int",
			  "5m",
			  "--focus",
			  "a b",
			  "--since",
			  "1h",
			  "--unit",
			  "db",
			  "--clickhouse",
			  "http://me:secret@store:8123",
			  "--",
			  "--by",
			  NULL };
	g_autofree char *command = next_step_in_range(words, "+1s", "+2s");

	assert_string_equal(command, "sysprof report --since +1s --until +2s --focus 'a b' --unit db "
				     "--clickhouse http://USER:PASSWORD@store:8123 -- --by");
}

/* Each minute has 20 stacks, and there is room for a tenth of the day's sums. */
static void joined_slices_keep_the_spike_and_every_tick(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) day = window_scene((struct window_facts){ DAY_START_S, .seconds = MINUTES * 60 });
	g_autoptr(Filter) filter =
		filter_create(day->profile, &(struct filter_options){ 0 }, (struct naming){ 0 });
	g_autoptr(Events) events = events_create(day->profile, NULL, NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	struct timeline *timeline = timeline_create(day->profile, day->profile, filter,
						    (struct grid_request){ .has_intervals = true }, NULL);
	uint64_t by_hour[24] = { 0 };

	timeline->most_cells = MINUTES * 2;
	for (unsigned int i = 0; i < MINUTES * 20; i++) {
		g_autofree char *frames = g_strdup_printf("main;f%u", i % 20);

		day->next.time_ns = 3 * NS_PER_SECOND * i;
		add_sum(day, frames,
			g_rand_int_range(random, 250, 350) + (i == SPIKE_MINUTE * 20 + 7 ? 3000 : 0));

		const struct profile_sample *sample = &g_array_index(day->samples, struct profile_sample, i);

		by_hour[i / 1200] += sample->ticks;
		tally_add(events->each->tally, sample);
		timeline_add(timeline, sample, DAY_START_S * NS_PER_SECOND);
	}
	assert_in_range(stretches_count(timeline->stretch_of, MINUTES), 24, MINUTES / 5);

	g_autoptr(TimeSeries) series =
		time_series_create(timeline, events, events->each, (struct naming){ 0 });
	g_autoptr(GArray) spikes = spikes_find(series, 3);
	const struct spike *spike = (const struct spike *)spikes->data;

	for (uint32_t hour = 0; hour < 24; hour++)
		assert_int_equal(
			time_series_sum(series, (struct slice_range){ 60 * hour, 60 * hour + 60 }).all.ticks,
			by_hour[hour]);
	assert_int_equal(spikes->len, 1);
	assert_int_equal(spike->slices.first, SPIKE_MINUTE);
	assert_int_equal(timeline_stretch_end(timeline, SPIKE_MINUTE) - timeline->stretch_of[SPIKE_MINUTE],
			 1);
	assert_string_equal(symbol_index_symbol(series->symbols, spike->cause.symbol).name, "f7");
	timeline_destroy(timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_are_in_order_with_their_top_functions),
		cmocka_unit_test(a_spike_of_a_minute_is_found_in_a_day),
		cmocka_unit_test(a_takeover_of_a_saturated_machine_is_a_spike),
		cmocka_unit_test(time_that_was_not_recorded_is_not_idle),
		cmocka_unit_test(a_long_wait_is_spread_and_waits_for_work_are_left_out),
		cmocka_unit_test(what_cannot_be_shown_is_refused),
		cmocka_unit_test(the_next_step_keeps_inputs_and_filters),
		cmocka_unit_test(joined_slices_keep_the_spike_and_every_tick),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
