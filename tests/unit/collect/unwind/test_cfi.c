/* The CFI interpreter against libdw, and the rules compiled from it against the rows that they came from. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/unwind/cfi_row.h"
#include "collect/unwind/file_rules.h"
#include "unit/support/native.h"

#define LEAST_ROWS 10000
#define STACK_START 0x7ffe00000000
#define STACK_BYTES (56 << 10)

typedef void row_check(const struct cfi_table *table, void *context);

/* Returns how many rows there were. */
static size_t check_every_row(const struct binary *binary, row_check *check, void *context)
{
	g_autoptr(FdeTable) fdes = fde_table_create(binary);
	struct cfi_table table;
	struct fde fde;
	size_t rows = 0;

	for (uint64_t at = fde_table_next(fdes, 0); at != UINT64_MAX; at = fde_table_next(fdes, at)) {
		if (!fde_table_find(fdes, at, &fde))
			continue;
		assert_true(cfi_seek(&table, &fde, at));
		do {
			check(&table, context);
			rows++;
		} while (cfi_next(&table));
		assert_int_equal(table.start, fde.end);
	}
	return rows;
}

/* libdw hands out operations decoded; each knows its offset in the bytes that we keep. */
static void assert_same_expression(const struct cfi_value *ours, const Dwarf_Op *ops, size_t count)
{
	assert_true(count > 0);
	for (size_t i = 0; i < count; i++) {
		if (ops[i].atom == DW_OP_call_frame_cfa || ops[i].atom == DW_OP_stack_value)
			continue;
		assert_in_range(ops[i].offset, 0, ours->expression_size - 1);
		assert_int_equal(ours->expression[ops[i].offset], ops[i].atom);
	}
}

static void assert_same_column(const struct cfi_value *ours, Dwarf_Frame *frame, int column)
{
	Dwarf_Op spare[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, column, spare, &ops, &count), 0);
	switch (ours->kind) {
	case CFI_UNSPECIFIED:
		/* libdw fills in the ABI's defaults, none of which is a place in memory. */
		assert_true(!count || ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx);
		break;
	case CFI_UNDEFINED:
	case CFI_SAME:
		assert_int_equal(count, 0);
		assert_int_equal(ops == NULL, ours->kind == CFI_SAME);
		break;
	case CFI_AT_OFFSET:
	case CFI_IS_OFFSET:
		assert_int_equal(count, 1 + (ours->offset != 0) + (ours->kind == CFI_IS_OFFSET));
		assert_int_equal(ops[0].atom, DW_OP_call_frame_cfa);
		assert_int_equal(ours->offset ? ops[1].number : 0, ours->offset);
		break;
	case CFI_IN_REGISTER:
		assert_int_equal(ops[0].atom, DW_OP_regx);
		assert_int_equal(ops[0].number, ours->reg);
		break;
	default:
		assert_same_expression(ours, ops, count);
	}
}

static void compare_with_libdw(const struct cfi_table *table, void *oracle)
{
	const uint64_t ends[] = { table->start, table->end - 1 };

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		Dwarf_Frame *frame;
		Dwarf_Op *ops;
		size_t count;
		bool signal_frame;

		assert_int_equal(dwarf_cfi_addrframe(oracle, ends[i], &frame), 0);
		assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &signal_frame),
				 table->fde.return_column);
		assert_int_equal(signal_frame, table->fde.signal_frame);
		assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
		if (table->row.cfa.kind == CFI_IN_REGISTER) {
			assert_int_equal(ops[0].atom, DW_OP_bregx);
			assert_int_equal(ops[0].number, table->row.cfa.reg);
			assert_int_equal(ops[0].number2, table->row.cfa.offset);
		} else {
			assert_same_expression(&table->row.cfa, ops, count);
		}
		for (int column = 0; column < CFI_COLUMNS; column++)
			assert_same_column(&table->row.columns[column], frame, column);
		free(frame);
	}
}

static void rows_agree_with_libdw(void **soname)
{
	g_autoptr(Binary) binary = native_library(*soname);
	g_autoptr(Elf) elf = binary_open_elf(binary);
	Dwarf_CFI *oracle = dwarf_getcfi_elf(elf);

	assert_non_null(oracle);
	assert_true(check_every_row(binary, compare_with_libdw, oracle) > LEAST_ROWS);
	dwarf_cfi_end(oracle);
}

struct compiled {
	const struct binary *binary;
	struct file_rules *rules;
	struct stack_copy *copy;
	GArray *words;
	uint32_t *arena;
	struct block block;
	uint64_t page;
	size_t without_rule;
};

static const struct unwind_rule *compiled_rule(struct compiled *compiled, uint64_t address)
{
	const struct binary_segment *segment = binary_segment_at(compiled->binary, address);
	uint64_t offset = address - segment->address + segment->offset;

	if (!compiled->block.count || compiled->page != offset / RULE_PAGE_BYTES) {
		compiled->page = offset / RULE_PAGE_BYTES;
		compiled->block.count = file_rules_compile_page(compiled->rules, offset, compiled->words);
		memcpy(compiled->arena + compiled->block.word, compiled->words->data,
		       4 * compiled->words->len);
	}
	return rule_in_block(compiled->arena, compiled->block, offset);
}

static void compare_steps(struct compiled *compiled, const struct cfi_table *table, uint64_t address)
{
	const struct unwind_rule *rule = compiled_rule(compiled, address);
	struct stack_memory stack = { .copy = compiled->copy };
	struct registers by_rule = compiled->copy->registers;

	by_rule.ip = address;

	struct registers by_row = by_rule;

	compiled->without_rule += rule->kind == RULE_NONE;
	if (rule->kind == RULE_NONE || rule->kind == RULE_ROOT)
		return;
	assert_int_equal(unwind_step(rule, &by_rule, &stack), cfi_row_step(table, &by_row, &stack));
	assert_int_equal(by_rule.ip, by_row.ip);
	assert_int_equal(by_rule.interrupted, by_row.interrupted);
	assert_int_equal(by_rule.valid & ~by_row.valid, 0);
	assert_int_equal(by_rule.valid & ~OTHER_REGISTERS,
			 by_row.valid & ~OTHER_REGISTERS & (by_rule.valid | ~OVERWRITTEN_BY_CALL));
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		if (by_rule.valid & REGISTER_BIT(reg))
			assert_int_equal(by_rule.value[reg], by_row.value[reg]);
}

static void compare_rule_with_row(const struct cfi_table *table, void *context)
{
	/* An expression may depend on the address, as a PLT's does. */
	uint64_t stride =
		table->row.cfa.kind == CFI_IS_EXPRESSION ? 1 : MAX(table->end - table->start - 1, 1);

	for (uint64_t address = table->start; address < table->end; address += stride)
		compare_steps(context, table, address);
}

static void rules_step_as_their_rows_do(void **soname)
{
	g_autoptr(Binary) binary = native_library(*soname);
	g_autoptr(FileRules) rules = file_rules_create(binary);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree struct stack_copy *copy = native_random_stack(random, STACK_START, STACK_BYTES);
	g_autofree uint32_t *arena = g_new0(uint32_t, RULE_ARENA_WORDS);
	struct compiled compiled = { binary, rules, copy, words, arena, .block.word = 1001 };
	size_t rows = check_every_row(binary, compare_rule_with_row, &compiled);

	assert_true(rows > LEAST_ROWS);
	assert_true(compiled.without_rule < rows / 20);
}

static struct binary *altered_copy(const struct binary *original,
				   void (*alter)(const struct binary *, uint8_t *, GRand *), GRand *random)
{
	g_autofree char *bytes = NULL;
	size_t size;
	int fd = memfd_create("altered", MFD_CLOEXEC);

	assert_true(g_file_get_contents(original->path, &bytes, &size, NULL));
	alter(original, (uint8_t *)bytes, random);
	assert_int_equal(write(fd, bytes, size), size);
	return binary_create(NULL, fd, -1, "altered");
}

static void spoil_index(const struct binary *original, uint8_t *bytes, GRand *random G_GNUC_UNUSED)
{
	bytes[binary_section(original, ".eh_frame_hdr")->offset] = 0;
}

static void count_row(const struct cfi_table *table, void *sum)
{
	*(uint64_t *)sum += table->start * (uint64_t)table->row.cfa.offset;
}

static void a_file_without_an_index_has_the_same_rows(void **state G_GNUC_UNUSED)
{
	g_autoptr(Binary) indexed = native_library("libc.so.6");
	g_autoptr(Binary) bare = altered_copy(indexed, spoil_index, NULL);
	uint64_t expected = 0, found = 0;

	assert_int_equal(check_every_row(bare, count_row, &found),
			 check_every_row(indexed, count_row, &expected));
	assert_int_equal(found, expected);
}

static void scramble(const struct binary *original, uint8_t *bytes, GRand *random)
{
	static const char *const names[] = { ".eh_frame", ".eh_frame_hdr" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		const struct binary_section *section = binary_section(original, names[i]);

		for (uint64_t count = 0; count < section->size / 40; count++)
			bytes[section->offset + g_rand_int_range(random, 0, (int)section->size)] =
				g_rand_int(random);
	}
}

static void damaged_cfi_still_gives_well_formed_pages(void **state G_GNUC_UNUSED)
{
	g_autoptr(Binary) original = native_library("libm.so.6");
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	g_autofree struct stack_copy *copy = native_random_stack(random, STACK_START, STACK_BYTES);
	struct cfi_table table;

	for (int round = 0; round < 40; round++) {
		g_autoptr(Binary) damaged = altered_copy(original, scramble, random);
		g_autoptr(FileRules) rules = file_rules_create(damaged);

		for (uint64_t page = 0; page < damaged->file_size; page += RULE_PAGE_BYTES) {
			uint32_t count = file_rules_compile_page(rules, page, words);
			const uint32_t *rows = (const uint32_t *)words->data;
			struct registers registers = copy->registers;

			assert_int_equal(RULE_ROW_OFFSET(rows[0]), 0);
			for (uint32_t i = 0; i < count; i++) {
				assert_true(!i || RULE_ROW_OFFSET(rows[i]) > RULE_ROW_OFFSET(rows[i - 1]));
				assert_in_range(RULE_ROW_WORD(rows[i]), count,
						words->len - WORDS_OF(struct unwind_rule));
			}
			if (file_rules_seek(rules, page + RULE_ROW_OFFSET(rows[count / 2]), &table))
				cfi_row_step(&table, &registers, &(struct stack_memory){ .copy = copy });
		}
	}
}

#define ON(test, soname)                                                                                     \
	{                                                                                                    \
		.name = #test "/" soname, .test_func = (test), .initial_state = (soname)                     \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON(rows_agree_with_libdw, "libc.so.6"),
		ON(rows_agree_with_libdw, "libstdc++.so.6"),
		ON(rules_step_as_their_rows_do, "libc.so.6"),
		ON(rules_step_as_their_rows_do, "libstdc++.so.6"),
		ON(rules_step_as_their_rows_do, "libcrypto.so.3"),
		cmocka_unit_test(a_file_without_an_index_has_the_same_rows),
		cmocka_unit_test(damaged_cfi_still_gives_well_formed_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
