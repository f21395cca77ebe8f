/* merge, and several recordings on any reader. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "profile/labels.h"
#include "read/import/importer.h"
#include "unit/support/commands.h"

/* A run of its own, of 10 s at @hz, with a second of CPU time in @function. */
static struct scene *machine(const char *host, unsigned int hz, const char *function, const char *labels)
{
	struct scene *scene = scene_create();
	struct profile_run *run = (struct profile_run *)profile_run(scene->profile, scene->run);
	struct profile_event *event = (struct profile_event *)profile_event(scene->profile, scene->event);
	g_autofree char *frames = g_strconcat("main;", function, NULL);

	run->host = scene_string(scene, host);
	event->hz = hz;
	scene->next.weight = event->period = NS_PER_SECOND / hz;
	scene_label(scene, labels);
	scene_ticks(scene, frames, hz);
	scene_count(scene, COUNTER_IDLE, hz);
	profile_add_note(scene->profile, &(struct profile_note){ .run = scene->run, .text = run->host });
	profile_add_code(scene->profile,
			 &(struct profile_code){ scene_function(scene, scene->app, function, 0x1000), 1, 0,
						 (const uint8_t *)function });
	return scene;
}

static int enter_folder(void **state)
{
	g_autoptr(Scene) one = machine("web1", 100, "parse", "env=prod\nzone=a\n");
	g_autoptr(Scene) two = machine("web2", 1000, "hash", "env=test\nzone=a\n");

	if (commands_enter_folder(state))
		return -1;
	save(one, "one");
	save(one, "copy");
	save(two, "two");
	return 0;
}

static void assert_same_output(const char *command, const char *one, const char *other)
{
	g_autofree char *first = g_strjoin(" ", command, one, NULL);
	g_autofree char *second = g_strjoin(" ", command, other, NULL);

	succeeds(first);

	g_autofree char *expected = g_strdup(out);

	succeeds(second);
	assert_string_equal(out, expected);
}

static void a_merge_reads_as_its_parts_do(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_create();

	succeeds("merge -o both one two");
	assert_one_line("1100 samples of 2 runs");
	assert_same_output("report", "both", "one two");
	assert_same_output("report --since 0.5 --by thread --format json", "both", "one two");
	succeeds("report both --by host");
	assert_contains(out, "20.0 s in 2 runs");
	assert_contains(out, " 100   50.0%     1.00 s  web1");
	assert_contains(out, "1000   50.0%     1.00 s  web2");
	succeeds("info both");
	assert_contains(out, "idle ticks             1100\n");
	assert_contains(out, "Notes:\n  web1\n  web2\n");
	recording_close(recording_open("both", profile, NULL));
	assert_int_equal(profile_code_end(profile), 3);
	assert_int_equal(profile_code(profile, 2)->bytes[0], 'h');
}

static void a_run_counts_once(G_GNUC_UNUSED void **state)
{
	counts("one copy", 100);
	assert_contains(err, "repeat 1 run, first in copy");
	succeeds("merge -o both one two copy");
	counts("both", 1100);
	assert_same_output("report -q", "two both one", "two one");
}

static void the_longest_copy_counts(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) early = machine("web1", 100, "parse", "env=prod\nzone=a\n");
	struct stat status;

	g_array_set_size(early->samples, 30);
	profile_update_run(early->profile, early->run, NS_PER_SECOND, (uint64_t[COUNTER_COUNT]){ 0 });
	save(early, "early");
	assert_int_equal(stat("early", &status) || truncate("early", status.st_size - 1), 0);
	assert_same_output("report -q", "early one", "one");
	assert_same_output("report -q", "one early", "one");
	succeeds("merge -o cut early two");
	succeeds("report cut");
	assert_contains(err, "A merged recording was cut off");
	counts("cut one", 1100);
}

static void the_output_may_be_an_input(G_GNUC_UNUSED void **state)
{
	succeeds("merge -o all one");
	succeeds("merge -o all all two");
	counts("all", 1100);
	counts("all.old", 100);
	assert_int_equal(run_within("merge -q -o all all copy", 200), 1);
	assert_one_line("cannot write");
	fails("merge -o all all missing", 1, "cannot open missing");
	counts("all", 1100);
	fails("merge one two", EXIT_USAGE, "-o OUT");
	fails("merge -o all.folded one two", EXIT_USAGE, "`sysprof export`");
	fails("merge -o all", EXIT_USAGE, "name the recordings");
}

static void labels_choose_runs(G_GNUC_UNUSED void **state)
{
	succeeds("merge -o both one two");
	counts("both --label env=prod", 100);
	counts("both --label env=prod --label env=test", 1100);
	counts("both --label zone=a --label env=test", 1000);
	counts("both --label zone=b --label env=test", 0);
	counts("both --label env=pro", 0);
	fails("report both --label env", EXIT_USAGE, "KEY=VALUE");
	succeeds("info both");
	assert_contains(out, "label                  env=test\n");

	g_autoptr(json_t) info = json_from("info both --format json");
	g_autoptr(json_t) labels = json_pack("{s[ss] s[s]}", "env", "prod", "test", "zone", "a");

	assert_true(json_equal(json_object_get(info, "labels"), labels));
	succeeds("diff both one --label env=prod --format json");
	assert_contains(out, "\"runs\": 1, \"seconds\": 10.0");
	assert_lacks(out, "\"runs\": 2");
}

static void labels_are_sorted_and_checked(G_GNUC_UNUSED void **state)
{
	static const char *const bad[] = {
		"", "=x", "a=", "1a=x", "a b=x", "c=x\ny=z", "c=\xff", "ab=again"
	};
	g_autofree char *labels = NULL;

	assert_true(labels_add(&labels, "b=x=y z", NULL) && labels_add(&labels, "a1=2", NULL) &&
		    labels_add(&labels, "ab=3", NULL) && labels_add(&labels, "a=1", NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(labels_add(&labels, bad[i], NULL));
	assert_string_equal(labels, "a=1\na1=2\nab=3\nb=x=y z\n");
}

static void folded_stacks_of_mixed_rates_are_shares_of_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) odd = machine("web3", 400, "x", NULL);

	succeeds("export --format folded one two");
	assert_string_equal(out, "app;main;hash 1000\napp;main;parse 1000\n");
	assert_contains(err, "ticks of 1 ms");
	scene_ticks(odd, "y;a", 1);
	scene_ticks(odd, "y;b", 1);
	save(odd, "odd");
	succeeds("export --format folded two odd --focus ^y");
	assert_string_equal(out, "app;y;a 3\napp;y;b 2\n");
}

static void filters_choose_runs_and_ticks(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) mixed = machine("web3", 100, "serve", NULL);
	struct profile_event faults = { mixed->run, scene_string(mixed, "page-faults"), .period = 1 };

	succeeds("merge -o prod --label env=prod one two");
	assert_contains(err, "100 samples of 1 run.");
	assert_same_output("report", "prod", "one");
	scene_switch(mixed, "db", 200);
	scene_ticks(mixed, "main;query", 30);
	mixed->next.event = profile_add_event(mixed->profile, &faults);
	scene_ticks(mixed, "main;touch", 7);
	save(mixed, "mixed");
	succeeds("merge -o faults --event page-faults mixed");
	counts("faults", 7);

	/* Two parts of one run are not copies of each other. */
	succeeds("merge -o app --comm app mixed");
	succeeds("merge -o db --focus query mixed");
	counts("db", 30);
	counts("app db", 130);
	succeeds("report db");
	assert_lacks(out, "busy");
	succeeds("info db");
	assert_contains(out, "only --focus query");

	fails("merge -o nothing --comm absent mixed", EXIT_FAILURE, "no tick passes");
	fails("merge -o nothing --host absent mixed", EXIT_FAILURE, "no run");
	fails("merge -o nothing --event cycles mixed", EXIT_FAILURE, "cycles");
	fails("merge -o nothing --since 5s --until 2s mixed", EXIT_USAGE, "must end later");
	assert_int_equal(access("nothing", F_OK), -1);
}

static void a_run_that_is_cut_claims_only_its_own_time(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) wall = scene_create_wall();

	scene_ticks(wall, "main;compute", 300);
	scene_wait(wall, "main;save;k:schedule", 700, STATE_UNINTERRUPTIBLE, 0);
	save(wall, "wall");
	succeeds("merge -o middle --since 2s --until 6s wall");
	counts("middle", 400);
	counts("middle --until 1s --focus compute", 100);
	counts("middle --since 3s --focus save", 100);

	g_autoptr(json_t) report = json_from("report --by time --interval 10s --format json middle");
	json_t *row = json_array_get(json_object_get(report, "rows"), 0);

	assert_int_equal(json_integer_value(json_object_get(row, "start_ns")),
			 SCENE_START_NS + 2 * NS_PER_SECOND);
	assert_int_equal(json_integer_value(json_object_get(row, "recorded_ns")), 4 * NS_PER_SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_merge_reads_as_its_parts_do),
		cmocka_unit_test(a_run_counts_once),
		cmocka_unit_test(the_longest_copy_counts),
		cmocka_unit_test(the_output_may_be_an_input),
		cmocka_unit_test(labels_choose_runs),
		cmocka_unit_test(filters_choose_runs_and_ticks),
		cmocka_unit_test(a_run_that_is_cut_claims_only_its_own_time),
		cmocka_unit_test(labels_are_sorted_and_checked),
		cmocka_unit_test(folded_stacks_of_mixed_rates_are_shares_of_time),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
