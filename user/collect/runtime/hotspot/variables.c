#include "collect/runtime/hotspot/variables.h"

#include <string.h>

#define MAX_TABLE_BYTES (16 << 20)

#define AT(member) offsetof(struct jvm_variables, member)

static const struct {
	const char *name;
	size_t place;
} wanted[] = {
	/* JDK 17 has the first, and later ones the second. */
	{ "_ZN14NMethodSweeper11_traversalsE", AT(epochs[CODE_EPOCH]) },
	{ "_ZN9CodeCache9_gc_epochE", AT(epochs[CODE_EPOCH]) },
	{ "_ZN9metaspace13InternalStats17_num_arena_deathsE", AT(epochs[CLASS_EPOCH]) },
	{ "_ZN11JvmtiExport19_redefinition_countE", AT(redefinitions) },
	{ "_ZN20SafepointSynchronize18_safepoint_counterE", AT(safepoints) },
	{ "_ZN16SystemDictionary19_java_system_loaderE", AT(system_loader) },
	{ "_ZN12StubCodeDesc5_listE", AT(stub_list) },
	{ "DebugNonSafepoints", AT(debug_non_safepoints) },
};

static GBytes *load_section(const struct binary *binary, const char *name)
{
	const struct binary_section *section = binary_section(binary, name);

	return section ? binary_load_section(binary, section, MAX_TABLE_BYTES) : NULL;
}

struct jvm_variables jvm_variables_find(const struct binary *binary, uint64_t bias)
{
	g_autoptr(GBytes) symbols = load_section(binary, ".symtab");
	g_autoptr(GBytes) names = symbols ? load_section(binary, ".strtab") : NULL;
	struct jvm_variables variables = { 0 };
	size_t symbols_size, names_size;

	if (!names)
		return variables;

	const Elf64_Sym *first = g_bytes_get_data(symbols, &symbols_size);
	const char *text = g_bytes_get_data(names, &names_size);

	if (!names_size || text[names_size - 1])
		return variables;
	for (const Elf64_Sym *symbol = first; symbol < first + symbols_size / sizeof(*first); symbol++) {
		uint64_t address = symbol->st_value + bias;

		if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_name >= names_size)
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
			if (g_str_equal(text + symbol->st_name, wanted[i].name))
				memcpy((char *)&variables + wanted[i].place, &address, sizeof(address));
	}
	/* One that starts at 0 is not in the file. */
	for (enum epoch_kind kind = 0; kind < EPOCH_KINDS; kind++)
		if (variables.epochs[kind])
			binary_read(binary, variables.epochs[kind] - bias, &variables.first_epochs[kind],
				    sizeof(uint64_t));
	return variables;
}
