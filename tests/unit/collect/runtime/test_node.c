/* What is read from the file of a real V8: that of the distribution's Node.js, or of SYSPROF_TEST_NODE. */
#include <stdlib.h>

#include "collect/runtime/v8/build.h"
#include "collect/runtime/v8/layout.h"
#include "symbols/symtab.h"
#include "unit/support/names_rig.h"

/* It is either the program itself or its library. */
static struct binary *open_engine(void)
{
	const char *script = "process.stdout.write(process.report.getReport().sharedObjects.find("
			     "(path) => /libnode\\./.test(path)) ?? process.execPath)";
	const char *command[] = { getenv("SYSPROF_TEST_NODE") ?: "/usr/bin/node", "-e", script, NULL };
	g_autofree char *path = NULL;

	assert_true(g_spawn_sync(NULL, (char **)command, NULL, 0, NULL, NULL, &path, NULL, NULL, NULL));
	return open_binary(path);
}

static void its_layout_is_known(void **state G_GNUC_UNUSED)
{
	g_autoptr(Binary) engine = open_engine();
	struct v8_layout layout;

	assert_null(v8_layout_read(&layout, engine));
}

static void another_file_is_refused(void **state G_GNUC_UNUSED)
{
	g_autoptr(Binary) other = open_binary("/proc/self/exe");
	struct v8_layout layout;

	assert_non_null(v8_layout_read(&layout, other));
	assert_null(runtimes_list_functions(other));
}

/* Where the file is not stripped, its symbols are the oracle. */
static void builtins_are_listed_as_their_symbols_have_them(void **state G_GNUC_UNUSED)
{
	g_autoptr(Binary) engine = open_engine();
	g_autoptr(GArray) builtins = runtimes_list_functions(engine);
	g_autoptr(Symtab) symbols = symtab_create(engine, SYMTAB_FULL);
	size_t entries = 0;

	assert_non_null(builtins);
	assert_in_range(builtins->len, 2000, 3000);
	for (size_t i = 0; i < builtins->len; i++) {
		const struct listed_function *builtin = &g_array_index(builtins, struct listed_function, i);
		g_autoptr(GPtrArray) names = symtab_names_at(symbols, engine, builtin->start);

		entries += g_str_equal(builtin->name, "Builtins_JSEntry");
		if (symbols->count &&
		    !g_ptr_array_find_with_equal_func(names, builtin->name, g_str_equal, NULL))
			fail_msg("%s is not at %#lx", builtin->name, builtin->start);
	}
	assert_int_equal(entries, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(its_layout_is_known),
		cmocka_unit_test(another_file_is_refused),
		cmocka_unit_test(builtins_are_listed_as_their_symbols_have_them),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
