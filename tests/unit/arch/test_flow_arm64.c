/* Frames that are read from arm64 instructions alone. */
#include "arch/arm64_decode.h"
#include "unit/support/snippet.h"

#define WORDS(...) ((const uint32_t[]){ __VA_ARGS__ })
#define CODE(...)                                                                                            \
	(&(const struct snippet){                                                                            \
		{ read_snippet }, BASE, (const uint8_t *)WORDS(__VA_ARGS__), sizeof(WORDS(__VA_ARGS__)) }    \
		  .code)
#define AT(index) (BASE + 4 * (index))

#define SIGN 0xd503233f /* paciasp */
#define PUSH_RECORD_IN_32 0xa9be7bfd
#define MOV_SP_TO_FP 0x910003fd
#define MOV_FP_TO_SP 0x910003bf
#define POP_RECORD_IN_32 0xa8c27bfd
#define MOV_20000_TO_X12 0xd289c40c
#define SUB_X12_FROM_SP 0xcb2c63ff
#define ADD_X12_TO_SP 0x8b2c63ff
#define MOV_0_TO_X0 0xd2800000
#define CALL 0x94000400
#define RET 0xd65f03c0
#define RET_SIGNED 0xd65f0bff
#define SPIN 0x14000000
#define BR_X17 0xd61f0220
/* adrp x16; ldr x17, [x16]; add x16, x16, #0; br x17 */
#define PLT_STUB 0x90000010, 0xf9400211, 0x91000210, BR_X17

static struct unwind_rule proven(const struct code *code, int index)
{
	return arch_read_frame(code, AT(index), true).proven;
}

static void assert_frameless(struct unwind_rule rule)
{
	assert_cfa(rule, REGISTER_SP, 0);
	assert_int_equal(rule.return_register, LINK_REGISTER);
	assert_int_equal(rule.fp_place, SAVED_UNCHANGED);
}

static void assert_record_in_32(struct unwind_rule rule, int reg)
{
	assert_cfa(rule, reg, 32);
	assert_int_equal(rule.return_register, RETURN_IN_FRAME);
	assert_int_equal(rule.return_offset, -24);
	assert_int_equal(rule.fp_place, SAVED_IN_FRAME);
	assert_int_equal(rule.fp_offset, -8);
}

static void each_instruction_of_a_prologue_has_its_own_frame(void **state G_GNUC_UNUSED)
{
	const struct code *code =
		CODE(SIGN, PUSH_RECORD_IN_32, MOV_SP_TO_FP, CALL, POP_RECORD_IN_32, RET_SIGNED);

	assert_frameless(proven(code, 0));
	assert_frameless(proven(code, 1));
	assert_record_in_32(proven(code, 2), REGISTER_SP);
	assert_record_in_32(arch_read_frame(code, AT(4), false).proven, REGISTER_SP);
	assert_frameless(proven(code, 5));
}

static void frames_of_any_size_are_followed(void **state G_GNUC_UNUSED)
{
	const struct code *fixed = CODE(MOV_20000_TO_X12, ADD_X12_TO_SP, RET);
	const struct code *varying = CODE(SUB_X12_FROM_SP, CALL, MOV_FP_TO_SP, POP_RECORD_IN_32, RET);

	assert_cfa(proven(fixed, 0), REGISTER_SP, 20000);
	assert_int_equal(proven(fixed, 1).kind, RULE_NONE);
	assert_record_in_32(proven(varying, 0), REGISTER_FP);
}

#define SKIP_TWO_IF_ZERO 0xb4000060 /* cbz x0 */
#define LOAD_X17_FROM_X20 0xf9400291
#define LOAD_X17_BY_INDEX 0xf8617811
#define ADD_32_TO_SP 0x910083ff

static enum indirect_jumps jumps_of(const struct code *code)
{
	struct unwind_rule rule = proven(code, 0);

	assert_int_not_equal(rule.kind, RULE_NONE);
	return arch_find_indirect_jumps(code, AT(0), true, &rule);
}

static void a_return_by_another_stack_is_told_from_other_jumps(void **state G_GNUC_UNUSED)
{
	assert_int_equal(jumps_of(CODE(SKIP_TWO_IF_ZERO, ADD_32_TO_SP, BR_X17, ADD_32_TO_SP, RET)),
			 JUMPS_NONE);
	assert_int_equal(jumps_of(CODE(SKIP_TWO_IF_ZERO, LOAD_X17_BY_INDEX, BR_X17, POP_RECORD_IN_32, RET)),
			 JUMPS_IN_FRAME);
	assert_int_equal(jumps_of(CODE(SKIP_TWO_IF_ZERO, LOAD_X17_FROM_X20, BR_X17, POP_RECORD_IN_32, RET)),
			 JUMPS_TO_CONTINUATION);
	assert_int_equal(jumps_of(CODE(SKIP_TWO_IF_ZERO, LOAD_X17_FROM_X20, BR_X17, RET)), JUMPS_TO_CALLER);
}

static void a_call_that_never_returns_proves_nothing(void **state G_GNUC_UNUSED)
{
	const struct code *code =
		CODE(CALL, /* and the next function: */ PUSH_RECORD_IN_32, POP_RECORD_IN_32, RET);

	assert_int_equal(proven(code, 0).kind, RULE_NONE);
	assert_int_equal(arch_read_frame(code, AT(1), false).proven.kind, RULE_NONE);
	assert_int_equal(proven(CODE(SPIN), 0).kind, RULE_NONE);
}

static void every_way_of_writing_the_link_register_loses_it(void **state G_GNUC_UNUSED)
{
	static const uint32_t writers[] = {
		0x9b017c1e, /* mul x30, x0, x1 */
		0x9e66001e, /* fmov x30, d0 */
		0x4e083c1e, /* umov x30, v0.d[0] */
		0xb940001e, /* ldr w30, [x0] */
		0xf861681e, /* ldr x30, [x0, x1] */
		0xc85f7c1e, /* ldxr x30, [x0] */
		0xc81e7c01, /* stxr w30, x1, [x0] */
		0xd53bd05e, /* mrs x30, tpidr_el0 */
		0x0420e3fe, /* cntb x30 */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
		assert_int_equal(proven(CODE(writers[i], RET), 0).kind, RULE_NONE);
	/* ldr q30, [x0]; fmov d30, x0 */
	assert_frameless(proven(CODE(0x3dc0001e, 0x9e67001e, RET), 0));
}

static void only_a_plt_stub_is_surely_a_tail_call(void **state G_GNUC_UNUSED)
{
	/* stp x16, x30, [sp, #-16]! */
	const struct code *header = CODE(0xa9bf7bf0, PLT_STUB);

	assert_frameless(proven(CODE(PLT_STUB), 0));
	assert_frameless(proven(header, 0));
	assert_cfa(proven(header, 1), REGISTER_SP, 16);
	assert_int_equal(proven(CODE(BR_X17), 0).kind, RULE_NONE);
	assert_frameless(arch_read_frame(CODE(BR_X17), BASE, true).possible);
}

static void a_frame_pointer_counts_only_in_the_function_that_set_it(void **state G_GNUC_UNUSED)
{
	const struct code *code =
		CODE(PUSH_RECORD_IN_32, MOV_SP_TO_FP, SPIN, /* and the next function: */ SPIN);

	assert_true(arch_reaches_with_frame(code, BASE, AT(2)));
	assert_false(arch_reaches_with_frame(code, BASE, AT(1)));
	assert_false(arch_reaches_with_frame(code, BASE, AT(3)));
}

static uint64_t step_over(const struct code *code, uint64_t address, bool *is_padding)
{
	*is_padding = is_hint(fetch(code, address));
	return address + 4;
}

static void frames_read_from_libc_agree_with_its_cfi(void **state G_GNUC_UNUSED)
{
	struct score score = score_libc(step_over, 52, 0);

	assert_true(score.proven > score.tried * 3 / 4);
	assert_true(score.wrong < score.proven / 200);
}

static void the_return_address_that_boost_plants_is_a_root(void **state G_GNUC_UNUSED)
{
	assert_true(arch_is_context_start(CODE(RET, MOV_0_TO_X0, CALL), AT(1)));
	assert_false(arch_is_context_start(CODE(CALL, MOV_0_TO_X0, CALL), AT(1)));
	assert_false(arch_is_context_start(CODE(RET, MOV_0_TO_X0, RET), AT(1)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_of_a_prologue_has_its_own_frame),
		cmocka_unit_test(frames_of_any_size_are_followed),
		cmocka_unit_test(a_call_that_never_returns_proves_nothing),
		cmocka_unit_test(a_return_by_another_stack_is_told_from_other_jumps),
		cmocka_unit_test(every_way_of_writing_the_link_register_loses_it),
		cmocka_unit_test(only_a_plt_stub_is_surely_a_tail_call),
		cmocka_unit_test(a_frame_pointer_counts_only_in_the_function_that_set_it),
		cmocka_unit_test(frames_read_from_libc_agree_with_its_cfi),
		cmocka_unit_test(the_return_address_that_boost_plants_is_a_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
