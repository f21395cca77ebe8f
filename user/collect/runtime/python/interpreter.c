#include "collect/runtime/python/interpreter.h"

#include "binary/fde.h"
#include "binary/full_symbols.h"
#include "collect/runtime/python/opcodes.h"

#define RUNTIME_SECTION ".PyRuntime"
/* A file that does not export all its symbols has few names for the loader. */
#define MAX_DYNAMIC_STRING_BYTES (256 << 10)
#define MAX_SEARCHED_BYTES (64 << 20)
#define OPCODE_COUNT 256
/* Tracers' opcodes come after these. */
#define LISTED_OPCODES 230
/* In 3.13 this one is the JIT's, and has code whether or not there is a JIT. */
#define ENTER_EXECUTOR_OF_3_13 70

enum symbol {
	LOOP,
	RUNTIME,
	VERSION,
	CODE_TYPE,
	FRAME_TYPE,
	NEW_IN_3_8,
	NEW_IN_3_9,
	NEW_IN_3_10,
	SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {
	[LOOP] = "_PyEval_EvalFrameDefault",
	[RUNTIME] = "_PyRuntime",
	[VERSION] = "Py_Version",
	[CODE_TYPE] = "PyCode_Type",
	[FRAME_TYPE] = "PyFrame_Type",
	[NEW_IN_3_8] = "PyPickleBuffer_Type",
	[NEW_IN_3_9] = "Py_GenericAliasType",
	[NEW_IN_3_10] = "PyIter_Send",
};

static uint64_t first_release(unsigned int minor)
{
	return 3 << 24 | minor << 16 | FINAL_RELEASE;
}

/* Few other programs call both of these functions of the C library. */
static bool has_python_s_imports(const struct binary *binary)
{
	struct binary_section table = dynamic_tables_find(binary).strings;

	if (!table.size || table.size > MAX_DYNAMIC_STRING_BYTES)
		return false;

	g_autofree char *strings = g_malloc(table.size);
	size_t size = binary_read_at(binary, table.offset, strings, table.size);

	return memmem(strings, size, "wcstok", sizeof("wcstok")) &&
	       memmem(strings, size, "forkpty", sizeof("forkpty"));
}

bool python_is_linked_into(const struct binary *binary)
{
	struct exported_symbol loop = { 0 };

	if (binary_section(binary, RUNTIME_SECTION))
		return true;
	if (binary_section(binary, ".symtab") && has_python_s_imports(binary))
		full_symbols_find(binary, &symbol_names[LOOP], 1, &loop);
	return loop.address;
}

/* Py_Version came with 3.11. Earlier releases are told by what they added. */
static uint64_t version_by_symbols(const struct binary *binary, const struct exported_symbol *symbols)
{
	uint64_t version = 0;

	if (symbols[VERSION].address)
		binary_read(binary, symbols[VERSION].address, &version, sizeof(version));
	else if (symbols[NEW_IN_3_10].address || binary_section(binary, RUNTIME_SECTION))
		version = first_release(10);
	else
		version = first_release(symbols[NEW_IN_3_9].address   ? 9
					: symbols[NEW_IN_3_8].address ? 8
								      : 7);
	return version;
}

/* Returns the address of the code for STORE_FAST, which is never cold, if @table is that release's; or 0. */
static uint64_t match_dispatch_table(const uint64_t *table, unsigned int minor)
{
	const struct python_opcode *opcodes = python_opcodes(minor);
	uint64_t unused = table[LISTED_OPCODES - 1], hot = 0;

	for (size_t i = 1; i < LISTED_OPCODES; i++) {
		const char *name = opcodes[i].name;

		if ((table[i] == unused) != !name && g_strcmp0(name, "RESERVED") != 0 &&
		    !(minor == 13 && i == ENTER_EXECUTOR_OF_3_13))
			return 0;
		if (g_strcmp0(name, "STORE_FAST") == 0)
			hot = table[i];
	}
	/* From 3.15 the JIT has a second table, in which all opcodes that are used share one address too. */
	return hot == table[1] ? 0 : hot;
}

/* The result is to be freed, and is NULL if the section is missing or too large. */
static void *load_section(const struct binary *binary, const struct binary_section *section, size_t *size)
{
	GBytes *bytes = section ? binary_load_section(binary, section, MAX_SEARCHED_BYTES) : NULL;

	*size = 0;
	return bytes ? g_bytes_unref_to_data(bytes, size) : NULL;
}

/* Some linkers leave an address out of the file's data, and put it only in its relocation. */
static void relocate(const struct binary *binary, uint64_t start, uint64_t *words, size_t count)
{
	size_t size;
	g_autofree Elf64_Rela *relocations = load_section(binary, binary_section(binary, ".rela.dyn"), &size);

	for (size_t i = 0; i < size / sizeof(*relocations); i++) {
		uint64_t index = (relocations[i].r_offset - start) / sizeof(*words);

		if (index < count && !ELF64_R_SYM(relocations[i].r_info))
			words[index] = relocations[i].r_addend;
	}
}

static bool is_code(const struct binary *binary, uint64_t address)
{
	const struct binary_segment *segment = address ? binary_segment_at(binary, address) : NULL;

	return segment && segment->executable;
}

/* Fills in the loop, and the version unless it is known, if @table is a dispatch table. */
static bool take_dispatch_table(struct python_interpreter *found, const struct binary *binary,
				const uint64_t *table)
{
	for (unsigned int minor = 10; minor <= NEWEST_PYTHON; minor++) {
		uint64_t hot = match_dispatch_table(table, minor);
		struct fde fde;

		if (!hot)
			continue;

		g_autoptr(FdeTable) functions = fde_table_create(binary);

		if (fde_table_find(functions, hot, &fde))
			found->loop = (struct code_range){ fde.start, fde.end - fde.start };
		found->version = found->version ?: first_release(minor);
		return true;
	}
	return false;
}

static bool search_section(struct python_interpreter *found, const struct binary *binary, const char *name)
{
	const struct binary_section *section = binary_section(binary, name);
	size_t size;
	g_autofree uint64_t *words = load_section(binary, section, &size);

	if (!words)
		return false;
	relocate(binary, section->address, words, size / sizeof(*words));
	for (size_t i = 0, in_a_row = 0; i < size / sizeof(*words); i++) {
		in_a_row = is_code(binary, words[i]) ? in_a_row + 1 : 0;
		if (in_a_row >= OPCODE_COUNT &&
		    take_dispatch_table(found, binary, &words[i + 1 - OPCODE_COUNT]))
			return true;
	}
	return false;
}

static struct python_interpreter find_without_symbols(const struct binary *binary)
{
	static const char *const searched[] = { ".data.rel.ro", ".rodata", ".data", NULL };
	const struct binary_section *section = binary_section(binary, RUNTIME_SECTION);
	struct python_interpreter found = { .runtime = section ? section->address : 0 };
	uint64_t head[2];

	if (!section)
		return found;
	if (binary_read(binary, found.runtime, head, sizeof(head)) == sizeof(head) &&
	    !memcmp(head, PYTHON_COOKIE, strlen(PYTHON_COOKIE)))
		found.version = head[1];
	for (const char *const *name = searched; *name && !search_section(&found, binary, *name);)
		name++;
	return found;
}

struct python_interpreter python_interpreter_find(const struct binary *binary)
{
	struct exported_symbol symbols[SYMBOL_COUNT] = { 0 };

	for (enum symbol i = 0; i < SYMBOL_COUNT; i++)
		dynamic_symbol_find(binary, symbol_names[i], &symbols[i]);
	if (!symbols[LOOP].address || !symbols[RUNTIME].address)
		full_symbols_find(binary, symbol_names, SYMBOL_COUNT, symbols);
	if (!symbols[LOOP].address)
		return find_without_symbols(binary);
	return (struct python_interpreter){ .version = version_by_symbols(binary, symbols),
					    .loop = { symbols[LOOP].address, symbols[LOOP].size },
					    .runtime = symbols[RUNTIME].address,
					    .code_type = symbols[CODE_TYPE].address,
					    .frame_type = symbols[FRAME_TYPE].address };
}
