/* Damaged files may lose their own names, and nothing else. The damage is random, from fixed seeds. */
#include "unit/support/names_rig.h"

#include <sys/mman.h>

#define LOOKUPS 40

struct victim {
	const char *path;
	const char *unstripped;
	const char *symbol;          /* some lookups are sure to be in it */
	const char *const *sections; /* to damage; "" stands for the ELF headers */
	unsigned int rounds;
};

/* Small numbers and all-ones reach further into a parser than noise does. Headers come first in a section. */
static void damage(uint8_t *bytes, size_t size, GRand *random)
{
	for (int count = 1 << g_rand_int_range(random, 0, 8); count > 0; count--) {
		size_t at =
			g_rand_int_range(random, 0, g_rand_int_range(random, 0, 16) ? size : MIN(size, 128));
		uint8_t choices[] = { 0, 1, 0xff, 0x80, bytes[at] + 1, g_rand_int(random) };
		size_t length = g_rand_boolean(random) ? 1 : MIN(4, size - at);

		memset(bytes + at, choices[g_rand_int_range(random, 0, sizeof(choices))], length);
	}
}

static struct binary *damaged_copy(const struct binary *original, const char *name, GRand *random)
{
	g_autofree uint8_t *bytes = g_malloc(original->file_size);
	const struct binary_section *section = binary_section(original, name);
	int fd = memfd_create("damaged", MFD_CLOEXEC);

	assert_int_equal(pread(original->fd, bytes, original->file_size, 0), original->file_size);
	if (*name) {
		assert_non_null(section);
		damage(bytes + section->offset, section->size, random);
	} else {
		const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;

		damage(bytes + header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), random);
		if (g_rand_int_range(random, 0, 8) == 0)
			damage(bytes, 1024, random);
	}
	assert_int_equal(write(fd, bytes, original->file_size), original->file_size);
	return binary_create(NULL, fd, -1, keep_string(g_canonicalize_filename("damaged", NULL)));
}

/* Returns whether the symbol's own answer is not what it was. */
static bool look_around(struct rig *rig, const struct binary *original, struct binary *copy, uint64_t address,
			const char *expected, GRand *random)
{
	const struct binary_segment *code = binary_segment_at(original, address);
	profile_id location = locate_in_file(rig->locator, copy, address - code->address + code->offset);

	for (int i = 0; i < LOOKUPS; i++)
		assert_int_not_equal(locate_in_file(rig->locator, copy,
						    code->offset + g_rand_int_range(random, 0, code->size)),
				     0);
	symbolizer_forget(rig->symbolizer, copy);
	rig_finish(rig);
	return !g_str_equal(chain_at(rig->profile, location), expected);
}

static void survive(const struct victim *victim)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) original = open_binary(victim->path);
	g_autoptr(Binary) bystander = open_binary("full2");
	uint64_t address = symbol_address(victim->unstripped, victim->symbol);
	profile_id sound = rig_locate(rig, original, address);
	unsigned int changed = 0;

	rig_finish(rig);
	for (unsigned int seed = 0; seed < victim->rounds; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		const char *section = victim->sections[seed % g_strv_length((char **)victim->sections)];
		g_autoptr(Binary) copy = damaged_copy(original, section, random);

		changed += look_around(rig, original, copy, address, chain_at(rig->profile, sound), random);
	}
	/* Or the damage never reached what is read. */
	assert_int_not_equal(changed, 0);
	profile_id location = rig_locate(rig, bystander, symbol_address("full2", "mark"));

	rig_finish(rig);
	assert_string_equal(chain_at(rig->profile, location), WHOLE_CHAIN);
}

static void damaged_elf(void **state G_GNUC_UNUSED)
{
	shell("cc -O1 \"$SRC/inlined.c\" -o plain; xz -k debug1; objcopy --add-gnu-debuglink=debug2 "
	      "--add-section .gnu_debugdata=debug1.xz plain extras");
	survive(&(struct victim){ "extras", "plain", "mark",
				  (const char *[]){ "", "", "", ".symtab", ".strtab", ".dynsym", ".dynstr",
						    ".dynamic", ".rela.dyn", ".plt", ".eh_frame",
						    ".eh_frame_hdr", ".gnu_debuglink", ".gnu_debugdata",
						    NULL },
				  1400 });
}

static void damaged_dwarf(void **state G_GNUC_UNUSED)
{
	shell("objcopy --compress-debug-sections=zstd full1 packed");
	survive(&(struct victim){
		"full1", "full1", "mark",
		(const char *[]){ "", ".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", NULL },
		400 });
	survive(&(struct victim){ "packed", "full1", "mark", (const char *[]){ ".debug_info", NULL }, 30 });
}

static void damaged_go_tables(void **state G_GNUC_UNUSED)
{
	shell("GOCACHE=\"${GOCACHE:-$PWD/cache}\" CGO_ENABLED=0 go build -ldflags=-w -o go "
	      "\"$SRC/program.go\"");
	survive(&(struct victim){
		"go", "go", "main.hot",
		(const char *[]){ ".gopclntab", ".gopclntab", ".gopclntab", ".noptrdata", "", NULL }, 400 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_elf),
		cmocka_unit_test(damaged_dwarf),
		cmocka_unit_test(damaged_go_tables),
	};

	return cmocka_run_group_tests(tests, scratch_enter_with_builds, scratch_leave);
}
