/* What is particular to arm64: return addresses that stay in a register, and signed ones. */
#include <sys/auxv.h>

#include "live/support/stacks.h"

#define SIGNAL_FRAME "__kernel_rt_sigreturn"

static void check_signed(const char *unwind, const char *scenario, const char *chain)
{
	/* A CPU that cannot sign skips those instructions. The one that is emulated can. */
	assert_true(!emulated() || (getauxval(AT_HWCAP) & HWCAP_PACA));

	const struct stacks *stacks = record(unwind, text("%s %u 20", scenario, test_ms()));

	assert_chain(stacks, "hot", chain);
	assert_whole(stacks);
	assert_unwound_by(unwind);
}

TEST(signed_return_addresses)
{
	check_signed(variant, "frames-signed recursion", MAIN ";recursion(;recurse){20};hot");
}

TEST(signed_with_the_other_key_under_a_signal)
{
	check_signed(variant, "signals-signed same_stack",
		     MAIN ";same_stack;interrupted;" SIGNAL_FRAME ";on_timer;burn_until;hot");
}

/* Two of these never return, so only their frame records lead on, and those do not tell where frames end. */
TEST(signed_frame_records_without_cfi)
{
	check_signed(variant, "frames-signed-fp-only last_call",
		     MAIN ";last_call;ends_in_call;never_returns;hot");
}

static void check_prologue(const char *unwind, const char *program)
{
	const struct stacks *stacks = record(unwind, text("%s %u", program, test_ms()));

	assert_chain(stacks, "(a|hot)", MAIN ";a(;hot)?");
	assert_ticks(stacks, SPIN, 1);
	assert_whole(stacks);
}

TEST(prologue_leaf_and_epilogue)
{
	check_prologue(variant, "prologue");
	assert_unwound_by(variant);
}

TEST(prologue_leaf_and_epilogue_without_cfi)
{
	check_prologue(variant, "prologue-bare");
}

/* The system call is the trampoline's last instruction, and the vDSO has no CFI. */
TEST(return_from_a_signal)
{
	const struct stacks *stacks = record(variant, text("signals storm %u", test_ms()));

	assert_ticks(stacks, MAIN ";storm;kill;" SIGNAL_FRAME, 1);
	assert_chain(stacks, "storm", MAIN ";storm" ANY_CALLEES);
}

LIVE_TESTS(BOTH_UNWINDERS(signed_return_addresses), BOTH_UNWINDERS(signed_with_the_other_key_under_a_signal),
	   BOTH_UNWINDERS(signed_frame_records_without_cfi), BOTH_UNWINDERS(prologue_leaf_and_epilogue),
	   BOTH_UNWINDERS(prologue_leaf_and_epilogue_without_cfi), BOTH_UNWINDERS(return_from_a_signal))
