#include "unit/support/snippet.h"

#include "collect/unwind/cfi_row.h"

size_t read_snippet(const struct code *code, uint64_t address, void *buffer, size_t size)
{
	const struct snippet *snippet = (const struct snippet *)code;
	uint64_t offset = address - snippet->start;

	size = offset < snippet->size ? MIN(size, snippet->size - offset) : 0;
	if (size)
		memcpy(buffer, snippet->bytes + offset, size);
	return size;
}

void assert_cfa(struct unwind_rule rule, int reg, int offset)
{
	assert_int_equal(rule.kind, RULE_OFFSET);
	assert_int_equal(rule.cfa_register, reg);
	assert_int_equal(rule.cfa_offset, offset);
}

/* Between its store and the next call, a return address is both in a register and in the frame. */
static bool returns_differ(const struct unwind_rule *stated, const struct unwind_rule *read)
{
	return stated->return_register == RETURN_IN_FRAME && read->return_register == RETURN_IN_FRAME &&
	       stated->return_offset != read->return_offset;
}

static void score_address(const struct code *code, const struct fde *fde, uint64_t address,
			  struct score *score)
{
	struct cfi_table table;
	uint64_t end;

	if (!cfi_seek(&table, fde, address))
		return;

	struct unwind_rule stated = cfi_row_compile(&table, address, &end);
	struct unwind_rule read = arch_read_frame(code, address, true).proven;

	score->tried++;
	if (stated.kind != RULE_OFFSET || read.kind != RULE_OFFSET ||
	    stated.cfa_register != read.cfa_register)
		return;
	score->proven++;
	score->wrong += stated.cfa_offset != read.cfa_offset || returns_differ(&stated, &read);
}

struct score score_libc(instruction_stepper step_over, uint64_t modulus, uint64_t remainder)
{
	g_autoptr(Binary) libc = native_library("libc.so.6");
	g_autoptr(FdeTable) table = fde_table_create(libc);
	const struct binary_section *text = binary_section(libc, ".text");
	g_autoptr(GBytes) bytes = binary_load_section(libc, text, SIZE_MAX);
	struct snippet all = { { read_snippet }, text->address, g_bytes_get_data(bytes, NULL), text->size };
	struct score score = { 0 };
	struct fde fde;
	bool is_padding;

	for (uint64_t start = fde_table_next(table, 0); start != UINT64_MAX;
	     start = fde_table_next(table, start)) {
		if (!fde_table_find(table, start, &fde))
			continue;
		/* Padding is never run, and belongs to no frame. */
		for (uint64_t at = fde.start, next;
		     at < fde.end && (next = step_over(&all.code, at, &is_padding)); at = next)
			if (at % modulus == remainder && !is_padding)
				score_address(&all.code, &fde, at, &score);
	}
	print_message("%zu addresses, %zu with a frame read, %zu of them wrong\n", score.tried, score.proven,
		      score.wrong);
	return score;
}
