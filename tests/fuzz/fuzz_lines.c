/* DWARF line tables. The input is a .debug_line section. */
#include <dwarf.h>

#include "fuzz/support/fuzz.h"
#include "symbols/dwarf/line_table.h"

static void check_address(const struct line_table *table, const struct line_sequence *sequence,
			  uint64_t address)
{
	const struct line_row *rows = &g_array_index(table->rows, struct line_row, sequence->first_row);
	const struct line_row *row = line_table_row_at(table, sequence, address);
	const struct line_row *first = line_table_first_row_at(table, sequence, address);

	g_assert(row >= rows && row < rows + sequence->row_count);
	g_assert(row->address <= address && address < row[1].address);
	g_assert((first != NULL) == (row->address == address));
	g_assert(!first || first == rows || first[-1].address < address);
}

bool fuzz_one(struct cursor input)
{
	bool has_lines = false;

	while (cursor_left(&input)) {
		g_autoptr(LineTable) table = line_table_read(&input);

		for (size_t i = 0; i < table->sequences->len; i++) {
			const struct line_sequence *sequence =
				&g_array_index(table->sequences, struct line_sequence, i);

			check_address(table, sequence, sequence->start);
			check_address(table, sequence,
				      sequence->start + (sequence->end - sequence->start) / 2);
			check_address(table, sequence, sequence->end - 1);
			has_lines = true;
		}
	}
	return has_lines;
}

static void put_sequence(GByteArray *table, uint64_t start)
{
	static const uint8_t set_address[] = { 0, 9, DW_LNE_set_address };
	static const char rest[] = "\x01"          /* copy */
				   "\x04\x02"      /* set_file */
				   "\x05\x07"      /* set_column */
				   "\x03\x7f"      /* advance_line */
				   "\x4b"          /* a special opcode */
				   "\x08"          /* const_add_pc */
				   "\x09\x10\x00"  /* fixed_advance_pc */
				   "\x01"          /* copy */
				   "\x02\x04"      /* advance_pc */
				   "\x00\x01\x01"; /* end_sequence */

	g_byte_array_append(table, set_address, sizeof(set_address));
	seed_uint(table, start, 8);
	g_byte_array_append(table, (const uint8_t *)rest, sizeof(rest) - 1);
}

static void add_seed(GPtrArray *seeds, unsigned int version, size_t offset_bytes)
{
	/* default_is_stmt, line_base, line_range, opcode_base, and the operands of each standard opcode. */
	static const uint8_t parameters[] = { 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1 };
	size_t instruction_fields = version >= 4 ? 2 : 1;
	g_autoptr(GByteArray) table = g_byte_array_new();
	GByteArray *seed = seed_new(seeds);

	seed_uint(table, version, 2);
	seed_uint(table, 8, version >= 5 ? 2 : 0);
	seed_uint(table, instruction_fields + sizeof(parameters), offset_bytes);
	seed_uint(table, 0x101, instruction_fields);
	g_byte_array_append(table, parameters, sizeof(parameters));
	put_sequence(table, 0x1000);
	put_sequence(table, 0);
	put_sequence(table, UINT64_MAX);
	seed_uint(seed, UINT32_MAX, offset_bytes == 8 ? 4 : 0);
	seed_uint(seed, table->len, offset_bytes);
	g_byte_array_append(seed, table->data, table->len);
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, 2, 4);
	add_seed(seeds, 4, 4);
	add_seed(seeds, 5, 4);
	add_seed(seeds, 5, 8);
}
