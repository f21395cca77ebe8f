#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/terminal/browser.h"
#include "cli/terminal/top_sink.h"
#include "profile/row_copier.h"
#include "read/analysis/hints.h"
#include "unit/support/scene.h"

static struct scene *example(void)
{
	struct scene *scene = scene_create();

	scene_ticks(scene, "main;serve;hash", 800);
	scene_ticks(scene, "main;serve;k:write", 160);
	scene_switch(scene, "other\033[2J", 200);
	scene_ticks(scene, "start;Parse\n", 40);
	return scene;
}

static char *folded(const struct profile *profile, const GArray *samples)
{
	g_autoptr(Tally) tally = tally_create();

	for (size_t i = 0; i < samples->len; i++)
		tally_add(tally, &g_array_index(samples, struct profile_sample, i));
	return exported("folded", profile, tally, (struct naming){ 0 });
}

static void each_function_loses_an_eighth(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct decaying count = { 0 };

	scene->next.ticks = 80;
	scene->next.weight = 800;
	scene_ticks(scene, "start;merged", 1);
	decay_samples(scene->samples, scene->profile, random);

	g_autofree char *stacks = folded(scene->profile, scene->samples);

	assert_contains(stacks, "hash 700\n");
	assert_contains(stacks, "write_[k] 140\n");
	assert_contains(stacks, "merged 70\n");
	assert_int_equal(g_array_index(scene->samples, struct profile_sample, scene->samples->len - 1).weight,
			 700);
	assert_int_equal(decaying_update(&count, 800), 800);
	assert_int_equal(decaying_update(&count, 810), 710);
}

static void lone_ticks_decay_at_the_same_rate(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 8000; i++)
		scene_ticks_at(scene, scene_call(scene, 0, scene_function(scene, scene->app, "f", i)), 1);
	decay_samples(scene->samples, scene->profile, random);
	assert_in_range(scene->samples->len, 6850, 7150);
}

static void an_extract_has_the_same_stacks_and_nothing_dead(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();

	g_array_remove_range(scene->samples, 0, 800);
	scene_count(scene, COUNTER_IDLE, 7);

	g_autofree char *before = folded(scene->profile, scene->samples);
	g_autoptr(Profile) extract = profile_extract(
		scene->profile, (struct profile_sample *)scene->samples->data, scene->samples->len);
	g_autofree char *after = folded(extract, scene->samples);

	assert_string_equal(after, before);
	assert_int_equal(profile_run(extract, 1)->counters[COUNTER_IDLE], 7);
	for (profile_id id = 1; id < profile_string_end(extract); id++)
		assert_string_not_equal(profile_string(extract, id), "hash");
}

/* 200 new processes, with a tick each. */
static struct batch *churn(uint32_t round)
{
	struct batch *batch = batch_create(NULL);

	g_array_append_val(batch->frames, (struct frame){ .kind = CODE_UNMAPPED });
	for (uint32_t serial = 200 * round + 1; serial <= 200 * (round + 1); serial++) {
		struct item item = { .kind = ITEM_TICK,
				     .tick = { .process_serial = serial,
					       .count = 1,
					       .weight = 1,
					       .frame_count = 1,
					       .cgroup = g_ref_string_new("/") } };

		item.tick.task.pid = item.tick.task.tid = serial;
		g_snprintf(item.tick.task.process_name, TASK_NAME_BYTES, "p%u", serial);
		g_array_append_val(batch->items, item);
	}
	batch->horizon = (round + 1) * NS_PER_SECOND;
	return batch;
}

static void assert_named_for_their_pids(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->samples->len; i++) {
		profile_id thread = g_array_index(snapshot->samples, struct profile_sample, i).thread;
		const struct profile_process *process = profile_process(
			snapshot->profile, profile_thread(snapshot->profile, thread)->process);

		assert_int_equal(strtoul(profile_string(snapshot->profile, process->name) + 1, NULL, 10),
				 process->pid);
	}
}

struct rig {
	struct io_context *io;
	struct pipeline *pipeline;
	struct top_sink *sink;
	int news_fd;
};

/* It refreshes once a second. Its second event is "cycles". */
static struct rig start_rig(void)
{
	struct rig rig = { .io = io_context_create(), .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };

	rig.pipeline = pipeline_create(rig.io);

	struct profile *profile = rig.pipeline->profile;

	profile_add_run(profile, &(struct profile_run){ 0 });
	profile_add_event(profile, &(struct profile_event){ .run = LIVE_RUN });
	profile_add_event(profile, &(struct profile_event){ .run = LIVE_RUN,
							    .name = profile_add_string(profile, "cycles") });
	rig.sink = top_sink_create(rig.pipeline, NS_PER_SECOND, rig.news_fd);
	assert_true(pipeline_start(rig.pipeline, NULL));
	return rig;
}

static void stop_rig(struct rig *rig)
{
	pipeline_destroy(rig->pipeline);
	top_sink_destroy(rig->sink);
	io_context_destroy(rig->io);
	close_fd(&rig->news_fd);
}

static struct snapshot *refresh_with(const struct rig *rig, struct batch *batch)
{
	assert_true(pipeline_submit(rig->pipeline, batch));
	assert_int_equal(poll(&(struct pollfd){ rig->news_fd, POLLIN, 0 }, 1, -1), 1);
	return top_sink_take_snapshot(rig->sink);
}

static void the_profile_stays_level_under_churn(G_GNUC_UNUSED void **state)
{
	struct rig rig = start_rig();

	for (uint32_t round = 0; round < 300; round++) {
		g_autoptr(Snapshot) snapshot = refresh_with(&rig, churn(round));

		assert_in_range(profile_process_end(rig.pipeline->profile), 1, 30000);
		assert_in_range(snapshot->samples->len, round < 50 ? 200 : 1550, 1650);
		assert_named_for_their_pids(snapshot);
	}
	stop_rig(&rig);
}

static void show(struct browser *browser, const struct scene *scene)
{
	browser_show(browser, snapshot_create(scene->profile, scene->samples));
}

/* The screen after @keys, in which \n is Enter. The selected row is marked. It lasts until the next call. */
static const char *press_at(struct browser *browser, const char *keys, struct screen_size size)
{
	static char screen[8192];
	g_autofree struct screen_line *lines = g_new(struct screen_line, size.rows);

	for (; *keys; keys++)
		assert_true(browser_press(browser, *keys == '\n'     ? PRESS_ENTER
						   : *keys == '\033' ? PRESS_ESCAPE
								     : *keys));
	browser_lay_out(browser, size, lines);
	*screen = 0;
	for (size_t i = 0; i < size.rows; i++) {
		g_strlcat(screen, lines[i].text, sizeof(screen));
		g_strlcat(screen, lines[i].look == LOOK_SELECTED ? " <\n" : "\n", sizeof(screen));
	}
	assert_lacks(screen, "\033");
	return screen;
}

static const char *press(struct browser *browser, const char *keys)
{
	return press_at(browser, keys, (struct screen_size){ 24, 80 });
}

static void keys_reach_every_page(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();
	g_autoptr(Browser) browser = browser_create((struct browser_options){ .save_path = "/nowhere/out" });

	assert_contains(press(browser, "j\nw"), "nothing to save");
	show(browser, scene);
	assert_contains(press(browser, ""), "     800   80.0%      800   80.0%  hash       app <\n");
	assert_contains(press(browser, "j\n"), "Callers of write:");
	assert_contains(press(browser, "\033jjjd"), "     800   80.0%      800   80.0%  |- hash\n");
	assert_contains(press(browser, "a"), "No recent tick is in serve itself");
	assert_contains(press(browser, "sa"), "hash in app: 800 ticks");
	assert_contains(press(browser, "/pARq"), "(none)");
	assert_true(browser_press(browser, PRESS_BACKSPACE));
	assert_contains(press(browser, "\n"), "      40    4.0%       40    4.0%  Parse\\x0a  app <\n");
	assert_contains(press(browser, "\033l"), "160   16.0%  [kernel]\n");
	assert_contains(press(browser, "pj\n"), "40 of 1000 ticks");
	assert_contains(press(browser, "\033"), "other\\x1b[2J (200)   whole stacks 100%   named 100% <\n");
	assert_contains(press(browser, "w"), "Not saved: cannot write /nowhere/out");
	assert_contains(press(browser, "?"), "Keys:");
	assert_false(browser_press(browser, 'q'));
}

static void threads_and_owners_have_tables_that_open(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Browser) browser = browser_create((struct browser_options){ 0 });

	scene_own(scene, (struct scene_owner){ "/web.service", "web.service", NULL, "www", 33 });
	scene_ticks(scene, "main;accept", 50);
	scene_thread(scene, "worker", 101);
	scene_ticks(scene, "main;hash", 30);
	scene_switch(scene, "db", 200);
	scene_own(scene, (struct scene_owner){ "/docker/4f", NULL, "4f1c09b7a2d3ffff", "root", 0 });
	scene_ticks(scene, "main;sort", 20);
	show(browser, scene);
	assert_contains(press(browser, "t"), "30   30.0%  worker (100/101)");
	assert_contains(press(browser, "j\n"), "30 of 100 ticks");
	assert_contains(press(browser, "\033u\n"), "80 of 100 ticks");
	assert_contains(press(browser, "\033j\n"), "Select a row that has a name.");
	assert_contains(press(browser, "Cj\n"), "[in 4f1c09b7a2d3] ");
	assert_contains(press(browser, ""), "20 of 100 ticks");
	assert_contains(press(browser, "\033U"), "80   80.0%  www");
	assert_contains(press(browser, "j\n"), "20 of 100 ticks");
}

static void the_table_follows_a_language_until_a_key_is_pressed(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Browser) browser = browser_create((struct browser_options){ .follows_language = true });

	scene_ticks(scene, "main;start", 10);
	show(browser, scene);
	assert_contains(press(browser, ""), "Ticks per symbol");
	scene_ticks(scene, "main;/a.py!serve;eval;/a.py!search;c:memcmp", 90);
	show(browser, scene);
	assert_contains(press(browser, ""), "90   90.0%  search ");
	assert_lacks(press(browser, "c"), "eval");
	assert_contains(press(browser, ""), "serve");
	press(browser, "s");
	show(browser, scene);
	assert_contains(press(browser, ""), "Ticks per symbol");
	assert_contains(press(browser, "f"), "Ticks per Python function");
}

static void the_cursor_follows_its_row_and_a_pause_holds(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();
	g_autoptr(Browser) browser = browser_create((struct browser_options){ 0 });

	show(browser, scene);
	press(browser, "j ");
	scene_ticks(scene, "main;new", 1000);
	show(browser, scene);
	assert_lacks(press(browser, ""), "new");
	assert_contains(press(browser, " "), "2000 ticks");
	assert_contains(press(browser, ""), "write      [kernel] <\n");
	for (size_t rows = 1; rows < 8; rows++)
		assert_contains(press_at(browser, "", (struct screen_size){ rows, 1 }), "[kernel] <\n");
}

static void an_overload_opens_its_own_pages(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Browser) browser = browser_create((struct browser_options){ 0 });
	profile_id overload = scene_function(scene, scene->app, "f", 0x2000);

	scene_ticks(scene, "often;f", 70);
	scene_ticks_at(scene, scene_call(scene, scene_stack(scene, "seldom"), overload), 30);
	show(browser, scene);
	assert_contains(press(browser, "ja"), "f in app: 30 ticks");
	assert_contains(press(browser, "c"), "seldom");
	assert_lacks(press(browser, ""), "often");
}

static void events_that_take_turns_get_a_hint(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct rig rig = start_rig();

	for (int uncounted = 60; uncounted >= 0; uncounted -= 60) {
		struct batch *batch = batch_create(NULL);

		batch->horizon = top_sink_next_refresh(rig.sink, uncounted ? 0 : NS_PER_SECOND);
		rig.pipeline->percent_uncounted[1] = uncounted;

		g_autoptr(Snapshot) snapshot = refresh_with(&rig, batch);
		g_autoptr(GPtrArray) hints = hints_find(snapshot->profile, scene->tally);

		/* The first is that there are no ticks. */
		assert_int_equal(hints->len, uncounted ? 2 : 1);
		if (uncounted)
			assert_contains(hints->pdata[1], "cycles had a hardware counter for only 40%");
	}
	stop_rig(&rig);
}

static void the_wall_clock_starts_with_its_waits(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	g_autoptr(Browser) browser = browser_create((struct browser_options){ .follows_language = true });

	scene_wait(scene, "main;ask;k:sk_wait_data", 900, STATE_SLEEPING, 0);
	show(browser, scene);
	assert_contains(press(browser, ""), "Chief wait:  socket, for 9.00 s in app (100)\n");
	assert_contains(press(browser, "a"), "Select a symbol first");
	assert_contains(press(browser, "s"), "Ticks per symbol:");
	assert_contains(press(browser, "W"), "  at  main > ask\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_function_loses_an_eighth),
		cmocka_unit_test(lone_ticks_decay_at_the_same_rate),
		cmocka_unit_test(an_extract_has_the_same_stacks_and_nothing_dead),
		cmocka_unit_test(the_profile_stays_level_under_churn),
		cmocka_unit_test(keys_reach_every_page),
		cmocka_unit_test(threads_and_owners_have_tables_that_open),
		cmocka_unit_test(the_table_follows_a_language_until_a_key_is_pressed),
		cmocka_unit_test(the_cursor_follows_its_row_and_a_pause_holds),
		cmocka_unit_test(the_wall_clock_starts_with_its_waits),
		cmocka_unit_test(an_overload_opens_its_own_pages),
		cmocka_unit_test(events_that_take_turns_get_a_hint),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
