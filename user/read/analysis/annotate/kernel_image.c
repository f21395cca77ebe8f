#include "read/analysis/annotate/kernel_image.h"

#include <fcntl.h>

#include "base/fd.h"
#include "disassembly/instruction_set.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel.h"

#define KCORE "/proc/kcore"

/* What comes before and after the release in vmlinux's path: on Debian, Fedora, an own build and SUSE. */
static const char *const image_paths[][2] = {
	{ "/usr/lib/debug/boot/vmlinux-", "" },
	{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
	{ "/lib/modules/", "/build/vmlinux" },
	{ "/boot/vmlinux-", "" },
};

static bool find_text_start(const struct binary *image, uint64_t *address)
{
	const struct binary_section *table = binary_section(image, ".symtab");
	g_autoptr(Elf) elf = table ? binary_open_elf(image) : NULL;
	Elf_Scn *section = elf ? elf_getscn(elf, table->index) : NULL;
	Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!symbols || !gelf_getshdr(section, &header))
		return false;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		*address = symbol.st_value;
		if (!g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), "_stext"))
			return true;
	}
	return false;
}

struct binary *kernel_image_find(struct debug_search *search, const struct profile *profile,
				 const char *build_id, uint64_t *base)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);

	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		profile_id release = profile_run(profile, run)->kernel;

		if (!g_hash_table_add(tried, GUINT_TO_POINTER(release)))
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(image_paths); i++) {
			g_autofree char *path = g_strconcat(
				image_paths[i][0], profile_string(profile, release), image_paths[i][1], NULL);
			g_autoptr(Binary) image = debug_search_find_build(search, build_id, path, ".text");

			if (image && find_text_start(image, base))
				return g_steal_pointer(&image);
		}
	}
	return NULL;
}

static void add_callees(struct profile *profile, const struct kallsyms *symbols, struct profile_code piece)
{
	struct profile_function function = *profile_function(profile, piece.function);
	const struct instruction_set *set =
		instruction_set_for(profile_library(profile, function.library)->machine);
	uint64_t base = kallsyms_base(symbols);

	for (uint64_t at = 0; set && at < piece.size;) {
		struct instruction_shape shape = set->measure(piece.bytes + at, piece.size - at);
		uint64_t target = base + function.start + at + shape.distance;
		struct kallsyms_match match;

		if (shape.is_direct && kallsyms_is_kernel_text(symbols, target) &&
		    kallsyms_find(symbols, target, &match))
			profile_add_function(profile, &(struct profile_function){
							      .library = function.library,
							      .name = profile_add_string(profile, match.name),
							      .start = match.start - base,
							      .size = match.end - match.start });
		at += shape.size;
	}
}

/* The size of /proc/kcore changes with the machine's memory, so it cannot be read as a struct binary. */
static bool read_memory(int fd, Elf *core, uint64_t address, void *bytes, size_t size)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(core, i, &segment); i++) {
		uint64_t within = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && within < segment.p_filesz &&
		    size <= segment.p_filesz - within)
			return pread(fd, bytes, size, (off_t)(segment.p_offset + within)) == (ssize_t)size;
	}
	return false;
}

void kernel_copy_from_memory(struct profile *profile, const char *build_id, const GArray *functions)
{
	g_autofree char *running = kernel_build_id();
	auto_fd fd = g_strcmp0(running, build_id) ? -1 : open(KCORE, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || elf_version(EV_CURRENT) == EV_NONE)
		return;

	g_autoptr(Elf) core = elf_begin(fd, ELF_C_READ, NULL);
	struct kallsyms *symbols = kallsyms_read("/proc/kallsyms");

	for (size_t i = 0; core && kallsyms_base(symbols) && i < functions->len; i++) {
		profile_id id = g_array_index(functions, profile_id, i);
		const struct profile_function *function = profile_function(profile, id);
		uint64_t address = kallsyms_base(symbols) + function->start;
		g_autofree uint8_t *bytes = g_malloc(function->size);
		struct profile_code piece = { id, function->size, 0, bytes };

		/* A recording must not be able to name the kernel's data as code. */
		if (kallsyms_is_kernel_text(symbols, address) &&
		    kallsyms_is_kernel_text(symbols, address + piece.size - 1) &&
		    read_memory(fd, core, address, bytes, piece.size)) {
			profile_add_code(profile, &piece);
			add_callees(profile, symbols, piece);
		}
	}
	kallsyms_destroy(symbols);
}
