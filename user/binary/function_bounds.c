#include "binary/function_bounds.h"

#include "base/search.h"
#include "binary/budget.h"

/* Sorting this many takes about a tenth of a second. */
#define MAX_SORTED_BYTES (16 << 20)
#define BOUNDS_BUDGET_BYTES (128 << 20)
#define MAX_COLD_NAME_BYTES 4096

struct bounds_table {
	const struct binary *binary;
	const struct binary_section *names; /* NULL for .dynsym, which has no cold parts */
	Elf64_Sym *functions;               /* by start */
	size_t count;
	struct claim claim;
};

static struct budget kept = { .limit = BOUNDS_BUDGET_BYTES };

static int compare_symbols(const void *left, const void *right)
{
	const Elf64_Sym *a = left, *b = right;

	if (a->st_value != b->st_value)
		return a->st_value < b->st_value ? -1 : 1;
	return (a->st_size > b->st_size) - (a->st_size < b->st_size);
}

struct bounds_table *bounds_table_create(const struct binary *binary)
{
	struct bounds_table *table = g_new0(struct bounds_table, 1);
	const struct binary_section *full = binary_section(binary, ".symtab");
	const struct binary_section *section = full ?: binary_section(binary, ".dynsym");
	GBytes *bytes = section ? binary_load_section(binary, section,
						      MIN(MAX_SORTED_BYTES, budget_room(&kept, binary)))
				: NULL;
	size_t size = 0;
	Elf64_Sym *symbols = bytes ? g_bytes_unref_to_data(bytes, &size) : NULL;

	table->binary = binary;
	table->names = full ? binary_section(binary, ".strtab") : NULL;
	for (size_t i = 0; i < size / sizeof(*symbols); i++)
		if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF &&
		    symbols[i].st_size)
			symbols[table->count++] = symbols[i];
	if (!budget_claim(&kept, binary, table->count * sizeof(*symbols), &table->claim))
		table->count = 0;
	table->functions = g_renew(Elf64_Sym, symbols, table->count);
	if (table->count)
		qsort(table->functions, table->count, sizeof(*symbols), compare_symbols);
	return table;
}

void bounds_table_destroy(struct bounds_table *table)
{
	claim_release(&table->claim);
	g_free(table->functions);
	g_free(table);
}

static bool is_cold_part(const struct bounds_table *table, const Elf64_Sym *symbol)
{
	char name[MAX_COLD_NAME_BYTES + 1] = "";

	if (table->names)
		binary_read_at(table->binary, table->names->offset + symbol->st_name, name,
			       MAX_COLD_NAME_BYTES);
	return strstr(name, ".cold");
}

struct function_bounds bounds_table_find(const struct bounds_table *table, uint64_t address)
{
	size_t below = COUNT_UP_TO(table->functions, table->count, st_value, address);
	const Elf64_Sym *symbol = below ? &table->functions[below - 1] : NULL;

	if (!symbol || address - symbol->st_value >= symbol->st_size)
		return (struct function_bounds){ 0 };
	return (struct function_bounds){ symbol->st_value, symbol->st_size, is_cold_part(table, symbol) };
}
