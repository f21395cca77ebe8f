/* Code without CFI that jumps indirectly: its callers are shown where its frame is its own, and only there.
 */
#include "live/support/stacks.h"

#define UNNAMED "[^;]+"

static const struct stacks *record_scenario(const char *unwind, const char *program, const char *scenario)
{
	return record(unwind, text("%s %s %u", program, scenario, test_ms()));
}

static void assert_cut_at(const char *unwind, const char *scenario, const char *leaf)
{
	const struct stacks *stacks = record_scenario(unwind, "jumps", scenario);

	assert_chain(stacks, leaf, text(TRUNCATED ";%s(;hot)?", leaf));
	assert_ticks(stacks, text(TRUNCATED ";%s", leaf), 1);
}

TEST(callers_on_another_stack)
{
	assert_cut_at(variant, "by_register", "register_leaf");
	assert_cut_at(variant, "by_index", "index_leaf");
	assert_cut_at(variant, "until_yield", "yield_leaf");
	assert_cut_at(variant, "with_frame_pointer", "frame_pointer_leaf");
	assert_cut_at(variant, "by_call", "frameless_leaf");
}

TEST(callers_on_another_stack_without_symbols)
{
	static const char *const scenarios[] = { "by_register", "with_frame_pointer", "by_call" };

	for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
		const struct stacks *stacks = record_scenario("auto", "jumps-stripped", scenarios[i]);

		assert_ticks(stacks, TRUNCATED ";" UNNAMED ";hot", MAX(ticks_under(stacks, "hot"), 1));
	}
}

TEST(jumps_inside_a_function)
{
	const struct stacks *stacks = record_scenario(variant, "jumps", "jump_table");

	assert_chain(stacks, "hot", MAIN ";(jump_table|jump_table\\.cold;rare);hot");
	assert_ticks(stacks, MAIN ";jump_table\\.cold;rare;hot", 1);
	assert_chain(record_scenario(variant, "jumps", "threaded"), "hot", MAIN ";threaded;hot");
	assert_chain(record_scenario(variant, "jumps-stripped", "jump_table"), "hot",
		     UNNAMED ";__libc_start_main;" CALLS_MAIN ";main(;" UNNAMED "){1,2};hot");
}

LIVE_TESTS(BOTH_UNWINDERS(callers_on_another_stack), CASE(callers_on_another_stack_without_symbols),
	   BOTH_UNWINDERS(jumps_inside_a_function))
