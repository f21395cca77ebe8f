#include "symbols/symtab.h"

#include "base/search.h"
#include "binary/dynamic.h"

#define MAX_SYMBOLS (4 << 20)
#define MAX_INDEX_BYTES (1 << 30)
#define SYMBOLS_A_READ 2048
/* These bound the work that a crafted table can cause. */
#define MAX_ALIASES 256
#define MAX_FOLDED 65536
#define MAX_NESTING 256
#define MAX_LABELS_CHECKED 20000
#define VERSION_HIDDEN 0x8000

struct symtab_entry {
	uint64_t start;
	uint32_t size;
	uint32_t index;
};

static struct budget index_budget = { .limit = MAX_INDEX_BYTES };

/* Keyed by the file's identity, so that its hard links share one index. */
static GHashTable *tables_in_use;
G_LOCK_DEFINE_STATIC(tables_in_use);

static size_t symbol_size(const struct binary *binary)
{
	return binary->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static GElf_Sym parse_symbol(const struct binary *binary, struct cursor *bytes)
{
	GElf_Sym symbol = { .st_name = cursor_uint(bytes, 4) };

	if (!binary->is_64_bit) {
		symbol.st_value = cursor_uint(bytes, 4);
		symbol.st_size = cursor_uint(bytes, 4);
	}
	symbol.st_info = cursor_uint(bytes, 1);
	symbol.st_other = cursor_uint(bytes, 1);
	symbol.st_shndx = cursor_uint(bytes, 2);
	if (binary->is_64_bit) {
		symbol.st_value = cursor_uint(bytes, 8);
		symbol.st_size = cursor_uint(bytes, 8);
	}
	return symbol;
}

static GElf_Sym read_symbol(const struct symtab *table, const struct binary *binary, uint64_t index)
{
	uint8_t buffer[sizeof(Elf64_Sym)];
	size_t size = symbol_size(binary);
	struct cursor bytes = section_read(&table->symbols, binary, index * size, buffer, size);

	return parse_symbol(binary, &bytes);
}

/* Assembly often leaves its functions without a type. */
static bool is_code(const struct binary *binary, const GElf_Sym *symbol)
{
	unsigned int type = GELF_ST_TYPE(symbol->st_info);

	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_size > UINT32_MAX)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	if (type != STT_NOTYPE || symbol->st_shndx > binary->section_count)
		return false;
	const struct binary_section *section = &binary->sections[symbol->st_shndx - 1];

	return (section->flags & SHF_EXECINSTR) && symbol->st_value - section->address < section->size;
}

static void read_entries(struct symtab *table, const struct binary *binary)
{
	size_t size = symbol_size(binary);
	size_t total = table->symbols.size / size;

	if (table->symbols.is_skipped || table->strings.is_skipped)
		table->problem = "is compressed, and damaged or too large for the memory that is left";
	else if (total > MAX_SYMBOLS)
		table->problem = "has over 4,194,304 symbols";
	if (table->problem)
		return;
	g_autofree uint8_t *buffer = g_malloc(SYMBOLS_A_READ * size);
	struct cursor bytes = cursor_over(buffer, 0);

	table->entries = g_new(struct symtab_entry, total + 1);
	for (size_t i = 0; i < total; i++) {
		if (!cursor_left(&bytes))
			bytes = section_read(&table->symbols, binary, i * size, buffer,
					     SYMBOLS_A_READ * size);
		GElf_Sym symbol = parse_symbol(binary, &bytes);

		if (bytes.failed)
			return;
		if (is_code(binary, &symbol))
			table->entries[table->count++] =
				(struct symtab_entry){ symbol.st_value, symbol.st_size, i };
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct symtab_entry *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->size != b->size)
		return a->size > b->size ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/* arm64's $x and $d mark code and data, and .L starts an assembler's own labels. */
static bool is_marker(const struct symtab *table, const struct binary *binary,
		      const struct symtab_entry *entry)
{
	g_autofree char *name = symtab_name_by_index(table, binary, entry->index);

	return !name || name[0] == '$' || g_str_has_prefix(name, ".L");
}

/* A sizeless symbol inside a function is a label in it, not another function. */
static void drop_labels(struct symtab *table, const struct binary *binary)
{
	uint64_t covered_to = 0;
	size_t checked = 0;
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++) {
		struct symtab_entry entry = table->entries[i];

		if (entry.size)
			covered_to = MAX(covered_to, entry.start + entry.size);
		else if (entry.start < covered_to ||
			 (checked++ < MAX_LABELS_CHECKED && is_marker(table, binary, &entry)))
			continue;
		table->entries[kept++] = entry;
	}
	table->count = kept;
	table->entries = g_renew(struct symtab_entry, table->entries, kept);
}

static void find_sections(struct symtab *table, const struct binary *binary, bool dynamic)
{
	if (dynamic && !binary->section_count) {
		struct dynamic_tables found = dynamic_tables_find(binary);

		section_init(&table->symbols, binary, &found.symbols);
		section_init(&table->strings, binary, &found.strings);
		section_init(&table->versions, binary, &found.versions);
		return;
	}
	section_init(&table->symbols, binary, binary_section(binary, dynamic ? ".dynsym" : ".symtab"));
	section_init(&table->strings, binary, binary_section(binary, dynamic ? ".dynstr" : ".strtab"));
	section_init(&table->versions, binary, dynamic ? binary_section(binary, ".gnu.version") : NULL);
}

static struct symtab *build(const struct binary *binary, enum symtab_kind kind)
{
	struct symtab *table = g_new0(struct symtab, 1);

	find_sections(table, binary, kind == SYMTAB_DYNAMIC);
	read_entries(table, binary);
	if (table->count)
		qsort(table->entries, table->count, sizeof(struct symtab_entry), compare_entries);
	drop_labels(table, binary);
	if (!budget_claim(&index_budget, binary, table->count * sizeof(struct symtab_entry), &table->claim)) {
		table->problem = "is too large for the memory that is left";
		table->count = 0;
		g_clear_pointer(&table->entries, g_free);
	}
	return table;
}

struct symtab *symtab_create(const struct binary *binary, enum symtab_kind kind)
{
	g_autofree char *file = binary_identity(binary);
	g_autofree char *identity = g_strdup_printf("%d %s", kind, file);

	G_LOCK(tables_in_use);
	tables_in_use = tables_in_use ?: g_hash_table_new(g_str_hash, g_str_equal);
	struct symtab *table = g_hash_table_lookup(tables_in_use, identity);

	if (!table) {
		table = build(binary, kind);
		table->identity = g_steal_pointer(&identity);
		g_hash_table_insert(tables_in_use, table->identity, table);
	}
	table->users++;
	G_UNLOCK(tables_in_use);
	return table;
}

void symtab_destroy(struct symtab *table)
{
	G_LOCK(tables_in_use);
	bool is_last = !--table->users && g_hash_table_remove(tables_in_use, table->identity);

	G_UNLOCK(tables_in_use);
	if (!is_last)
		return;
	g_free(table->identity);
	section_deinit(&table->symbols);
	section_deinit(&table->strings);
	section_deinit(&table->versions);
	claim_release(&table->claim);
	g_free(table->entries);
	g_free(table);
}

/* How many entries start at or below @address. */
static size_t rank(const struct symtab *table, uint64_t address)
{
	return COUNT_UP_TO(table->entries, table->count, start, address);
}

bool symtab_find(const struct symtab *table, uint64_t address, struct symtab_match *match)
{
	size_t above = rank(table, address);

	for (size_t i = above; i > 0 && above - i < MAX_NESTING; i--) {
		const struct symtab_entry *entry = &table->entries[i - 1];

		if (address - entry->start < entry->size) {
			*match = (struct symtab_match){ entry->start, entry->size };
			return true;
		}
	}
	if (!above || table->entries[above - 1].size)
		return false;
	*match = (struct symtab_match){ table->entries[above - 1].start, 0 };
	return true;
}

uint64_t symtab_next(const struct symtab *table, uint64_t address)
{
	size_t above = rank(table, address);

	return above < table->count ? table->entries[above].start : UINT64_MAX;
}

/* Cuts off "@VERSION" or "@@VERSION". Returns whether it was the first kind, which no new program gets. */
static bool strip_version(char *name)
{
	char *at = name ? strchr(name + 1, '@') : NULL;

	if (!at)
		return false;
	*at = 0;
	return at[1] != '@';
}

static bool has_hidden_version(const struct symtab *table, const struct binary *binary, uint64_t index)
{
	uint8_t buffer[2];
	struct cursor bytes = section_read(&table->versions, binary, index * 2, buffer, 2);

	return cursor_uint(&bytes, 2) & VERSION_HIDDEN;
}

/* Underscores count before weakness: glibc's puts is a weak alias of _IO_puts. */
bool alias_is_better(const struct alias *candidate, const struct alias *best)
{
	long order = candidate->local - best->local;

	order = order ?: (long)strspn(candidate->name, "_") - (long)strspn(best->name, "_");
	order = order ?: candidate->obsolete - best->obsolete;
	order = order ?: candidate->weak - best->weak;
	order = order ?: (long)strlen(candidate->name) - (long)strlen(best->name);
	order = order ?: strcmp(candidate->name, best->name);
	return order < 0;
}

/* The best name among the symbols at @start that are no smaller than @size, and are, or are not, IFUNCs. */
static char *choose_alias(const struct symtab *table, const struct binary *binary, uint64_t start,
			  uint64_t size, bool ifunc)
{
	size_t first = start ? rank(table, start - 1) : 0;
	size_t end = MIN(rank(table, start), first + MAX_ALIASES);
	struct alias best = { 0 };
	char *best_name = NULL;

	for (size_t i = first; i < end && table->entries[i].size >= size; i++) {
		uint32_t index = table->entries[i].index;
		GElf_Sym symbol = read_symbol(table, binary, index);

		if ((GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) != ifunc)
			continue;
		g_autofree char *name = section_string(&table->strings, binary, symbol.st_name);
		struct alias alias = {
			.name = name,
			/* Some linkers leave a hidden symbol global, though nothing outside can name it. */
			.local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL ||
				 GELF_ST_VISIBILITY(symbol.st_other) == STV_HIDDEN,
			.weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK,
			.obsolete = strip_version(name) || has_hidden_version(table, binary, index),
		};

		if (name && (!best_name || alias_is_better(&alias, &best))) {
			g_free(best_name);
			best_name = g_steal_pointer(&name);
			best = alias;
		}
	}
	return best_name;
}

char *symtab_name(const struct symtab *table, const struct binary *binary, const struct symtab_match *match)
{
	return choose_alias(table, binary, match->start, match->size, false);
}

char *symtab_resolved_name(const struct symtab *table, const struct binary *binary, uint64_t address)
{
	return choose_alias(table, binary, address, 0, true);
}

char *symtab_name_by_index(const struct symtab *table, const struct binary *binary, uint32_t index)
{
	char *name = section_string(&table->strings, binary, read_symbol(table, binary, index).st_name);

	strip_version(name);
	return name;
}

GPtrArray *symtab_names_at(const struct symtab *table, const struct binary *binary, uint64_t address)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	size_t first = address ? rank(table, address - 1) : 0;
	size_t end = MIN(rank(table, address), first + MAX_FOLDED);

	for (size_t i = first; i < end; i++) {
		uint32_t index = table->entries[i].index;
		bool is_ifunc = GELF_ST_TYPE(read_symbol(table, binary, index).st_info) == STT_GNU_IFUNC;
		char *name = is_ifunc ? NULL : symtab_name_by_index(table, binary, index);

		if (name)
			g_ptr_array_add(names, name);
	}
	return names;
}
