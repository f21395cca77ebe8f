#include "unit/support/v8_image.h"

#define ONE_BYTE_STRING 0x28
#define BASELINE_KIND 10
#define CODE_BYTES 64
#define SMI(number) ((uint64_t)(uint32_t)(number) << 32)
#define AT(text) ((int32_t)(strstr(source_text, text) - source_text))
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })

static const char source_text[] = V8_IMAGE_SOURCE;

static bool read_image(void *context, uint64_t address, void *buffer, size_t size)
{
	struct v8_image *image = context;
	uint64_t offset = address - V8_IMAGE_BASE;

	if (image->before_read)
		image->before_read(image);
	if (offset > V8_IMAGE_BYTES || size > V8_IMAGE_BYTES - offset)
		return false;
	if (size)
		memcpy(buffer, image->bytes + offset, size);
	return true;
}

struct v8_image *v8_image_create(size_t release)
{
	static const uint8_t versions[V8_IMAGE_RELEASES][2] = { { 10, 2 }, { 11, 3 }, { 12, 4 },
								{ 13, 6 }, { 14, 1 }, { 14, 6 } };
	struct v8_image *image = g_new0(struct v8_image, 1);

	image->layout.release = v8_release_find(versions[release][0], versions[release][1]);
	image->layout.instructions_start = release ? 32 : 128;
	image->layout.baseline_kind = BASELINE_KIND;
	memset(image->layout.types, V8_TYPE_STRING, V8_FIRST_NONSTRING);
	for (enum v8_type type = V8_TYPE_ODDBALL; type <= V8_TYPE_ARRAY; type++)
		image->layout.types[V8_FIRST_NONSTRING + type] = type;
	image->heap = (struct v8_heap){ .layout = &image->layout, .read = read_image, .context = image };
	return image;
}

void v8_image_destroy(struct v8_image *image)
{
	v8_scripts_clear(&image->scripts);
	g_free(image);
}

static uint64_t allocate(struct v8_image *image, size_t size)
{
	uint64_t value = V8_IMAGE_BASE + image->used + 1;

	image->used += (size + 7) / 8 * 8;
	g_assert(image->used <= V8_IMAGE_BYTES);
	return value;
}

static void put(struct v8_image *image, uint64_t object, size_t offset, const void *bytes, size_t size)
{
	if (size)
		memcpy(&image->bytes[v8_address(object) - V8_IMAGE_BASE + offset], bytes, size);
}

static void put_uint32(struct v8_image *image, uint64_t object, size_t offset, uint32_t number)
{
	put(image, object, offset, &number, sizeof(number));
}

/* Each object has a map of its own, which comes just before it. */
static uint64_t add_instance(struct v8_image *image, uint16_t instance_type, size_t size)
{
	uint64_t map = allocate(image, 16), object = allocate(image, size);

	put_uint32(image, map, 12, instance_type);
	*v8_image_word(image, object, 0) = map;
	return object;
}

static uint64_t add(struct v8_image *image, enum v8_type type, size_t size)
{
	return add_instance(image, V8_FIRST_NONSTRING + type, size);
}

uint64_t v8_image_string(struct v8_image *image, uint8_t type, uint32_t length, const void *contents,
			 size_t size)
{
	uint64_t string = add_instance(image, type, 16 + size);

	put_uint32(image, string, 12, length);
	put(image, string, 16, contents, size);
	return string;
}

static uint64_t add_text(struct v8_image *image, const char *text)
{
	return v8_image_string(image, ONE_BYTE_STRING, strlen(text), text, strlen(text));
}

static uint64_t add_array(struct v8_image *image, enum v8_type type, const void *elements, size_t size)
{
	uint64_t array = add(image, type, V8_ELEMENTS + size);

	*v8_image_word(image, array, 8) = SMI(type == V8_TYPE_ARRAY ? size / 8 : size);
	put(image, array, V8_ELEMENTS, elements, size);
	return array;
}

static uint64_t pack(int32_t character, int32_t inlining)
{
	return (uint64_t)(inlining + 1) << 31 | (uint64_t)(character + 1) << 1;
}

static void append_number(GByteArray *bytes, uint64_t number)
{
	do
		g_byte_array_append(bytes, &(uint8_t){ (number & 0x7f) | (number > 0x7f) << 7 }, 1);
	while (number >>= 7);
}

static uint64_t add_positions(struct v8_image *image, const struct v8_table_entry *entries, size_t count)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	int64_t offset = -1, packed = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t change = pack(entries[i].position.character, entries[i].position.inlining) - packed;

		/* The lowest bit is a flag in either form. */
		append_number(bytes, (entries[i].offset - offset)
						     << (1 + image->layout.release->has_position_flags) |
					     i % 2);
		append_number(bytes, change < 0 ? -2 * change - 1 : 2 * change);
		offset = entries[i].offset;
		packed += change;
	}
	return add_array(image, V8_TYPE_BYTE_ARRAY, bytes->data, bytes->len);
}

/* Its three instructions are at 0, 2 and 6. The last two come from these characters. */
static uint64_t add_bytecode(struct v8_image *image, int32_t second, int32_t third)
{
	/* Every release has these first: Wide, three more prefixes, and breakpoints with 0, 1 and 2 operands.
	 */
	static const uint8_t instructions[] = { 5, 0, 0, 5, 0, 0, 4 };
	const struct v8_fields *fields = image->layout.release->fields;
	const struct v8_table_entry entries[] = { { 2, { second, -1 } }, { 6, { third, -1 } } };
	uint64_t bytecode = add(image, V8_TYPE_BYTECODE, fields->bytecode_start + sizeof(instructions));

	*v8_image_word(image, bytecode, 8) = SMI(sizeof(instructions));
	*v8_image_word(image, bytecode, fields->bytecode_positions) = add_positions(image, entries, 2);
	put(image, bytecode, fields->bytecode_start, instructions, sizeof(instructions));
	return bytecode;
}

struct function_plan {
	const char *name, *inferred_name;
	int32_t literal, start, end, second, third;
};

/* Its scope has one local, whose name must not be taken for the function's. */
static uint64_t add_function(struct v8_image *image, struct function_plan plan)
{
	const struct v8_fields *fields = image->layout.release->fields;
	uint64_t shared = add(image, V8_TYPE_SHARED, 64),
		 scope = add(image, V8_TYPE_SCOPE_INFO, fields->scope_locals + 56);

	put_uint32(image, scope, fields->scope_flags, 0x7004);
	*v8_image_word(image, scope, 24) = SMI(1);
	put(image, scope, fields->scope_locals,
	    WORDS(add_text(image, "x"), 0, add_text(image, plan.name), 0,
		  plan.inferred_name ? add_text(image, plan.inferred_name) : add(image, V8_TYPE_ODDBALL, 8)));
	put(image, scope, fields->scope_range ?: fields->scope_locals + 40,
	    WORDS(SMI(plan.start), SMI(plan.end)));
	*v8_image_word(image, shared, 8) = add_bytecode(image, plan.second, plan.third);
	*v8_image_word(image, shared, fields->shared_scope_info) = scope;
	*v8_image_word(image, shared, fields->shared_script) = image->roots.script;
	put_uint32(image, shared, fields->shared_literal_id, plan.literal);
	return shared;
}

/* Returns the address of its instructions, after which there is room for safepoints. */
static uint64_t add_code(struct v8_image *image, uint32_t kind, uint64_t data, uint64_t table)
{
	const struct v8_fields *fields = image->layout.release->fields;
	bool has_stream = image->layout.release->major > 10;

	allocate(image, -(image->used + 16) % 32);

	uint64_t stream = add(image, has_stream ? V8_TYPE_INSTRUCTION_STREAM : V8_TYPE_CODE,
			      image->layout.instructions_start + 2 * CODE_BYTES);
	uint64_t code = has_stream ? add(image, V8_TYPE_CODE, 64) : stream;

	*v8_image_word(image, stream, 8) = code;
	*v8_image_word(image, code, 32) = stream;
	*v8_image_word(image, code, fields->code_data) = data;
	*v8_image_word(image, code, fields->code_table) = table;
	put_uint32(image, code, fields->code_flags, 0x130 | kind);
	put_uint32(image, code, fields->code_size, CODE_BYTES);
	return v8_address(stream) + image->layout.instructions_start;
}

/* There is one eager exit, at 52, and two lazy ones, for the calls that return to 20 and 46. */
static uint64_t add_data(struct v8_image *image, const uint8_t *translations, size_t size, uint32_t second)
{
	const struct v8_fields *fields = image->layout.release->fields;
	uint64_t words[24] = { add_array(image, V8_TYPE_BYTE_ARRAY, translations, size) },
		 own = image->roots.outer;

	if (image->layout.release->major >= 13) {
		own = add(image, V8_TYPE_SHARED_WRAPPER, 16);
		*v8_image_word(image, own, 8) = image->roots.outer;
	}
	/* A literal may be a weak reference. */
	words[fields->deoptimization_literals / 8 - 2] = add_array(
		image, V8_TYPE_ARRAY, WORDS(image->roots.mid, image->roots.leaf | 2, image->roots.outer));

	uint64_t inlinings = add_array(image, V8_TYPE_BYTE_ARRAY,
				       WORDS(pack(AT("mid(x);"), -1), 0, pack(AT("leaf(x)"), 0), 1));

	memcpy(&words[fields->deoptimization_shared / 8 - 2],
	       WORDS(own, inlinings, SMI(52), SMI(1), SMI(2), 0, 0, 0, 0, 0, SMI(20), 0, SMI(second),
		     SMI(46)));
	return add_array(image, V8_TYPE_ARRAY, words, fields->deoptimization_shared - V8_ELEMENTS + 14 * 8);
}

static uint64_t add_optimised_positions(struct v8_image *image)
{
	const struct v8_table_entry entries[] = { { 8, { AT("x++"), -1 } },
						  { 16, { AT("+ 1"), 1 } },
						  { 24, { AT("leaf(x)"), 0 } },
						  { 40, { AT("return mid"), -1 } } };

	return add_positions(image, entries, G_N_ELEMENTS(entries));
}

/* The first translation is in `leaf`, `mid` and `outer`. The second repeats `outer`, and is earlier in `mid`.
 */
static uint64_t add_maglev(struct v8_image *image)
{
	const struct v8_maglev *maglev = image->layout.release->maglev;
	uint8_t opcodes = strlen(maglev->operand_counts), value = opcodes - 3, begin = maglev->begin_opcode;
	size_t frame_size = 1 + maglev->operand_counts[1] - '0';
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	g_byte_array_append(bytes, (const uint8_t[]){ begin, 0, 6, 6 }, 4);
	g_byte_array_append(bytes, (const uint8_t[]){ 1, 12, 4, 0, 0 }, frame_size);
	g_byte_array_append(bytes, (const uint8_t[]){ value, 0x81, 1 }, 3);
	g_byte_array_append(bytes, (const uint8_t[]){ 1, 12, 0, 0, 0 }, frame_size);
	g_byte_array_append(bytes, (const uint8_t[]){ 1, 4, 2, 0, 0 }, frame_size);

	uint8_t second = bytes->len;

	g_byte_array_append(bytes, (const uint8_t[]){ begin + 1, second, 4, 4, opcodes + 2 }, 5);
	g_byte_array_append(bytes, (const uint8_t[]){ 1, 3, 0, 0, 0 }, frame_size);

	uint64_t start = add_code(image, BASELINE_KIND + 1, add_data(image, bytes->data, bytes->len, second),
				  add_optimised_positions(image));

	put_uint32(image, start + 1, CODE_BYTES + maglev->safepoint_count, 3);
	put_uint32(image, start + 1, CODE_BYTES + maglev->safepoint_count + 4, 1 | 1 << 4 | 1 << 7);
	put(image, start + 1, CODE_BYTES + 16, (const uint8_t[]){ 12, 0, 0, 0, 20, 2, 57, 0, 46, 3, 61, 0 },
	    12);
	return start;
}

void v8_image_fill(struct v8_image *image)
{
	struct v8_image_roots *roots = &image->roots;

	roots->script = add(image, V8_TYPE_SCRIPT, 72);
	put(image, roots->script, 8,
	    WORDS(add_text(image, V8_IMAGE_SOURCE), add_text(image, "file:///srv/a.js")));
	*v8_image_word(image, roots->script, V8_SCRIPT_ID) = SMI(7);
	roots->leaf = add_function(
		image, (struct function_plan){ "", "leaf", 1, AT("(x) =>"), AT(";"), AT("+ 1"), AT(";") });
	roots->mid = add_function(image,
				  (struct function_plan){ "mid", NULL, 2, AT("(x) {"), AT("\nfunction outer"),
							  AT("return"), AT("leaf(x)") });
	roots->outer = add_function(image, (struct function_plan){ "outer", NULL, 3, AT("(x) {\n  x++"),
								   sizeof(V8_IMAGE_SOURCE) - 2, AT("x++"),
								   AT("mid(x);") });
	roots->baseline =
		add_code(image, BASELINE_KIND, *v8_image_word(image, roots->outer, 8),
			 add_array(image, V8_TYPE_BYTE_ARRAY, (const uint8_t[]){ 10, 6, 16, 30 }, 4));
	roots->turbofan = add_code(image, BASELINE_KIND + 2, add_data(image, NULL, 0, 0),
				   add_optimised_positions(image));
	if (image->layout.release->maglev)
		roots->maglev = add_maglev(image);
}

struct v8_source_map *v8_image_map(struct v8_image *image, uint64_t function, uint64_t address)
{
	g_auto(V8Source) source = { 0 };
	struct v8_code code;

	if (!v8_source_read(&image->heap, &image->scripts, function, &source))
		return NULL;
	if (!address)
		return v8_map_bytecode(&image->heap, &source);
	if (!v8_code_find(&image->heap, address, &code))
		return NULL;
	return code.tier == TIER_OPTIMISED
		       ? v8_map_optimised(&image->heap, &image->scripts, source.shared.id, &code)
		       : v8_map_baseline(&image->heap, &source, &code);
}
