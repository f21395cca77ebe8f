#include "unit/support/frames.h"

#define PYTHON "PyEval_EvalCode@/usr/bin/python3.11;"
#define GO "runtime.goexit;"
#define RUST "std::rt::lang_start_internal;"

/* The class of the innermost of @frames. */
struct example {
	const char *frames;
	enum language language;
	enum frame_role role;
	bool is_builtin;
};

static struct frame_class class_of_leaf(struct scene *scene, profile_id stack)
{
	g_autoptr(SymbolIndex) symbols = symbol_index_create(scene->profile, (struct naming){ 0 });
	size_t count;

	return symbol_index_class(symbols, *symbol_index_stack(symbols, stack, &count));
}

static void check(const struct example *examples, size_t count)
{
	for (const struct example *example = examples; example < examples + count; example++) {
		g_autoptr(Scene) scene = scene_create();
		struct frame_class class = class_of_leaf(scene, frames_stack(scene, example->frames));

		if (class.language != example->language || class.role != example->role ||
		    class.is_builtin != example->is_builtin)
			fail_msg("%s has language %d, role %d and is_builtin %d", example->frames,
				 class.language, class.role, class.is_builtin);
	}
}

static void scripts_are_classed_by_their_paths(G_GNUC_UNUSED void **state)
{
	static const struct example examples[] = {
		{ "s:f@/app/orders.py", LANGUAGE_PYTHON, .role = ROLE_OWN },
		{ "s:f@/usr/lib/python3.11/json/decoder.py", LANGUAGE_PYTHON, .role = ROLE_STANDARD },
		{ "s:f@/venv/lib/python3.11/site-packages/flask/app.py", LANGUAGE_PYTHON,
		  .role = ROLE_PACKAGE },
		{ "s:Thread._bootstrap@/usr/lib/python3.11/threading.py", LANGUAGE_PYTHON,
		  .role = ROLE_START_UP },
		{ "s:f@/app/a.mjs", LANGUAGE_JAVASCRIPT, .role = ROLE_OWN },
		{ "s:f@/app/node_modules/x/index.js", LANGUAGE_JAVASCRIPT, .role = ROLE_PACKAGE },
		{ "s:f@/srv/vendor/x/A.php", LANGUAGE_PHP, .role = ROLE_PACKAGE },
		{ "s:f@/usr/lib/ruby/3.1.0/set.rb", LANGUAGE_RUBY, .role = ROLE_STANDARD },
		{ "s:f@/usr/lib/ruby/gems/3.1.0/gems/rake/lib/a.rb", LANGUAGE_RUBY, .role = ROLE_PACKAGE },
		{ "s:f@/usr/share/perl/5.36/Pod/Man.pm", LANGUAGE_PERL, .role = ROLE_STANDARD },
		{ "j:preg_match@[php]", LANGUAGE_PHP, ROLE_STANDARD, true },
		{ "j:(RegExp)@[regexp]", LANGUAGE_JAVASCRIPT, ROLE_STANDARD, true },
		{ "j:add@[wasm]", LANGUAGE_WEBASSEMBLY, .role = ROLE_OWN },
		{ "j:app.Main.run@[java]", LANGUAGE_JAVA, .role = ROLE_OWN },
		{ "j:java.util.HashMap.get@[java]", LANGUAGE_JAVA, .role = ROLE_STANDARD },
		{ "j:app.Main.run@[java];i:java.lang.String.charAt@String.java", LANGUAGE_JAVA,
		  .role = ROLE_STANDARD },
		{ "j:java.lang.Thread.run@[java]", LANGUAGE_JAVA, .role = ROLE_START_UP },
		{ "j:vtable chunks@[java]", .role = ROLE_INTERPRETER },
		{ "j:?@[java]", .role = ROLE_UNKNOWN },
	};

	check(examples, G_N_ELEMENTS(examples));
}

static void other_code_is_in_the_language_that_calls_it(G_GNUC_UNUSED void **state)
{
	static const struct example examples[] = {
		{ PYTHON "s:f@/usr/bin/tool", LANGUAGE_PYTHON, .role = ROLE_OWN },
		{ "PyEval_EvalCode@/usr/bin/uwsgi;s:f@<string>", LANGUAGE_PYTHON, .role = ROLE_OWN },
		{ PYTHON "s:f@<frozen importlib._bootstrap>", LANGUAGE_PYTHON, .role = ROLE_STANDARD },
		{ "?@/usr/lib/libnode.so.108;s:f@node:internal/modules/cjs/loader", LANGUAGE_JAVASCRIPT,
		  .role = ROLE_START_UP },
		{ "?@/usr/bin/perl;s:f@-e", LANGUAGE_PERL, .role = ROLE_OWN },
		{ "?@/jdk/libjvm.so;j:int app.Main.run(int, long)@[jit]", LANGUAGE_JAVA, .role = ROLE_OWN },
		{ "main;j:trace_7@[jit]", LANGUAGE_OTHER, .role = ROLE_OWN },
	};

	check(examples, G_N_ELEMENTS(examples));
}

static void a_library_that_two_languages_call_is_in_neither(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	frames_stack(scene, "?@/usr/bin/perl;s:f@-e");
	assert_int_equal(class_of_leaf(scene, frames_stack(scene, "?@/usr/bin/ruby3.1;s:g@-e")).language,
			 LANGUAGE_OTHER);
}

static void native_code_has_only_a_role(G_GNUC_UNUSED void **state)
{
	static const struct example examples[] = {
		{ "main", .role = ROLE_OWN },
		{ "?", .role = ROLE_OWN },
		{ "_start", .role = ROLE_START_UP },
		{ "start_thread@/lib/libc.so.6", .role = ROLE_START_UP },
		{ "?@/lib/libc.so.6", .role = ROLE_STANDARD },
		{ "uv_cond_wait@/opt/conda/lib/libuv.so.1", .role = ROLE_STANDARD },
		{ "deflate@/usr/lib/libz.so.1", .role = ROLE_PACKAGE },
		{ "crypt@/usr/lib/libcrypto.so.3", .role = ROLE_PACKAGE },
		{ "k:read", .role = ROLE_KERNEL },
		{ "?@/usr/bin/python3.11", .role = ROLE_INTERPRETER },
		{ "?@/usr/sbin/php-fpm8.2", .role = ROLE_INTERPRETER },
		{ "collect@/usr/bin/node_exporter", .role = ROLE_OWN },
		{ "collect@/usr/bin/node-exporter", .role = ROLE_OWN },
		{ "std::sort<int*>", .role = ROLE_STANDARD },
		{ "main;i:operator()@/usr/include/c++/12/bits/stl_function.h", .role = ROLE_STANDARD },
		{ "main;i:operator()@/src/main.cpp", .role = ROLE_OWN },
		{ "core::Engine::run", .role = ROLE_OWN },
		{ RUST "core::slice::sort::recurse", .role = ROLE_STANDARD },
		{ RUST "<alloc::string::String as app::Weigh>::weigh", .role = ROLE_STANDARD },
		{ RUST "<app::Order as core::fmt::Debug>::fmt", .role = ROLE_OWN },
		{ RUST "<str as core::fmt::Debug>::fmt", .role = ROLE_STANDARD },
		{ "sort.part.0", .role = ROLE_OWN },
		{ GO "regexp.(*Regexp).doExecute", .role = ROLE_STANDARD },
		{ GO "regexp/syntax.(*Inst).MatchRunePos", .role = ROLE_STANDARD },
		{ GO "memeqbody", .role = ROLE_STANDARD },
		{ GO "main.scan", .role = ROLE_OWN },
		{ GO "go.uber.org/zap.New", .role = ROLE_OWN },
		{ GO "logger.Write", .role = ROLE_OWN },
	};

	check(examples, G_N_ELEMENTS(examples));
}

static void a_function_has_the_class_of_its_symbol(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id stack = frames_stack(scene, PYTHON "s:f@/usr/lib/python3.11/re.py");
	g_autoptr(Languages) languages = languages_create(scene->profile);
	profile_id location = profile_stack(scene->profile, stack)->location;
	struct frame_class class =
		languages_of_function(languages, profile_location(scene->profile, location)->function);

	assert_string_equal(language_name(class.language), "Python");
	assert_true(frame_is_plumbing(class));
	assert_null(language_name(LANGUAGE_NONE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scripts_are_classed_by_their_paths),
		cmocka_unit_test(other_code_is_in_the_language_that_calls_it),
		cmocka_unit_test(a_library_that_two_languages_call_is_in_neither),
		cmocka_unit_test(native_code_has_only_a_role),
		cmocka_unit_test(a_function_has_the_class_of_its_symbol),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
