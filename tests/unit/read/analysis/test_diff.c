/* diff: its statistics on seeded random profiles, its matching across builds, and the command. */
#include <math.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "read/analysis/diff/diff.h"
#include "unit/support/commands.h"
#include "unit/support/gate_trials.h"

#define FUNCTIONS 60
#define TRIALS 200

/* A program whose functions' shares fall off as 1/rank. */
struct load {
	double hz;
	double seconds;
	unsigned int runs;
	double speed;  /* scales every function */
	double slower; /* scales f0 too */
	double jitter; /* how much each function's true cost differs from run to run */
};

static void add_run(struct scene *scene, GRand *random, struct load load)
{
	struct profile_run run = { .cpus = 1, .start_ns = 1, .duration_ns = load.seconds * NS_PER_SECOND };
	struct profile_event event = *profile_event(scene->profile, scene->event);

	event.run = profile_add_run(scene->profile, &run);
	event.period = NS_PER_SECOND / load.hz;
	scene->next.event = profile_add_event(scene->profile, &event);
	for (int i = 0; i < FUNCTIONS; i++) {
		char name[8];
		double cost = 0.2 / (i + 1) * load.speed * (i ? 1 : load.slower) *
			      (1 + load.jitter * g_rand_double_range(random, -1, 1));

		g_snprintf(name, sizeof(name), "f%d", i);
		scene->next.stack = scene_call(scene, 0, scene_function(scene, scene->app, name, 0));
		scene->next.ticks = random_poisson(random, cost * load.hz * load.seconds);
		scene->next.weight = scene->next.ticks * event.period;
		if (scene->next.ticks)
			tally_add(scene->tally, &scene->next);
	}
}

struct outcome {
	unsigned int alarms;  /* trials in which anything but f0 was marked */
	unsigned int found;   /* f0 was first, and marked as more */
	unsigned int in_step; /* f1 was */
	unsigned int all;     /* the whole was marked */
};

static void add_outcome(struct outcome *outcome, const struct diff *diff, bool planted)
{
	const struct diff_row *first = diff->ranked->pdata[0];
	bool alarm = false;

	for (unsigned int i = 0; i < diff->ranked->len; i++) {
		const struct diff_row *row = diff->ranked->pdata[i];

		alarm |= diff_is_real(row) && !(planted && g_str_equal(row->function.name, "f0"));
		outcome->in_step += row->verdict == VERDICT_IN_STEP && g_str_equal(row->function.name, "f1");
	}
	outcome->alarms += alarm;
	outcome->found += first->verdict == VERDICT_MORE && g_str_equal(first->function.name, "f0");
	outcome->all += diff_is_real(&diff->all);
}

static struct outcome simulate(struct load old, struct load new, enum diff_basis basis)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	struct outcome outcome = { 0 };

	for (int trial = 0; trial < TRIALS; trial++) {
		g_autoptr(Scene) before = scene_create();
		g_autoptr(Scene) after = scene_create();
		struct run_cover covers[DIFF_SIDES][8] = { 0 };

		for (int side = 0; side < DIFF_SIDES; side++) {
			struct load load = side == DIFF_OLD ? old : new;

			/* The scene's own run stays out. */
			for (unsigned int run = 0; run < load.runs; run++) {
				add_run(side == DIFF_OLD ? before : after, random, load);
				covers[side][2 + run] =
					(struct run_cover){ .chosen = true,
							    .duration_ns = load.seconds * NS_PER_SECOND };
			}
		}

		g_autoptr(Events) one = events_split(before->profile, before->tally);
		g_autoptr(Events) other = events_split(after->profile, after->tally);
		const struct diff_input inputs[] = { { one, covers[DIFF_OLD] }, { other, covers[DIFF_NEW] } };
		g_autoptr(Diff) diff = diff_create(inputs, (struct diff_options){ .basis = basis }, NULL);

		add_outcome(&outcome, diff, new.slower != 1);
	}
	return outcome;
}

static struct load steady(double hz, double seconds)
{
	return (struct load){ hz, seconds, 1, 1, 1, 0 };
}

/* At the promised 1%, more than 6 alarms in 200 trials happen once in 200 seeds. */
static void chance_is_seldom_marked_at_any_rates_and_lengths(G_GNUC_UNUSED void **state)
{
	const struct load pairs[][2] = { { steady(999, 10), steady(999, 10) },
					 { steady(99, 2), steady(99, 2) },
					 { steady(19, 5), steady(999, 60) },
					 { steady(999, 60), steady(99, 1) } };

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		struct outcome by_time = simulate(pairs[i][0], pairs[i][1], BASIS_SECOND);

		assert_in_range(by_time.alarms + by_time.all, 0, 6);
		assert_in_range(simulate(pairs[i][0], pairs[i][1], BASIS_SHARE).alarms, 0, 6);
	}
}

static void a_planted_tenth_comes_first_and_alone(G_GNUC_UNUSED void **state)
{
	struct load slower = steady(999, 60);

	slower.slower = 1.1;

	struct outcome outcome = simulate(steady(999, 60), slower, BASIS_RUN);

	assert_in_range(outcome.found, TRIALS * 0.97, TRIALS);
	assert_in_range(outcome.alarms, 0, 6);
}

static void a_slower_machine_blames_no_function(G_GNUC_UNUSED void **state)
{
	struct load slower = steady(999, 60);

	slower.speed = 1.3;

	struct outcome outcome = simulate(steady(999, 60), slower, BASIS_RUN);

	assert_in_range(outcome.alarms, 0, 6);
	assert_int_equal(outcome.in_step, TRIALS);
	assert_int_equal(outcome.all, TRIALS);
}

static void repeated_runs_allow_for_what_varies_between_them(G_GNUC_UNUSED void **state)
{
	struct load load = steady(999, 60);

	load.jitter = 0.2;
	assert_in_range(simulate(load, load, BASIS_RUN).alarms, TRIALS / 2, TRIALS);
	load.runs = 5;
	assert_in_range(simulate(load, load, BASIS_RUN).alarms, 0, 6);

	struct load doubled = load;

	doubled.slower = 2;
	assert_in_range(simulate(load, doubled, BASIS_RUN).found, TRIALS * 0.7, TRIALS);
}

/* 1,000 ticks in each of parse and write, and @hashes in hash. */
static struct scene *program(const char *path, const char *build_id, unsigned int hashes)
{
	struct scene *scene = scene_create();

	scene->app = scene_library(scene, path, build_id, CODE_NATIVE);
	scene_ticks(scene, "main;parse", 1000);
	scene_ticks(scene, "main;serve;k:write", 1000);
	scene_ticks(scene, "main;serve;hash", hashes);
	return scene;
}

static json_t *compare(struct scene *old, struct scene *new, const char *options)
{
	g_autofree char *line = g_strconcat("diff old new --format json --top 0 ", options, NULL);

	save(old, "old");
	save(new, "new");
	scene_destroy(old);
	scene_destroy(new);
	return json_from(line);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "(none)";
}

static const json_t *row_named(const json_t *diff, const char *name)
{
	const json_t *rows = json_object_get(diff, "rows"), *found = NULL;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		if (g_str_equal(text_at(json_array_get(rows, i), "name"), name)) {
			assert_null(found);
			found = json_array_get(rows, i);
		}
	}
	assert_non_null(found);
	return found;
}

static void assert_figure(const json_t *object, const char *key, double expected)
{
	assert_float_equal(json_number_value(json_object_get(object, key)), expected, 0.01);
}

static void assert_row(const json_t *diff, const char *name, int old, int new)
{
	assert_figure(row_named(diff, name), "old_self", old);
	assert_figure(row_named(diff, name), "new_self", new);
}

static void libraries_are_matched_by_stem_or_by_content(G_GNUC_UNUSED void **state)
{
	static const char *const pairs[][2] = { { "/lib/libssl.so.1.1", "/lib/libssl.so.3" },
						{ "/bin/before", "/bin/after" } };

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		g_autoptr(json_t) diff =
			compare(program(pairs[i][0], "01", 1000), program(pairs[i][1], "02", 1500), "");

		assert_row(diff, "hash", 1000, 1500);
		assert_string_equal(text_at(row_named(diff, "hash"), "library"),
				    pairs[i][1] + strlen("/bin/"));
	}

	struct scene *other = scene_create();

	scene_ticks(other, "main;unrelated", 100);
	scene_ticks(other, "main;hash", 10);
	json_decref(compare(program("/bin/tool", "01", 1000), other, ""));
	assert_contains(out, "\"name\": \"hash\", \"library\": \"tool\"");
	assert_contains(out, "\"name\": \"hash\", \"library\": \"app\"");
}

static struct scene *with_function(struct scene *scene, const char *name, uint64_t start, unsigned int ticks)
{
	scene_ticks_at(scene, scene_call(scene, 0, scene_function(scene, scene->app, name, start)), ticks);
	return scene;
}

static void addresses_are_matched_only_within_a_build(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) same = compare(with_function(program("/a", "01", 9), NULL, 0x50, 70),
					 with_function(program("/b", "01", 9), NULL, 0x50, 80), "");
	g_autoptr(json_t) named = compare(with_function(program("/a", "01", 9), NULL, 0x50, 70),
					  with_function(program("/a", "01", 9), "found", 0x50, 80), "");
	g_autoptr(json_t) rebuilt = compare(with_function(program("/a", "01", 9), NULL, 0x50, 70),
					    with_function(program("/a", "02", 9), NULL, 0x90, 80), "");
	g_autoptr(json_t) stripped =
		compare(with_function(scene_create(), NULL, 0x50, 1009), program("/bin/app", "02", 9), "");

	assert_row(same, "b+0x50", 70, 80);
	assert_row(named, "found", 70, 80);
	assert_row(rebuilt, "[unnamed code]", 70, 80);
	assert_row(stripped, "[all code]", 1009, 1009);
	assert_one_line("app has names on one side only");
}

/* In parse, with @inlined inside it unless that is NULL. */
static struct scene *with_line(struct scene *scene, const char *inlined, unsigned int ticks)
{
	struct profile_location location = { .function = scene_function(scene, scene->app, "parse", 0x1000) };

	location.line = profile_add_line(scene->profile, &(struct profile_line){ .number = 3 });
	if (inlined)
		location.line = profile_add_line(
			scene->profile, &(struct profile_line){ .caller = location.line,
								.name = scene_string(scene, inlined) });
	scene_ticks_at(scene,
		       profile_add_stack(
			       scene->profile,
			       &(struct profile_stack){ 0, profile_add_location(scene->profile, &location) }),
		       ticks);
	return scene;
}

static void the_compilers_choices_move_no_ticks(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) inlined = compare(with_line(program("/a", "01", 500), NULL, 1),
					    with_line(program("/a", "02", 0), "hash", 500), "");
	g_autoptr(json_t) cloned = compare(
		program("/a", "01", 500),
		with_function(program("/a", "02", 100), "hash.constprop.0.isra.12.cold", 0x50, 400), "");
	g_autoptr(json_t) unlined =
		compare(program("/a", "01", 5), with_line(program("/a", "02", 5), "hash", 7), "");

	assert_row(inlined, "hash", 500, 500);
	assert_row(cloned, "hash", 500, 500);
	assert_row(unlined, "parse", 1000, 1007);
	assert_one_line("Only one side knows the inlined calls of a");
}

static struct scene *finished(struct scene *scene, unsigned int seconds)
{
	const uint64_t counters[COUNTER_COUNT] = { [COUNTER_FINISHED_COMMANDS] = 1 };

	profile_update_run(scene->profile, scene->run, seconds * NS_PER_SECOND, counters);
	return scene;
}

static void fixed_work_is_compared_by_the_run(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) diff =
		compare(finished(program("/a", "01", 1000), 30), finished(program("/a", "02", 2000), 40), "");
	g_autoptr(json_t) by_second = json_from("diff old new --format json --basis second");
	g_autoptr(json_t) a_part = json_from("diff old new --format json --since 15");
	g_autoptr(json_t) totals = json_from("diff old new --format json --total --user");

	assert_string_equal(text_at(diff, "basis"), "run");
	assert_figure(row_named(diff, "hash"), "change_percent", 100);
	assert_figure(row_named(diff, "hash"), "new_per_second", 5e8);
	assert_figure(row_named(diff, "hash"), "new_percent", 50);
	assert_string_equal(text_at(row_named(diff, "parse"), "verdict"), "noise");
	assert_figure(row_named(by_second, "parse"), "change_percent", -25);
	assert_string_equal(text_at(a_part, "basis"), "second");
	assert_figure(json_object_get(a_part, "old"), "seconds", 15);
	assert_figure(row_named(a_part, "hash"), "new_per_second", 8e8);
	assert_figure(row_named(totals, "main"), "change_percent", 50);
}

static void the_gate_needs_a_real_rise_over_its_limit(G_GNUC_UNUSED void **state)
{
	json_decref(compare(program("/a", "01", 1000), program("/a", "02", 1500), ""));
	assert_int_equal(run_within("diff -q old new --fail-above 49%", RLIM_INFINITY), 1);
	assert_one_line("hash grew by 50.0%");
	assert_contains(out, "  more      +50.0%");
	succeeds("diff old new --fail-above 50");
	succeeds("diff old new --fail-above 20 --cutoff 45");
	succeeds("diff new old --fail-above 25");
	assert_int_equal(run_within("diff new old --fail-above 0", RLIM_INFINITY), 3);
	assert_int_equal(run_within("diff old new --fail-above 20 --focus hash --top 1", RLIM_INFINITY), 1);
	assert_contains(err, "three or more.\nsysprof: [all] grew by 50.0%");
	json_decref(compare(program("/a", "01", 1000), program("/a", "02", 1050), ""));
	assert_int_equal(run_within("diff old new --fail-above 1", RLIM_INFINITY), 3);
	assert_one_line("Noise could hide");
	save_text("one.folded", "main;f 50\nmain;g 50\n");
	save_text("two.folded", "main;f 90\nmain;g 50\n");
	succeeds("merge -o both one.folded two.folded");
	assert_int_equal(run_within("diff both both --basis run --fail-above 1", RLIM_INFINITY), 3);
	assert_one_line("Add runs to each side");
	fails("diff old new --comm nobody --fail-above 1", 1, "no ticks that pass the filters");
	fails("diff old", EXIT_USAGE, "OLD and NEW");
	fails("diff", EXIT_USAGE, "OLD and NEW");
	fails("diff old new --fail-above -1", EXIT_USAGE, "percentage");
}

static struct scene *losing(struct scene *scene, enum counter counter, uint64_t ticks)
{
	scene_count(scene, counter, ticks);
	return scene;
}

static void lost_ticks_are_no_change(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) lost =
		compare(losing(with_function(scene_create(), "f", 0x50, 8000), COUNTER_LOST, 2000),
			with_function(scene_create(), "f", 0x50, 10000), "");

	assert_int_equal(run_within("diff old new --fail-above 5", RLIM_INFINITY), 3);
	assert_contains(err, "OLD lost or missed 20.0%");
	assert_string_equal(text_at(json_object_get(lost, "all"), "verdict"), "noise");
	assert_true(json_number_value(json_object_get(row_named(lost, "f"), "margin")) >
		    json_number_value(json_object_get(row_named(lost, "f"), "change")));

	g_autoptr(json_t) missed = compare(
		with_function(scene_create(), "f", 0x50, 10000),
		losing(with_function(scene_create(), "f", 0x50, 8000), COUNTER_TIMER_MISSED, 2000), "");
	g_autoptr(json_t) beyond =
		compare(losing(with_function(scene_create(), "f", 0x50, 8000), COUNTER_LOST, 2000),
			with_function(scene_create(), "f", 0x50, 12000), "");

	assert_string_equal(text_at(json_object_get(missed, "all"), "verdict"), "noise");
	assert_string_equal(text_at(json_object_get(beyond, "all"), "verdict"), "more");
}

static void a_change_of_the_whole_alone_is_explained(G_GNUC_UNUSED void **state)
{
	json_decref(compare(with_function(scene_create(), "f", 0x50, 1000),
			    with_function(scene_create(), "f", 0x50, 1500), ""));
	succeeds("diff old new");
	assert_contains(out, "none stands out from sampling noise.\nThe whole costs more.\n");
	assert_one_line("One run a side cannot tell");
	succeeds("diff old old");
	assert_lacks(out, "The whole");
	assert_string_equal(err, "");
}

static void a_tiny_fall_has_no_minus_sign(G_GNUC_UNUSED void **state)
{
	json_decref(compare(program("/a", "01", 3001), program("/a", "02", 3000), ""));
	assert_lacks(out, "-0.0,");
	succeeds("diff old new");
	assert_lacks(out, "-0.0%");
}

static void folded_input_is_never_written_over(G_GNUC_UNUSED void **state)
{
	save_text("in.folded", "main;parse 3\nmain;serve 4\n");
	save_text("other", "main;parse 5\n");
	fails("diff other in.folded --format text -o ./in.folded", 1, "one of the inputs");
	fails("export --focus parse in.folded -o in.folded", 1, "one of the inputs");
	counts("in.folded", 7);
}

static void hostile_names_stay_escaped(G_GNUC_UNUSED void **state)
{
	json_decref(compare(
		program("/\033]0;x", "01", 9),
		with_function(program("/\033]0;x", "01", 9), "=cmd\033[2J\n\"\xff.cold", 0x50, 900), ""));
	assert_lacks(out, "\033");
	succeeds("diff old new --format csv");
	assert_contains(
		out,
		"\n\"'=cmd\\x1b[2J\\x0a\"\"\xef\xbf\xbd.cold\",\"\\x1b]0;x\",\"more\",true,900000000.0,,");
	assert_int_equal(run_within("diff old new --fail-above 100", RLIM_INFINITY), 1);
	assert_lacks(out, "\033");
	assert_one_line("=cmd\\x1b[2J");
}

static void a_file_is_written_even_when_the_gate_fails(G_GNUC_UNUSED void **state)
{
	g_autofree char *text = NULL;

	json_decref(compare(program("/app", "01", 9),
			    with_function(program("/app", "01", 9), "slow", 0x50, 900), ""));
	assert_int_equal(run_within("diff old new -o out.JSON --fail-above 5", RLIM_INFINITY), 1);
	read_into(&text, "out.JSON");
	assert_contains(text, "\"regressions\"");
	succeeds("diff old new -o out.html --format text");
	read_into(&text, "out.html");
	assert_true(g_str_has_prefix(text, "Old: "));
	succeeds("diff old new -o out.htm");
	read_into(&text, "out.htm");
	assert_true(g_str_has_prefix(text, "<!DOCTYPE html>"));
	fails("diff old new -o out.svg", EXIT_USAGE, "cannot be written as svg");
	fails("diff old new -o new", 1, "it is a recording");
	fails("diff old new --title x", EXIT_USAGE, "--format html");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libraries_are_matched_by_stem_or_by_content),
		cmocka_unit_test(addresses_are_matched_only_within_a_build),
		cmocka_unit_test(the_compilers_choices_move_no_ticks),
		cmocka_unit_test(fixed_work_is_compared_by_the_run),
		cmocka_unit_test(the_gate_needs_a_real_rise_over_its_limit),
		cmocka_unit_test(lost_ticks_are_no_change),
		cmocka_unit_test(a_change_of_the_whole_alone_is_explained),
		cmocka_unit_test(a_tiny_fall_has_no_minus_sign),
		cmocka_unit_test(folded_input_is_never_written_over),
		cmocka_unit_test(hostile_names_stay_escaped),
		cmocka_unit_test(a_file_is_written_even_when_the_gate_fails),
		cmocka_unit_test(chance_is_seldom_marked_at_any_rates_and_lengths),
		cmocka_unit_test(a_planted_tenth_comes_first_and_alone),
		cmocka_unit_test(a_slower_machine_blames_no_function),
		cmocka_unit_test(repeated_runs_allow_for_what_varies_between_them),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
