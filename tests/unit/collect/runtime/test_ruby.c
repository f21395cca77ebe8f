/* What is known of Ruby from its file: against the distribution's interpreter, or SYSPROF_TEST_RUBY. */
#include <stdlib.h>

#include "binary/full_symbols.h"
#include "collect/runtime/ruby/build.h"
#include "unit/support/names_rig.h"

static const char *ask(const char *expression)
{
	return shell("%s --disable-gems -e 'print((%s))'", getenv("SYSPROF_TEST_RUBY") ?: "/usr/bin/ruby",
		     expression);
}

static const char *library(void)
{
	return ask("File.read(\"/proc/self/maps\")[/\\S+libruby\\S+/]");
}

static struct ruby_build read_build(const char *path)
{
	g_autoptr(Binary) binary = open_binary(path);
	struct ruby_build build = { 0 };

	assert_null(ruby_build_read(&build.walked, binary));
	return build;
}

/* Later versions install no header with their structures, and the live tests are all that checks those. */
static void offsets_are_the_header_s(void **state G_GNUC_UNUSED)
{
	if (strcmp(ask("RUBY_VERSION"), "3.3") >= 0)
		skip();

	const char *header = ask(
		"require(\"rbconfig\") && Dir[RbConfig::CONFIG[\"rubyarchhdrdir\"] + \"/rb_mjit*.h\"][0]");
	struct ruby_layout layout = read_build(library()).layout;
	g_autoptr(GString) ours = g_string_new("\n");

#define SAY(name, value) g_string_append_printf(ours, "%s %zu\n", name, (size_t)(value))
#define OFFSET(type, member) SAY(#type "." #member, offsetof(struct ruby_##type, member))
#define SETTING(name) SAY(#name, layout.name)
#define CONSTANT(name) SAY(#name, name)
	OFFSET(context, frame), OFFSET(context, tag), OFFSET(frame, iseq), OFFSET(frame, environment);
	OFFSET(object, body), OFFSET(object, definition), OFFSET(object, defined_class),
		OFFSET(object, special_entry);
	OFFSET(definition, iseq), OFFSET(definition, id), OFFSET(definition, serial);
	OFFSET(body, code), OFFSET(body, path), OFFSET(body, label), OFFSET(lines, count),
		OFFSET(lines, index);
	SETTING(frame_size), SETTING(body_extent), SETTING(body_lines), SETTING(last_operator);
	SETTING(singleton_flag), SETTING(vm_shapes);
	CONSTANT(FRAME_KIND_MASK), CONSTANT(FRAME_OF_RESCUE), CONSTANT(FRAME_OF_NOTHING),
		CONSTANT(FRAME_ENDS_RUN);
	CONSTANT(TYPE_MOVED), CONSTANT(TYPE_SPECIAL_VARIABLES), CONSTANT(TYPE_METHOD_ENTRY),
		CONSTANT(TYPE_ISEQ);

	g_auto(GStrv) theirs = g_strsplit(shell("cc -w -O1 -fwhole-program -DHEADER='\"%s\"' -o offsets "
						"\"$SRC/ruby_offsets.c\" && ./offsets",
						header),
					  "\n", -1);

	assert_true(g_strv_length(theirs) >= 30);
	for (char **line = theirs; *line && **line; line++)
		assert_contains(ours->str, keep_string(g_strdup_printf("\n%s\n", *line)));
}

/* Debian's file has only the first of these symbols, and from 3.3 none. */
static void a_stripped_file_gives_what_its_symbols_say(void **state G_GNUC_UNUSED)
{
	static const char *const names[] = { "rb_vm_exec", "vm_exec_core", "ruby_global_symbols" };
	struct exported_symbol symbols[G_N_ELEMENTS(names)] = { 0 };
	g_autoptr(Binary) binary = open_binary(library());

	shell("strip -o stripped %s", library());

	struct ruby_build build = read_build("stripped");
	const struct code_range *found = build.walked.interpreter;

	dynamic_symbol_find(binary, names[0], &symbols[0]);
	full_symbols_find(binary, names, G_N_ELEMENTS(names), symbols);
	for (enum ruby_range range = RUBY_RUN; range <= RUBY_LOOP; range++) {
		assert_true(found[range].size > 0);
		assert_int_equal(found[range].start, symbols[range].address ?: found[range].start);
		assert_int_equal(found[range].size, symbols[range].size ?: found[range].size);
	}
	assert_int_not_equal(build.layout.symbols[0], 0);
	assert_int_equal(build.layout.symbols[0], symbols[2].address ?: build.layout.symbols[0]);
}

/* The live test of churn fails without it, which is how Debian's stripped file is checked. */
static void the_count_of_definitions_is_among_the_counters(void **state G_GNUC_UNUSED)
{
	struct ruby_layout layout = read_build(library()).layout;
	uint64_t address =
		strtoull(shell("nm %s 2>&1 | grep ' d method_serial' || true", library()), NULL, 16);

	assert_int_not_equal(layout.counters, 0);
	if (!address)
		skip();
	assert_in_range(address, layout.counters, layout.counters + 8 * (RUBY_COUNTER_WORDS - 1UL));
	assert_non_null(memchr(layout.counter_words, (address - layout.counters) / 8, RUBY_COUNTERS));
}

static void a_preview_is_refused(void **state G_GNUC_UNUSED)
{
	struct ruby_build build = { 0 };

	ask(keep_string(g_strdup_printf("File.binwrite(\"preview\", File.binread(\"%s\").gsub(/(?<=ruby "
					"#{RUBY_VERSION}).../n, \"dev\"))",
					library())));

	g_autoptr(Binary) binary = open_binary("preview");

	assert_contains(ruby_build_read(&build.walked, binary), "or a preview");
	assert_true(build.walked.interpreter[RUBY_RUN].size > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_are_the_header_s),
		cmocka_unit_test(a_stripped_file_gives_what_its_symbols_say),
		cmocka_unit_test(the_count_of_definitions_is_among_the_counters),
		cmocka_unit_test(a_preview_is_refused),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
