/* Go's tables: finding them, then names, lines and unwind rules. The input is flags and a part for each
 * section. */
#include "binary/gopclntab.h"
#include "collect/unwind/file_rules.h"
#include "fuzz/support/image.h"

#define MAX_FUNCTIONS 8
#define FUNCTION_BYTES 32

enum {
	TEXT,
	TABLE,
	MODULE,
	RELOCATIONS,
	BUILD_INFO,
	SECTION_COUNT
};

enum flags {
	IS_32_BIT = 1,
	/* As the system's linker leaves a PIE. */
	HAS_NO_SECTION = 2,
};

/* Returns whether the address has an inlined call. */
static bool look_at(const struct go_table *table, uint64_t address)
{
	struct go_line lines[GO_MAX_INLINING];
	struct go_function function;
	struct go_frame frame;

	if (!go_table_find(table, address, &function))
		return false;
	g_assert(function.start <= address && address < function.end);
	g_free(go_table_name(table, &function));
	if (go_table_frame(table, &function, address, &frame))
		g_assert(frame.start <= address && address < frame.end);

	size_t count = go_table_lines(table, &function, address, lines);

	for (size_t i = 0; i < count; i++) {
		g_assert(!lines[i].name == (i + 1 == count));
		g_free(lines[i].name);
		g_free(lines[i].file);
	}
	return count > 1;
}

bool fuzz_one(struct cursor input)
{
	unsigned int flags = cursor_uint(&input, 1);
	struct image_section sections[] = { { .name = ".text" },
					    { .name = flags & HAS_NO_SECTION ? ".data.rel.ro"
									     : ".gopclntab" },
					    { .name = ".noptrdata" },
					    { .name = ".rela.dyn" },
					    { .name = ".go.buildinfo", .bytes = cursor_over("Go", 2) } };

	for (size_t i = 0; i < BUILD_INFO; i++)
		sections[i].bytes = part_take(&input);

	g_autoptr(Binary) binary = image_create(sections, SECTION_COUNT, 0);

	binary->is_64_bit = !(flags & IS_32_BIT);

	g_autoptr(GoTable) table = go_table_create(binary);
	uint64_t start = 0;
	bool inlined = false;

	if (!table)
		return false;
	for (int i = 0; i < MAX_FUNCTIONS && (start = go_table_next(table, start)) != UINT64_MAX; i++) {
		look_at(table, start);
		inlined |= look_at(table, start + FUNCTION_BYTES / 2);
	}

	g_autoptr(FileRules) rules = file_rules_create(binary);
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	file_rules_compile_page(rules, IMAGE_ADDRESS(TEXT) - IMAGE_BASE, words);
	return inlined;
}

/* Where the parts of a seed's table start. */
enum {
	NAMES = 80,
	UNIT_FILES = 128,
	FILE_NAMES = 136,
	VALUES = 152,
	INLINE_TREE = 184,
	FUNCTIONS = 208
};

#define RECORD_BYTES 96
#define RECORDS 48

static void pad_to(GByteArray *bytes, size_t size)
{
	g_assert(bytes->len <= size);
	while (bytes->len < size)
		seed_uint(bytes, 0, 1);
}

static void put_record(GByteArray *table, uint32_t layout, size_t field, unsigned int function)
{
	/* Its name, two unused, its frame sizes, files and lines, a count of further tables, and its unit. */
	const uint32_t words[] = { function ? 10 : 0, 0, 0, 1, 6, 9, 3, 0 };

	pad_to(table, FUNCTIONS + RECORDS + function * RECORD_BYTES);
	seed_uint(table, 0, field);
	g_byte_array_append(table, (const uint8_t *)words, sizeof(words));
	seed_uint(table, 1, layout == GO_1_20 ? 4 : 0);
	seed_uint(table, function, 1);
	seed_uint(table, function ? GO_ASSEMBLY : GO_SPWRITE, 2);
	seed_uint(table, 4, 1);
	seed_uint(table, 0, 8);
	seed_uint(table, 14, 4);
	pad_to(table, (table->len + field - 1) / field * field + 3 * field);
	seed_uint(table, layout == GO_1_16 ? IMAGE_ADDRESS(TABLE) + INLINE_TREE : INLINE_TREE, field);
}

static void put_table(GByteArray *table, uint32_t layout, size_t word)
{
	static const uint32_t offsets[] = { NAMES, UNIT_FILES, FILE_NAMES, VALUES, FUNCTIONS };
	static const char values[] = "\0\x02\x04\x20\x1c\0\x02\x20\0\x16\x10\x02\x10\0\0\x08\x02\x18";
	size_t field = layout == GO_1_16 ? word : 4;

	seed_uint(table, layout, 6);
	seed_uint(table, 1 | word << 8, 2);
	seed_uint(table, 2, word);
	seed_uint(table, 1, word);
	seed_uint(table, IMAGE_ADDRESS(TEXT), layout == GO_1_16 ? 0 : word);
	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++)
		seed_uint(table, offsets[i], word);
	pad_to(table, NAMES);
	seed_string(table, "main.main");
	seed_string(table, "runtime.goexit");
	pad_to(table, FILE_NAMES);
	seed_string(table, "main.go");
	pad_to(table, VALUES);
	g_byte_array_append(table, (const uint8_t *)values, sizeof(values));
	pad_to(table, FUNCTIONS);
	for (unsigned int i = 0; i < 3; i++) {
		seed_uint(table, (layout == GO_1_16 ? IMAGE_ADDRESS(TEXT) : 0) + i * FUNCTION_BYTES, field);
		seed_uint(table, RECORDS + i * RECORD_BYTES, field);
	}
	put_record(table, layout, field, 0);
	put_record(table, layout, field, 1);
}

static void add_seed(GPtrArray *seeds, uint32_t layout, unsigned int flags, bool relocated)
{
	uint64_t module[42] = { IMAGE_ADDRESS(TABLE),
				IMAGE_ADDRESS(TABLE) + NAMES, [21] = IMAGE_ADDRESS(TEXT) + 2 * FUNCTION_BYTES,
				IMAGE_ADDRESS(TEXT) };
	size_t word = flags & IS_32_BIT ? 4 : 8, data = layout == GO_1_18 ? 38 : 40;
	g_autoptr(GByteArray) table = g_byte_array_new();
	g_autoptr(GByteArray) words = g_byte_array_new();
	GByteArray *seed = seed_new(seeds);

	module[data - 1] = module[data] = IMAGE_ADDRESS(TABLE);
	for (size_t i = 0; i < G_N_ELEMENTS(module); i++) {
		Elf64_Rela relocation = { IMAGE_ADDRESS(MODULE) + 8 * i, 0, (int64_t)module[i] };

		if (!relocated)
			seed_uint(words, module[i], word);
		else if (module[i])
			g_byte_array_append(words, (const uint8_t *)&relocation, sizeof(relocation));
	}
	put_table(table, layout, word);
	seed_uint(seed, flags, 1);
	seed_part(seed, "\xc3", 1);
	seed_part(seed, table->data, table->len);
	seed_part(seed, words->data, relocated ? 0 : words->len);
	seed_part(seed, words->data, relocated ? words->len : 0);
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, GO_1_16, 0, false);
	add_seed(seeds, GO_1_18, 0, false);
	add_seed(seeds, GO_1_18, IS_32_BIT, false);
	add_seed(seeds, GO_1_20, 0, false);
	add_seed(seeds, GO_1_20, HAS_NO_SECTION, true);
}
