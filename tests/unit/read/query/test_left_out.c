/* A folder with a window that cannot be read: the rest is read, and every command says what is missing. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "cli/cli.h"
#include "profile/format/chunk.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

#define BAD_NAME "20250301T030300.000Z_60.000s_alpha.sysprof"
#define BAD "w/" BAD_NAME
#define NOBODY 65534

static struct scene *bad_window(void)
{
	struct scene *window = window_scene((struct window_facts){ .start_s = WINDOWS_START_S + 180 });

	scene_switch(window, "ghost", 666);
	scene_ticks(window, "main;haunt", 50);
	return window;
}

static void make_empty(void)
{
	save_text(BAD, "");
}

static void make_zeros(void)
{
	make_empty();
	assert_int_equal(truncate(BAD, 4096), 0);
}

static void make_text(void)
{
	save_text(BAD, "Error 404\n");
}

static void make_dangling(void)
{
	assert_int_equal(symlink("nowhere", BAD), 0);
}

static void make_corrupt(void)
{
	g_autoptr(Scene) window = bad_window();

	save(window, BAD);

	auto_fd fd = open(BAD, O_WRONLY);

	assert_int_equal(pwrite(fd, "\xff\xff", 2, 60), 2);
}

static void make_later_version(void)
{
	auto_fd fd = creat(BAD, 0600);

	assert_true(chunk_write_file_header(&(struct chunk_output){ .fd = fd }, FORMAT_MAJOR + 1, 0, NULL));
}

/* Its checksums, its tables and its first samples are sound. */
static void make_bad_sample(void)
{
	g_autoptr(Scene) window = bad_window();

	g_array_index(window->samples, struct profile_sample, 49).stack = 999;
	save(window, BAD);
}

static void assert_listed(const char *line)
{
	g_autoptr(json_t) result = json_from(line);
	json_t *left_out = json_object_get(result, "left_out");

	assert_int_equal(json_array_size(left_out), 1);
	assert_string_equal(json_string_value(json_object_get(json_array_get(left_out, 0), "path")), BAD);
	assert_contains(json_string_value(json_object_get(json_array_get(left_out, 0), "reason")), BAD);
}

static void each_kind_of_damage_costs_only_its_window(G_GNUC_UNUSED void **state)
{
	void (*const kinds[])(void) = { make_empty,   make_zeros,         make_text,      make_dangling,
					make_corrupt, make_later_version, make_bad_sample };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		unlink(BAD);
		kinds[i]();
		counts("w", 3);
		assert_one_line(BAD);
		assert_listed("report w --format json");
		succeeds("report w");
		assert_contains(out, "180.0 s in 3 runs");
		assert_contains(out, ", 1 file left out\n");
		assert_lacks(out, "ghost");
		fails("report w --strict", EXIT_FAILURE, BAD);
	}
}

static void a_window_of_zeros_is_not_taken_for_text(G_GNUC_UNUSED void **state)
{
	unlink(BAD);
	make_zeros();
	counts("w", 3);
	assert_one_line("after a crash");
}

static int report_as_nobody(int argc, char **argv)
{
	if (!getuid() && seteuid(NOBODY))
		abort();

	int status = command_report(argc, argv);

	/* The leak checker must be able to trace this process. */
	return seteuid(getuid()) ?: status;
}

static void a_window_without_permission_is_left_out(G_GNUC_UNUSED void **state)
{
	windows_save_minutes("shared", WINDOWS_START_S, 4);
	assert_int_equal(chmod(".", 0755) || chmod("shared", 0755) || chmod("shared/" BAD_NAME, 0), 0);
	assert_int_equal(chmod("shared/20250301T030000.000Z_60.000s_alpha.sysprof", 0644), 0);
	assert_int_equal(run_function(report_as_nobody, "report shared", RLIM_INFINITY), 0);
	assert_contains(err, BAD_NAME ": Permission denied");
	assert_contains(out, "main");
}

static void every_command_says_so(G_GNUC_UNUSED void **state)
{
	static const char *const quiet[] = {
		"report -q w --format csv", "export -q w --format folded", "info -q w",
		"diff -q good w",           "merge -q w -o merged",        "annotate -q w"
	};

	make_empty();
	for (size_t i = 0; i < G_N_ELEMENTS(quiet); i++) {
		g_autofree char *strict = g_strconcat(quiet[i], " --strict", NULL);

		succeeds(quiet[i]);
		assert_one_line(BAD);
		fails(strict, EXIT_FAILURE, BAD);
	}
	assert_listed("info w --format json");
	assert_listed("report w --tree --format json");
	assert_listed("report w --by line --format json");
	assert_listed("annotate w --format json");
	assert_listed("diff good w --format json");
	succeeds("export w --format svg");
	assert_contains(out, "Some windows could not be read");
	succeeds("report good --format json --strict");
	assert_contains(out, "\"left_out\": []");
}

static void a_named_file_or_a_folder_of_nothing_else_is_an_error(G_GNUC_UNUSED void **state)
{
	make_empty();
	fails("report " BAD, EXIT_FAILURE, "is empty");
	fails("report w " BAD, EXIT_FAILURE, "is empty");
	fails("report w --since 2025-03-01T03:03Z", EXIT_FAILURE, "none of the files can be read");
	counts("w --until 2025-03-01T03:03Z --strict", 3);
	counts("w --since 2025-03-02 --strict", 0);
}

static void a_cut_window_fails_only_when_strict(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) window = bad_window();
	struct stat status;

	save(window, BAD);
	assert_int_equal(stat(BAD, &status) || truncate(BAD, status.st_size - 1), 0);
	counts("w -q", 53);
	assert_one_line(BAD " is incomplete");
	assert_contains(out, "\"cut_off\": [\"" BAD "\"]");
	fails("report w --strict", EXIT_FAILURE, "is incomplete");
}

static void merge_remembers_and_never_replaces_what_it_could_not_read(G_GNUC_UNUSED void **state)
{
	make_bad_sample();
	succeeds("merge w -o merged");
	counts("merged", 3);
	assert_one_line(BAD_NAME " could not be read, and was left out of a merge");
	assert_int_equal(run_within("merge w -o " BAD, RLIM_INFINITY), EXIT_FAILURE);
	assert_contains(err, "would replace a file that it cannot read");
	make_text();
	fails("merge w -o " BAD, EXIT_FAILURE, "would replace a file that it cannot read");
	read_into(&out, BAD);
	assert_string_equal(out, "Error 404\n");
}

static int enter_folder(void **state)
{
	if (commands_enter_folder(state))
		return -1;
	windows_save_minutes("w", WINDOWS_START_S, 3);
	windows_save_minutes("good", WINDOWS_START_S, 3);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_damage_costs_only_its_window),
		cmocka_unit_test(a_window_of_zeros_is_not_taken_for_text),
		cmocka_unit_test(a_window_without_permission_is_left_out),
		cmocka_unit_test(every_command_says_so),
		cmocka_unit_test(a_named_file_or_a_folder_of_nothing_else_is_an_error),
		cmocka_unit_test(a_cut_window_fails_only_when_strict),
		cmocka_unit_test(merge_remembers_and_never_replaces_what_it_could_not_read),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
