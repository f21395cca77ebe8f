/* What is known of CPython, against the distribution's interpreter and its headers, or SYSPROF_TEST_PYTHON's.
 */
#include <stdlib.h>

#include "base/text.h"
#include "binary/dynamic.h"
#include "collect/runtime/common/cold_part.h"
#include "collect/runtime/python/bytecode.h"
#include "collect/runtime/python/heap.h"
#include "unit/support/names_rig.h"

/* A new reference. */
static json_t *ask(const char *question)
{
	g_autoptr(json_t) answer =
		json_loads(shell("%s \"$SRC/python_facts.py\" %s",
				 getenv("SYSPROF_TEST_PYTHON") ?: "/usr/bin/python3", question),
			   0, NULL);

	assert_non_null(answer);
	return json_incref(json_array_get(answer, 0));
}

static struct python_build read_build(uint64_t *runtime)
{
	g_autoptr(json_t) file = ask("file");
	g_autoptr(Binary) binary = open_binary(json_string_value(file));
	struct python_build build = { 0 };
	struct exported_symbol symbol;

	assert_null(python_build_read(&build.walked, binary));
	assert_false(dynamic_symbol_find(binary, "_PyRuntim", &symbol));
	assert_false(dynamic_symbol_find(binary, "strlen", &symbol));
	assert_true(dynamic_symbol_find(binary, "_PyRuntime", &symbol));
	if (runtime)
		*runtime = symbol.address;
	return build;
}

static void offsets_are_the_headers(void **state G_GNUC_UNUSED)
{
	uint64_t runtime;
	struct python_build build = read_build(&runtime);
	struct python_layout layout = build.layout;
	g_autoptr(json_t) include = ask("include");
	g_autoptr(GString) ours = g_string_new("\n");

	layout.interpreters -= runtime;
#define ADD(name) g_string_append_printf(ours, #name " %u\n", (unsigned int)layout.name)
	ADD(interpreters), ADD(interpreter_next), ADD(interpreter_threads), ADD(thread_next),
		ADD(thread_frame);
	ADD(thread_pthread), ADD(thread_tid), ADD(cframe_frame), ADD(cframe_previous), ADD(frame_code);
	ADD(frame_previous), ADD(frame_instruction), ADD(frame_entry), ADD(least_entry), ADD(code_file);
	ADD(code_name), ADD(code_lines), ADD(code_first_line), ADD(code_bytecode), ADD(lacks_versions);
	ADD(object_type), ADD(object_size), ADD(type_name), ADD(bytes_data), ADD(string_length),
		ADD(string_state);
	ADD(string_state_shift), ADD(string_ascii_data), ADD(string_other_data), ADD(code_size);
	ADD(thread_base_frame), ADD(frame_globals), ADD(frame_generator), ADD(frame_stack);
#define ADD_HEAP(name) g_string_append_printf(ours, #name " %u\n", build.heap.name)
	ADD_HEAP(interpreter_modules), ADD_HEAP(class_keys), ADD_HEAP(function_code),
		ADD_HEAP(function_closure);
	ADD_HEAP(function_qualname);
#define ADD_CONSTANT(name) g_string_append_printf(ours, #name " %d\n", name)
	ADD_CONSTANT(OBJECT_FIRST_FIELD), ADD_CONSTANT(TUPLE_ITEMS), ADD_CONSTANT(TYPE_FLAGS),
		ADD_CONSTANT(TYPE_DICT);
	ADD_CONSTANT(TYPE_DICT_OFFSET), ADD_CONSTANT(DICT_USED), ADD_CONSTANT(DICT_KEYS),
		ADD_CONSTANT(DICT_VALUES);

	g_auto(GStrv) theirs =
		g_strsplit(shell("cc -I'%1$s' -idirafter '%1$s/..' -I'%1$s/internal/mimalloc' -o offsets "
				 "\"$SRC/python_offsets.c\" && ./offsets",
				 json_string_value(include)),
			   "\n", -1);

	assert_true(g_strv_length(theirs) >= 25);
	for (char **line = theirs; *line && **line; line++)
		assert_contains(ours->str, keep_string(g_strdup_printf("\n%s\n", *line)));
}

/* A copy of the interpreter's file in which no export has its name. */
static struct binary *open_without_exports(const char *name, const char *command)
{
	g_autoptr(json_t) file = ask("file");

	shell("cp '%s' %s && %s %s", json_string_value(file), name, command, name);

	g_autoptr(Binary) whole = open_binary(name);
	struct binary_section strings = dynamic_tables_find(whole).strings;
	g_autofree char *bytes = NULL;
	size_t size;

	assert_true(g_file_get_contents(name, &bytes, &size, NULL));
	for (char *at; (at = memmem(bytes + strings.offset, strings.size, "Py", 2));)
		*at = 'X';
	assert_true(g_file_set_contents(name, bytes, (ssize_t)size, NULL));
	return open_binary(name);
}

static void assert_same_build(const struct binary *binary, const struct python_build *expected)
{
	struct python_build build = { 0 };
	struct exported_symbol symbol;

	assert_false(dynamic_symbol_find(binary, "_PyEval_EvalFrameDefault", &symbol));
	assert_true(python_is_linked_into(binary));
	assert_null(python_build_read(&build.walked, binary));
	assert_int_equal(build.minor, expected->minor);
	assert_int_equal(build.layout.interpreters, expected->layout.interpreters);
	assert_memory_equal(build.walked.interpreter, expected->walked.interpreter,
			    sizeof(build.walked.interpreter));
}

static void it_is_found_without_its_exports(void **state G_GNUC_UNUSED)
{
	struct python_build expected = read_build(NULL);
	g_autoptr(Binary) hidden = open_without_exports("hidden", "true");
	g_autoptr(Binary) stripped = open_without_exports("stripped", "strip");
	g_autoptr(Binary) other = open_binary("/proc/self/exe");

	if (binary_section(hidden, ".symtab"))
		assert_same_build(hidden, &expected);
	if (expected.minor >= 10)
		assert_same_build(stripped, &expected);
	else
		assert_false(python_is_linked_into(stripped));
	assert_false(python_is_linked_into(other));
}

static void a_cold_part_is_found_without_its_symbol(void **state G_GNUC_UNUSED)
{
	shell("(echo '__attribute__((cold)) void rare(int); int tail(int); int loop(volatile int *p) {'; "
	      "for i in 1 2 3 4 5; do echo \"if (p[$i]) rare($i);\"; done; echo 'return tail(*p); }') "
	      ">cold.c && "
	      "gcc -O2 -freorder-blocks-and-partition -fpic -shared -o cold.so cold.c && strip -o bare.so "
	      "cold.so");

	g_autoptr(Binary) binary = open_binary("bare.so");
	struct exported_symbol loop;

	assert_true(dynamic_symbol_find(binary, "loop", &loop));
	assert_int_equal(cold_part_of(binary, (struct code_range){ loop.address, loop.size }).start,
			 strtoull(shell("nm cold.so | sed -n '/loop.cold/p'"), NULL, 16));
}

static void opcodes_are_the_interpreter_s(void **state G_GNUC_UNUSED)
{
	const struct python_opcode *ours = python_opcodes(read_build(NULL).minor);
	g_autoptr(json_t) all = ask("opcodes");

	for (size_t i = 0; i < 256; i++) {
		const char *name = "";
		int caches = 0, jumps = false;

		json_unpack(json_array_get(all, i), "[sib]", &name, &caches, &jumps);
		assert_string_equal(ours[i].name ?: "", name);
		assert_int_equal(ours[i].caches, caches);
		assert_int_equal(ours[i].flow != OPCODE_GOES_ON && ours[i].flow != OPCODE_LEAVES, jumps);
	}
}

/* After LEAF_CODE_BYTES of zeros. */
static GByteArray *bytes_of(const json_t *numbers)
{
	GByteArray *bytes = g_byte_array_new_take(g_malloc0(LEAF_CODE_BYTES), LEAF_CODE_BYTES);

	for (size_t i = 0; i < json_array_size(numbers); i++)
		g_byte_array_append(bytes, &(uint8_t){ json_integer_value(json_array_get(numbers, i)) }, 1);
	return bytes;
}

static struct cursor contents(const GByteArray *bytes)
{
	return cursor_over(bytes->data + LEAF_CODE_BYTES, bytes->len - LEAF_CODE_BYTES);
}

static void lines_are_the_interpreter_s(void **state G_GNUC_UNUSED)
{
	g_autoptr(json_t) functions = ask("functions");
	json_t *function, *line;
	unsigned int minor = read_build(NULL).minor;
	size_t i, unit, checked = 0;

	json_array_foreach(functions, i, function) {
		g_autoptr(GByteArray) table = bytes_of(json_object_get(function, "table"));
		uint32_t first = json_integer_value(json_object_get(function, "first_line"));

		json_array_foreach(json_object_get(function, "lines"), unit, line)
			assert_int_equal(python_line_at(minor, contents(table), first, 2 * unit),
					 json_integer_value(line));
		assert_int_equal(
			python_line_at(minor, contents(table), first, minor >= 10 ? 2 * unit : NO_OFFSET), 0);
		assert_int_equal(python_line_at(minor, cursor_over(NULL, 0), first, 0), 0);
		checked += unit;
	}
	assert_true(checked > 10000);
}

static bool holds(const json_t *numbers, json_int_t wanted)
{
	for (size_t i = 0; i < json_array_size(numbers); i++)
		if (json_integer_value(json_array_get(numbers, i)) == wanted)
			return true;
	return false;
}

/* Each instruction is asked for by its last unit, which is the furthest from the one before. */
static void check_instructions(const struct python_opcode *opcodes, const json_t *function)
{
	g_autoptr(GByteArray) bytecode = bytes_of(json_object_get(function, "bytecode"));
	g_autoptr(GByteArray) blocks = python_map_blocks(opcodes, contents(bytecode));
	const char *name, *before = "RETURN_VALUE";
	json_t *instruction;
	size_t i;
	int offset;

	json_array_foreach(json_object_get(function, "instructions"), i, instruction) {
		struct bytecode running = { 0 }, previous = { 0 };

		assert_int_equal(json_unpack(instruction, "[is]", &offset, &name), 0);

		uint32_t last = offset + 2 * opcodes[contents(bytecode).at[offset]].caches;
		bool starts_block =
			holds(json_object_get(function, "targets"), offset) ||
			g_regex_match_simple("JUMP|^(FOR_ITER|SEND|SETUP_(FINALLY|(ASYNC_)?WITH)|CALL_"
					     "FINALLY|RETURN_(VALUE|CONST)|RAISE_VARARGS|RERAISE)$",
					     before, 0, 0);

		python_name_instructions(opcodes, blocks, last, bytecode->data + last + 2, &running,
					 &previous);
		assert_string_equal(running.name, name);
		assert_string_equal(previous.name ?: "", starts_block ? "" : before);
		before = name;
	}
}

static void instructions_and_blocks_are_the_interpreter_s(void **state G_GNUC_UNUSED)
{
	const struct python_opcode *opcodes = python_opcodes(read_build(NULL).minor);
	g_autoptr(json_t) functions = ask("functions");

	assert_true(json_array_size(functions) > 200);
	for (size_t i = 0; i < json_array_size(functions); i++)
		check_instructions(opcodes, json_array_get(functions, i));
}

/* Under the sanitizers, any bytes must do as bytecode and as a table of lines. */
static void random_bytes_are_harmless(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t named = 0;

	for (unsigned int round = 0; round < 20000; round++) {
		unsigned int minor = OLDEST_PYTHON + round % (NEWEST_PYTHON - OLDEST_PYTHON + 1);
		const struct python_opcode *opcodes = python_opcodes(minor);
		g_autofree uint8_t *bytes = g_malloc(LEAF_CODE_BYTES);
		uint32_t size = g_rand_int_range(random, 0, LEAF_CODE_BYTES), offset = round % 61;
		struct bytecode running = { 0 }, previous = { 0 };

		for (size_t i = 0; i < LEAF_CODE_BYTES; i++)
			bytes[i] = g_rand_int(random);

		struct cursor tail = cursor_over(bytes + LEAF_CODE_BYTES - size, size);
		g_autoptr(GByteArray) blocks = python_map_blocks(opcodes, tail);

		assert_true(python_line_at(minor, tail, g_rand_int(random), offset) <= INT32_MAX);
		python_name_instructions(opcodes, blocks, offset, bytes, &running, &previous);
		named += running.name != NULL;
	}
	assert_true(named > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_are_the_headers),
		cmocka_unit_test(it_is_found_without_its_exports),
		cmocka_unit_test(a_cold_part_is_found_without_its_symbol),
		cmocka_unit_test(opcodes_are_the_interpreter_s),
		cmocka_unit_test(lines_are_the_interpreter_s),
		cmocka_unit_test(instructions_and_blocks_are_the_interpreter_s),
		cmocka_unit_test(random_bytes_are_harmless),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
