#include "binary/full_symbols.h"

#define MAX_TABLE_BYTES (64 << 20)

static GBytes *load_table(const struct binary *binary, const char *name)
{
	const struct binary_section *section = binary_section(binary, name);

	return (section ? binary_load_section(binary, section, MAX_TABLE_BYTES) : NULL)
		       ?: g_bytes_new(NULL, 0);
}

void full_symbols_find(const struct binary *binary, const char *const *names, size_t count,
		       struct exported_symbol *found)
{
	g_autoptr(GBytes) symbol_table = load_table(binary, ".symtab");
	g_autoptr(GBytes) string_table = load_table(binary, ".strtab");
	size_t symbol_bytes, string_bytes;
	const Elf64_Sym *symbols = g_bytes_get_data(symbol_table, &symbol_bytes);
	const char *strings = g_bytes_get_data(string_table, &string_bytes);

	if (!string_bytes || strings[string_bytes - 1])
		return;
	for (size_t i = 0; i < symbol_bytes / sizeof(*symbols); i++) {
		if (symbols[i].st_shndx == SHN_UNDEF || symbols[i].st_name >= string_bytes)
			continue;
		for (size_t name = 0; name < count; name++)
			if (g_str_equal(strings + symbols[i].st_name, names[name]))
				found[name] =
					(struct exported_symbol){ symbols[i].st_value, symbols[i].st_size };
	}
}
