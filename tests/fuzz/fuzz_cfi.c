/*
 * Unwinds a stack through frame sections, their expressions, and code that has neither. The input is a byte
 * of flags, then a part for each section and one for the leaves, and then the stack.
 */
#include <dwarf.h>

#include "collect/unwind/cfi_row.h"
#include "collect/unwind/file_rules.h"
#include "fuzz/support/made_stack.h"

enum {
	TEXT,
	EH_FRAME,
	EH_FRAME_HDR,
	DEBUG_FRAME,
	SECTION_COUNT
};

enum flags {
	FRAMES_MASK = 3, /* enum generated_frames */
	IS_ENGINE = 4,
	IS_LIBRARY = 8,
	IS_COMPRESSED = 16,
};

/* Each of the seeds' functions has this much room. The first is the entry point. */
#define FUNCTION_BYTES 32

/* The kernel follows the rule, and user space the row. They must never give different callers. */
static void compare_rules_with_rows(const struct binary *binary, const struct sample *sample,
				    struct cursor leaves)
{
	g_autoptr(FileRules) rules = file_rules_create(binary);
	struct stack_memory stack = { .copy = sample_copy(sample) };

	for (int i = 0; i < 8 && cursor_left(&leaves); i++) {
		struct registers by_rule = stack.copy->registers, by_row = by_rule;
		uint64_t ip = by_rule.ip = by_row.ip = made_word_take(&leaves), end;
		struct cfi_table row;

		if (!file_rules_seek(rules, ip - IMAGE_BASE, &row))
			continue;

		struct unwind_rule rule = cfi_row_compile(&row, ip, &end);

		g_assert_cmpuint(end, >, ip);
		if (unwind_step(&rule, &by_rule, &stack) != STEP_TAKEN ||
		    cfi_row_step(&row, &by_row, &stack) != STEP_TAKEN)
			continue;
		g_assert_cmphex(by_rule.ip, ==, by_row.ip);
		for (int reg = 0; reg < REGISTER_COUNT; reg++)
			if (by_rule.valid & by_row.valid & REGISTER_BIT(reg))
				g_assert_cmphex(by_rule.value[reg], ==, by_row.value[reg]);
	}
}

bool fuzz_one(struct cursor input)
{
	struct image_section sections[] = { { .name = ".text" },
					    { .name = ".eh_frame" },
					    { .name = ".eh_frame_hdr" },
					    { .name = ".debug_frame" } };
	unsigned int flags = cursor_uint(&input, 1);

	for (size_t i = 0; i < SECTION_COUNT; i++)
		sections[i].bytes = part_take(&input);
	sections[DEBUG_FRAME].flags = flags & IS_COMPRESSED ? SHF_COMPRESSED : 0;

	struct cursor leaves = part_take(&input);
	g_autofree struct sample *sample = made_stack_take(input);
	g_autoptr(MadeProcess) made =
		made_process_create(image_create(sections, SECTION_COUNT, IMAGE_ADDRESS(TEXT)),
				    sections[TEXT].bytes, cursor_over("", 0));

	made->file.binary->is_program = !(flags & IS_LIBRARY);
	made->process.generator.frames = (flags & FRAMES_MASK) % (FRAMES_OPAQUE + 1);
	made->process.generator.builtins_file = flags & IS_ENGINE ? made->file.id : 0;
	compare_rules_with_rows(made->file.binary, sample, leaves);
	return made_stack_unwind(made, sample, leaves, false) > 2;
}

struct bytes {
	const uint8_t *at;
	size_t size;
};

#define BYTES(...)                                                                                           \
	{                                                                                                    \
		(const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })                   \
	}
#define CODE(text)                                                                                           \
	{                                                                                                    \
		(const uint8_t *)(text), sizeof(text) - 1                                                    \
	}
#define BY_SP (DW_OP_breg0 + REGISTER_SP)
#define BY_FP (DW_OP_breg0 + REGISTER_FP)

/* The code is x86-64's. Elsewhere it is noise, from which the fuzzer has to start. */
static const struct function {
	struct bytes code;
	struct bytes cfi;
} functions[] = {
	/* An entry stub: xor ebp; mov rsp, rdi; call; hlt */
	{ CODE("\x31\xed\x48\x89\xe7\xe8\x16\x00\x00\x00\xf4"), { 0 } },
	/* A frame pointer: push; mov; call; pop; ret */
	{ CODE("\x55\x48\x89\xe5\xe8\x17\x00\x00\x00\x5d\xc3"),
	  BYTES(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | REGISTER_FP, 2,
		DW_CFA_advance_loc1, 3, DW_CFA_remember_state, DW_CFA_def_cfa_register, REGISTER_FP,
		DW_CFA_advance_loc2, 6, 0, DW_CFA_restore_state, DW_CFA_restore | REGISTER_FP) },
	/* A PLT */
	{ CODE("\xff\x25\x00\x00\x00\x00\x68\x00\x00\x00\x00\xe9\xd0\xff\xff\xff"),
	  BYTES(DW_CFA_def_cfa_expression, 11, BY_SP, 8, DW_OP_breg0 + 16, 0, DW_OP_lit15, DW_OP_and,
		DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus) },
	/* A realigned stack: lea; and; leave; ret */
	{ CODE("\x4c\x8d\x54\x24\x08\x48\x83\xe4\xe0\xc9\xc3"),
	  BYTES(DW_CFA_def_cfa_expression, 5, BY_FP, 0, DW_OP_deref, DW_OP_plus_uconst, 8, DW_CFA_expression,
		REGISTER_FP, 2, BY_FP, 0) },
	/* What no rule can hold: sub; test; jz; add; ret */
	{ CODE("\x48\x83\xec\x18\x85\xc0\x74\x00\x48\x83\xc4\x18\xc3"),
	  BYTES(DW_CFA_val_expression, REGISTER_BASE, 14, DW_OP_dup, DW_OP_const1u, 3, DW_OP_div, DW_OP_bra,
		1, 0, DW_OP_nop, DW_OP_lit2, DW_OP_over, DW_OP_rot, DW_OP_mod, DW_OP_swap, DW_OP_minus,
		DW_CFA_register, 0, 1, DW_CFA_val_offset, REGISTER_SP, 0, DW_CFA_def_cfa_sf, REGISTER_SP,
		0x7f) },
	/* The other operations: ret */
	{ CODE("\xc3"),
	  BYTES(DW_CFA_val_expression, REGISTER_BASE, 30, DW_OP_const2s, 1, 2, DW_OP_mul, DW_OP_constu, 3,
		DW_OP_shr, DW_OP_consts, 0x7f, DW_OP_shra, DW_OP_abs, DW_OP_neg, DW_OP_not, DW_OP_pick, 0,
		DW_OP_xor, DW_OP_bregx, REGISTER_SP, 0, DW_OP_deref_size, 2, DW_OP_or, DW_OP_dup, DW_OP_lt,
		DW_OP_dup, DW_OP_drop, DW_OP_skip, 0, 0, DW_OP_nop, DW_CFA_val_offset, REGISTER_SP, 0) },
	/* A signal trampoline */
	{ CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), { 0 } },
	/* Assembly without CFI: push; syscall; call *rax; pop; jz; jmp *rax; ret */
	{ CODE("\x53\x0f\x05\xff\xd0\x5b\x74\x02\xff\xe0\xc3"), { 0 } },
	/* It never returns: push; mov; sub; jmp to itself */
	{ CODE("\x55\x48\x89\xe5\x48\x83\xec\x10\xeb\xfe"), { 0 } },
};

static void put_entry(GByteArray *section, uint32_t id, GByteArray *body)
{
	seed_uint(section, body->len + 4, 4);
	seed_uint(section, id, 4);
	g_byte_array_append(section, body->data, body->len);
	g_byte_array_set_size(body, 0);
}

static void put_cie(GByteArray *section, bool is_debug)
{
	static const uint8_t start[] = { DW_CFA_def_cfa, REGISTER_SP, 8, DW_CFA_offset | REGISTER_COUNT, 1 };
	g_autoptr(GByteArray) body = g_byte_array_new();

	seed_uint(body, is_debug ? 4 : 1, 1);
	seed_string(body, is_debug ? "" : "zPLR");
	if (is_debug)
		seed_uint(body, 8, 2);
	seed_text(body, "\x01\x78");
	seed_uint(body, REGISTER_COUNT, 1);
	if (!is_debug)
		seed_text(body, "\x05\x02PP\x1b\x1b");
	g_byte_array_append(body, start, sizeof(start));
	put_entry(section, is_debug ? UINT32_MAX : 0, body);
}

static void put_frames(GByteArray *section, GByteArray *index, bool is_debug)
{
	g_autoptr(GByteArray) body = g_byte_array_new();

	put_cie(section, is_debug);
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
		uint64_t start = IMAGE_ADDRESS(TEXT) + i * FUNCTION_BYTES;
		uint64_t entry = IMAGE_ADDRESS(EH_FRAME) + section->len;

		if (!functions[i].cfi.size)
			continue;
		seed_uint(index, start - IMAGE_ADDRESS(EH_FRAME_HDR), 4);
		seed_uint(index, entry - IMAGE_ADDRESS(EH_FRAME_HDR), 4);
		seed_uint(body, is_debug ? start : start - (entry + 8), is_debug ? 8 : 4);
		/* In .eh_frame, the last byte is the size of its augmentation. */
		seed_uint(body, functions[i].code.size, is_debug ? 8 : 5);
		g_byte_array_append(body, functions[i].cfi.at, functions[i].cfi.size);
		put_entry(section, is_debug ? 0 : section->len + 4, body);
	}
}

static void add_seed(GPtrArray *seeds, unsigned int flags, int section, uint16_t leaves_in)
{
	/* The returns from the second function and from the first, with a frame record between. */
	static const uint16_t stack[] = {
		WORD_IN_TEXT + FUNCTION_BYTES + 9, 0, WORD_IN_TEXT + 10, 16, 24, 32
	};
	g_autoptr(GByteArray) frames = g_byte_array_new();
	g_autoptr(GByteArray) index = g_byte_array_new();
	uint8_t text[G_N_ELEMENTS(functions)][FUNCTION_BYTES] = { 0 };
	uint16_t leaves[G_N_ELEMENTS(functions)][2];
	GByteArray *seed = seed_new(seeds);

	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
		memcpy(text[i], functions[i].code.at, functions[i].code.size);
		leaves[i][0] = leaves_in + i * FUNCTION_BYTES;
		leaves[i][1] = leaves[i][0] + 4;
	}
	seed_text(index, "\x01\x1b\x03\x3b");
	seed_uint(index, 0, 8);
	put_frames(frames, index, section == DEBUG_FRAME);
	index->data[8] = (index->len - 12) / 8;
	seed_uint(seed, flags, 1);
	seed_part(seed, text, sizeof(text));
	seed_part(seed, frames->data, section == EH_FRAME || section == EH_FRAME_HDR ? frames->len : 0);
	seed_part(seed, index->data, section == EH_FRAME_HDR ? index->len : 0);
	seed_part(seed, frames->data, section == DEBUG_FRAME ? frames->len : 0);
	seed_part(seed, leaves, sizeof(leaves));
	made_stack_put(seed, WORD_IN_STACK + 16, stack, G_N_ELEMENTS(stack));
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, 0, EH_FRAME, WORD_IN_TEXT);
	add_seed(seeds, IS_LIBRARY, EH_FRAME_HDR, WORD_IN_TEXT);
	add_seed(seeds, 0, DEBUG_FRAME, WORD_IN_TEXT);
#ifdef __x86_64__
	add_seed(seeds, FRAMES_UNKNOWN, TEXT, WORD_IN_TEXT);
	add_seed(seeds, FRAMES_KEEP_POINTER | IS_ENGINE, TEXT, WORD_IN_GENERATED);
#endif
}
