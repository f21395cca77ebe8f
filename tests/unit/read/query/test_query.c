/* A query as its callers see it: what it returns, and that it neither prints nor alters what it reads. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "read/import/importer.h"
#include "read/query/file_source.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

/* What the callbacks were told. */
static unsigned int files_told, passes_ended;

static void count_file(G_GNUC_UNUSED const char *path)
{
	files_told++;
}

static void count_pass(G_GNUC_UNUSED void *context, const struct file_progress *progress)
{
	passes_ended += !progress;
}

/* Runs @query on @path, and fails the test if that writes to standard output or standard error. */
static bool ask(const char *path, struct query query, struct query_result *result, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct file_inputs inputs = { paths, .on_file = count_file, .on_progress = count_pass };
	g_autofree char *printed_path = NULL;
	auto_fd printed = scratch_file(&printed_path);
	auto_fd real_out = dup(STDOUT_FILENO);
	auto_fd real_err = dup(STDERR_FILENO);

	g_ptr_array_add(paths, (char *)path);
	files_told = passes_ended = 0;
	query.now = (WINDOWS_START_S + 3600) * NS_PER_SECOND;
	fflush(NULL);
	dup2(printed, STDOUT_FILENO);
	dup2(printed, STDERR_FILENO);

	bool answered = query_run(&query, file_source(&inputs), result, error);

	fflush(NULL);
	dup2(real_out, STDOUT_FILENO);
	dup2(real_err, STDERR_FILENO);
	assert_int_equal(lseek(printed, 0, SEEK_END), 0);
	return answered;
}

static struct moment moment_of(const char *text)
{
	struct moment moment;

	assert_true(moment_parse(text, &moment, NULL));
	return moment;
}

static void assert_note(const struct query_result *result, unsigned int index, enum note_level level,
			const char *part)
{
	assert_true(index < result->notes->len);

	const struct query_note *note = &g_array_index(result->notes, struct query_note, index);

	assert_int_equal(note->level, level);
	assert_contains(note->text, part);
}

static void notes_come_back_in_order_and_nothing_is_printed(G_GNUC_UNUSED void **state)
{
	g_auto(QueryResult) result = { 0 };

	assert_true(ask("mixed", (struct query){ 0 }, &result, NULL));
	assert_int_equal(result.notes->len, 4);
	assert_note(&result, 0, NOTE_WARNING, "mixed/cut.sysprof is incomplete");
	assert_note(&result, 1, NOTE_WARNING, "left out a file: mixed/empty.sysprof");
	assert_note(&result, 2, NOTE_WARNING, "the files repeat 1 run");
	assert_note(&result, 3, NOTE_HINT,
		    "Only the first of these events is counted: cpu-clock, page-faults");
	assert_int_equal(input_left_out(&result.input), 1);
	assert_int_equal(result.input.cut_off->len, 1);
	assert_ptr_equal(result.events->each->input, &result.input);
	assert_int_equal(files_told, 7);
	assert_int_equal(passes_ended, 2);
}

static void a_quiet_query_is_told_only_of_damage(G_GNUC_UNUSED void **state)
{
	g_auto(QueryResult) result = { 0 };

	assert_true(ask("mixed", (struct query){ .quiet = true }, &result, NULL));
	assert_int_equal(result.notes->len, 1);
	assert_note(&result, 0, NOTE_WARNING, "left out a file");
}

static void an_impossible_range_is_an_error_and_no_exit(G_GNUC_UNUSED void **state)
{
	struct query query = { .since = moment_of("+2m"), .until = moment_of("+1m") };
	g_auto(QueryResult) result = { 0 };
	g_autoptr(GError) error = NULL;

	assert_false(ask("mixed", query, &result, &error));
	assert_int_equal(error->domain, QUERY_INVALID);
	assert_contains(error->message, "must end later");
}

#define ASSERT_SAME_TABLE(row)                                                                               \
	assert_int_equal(profile_##row##_end(a), profile_##row##_end(b));                                    \
	assert_memory_equal(profile_##row(a, 0), profile_##row(b, 0),                                        \
			    profile_##row##_end(a) * sizeof(struct profile_##row));

static void assert_same_profile(const struct profile *a, const struct profile *b)
{
	assert_int_equal(profile_string_end(a), profile_string_end(b));
	PROFILE_EACH_TABLE(ASSERT_SAME_TABLE)
}

static void the_profile_is_the_files_whatever_is_asked(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) stored = profile_create();
	const struct {
		struct query query;
		uint64_t ticks;
	} cases[] = {
		{ { .wants_timeline = true }, 5 },
		{ { .filters.kernel_only = true, .detail = DETAIL_FUNCTIONS }, 2 },
		{ { .naming.no_native = true, .event = "page-faults" }, 1 },
		{ { .since = moment_of("+1h") }, 0 },
	};

	recording_close(recording_open("mixed/one.sysprof", stored, NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(QueryResult) result = { 0 };

		assert_true(ask("mixed/one.sysprof", cases[i].query, &result, NULL));
		assert_int_equal(tally_cost(result.tally).ticks, cases[i].ticks);
		assert_same_profile(result.profile, stored);
	}
}

static void only_the_tally_knows_which_runs_were_left_out(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) fast = window_scene((struct window_facts){ WINDOWS_START_S, .host = "beta" });
	struct profile_event event = *profile_event(fast->profile, fast->event);
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();
	g_auto(QueryResult) result = { 0 };
	g_autoptr(Tally) unfiltered = tally_create();

	event.hz = 1000;
	profile_add_event(fast->profile, &event);
	g_free(window_save(fast, "rates"));
	windows_save_minutes("rates", WINDOWS_START_S + 60, 1);
	g_ptr_array_add(hosts, "alpha");
	assert_true(ask("rates", (struct query){ .filters.hosts = hosts }, &result, NULL));
	assert_int_equal(event_of(result.profile, result.tally).most_hz, 100);
	assert_int_equal(event_of(result.profile, unfiltered).most_hz, 1000);
}

/* Three windows, a recording of two events, a copy of that, one that is cut off, and an empty file. */
static int enter_folder(void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Scene) cut = scene_create();
	struct profile_event faults = { scene->run, scene_string(scene, "page-faults"), .period = 1 };
	struct stat status;

	if (commands_enter_folder(state))
		return -1;
	windows_save_minutes("mixed", WINDOWS_START_S, 3);
	scene_ticks(scene, "main;j:loop;a", 3);
	scene_ticks(scene, "main;k:read", 2);
	scene->next.event = profile_add_event(scene->profile, &faults);
	scene_ticks(scene, "main;j:loop;a", 1);
	save(scene, "mixed/one.sysprof");
	save(scene, "mixed/same.sysprof");
	scene_postpone(cut);
	save(cut, "mixed/cut.sysprof");
	save_text("mixed/empty.sysprof", "");
	return stat("mixed/cut.sysprof", &status) || truncate("mixed/cut.sysprof", status.st_size - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(notes_come_back_in_order_and_nothing_is_printed),
		cmocka_unit_test(a_quiet_query_is_told_only_of_damage),
		cmocka_unit_test(an_impossible_range_is_an_error_and_no_exit),
		cmocka_unit_test(the_profile_is_the_files_whatever_is_asked),
		cmocka_unit_test(only_the_tally_knows_which_runs_were_left_out),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
