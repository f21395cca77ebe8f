#include "symbols/plt.h"

#include "symbols/section.h"

#define MAX_RELOCATIONS (4 << 20)
#define MAX_SLOTS (1 << 18)
#define RELOCATIONS_A_READ 2048

#define X86_ENDBR 0x1e0ff3 /* the first three bytes of both endbr64 and endbr32 */
#define X86_BND 0xf2
#define X86_PUSH 0x68
#define X86_JUMP_SLOT 0x25ff
#define X86_JUMP_EBX_SLOT 0xa3ff
#define X86_NOP 0x90

#define ARM64_BTI 0xd503245f
#define ARM64_NOP 0xd503201f
#define ARM64_BR_X17 0xd61f0220
#define ARM64_LONGEST_STUB 24

static const char *const STUB_SECTIONS[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
/* In the order of their use: the last is large, and only .plt.got needs it. */
static const char *const RELOCATION_SECTIONS[] = { ".rela.plt", ".rel.plt", ".rela.iplt", ".rela.dyn",
						   ".rel.dyn" };

struct relocation {
	uint64_t slot;
	uint64_t addend;
	uint32_t symbol;
	uint32_t type;
};

struct plt {
	struct binary_section stubs[G_N_ELEMENTS(STUB_SECTIONS)]; /* only their addresses and sizes */
	GHashTable *relocations;                                  /* by slot */
	size_t sections_read;
};

struct plt *plt_create(const struct binary *binary)
{
	struct plt *plt = g_new0(struct plt, 1);

	for (size_t i = 0; i < G_N_ELEMENTS(STUB_SECTIONS); i++) {
		const struct binary_section *section = binary_section(binary, STUB_SECTIONS[i]);

		if (section)
			plt->stubs[i] =
				(struct binary_section){ .address = section->address, .size = section->size };
	}
	plt->relocations = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	return plt;
}

void plt_destroy(struct plt *plt)
{
	g_hash_table_unref(plt->relocations);
	g_free(plt);
}

static size_t relocation_size(const struct binary *binary, const struct binary_section *header)
{
	return binary_word_size(binary) * (header->type == SHT_RELA ? 3 : 2);
}

static struct relocation parse_relocation(const struct binary *binary, struct cursor bytes)
{
	size_t word = binary_word_size(binary);
	uint64_t slot = cursor_uint(&bytes, word);
	uint64_t info = cursor_uint(&bytes, word);

	return (struct relocation){
		.slot = slot,
		.addend = cursor_uint(&bytes, word),
		.symbol = binary->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info),
		.type = binary->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info),
	};
}

static bool fills_a_slot(const struct binary *binary, uint32_t type)
{
	if (binary->machine == EM_X86_64)
		return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_IRELATIVE;
	if (binary->machine == EM_386)
		return type == R_386_JMP_SLOT || type == R_386_GLOB_DAT || type == R_386_IRELATIVE;
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_IRELATIVE;
}

static void read_relocations(struct plt *plt, const struct binary *binary,
			     const struct binary_section *header)
{
	size_t size = relocation_size(binary, header);
	g_autofree uint8_t *buffer = g_malloc(RELOCATIONS_A_READ * size);
	struct cursor bytes = cursor_over(buffer, 0);
	struct section section;

	section_init(&section, binary, header);
	for (size_t i = 0; i < MAX_RELOCATIONS && g_hash_table_size(plt->relocations) < MAX_SLOTS; i++) {
		if (!cursor_left(&bytes))
			bytes = section_read(&section, binary, i * size, buffer, RELOCATIONS_A_READ * size);
		struct relocation relocation = parse_relocation(binary, cursor_take(&bytes, size));

		if (bytes.failed)
			break;
		if (fills_a_slot(binary, relocation.type))
			g_hash_table_add(plt->relocations, g_memdup2(&relocation, sizeof(relocation)));
	}
	section_deinit(&section);
}

static const struct relocation *relocation_of(struct plt *plt, const struct binary *binary, uint64_t slot)
{
	while (!g_hash_table_contains(plt->relocations, &slot) &&
	       plt->sections_read < G_N_ELEMENTS(RELOCATION_SECTIONS)) {
		const struct binary_section *header =
			binary_section(binary, RELOCATION_SECTIONS[plt->sections_read++]);

		if (header)
			read_relocations(plt, binary, header);
	}
	return g_hash_table_lookup(plt->relocations, &slot);
}

/* A stub for lazy binding pushes its relocation's index; on i386, its offset. */
static uint64_t x86_pushed_slot(const struct binary *binary, uint64_t pushed)
{
	const struct binary_section *header =
		binary_section(binary, ".rela.plt") ?: binary_section(binary, ".rel.plt");
	uint8_t buffer[sizeof(Elf64_Rela)];
	struct section section;

	if (!header || (header->flags & SHF_COMPRESSED))
		return 0;
	size_t size = relocation_size(binary, header);
	uint64_t offset = binary->machine == EM_386 ? pushed : pushed * size;

	section_init(&section, binary, header);
	return parse_relocation(binary, section_read(&section, binary, offset, buffer, size)).slot;
}

/* These return the GOT slot that the stub at an address jumps through, or 0. The stubs start at @first. */
static uint64_t x86_slot(const struct binary *binary, uint64_t first, uint64_t address, struct plt_stub *stub)
{
	uint8_t code[16] = { 0 };

	/* A short stub is a jump and padding. The second half of a long one never looks like that. */
	stub->size = 8;
	stub->start = address - (address - first) % 8;
	binary_read(binary, stub->start, code, 8);
	if ((code[0] != 0xff && code[0] != X86_BND) || code[7] != X86_NOP) {
		stub->size = 16;
		stub->start = address - (address - first) % 16;
		binary_read(binary, stub->start, code, 16);
	}
	struct cursor bytes = cursor_over(code, stub->size);
	struct cursor ahead = bytes;

	if (cursor_uint(&ahead, 3) == X86_ENDBR)
		cursor_bytes(&bytes, 4);
	if (*bytes.at == X86_BND)
		cursor_bytes(&bytes, 1);
	if (*bytes.at == X86_PUSH)
		return x86_pushed_slot(binary, cursor_uint(&bytes, 5) >> 8);
	uint64_t opcode = cursor_uint(&bytes, 2);
	int64_t operand = cursor_int(&bytes, 4);

	if (opcode == X86_JUMP_SLOT)
		return binary->machine == EM_386 ? (uint32_t)operand
						 : stub->start + (bytes.at - code) + operand;
	const struct binary_section *got =
		binary_section(binary, ".got.plt") ?: binary_section(binary, ".got");

	return opcode == X86_JUMP_EBX_SLOT && got ? got->address + operand : 0;
}

static uint32_t arm64_instruction(const struct binary *binary, uint64_t address)
{
	uint32_t instruction = 0;

	binary_read(binary, address, &instruction, sizeof(instruction));
	return instruction;
}

static bool is_adrp_x16(uint32_t instruction)
{
	return (instruction & 0x9f00001f) == 0x90000010;
}

/* [bti c]; adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; [autia1716]; br x17; [nop]... */
static uint64_t arm64_slot(const struct binary *binary, uint64_t address, struct plt_stub *stub)
{
	uint64_t adrp = (address & ~UINT64_C(3)) + (arm64_instruction(binary, address) == ARM64_BTI ? 4 : 0);

	for (int i = 0; i < ARM64_LONGEST_STUB / 4 - 1 && !is_adrp_x16(arm64_instruction(binary, adrp)); i++)
		adrp -= 4;
	uint32_t page = arm64_instruction(binary, adrp);
	uint32_t load = arm64_instruction(binary, adrp + 4);
	uint64_t end = adrp + (arm64_instruction(binary, adrp + 12) == ARM64_BR_X17 ? 16 : 20);

	stub->start = adrp - (arm64_instruction(binary, adrp - 4) == ARM64_BTI ? 4 : 0);
	while (end - stub->start < ARM64_LONGEST_STUB && arm64_instruction(binary, end) == ARM64_NOP)
		end += 4;
	stub->size = end - stub->start;
	if (!is_adrp_x16(page) || (load & 0xffc003ff) != 0xf9400211 || address >= end)
		return 0;
	uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);

	return (adrp & ~UINT64_C(0xfff)) + ((int64_t)(pages << 43) >> 31) +
	       (uint64_t)(load >> 10 & 0xfff) * 8;
}

static uint64_t find_slot(const struct plt *plt, const struct binary *binary, uint64_t address,
			  struct plt_stub *stub)
{
	for (size_t i = 0; i < G_N_ELEMENTS(plt->stubs); i++) {
		if (address - plt->stubs[i].address >= plt->stubs[i].size)
			continue;
		if (binary->machine == EM_X86_64 || binary->machine == EM_386)
			return x86_slot(binary, plt->stubs[i].address, address, stub);
		if (binary->machine == EM_AARCH64)
			return arm64_slot(binary, address, stub);
	}
	return 0;
}

bool plt_find_slot(struct plt *plt, const struct binary *binary, uint64_t slot, struct plt_stub *stub)
{
	const struct relocation *relocation = slot ? relocation_of(plt, binary, slot) : NULL;

	if (!relocation)
		return false;
	stub->symbol = relocation->symbol;
	stub->resolver = relocation->addend;
	/* i386 keeps an addend in the slot itself. */
	if (!stub->symbol && binary->machine == EM_386)
		binary_read(binary, slot, &stub->resolver, 4);
	return true;
}

bool plt_find(struct plt *plt, const struct binary *binary, uint64_t address, struct plt_stub *stub)
{
	return plt_find_slot(plt, binary, find_slot(plt, binary, address, stub), stub);
}
