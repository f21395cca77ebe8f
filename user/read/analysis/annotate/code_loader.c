#include "read/analysis/annotate/code_loader.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "disassembly/instruction_set.h"
#include "profile/code_copy.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel.h"

#define LIBRARY_LINES_WAIT_NS (30 * NS_PER_SECOND)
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

/* The vmlinux with this build id, or NULL. *@base is where its _stext is, which a profile counts from. */
static struct binary *kernel_image_find(struct debug_search *search, const struct profile *profile,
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

/* If the running kernel has this build id, adds @functions' code from /proc/kcore, and their callees. */
static void kernel_copy_from_memory(struct profile *profile, const char *build_id, const GArray *functions)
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

static void copy_all(struct locator *locator, bool wants_lines, struct binary *binary, uint64_t base,
		     const GArray *functions)
{
	for (size_t i = 0; i < functions->len; i++) {
		profile_id id = g_array_index(functions, profile_id, i);
		const struct profile_function *function = profile_function(locator->profile, id);
		struct code_copy copy = { id, binary, base + function->start, function->size, 0 };
		profile_id piece = code_copy_add(locator->profile, copy);

		if (piece && wants_lines)
			code_copy_survey(locator, copy, *profile_code(locator->profile, piece));
	}
	if (wants_lines)
		symbolizer_finish(locator->symbolizer, monotonic_ns() + LIBRARY_LINES_WAIT_NS, NULL, NULL);
	symbolizer_forget(locator->symbolizer, binary);
}

static profile_id rebase(struct profile *profile, profile_id id, profile_id kernel, uint64_t base)
{
	struct profile_function function = *profile_function(profile, id);

	function.library = kernel;
	function.start -= base;
	return profile_add_function(profile, &function);
}

/* The symbolizer treats a vmlinux as an ordinary library, so its rows are copied to the kernel's library. */
static void copy_from_image(struct locator *locator, bool wants_lines, struct binary *image, uint64_t base,
			    profile_id kernel, const GArray *functions)
{
	struct profile *profile = locator->profile;
	profile_id function = profile_function_end(profile), location = profile_location_end(profile);

	copy_all(locator, wants_lines, image, base, functions);
	for (profile_id end = profile_function_end(profile); function < end; function++)
		rebase(profile, function, kernel, base);
	for (profile_id end = profile_location_end(profile); location < end; location++) {
		struct profile_location row = *profile_location(profile, location);

		row.function = rebase(profile, row.function, kernel, base);
		profile_add_location(profile, &row);
	}
}

static void load_library(struct locator *locator, bool wants_lines, profile_id id, const GArray *functions)
{
	struct profile *profile = locator->profile;
	struct debug_search *search = symbolizer_debug_search(locator->symbolizer);
	struct profile_library library = *profile_library(profile, id);
	const char *build_id = profile_string(profile, library.build_id);
	const char *path = profile_string(profile, library.path);
	g_autoptr(Binary) binary = NULL;
	uint64_t base = 0;

	if (library.kind == CODE_NATIVE) {
		binary = debug_search_find_build(search, build_id, path, ".text");
		if (binary)
			copy_all(locator, wants_lines, binary, 0, functions);
	} else if (library.kind == CODE_KERNEL) {
		binary = kernel_image_find(search, profile, build_id, &base);
		if (binary)
			copy_from_image(locator, wants_lines, binary, base, id, functions);
		else
			kernel_copy_from_memory(profile, build_id, functions);
	}
}

void load_code(struct code_loader loader, const GArray *functions)
{
	g_autoptr(Symbolizer) symbolizer = symbolizer_create(loader.io);
	g_autoptr(Locator) locator = locator_create(symbolizer, loader.profile, 0);
	g_autoptr(GPtrArray) by_library = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (size_t i = 0; loader.debug_directories && i < loader.debug_directories->len; i++)
		debug_search_add_directory(symbolizer_debug_search(symbolizer),
					   loader.debug_directories->pdata[i]);
	while (by_library->len < profile_library_end(loader.profile))
		g_ptr_array_add(by_library, g_array_new(FALSE, FALSE, sizeof(profile_id)));
	for (size_t i = 0; i < functions->len; i++) {
		profile_id id = g_array_index(functions, profile_id, i);
		const struct profile_function *function = profile_function(loader.profile, id);
		const struct profile_library *library = profile_library(loader.profile, function->library);

		/* The code that a kernel generates is in no image, and has no start. */
		if (library->kind == CODE_KERNEL && !function->start)
			continue;
		if (library->build_id && !library->problem && function->size &&
		    function->size <= PROFILE_MAX_CODE)
			g_array_append_val(by_library->pdata[function->library], id);
	}
	for (profile_id library = 1; library < by_library->len; library++)
		if (((GArray *)by_library->pdata[library])->len)
			load_library(locator, loader.wants_lines, library, by_library->pdata[library]);
}

uint64_t library_built_ns(struct io_context *io, const struct profile *profile, profile_id library)
{
	const struct profile_library *row = profile_library(profile, library);
	const char *path = profile_string(profile, row->path);
	g_autoptr(DebugSearch) search = debug_search_create(io);
	g_autoptr(Binary) binary =
		debug_search_find_build(search, profile_string(profile, row->build_id), path, ".text");

	return binary && g_str_equal(binary->path, path) ? binary->modified_ns : UINT64_MAX;
}
