#include "collect/capture/groups.h"
#include "collect/capture/target.h"
#include "collect/process/users.h"
#include "unit/support/names_rig.h"

static const char *text_of(char *program, char *argument)
{
	return keep_string(target_command_text(
		&(struct target){ .command = (char *[]){ program, argument, NULL } }, NULL));
}

static void a_command_s_text_has_its_script_s_first_line(void **state G_GNUC_UNUSED)
{
	shell("mkdir bin; printf '#!/bin/env tool\\nsecond\\n' >bin/own-script; echo plain >bin/other; "
	      "mkfifo bin/pipe");
	g_setenv("PATH", keep_string(g_strconcat(g_getenv("PATH"), ":bin", NULL)), TRUE);
	assert_string_equal(text_of("bin/own-script", "-v"), "bin/own-script -v #!/bin/env tool");
	assert_string_equal(text_of("own-script", NULL), "own-script #!/bin/env tool");
	assert_string_equal(text_of("bin/other", NULL), "bin/other ");
	assert_string_equal(text_of("bin/pipe", NULL), "bin/pipe ");
	assert_string_equal(text_of("./own-script", NULL), "./own-script ");
}

static const char *installed(const char *unit)
{
	return keep_string(unit_installed_as(unit, (const char *[]){ "etc", "lib", NULL })
				   ?: g_strdup("nothing"));
}

/* The links are those that systemctl enable and systemctl mask make. */
static void a_unit_is_known_by_the_name_that_its_cgroup_will_have(void **state G_GNUC_UNUSED)
{
	shell("mkdir etc lib; touch lib/ssh.service lib/getty@.service lib/masked.service; "
	      "ln -s ../lib/ssh.service etc/sshd.service; ln -s getty@.service lib/autovt@.service; "
	      "ln -s /dev/null etc/masked.service");
	assert_string_equal(installed("ssh.service"), "ssh.service");
	assert_string_equal(installed("sshd.service"), "ssh.service");
	assert_string_equal(installed("getty@tty1.service"), "getty@tty1.service");
	assert_string_equal(installed("autovt@a.b.service"), "getty@a.b.service");
	assert_string_equal(installed("getty@.service"), "nothing");
	assert_string_equal(installed("masked.service"), "nothing");
	assert_string_equal(installed("ssh@1.service"), "nothing");
}

static void a_user_has_the_first_name_of_its_number(void **state G_GNUC_UNUSED)
{
	shell("printf '# users\\nroot:x:0:0::/:\\ntoor:x:0:0::/:\\n+ann:x:7:7::/:\\n\\nwww:x:33:33::/:' "
	      ">passwd");

	g_autoptr(GHashTable) users = local_users_read("passwd");
	g_autoptr(GHashTable) none = local_users_read("missing");

	assert_string_equal(keep_string(local_user_name(users, 0)), "root");
	assert_string_equal(keep_string(local_user_name(users, 33)), "www");
	assert_string_equal(keep_string(local_user_name(users, 7)), "7");
	assert_string_equal(keep_string(local_user_name(none, UINT32_MAX - 1)), "4294967294");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_command_s_text_has_its_script_s_first_line),
		cmocka_unit_test(a_unit_is_known_by_the_name_that_its_cgroup_will_have),
		cmocka_unit_test(a_user_has_the_first_name_of_its_number),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
