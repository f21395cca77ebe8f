#include <dwarf.h>

#include "collect/unwind/expression.h"
#include "unit/support/native.h"

#define STACK_START 0x10000
#define STACK_BYTES (3 * STACK_PAGE_BYTES)
#define CFA 1000
#define UNKNOWN_REGISTER 2

#define PROGRAM(...) cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static int evaluate(struct cursor program, uint64_t *result)
{
	g_autofree struct stack_copy *copy = g_malloc0(sizeof(*copy) + STACK_BYTES);

	*copy = (struct stack_copy){
		.registers = { .ip = 0x40100b,
			       .valid = ALL_REGISTERS & ~REGISTER_BIT(UNKNOWN_REGISTER),
			       .value = { 3, STACK_START } },
		.start = STACK_START,
		.size = STACK_BYTES,
		.missing_pages = 1 << 1,
	};
	memcpy(copy->bytes + 32, &(uint64_t){ 0x1122334455667788 }, 8);
	return expression_evaluate(program, &copy->registers, &(struct stack_memory){ .copy = copy },
				   &(uint64_t){ CFA }, result);
}

static int64_t value_of(struct cursor program)
{
	uint64_t result;

	assert_int_equal(evaluate(program, &result), STEP_TAKEN);
	return (int64_t)result;
}

static int failure_of(struct cursor program)
{
	uint64_t result;

	return evaluate(program, &result);
}

static void constants_and_arithmetic(void **state G_GNUC_UNUSED)
{
	assert_int_equal(value_of(PROGRAM(DW_OP_plus_uconst, 0x80, 1)), CFA + 128);
	assert_int_equal(value_of(PROGRAM(DW_OP_const1s, 0xfe)), -2);
	assert_int_equal(value_of(PROGRAM(DW_OP_const2u, 0xfe, 0xff)), 0xfffe);
	assert_int_equal(value_of(PROGRAM(DW_OP_const4s, 0xe0, 0xff, 0xff, 0xff, DW_OP_and)), CFA & -32);
	assert_int_equal(value_of(PROGRAM(DW_OP_consts, 0x77, DW_OP_lit2, DW_OP_div)), -4);
	assert_int_equal(value_of(PROGRAM(DW_OP_consts, 0x78, DW_OP_lit1, DW_OP_shra, DW_OP_abs)), 4);
	assert_int_equal(value_of(PROGRAM(DW_OP_lit7, DW_OP_mod, DW_OP_lit1, DW_OP_minus, DW_OP_neg)), -5);
	assert_int_equal(value_of(PROGRAM(DW_OP_consts, 0x7f, DW_OP_lit0, DW_OP_lt)), 1);
}

static void the_stack_is_rearranged_as_dwarf_says(void **state G_GNUC_UNUSED)
{
	assert_int_equal(value_of(PROGRAM(DW_OP_lit1, DW_OP_swap, DW_OP_minus)), 1 - CFA);
	assert_int_equal(value_of(PROGRAM(DW_OP_lit1, DW_OP_lit2, DW_OP_rot)), 1);
	assert_int_equal(value_of(PROGRAM(DW_OP_lit1, DW_OP_lit2, DW_OP_rot, DW_OP_pick, 2)), 2);
	assert_int_equal(value_of(PROGRAM(DW_OP_lit1, DW_OP_over)), CFA);
	assert_int_equal(value_of(PROGRAM(DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit9)), CFA);
	assert_int_equal(value_of(PROGRAM(DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit9)), 9);
}

static void registers_and_memory_are_read(void **state G_GNUC_UNUSED)
{
	/* As in OpenSSL's Montgomery multiplication, whose frame depends on the size of its operands. */
	assert_int_equal(value_of(PROGRAM(DW_OP_breg1, 8, DW_OP_breg0, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus,
					  DW_OP_deref)),
			 0x1122334455667788);
	assert_int_equal(value_of(PROGRAM(DW_OP_breg1, 32, DW_OP_deref_size, 2)), 0x7788);
	assert_int_equal(value_of(PROGRAM(DW_OP_bregx, REGISTER_COUNT, 0, DW_OP_lit15, DW_OP_and)), 11);
}

static void what_is_not_known_is_never_used(void **state G_GNUC_UNUSED)
{
	assert_int_equal(failure_of(PROGRAM(DW_OP_breg0 + UNKNOWN_REGISTER, 0)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_breg1, 0x78, DW_OP_deref)), STOP_UNREADABLE);
	/* 4092 bytes up, a word reaches into the page that was not in memory. */
	assert_int_equal(failure_of(PROGRAM(DW_OP_breg1, 0xfc, 0x1f, DW_OP_deref)), STOP_UNREADABLE);
}

static void damaged_programs_end(void **state G_GNUC_UNUSED)
{
	assert_int_equal(failure_of(PROGRAM(DW_OP_skip, 0xfd, 0xff)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_dup, DW_OP_skip, 0xfc, 0xff)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_skip, 0x10, 0)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_plus)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_lit0, DW_OP_div)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_const4u, 1)), STOP_NO_RULE);
	assert_int_equal(failure_of(PROGRAM(DW_OP_lit1, DW_OP_call2, 0, 0)), STOP_NO_RULE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_and_arithmetic),
		cmocka_unit_test(the_stack_is_rearranged_as_dwarf_says),
		cmocka_unit_test(registers_and_memory_are_read),
		cmocka_unit_test(what_is_not_known_is_never_used),
		cmocka_unit_test(damaged_programs_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
