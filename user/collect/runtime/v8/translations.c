#include "collect/runtime/v8/translations.h"

/* The first opcodes start a frame of a JavaScript function: two of the interpreter's, and two of builtins. */
#define INTERPRETED_FRAME_OPCODES 2
#define FUNCTION_FRAME_OPCODES 4
#define BEGIN_OPCODES 2
#define MAX_OPERANDS 6

/* How many bytes each member of a safepoint has. The last two are 0 if no safepoint has a translation. */
struct safepoint_sizes {
	uint64_t count;
	size_t offset, registers, entry, exit_offset;
};

static struct safepoint_sizes read_sizes(const struct v8_maglev *maglev, struct cursor head)
{
	cursor_bytes(&head, maglev->safepoint_count);

	uint64_t count = cursor_uint(&head, sizeof(uint32_t)), bits = cursor_uint(&head, sizeof(uint32_t));

	/* The registers follow a byte that counts them. */
	return (struct safepoint_sizes){ .count = count,
					 .offset = bits >> 4 & 7,
					 .registers = 1 + (bits >> 1 & 7),
					 .entry = bits & 1 ? bits >> 7 & 7 : 0,
					 .exit_offset = bits & 1 ? bits >> 4 & 7 : 0 };
}

uint64_t v8_safepoints_size(const struct v8_maglev *maglev, struct cursor head)
{
	struct safepoint_sizes sizes = read_sizes(maglev, head);

	return V8_SAFEPOINT_HEAD_BYTES +
	       sizes.count * (sizes.offset + sizes.entry + sizes.exit_offset + sizes.registers);
}

GArray *v8_safepoints_decode(const struct v8_maglev *maglev, struct cursor table)
{
	g_autoptr(GArray) safepoints = g_array_new(FALSE, FALSE, sizeof(struct v8_safepoint));
	struct safepoint_sizes sizes = read_sizes(maglev, cursor_take(&table, V8_SAFEPOINT_HEAD_BYTES));

	for (uint64_t i = 0; i < sizes.count && !table.failed; i++) {
		struct v8_safepoint safepoint = { .offset = cursor_uint(&table, sizes.offset) };

		/* Each of these is stored plus one, so that 0 is none. */
		safepoint.entry = cursor_uint(&table, sizes.entry) - 1;
		safepoint.exit_offset = cursor_uint(&table, sizes.exit_offset) - 1;
		cursor_bytes(&table, sizes.registers);
		if (safepoint.entry != UINT32_MAX)
			g_array_append_val(safepoints, safepoint);
	}
	return table.failed ? NULL : g_steal_pointer(&safepoints);
}

struct operation {
	size_t opcode;
	uint64_t operands[MAX_OPERANDS];
};

/*
 * A translation may have a basis: an earlier one, from which it repeats runs of operations. Those are at the
 * same index in both, so the basis is read in step with it.
 */
struct translation {
	const struct v8_maglev *maglev;
	size_t opcode_count;
	struct cursor own, basis;
	uint64_t basis_lag, repeats;
};

/* The last opcode starts a run, and has its length. Any greater number does so too, and is that length
 * itself. */
static struct operation read_operation(const struct translation *translation, struct cursor *bytes)
{
	struct operation operation = { .opcode = cursor_uint(bytes, 1) };

	if (operation.opcode >= translation->opcode_count)
		return (struct operation){ translation->opcode_count - 1,
					   { operation.opcode - translation->opcode_count } };
	for (int i = 0; i < translation->maglev->operand_counts[operation.opcode] - '0'; i++)
		operation.operands[i] = cursor_uleb(bytes);
	return operation;
}

static struct operation next_operation(struct translation *translation)
{
	if (!translation->repeats) {
		struct operation operation = read_operation(translation, &translation->own);

		if (operation.opcode != translation->opcode_count - 1) {
			translation->basis_lag++;
			return operation;
		}
		for (; translation->basis_lag; translation->basis_lag--)
			read_operation(translation, &translation->basis);
		translation->repeats = operation.operands[0];
	}
	translation->repeats--;
	return read_operation(translation, &translation->basis);
}

static bool is_beginning(const struct v8_maglev *maglev, struct operation operation)
{
	return operation.opcode - maglev->begin_opcode < BEGIN_OPCODES;
}

/* Its sign is its lowest bit. */
static int32_t signed_operand(uint64_t operand)
{
	int32_t size = operand >> 1 & INT32_MAX;

	return operand & 1 ? -size : size;
}

GArray *v8_translation_decode(const struct v8_maglev *maglev, struct cursor translations, uint32_t start,
			      int64_t *steps)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct v8_translated_frame));
	struct translation translation = {
		maglev, strlen(maglev->operand_counts), translations, translations, 0, 0
	};

	cursor_bytes(&translation.own, start);

	/* It has the distance back to its basis or 0, the count of all frames, and that of functions' frames.
	 */
	struct operation begin = next_operation(&translation);
	uint32_t left = signed_operand(begin.operands[2]);

	if (!is_beginning(maglev, begin) || begin.operands[0] > start)
		return NULL;
	cursor_bytes(&translation.basis, begin.operands[0] ? start - begin.operands[0] : UINT64_MAX);
	for (; left && *steps > 0; --*steps) {
		struct operation operation = next_operation(&translation);
		struct v8_translated_frame frame = { signed_operand(operation.operands[1]),
						     signed_operand(operation.operands[0]) };

		if (translation.own.failed || (translation.basis.failed && !translation.basis_lag) ||
		    is_beginning(maglev, operation))
			return NULL;
		if (operation.opcode < INTERPRETED_FRAME_OPCODES)
			g_array_append_val(frames, frame);
		left -= operation.opcode < FUNCTION_FRAME_OPCODES;
	}
	return left ? NULL : g_steal_pointer(&frames);
}
