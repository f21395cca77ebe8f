/* `diff --fail-above`: its exit statuses, and its main promise on seeded random programs. */
#include <sys/stat.h>

#include "base/clock.h"
#include "profile/format/writer.h"
#include "unit/support/commands.h"
#include "unit/support/gate_trials.h"

#define PASSED 0
#define FAILED 1
#define UNDECIDED 3

/* Saves FOLDER/N.sysprof, a run of a command with as many ticks in "parse" as in "write". */
static void add_run(const char *folder, unsigned int others, unsigned int hashes)
{
	static unsigned int made;
	const uint64_t counters[COUNTER_COUNT] = { [COUNTER_FINISHED_COMMANDS] = 1 };
	g_autofree char *path = g_strdup_printf("%s/%u.sysprof", folder, ++made);
	g_autoptr(Scene) scene = scene_create();
	const char *const names[] = { "main;parse", "main;write", "main;hash" };

	for (unsigned int i = 0; i < made; i++)
		scene_postpone(scene);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct profile_sample sample = scene->next;

		sample.stack = scene_stack(scene, names[i]);
		sample.ticks = i < 2 ? others : hashes;
		sample.weight = sample.ticks * profile_event(scene->profile, scene->event)->period;
		g_array_append_val(scene->samples, sample);
	}
	profile_update_run(scene->profile, scene->run, 10 * NS_PER_SECOND, counters);
	mkdir(folder, 0700);
	save(scene, path);
}

static void add_two_runs(const char *folder, unsigned int others, unsigned int hashes)
{
	add_run(folder, others, hashes);
	add_run(folder, others, hashes);
}

#define assert_gate(arguments, status)                                                                       \
	assert_int_equal(run_within("diff -q " arguments, RLIM_INFINITY), status)

static void steady_runs_with_enough_ticks_pass(G_GNUC_UNUSED void **state)
{
	add_two_runs("steady", 100000, 100000);
	add_two_runs("again", 100100, 99900);
	assert_gate("steady again --fail-above 5 --format json", PASSED);
	assert_string_equal(err, "");
	assert_contains(out, "\"gate\": \"passed\"");
}

static void a_large_function_that_is_too_blurred_leaves_it_undecided(G_GNUC_UNUSED void **state)
{
	add_run("six", 4700, 600);
	add_run("four", 4800, 400);
	assert_gate("six six --fail-above 15 --format json", UNDECIDED);
	assert_one_line("Noise could hide a change of 20% in hash. Give each side a folder of several runs");
	assert_contains(out, "\"gate\": \"undecided\"");
	assert_gate("six six --fail-above 20", PASSED);
	assert_gate("six six --fail-above 15 --cutoff 10", PASSED);
	assert_gate("four four --fail-above 15", PASSED);
}

static void a_handful_of_samples_never_passes(G_GNUC_UNUSED void **state)
{
	mkdir("handful", 0700);
	save_text("handful/1.folded", "main;a 1\nmain;b 2\n");
	save_text("handful/2.folded", "main;a 2\nmain;b 1\n");
	assert_gate("handful handful --fail-above 50", UNDECIDED);
	assert_one_line("a change of any size");
}

static void runs_that_differ_leave_it_undecided(G_GNUC_UNUSED void **state)
{
	add_run("uneven", 100000, 100000);
	add_run("uneven", 112000, 112000);
	assert_gate("uneven uneven --fail-above 5", UNDECIDED);
	assert_one_line("Add runs to each side");
	assert_gate("uneven uneven --fail-above 60", PASSED);
}

static void what_has_clearly_fallen_needs_no_precision(G_GNUC_UNUSED void **state)
{
	add_run("slow", 4700, 600);
	add_run("fast", 4700, 100);
	assert_gate("slow fast --fail-above 15", PASSED);
}

static void one_run_a_side_does_not_blame_the_code_for_a_slower_machine(G_GNUC_UNUSED void **state)
{
	add_run("single", 100000, 100000);
	add_run("tenth", 110000, 110000);
	add_run("half", 150000, 150000);
	assert_gate("single tenth --fail-above 5", UNDECIDED);
	assert_one_line("the whole grew by 10.0%");
	assert_gate("single half --fail-above 5", FAILED);
}

static void save_with_small_functions(const char *path, unsigned int hashes, unsigned int each_small)
{
	g_autoptr(GString) text = g_string_new("main;parse 10000\nmain;write 4400\n");

	g_string_append_printf(text, "main;hash %u\n", hashes);
	for (unsigned int i = 0; i < 13; i++)
		g_string_append_printf(text, "main;call%u %u\n", i, each_small * (1 + i % 3));
	save_text(path, text->str);
}

static void small_functions_that_move_together_hide_no_large_change(G_GNUC_UNUSED void **state)
{
	save_with_small_functions("old.folded", 15000, 6);
	save_with_small_functions("same.folded", 15000, 14);
	save_with_small_functions("grown.folded", 18000, 14);
	assert_gate("old.folded grown.folded --fail-above 5", FAILED);
	assert_contains(err, "hash grew by");
	assert_gate("old.folded same.folded --fail-above 25", PASSED);
}

static void a_damaged_file_never_passes(G_GNUC_UNUSED void **state)
{
	add_two_runs("whole", 100000, 100000);
	add_two_runs("damaged", 100000, 100000);
	add_two_runs("worse", 100000, 200000);
	save_text("damaged/empty.sysprof", "");
	save_text("worse/empty.sysprof", "");
	assert_gate("whole damaged --fail-above 5", UNDECIDED);
	assert_contains(err, "some files could not be read");
	assert_gate("damaged whole --fail-above 5", UNDECIDED);
	assert_gate("whole worse --fail-above 5", FAILED);
}

static void a_command_that_was_cut_off_never_passes(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GError) error = NULL;

	add_two_runs("finished", 100000, 100000);
	scene_ticks(scene, "main;parse", 10);

	FILE *file = fopen("cut", "we");
	g_autoptr(RecordingWriter) writer = recording_writer_create(fileno(file), scene->profile, &error);

	for (unsigned int i = 0; i < scene->samples->len; i++)
		assert_true(recording_writer_add(
			writer, &g_array_index(scene->samples, struct profile_sample, i), &error));
	assert_true(recording_writer_flush(writer, &error));
	fclose(file);
	assert_gate("finished cut --fail-above 1000", UNDECIDED);
	assert_contains(err, "could not be compared by the run");
}

/* test_gate_rates.c has many more programs, and more trials. */
static void two_runs_a_side_catch_a_half_more(G_GNUC_UNUSED void **state)
{
	struct experiment experiment = { .runs = { 2, 2 },
					 .peers = 30,
					 .hot_ticks = 1000,
					 .peer_ticks = 300,
					 .own_noise = 0.08,
					 .limit = 5 };
	struct gate_rates unchanged = gate_trials(experiment, 100);

	assert_in_range(unchanged.failed, 0, 5);
	assert_in_range(unchanged.undecided, 94, 100);
	experiment.hot_growth = 0.5;
	assert_in_range(gate_trials(experiment, 100).failed, 90, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steady_runs_with_enough_ticks_pass),
		cmocka_unit_test(a_large_function_that_is_too_blurred_leaves_it_undecided),
		cmocka_unit_test(a_handful_of_samples_never_passes),
		cmocka_unit_test(runs_that_differ_leave_it_undecided),
		cmocka_unit_test(what_has_clearly_fallen_needs_no_precision),
		cmocka_unit_test(one_run_a_side_does_not_blame_the_code_for_a_slower_machine),
		cmocka_unit_test(small_functions_that_move_together_hide_no_large_change),
		cmocka_unit_test(a_damaged_file_never_passes),
		cmocka_unit_test(a_command_that_was_cut_off_never_passes),
		cmocka_unit_test(two_runs_a_side_catch_a_half_more),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
