/* x86-64 and i386, decoded by Zydis and spelled as objdump does. */
#include <Zydis/Zydis.h>

#include "disassembly/instruction_set.h"

/* Zydis keeps Intel's names even in AT&T syntax. */
static const char *const usual_names[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
#define CONDITION(intel, usual)                                                                              \
	[ZYDIS_MNEMONIC_J##intel] = ("j" usual), [ZYDIS_MNEMONIC_SET##intel] = ("set" usual),                \
	[ZYDIS_MNEMONIC_CMOV##intel] = ("cmov" usual)
	CONDITION(Z, "e"),
	CONDITION(NZ, "ne"),
	CONDITION(NB, "ae"),
	CONDITION(NBE, "a"),
	CONDITION(NL, "ge"),
	CONDITION(NLE, "g"),
	[ZYDIS_MNEMONIC_CBW] = "cbtw",
	[ZYDIS_MNEMONIC_CWDE] = "cwtl",
	[ZYDIS_MNEMONIC_CDQE] = "cltq",
	[ZYDIS_MNEMONIC_CWD] = "cwtd",
	[ZYDIS_MNEMONIC_CDQ] = "cltd",
	[ZYDIS_MNEMONIC_CQO] = "cqto",
};

struct decoded {
	ZydisDecodedInstruction is;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static ZydisDecoder decoder_for(bool is_64_bit)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	return decoder;
}

static enum control_flow flow_of(const ZydisDecodedInstruction *is)
{
	switch (is->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is->mnemonic == ZYDIS_MNEMONIC_XABORT ? FLOW_ON : FLOW_JUMP;
	case ZYDIS_CATEGORY_RET:
		return FLOW_END;
	default:
		return is->mnemonic == ZYDIS_MNEMONIC_UD2 || is->mnemonic == ZYDIS_MNEMONIC_HLT ? FLOW_END
												: FLOW_ON;
	}
}

static struct instruction_shape measure(bool is_64_bit, const uint8_t *bytes, size_t size)
{
	ZydisDecoder decoder = decoder_for(is_64_bit);
	ZydisDecodedInstruction is;

	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &is)))
		return (struct instruction_shape){ .size = 1, .flow = FLOW_END };

	struct instruction_shape shape = { .size = is.length,
					   .flow = flow_of(&is),
					   .is_direct = is.raw.imm[0].is_relative };

	shape.uses_slot = (shape.flow == FLOW_CALL || shape.flow == FLOW_JUMP) && !shape.is_direct &&
			  (is.attributes & ZYDIS_ATTRIB_IS_RELATIVE);
	shape.distance = is.length + (shape.uses_slot ? is.raw.disp.value : is.raw.imm[0].value.s);
	return shape;
}

static const char *size_suffix(unsigned int bits)
{
	return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

static bool is_shift_count(const struct decoded *decoded, size_t index)
{
	ZydisInstructionCategory category = decoded->is.meta.category;

	return index && (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE) &&
	       decoded->operands[index].size == 8;
}

/* The x87's integer loads, stores and arithmetic start with "fi". */
static const char *x87_suffix(const struct decoded *decoded)
{
	const char *name = ZydisMnemonicGetString(decoded->is.mnemonic);
	bool is_integer = name[1] == 'i';

	for (size_t i = 0; i < decoded->is.operand_count_visible; i++) {
		unsigned int bits = decoded->operands[i].size;

		if (decoded->operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (is_integer)
			return bits == 16 ? "s" : bits == 32 ? "l" : "ll";
		return bits == 32 ? "s" : bits == 64 ? "l" : bits == 80 && name[1] != 'b' ? "t" : "";
	}
	return "";
}

/* By a tradition of AT&T syntax, subtraction and division into another register than %st swap their names. */
static const char *name_of(const ZydisDecodedInstruction *is)
{
	static const char *const swapped[2][4] = { { "fsub", "fsubr", "fdiv", "fdivr" },
						   { "fsubp", "fsubrp", "fdivp", "fdivrp" } };

	if (is->meta.isa_ext == ZYDIS_ISA_EXT_X87 && (is->opcode == 0xdc || is->opcode == 0xde) &&
	    is->raw.modrm.mod == 3 && is->raw.modrm.reg >= 4)
		return swapped[is->opcode == 0xde][is->raw.modrm.reg - 4];
	return usual_names[is->mnemonic] ?: ZydisMnemonicGetString(is->mnemonic);
}

/* An integer operation on memory has its size in its name, unless a register shows it. */
static const char *suffix_of(const struct decoded *decoded)
{
	const ZydisDecodedInstruction *is = &decoded->is;
	unsigned int bits = 0;

	if (is->meta.category == ZYDIS_CATEGORY_X87_ALU)
		return x87_suffix(decoded);
	if (strstr(ZydisMnemonicGetString(is->mnemonic), "cvtsi2s")) {
		const ZydisDecodedOperand *source = &decoded->operands[is->operand_count_visible - 1];

		return source->type == ZYDIS_OPERAND_TYPE_MEMORY ? size_suffix(source->size) : "";
	}
	if (is->meta.isa_ext != ZYDIS_ISA_EXT_BASE && is->meta.isa_ext != ZYDIS_ISA_EXT_LONGMODE)
		return "";
	if (flow_of(is) != FLOW_ON || is->meta.category == ZYDIS_CATEGORY_SETCC ||
	    is->meta.category == ZYDIS_CATEGORY_PUSH || is->meta.category == ZYDIS_CATEGORY_POP)
		return "";
	for (size_t i = 0; i < is->operand_count_visible; i++) {
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER && !is_shift_count(decoded, i))
			return "";
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
			bits = decoded->operands[i].size;
	}
	return size_suffix(bits);
}

static void append_mnemonic(GString *out, const struct decoded *decoded)
{
	ZydisMnemonic mnemonic = decoded->is.mnemonic;
	const char *name = name_of(&decoded->is);

	if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
	    mnemonic == ZYDIS_MNEMONIC_MOVSXD)
		g_string_append_printf(out, "%.4s%s%s", name, size_suffix(decoded->operands[1].size),
				       size_suffix(decoded->operands[0].size));
	else if (mnemonic == ZYDIS_MNEMONIC_MOV && decoded->is.raw.imm[0].size == 64)
		g_string_append(out, "movabs");
	else if (decoded->is.meta.category == ZYDIS_CATEGORY_STRINGOP)
		g_string_append_printf(out, "%.4s%s", name, size_suffix(decoded->operands[0].size));
	else
		g_string_append_printf(out, "%s%s", name, suffix_of(decoded));
}

static void write_opcode(const ZydisDecodedInstruction *is, struct spelling *spelling)
{
	static const char *const encodings[ZYDIS_INSTRUCTION_ENCODING_MAX_VALUE + 1] = {
		[ZYDIS_INSTRUCTION_ENCODING_XOP] = "xop ",
		[ZYDIS_INSTRUCTION_ENCODING_VEX] = "vex ",
		[ZYDIS_INSTRUCTION_ENCODING_EVEX] = "evex ",
	};
	static const char *const maps[ZYDIS_OPCODE_MAP_MAX_VALUE + 1] = {
		[ZYDIS_OPCODE_MAP_0F] = "0f ",      [ZYDIS_OPCODE_MAP_0F38] = "0f 38 ",
		[ZYDIS_OPCODE_MAP_0F3A] = "0f 3a ", [ZYDIS_OPCODE_MAP_0F0F] = "0f 0f ",
		[ZYDIS_OPCODE_MAP_MAP5] = "map5 ",  [ZYDIS_OPCODE_MAP_MAP6] = "map6 ",
	};
	unsigned int row = is->opcode & 0xf8;
	/* These hold a register in their last three bits. */
	bool has_register = is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT
				    ? (row >= 0x40 && row <= 0x58) || row == 0xb0 || row == 0xb8
				    : is->mnemonic == ZYDIS_MNEMONIC_BSWAP;

	g_snprintf(spelling->opcode, sizeof(spelling->opcode), "%s%s%02x%s", encodings[is->encoding] ?: "",
		   maps[is->opcode_map] ?: "", has_register ? row : is->opcode, has_register ? "+r" : "");
}

static void init_formatter(ZydisFormatter *formatter)
{
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} settings[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};

	ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		ZydisFormatterSetProperty(formatter, settings[i].property, settings[i].value);
}

/* Takes the prefixes and the operands from Zydis's text, without its spaces. */
static void split_tokens(const struct decoded *decoded, uint64_t address, GString *prefixes,
			 GString *operands)
{
	ZydisFormatter formatter;
	ZydisFormatterTokenConst *token;
	char buffer[512];
	GString *out = prefixes;

	init_formatter(&formatter);
	for (ZyanStatus status = ZydisFormatterTokenizeInstruction(
		     &formatter, &decoded->is, decoded->operands, decoded->is.operand_count_visible, buffer,
		     sizeof(buffer), address, &token, NULL);
	     ZYAN_SUCCESS(status); status = ZydisFormatterTokenNext(&token)) {
		ZydisTokenType type;
		ZyanConstCharPointer text;

		ZydisFormatterTokenGetValue(token, &type, &text);
		if (type == ZYDIS_TOKEN_MNEMONIC)
			out = operands;
		else if (g_str_has_prefix(text, "%st"))
			g_string_append_printf(out, "%%st(%s)", text + strlen("%st"));
		else if (type != ZYDIS_TOKEN_WHITESPACE || out == prefixes)
			g_string_append(out, text);
	}
}

/* A mask is written as part of the operand that it applies to. */
static uint8_t count_operands(const struct decoded *decoded)
{
	uint8_t count = 0;

	for (size_t i = 0; i < decoded->is.operand_count_visible; i++)
		count += decoded->operands[i].encoding != ZYDIS_OPERAND_ENCODING_MASK;
	return count;
}

static void spell(bool is_64_bit, const uint8_t *bytes, size_t size, uint64_t address,
		  struct spelling *spelling)
{
	ZydisDecoder decoder = decoder_for(is_64_bit);
	g_autoptr(GString) mnemonic = g_string_new(NULL);
	g_autoptr(GString) operands = g_string_new(NULL);
	struct decoded decoded;

	*spelling = (struct spelling){ .mnemonic = BAD_MNEMONIC };
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded.is, decoded.operands)))
		return;
	/* The register of a long nop is only padding. */
	if (decoded.is.mnemonic == ZYDIS_MNEMONIC_NOP)
		decoded.is.operand_count_visible = MIN(decoded.is.operand_count_visible, 1);
	split_tokens(&decoded, address, mnemonic, operands);
	append_mnemonic(mnemonic, &decoded);

	enum control_flow flow = flow_of(&decoded.is);

	if (decoded.is.raw.imm[0].is_relative)
		g_string_truncate(operands, 0);
	else if ((flow == FLOW_CALL || flow == FLOW_JUMP) && operands->len && operands->str[0] != '*')
		g_string_prepend_c(operands, '*');
	g_strlcpy(spelling->mnemonic, mnemonic->str, sizeof(spelling->mnemonic));
	g_strlcpy(spelling->operands, operands->str, sizeof(spelling->operands));
	spelling->operand_count = count_operands(&decoded);
	write_opcode(&decoded.is, spelling);
}

#define DEFINE_SET(mode, title, is_64_bit)                                                                   \
	static struct instruction_shape measure_##mode(const uint8_t *bytes, size_t size)                    \
	{                                                                                                    \
		return measure(is_64_bit, bytes, size);                                                      \
	}                                                                                                    \
	static void spell_##mode(const uint8_t *bytes, size_t size, uint64_t address, struct spelling *out)  \
	{                                                                                                    \
		spell(is_64_bit, bytes, size, address, out);                                                 \
	}                                                                                                    \
	const struct instruction_set instructions_##mode = { title, measure_##mode, NULL, spell_##mode }

DEFINE_SET(x86_64, "x86-64", true);
DEFINE_SET(i386, "i386", false);
