/* pprof profiles as input: our own exports, and made-up ones like Go's. A live test reads Go's own. */
#include "profile/format/chunk.h"
#include "read/export/gzip.h"
#include "unit/support/commands.h"
#include "unit/support/made_pprof.h"

#define CPU_TYPES "samples/count cpu/nanoseconds\n"
#define CPU CPU_TYPES "main;parse+peek 3 30000000 route=/a\nmain;gc 1 10000000\n"
#define CPU_FOLDED "app;main;gc 1\napp;main;parse;peek_[i] 3\n"

static void save_bytes(const GString *bytes, size_t size)
{
	assert_true(g_file_set_contents("in", bytes->str, size, NULL));
}

static void save_made(const struct made_pprof *made)
{
	g_autoptr(GString) bytes = made_pprof_bytes(made);

	save_bytes(bytes, bytes->len);
}

static void save_pprof(const char *text)
{
	g_autoptr(MadePprof) made = made_pprof_create(text);

	save_made(made);
}

static void assert_folds_to(const char *arguments, const char *expected)
{
	g_autofree char *line = g_strconcat("export -q --format folded ", arguments, NULL);

	succeeds(line);
	assert_string_equal(out, expected);
}

/* The command gives the same output for "original" and for its export. */
static void assert_survives(const char *command)
{
	g_autofree char *before = g_strconcat(command, " -q original", NULL);
	g_autofree char *after = g_strconcat(command, " -q out.pb.gz", NULL);

	succeeds(before);

	g_autofree char *expected = g_strdup(out);

	succeeds(after);
	assert_string_equal(out, expected);
}

static void our_own_export_comes_back(G_GNUC_UNUSED void **state)
{
	static const char *const commands[] = {
		"export --format folded",
		"export --format folded --no-native --full-names",
		"report --top 0 --format csv",
		"report --by library --format csv",
		"report --by process --format csv",
		"report --by thread --format csv --pid 200",
		"report --by host --format csv --label pid=x --label zone=b",
	};
	g_autoptr(Scene) scene = scene_create();

	scene_label(scene, "pid=x\nzone=b");
	scene_ticks(scene, "main;serve;c:write;k:sys_write", 5);
	scene_ticks(scene, "main;?", 2);
	scene_switch(scene, "python3", 200);
	scene_thread(scene, "worker 1", 201);
	scene_ticks(scene, "main;/app.py!run;/lib/libz.so!inflate", 7);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "j:loop", 3);
	save(scene, "original");
	succeeds("export -o out.pb.gz original");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		assert_survives(commands[i]);

	g_autoptr(json_t) facts = json_from("info out.pb.gz --format json");

	assert_int_equal(json_integer_value(json_object_get(facts, "start_ns")), SCENE_START_NS);
	assert_int_equal(json_integer_value(json_object_get(facts, "duration_ns")), 10000000000);
	succeeds("diff original out.pb.gz --basis second");
}

static void a_wall_profile_comes_back_with_its_states_and_wakers(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id holder = scene_thread(scene, "indexer", 101);

	scene_label(scene, "waker=mine");
	scene_ticks(scene, "main;rebuild", 4);
	scene_thread(scene, "server", 102);
	scene_wait(scene, "main;serve;k:futex_wait", 30, STATE_SLEEPING,
		   scene_waker(scene, WAKER_THREAD, holder, "main;rebuild;k:futex_wake"));
	scene_wait(scene, "main;load;k:io_schedule", 9, STATE_UNINTERRUPTIBLE,
		   scene_waker(scene, WAKER_DISK, 0, NULL));
	scene_wait(scene, "main;serve", 2, STATE_RUNNABLE, 0);
	save(scene, "original");
	succeeds("export -o out.pb.gz original");
	assert_survives("report --by state --format csv --label waker=mine");
	assert_survives("export --format folded --state waiting");
	assert_survives("report --by waker --format csv");
	assert_contains(out, "rebuild in app/indexer");
	succeeds("report out.pb.gz");
	assert_contains(out, "rebuild");
}

static void a_cpu_profile_has_ticks_lines_and_labels(G_GNUC_UNUSED void **state)
{
	save_pprof(CPU);
	assert_folds_to("in", CPU_FOLDED);
	assert_folds_to("in --no-inline --label route=/a", "app;main;parse 3\n");
	succeeds("report in --by line");
	assert_contains(out, "app.go:7");
	succeeds("report in");
	assert_contains(out, "every 10 ms (cpu-clock)");
	/* Neither a duration nor a second run follows from the labels. */
	assert_lacks(out, "0.0 s");
	assert_lacks(out, "runs");
	fails("report in --since 1", 1, "no times");
	fails("report in --pid 1", 1, "no PIDs");
	/* Either measure follows from the other and the period. */
	save_pprof("cpu/milliseconds\nmain;parse+peek 30\nmain;gc 10\n");
	assert_folds_to("in", CPU_FOLDED);
	save_pprof("samples/count\nmain;parse+peek 3\nmain;gc 1\n");
	assert_folds_to("in --event cpu-clock", CPU_FOLDED);
}

static void amounts_are_not_called_samples(G_GNUC_UNUSED void **state)
{
	save_pprof("alloc_objects/count inuse_space/bytes\nmain;load 3 4096 bytes=64\nmain;parse 9 0\n");
	assert_folds_to("in", "app;main;load 4096\n");
	assert_folds_to("in --event alloc_objects", "app;main;load 3\napp;main;parse 9\n");
	succeeds("report in");
	assert_contains(out, "inuse_space: 4096 bytes");
	assert_contains(out, "Bytes per symbol");
	assert_lacks(out, "amples");
	succeeds("export -o out.pb.gz in");
	assert_folds_to("out.pb.gz --event inuse_space", "app;main;load 4096\n");
	save_pprof("contentions/count delay/nanoseconds\nmain;lock 2 2500000000\nmain;send 7 123\n");
	assert_folds_to("in", "app;main;lock 2500000000\napp;main;send 123\n");
	succeeds("report in");
	assert_contains(out, "2.50 s");
}

static void samples_without_a_label_are_not_taken_for_labelled_ones(G_GNUC_UNUSED void **state)
{
	save_pprof(CPU);
	succeeds("report in --by label:route");
	assert_contains(out, "75.0%  /a");
	assert_contains(out, "25.0%  [none]");
}

static void labels_never_cost_a_sample(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) text = g_string_new(CPU_TYPES);

	for (int i = 0; i < 1100; i++)
		g_string_append_printf(text, "main 1 10000000 request=r%d side=s%d\n", i, i % 2);
	save_pprof(text->str);
	counts("in", 1100);
	counts("in --label side=s1", 550);
	succeeds("report in");
	assert_contains(err, "Left out the labels request");
	save_pprof(CPU_TYPES "main 1 10000000 a=\xff\nmain 2 20000000 a=\xfe\nmain 4 40000000\n");
	counts("in", 7);
	/* Only a wall profile has states. */
	save_pprof(CPU_TYPES "main 1 10000000 state=sleeping wait=long\nmain 2 20000000\n");
	counts("in --label state=sleeping --label wait=long", 1);
}

static void assert_refused(struct made_pprof *made, const char *cause)
{
	save_made(made);
	made_pprof_destroy(made);
	fails("report in", 1, cause);
}

static void a_bad_part_is_named(G_GNUC_UNUSED void **state)
{
	struct made_pprof *made = made_pprof_create(CPU);

	made->message.samples[1]->locations[0] = 99;
	assert_refused(made, "in sample 2, at byte ");
	assert_contains(err, "a location that the file lacks");
	made = made_pprof_create(CPU);
	made->message.functions[2]->name = 99;
	assert_refused(made, "in function 3, at byte ");
	made = made_pprof_create(CPU);
	made->message.locations[1]->id = 1;
	assert_refused(made, "another has the same id");
	assert_refused(made_pprof_create(CPU_TYPES "main 1\n"), "one value for each sample type");
	assert_refused(made_pprof_create(CPU_TYPES "main -1 -10000000\n"), "`sysprof diff`");
	assert_refused(made_pprof_create(CPU_TYPES "main 300000000000000 1\n"), "limit of 2^48");
	save_text("in", "heap profile: 1: 8 [1: 8] @ heap/1048576\n");
	fails("report in", 1, "go tool pprof -proto");
}

static void damaged_gzip_is_refused(G_GNUC_UNUSED void **state)
{
	g_autoptr(MadePprof) made = made_pprof_create(CPU);
	g_autoptr(GString) plain = made_pprof_bytes(made), packed = g_string_new(NULL);

	save_bytes(plain, plain->len / 2);
	fails("report in", 1, "bad pprof data at byte ");
	gzip_append(packed, plain->str, plain->len);
	save_bytes(packed, packed->len);
	assert_folds_to("in", CPU_FOLDED);
	save_bytes(packed, packed->len / 2);
	fails("report in", 1, "is cut off: its gzip data stops at byte ");
	packed->str[packed->len - 6] ^= 1;
	save_bytes(packed, packed->len);
	fails("report in", 1, "bad gzip data before byte ");
	gzip_append(g_string_truncate(packed, 0), RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
	save_bytes(packed, packed->len);
	fails("report in", 1, "may be a recording that is compressed. Unpack it with gunzip");
}

/* It would unpack to 4 GiB. */
static void a_gzip_bomb_is_refused_early(G_GNUC_UNUSED void **state)
{
	g_autoptr(MadePprof) made = made_pprof_create(CPU);
	g_autoptr(GString) plain = made_pprof_bytes(made), bomb = g_string_new(NULL),
			   member = g_string_new(NULL);
	g_autofree char *zeros = g_malloc0(1 << 20);

	gzip_append(bomb, plain->str, plain->len);
	gzip_append(member, zeros, 1 << 20);
	for (int i = 0; i < 4096; i++)
		g_string_append_len(bomb, member->str, member->len);
	save_bytes(bomb, bomb->len);
	fails("report in", 1, "unpacks to over the limit of 16 MiB plus 512 times its size");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(our_own_export_comes_back),
		cmocka_unit_test(a_wall_profile_comes_back_with_its_states_and_wakers),
		cmocka_unit_test(a_cpu_profile_has_ticks_lines_and_labels),
		cmocka_unit_test(amounts_are_not_called_samples),
		cmocka_unit_test(samples_without_a_label_are_not_taken_for_labelled_ones),
		cmocka_unit_test(labels_never_cost_a_sample),
		cmocka_unit_test(a_bad_part_is_named),
		cmocka_unit_test(damaged_gzip_is_refused),
		cmocka_unit_test(a_gzip_bomb_is_refused_early),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
