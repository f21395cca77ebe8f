#include "fuzz/support/image.h"

#include <unistd.h>

#include "arch/arch.h"

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[3];
	/* The first is none, and the second is that of the names. */
	Elf64_Shdr sections[IMAGE_MAX_SECTIONS + 2];
	char names[256];
};

static void add_segment(struct headers *headers, uint32_t type, uint64_t address, uint64_t size)
{
	headers->segments[headers->file.e_phnum++] = (Elf64_Phdr){
		type, PF_R | PF_X, address - IMAGE_BASE, address, address, size, size, 1,
	};
}

static void add_section(struct headers *headers, int fd, const struct image_section *section,
			uint64_t address)
{
	size_t size = MIN(cursor_left(&section->bytes), IMAGE_SECTION_BYTES);
	Elf64_Shdr *names = &headers->sections[1];

	g_assert_cmpint(pwrite(fd, section->bytes.at, size, address - IMAGE_BASE), ==, size);
	headers->sections[headers->file.e_shnum++] = (Elf64_Shdr){
		.sh_name = names->sh_size,
		.sh_type = SHT_PROGBITS,
		.sh_flags = section->flags,
		.sh_addr = address,
		.sh_offset = address - IMAGE_BASE,
		.sh_size = size,
	};
	names->sh_size += 1 + g_strlcpy(headers->names + names->sh_size, section->name,
					sizeof(headers->names) - names->sh_size);
	if (g_str_equal(section->name, ".eh_frame_hdr"))
		add_segment(headers, PT_GNU_EH_FRAME, address, size);
	if (g_str_equal(section->name, ".dynamic"))
		add_segment(headers, PT_DYNAMIC, address, size);
}

struct binary *image_create(const struct image_section *sections, size_t count, uint64_t entry)
{
	int fd = memory_file(cursor_over("", 0));
	struct headers headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_EXEC,
			  .e_machine = arch_elf_machine,
			  .e_version = EV_CURRENT,
			  .e_entry = entry,
			  .e_phoff = offsetof(struct headers, segments),
			  .e_shoff = offsetof(struct headers, sections),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = 2,
			  .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct headers, names),
				 .sh_size = 1 },
	};

	g_assert(count <= IMAGE_MAX_SECTIONS);
	add_segment(&headers, PT_LOAD, IMAGE_BASE, IMAGE_BYTES);
	for (size_t i = 0; i < count; i++)
		if (cursor_left(&sections[i].bytes))
			add_section(&headers, fd, &sections[i], IMAGE_ADDRESS(i));
	append_to(fd, cursor_over(&headers, sizeof(headers)));
	g_assert_cmpint(ftruncate(fd, IMAGE_BYTES), ==, 0);

	struct binary *binary = binary_create(NULL, fd, -1, "/image");

	g_assert(!binary->problem);
	return binary;
}

/* The hash table has one bucket. */
void image_put_exports(GByteArray *section, uint64_t address, const struct image_symbol *symbols,
		       size_t count)
{
	uint64_t table = address + 4 * sizeof(Elf64_Dyn), hash = table + (count + 1) * sizeof(Elf64_Sym);
	const Elf64_Dyn tags[4] = { { DT_SYMTAB, { table } },
				    { DT_HASH, { hash } },
				    { DT_STRTAB, { hash + 4 * (count + 4) } } };
	g_autoptr(GByteArray) names = g_byte_array_new();

	g_byte_array_append(section, (const uint8_t *)tags, sizeof(tags));
	g_byte_array_append(section, (const uint8_t *)&(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
	for (size_t i = 0; i < count; i++) {
		Elf64_Sym symbol = { names->len, 0, 0, 1, symbols[i].address, symbols[i].size };

		g_byte_array_append(section, (const uint8_t *)&symbol, sizeof(symbol));
		seed_string(names, symbols[i].name);
	}
	seed_uint(section, 1, 4);
	seed_uint(section, count + 1, 4);
	seed_uint(section, count, 4);
	for (size_t i = 0; i <= count; i++)
		seed_uint(section, i ? i - 1 : 0, 4);
	g_byte_array_append(section, names->data, names->len);
}
