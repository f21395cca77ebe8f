/* What is known of Perl, against the headers of the distribution's interpreter, or of SYSPROF_TEST_PERL. */
#include <stdlib.h>

#include "collect/runtime/perl/build.h"
#include "unit/support/names_rig.h"

/* An interpreter that was unpacked somewhere has a file beside it that says where its modules are. */
static const char *ask(const char *program)
{
	return shell("perl=%s; env $(cat $perl.env 2>/dev/null) $perl -e '%s'",
		     getenv("SYSPROF_TEST_PERL") ?: "/usr/bin/perl", program);
}

static struct perl_build read_build(void)
{
	g_autoptr(Binary) binary = open_binary(ask("open my $maps, \"<\", \"/proc/self/maps\"; print((map(m{ "
						   "(/.*/libperl.*)}, <$maps>), $^X)[0])"));
	struct perl_build build = { 0 };

	assert_null(perl_build_read(&build.walked, binary));
	return build;
}

static void assert_layout_with(const char *options)
{
	const char *headers = ask("print((grep { -e \"$_/perl.h\" } map { \"$_/CORE\" } @INC)[0])");
	const char *nextstate = shell("cc -O1 -D_GNU_SOURCE %s -I'%s' -I\"$SRC/../../../bpf\" -o layout "
				      "\"$SRC/perl_layout.c\" && ./layout",
				      options, headers);

	assert_int_equal(strtoul(nextstate, NULL, 10), read_build().nextstate);
}

static void layout_is_the_headers(void **state G_GNUC_UNUSED)
{
	assert_layout_with("");
}

static void layout_holds_with_other_options(void **state G_GNUC_UNUSED)
{
	assert_layout_with("-DDEBUGGING -DPERL_RC_STACK");
	assert_layout_with("-DWITHOUT_THREADS -DWITH_LONG_NUMBERS");
}

static void options_are_the_interpreter_s(void **state G_GNUC_UNUSED)
{
	struct perl_layout layout = read_build().layout;

	assert_int_equal(layout.has_threads, *ask("use Config; print $Config{useithreads}") != 0);
	assert_int_equal(layout.current_context.method != TLS_NONE, layout.has_threads);
	assert_int_equal(layout.glob_stash == PERL_GV_STASH,
			 *ask("use Config; print $Config{nvsize} == 8") != 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layout_is_the_headers),
		cmocka_unit_test(layout_holds_with_other_options),
		cmocka_unit_test(options_are_the_interpreter_s),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
