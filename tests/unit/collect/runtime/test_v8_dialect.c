/* The names in V8's perf maps and jitdumps. */
#include "collect/runtime/v8/dialect.h"
#include "unit/support/scene.h"

static void assert_listed(const char *listed, const char *expected, enum code_tier tier)
{
	struct runtime_function *function = v8_dialect.describe(listed);

	assert_non_null(function);

	g_autofree char *found =
		g_strdup_printf("%s|%s|%s|%u:%u", function->name, function->library,
				function->library_path ?: "", function->start.line, function->start.column);

	runtime_function_unref(function);
	assert_string_equal(found, expected);
	assert_int_equal(v8_dialect.tier(listed), tier);
}

static void a_function_is_the_same_in_every_tier(G_GNUC_UNUSED void **state)
{
	static const char *const optimised[] = { "*", "+", "*'", "+'", "o*", "o+" };

	for (size_t i = 0; i < G_N_ELEMENTS(optimised); i++) {
		g_autofree char *listed = g_strdup_printf("JS:%souter /srv/a.js:3:15", optimised[i]);

		assert_listed(listed, "outer|a.js|/srv/a.js|3:15", TIER_OPTIMISED);
	}
	assert_listed("JS:^outer /srv/a.js:3:15", "outer|a.js|/srv/a.js|3:15", TIER_BASELINE);
	assert_listed("JS:~outer /srv/a.js:3:15", "outer|a.js|/srv/a.js|3:15", TIER_INTERPRETED);
	assert_listed("JS:outer /srv/a.js:3:15", "outer|a.js|/srv/a.js|3:15", TIER_UNKNOWN);
	assert_listed("LazyCompile:*outer /srv/a.js:3", "outer|a.js|/srv/a.js|3:0", TIER_OPTIMISED);
	assert_listed("Function:^outer /srv/a.js:3", "outer|a.js|/srv/a.js|3:0", TIER_BASELINE);
}

static void names_and_scripts_are_told_apart(G_GNUC_UNUSED void **state)
{
	assert_listed("JS:^get size /my app/a b.js:1:2", "get size|a b.js|/my app/a b.js|1:2", TIER_BASELINE);
	assert_listed("JS:^GET /users /a.js:1:2", "GET /users|a.js|/a.js|1:2", TIER_BASELINE);
	assert_listed("JS:^get size node:path:69:30", "get size|node:path|node:path|69:30", TIER_BASELINE);
	assert_listed("Script:~ node:internal/url:1", "(anonymous)|url|node:internal/url|1:0",
		      TIER_INTERPRETED);
	assert_listed("JS:^f file:///my%20app/a.mjs?v=2:4:1", "f|a.mjs|/my app/a.mjs|4:1", TIER_BASELINE);
	assert_listed("Eval:~ :1:1", "(anonymous)|[eval]|[eval]|1:1", TIER_INTERPRETED);
	assert_listed("JS:^f page.html:-1:7", "f|page.html|page.html|0:0", TIER_BASELINE);
}

static void a_url_gives_away_no_source_and_no_secret(G_GNUC_UNUSED void **state)
{
	assert_listed("JS:^f data:text/javascript,let key = 'secret'; a / b:1:20", "f|[data]|[data]|1:20",
		      TIER_BASELINE);
	assert_listed("JS:^f data:text/javascript,let key = 'sec", "f|[data]|[data]|0:0", TIER_BASELINE);
	assert_listed("JS:^f https://me:secret@host/@a/b.js?key=secret:2:3",
		      "f|b.js|https://host/@a/b.js|2:3", TIER_BASELINE);
	assert_listed("JS:^f http://host/@a/b.js#secret:2:3", "f|b.js|http://host/@a/b.js|2:3",
		      TIER_BASELINE);
	assert_listed("JS:^f /srv/what?/a.js:2:3", "f|a.js|/srv/what?/a.js|2:3", TIER_BASELINE);
}

static void other_code_has_a_library_for_its_kind(G_GNUC_UNUSED void **state)
{
	assert_listed("JS:add-one-3-turbofan", "add-one|[wasm]||0:0", TIER_OPTIMISED);
	assert_listed("Function:wasm-function[3]-3-liftoff", "wasm-function[3]|[wasm]||0:0", TIER_BASELINE);
	assert_listed("RegExp:^a*", "/^a*/|[regexp]||0:0", TIER_UNKNOWN);
	assert_listed("RegExp.> src: 'a'b' flags: 'gi'", "/a'b/gi|[regexp]||0:0", TIER_UNKNOWN);
	assert_listed("RegExp.< src: 'a' flags: ''", "/a/|[regexp]||0:0", TIER_UNKNOWN);
	assert_listed("Builtin:ArrayPush", "ArrayPush|[v8]||0:0", TIER_UNKNOWN);
	assert_listed("BytecodeHandler:Ldar", "Ldar|[v8]||0:0", TIER_INTERPRETED);
	assert_null(v8_dialect.describe("some_addons_own_code"));
}

/* A long name is cut when it is read, and so loses its place. */
static void a_cut_name_is_kept(G_GNUC_UNUSED void **state)
{
	assert_listed("JS:*outer /srv/a", "outer /srv/a|[jit]||0:0", TIER_OPTIMISED);
	assert_listed("JS:", "(anonymous)|[jit]||0:0", TIER_UNKNOWN);
	assert_listed("RegExp.> src: 'ab", "/ab/|[regexp]||0:0", TIER_UNKNOWN);
}

static void the_interpreter_is_known_by_its_symbols(G_GNUC_UNUSED void **state)
{
	assert_true(v8_dialect.is_interpreter("Builtins_LdarHandler"));
	assert_false(v8_dialect.is_interpreter("Builtins_ArrayPush"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_is_the_same_in_every_tier),
		cmocka_unit_test(names_and_scripts_are_told_apart),
		cmocka_unit_test(a_url_gives_away_no_source_and_no_secret),
		cmocka_unit_test(other_code_has_a_library_for_its_kind),
		cmocka_unit_test(a_cut_name_is_kept),
		cmocka_unit_test(the_interpreter_is_known_by_its_symbols),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
