/* What is known of PHP, against the distribution's interpreter and its headers, or SYSPROF_TEST_PHP's. */
#include <stdlib.h>

#include "binary/dynamic.h"
#include "collect/runtime/php/layout.h"
#include "unit/support/names_rig.h"

static const char *interpreter(void)
{
	return getenv("SYSPROF_TEST_PHP") ?: "/usr/bin/php";
}

static void offsets_are_the_headers(void **state G_GNUC_UNUSED)
{
	g_autoptr(Binary) binary = open_binary(interpreter());
	struct php_build build = { 0 };
	struct exported_symbol globals;

	assert_null(php_read_build(&build.walked, binary));
	assert_true(dynamic_symbol_find(binary, "executor_globals", &globals));

	g_autofree char *ours = g_strdup_printf(
		"%u %u %u %u", (unsigned int)(build.layout.current_frame - globals.address),
		build.layout.function_op_count, build.layout.function_ops, build.layout.function_file);
	/* Debian keeps each version's headers in a folder that is named for its API. */
	const char *headers =
		shell("api=$(%1$s -n -i | sed -n 's/^PHP Extension => //p'); "
		      "cd \"$(dirname %1$s)/../include/php\"; [ ! -d $api ] || cd $api; printf %%s \"$PWD\"",
		      interpreter());

	assert_string_equal(ours,
			    shell("root=\"$SRC/../../..\"; cc -D_GNU_SOURCE -DARCH_HEADER='\"%2$s\"' "
				  "-I\"$root/include\" -I\"$root/bpf\" -I'%1$s' -I'%1$s/main' -I'%1$s/Zend' "
				  "-I'%1$s/TSRM' -o offsets \"$SRC/php_offsets.c\" && ./offsets",
				  headers, ARCH_HEADER));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(offsets_are_the_headers) };

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
