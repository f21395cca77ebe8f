#include "collect/runtime/v8/positions.h"

/* A SourcePosition has a flag for positions in V8's own source, and then these two, each plus one. */
#define CHARACTER_BITS 30
#define INLINING_BITS 16
#define POSITION_FLAG_BITS 2
/* The first bytecodes are prefixes, which make operands of 2 and of 4 bytes in turn. */
#define PREFIX_COUNT 4

static const struct v8_position nowhere = { V8_NO_CHARACTER, V8_NOT_INLINED };

struct v8_position v8_position_of(uint64_t packed)
{
	int32_t character = packed >> 1 & ((1 << CHARACTER_BITS) - 1);
	int32_t inlining = packed >> (1 + CHARACTER_BITS) & ((1 << INLINING_BITS) - 1);

	return (struct v8_position){ packed & 1 ? V8_NO_CHARACTER : character - 1, inlining - 1 };
}

static uint64_t read_zigzag(struct cursor *table)
{
	uint64_t bits = cursor_uleb(table);

	return bits >> 1 ^ -(bits & 1);
}

static void append(GArray *entries, int32_t offset, struct v8_position position)
{
	g_array_append_vals(entries, &(struct v8_table_entry){ offset, position }, 1);
}

GArray *v8_positions_decode(const struct v8_release *release, struct cursor table)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct v8_table_entry));
	uint64_t packed = 0;
	int64_t offset = -1;

	while (cursor_left(&table)) {
		/* A flag in the sign is the lowest bit of a zigzag number. */
		uint64_t step = cursor_uleb(&table) >> (release->has_position_flags ? POSITION_FLAG_BITS : 1);

		packed += read_zigzag(&table);
		if (table.failed || step > (uint64_t)(INT32_MAX - offset) ||
		    packed >> (1 + CHARACTER_BITS + INLINING_BITS))
			return NULL;
		offset += step;
		append(entries, offset, v8_position_of(packed));
	}
	return g_steal_pointer(&entries);
}

/* Skips one instruction with its prefix. */
static void skip_instruction(const struct v8_release *release, size_t bytecode_count, struct cursor *bytecode)
{
	size_t number = cursor_uint(bytecode, 1), growth = 0;

	if (number < PREFIX_COUNT) {
		growth = number % 2 ? 3 : 1;
		number = cursor_uint(bytecode, 1);
	}
	if (number >= bytecode_count)
		cursor_fail(bytecode);
	else
		cursor_bytes(bytecode, release->bytecode_sizes[number] - '1' +
					       growth * (release->scalable_operands[number] - '0'));
}

GArray *v8_baseline_positions(const struct v8_release *release, struct cursor table, struct cursor bytecode,
			      const GArray *positions)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct v8_table_entry));
	const struct v8_table_entry *known = (const void *)positions->data;
	size_t bytecode_count = strlen(release->bytecode_sizes), size = cursor_left(&bytecode), next = 0;
	/* The first size is that of the prologue. */
	uint64_t offset = cursor_uleb(&table);

	while (cursor_left(&bytecode) && offset <= INT32_MAX) {
		size_t first = next;

		while (next < positions->len &&
		       known[next].offset <= (int64_t)(size - cursor_left(&bytecode)))
			next++;
		if (next > first)
			append(entries, offset, known[next - 1].position);
		skip_instruction(release, bytecode_count, &bytecode);

		uint64_t code_size = cursor_uleb(&table);

		offset += MIN(code_size, UINT32_MAX);
	}
	if (bytecode.failed || table.failed || cursor_left(&table) || offset > INT32_MAX)
		return NULL;
	append(entries, offset, nowhere);
	return g_steal_pointer(&entries);
}
