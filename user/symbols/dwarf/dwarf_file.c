#include "symbols/dwarf/dwarf_file.h"

#include <dwarf.h>

#include "symbols/dwarf/range_index.h"

#define MAX_INFLATED (UINT64_C(2) << 30)

static bool is_needed(const char *name)
{
	static const char *const needed[] = { "abbrev", "addr",     "info", "line",        "line_str",
					      "ranges", "rnglists", "str",  "str_offsets", NULL };

	return (g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")) &&
	       g_strv_contains(needed, strchr(name, '_') + 1);
}

/* libdw before 0.189 cannot read zstd, so it is handed the bytes. Later ones ask for them raw. */
static bool inflate(const struct binary *binary, const struct binary_section *section, Elf_Scn *handle)
{
	Elf_Data *data = elf_getdata(handle, NULL);
	Elf_Data *raw = elf_rawdata(handle, NULL);
	GBytes *bytes = data && raw ? binary_load_section(binary, section, MAX_INFLATED) : NULL;

	if (!bytes)
		return false;
	data->d_type = ELF_T_BYTE;
	data->d_buf = g_bytes_unref_to_data(bytes, &data->d_size);
	*raw = *data;
	return true;
}

/*
 * libdw passes over a section that has no bytes. That spares it from inflating locations and macros, and
 * hides the link to a dwz file, which it would follow unchecked.
 */
static bool prepare(const struct binary *binary, const struct binary_section *section, Elf *elf)
{
	Elf_Scn *handle = elf_getscn(elf, section->index);
	GElf_Shdr header;

	if (section->type != SHT_PROGBITS)
		return true;
	if (!gelf_getshdr(handle, &header))
		return false;
	if (!is_needed(section->name))
		header.sh_type = SHT_NOBITS;
	else if ((header.sh_flags & SHF_COMPRESSED) && !inflate(binary, section, handle))
		return false;
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return gelf_update_shdr(handle, &header);
}

/* By now libdw has inflated a .zdebug_line in place. */
static struct cursor line_tables_of(const struct binary *binary, Elf *elf)
{
	const struct binary_section *section =
		binary_section(binary, ".debug_line") ?: binary_section(binary, ".zdebug_line");
	const Elf_Data *data = section ? elf_getdata(elf_getscn(elf, section->index), NULL) : NULL;

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

/* A debug file has these sections too, without their bytes. Segments will not do: gold's first holds 0. */
static GArray *index_code_sections(const struct binary *binary)
{
	GArray *index = range_index_create();

	for (size_t i = 0; i < binary->section_count; i++) {
		const struct binary_section *section = &binary->sections[i];

		if (section->flags & SHF_EXECINSTR)
			range_index_add(index, section->address, section->address + section->size, i);
	}
	range_index_sort(index);
	return index;
}

struct dwarf_file *dwarf_file_open(const struct binary *binary)
{
	Elf *elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);

	for (size_t i = 0; i < binary->section_count; i++)
		if (!prepare(binary, &binary->sections[i], elf))
			return NULL;
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (!dwarf)
		return NULL;
	struct dwarf_file *file = g_new(struct dwarf_file, 1);

	*file = (struct dwarf_file){ binary, dwarf, line_tables_of(binary, elf),
				     index_code_sections(binary) };
	return file;
}

bool dwarf_file_is_live(const struct dwarf_file *file, uint64_t start, uint64_t end)
{
	return start < end && range_index_next(file->code_sections, start, NULL);
}

const char *die_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

const char *die_linkage_name(Dwarf_Die *die)
{
	return die_string(die, DW_AT_linkage_name) ?: die_string(die, DW_AT_MIPS_linkage_name);
}
