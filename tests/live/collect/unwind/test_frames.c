/* Frames and call chains that simple unwinders get wrong. */
#include <string.h>

#include "live/support/stacks.h"

#define SIGNAL_FRAME LIBC("__restore_rt|__kernel_rt_sigreturn")
#define DEPTH_LIMIT 1024

static const struct stacks *record_scenario(const char *unwind, const char *scenario, unsigned int number)
{
	return record(unwind, text("%s %u %u", scenario, test_ms(), number));
}

static void check_hot(const char *unwind, const char *scenario, unsigned int number, const char *chain)
{
	const struct stacks *stacks = record_scenario(unwind, scenario, number);

	assert_chain(stacks, "hot", chain);
	assert_whole(stacks);
	assert_unwound_by(unwind);
}

TEST(call_as_last_instruction)
{
	check_hot(variant, "frames last_call", 0, MAIN ";last_call;ends_in_call;never_returns;hot");
}

TEST(signal_handler)
{
	check_hot(variant, "signals same_stack", 0,
		  MAIN ";same_stack;interrupted;" SIGNAL_FRAME ";on_timer;burn_until;hot");
}

TEST(signal_at_first_instruction)
{
	check_hot(variant, "signals first_instruction", 0,
		  MAIN ";first_instruction;traps_at_once;" SIGNAL_FRAME ";on_trap;burn_until;hot");
}

/*
 * For stacks that no single copy can hold: @outer is whole in the kernel once its rules have arrived. Until
 * then, and with --unwind copy, the stack may be cut anywhere before @inner.
 */
static void check_beyond_one_copy(const char *unwind, const char *scenario, const char *outer,
				  const char *inner)
{
	const struct stacks *stacks = record_scenario(unwind, scenario, 0);

	assert_chain(stacks, "hot", text(MAIN_OR_CUT ";%s;%s|" TRUNCATED ";%s", outer, inner, inner));
	if (strcmp(unwind, "auto") == 0)
		assert_ticks(stacks, text(MAIN ";%s;%s", outer, inner), enough_ticks());
	assert_unwound_by(unwind);
}

TEST(signal_on_alternate_stack)
{
	check_beyond_one_copy(variant, "signals other_stack", "other_stack",
			      "interrupted;" SIGNAL_FRAME ";on_timer;burn_until;hot");
}

TEST(frame_larger_than_a_copy)
{
	check_beyond_one_copy(variant, "frames holds_large_frame", "holds_large_frame", "large_frame;hot");
}

TEST(alloca_with_overaligned_locals)
{
	const struct stacks *stacks = record_scenario(variant, "frames aligned_alloca", 0);

	assert_chain(stacks, "hot", MAIN ";aligned_alloca;realigned;hot");
	assert_whole(stacks);
}

TEST(coroutine)
{
	check_hot(variant, "strain in_coroutine", 0, LIBC("__start_?context") ";coroutine;burn_until;hot");
}

TEST(threads)
{
	check_hot(variant, "frames threads", 4, THREAD ";worker;burn_until;hot");
}

TEST(recursion_100)
{
	check_hot(variant, "frames recursion", 100, MAIN ";recursion(;recurse){100};hot");
}

TEST(recursion_1000)
{
	check_hot(variant, "frames recursion", 1000, MAIN ";recursion(;recurse){1000};hot");
}

TEST(recursion_10000)
{
	const struct stacks *stacks = record_scenario(variant, "frames recursion", 10000);
	json_t *info = read_json("info");

	assert_chain(stacks, "hot", text(TRUNCATED "(;recurse){%d};hot", DEPTH_LIMIT - 1));
	assert_int_equal(json_count(info, "ticks") - json_count(info, "whole_stacks"),
			 ticks_of_chain(stacks, TRUNCATED ANY_CALLEES));
}

TEST(plt_stub)
{
	const struct stacks *stacks = record_scenario(variant, "linkage through_plt", 0);

	assert_chain(stacks, "(through_plt|labs|labs@plt)",
		     MAIN ";through_plt(;labs|;imaxabs|;labs@plt|;madvise|;madvise@plt|;_dl_.+)?");
	assert_ticks(stacks, MAIN ";through_plt;labs@plt", enough_ticks() / 10);
	assert_whole(stacks);
	assert_unwound_by(variant);
}

TEST(lazy_binding)
{
	const struct stacks *stacks = record_scenario(variant, "env LD_BIND_NOT=1 linkage through_plt", 0);

	assert_chain(stacks, "through_plt", MAIN ";through_plt" ANY_CALLEES);
	assert_ticks(stacks, MAIN ";through_plt;_dl_runtime_resolve\\w*;_dl_fixup" ANY_CALLEES,
		     enough_ticks() / 4);
	assert_whole(stacks);
}

TEST(vdso)
{
	const struct stacks *stacks = record_scenario(variant, "linkage in_vdso", 0);

	assert_chain(stacks, "in_vdso", MAIN ";in_vdso(;clock_gettime@plt|;clock_gettime" ANY_CALLEES ")?");
	assert_ticks(read_stacks("--library [vdso]"), MAIN ";in_vdso;clock_gettime;.+", enough_ticks() / 4);
	assert_whole(stacks);
	assert_unwound_by(variant);
}

TEST(hand_written_assembly)
{
	const struct stacks *stacks = record_scenario(variant, "crypto assembly", 0);

	assert_chain(stacks, "assembly",
		     MAIN ";assembly(;(digest|encipher|exponentiate|EVP_[^;]+)" ANY_CALLEES ")?");
	assert_ticks(stacks, MAIN ";assembly;digest;EVP_Digest;.+", 1);
	assert_ticks(stacks, MAIN ";assembly;encipher;EVP_EncryptUpdate;.+", 1);
	assert_ticks(stacks, MAIN ";assembly;exponentiate;BN_mod_exp_mont_consttime;.+", 1);
	assert_whole(stacks);
}

LIVE_TESTS(BOTH_UNWINDERS(coroutine), BOTH_UNWINDERS(call_as_last_instruction),
	   BOTH_UNWINDERS(signal_handler), BOTH_UNWINDERS(signal_at_first_instruction),
	   BOTH_UNWINDERS(signal_on_alternate_stack), BOTH_UNWINDERS(frame_larger_than_a_copy),
	   BOTH_UNWINDERS(alloca_with_overaligned_locals), BOTH_UNWINDERS(threads),
	   BOTH_UNWINDERS(recursion_100), BOTH_UNWINDERS(recursion_1000), BOTH_UNWINDERS(recursion_10000),
	   BOTH_UNWINDERS(plt_stub), BOTH_UNWINDERS(lazy_binding), BOTH_UNWINDERS(vdso),
	   BOTH_UNWINDERS(hand_written_assembly))
