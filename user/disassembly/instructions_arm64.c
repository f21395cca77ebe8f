/*
 * arm64, spelled by Capstone. That library is over 6 MB, so it is loaded only when text is wanted. Recording
 * needs just sizes and branches, which a few masks give.
 */
#include <capstone/capstone.h>
#include <dlfcn.h>

#include "base/cursor.h"
#include "base/error.h"
#include "disassembly/instruction_set.h"

#define WORD_BYTES 4
#define CAPSTONE "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)

static const struct branch {
	uint32_t mask;
	uint32_t value;
	enum control_flow flow;
	/* The field that holds the distance in words, if there is one. */
	uint8_t shift;
	uint8_t width;
} branches[] = {
	{ 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 }, /* b */
	{ 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 }, /* bl */
	{ 0xff000000, 0x54000000, FLOW_JUMP, 5, 19 }, /* b.cond */
	{ 0x7e000000, 0x34000000, FLOW_JUMP, 5, 19 }, /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_JUMP, 5, 14 }, /* tbz, tbnz */
	{ 0xfeff0000, 0xd61f0000, FLOW_JUMP, 0, 0 },  /* br, also with authentication */
	{ 0xfeff0000, 0xd63f0000, FLOW_CALL, 0, 0 },  /* blr, likewise */
	{ 0xff7f0000, 0xd65f0000, FLOW_END, 0, 0 },   /* ret, likewise */
	{ 0xffe0001f, 0xd4200000, FLOW_END, 0, 0 },   /* brk */
	{ 0xffff0000, 0x00000000, FLOW_END, 0, 0 },   /* udf */
};

/* Capstone 4 is older than these, and most functions of a hardened distribution start with one. */
static const struct {
	uint32_t word;
	const char *mnemonic;
	const char *operand;
} later_additions[] = {
	{ 0xd503233f, "paciasp", "" }, { 0xd503237f, "pacibsp", "" }, { 0xd50323bf, "autiasp", "" },
	{ 0xd50323ff, "autibsp", "" }, { 0xd50320ff, "xpaclri", "" }, { 0xd65f0bff, "retaa", "" },
	{ 0xd65f0fff, "retab", "" },   { 0xd503241f, "bti", "" },     { 0xd503245f, "bti", "c" },
	{ 0xd503249f, "bti", "j" },    { 0xd50324df, "bti", "jc" },
};

static struct {
	csh handle;
	__typeof__(cs_disasm_iter) *decode;
	cs_insn *decoded;
} capstone;

static uint32_t word_at(const uint8_t *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);

	return cursor_uint(&cursor, WORD_BYTES);
}

static struct instruction_shape measure(const uint8_t *bytes, size_t size)
{
	struct instruction_shape shape = { .size = MIN(size, WORD_BYTES) };
	uint32_t word = word_at(bytes, size);

	for (const struct branch *branch = branches; branch < branches + G_N_ELEMENTS(branches); branch++) {
		if ((word & branch->mask) != branch->value)
			continue;
		shape.flow = branch->flow;
		shape.is_direct = branch->width;
		if (branch->width)
			shape.distance = WORD_BYTES *
					 (int64_t)((int32_t)(word >> branch->shift << (32 - branch->width)) >>
						   (32 - branch->width));
	}
	return shape;
}

static bool load(GError **error)
{
	if (capstone.decoded)
		return true;

	void *library = dlopen(CAPSTONE, RTLD_NOW);

	if (!library)
		return fail(error, "arm64 code is decoded by " CAPSTONE
				   ", which is missing. Install libcapstone" G_STRINGIFY(CS_API_MAJOR));

	__typeof__(cs_open) *open_handle = dlsym(library, "cs_open");
	__typeof__(cs_malloc) *allocate = dlsym(library, "cs_malloc");

	capstone.decode = dlsym(library, "cs_disasm_iter");
	if (open_handle && allocate && capstone.decode &&
	    open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle) == CS_ERR_OK)
		capstone.decoded = allocate(capstone.handle);
	return capstone.decoded || fail(error, CAPSTONE " was built without arm64. Install one that has it");
}

/* The top byte, less the bits that some encodings give to an operand. */
static unsigned int opcode_of(uint32_t word)
{
	unsigned int top = word >> 24;

	if ((top & 0x7c) == 0x14)
		return top & 0xfc;
	if ((top & 0x1f) == 0x10)
		return top & 0x9f;
	return (top & 0x7e) == 0x36 ? top & 0x7f : top;
}

/* An address in brackets or a list in braces is one operand. */
static uint8_t count_operands(const char *text)
{
	uint8_t count = *text != 0;

	for (int depth = 0; *text; text++) {
		depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
		count += *text == ',' && !depth;
	}
	return count;
}

static void write_out(struct spelling *spelling, const char *mnemonic, const char *operands)
{
	g_strlcpy(spelling->mnemonic, mnemonic, sizeof(spelling->mnemonic));
	g_strlcpy(spelling->operands, operands, sizeof(spelling->operands));
	spelling->operand_count = count_operands(operands);
}

static void spell(const uint8_t *bytes, size_t size, uint64_t address, struct spelling *spelling)
{
	uint32_t word = word_at(bytes, size);
	bool is_direct = measure(bytes, size).is_direct;

	*spelling = (struct spelling){ .mnemonic = BAD_MNEMONIC };
	if (size < WORD_BYTES)
		return;
	g_snprintf(spelling->opcode, sizeof(spelling->opcode), "%02x", opcode_of(word));
	for (size_t i = 0; i < G_N_ELEMENTS(later_additions); i++) {
		if (word == later_additions[i].word) {
			write_out(spelling, later_additions[i].mnemonic, later_additions[i].operand);
			return;
		}
	}
	if (!capstone.decode(capstone.handle, &bytes, &size, &address, capstone.decoded)) {
		/* It may well be an instruction, of an extension that this Capstone does not know. */
		g_strlcpy(spelling->mnemonic, ".inst", sizeof(spelling->mnemonic));
		g_snprintf(spelling->operands, sizeof(spelling->operands), "0x%08x", word);
		return;
	}
	write_out(spelling, capstone.decoded->mnemonic, capstone.decoded->op_str);
	if (is_direct) {
		char *space = strrchr(spelling->operands, ' ');

		*(space ? space + 1 : spelling->operands) = 0;
	}
}

const struct instruction_set instructions_arm64 = { "arm64", measure, load, spell };
