/* What sysprof makes of a JVM's names and bytecode, which may be anything. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/runtime/hotspot/bytecodes.h"
#include "collect/runtime/hotspot/names.h"

static void assert_made(char *made, const char *wanted)
{
	assert_string_equal(made, wanted);
	g_free(made);
}

static void names_are_javas_and_the_same_in_every_run(void **state G_GNUC_UNUSED)
{
	assert_made(java_text("\xc3\xa9\xed\xa1\x82\xed\xbe\xb7;", 8), "é𠮷");
	assert_made(java_text("\xed\xa1\x82\xed\xbe\xb7", 5), "\xed\xa1\x82\xed\xbe");
	assert_made(java_class_name("java/util/Map$Entry"), "java.util.Map$Entry");
	assert_made(java_class_name("app/Main$$Lambda$14+0x0000000800c01234"), "app.Main$$Lambda");
	assert_made(java_class_name("app/Main$$Lambda+0x00007f01"), "app.Main$$Lambda");
	assert_made(java_class_name("a+0xyz"), "a+0xyz");
	assert_made(java_parameters("(I[[Ljava/lang/String;J)V"), "(int, java.lang.String[][], long)");
	assert_made(java_parameters("(Lcut"), "(cut)");
	assert_made(java_source_path("app/Main$1", "Main.java"), "app/Main.java");
	assert_made(java_source_path("Main", "Main.kt"), "Main.kt");
}

static void rewritten_bytecodes_count_as_standard_ones(void **state G_GNUC_UNUSED)
{
	assert_string_equal(standard_bytecode(201).name, "jsr_w");
	assert_null(standard_bytecode(202).name);
	assert_string_equal(standard_bytecode(203).name, "getfield");
	assert_string_equal(standard_bytecode(220).name, "aload_0");
	assert_int_equal(standard_bytecode(227).number, 182);
	assert_null(standard_bytecode(255).name);
}

static void blocks_start_at_targets_and_after_branches(void **state G_GNUC_UNUSED)
{
	enum {
		OPERAND,
		INSIDE = STARTS_INSTRUCTION,
		FIRST = STARTS_INSTRUCTION | STARTS_BLOCK
	};
	/* iconst_0; bipush 7; ifne -2; iconst_1; ireturn */
	static const uint8_t code[] = { 3, 16, 7, 154, 0xff, 0xfe, 4, 172 };
	static const uint8_t wanted[] = { FIRST, FIRST, OPERAND, INSIDE, OPERAND, OPERAND, FIRST, INSIDE };
	g_autofree uint8_t *marks = bytecodes_mark(code, sizeof(code));

	assert_memory_equal(marks, wanted, sizeof(wanted));
}

/* The sanitizers judge most of this. */
static void random_bytes_are_read_within_bounds(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int turn = 0; turn < 20000; turn++) {
		size_t size = g_rand_int_range(random, 1, 64);
		g_autofree uint8_t *code = g_malloc(size);
		g_autofree char *descriptor = g_malloc0(size + 1);

		for (size_t i = 0; i < size; i++) {
			code[i] = g_rand_int_range(random, turn % 2 ? 150 : 0, 202);
			descriptor[i] = "([L;IJ)x"[g_rand_int_range(random, 0, 8)];
		}

		g_autofree uint8_t *marks = bytecodes_mark(code, size);
		g_autofree char *parameters = java_parameters(descriptor);

		assert_true(marks[0] & STARTS_BLOCK);
		assert_true(g_str_has_suffix(parameters, ")"));
	}
}

static void a_map_names_a_method_in_any_tools_spelling(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *text;
		bool names_it;
	} cases[] = {
		{ "int a.B.run(long, a.B[])", true },
		{ "int a.B.run(long, a.B[]) jvmci_name=x", true },
		{ "int a.B.run(lo", true },
		{ "La/B;run(J[La/B;)I", true },
		{ "La/B;::run", true },
		{ "a.B::run", true },
		{ "a.B::run->c.D::inlined", true },
		{ "int a.B.run(long)", false },
		{ "int a.B.run2(long, a.B[])", false },
		{ "int ba.B.run(long, a.B[])", false },
		{ "int a.BB.run(long, a.B[])", false },
		{ "int x.a.B.run(long, a.B[])", false },
		{ "a.B a.C.run(long, a.B[])", false },
		{ "a.B::runs", false },
		{ "", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (java_text_names_method(cases[i].text, "a/B", "run", "(long, a.B[])") != cases[i].names_it)
			fail_msg("%s", cases[i].text);
	assert_true(java_text_names_method("void a.B$$Lambda/0x08.run()", "a/B$$Lambda+0x08", "run", "()"));
	assert_false(java_text_names_method("void a.B$$Lambda/0x09.run()", "a/B$$Lambda+0x08", "run", "()"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_names_a_method_in_any_tools_spelling),
		cmocka_unit_test(names_are_javas_and_the_same_in_every_run),
		cmocka_unit_test(rewritten_bytecodes_count_as_standard_ones),
		cmocka_unit_test(blocks_start_at_targets_and_after_branches),
		cmocka_unit_test(random_bytes_are_read_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
