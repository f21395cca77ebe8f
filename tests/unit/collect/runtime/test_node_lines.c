/* The readers of V8's lines and inlined functions. The live tests of Node.js hold their layouts to real
 * heaps. */
#include <fcntl.h>

#include "collect/runtime/v8/translations.h"
#include "unit/support/scene.h"
#include "unit/support/v8_image.h"

#define NEWEST (V8_IMAGE_RELEASES - 1)
#define OVER(...) cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static struct v8_image *filled_image(size_t release)
{
	struct v8_image *image = v8_image_create(release);

	v8_image_fill(image);
	return image;
}

/* As "leaf:1 mid:3 7". */
static char *describe(const struct v8_source_map *map, int32_t offset)
{
	struct v8_place place = v8_source_map_at(map, offset);
	GString *text = g_string_new(NULL);

	for (; place.inlining != V8_NOT_INLINED; place = v8_source_map_call(map, place.inlining)->caller)
		g_string_append_printf(text, "%s:%u ", v8_source_map_call(map, place.inlining)->name,
				       place.line);
	g_string_append_printf(text, "%u", place.line);
	return g_string_free(text, FALSE);
}

static void assert_place(const struct v8_source_map *map, int32_t offset, const char *expected)
{
	assert_non_null(map);

	g_autofree char *found = describe(map, offset);

	assert_string_equal(found, expected);
}

static void bytecode_has_lines(G_GNUC_UNUSED void **state)
{
	for (size_t release = 0; release < V8_IMAGE_RELEASES; release++) {
		g_autoptr(V8Image) image = filled_image(release);
		g_autoptr(V8SourceMap) map = v8_image_map(image, image->roots.outer, 0);

		assert_place(map, -2, "0");
		assert_place(map, -1, "5");
		assert_place(map, 1, "5");
		assert_place(map, 2, "6");
		assert_place(map, 6, "7");
		assert_place(map, 7, "0");
	}
}

static void baseline_code_has_the_lines_of_its_bytecode(G_GNUC_UNUSED void **state)
{
	for (size_t release = 0; release < V8_IMAGE_RELEASES; release++) {
		g_autoptr(V8Image) image = filled_image(release);
		g_autoptr(V8SourceMap) map =
			v8_image_map(image, image->roots.outer, image->roots.baseline + 63);

		assert_place(map, 15, "5");
		assert_place(map, 16, "6");
		assert_place(map, 31, "6");
		assert_place(map, 32, "7");
		assert_place(map, 62, "0");
		assert_null(v8_image_map(image, image->roots.mid, image->roots.baseline));
	}
}

static void turbofans_code_has_inlined_functions(G_GNUC_UNUSED void **state)
{
	for (size_t release = 0; release < V8_IMAGE_RELEASES; release++) {
		g_autoptr(V8Image) image = filled_image(release);
		g_autoptr(V8SourceMap) map =
			v8_image_map(image, image->roots.outer, image->roots.turbofan + 40);

		assert_place(map, 7, "5");
		assert_place(map, 8, "6");
		assert_place(map, 16, "leaf:1 mid:3 7");
		assert_place(map, 39, "mid:3 7");
		assert_string_equal(v8_source_map_call(map, 0)->path, "/srv/a.js");
		assert_int_equal(v8_source_map_call(map, 0)->start.line, 2);
		assert_int_equal(v8_source_map_call(map, 0)->start.column, 13);
		/* Only a call is known to be the last entry's own. */
		assert_place(map, 42, "0");
		assert_place(map, 45, "7");
		/* These return to the exits of discarded code. */
		assert_place(map, 55, "leaf:1 mid:3 7");
		assert_place(map, 59, "7");
		assert_null(v8_image_map(image, image->roots.mid, image->roots.turbofan));
	}
}

static void maglevs_code_has_lines_only_at_calls(G_GNUC_UNUSED void **state)
{
	for (size_t release = 0; release < V8_IMAGE_RELEASES; release++) {
		g_autoptr(V8Image) image = filled_image(release);

		if (!image->roots.maglev)
			continue;

		g_autoptr(V8SourceMap) map = v8_image_map(image, image->roots.outer, image->roots.maglev);

		assert_place(map, 11, "0");
		assert_place(map, 16, "leaf:0 mid:0 0");
		assert_place(map, 19, "leaf:1 mid:3 7");
		assert_place(map, 55, "leaf:1 mid:3 7");
		assert_place(map, 45, "mid:2 7");
		assert_place(map, 59, "mid:2 7");
	}
}

static void an_address_between_objects_has_no_code(G_GNUC_UNUSED void **state)
{
	g_autoptr(V8Image) image = filled_image(NEWEST);
	struct v8_code code;

	assert_true(v8_code_find(&image->heap, image->roots.baseline + 63, &code));
	assert_int_equal(code.tier, TIER_BASELINE);
	assert_false(v8_code_find(&image->heap, image->roots.baseline + 64, &code));
	assert_false(v8_code_find(&image->heap, image->roots.baseline - 1, &code));
	assert_false(v8_code_find(&image->heap, 0, &code));
}

static void a_table_of_another_function_is_refused(G_GNUC_UNUSED void **state)
{
	g_autoptr(V8Image) image = filled_image(NEWEST);

	*v8_image_word(image, image->roots.outer, 8) = *v8_image_word(image, image->roots.mid, 8);
	assert_null(v8_image_map(image, image->roots.outer, 0));
}

static void assert_lines_with_source(struct v8_image *image, uint64_t source, const char *expected)
{
	*v8_image_word(image, image->roots.script, 8) = source;
	v8_scripts_clear(&image->scripts);

	g_autoptr(V8SourceMap) map = v8_image_map(image, image->roots.outer, image->roots.turbofan);

	if (expected)
		assert_place(map, 16, expected);
	else
		assert_null(map);
}

static uint64_t add_pair(struct v8_image *image, uint8_t type, uint32_t length, uint64_t first,
			 uint64_t second)
{
	return v8_image_string(image, type, length, (uint64_t[]){ first, second }, 16);
}

static void a_source_may_be_any_kind_of_string(G_GNUC_UNUSED void **state)
{
	g_autoptr(V8Image) image = filled_image(NEWEST);
	g_autofree gunichar2 *units = g_utf8_to_utf16(V8_IMAGE_SOURCE, -1, NULL, NULL, NULL);
	uint32_t length = strlen(V8_IMAGE_SOURCE);
	uint64_t plain = *v8_image_word(image, image->roots.script, 8), characters = v8_address(plain) + 16;

	/* Each of these has a byte that would be a line feed. */
	units[0] = 0x0a00;
	units[1] = 0x010a;

	uint64_t wide = v8_image_string(image, 0x20, length, units, 2 * length);
	uint64_t head = add_pair(image, 0x23, 30, wide, 0),
		 tail = add_pair(image, 0x2b, length - 30, plain, 30ULL << 32);

	assert_lines_with_source(image, wide, "leaf:1 mid:3 7");
	assert_lines_with_source(image, add_pair(image, 0x2a, length, 0, characters), "leaf:1 mid:3 7");
	assert_lines_with_source(image, add_pair(image, 0x2d, length, plain, 0), "leaf:1 mid:3 7");
	assert_lines_with_source(image, add_pair(image, 0x21, length, head, tail), "leaf:1 mid:3 7");
	/* One whose characters' address is not cached, one that is too short, and one that holds itself. */
	assert_lines_with_source(image, add_pair(image, 0x3a, length, 0, characters), NULL);
	assert_lines_with_source(image, head, NULL);

	uint64_t endless = add_pair(image, 0x2d, length, 0, 0);

	*v8_image_word(image, endless, 16) = endless;
	assert_lines_with_source(image, endless, NULL);
}

static void a_script_may_start_within_a_file(G_GNUC_UNUSED void **state)
{
	g_autoptr(V8Image) image = filled_image(NEWEST);
	uint64_t source = *v8_image_word(image, image->roots.script, 8);

	*v8_image_word(image, image->roots.script, 24) = 10ULL << 32;
	assert_lines_with_source(image, source, "leaf:11 mid:13 17");
	*v8_image_word(image, image->roots.script, 24) = (uint64_t)-2 << 32;
	assert_lines_with_source(image, source, "leaf:0 mid:1 5");
}

static size_t reads_until_move;

/* Moves the name of `mid` and the script's source, and puts other text in their old places. */
static void move_strings(struct v8_image *image)
{
	if (reads_until_move--)
		return;

	const struct v8_fields *fields = image->layout.release->fields;
	uint64_t scope = *v8_image_word(image, image->roots.mid, fields->shared_scope_info);
	uint64_t *members[] = { v8_image_word(image, scope, fields->scope_locals + 16),
				v8_image_word(image, image->roots.script, 8) };

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
		uint32_t length = *v8_image_word(image, *members[i], 8) >> 32;
		void *characters = v8_image_word(image, *members[i], 16);

		*members[i] = v8_image_string(image, 0x28, length, characters, length);
		memset(characters, '\n', length);
	}
}

static void a_move_during_any_read_gives_nothing_wrong(G_GNUC_UNUSED void **state)
{
	size_t refused = 0;
	bool has_moved = true;

	for (size_t reads = 0; has_moved; reads++) {
		g_autoptr(V8Image) image = filled_image(NEWEST);

		reads_until_move = reads;
		image->before_read = move_strings;

		g_autoptr(V8SourceMap) map = v8_image_map(image, image->roots.outer, image->roots.turbofan);

		if (map)
			assert_place(map, 16, "leaf:1 mid:3 7");
		refused += !map;
		has_moved = reads_until_move > reads;
	}
	assert_true(refused > 0);
}

static void damaged_tables_are_refused(G_GNUC_UNUSED void **state)
{
	const struct v8_release *release = v8_release_find(13, 6);
	g_autoptr(GArray) positions = v8_positions_decode(release, OVER(2, 4));
	int64_t steps = 100;

	assert_int_equal(positions->len, 1);
	/* A number is cut short; a position is negative. */
	assert_null(v8_positions_decode(release, OVER(2, 4, 2, 0x80)));
	assert_null(v8_positions_decode(release, OVER(2, 3)));
	/* There are too few sizes; too many; an instruction is cut short; a bytecode is unknown. */
	assert_null(v8_baseline_positions(release, OVER(1, 1), OVER(4, 4), positions));
	assert_null(v8_baseline_positions(release, OVER(1, 1, 1), OVER(4), positions));
	assert_null(v8_baseline_positions(release, OVER(1, 1), OVER(1, 5, 0, 0, 0), positions));
	assert_null(v8_baseline_positions(release, OVER(1, 1), OVER(250), positions));
	/* It does not begin; it ends early; it repeats with no basis; its basis lies before the table. */
	assert_null(v8_translation_decode(release->maglev, OVER(1, 0, 2, 2, 0), 0, &steps));
	assert_null(v8_translation_decode(release->maglev, OVER(14, 0, 4, 4, 1, 0, 0, 0, 0), 0, &steps));
	assert_null(v8_translation_decode(release->maglev, OVER(14, 0, 2, 2, 46), 0, &steps));
	assert_null(v8_translation_decode(release->maglev, OVER(14, 9, 2, 2, 46), 0, &steps));
	assert_null(v8_safepoints_decode(release->maglev,
					 OVER(0, 0, 0, 0, 9, 0, 0, 0, 0x91, 0, 0, 0, 0, 0, 0, 0, 1)));
}

/* The file that holds the engine of the Node.js under test. */
static char *find_engine(void)
{
	const char *script = "process.report.getReport().sharedObjects.find(path => /libnode/.test(path)) ?? "
			     "process.execPath";
	const char *argv[] = { g_getenv("SYSPROF_TEST_NODE") ?: "/usr/bin/node", "-p", script, NULL };
	char *path = NULL;

	assert_true(g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &path, NULL, NULL, NULL));
	return g_strchomp(path);
}

/* V8 has the same tables in its file, though no symbol for them once it is stripped. */
static void tables_of_sizes_are_the_engines_own(G_GNUC_UNUSED void **state)
{
	g_autofree char *path = find_engine();
	struct io_context *io = io_context_create();
	struct binary *engine = binary_create(io, open(path, O_RDONLY | O_CLOEXEC), -1, path);
	g_autoptr(GBytes) data = binary_load_section(engine, binary_section(engine, ".rodata"), SIZE_MAX);
	g_autoptr(GByteArray) sizes = g_byte_array_new();
	g_autoptr(GByteArray) counts = g_byte_array_new();
	struct v8_heap_layout layout;

	v8_heap_layout_read(&layout, engine);
	binary_unref(engine);
	io_context_destroy(io);
	assert_non_null(layout.release);
	for (int width = 1; width <= 4; width *= 2)
		for (size_t i = 0; layout.release->bytecode_sizes[i]; i++)
			g_byte_array_append(
				sizes,
				&(uint8_t){ layout.release->bytecode_sizes[i] - '0' +
					    (width - 1) * (layout.release->scalable_operands[i] - '0') },
				1);
	assert_non_null(
		memmem(g_bytes_get_data(data, NULL), g_bytes_get_size(data), sizes->data, sizes->len));
	for (const char *count = layout.release->maglev ? layout.release->maglev->operand_counts : ""; *count;
	     count++)
		g_byte_array_append(counts, (const uint8_t[]){ *count - '0', 0, 0, 0 }, 4);
	assert_true(!counts->len ||
		    memmem(g_bytes_get_data(data, NULL), g_bytes_get_size(data), counts->data, counts->len));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytecode_has_lines),
		cmocka_unit_test(baseline_code_has_the_lines_of_its_bytecode),
		cmocka_unit_test(turbofans_code_has_inlined_functions),
		cmocka_unit_test(maglevs_code_has_lines_only_at_calls),
		cmocka_unit_test(an_address_between_objects_has_no_code),
		cmocka_unit_test(a_table_of_another_function_is_refused),
		cmocka_unit_test(a_source_may_be_any_kind_of_string),
		cmocka_unit_test(a_script_may_start_within_a_file),
		cmocka_unit_test(a_move_during_any_read_gives_nothing_wrong),
		cmocka_unit_test(damaged_tables_are_refused),
		cmocka_unit_test(tables_of_sizes_are_the_engines_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
