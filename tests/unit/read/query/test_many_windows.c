/* The real binary on many windows: its memory must not follow their number, nor its descriptors. */
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "profile/format/writer.h"
#include "read/import/importer.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

#define WINDOWS 600
#define STACKS 1000
#define THREADS 40
/* Keeping a sum for each stack of each window would take over twice this. */
#define MOST_DATA_BYTES (24 << 20)
#define MOST_DESCRIPTORS 32

static int terminal = -1;

static int become_sysprof(int argc, char **argv)
{
	g_autofree char *path = g_build_filename(g_getenv("SYSPROF_BUILD"), "sysprof", NULL);
	g_autofree char **words = g_new0(char *, argc + 2);

	words[0] = path;
	memcpy(words + 1, argv, argc * sizeof(*argv));
	if (terminal >= 0)
		dup2(terminal, STDERR_FILENO);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MOST_DESCRIPTORS, MOST_DESCRIPTORS });
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MOST_DATA_BYTES, MOST_DATA_BYTES });
	execv(path, words);
	abort();
}

static void assert_read(const char *line)
{
	if (run_function(become_sysprof, line, RLIM_INFINITY))
		fail_msg("%s: %s", line, err);
}

static void readers_fit_in_little_memory(G_GNUC_UNUSED void **state)
{
	static const char *const lines[] = {
		"info w",
		"report w --by thread",
		"report w --tree --focus f1",
		"export w --format folded",
		"export w -o w.pb.gz",
		"diff w w",
		"merge w -o merged",
		"report merged",
		"report w",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		assert_read(lines[i]);
	assert_contains(out, "600000 ticks");
	assert_contains(out, "app x40");
}

static void diff_sums_many_runs_in_stretches_and_loses_none(G_GNUC_UNUSED void **state)
{
	assert_read("diff w w --format json");
	assert_contains(out, "\"runs\": 600, \"seconds\": 36000.0");

	/* The two sides have different numbers of windows, and so stretches of different lengths. */
	for (unsigned int i = 0; i < 330; i++) {
		g_autoptr(Scene) window = window_scene(
			(struct window_facts){ .start_s = WINDOWS_START_S + UINT64_C(60) * i, .agent = 1 });

		scene_ticks(window, "main;steady", 50);
		scene_ticks(window, "main;grown", i < 130 ? 20 : 30);
		g_free(window_save(window, i < 130 ? "before" : "after"));
	}
	assert_int_equal(run_function(become_sysprof, "diff before after --fail-above 25", RLIM_INFINITY), 1);
	assert_contains(err, "grown grew by 50.0%");
	assert_lacks(err, "steady");
}

static char *shown_on_terminal(const char *line)
{
	auto_fd screen = -1;
	char *shown = g_malloc0(4096);

	assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
	assert_read(line);
	close_fd(&terminal);
	for (ssize_t got, at = 0; (got = read(screen, shown + at, 4095 - at)) > 0;)
		at += got;
	return shown;
}

static void a_terminal_gets_a_progress_line(G_GNUC_UNUSED void **state)
{
	g_autofree char *shown = shown_on_terminal("info w --until +100m");
	g_autofree char *quiet = shown_on_terminal("info w --until +100m -q");

	assert_contains(shown, "Reading file 1 of 100");
	assert_true(g_str_has_suffix(shown, "\r\033[K"));
	assert_string_equal(quiet, "");
	assert_read("info w --until +100m");
	assert_string_equal(err, "");
}

static bool add_weight(void *sum, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	*(uint64_t *)sum += sample->weight;
	return true;
}

/* Random weights do not compress. */
static void a_large_file_is_read_again_from_the_disk(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	auto_fd fd = creat("large", 0600);
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, scene->profile, NULL);
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GError) error = NULL;
	uint64_t written = 0, found = 0;

	while (recording_writer_bytes(writer) < 20 << 20) {
		scene->next.weight = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
		scene->next.time_ns = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
		written += scene->next.weight;
		recording_writer_add(writer, &scene->next, NULL);
	}
	assert_true(recording_writer_finish(writer, NULL));

	g_autoptr(Recording) recording = recording_open("large", profile, NULL);

	assert_true(recording_read_samples(recording, add_weight, &found, NULL));
	assert_int_equal(found, written);
	assert_int_equal(ftruncate(fd, 18 << 20), 0);
	assert_false(recording_read_samples(recording, add_weight, &found, &error));
	assert_contains(error->message, "large was cut short");
}

static int enter_folder(void **state)
{
	g_autoptr(Scene) window =
		window_scene((struct window_facts){ .start_s = WINDOWS_START_S, .agent = 1 });

	if (commands_enter_folder(state))
		return -1;
	for (uint32_t i = 0; i < STACKS; i++) {
		g_autofree char *frames = g_strdup_printf("main;f%u;g%u", i % 30, i / 30);

		window_switch(window, (struct task_facts){
					      .name = "app", .pid = 1 + i % THREADS, .serial = i % THREADS });
		scene_ticks(window, frames, 1);
	}
	for (int i = 0; i < WINDOWS; i++) {
		g_free(window_save(window, "w"));
		for (int second = 0; second < 60; second++)
			scene_postpone(window);
	}
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readers_fit_in_little_memory),
		cmocka_unit_test(diff_sums_many_runs_in_stretches_and_loses_none),
		cmocka_unit_test(a_terminal_gets_a_progress_line),
		cmocka_unit_test(a_large_file_is_read_again_from_the_disk),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
