#include "collect/runtime/common/cold_part.h"

#include "binary/fde.h"

#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_TARGETS 4096
/* Bytes that only look like a jump lead anywhere within gigabytes, and so hardly ever to one function. */
#define LEAST_ENTRANCES 3

/* Where the jump at the start of @code leads, or 0 if it is none with the reach to leave a function. */
static uint64_t jump_target(uint16_t machine, struct cursor code, uint64_t address)
{
	if (machine == EM_AARCH64) {
		uint32_t word = cursor_uint(&code, 4);

		return address % 4 == 0 && word >> 26 == 5 ? address + ((int32_t)(word << 6) >> 4) : 0;
	}

	unsigned int first = cursor_uint(&code, 1);
	bool is_conditional = first == 0x0f && cursor_uint(&code, 1) >> 4 == 8;

	return first == 0xe9 || is_conditional ? address + 5 + is_conditional + cursor_int(&code, 4) : 0;
}

static int compare_addresses(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* In order of address. */
static GArray *targets_outside(const struct binary *binary, struct code_range function)
{
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autofree uint8_t *code = g_malloc(MIN(function.size, MAX_FUNCTION_BYTES));
	size_t size = binary_read(binary, function.start, code, MIN(function.size, MAX_FUNCTION_BYTES));

	for (size_t i = 0; i < size && targets->len < MAX_TARGETS; i++) {
		uint64_t target =
			jump_target(binary->machine, cursor_over(code + i, size - i), function.start + i);

		if (target && target - function.start >= function.size && binary_segment_at(binary, target))
			g_array_append_val(targets, target);
	}
	g_array_sort(targets, compare_addresses);
	return targets;
}

/* A tail call enters another function only at its start. A cold part has many entrances. */
struct code_range cold_part_of(const struct binary *binary, struct code_range function)
{
	g_autoptr(GArray) array = targets_outside(binary, function);
	g_autoptr(FdeTable) table = fde_table_create(binary);
	const uint64_t *targets = (const uint64_t *)array->data;
	struct code_range best = { 0 };
	size_t most = LEAST_ENTRANCES - 1;

	for (size_t i = 0; i < array->len;) {
		struct fde fde;
		size_t entrances = 1;

		if (!fde_table_find(table, targets[i++], &fde))
			continue;
		for (; i < array->len && targets[i] < fde.end; i++)
			entrances += targets[i] != targets[i - 1];
		if (entrances > most) {
			most = entrances;
			best = (struct code_range){ fde.start, fde.end - fde.start };
		}
	}
	return best;
}
