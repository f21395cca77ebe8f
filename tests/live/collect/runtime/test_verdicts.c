/* The checks that every runtime's tests rely on can fail, and do so for the right stacks. */
#include <sys/wait.h>
#include <unistd.h>

#include "live/support/language.h"
#include "live/support/peer.h"

#define CHAIN "_start;main_[j];a_[j];sort;b_[j];hot_[j]"
#define CALLS "main;(a;b;hot|clock)"

/* Evaluates to whether @check passes. In a forked child, a failure ends only that child. */
#define PASSES(check)                                                                                        \
	({                                                                                                   \
		int status;                                                                                  \
		pid_t pid = fork();                                                                          \
                                                                                                             \
		if (pid == 0) {                                                                              \
			close(STDOUT_FILENO);                                                                \
			close(STDERR_FILENO);                                                                \
			check;                                                                               \
			_exit(0);                                                                            \
		}                                                                                            \
		waitpid(pid, &status, 0) == pid &&status == 0;                                               \
	})

static bool is_exact_with(const char *other, uint64_t of_a_thousand)
{
	struct stacks *stacks =
		until_test_ends(g_malloc0(sizeof(*stacks) + 2 * sizeof(struct stack)), g_free);

	stacks->rows[stacks->count++] = (struct stack){ "", CHAIN, "", 1000 - of_a_thousand };
	stacks->rows[stacks->count++] = (struct stack){ "", other, "", of_a_thousand };
	return PASSES(assert_exact(stacks, "\\Q" CHAIN "\\E", CALLS));
}

TEST(three_percent_may_be_elsewhere)
{
	assert_true(is_exact_with("_start;main_[j];clock_[j]", 30));
	assert_false(is_exact_with("_start;main_[j];clock_[j]", 31));
}

TEST(missing_frames_are_not_false)
{
	assert_true(is_exact_with("", 1));
	assert_true(is_exact_with("_start;interpret", 1));
	assert_true(is_exact_with("_start;main_[j];a_[j];sort", 1));
	assert_true(is_exact_with("[truncated];b_[j];hot_[j]", 1));
	assert_true(is_exact_with("_start;main_[j];[unknown]_[j];hot_[j]", 1));
}

TEST(one_false_tick_fails)
{
	assert_false(is_exact_with("_start;main_[j];a_[j];hot_[j]", 1));
	assert_false(is_exact_with("_start;a_[j];b_[j]", 1));
	assert_false(is_exact_with("_start;main_[j];clo_[j]", 1));
	assert_false(is_exact_with(CHAIN ";hot_[j]", 1));
	assert_false(is_exact_with("[truncated];hot_[j];b_[j]", 1));
	assert_false(is_exact_with("_start;main_[j];[unknown]_[j];other_[j]", 1));
}

static struct counts *ten_functions_and(const char *key, uint64_t samples)
{
	struct counts *counts = counts_create();

	for (int i = 0; i < 10; i++)
		counts_add(counts, text("f%d", i), 1000);
	counts_add(counts, key, samples);
	return counts;
}

TEST(a_peer_may_differ_only_by_chance)
{
	struct counts *ours = ten_functions_and("f0", 0);

	assert_true(PASSES(assert_top_ten_agree(ours, ten_functions_and("f3", 100))));
	assert_false(PASSES(assert_top_ten_agree(ours, ten_functions_and("f3", 300))));
	assert_false(PASSES(assert_top_ten_agree(ours, ten_functions_and("missed", 1001))));
}

LIVE_TESTS(CASE(three_percent_may_be_elsewhere), CASE(missing_frames_are_not_false),
	   CASE(one_false_tick_fails), CASE(a_peer_may_differ_only_by_chance))
