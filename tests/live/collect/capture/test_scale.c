/* Many processes, many stacks and many unwind rules. */
#include <string.h>

#include "live/support/stacks.h"
#include "workloads/paths.h"

TEST(short_processes)
{
	unsigned int count = emulated() ? 100 : 500;
	const struct stacks *stacks =
		record(variant, text("sh -c 'for i in $(seq %u); do spin-bfd 10; done'", count));
	const struct stacks *spins = read_stacks("--comm spin-bfd");

	assert_chain(stacks, "hot", SPIN);
	assert_ticks(spins, SPIN, count * test_hz() / 100 * (emulated() ? 50 : 90) / 100);
	assert_ticks(spins, "(?!" TRUNCATED ").*", ticks_of_chain(spins, ".*") * 99 / 100);
}

/* The code that a stack's zero and one frames spell. */
static unsigned int code_of(const struct stack *stack)
{
	g_auto(GStrv) frames = g_strsplit(stack->user, ";", 0);
	unsigned int code = 0;

	for (char **frame = frames; *frame; frame++)
		if (strcmp(*frame, "zero") == 0 || strcmp(*frame, "one") == 0)
			code = code << 1 | (**frame == 'o');
	return code;
}

/* Ticks fall at random, so each path lasts for two of them, and then nearly all paths get one. */
TEST(many_call_paths)
{
	run(text("sysprof record -q -F 9999 --unwind %s -- paths many_paths 500 200", variant));

	const struct stacks *stacks = read_stacks("");
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	assert_chain(stacks, "burn_exactly_until",
		     text(MAIN ";many_paths(;zero|;one){%d};burn_exactly_until" ANY_CALLEES, PATH_BITS));
	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++) {
		if (!strstr(row->user, ";burn_exactly_until"))
			continue;

		unsigned int code = code_of(row);

		require(code == path_code(code >> PATH_CHECK_BITS), "no such path was taken: %s", row->user);
		g_hash_table_add(seen, GUINT_TO_POINTER(code));
	}
	assert_in_range(g_hash_table_size(seen), 50000, PATH_COUNT);
	assert_chain(stacks, "hot", MAIN ";many_paths;burn_until;hot");
	assert_ticks(stacks, MAIN ";many_paths;burn_until" ANY_CALLEES, 4500);
	assert_int_equal(json_count(read_json("info"), "lost"), 0);
}

/* Returns the giant's stacks, having checked that a process beside it did not suffer. */
static const struct stacks *record_giant(const char *unwind, const char *scenario)
{
	unsigned int ms = 4 * test_ms();

	record(unwind, text("sh -c 'giant %s %u & spin-bfd %u; wait $!'", scenario, ms, ms));
	assert_chain(read_stacks("--comm spin-bfd"), "hot", SPIN);
	return read_stacks("--comm giant");
}

TEST(three_million_cfi_rows)
{
	const struct stacks *stacks = record_giant(variant, "many_rows");

	assert_chain(stacks, "hot", MAIN ";many_rows;rows_\\d+;hot");
	assert_whole(stacks);
}

/* Four frames in five are larger than a copy, and are whole only once the kernel has their rules. */
TEST(twenty_thousand_frame_sizes)
{
	const struct stacks *stacks = record_giant(variant, "many_sizes");
	uint64_t ticks = ticks_under(stacks, "hot");

	assert_chain(stacks, "hot", "(" MAIN_OR_CUT ";many_sizes|" TRUNCATED ");sized_\\d+;hot");
	assert_ticks(stacks, MAIN ";many_sizes;sized_\\d+;hot",
		     strcmp(variant, "auto") == 0 ? ticks / 2 : ticks / 20);
}

LIVE_TESTS(BOTH_UNWINDERS(short_processes), BOTH_UNWINDERS(many_call_paths),
	   BOTH_UNWINDERS(three_million_cfi_rows), BOTH_UNWINDERS(twenty_thousand_frame_sizes))
