/* A file that is made from recordings is no more readable than they are. */
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "io/audience.h"
#include "unit/support/commands.h"

#define USER 54321
#define GROUP 54322
#define OTHER_GROUP 54323

/* Each recording is another run, so that none is left out as a repeat. */
static void record(const char *path, mode_t mode)
{
	static unsigned int made;
	g_autoptr(Scene) scene = scene_create();

	made++;
	for (unsigned int i = 0; i < made; i++)
		scene_postpone(scene);
	scene_ticks(scene, "main;work", 10);
	save(scene, path);
	assert_return_code(chmod(path, mode), 0);
}

static void make_folder(const char *path, mode_t mode)
{
	assert_return_code(mkdir(path, mode) | chmod(path, mode), 0);
}

static void leave_file(const char *path, mode_t mode)
{
	save_text(path, "earlier");
	assert_return_code(chmod(path, mode), 0);
}

/* Runs @line, which writes "made" unless it names its output, and removes that file. */
static struct stat made_by(const char *line)
{
	const char *named = strstr(line, " -o ");
	const char *path = named ? named + strlen(" -o ") : "made";
	g_autofree char *whole = g_strconcat(line, named ? "" : " -o made", NULL);
	struct stat status;

	succeeds(whole);
	assert_return_code(stat(path, &status) | unlink(path), 0);
	return status;
}

#define assert_mode(line, mode) assert_int_equal(made_by(line).st_mode &ALLPERMS, mode)
#define EXPORT "export --format folded "

static void every_format_follows_its_input_and_the_umask(G_GNUC_UNUSED void **state)
{
	static const char *const commands[] = { "export in -o made.html",
						"export in -o made.svg",
						"export in -o made.pb.gz",
						"export in -o made.dot",
						"export in -o made.folded",
						"diff in in -o made.html",
						"diff in in",
						"symbolize in" };
	static const mode_t modes[][2] = { { 0600, 0600 }, { 0640, 0640 }, { 0644, 0644 }, { 0604, 0600 } };

	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
		record("in", modes[i][0]);
		for (size_t j = 0; j < G_N_ELEMENTS(commands); j++)
			assert_mode(commands[j], modes[i][1]);
		assert_mode("merge in", 0600);
	}
	record("in", 0644);
	umask(077);
	assert_mode(EXPORT "in", 0600);
	umask(0);
	assert_mode(EXPORT "in", 0644);
	umask(022);
	assert_mode("export in --source-dir . -o made.html", 0600);
}

static void the_most_private_input_decides(G_GNUC_UNUSED void **state)
{
	make_folder("mixed", 0755);
	record("mixed/a.sysprof", 0644);
	record("mixed/b.sysprof", 0640);
	record("mixed/c.sysprof", 0644);
	record("secret", 0600);
	assert_mode(EXPORT "mixed", 0640);
	assert_mode(EXPORT "secret mixed", 0600);
	assert_mode("diff secret mixed/a.sysprof", 0600);
	assert_mode("diff mixed/a.sysprof secret", 0600);
}

static void a_private_folder_counts_unless_it_holds_the_output_too(G_GNUC_UNUSED void **state)
{
	make_folder("closed", 0700);
	make_folder("closed/inner", 0755);
	make_folder("closed-not", 0755);
	record("closed/inner/a.sysprof", 0644);
	assert_return_code(symlink("closed/inner/a.sysprof", "link"), 0);
	assert_mode(EXPORT "closed/inner", 0600);
	assert_mode(EXPORT "link -o closed-not/made", 0600);
	assert_mode("symbolize link", 0600);
	assert_mode(EXPORT "link -o closed/made", 0644);
	assert_return_code(chmod("closed", 0750), 0);
	assert_mode(EXPORT "link", 0640);
}

static void assert_mode_from_standard_input(int fd, mode_t mode)
{
	auto_fd saved = dup(STDIN_FILENO);

	dup2(fd, STDIN_FILENO);
	close(fd);
	assert_mode(EXPORT "-", mode);
	dup2(saved, STDIN_FILENO);
}

static void standard_input_is_private_unless_it_is_a_public_file(G_GNUC_UNUSED void **state)
{
	int ends[2];

	assert_return_code(pipe(ends) | dprintf(ends[1], "main;work 3\n") | close(ends[1]), 0);
	assert_mode_from_standard_input(ends[0], 0600);
	record("in", 0600);
	assert_mode_from_standard_input(open("in", O_RDONLY), 0600);
	record("in", 0644);
	assert_mode_from_standard_input(open("in", O_RDONLY), 0644);
}

/* This is what reading a store leaves. */
static void an_audience_without_files_is_empty(G_GNUC_UNUSED void **state)
{
	auto_fd fd = creat("from-store", 0600);
	struct stat status;

	audience_grant(&(struct audience){ .output = "from-store" }, fd, 0666);
	assert_return_code(fstat(fd, &status), 0);
	assert_int_equal(status.st_mode & ALLPERMS, 0600);
}

static void a_replaced_file_is_never_widened(G_GNUC_UNUSED void **state)
{
	static const char *const commands[] = { EXPORT "in", "diff in in", "symbolize in" };
	static const mode_t modes[][3] = { { 0644, 0600, 0600 }, { 0600, 0644, 0600 }, { 0644, 0640, 0640 } };
	struct stat old;

	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
		record("in", modes[i][0]);
		for (size_t j = 0; j < G_N_ELEMENTS(commands); j++) {
			leave_file("made", modes[i][1]);
			assert_mode(commands[j], modes[i][2]);
		}
		assert_return_code(stat("made.old", &old), 0);
		assert_int_equal(old.st_mode & ALLPERMS, modes[i][1]);
	}
}

/* Lets USER read, and nobody else but the owner. The mode then shows that as a right of the group. */
static void set_access_list(const char *path, const char *attribute)
{
	struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} list = { { POSIX_ACL_XATTR_VERSION },
		   { { ACL_USER_OBJ, ACL_READ | ACL_WRITE, 0 },
		     { ACL_USER, ACL_READ, USER },
		     { ACL_GROUP_OBJ, 0, 0 },
		     { ACL_MASK, ACL_READ, 0 },
		     { ACL_OTHER, 0, 0 } } };

	if (setxattr(path, attribute, &list, sizeof(list), 0))
		skip();
}

static void access_lists_let_nobody_in(G_GNUC_UNUSED void **state)
{
	record("listed", 0600);
	set_access_list("listed", "system.posix_acl_access");
	assert_mode(EXPORT "listed", 0600);
	assert_mode("symbolize listed", 0600);

	make_folder("inheriting", 0755);
	set_access_list("inheriting", "system.posix_acl_default");
	record("in", 0640);
	succeeds(EXPORT "in -o inheriting/made");
	assert_int_equal(getxattr("inheriting/made", "system.posix_acl_access", NULL, 0), -1);
}

static void record_as(const char *path, mode_t mode, uid_t user, gid_t group)
{
	if (geteuid())
		skip();
	record(path, mode);
	assert_return_code(chown(path, user, group), 0);
}

static void a_groups_rights_stay_with_that_group(G_GNUC_UNUSED void **state)
{
	record_as("ours", 0640, 0, GROUP);
	record_as("theirs", 0640, 0, OTHER_GROUP);
	record_as("public", 0644, 0, OTHER_GROUP);
	assert_mode(EXPORT "ours public", 0640);
	assert_int_equal(made_by(EXPORT "public ours").st_gid, GROUP);
	assert_mode(EXPORT "ours theirs", 0600);
	assert_mode("diff ours theirs", 0600);

	leave_file("made", 0640);
	assert_return_code(chown("made", 0, GROUP), 0);
	assert_int_equal(made_by(EXPORT "public").st_gid, GROUP);
	leave_file("made", 0640);
	assert_mode(EXPORT "ours", 0600);
}

static void under_sudo_users_get_what_they_could_read(G_GNUC_UNUSED void **state)
{
	record_as("mine", 0600, USER, GROUP);
	record_as("roots", 0600, 0, 0);
	g_setenv("SUDO_UID", G_STRINGIFY(USER), TRUE);
	g_setenv("SUDO_GID", G_STRINGIFY(GROUP), TRUE);
	assert_int_equal(made_by(EXPORT "mine").st_uid, USER);
	assert_int_equal(made_by("merge mine").st_uid, USER);
	assert_int_equal(made_by(EXPORT "mine roots").st_uid, 0);
	assert_int_equal(made_by("merge mine roots").st_uid, 0);
	g_unsetenv("SUDO_UID");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_format_follows_its_input_and_the_umask),
		cmocka_unit_test(the_most_private_input_decides),
		cmocka_unit_test(a_private_folder_counts_unless_it_holds_the_output_too),
		cmocka_unit_test(standard_input_is_private_unless_it_is_a_public_file),
		cmocka_unit_test(an_audience_without_files_is_empty),
		cmocka_unit_test(a_replaced_file_is_never_widened),
		cmocka_unit_test(access_lists_let_nobody_in),
		cmocka_unit_test(a_groups_rights_stay_with_that_group),
		cmocka_unit_test(under_sudo_users_get_what_they_could_read),
	};

	umask(022);
	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
