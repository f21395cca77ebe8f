/* New files, when another user swaps their folder for a link, and where a file cannot do without a name. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/new_file.h"
#include "unit/support/names_rig.h"

static bool has_no_tmpfile;

int __real_openat(int folder, const char *name, int flags, int mode);
int __wrap_openat(int folder, const char *name, int flags, int mode);

int __wrap_openat(int folder, const char *name, int flags, int mode)
{
	if (!has_no_tmpfile || (flags & O_TMPFILE) != O_TMPFILE)
		return __real_openat(folder, name, flags, mode);
	errno = EOPNOTSUPP;
	return -1;
}

static char *prepare(void)
{
	const char *cause;

	shell("rm -rf theirs gone private; mkdir theirs private; echo precious >private/out; echo last "
	      ">theirs/out");
	return output_path_resolve("theirs/out", &cause);
}

static void swap_for_a_link(void)
{
	shell("mv theirs gone; ln -s private theirs");
}

static void assert_private_is_untouched(void)
{
	shell("test \"$(ls -A private; cat private/out)\" = \"$(echo out; echo precious)\"");
}

static void a_link_made_after_the_check_is_not_followed(G_GNUC_UNUSED void **state)
{
	g_autofree char *path = prepare();
	g_auto(NewFile) file = NO_NEW_FILE;

	swap_for_a_link();
	assert_false(new_file_init(&file, path, 0600));
	assert_private_is_untouched();
}

static void an_open_file_stays_in_its_folder(G_GNUC_UNUSED void **state)
{
	for (int named = 0; named < 2; named++) {
		g_autofree char *path = prepare();
		g_auto(NewFile) file = NO_NEW_FILE;

		has_no_tmpfile = named;
		assert_true(new_file_init(&file, path, 0600));
		assert_int_equal(write(file.fd, "new\n", 4), 4);
		swap_for_a_link();
		assert_true(new_file_keep_old(&file) && new_file_put_in_place(&file));
		assert_private_is_untouched();
		shell("cd gone; test \"$(echo $(ls -A; cat out out.old))\" = 'out out.old new last'");
	}
}

static void a_temporary_name_goes_with_its_file(G_GNUC_UNUSED void **state)
{
	g_autofree char *path = prepare();
	struct new_file file;

	has_no_tmpfile = true;
	assert_true(new_file_init(&file, path, 0600));
	shell("test -f theirs/.sysprof-*");
	new_file_deinit(&file);
	shell("test \"$(ls -A theirs)\" = out");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_made_after_the_check_is_not_followed),
		cmocka_unit_test(an_open_file_stays_in_its_folder),
		cmocka_unit_test(a_temporary_name_goes_with_its_file),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
