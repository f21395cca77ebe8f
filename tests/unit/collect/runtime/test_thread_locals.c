/*
 * A thread-local variable is found in each way that it can be linked. SYSPROF_TEST_CC may name another
 * compiler, such as musl-gcc, and SYSPROF_TEST_RUNNER an emulator for its programs.
 */
#include <stdlib.h>

#include "collect/runtime/common/thread_locals.h"
#include "unit/support/names_rig.h"

#define HOLDER "\"$SRC/thread_local_holder.c\""

static const char *compiler(void)
{
	return getenv("SYSPROF_TEST_CC") ?: "cc";
}

static bool is_for_arm64(void)
{
	return g_str_has_prefix(shell("%s -dumpmachine", compiler()), "aarch64");
}

static int build_probe(void **state)
{
	scratch_enter(state);
	shell("%s -O1 -D_GNU_SOURCE -DARCH_HEADER='\"arch/%s.h\"' -I\"$SRC/../../../include\" "
	      "-I\"$SRC/../../../bpf\" "
	      "-fPIE -c \"$SRC/thread_local_probe.c\" -o probe.o",
	      compiler(), is_for_arm64() ? "arm64" : "x86_64");
	return 0;
}

static void assert_found(const char *holder, enum thread_local_method method, const char *library)
{
	g_autoptr(Binary) binary = open_binary(holder);
	struct thread_local variable;

	assert_false(thread_local_find(binary, "own", &variable));
	assert_true(thread_local_find(binary, "wanted", &variable));
	assert_int_equal(variable.method, method);
	assert_true(g_file_set_contents("variable", (const char *)&variable, sizeof(variable), NULL));
	assert_string_equal(shell("%s ./probe variable %s", getenv("SYSPROF_TEST_RUNNER") ?: "", library),
			    "right\nright");
}

static void in_a_program(void **state G_GNUC_UNUSED)
{
	for (int alignment = 8; alignment <= 128; alignment *= 4) {
		shell("%s -O1 -DALIGNMENT=%d -rdynamic probe.o " HOLDER " -o probe", compiler(), alignment);
		assert_found("probe", TLS_FIXED, "");
	}
}

static void in_library(const char *flags, enum thread_local_method method, bool is_loaded_late)
{
	shell("%1$s -O1 -shared -fPIC %2$s " HOLDER " -o holder.so && "
	      "%1$s probe.o -Wl,--no-as-needed %3$s -o probe",
	      compiler(), flags, is_loaded_late ? "" : "./holder.so");
	/* glibc would otherwise find room for a late library among the first ones. */
	g_setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=0", TRUE);
	assert_found("holder.so", method, "./holder.so");
}

static void in_a_library_at_a_fixed_distance(void **state G_GNUC_UNUSED)
{
	in_library("-ftls-model=initial-exec", TLS_DISTANCE, false);
}

static void in_a_library_with_a_module_id(void **state G_GNUC_UNUSED)
{
	for (int is_late = 0; is_late <= 1; is_late++)
		in_library(is_for_arm64() ? "-mtls-dialect=trad" : "-mtls-dialect=gnu", TLS_MODULE, is_late);
}

static void in_a_library_with_descriptors(void **state G_GNUC_UNUSED)
{
	for (int is_late = 0; is_late <= 1; is_late++)
		in_library(is_for_arm64() ? "-mtls-dialect=desc" : "-mtls-dialect=gnu2", TLS_DESCRIPTOR,
			   is_late);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(in_a_program),
		cmocka_unit_test(in_a_library_at_a_fixed_distance),
		cmocka_unit_test(in_a_library_with_a_module_id),
		cmocka_unit_test(in_a_library_with_descriptors),
	};

	return cmocka_run_group_tests(tests, build_probe, scratch_leave);
}
