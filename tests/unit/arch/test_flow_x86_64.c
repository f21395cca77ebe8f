/* Frames that are read from x86-64 instructions alone. */
#include "arch/x86_64_decode.h"
#include "unit/support/snippet.h"

#define CODE(text)                                                                                           \
	(&(const struct snippet){ { read_snippet }, BASE, (const uint8_t *)(text), sizeof(text) - 1 }.code)

#define PUSH_RBP "\x55"
#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define SUB_24_FROM_RSP "\x48\x83\xec\x18"
#define ADD_24_TO_RSP "\x48\x83\xc4\x18"
#define CALL "\xe8\x00\x10\x00\x00"
#define CALL_RAX "\xff\xd0"
#define LEAVE "\xc9"
#define RET "\xc3"
#define EXIT_WITH_0 "\x48\x31\xff" CALL "\xf4"
#define SPIN "\xeb\xfe"

static void each_instruction_of_a_prologue_has_its_own_frame(void **state G_GNUC_UNUSED)
{
	const struct code *code = CODE(PUSH_RBP MOV_RSP_TO_RBP SUB_24_FROM_RSP CALL LEAVE RET);

	assert_cfa(arch_read_frame(code, BASE, true).proven, REGISTER_SP, 8);
	assert_int_equal(arch_read_frame(code, BASE, true).proven.fp_place, SAVED_UNCHANGED);
	assert_cfa(arch_read_frame(code, BASE + 1, true).proven, REGISTER_SP, 16);
	assert_cfa(arch_read_frame(code, BASE + 4, true).proven, REGISTER_FP, 16);
	assert_cfa(arch_read_frame(code, BASE + 13, false).proven, REGISTER_FP, 16);
	assert_int_equal(arch_read_frame(code, BASE + 13, false).proven.fp_offset, -8);
	assert_cfa(arch_read_frame(code, BASE + 14, true).proven, REGISTER_SP, 8);
}

static void a_call_that_never_returns_proves_nothing(void **state G_GNUC_UNUSED)
{
	const struct code *code =
		CODE(SUB_24_FROM_RSP CALL /* and the next function: */ SUB_24_FROM_RSP ADD_24_TO_RSP RET);

	assert_int_equal(arch_read_frame(code, BASE + 4, true).proven.kind, RULE_NONE);
	assert_int_equal(arch_read_frame(code, BASE + 9, false).proven.kind, RULE_NONE);
	assert_int_equal(arch_read_frame(CODE(SPIN), BASE, true).proven.kind, RULE_NONE);
}

static void only_a_jump_through_the_got_is_surely_a_tail_call(void **state G_GNUC_UNUSED)
{
	struct frame_evidence through_register = arch_read_frame(CODE(ADD_24_TO_RSP "\xff\xe0"), BASE, true);

	assert_cfa(arch_read_frame(CODE("\xff\x25\x00\x10\x00\x00"), BASE, true).proven, REGISTER_SP, 8);
	assert_int_equal(through_register.proven.kind, RULE_NONE);
	assert_cfa(through_register.possible, REGISTER_SP, 32);
}

static void calls_and_entry_stubs_are_recognised(void **state G_GNUC_UNUSED)
{
	const struct code *code = CODE(SUB_24_FROM_RSP CALL CALL_RAX "\xf4" RET);
	uint64_t target;

	assert_true(arch_follows_call(code, BASE + 9, &target));
	assert_int_equal(target, BASE + 9 + 0x1000);
	assert_true(arch_follows_call(code, BASE + 11, &target));
	assert_int_equal(target, 0);
	assert_false(arch_follows_call(code, BASE + 4, &target));
	assert_int_equal(arch_entry_stub_size(code, BASE, true), 12);
	assert_int_equal(arch_entry_stub_size(code, BASE, false), 0);
	assert_int_equal(arch_entry_stub_size(CODE("\x48\x89\xe7" CALL "\xff\xe0"), BASE, false), 10);
	assert_int_equal(arch_entry_stub_size(CODE(SUB_24_FROM_RSP CALL ADD_24_TO_RSP RET), BASE, true), 0);
}

static void a_frame_pointer_counts_only_in_the_function_that_set_it(void **state G_GNUC_UNUSED)
{
	const struct code *code = CODE(PUSH_RBP MOV_RSP_TO_RBP SPIN /* and the next function: */ SPIN);

	assert_true(arch_reaches_with_frame(code, BASE, BASE + 4));
	assert_false(arch_reaches_with_frame(code, BASE, BASE + 1));
	assert_false(arch_reaches_with_frame(code, BASE, BASE + 6));
}

#define POP_RBX "\x5b"
#define LOAD_RAX_FROM_RBX "\x48\x8b\x03"
#define JUMP_TO_RAX "\xff\xe0"
#define JUMP_THROUGH_RBP "\xff\x65\x00"
#define JUMP_THROUGH_LOCAL "\xff\x65\xf8"
/* Puts three bytes beside a way to a return. */
#define BRANCH_OVER(code) "\x74\x03" code

static enum indirect_jumps jumps_of(const struct code *code)
{
	struct unwind_rule rule = arch_read_frame(code, BASE, true).proven;

	assert_int_not_equal(rule.kind, RULE_NONE);
	return arch_find_indirect_jumps(code, BASE, true, &rule);
}

static void a_return_by_another_stack_is_told_from_other_jumps(void **state G_GNUC_UNUSED)
{
	assert_int_equal(jumps_of(CODE(LOAD_RAX_FROM_RBX BRANCH_OVER(POP_RBX JUMP_TO_RAX) POP_RBX RET)),
			 JUMPS_NONE);
	assert_int_equal(jumps_of(CODE(BRANCH_OVER(JUMP_TO_RAX RET) POP_RBX RET)), JUMPS_IN_FRAME);
	assert_int_equal(jumps_of(CODE(BRANCH_OVER(JUMP_THROUGH_LOCAL) POP_RBX RET)), JUMPS_IN_FRAME);
	assert_int_equal(jumps_of(CODE(BRANCH_OVER(JUMP_THROUGH_RBP) POP_RBX RET)), JUMPS_TO_CONTINUATION);
	assert_int_equal(jumps_of(CODE(BRANCH_OVER(JUMP_THROUGH_RBP) RET)), JUMPS_TO_CALLER);
}

static void a_frame_is_freed_where_the_stack_is_first_highest(void **state G_GNUC_UNUSED)
{
	/* It runs on into a function with a frame of its own, as after a tail call. */
	const struct code *code = CODE(CALL ADD_24_TO_RSP SUB_24_FROM_RSP ADD_24_TO_RSP RET);

	assert_int_equal(arch_read_frame(code, BASE, true).freed_at, 5);
	assert_false(arch_read_frame(code, BASE + 9, true).frees_frame);
}

static void eh_return_is_marked_from_the_last_call_but_one(void **state G_GNUC_UNUSED)
{
	bool marks[18];

	arch_mark_eh_return(CODE(CALL CALL CALL POP_RBX JUMP_TO_RAX), BASE, sizeof(marks), marks);
	for (size_t offset = 0; offset < sizeof(marks); offset++)
		assert_int_equal(marks[offset], offset >= 5);
}

static uint64_t step_over(const struct code *code, uint64_t address, bool *is_padding)
{
	struct instruction instruction;

	if (!x86_decode(code, address, &instruction))
		return 0;
	*is_padding = instruction.is.mnemonic == ZYDIS_MNEMONIC_NOP;
	return instruction.next;
}

/* They cannot agree everywhere: the CFI of glibc's __mpn_addmul_1, for one, leaves out its pushes. */
static void frames_read_from_libc_agree_with_its_cfi(void **state G_GNUC_UNUSED)
{
	struct score score = score_libc(step_over, 16, 5);

	assert_true(score.proven > score.tried * 3 / 4);
	assert_true(score.wrong < score.proven / 200);
}

#define POP_RBP "\x5d"
#define SAVE_RBP_IN_FRAME "\x48\x89\x6c\x24\x10"
#define POLL "\x41\x85\x03"
#define NOP "\x90"

static void looking_ahead_tells_how_much_of_a_frame_is_there(void **state G_GNUC_UNUSED)
{
	const struct code *code =
		CODE(SUB_24_FROM_RSP SAVE_RBP_IN_FRAME ADD_24_TO_RSP POP_RBP "\x77\x10" RET);
	struct stack_moves prologue = arch_look_ahead(code, BASE, BASE + 9);
	struct stack_moves epilogue = arch_look_ahead(code, BASE + 9, 0),
			   end = arch_look_ahead(code, BASE + 14, 0);

	assert_true(prologue.shrinkage == -24 && prologue.saves_frame_pointer && !prologue.returns);
	assert_true(epilogue.shrinkage == 32 && epilogue.pops_frame_pointer && epilogue.returns);
	assert_true(!end.shrinkage && !end.pops_frame_pointer && end.returns);
	assert_false(arch_look_ahead(CODE(LEAVE RET), BASE, 0).returns);
	assert_false(arch_look_ahead(CODE(CALL RET), BASE, 0).returns);
}

static void only_code_in_a_loop_without_calls_has_its_polls(void **state G_GNUC_UNUSED)
{
	const struct code *code = CODE(NOP POLL NOP POLL "\x75\xf7" RET);
	struct loop_polls polls = arch_loop_polls(code, BASE + 4);

	assert_int_equal(polls.before, BASE + 1);
	assert_int_equal(polls.after, BASE + 5);
	assert_int_equal(arch_loop_polls(code, BASE).after, 0);
	assert_int_equal(arch_loop_polls(CODE(NOP POLL CALL_RAX "\x75\xf8" RET), BASE).after, 0);
	assert_int_equal(arch_loop_polls(CODE(SPIN), BASE).after, 0);
}

static void the_return_address_that_boost_plants_is_a_root(void **state G_GNUC_UNUSED)
{
	assert_true(arch_is_context_start(CODE(RET EXIT_WITH_0), BASE + 1));
	assert_true(arch_is_context_start(CODE(RET "\xf3\x0f\x1e\xfa" EXIT_WITH_0), BASE + 1));
	assert_false(arch_is_context_start(CODE(CALL EXIT_WITH_0), BASE + 5));
	assert_false(arch_is_context_start(CODE(RET "\x48\x31\xff" CALL RET), BASE + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_of_a_prologue_has_its_own_frame),
		cmocka_unit_test(a_call_that_never_returns_proves_nothing),
		cmocka_unit_test(only_a_jump_through_the_got_is_surely_a_tail_call),
		cmocka_unit_test(calls_and_entry_stubs_are_recognised),
		cmocka_unit_test(a_frame_pointer_counts_only_in_the_function_that_set_it),
		cmocka_unit_test(a_return_by_another_stack_is_told_from_other_jumps),
		cmocka_unit_test(a_frame_is_freed_where_the_stack_is_first_highest),
		cmocka_unit_test(eh_return_is_marked_from_the_last_call_but_one),
		cmocka_unit_test(frames_read_from_libc_agree_with_its_cfi),
		cmocka_unit_test(looking_ahead_tells_how_much_of_a_frame_is_there),
		cmocka_unit_test(only_code_in_a_loop_without_calls_has_its_polls),
		cmocka_unit_test(the_return_address_that_boost_plants_is_a_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
