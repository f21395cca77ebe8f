/* One symbolizer behind several profiles in turn: what it remembers for them, and what it must forget. */
#include "unit/support/names_rig.h"

#include <unistd.h>

#include "base/clock.h"
#include "symbols/file.h"

/* The monotonic clock runs this far ahead. */
static time_t skipped_seconds;

typeof(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = __real_clock_gettime(clock, now);

	now->tv_sec += clock == CLOCK_MONOTONIC ? skipped_seconds : 0;
	return result;
}

/* The new profile has other ids for the same rows, so an id that was carried over would show. */
static void replace_profile(struct rig *rig)
{
	struct profile *profile = profile_create();
	struct profile_function other = { .name = profile_add_string(profile, "other") };

	profile_add_location(profile,
			     &(struct profile_location){ .function = profile_add_function(profile, &other) });
	locator_destroy(rig->locator);
	profile_destroy(rig->profile);
	rig->profile = profile;
	rig->locator = locator_create(rig->symbolizer, profile,
				      profile_add_run(profile, &(struct profile_run){ 0 }));
}

static const char *rig_chain_at(struct rig *rig, struct binary *binary, uint64_t address)
{
	return chain_at(rig->profile, rig_locate(rig, binary, address));
}

static void a_second_profile_gets_names_and_lines_with_no_file_read(void **state G_GNUC_UNUSED)
{
	shell("cp full1 emptied");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("emptied");
	uint64_t mark = symbol_address("full1", "mark");

	assert_string_equal(rig_chain_at(rig, binary, mark), "hot");
	rig_finish(rig);
	shell(": >emptied");
	replace_profile(rig);
	assert_string_equal(rig_chain_at(rig, binary, mark), WHOLE_CHAIN);
	assert_string_equal(profile_string(rig->profile,
					   library_at(rig->profile, rig_locate(rig, binary, mark))->build_id),
			    binary->build_id);
	/* Nothing is pending, or this could not succeed without waiting. */
	assert_true(symbolizer_finish(rig->symbolizer, 0, NULL, NULL));
	/* An address that does need the file gets no name. */
	assert_string_equal(rig_chain_at(rig, binary, symbol_address("full1", "main")), "");
}

static void a_late_line_goes_to_the_profile_that_has_its_address(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("full1");
	uint64_t mark = symbol_address("full1", "mark");
	uint64_t start = symbol_address("full1", "main");
	size_t amendments;

	rig_locate(rig, binary, start);
	rig_locate(rig, binary, mark);
	replace_profile(rig);
	profile_id location = rig_locate(rig, binary, mark);

	rig_finish(rig);
	assert_string_equal(chain_at(rig->profile, location), WHOLE_CHAIN);
	profile_amendments(rig->profile, &amendments);
	assert_int_equal(amendments, 1);
	assert_contains(rig_chain_at(rig, binary, start), "main inlined.c:");
}

static void each_profile_gets_the_notes_of_the_files_that_it_uses(void **state G_GNUC_UNUSED)
{
	shell("cp debug1 wrong.debug; objcopy --add-gnu-debuglink=wrong.debug bare1 linked; cp debug2 "
	      "wrong.debug");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("linked");
	uint64_t mark = symbol_address("full1", "mark");

	symbolizer_skip_dwarf(rig->symbolizer);
	rig_locate(rig, binary, mark);
	const char *notes = all_notes(rig->profile);

	assert_contains(notes, "belongs to another build");
	replace_profile(rig);
	assert_contains(all_notes(rig->profile), "without --lines");
	assert_null(strstr(all_notes(rig->profile), "another build"));
	rig_locate(rig, binary, mark);
	assert_string_equal(all_notes(rig->profile), notes);
}

static void a_debug_file_that_is_installed_later_is_found_in_time(void **state G_GNUC_UNUSED)
{
	shell("cp debug1 late.debug; objcopy --add-gnu-debuglink=late.debug bare1 waiting; rm late.debug");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("waiting");
	uint64_t mark = symbol_address("full1", "mark");

	rig_locate(rig, binary, mark);
	rig_finish(rig);
	shell("cp debug1 late.debug");
	replace_profile(rig);
	assert_string_equal(rig_chain_at(rig, binary, mark), "");
	skipped_seconds += 16 * 60L;
	replace_profile(rig);
	assert_string_equal(rig_chain_at(rig, binary, mark), "hot");
}

static void the_addresses_of_a_renamed_function_share_it(void **state G_GNUC_UNUSED)
{
	g_autoptr(DebugSearch) search = debug_search_create(NULL);
	g_autoptr(Binary) binary = open_binary("full1");
	struct symbolizer_context context = { .search = search };
	struct file *file = file_create(&context, binary, NULL);
	uint64_t offset;

	assert_int_equal(binary_extent(binary, symbol_address("full1", "main"), 2, &offset), 2);
	file_find(file, offset);
	file_find(file, offset + 1);
	for (size_t i = 0; i < 2; i++)
		file_set_line(file, i, &(struct source_chain){ .symbol = "_Z4twinv" });
	assert_string_equal(file_find(file, offset)->function->name, "twin");
	assert_ptr_equal(file_find(file, offset)->function, file_find(file, offset + 1)->function);
	file_destroy(file);
}

/* Runs a program of this number, which then ends. Returns whether the symbolizer still knew it. */
static bool run_again(struct rig *rig, int number)
{
	g_autofree char *path = g_strdup_printf("/deleted/%d", number);
	g_autoptr(Binary) binary = binary_create_unreadable(path, "it was deleted");
	bool was_known = symbolizer_find(rig->symbolizer, binary, 0)->tag;

	locate_in_file(rig->locator, binary, 0);
	symbolizer_forget(rig->symbolizer, binary);
	return was_known;
}

static void only_the_latest_of_a_stream_of_programs_are_remembered(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();

	for (int i = 0; i < 1000; i++)
		assert_false(run_again(rig, i));
	assert_true(run_again(rig, 900));
	assert_false(run_again(rig, 700));
}

static void a_new_profile_inherits_only_what_fits_the_budget(void **state G_GNUC_UNUSED)
{
	enum {
		SIZE = 150000
	};

	shell("echo '.type f, %%function; f: .skip %d; .size f, %d' >large.s;"
	      "cc -shared -nostdlib -o large large.s; cp large small",
	      SIZE, SIZE);
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) small = open_binary("small");
	g_autoptr(Binary) large = open_binary("large");
	uint64_t start = symbol_address("large", "f");

	rig_locate(rig, small, start);
	for (uint64_t i = 0; i < SIZE; i++)
		rig_locate(rig, large, start + i);
	shell(": >small; : >large");
	assert_string_equal(rig_name_at(rig, large, start), "f");
	replace_profile(rig);
	assert_string_equal(rig_name_at(rig, small, start), "f");
	assert_string_equal(rig_name_at(rig, large, start), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_second_profile_gets_names_and_lines_with_no_file_read),
		cmocka_unit_test(a_late_line_goes_to_the_profile_that_has_its_address),
		cmocka_unit_test(each_profile_gets_the_notes_of_the_files_that_it_uses),
		cmocka_unit_test(a_debug_file_that_is_installed_later_is_found_in_time),
		cmocka_unit_test(the_addresses_of_a_renamed_function_share_it),
		cmocka_unit_test(only_the_latest_of_a_stream_of_programs_are_remembered),
		cmocka_unit_test(a_new_profile_inherits_only_what_fits_the_budget),
	};

	return cmocka_run_group_tests(tests, scratch_enter_with_builds, scratch_leave);
}
