#include "collect/runtime/hotspot/bytecodes.h"

#include "base/cursor.h"

/* clang-format off */
static const char *const names[] = {
	"nop", "aconst_null", "iconst_m1", "iconst_0", "iconst_1", "iconst_2", "iconst_3", "iconst_4",
	"iconst_5", "lconst_0", "lconst_1", "fconst_0", "fconst_1", "fconst_2", "dconst_0", "dconst_1",
	"bipush", "sipush", "ldc", "ldc_w", "ldc2_w", "iload", "lload", "fload", "dload", "aload",
	"iload_0", "iload_1", "iload_2", "iload_3", "lload_0", "lload_1", "lload_2", "lload_3", "fload_0",
	"fload_1", "fload_2", "fload_3", "dload_0", "dload_1", "dload_2", "dload_3", "aload_0", "aload_1",
	"aload_2", "aload_3", "iaload", "laload", "faload", "daload", "aaload", "baload", "caload",
	"saload", "istore", "lstore", "fstore", "dstore", "astore", "istore_0", "istore_1", "istore_2",
	"istore_3", "lstore_0", "lstore_1", "lstore_2", "lstore_3", "fstore_0", "fstore_1", "fstore_2",
	"fstore_3", "dstore_0", "dstore_1", "dstore_2", "dstore_3", "astore_0", "astore_1", "astore_2",
	"astore_3", "iastore", "lastore", "fastore", "dastore", "aastore", "bastore", "castore",
	"sastore", "pop", "pop2", "dup", "dup_x1", "dup_x2", "dup2", "dup2_x1", "dup2_x2", "swap", "iadd",
	"ladd", "fadd", "dadd", "isub", "lsub", "fsub", "dsub", "imul", "lmul", "fmul", "dmul", "idiv",
	"ldiv", "fdiv", "ddiv", "irem", "lrem", "frem", "drem", "ineg", "lneg", "fneg", "dneg", "ishl",
	"lshl", "ishr", "lshr", "iushr", "lushr", "iand", "land", "ior", "lor", "ixor", "lxor", "iinc",
	"i2l", "i2f", "i2d", "l2i", "l2f", "l2d", "f2i", "f2l", "f2d", "d2i", "d2l", "d2f", "i2b", "i2c",
	"i2s", "lcmp", "fcmpl", "fcmpg", "dcmpl", "dcmpg", "ifeq", "ifne", "iflt", "ifge", "ifgt", "ifle",
	"if_icmpeq", "if_icmpne", "if_icmplt", "if_icmpge", "if_icmpgt", "if_icmple", "if_acmpeq",
	"if_acmpne", "goto", "jsr", "ret", "tableswitch", "lookupswitch", "ireturn", "lreturn", "freturn",
	"dreturn", "areturn", "return", "getstatic", "putstatic", "getfield", "putfield", "invokevirtual",
	"invokespecial", "invokestatic", "invokeinterface", "invokedynamic", "new", "newarray",
	"anewarray", "arraylength", "athrow", "checkcast", "instanceof", "monitorenter", "monitorexit",
	"wide", "multianewarray", "ifnull", "ifnonnull", "goto_w", "jsr_w",
};
/* clang-format on */

enum {
	BIPUSH = 16,
	SIPUSH = 17,
	LDC = 18,
	LDC_W = 19,
	LDC2_W = 20,
	ILOAD = 21,
	ALOAD = 25,
	ALOAD_0 = 42,
	ISTORE = 54,
	ASTORE = 58,
	IINC = 132,
	IFEQ = 153,
	JSR = 168,
	RET = 169,
	TABLESWITCH = 170,
	LOOKUPSWITCH = 171,
	IRETURN = 172,
	RETURN = 177,
	GETSTATIC = 178,
	GETFIELD = 180,
	PUTFIELD = 181,
	INVOKEVIRTUAL = 182,
	INVOKESTATIC = 184,
	INVOKEINTERFACE = 185,
	INVOKEDYNAMIC = 186,
	NEW = 187,
	NEWARRAY = 188,
	ANEWARRAY = 189,
	ATHROW = 191,
	CHECKCAST = 192,
	INSTANCEOF = 193,
	WIDE = 196,
	MULTIANEWARRAY = 197,
	IFNULL = 198,
	IFNONNULL = 199,
	GOTO_W = 200,
	JSR_W = 201,
	FIRST_REWRITTEN = 203,
};

/* What HotSpot's own instructions stand for. One that runs two counts as the first. */
static const struct {
	uint8_t count;
	uint8_t standard;
} rewritten[] = {
	{ 8, GETFIELD },     { 9, PUTFIELD }, { 4, ALOAD_0 }, { 3, ILOAD },  { 1, INVOKEVIRTUAL },
	{ 2, LOOKUPSWITCH }, { 1, LDC },      { 1, LDC_W },   { 1, RETURN }, { 1, INVOKEVIRTUAL },
	{ 1, GETFIELD },     { 1, PUTFIELD }, { 1, ALOAD_0 }, { 1, ILOAD },
};

struct bytecode standard_bytecode(uint32_t code)
{
	for (uint32_t i = 0, first = FIRST_REWRITTEN; i < G_N_ELEMENTS(rewritten) && code >= first; i++) {
		first += rewritten[i].count;
		if (code < first)
			code = rewritten[i].standard;
	}
	return code < G_N_ELEMENTS(names) ? (struct bytecode){ code, names[code] } : (struct bytecode){ 0 };
}

static bool within(uint32_t code, uint32_t first, uint32_t last)
{
	return code >= first && code <= last;
}

/* For an instruction that does not branch. */
static size_t operand_bytes(uint32_t code)
{
	if (code == BIPUSH || code == LDC || code == RET || code == NEWARRAY || within(code, ILOAD, ALOAD) ||
	    within(code, ISTORE, ASTORE))
		return 1;
	if (code == SIPUSH || code == IINC || code == NEW || code == ANEWARRAY ||
	    within(code, LDC_W, LDC2_W) || within(code, GETSTATIC, INVOKESTATIC) ||
	    within(code, CHECKCAST, INSTANCEOF))
		return 2;
	if (code == MULTIANEWARRAY)
		return 3;
	return within(code, INVOKEINTERFACE, INVOKEDYNAMIC) ? 4 : 0;
}

struct decoder {
	struct cursor bytes;
	uint8_t *marks;
	size_t size;
	/* Of the instruction at hand. */
	size_t index;
};

static int64_t read_big_endian(struct decoder *decoder, size_t size)
{
	uint32_t value = cursor_uint(&decoder->bytes, size);

	return size == 2 ? (int16_t)GUINT16_FROM_BE(value) : (int32_t)GUINT32_FROM_BE(value);
}

static void mark_target(struct decoder *decoder, size_t size)
{
	uint64_t target = decoder->index + read_big_endian(decoder, size);

	if (target < decoder->size && !decoder->bytes.failed)
		decoder->marks[target] |= STARTS_BLOCK;
}

static void mark_switch(struct decoder *decoder, bool is_table)
{
	cursor_bytes(&decoder->bytes, 3 - decoder->index % 4);
	mark_target(decoder, 4);

	int64_t cases = read_big_endian(decoder, 4);

	if (is_table)
		cases = read_big_endian(decoder, 4) - cases + 1;
	for (; cases > 0 && !decoder->bytes.failed; cases--) {
		cursor_bytes(&decoder->bytes, is_table ? 0 : 4);
		mark_target(decoder, 4);
	}
}

/* Returns whether the instruction ends its block. */
static bool pass_operands(struct decoder *decoder, uint32_t code)
{
	if (within(code, IFEQ, JSR) || within(code, IFNULL, IFNONNULL)) {
		mark_target(decoder, 2);
	} else if (within(code, GOTO_W, JSR_W)) {
		mark_target(decoder, 4);
	} else if (within(code, TABLESWITCH, LOOKUPSWITCH)) {
		mark_switch(decoder, code == TABLESWITCH);
	} else if (code == WIDE) {
		code = cursor_uint(&decoder->bytes, 1);
		cursor_bytes(&decoder->bytes, code == IINC ? 4 : 2);
		return code == RET;
	} else {
		cursor_bytes(&decoder->bytes, operand_bytes(code));
		return code == RET || code == ATHROW || within(code, IRETURN, RETURN);
	}
	return true;
}

uint8_t *bytecodes_mark(const uint8_t *code, size_t size)
{
	struct decoder decoder = { cursor_over(code, size), g_malloc0(size), size, 0 };

	for (bool starts_block = true; cursor_left(&decoder.bytes);) {
		decoder.index = size - cursor_left(&decoder.bytes);

		struct bytecode bytecode = standard_bytecode(cursor_uint(&decoder.bytes, 1));

		/* A debugger's breakpoint hides the length of the instruction under it. */
		if (!bytecode.name)
			break;
		decoder.marks[decoder.index] |= STARTS_INSTRUCTION | (starts_block ? STARTS_BLOCK : 0);
		starts_block = pass_operands(&decoder, bytecode.number);
	}
	return decoder.marks;
}
