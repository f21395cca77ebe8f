#include "collect/capture/target.h"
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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_command_s_text_has_its_script_s_first_line) };

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
