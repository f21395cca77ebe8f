#include "binary/dynamic.h"

#include "base/cursor.h"

#define MAX_TAG_BYTES (16 << 10)
#define MAX_BUCKETS (1 << 20)
#define MAX_CHAIN 4096
#define MAX_RELOCATIONS (1 << 17)
#define MAX_ENTRIES 256

struct tags {
	uint64_t standard[DT_NUM]; /* by tag */
	uint64_t versions;
	uint64_t gnu_hash;
	uint64_t relative_count;
};

static struct tags read_tags(const struct binary *binary, size_t word)
{
	g_autofree uint8_t *buffer = g_malloc(MAX_TAG_BYTES);
	struct cursor bytes =
		cursor_over(buffer, binary_read(binary, binary->dynamic_address, buffer, MAX_TAG_BYTES));
	struct tags tags = { 0 };

	for (uint64_t tag; (tag = cursor_uint(&bytes, word)) != DT_NULL;) {
		uint64_t value = cursor_uint(&bytes, word);

		if (tag < DT_NUM)
			tags.standard[tag] = value;
		else if (tag == DT_VERSYM)
			tags.versions = value;
		else if (tag == DT_GNU_HASH)
			tags.gnu_hash = value;
		else if (tag == DT_RELACOUNT)
			tags.relative_count = value;
	}
	return tags;
}

/* 0 if it cannot be read. */
static uint64_t read_u32(const struct binary *binary, uint64_t address)
{
	uint32_t value;

	return binary_read(binary, address, &value, sizeof(value)) == sizeof(value) ? value : 0;
}

struct gnu_hash {
	uint64_t bucket_count;
	uint64_t first_hashed;
	uint64_t buckets;
	uint64_t chains;
};

static struct gnu_hash read_gnu_hash(const struct binary *binary, uint64_t address, size_t word)
{
	struct gnu_hash table = { .bucket_count = read_u32(binary, address),
				  .first_hashed = read_u32(binary, address + 4),
				  .buckets = address + 16 + read_u32(binary, address + 8) * word };

	table.chains = table.buckets + table.bucket_count * 4;
	return table;
}

/* GNU's table states no count. The last symbol is the one that ends the chain that starts last. */
static uint64_t count_by_gnu_hash(const struct binary *binary, uint64_t address, size_t word)
{
	struct gnu_hash table = read_gnu_hash(binary, address, word);
	uint64_t last = 0;

	if (!table.bucket_count || table.bucket_count > MAX_BUCKETS)
		return 0;
	g_autofree uint32_t *starts = g_new(uint32_t, table.bucket_count);
	size_t count = binary_read(binary, table.buckets, starts, table.bucket_count * 4) / 4;

	for (size_t i = 0; i < count; i++)
		last = MAX(last, starts[i]);
	if (!last || last < table.first_hashed)
		return 0;
	for (uint64_t i = last; i < last + MAX_CHAIN; i++)
		if (read_u32(binary, table.chains + (i - table.first_hashed) * 4) & 1)
			return i + 1;
	return 0;
}

static struct binary_section locate(const struct binary *binary, uint64_t address, uint64_t size)
{
	uint64_t offset;

	if (!address || binary_extent(binary, address, size, &offset) != size)
		return (struct binary_section){ 0 };
	return (struct binary_section){ .offset = offset, .size = size };
}

struct dynamic_tables dynamic_tables_find(const struct binary *binary)
{
	size_t word = binary_word_size(binary);
	size_t symbol_size = binary->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	struct tags tags = binary->dynamic_address ? read_tags(binary, word) : (struct tags){ 0 };
	uint64_t count = 0;

	if (tags.standard[DT_HASH])
		count = read_u32(binary, tags.standard[DT_HASH] + 4);
	else if (tags.gnu_hash)
		count = count_by_gnu_hash(binary, tags.gnu_hash, word);
	return (struct dynamic_tables){
		.symbols = locate(binary, tags.standard[DT_SYMTAB], count * symbol_size),
		.strings = locate(binary, tags.standard[DT_STRTAB], tags.standard[DT_STRSZ]),
		.versions = locate(binary, tags.versions, count * 2),
	};
}

static bool defines(const struct binary *binary, const struct tags *tags, uint64_t index, const char *name,
		    struct exported_symbol *found)
{
	size_t size = strlen(name) + 1;
	g_autofree char *text = g_malloc(size);
	Elf64_Sym symbol;

	if (binary_read(binary, tags->standard[DT_SYMTAB] + index * sizeof(symbol), &symbol,
			sizeof(symbol)) != sizeof(symbol) ||
	    symbol.st_shndx == SHN_UNDEF ||
	    binary_read(binary, tags->standard[DT_STRTAB] + symbol.st_name, text, size) != size ||
	    memcmp(text, name, size) != 0)
		return false;
	*found = (struct exported_symbol){ symbol.st_value, symbol.st_size };
	return true;
}

static bool find_by_gnu_hash(const struct binary *binary, const struct tags *tags, const char *name,
			     struct exported_symbol *found)
{
	struct gnu_hash table = read_gnu_hash(binary, tags->gnu_hash, sizeof(uint64_t));
	uint32_t hash = elf_gnu_hash(name);
	uint64_t first =
		table.bucket_count ? read_u32(binary, table.buckets + hash % table.bucket_count * 4) : 0;

	for (uint64_t i = first; first && i < first + MAX_CHAIN; i++) {
		uint64_t entry = read_u32(binary, table.chains + (i - table.first_hashed) * 4);

		if ((entry | 1) == (hash | 1) && defines(binary, tags, i, name, found))
			return true;
		if (entry & 1)
			break;
	}
	return false;
}

static bool find_by_hash(const struct binary *binary, const struct tags *tags, const char *name,
			 struct exported_symbol *found)
{
	uint64_t bucket_count = read_u32(binary, tags->standard[DT_HASH]),
		 buckets = tags->standard[DT_HASH] + 8;
	uint64_t i = bucket_count ? read_u32(binary, buckets + elf_hash(name) % bucket_count * 4) : 0;

	for (size_t step = 0; i && step < MAX_CHAIN;
	     step++, i = read_u32(binary, buckets + (bucket_count + i) * 4))
		if (defines(binary, tags, i, name, found))
			return true;
	return false;
}

bool dynamic_symbol_find(const struct binary *binary, const char *name, struct exported_symbol *found)
{
	if (!binary->is_64_bit || !binary->dynamic_address)
		return false;

	struct tags tags = read_tags(binary, sizeof(uint64_t));

	if (tags.gnu_hash)
		return find_by_gnu_hash(binary, &tags, name, found);
	return tags.standard[DT_HASH] && find_by_hash(binary, &tags, name, found);
}

/* @entries has room for MAX_ENTRIES. Returns how many there are. */
static size_t read_entries(const struct binary *binary, Elf64_Dyn *entries)
{
	size_t size = binary->is_64_bit && binary->dynamic_address
			      ? binary_read(binary, binary->dynamic_address, entries,
					    MAX_ENTRIES * sizeof(*entries))
			      : 0;
	size_t count = 0;

	while (count < size / sizeof(*entries) && entries[count].d_tag != DT_NULL)
		count++;
	return count;
}

char **dynamic_strings(const struct binary *binary, int64_t tag)
{
	g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
	Elf64_Dyn entries[MAX_ENTRIES];
	size_t count = read_entries(binary, entries);
	uint64_t table = count ? read_tags(binary, sizeof(uint64_t)).standard[DT_STRTAB] : 0;
	char text[PATH_MAX];

	for (size_t i = 0; i < count; i++) {
		if (entries[i].d_tag != tag)
			continue;
		text[binary_read(binary, table + entries[i].d_un.d_val, text, sizeof(text) - 1)] = '\0';
		g_strv_builder_add(strings, text);
	}
	return g_strv_builder_end(strings);
}

uint64_t dynamic_value_address(const struct binary *binary, int64_t tag)
{
	Elf64_Dyn entries[MAX_ENTRIES];
	size_t count = read_entries(binary, entries);

	for (size_t i = 0; i < count; i++)
		if (entries[i].d_tag == tag)
			return binary->dynamic_address + i * sizeof(*entries) + offsetof(Elf64_Dyn, d_un);
	return 0;
}

static bool find_relocation(const struct binary *binary, const struct tags *tags, uint64_t table,
			    uint64_t size, uint32_t type, struct own_relocation *found)
{
	size_t count = MIN(size / sizeof(Elf64_Rela), MAX_RELOCATIONS);
	g_autofree Elf64_Rela *all = g_new(Elf64_Rela, count);

	count = count ? binary_read(binary, table, all, count * sizeof(*all)) / sizeof(*all) : 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t index = ELF64_R_SYM(all[i].r_info);
		Elf64_Sym symbol = { 0 };

		if (ELF64_R_TYPE(all[i].r_info) != type)
			continue;
		if (index)
			binary_read(binary, tags->standard[DT_SYMTAB] + index * sizeof(symbol), &symbol,
				    sizeof(symbol));
		if (!index || symbol.st_shndx != SHN_UNDEF) {
			*found =
				(struct own_relocation){ all[i].r_offset, symbol.st_value + all[i].r_addend };
			return true;
		}
	}
	return false;
}

bool dynamic_relocation_find(const struct binary *binary, uint32_t type, struct own_relocation *found)
{
	if (!binary->is_64_bit || !binary->dynamic_address)
		return false;

	struct tags tags = read_tags(binary, sizeof(uint64_t));
	uint64_t skipped = MIN(tags.relative_count * sizeof(Elf64_Rela), tags.standard[DT_RELASZ]);

	return find_relocation(binary, &tags, tags.standard[DT_RELA] + skipped,
			       tags.standard[DT_RELASZ] - skipped, type, found) ||
	       find_relocation(binary, &tags, tags.standard[DT_JMPREL], tags.standard[DT_PLTRELSZ], type,
			       found);
}
