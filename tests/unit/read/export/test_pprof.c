/* What the pprof export holds. The live tests check that `go tool pprof` reads it as `report` does. */
#include <fcntl.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "pprof.pb-c.h"
#include "unit/support/commands.h"

static void unpacked_free(Pprof__Profile *profile)
{
	pprof__profile__free_unpacked(profile, NULL);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Profile, unpacked_free)

static Pprof__Profile *export(const char *arguments)
{
	static uint8_t bytes[1 << 20];
	g_autofree char *line = g_strconcat("export -o out.pb.gz ", arguments, NULL);

	succeeds(line);

	gzFile file = gzopen("out.pb.gz", "rb");
	int size = gzread(file, bytes, sizeof(bytes));

	assert_false(gzdirect(file));
	assert_int_equal(gzclose(file), Z_OK);

	Pprof__Profile *profile = pprof__profile__unpack(NULL, size, bytes);

	assert_non_null(profile);
	assert_string_equal(profile->strings[0], "");
	return profile;
}

/* Its values, its frames and its labels, on a line each. */
static void assert_sample(const Pprof__Profile *profile, size_t index, const char *expected)
{
	const Pprof__Sample *sample = profile->samples[index];
	g_autoptr(GString) text = g_string_new(NULL);
	char **strings = profile->strings;

	for (size_t i = 0; i < sample->n_values; i++)
		g_string_append_printf(text, "%s/%s %ld\n", strings[profile->measures[i]->name],
				       strings[profile->measures[i]->unit], sample->values[i]);
	for (size_t i = 0; i < sample->n_locations; i++) {
		const Pprof__Location *location = profile->locations[sample->locations[i] - 1];

		for (size_t j = 0; j < location->n_lines; j++) {
			const Pprof__Function *function =
				profile->functions[location->lines[j]->function - 1];

			g_string_append_printf(text, "%s %s:%ld ", strings[function->name],
					       strings[function->file], location->lines[j]->number);
		}
		g_string_append_printf(
			text, "%lx in %s\n", location->address,
			location->mapping ? strings[profile->mappings[location->mapping - 1]->path] : "none");
	}
	for (size_t i = 0; i < sample->n_labels; i++) {
		g_string_append_printf(text, "%s=%s", strings[sample->labels[i]->key],
				       strings[sample->labels[i]->value]);
		g_string_append_printf(text, sample->labels[i]->value ? "," : "%ld,",
				       sample->labels[i]->number);
	}
	assert_string_equal(text->str, expected);
}

static profile_id add_line(struct scene *scene, profile_id caller, const char *name, const char *file,
			   uint32_t number)
{
	struct profile_line line = { .caller = caller, .name = scene_string(scene, name), .number = number };

	line.file = scene_string(scene, file);
	return profile_add_line(scene->profile, &line);
}

static int enter_folder(void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_location location = { .function = scene_function(scene, scene->app, "hot", 0x2000),
					     .offset = 5 };
	struct profile_thread thread = *profile_thread(scene->profile, scene->next.thread);
	struct profile_cgroup cgroup = { .path = scene_string(scene, "/docker/c0ffee") };

	if (commands_enter_folder(state))
		return -1;
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "k:bad\xff\033[2J", 1);
	scene->next.stop = STOP_ROOT;
	cgroup.container = scene_string(scene, "c0ffee");
	thread = (struct profile_thread){ thread.process, 101, scene_string(scene, "worker"),
					  .cgroup = profile_add_cgroup(scene->profile, &cgroup) };
	scene->next.thread = profile_add_thread(scene->profile, &thread);
	location.line = add_line(scene, add_line(scene, 0, NULL, "a.c", 9), "leaf", "a.h", 3);
	scene_ticks_at(
		scene,
		profile_add_stack(scene->profile,
				  &(struct profile_stack){ scene_stack(scene, "main"),
							   profile_add_location(scene->profile, &location) }),
		7);
	scene_label(scene, "env=prod\nhost=mine\n");
	save(scene, DEFAULT_RECORDING);
	return 0;
}

#define WORKER_LABELS                                                                                        \
	"process=app,pid=100,thread=worker,tid=101,cgroup=/docker/"                                          \
	"c0ffee,container=c0ffee,host=alpha,env=prod,"                                                       \
	"label_host=mine,"

static void it_has_mappings_lines_inlining_and_labels(G_GNUC_UNUSED void **state)
{
	g_autoptr(Pprof__Profile) profile = export("");
	g_autoptr(Pprof__Profile) part = export("--no-inline --user --since 0.02 --until 3");

	assert_int_equal(profile->n_samples, 2);
	assert_sample(
		profile, 0,
		"samples/count 1\ncpu/nanoseconds 10000000\nbad\xef\xbf\xbd\\x1b[2J :0 1000 in [kernel]\n"
		"[truncated] :0 0 in "
		"none\nprocess=app,pid=100,thread=app,tid=100,host=alpha,env=prod,label_host=mine,");
	assert_sample(profile, 1,
		      "samples/count 7\ncpu/nanoseconds 70000000\nleaf a.h:3 hot a.c:9 2005 in /bin/app\n"
		      "main :0 1000 in /bin/app\n" WORKER_LABELS);
	assert_string_equal(profile->strings[profile->mappings[0]->build_id], "aa");
	assert_int_equal(profile->period, 10 * NS_PER_MS);
	assert_int_equal(profile->duration_ns, 10 * NS_PER_SECOND);
	assert_sample(part, 0,
		      "samples/count 6\ncpu/nanoseconds 60000000\nhot a.c:9 2005 in /bin/app\nmain :0 1000 "
		      "in /bin/app\n" WORKER_LABELS);
	assert_int_equal(part->start_ns, SCENE_START_NS + 20 * NS_PER_MS);
	assert_int_equal(part->duration_ns, 2980 * NS_PER_MS);
}

static void its_time_is_that_of_the_runs_with_its_event(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_run later = *profile_run(scene->profile, scene->run);
	struct profile_event faults = { .name = scene_string(scene, "page-faults"), .period = 1 };

	later.start_ns += 60 * NS_PER_SECOND;
	later.duration_ns = 2 * NS_PER_SECOND;
	faults.run = profile_add_run(scene->profile, &later);
	profile_add_event(scene->profile, &faults);
	save(scene, "two");

	g_autoptr(Pprof__Profile) profile = export("two --event page-faults");

	assert_int_equal(profile->start_ns, later.start_ns);
	assert_int_equal(profile->duration_ns, later.duration_ns);
}

static void folded_stacks_get_no_time(G_GNUC_UNUSED void **state)
{
	save_text("in", "a 3\n");

	g_autoptr(Pprof__Profile) profile = export("in");

	assert_sample(profile, 0, "samples/count 3\na :0 0 in [unknown]\n");
	assert_int_equal(profile->start_ns | profile->duration_ns | profile->period, 0);
}

static int export_to_terminal(int argc, char **argv)
{
	auto_fd terminal = posix_openpt(O_RDWR | O_NOCTTY);

	dup2(terminal, STDOUT_FILENO);
	return command_export(argc, argv);
}

static void a_terminal_is_spared(G_GNUC_UNUSED void **state)
{
	assert_int_equal(run_function(export_to_terminal, "export --format pprof", RLIM_INFINITY),
			 EXIT_USAGE);
	assert_one_line("not written to a terminal");
	succeeds("export --format pprof");
	assert_true(g_str_has_prefix(out, "\x1f\x8b"));
}

#define APP_LABELS "process=app,pid=100,thread=app,tid=100,host=alpha,"

static void wall_time_has_states_waits_and_wakers(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();

	scene_wait(scene, "k:sk_wait_data", 5, STATE_SLEEPING, scene_waker(scene, WAKER_NETWORK, 0, NULL));
	scene_wait(scene, "k:sk_wait_data", 2, STATE_RUNNABLE, 0);
	scene_label(scene, "state=Ohio\n");
	save(scene, "wall");

	g_autoptr(Pprof__Profile) profile = export("wall");

	assert_string_equal(profile->strings[profile->period_measure->name], "wall");
	assert_sample(profile, 0,
		      "samples/count 5\nwall/nanoseconds 50000000\nsk_wait_data :0 1000 in [kernel]\n"
		      "state=sleeping,wait=socket,waker=[network]," APP_LABELS "label_state=Ohio,");
	assert_sample(profile, 1,
		      "samples/count 2\nwall/nanoseconds 20000000\nsk_wait_data :0 1000 in [kernel]\n"
		      "state=runnable," APP_LABELS "label_state=Ohio,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_has_mappings_lines_inlining_and_labels),
		cmocka_unit_test(its_time_is_that_of_the_runs_with_its_event),
		cmocka_unit_test(folded_stacks_get_no_time),
		cmocka_unit_test(wall_time_has_states_waits_and_wakers),
		cmocka_unit_test(a_terminal_is_spared),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
