#include "collect/runtime/hotspot/codelets.h"

#include "base/search.h"

#define MAX_INTERPRETER_BYTES (4 << 20)
#define MAX_CODELETS 1024
#define MAX_EPILOGUES 256
#define MAX_EPILOGUE_BYTES 256
#define MAX_DESCRIPTION_BYTES 128
#define LEAVE 0xc9

static uint32_t dwarf_register(uint32_t low_bits, bool is_extended)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return is_extended ? 8 + low_bits % 8 : numbers[low_bits % 8];
}

static bool take(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) && cursor_bytes(code, size);
}

/* Skips to the end of the first jump through a register, or through rbx to compiled code. */
static bool pass_jump(struct cursor *code)
{
	for (size_t i = 0; i < MAX_EPILOGUE_BYTES && cursor_left(code) >= 2; i++, code->at++)
		if (code->at[0] == 0xff && ((code->at[1] & 0xf8) == 0xe0 || code->at[1] == 0xa3))
			return cursor_bytes(code, 2);
	return false;
}

/* After `leave`: perhaps a store to the thread; `pop RETURN`; `mov rsp, SP`. @code is at @address. */
static bool read_epilogue(struct cursor code, uint64_t address, struct epilogue *epilogue)
{
	uint64_t end = address + cursor_left(&code);

	if (take(&code, "\x41\xc6\x87"))
		cursor_bytes(&code, 5);
	epilogue->pops = end - cursor_left(&code);

	bool pops_extended = take(&code, "\x41");
	uint32_t pop = cursor_uint(&code, 1);
	bool moves_extended = take(&code, "\x49\x8b");

	if ((pop & 0xf8) != 0x58 || (!moves_extended && !take(&code, "\x48\x8b")))
		return false;

	uint32_t operands = cursor_uint(&code, 1);

	epilogue->restored = end - cursor_left(&code);
	epilogue->return_register = dwarf_register(pop, pops_extended);
	epilogue->sp_register = dwarf_register(operands, moves_extended);
	if ((operands & 0xf8) != 0xe0 || !pass_jump(&code))
		return false;
	epilogue->extent = (struct address_range){ address, end - cursor_left(&code) };
	return true;
}

static void add_epilogues(GArray *epilogues, struct address_range extent, const uint8_t *code)
{
	size_t size = extent.end - extent.start;
	struct epilogue epilogue;

	for (size_t i = 1; i < size && epilogues->len < MAX_EPILOGUES; i++) {
		if (code[i - 1] == LEAVE &&
		    read_epilogue(cursor_over(code + i, size - i), extent.start + i, &epilogue)) {
			g_array_append_val(epilogues, epilogue);
			i = epilogue.extent.end - extent.start;
		}
	}
}

static struct codelet describe(struct jvm *jvm, struct address_range extent, const uint8_t *bytes)
{
	/* push rax; push rbp; mov rbp, rsp */
	static const uint8_t pushes[] = { 0x50, 0x55, 0x48, 0x8b, 0xec };
	struct cursor header = cursor_over(bytes, extent.end - extent.start);
	struct codelet codelet = { extent, CODELET_OTHER, member_of(header, jvm->layout.codelet.bytecode, 4),
				   0 };
	char description[MAX_DESCRIPTION_BYTES];

	if (codelet.bytecode <= UINT8_MAX) {
		codelet.kind = CODELET_BYTECODE;
	} else if (!jvm_read_string(&jvm->memory, member_of(header, jvm->layout.codelet.description, 8),
				    description, sizeof(description))) {
		codelet.kind = CODELET_OTHER;
	} else if (g_str_has_suffix(description, "return entry points")) {
		codelet.kind = CODELET_RETURN;
	} else if (strstr(description, "method entry point")) {
		const uint8_t *found = memmem(bytes, extent.end - extent.start, pushes, sizeof(pushes));

		codelet.kind = found ? CODELET_METHOD_ENTRY : CODELET_INTRINSIC;
		codelet.pushes = found ? extent.start + (found - bytes) : 0;
	}
	return codelet;
}

static void read_codelets(struct jvm *jvm)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint64_t start = jvm->interpreter.start, size = jvm->interpreter.end - start;
	g_autofree uint8_t *bytes = g_malloc(size);

	if (!jvm_read(&jvm->memory, start, bytes, size))
		return;
	for (uint64_t at = 0, length; at < size && jvm->codelets->len < MAX_CODELETS; at += length) {
		length = member_of(cursor_over(bytes + at, size - at), layout->codelet.size, 4);
		if (length < layout->codelet.header_size || length > size - at)
			break;

		struct codelet codelet =
			describe(jvm, (struct address_range){ start + at, start + at + length }, bytes + at);

		g_array_append_val(jvm->codelets, codelet);
		add_epilogues(jvm->epilogues, codelet.extent, bytes + at);
	}
}

/* The interpreter is read only when a tick lands in it, because it is complete by then. */
static void read_if_it_holds(struct jvm *jvm, uint64_t address)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint64_t queue = jvm_read_pointer(&jvm->memory, layout->statics.interpreter);
	uint64_t buffer = jvm_read_pointer(&jvm->memory, queue + layout->codelet.buffer);
	struct address_range extent = {
		buffer + jvm_read_uint(&jvm->memory, queue + layout->codelet.begin, 4),
		buffer + jvm_read_uint(&jvm->memory, queue + layout->codelet.end, 4)
	};

	if (!range_holds(extent, address) || extent.end - extent.start > MAX_INTERPRETER_BYTES)
		return;
	jvm->interpreter = extent;
	jvm->codelets = g_array_new(FALSE, FALSE, sizeof(struct codelet));
	jvm->epilogues = g_array_new(FALSE, FALSE, sizeof(struct epilogue));
	read_codelets(jvm);
}

/* Each element of @ranges begins with its extent. */
static const void *find(GArray *ranges, uint64_t address)
{
	size_t size = g_array_get_element_size(ranges);
	size_t before = count_up_to(ranges->data, ranges->len, size, 0, address);
	const struct address_range *extent = before ? (void *)(ranges->data + (before - 1) * size) : NULL;

	return extent && address < extent->end ? extent : NULL;
}

const struct codelet *codelet_at(struct jvm *jvm, uint64_t address)
{
	if (!jvm->codelets)
		read_if_it_holds(jvm, address);
	return range_holds(jvm->interpreter, address) ? find(jvm->codelets, address) : NULL;
}

const struct epilogue *epilogue_at(const struct jvm *jvm, uint64_t address)
{
	return jvm->epilogues ? find(jvm->epilogues, address) : NULL;
}
