/* Ticks in the kernel have its frames, under the user's where there are any. */
#include "live/support/sampler.h"
#include "live/support/stacks.h"

/* The stacks that have a kernel frame called @function. */
static const struct stacks *through_kernel(const struct stacks *all, const char *function)
{
	struct stacks *chosen = g_malloc0(sizeof(*chosen) + all->count * sizeof(struct stack));
	const char *pattern = text("(^|;)(%s)(;|$)", function);

	for (size_t i = 0; i < all->count; i++)
		if (matches(all->rows[i].kernel, pattern))
			chosen->rows[chosen->count++] = all->rows[i];
	return until_test_ends(chosen, g_free);
}

TEST(system_call)
{
	const struct stacks *stacks = record(variant, text("kernel system_call %u", test_ms()));

	assert_chain(through_kernel(stacks, "vfs_read"), "system_call", MAIN ";system_call;read");
	assert_whole(stacks);
	assert_unwound_by(variant);
}

TEST(page_fault)
{
	const struct stacks *stacks = record(variant, text("kernel page_fault %u", 2 * test_ms()));

	assert_chain(stacks, "touch", MAIN ";page_fault;touch");
	assert_ticks(through_kernel(stacks, "handle_mm_fault"), MAIN ";page_fault;touch", enough_ticks() / 4);
	assert_whole(stacks);
	assert_unwound_by(variant);
}

TEST(vfork_parent)
{
	const struct stacks *stacks = record(variant, text("kernel vfork_parent %u", test_ms()));

	assert_chain(stacks, "_*vfork", MAIN ";vfork_parent;vfork");
	assert_ticks(through_kernel(stacks, "kernel_clone"), MAIN ";vfork_parent;vfork", enough_ticks() / 4);
	assert_whole(stacks);
}

TEST(kernel_thread)
{
	struct child *recorder =
		start_recorder(text("sysprof record -q -F %u --unwind %s", test_hz(), variant));

	run(text("kernel kernel_thread %u", test_ms()));
	stop_recorder(recorder);

	const struct stacks *ours = through_kernel(read_stacks(""), "aio_fsync_work");

	assert_ticks(ours, "", enough_ticks() / 10);
	for (size_t i = 0; i < ours->count; i++) {
		assert_matches(ours->rows[i].comm, "^kworker/");
		assert_string_equal(ours->rows[i].user, "");
		assert_matches(ours->rows[i].kernel,
			       "^ret_from_fork.*;kthread;worker_thread;(.+;)?aio_fsync_work");
	}
}

LIVE_TESTS(BOTH_UNWINDERS(system_call), BOTH_UNWINDERS(page_fault), BOTH_UNWINDERS(vfork_parent),
	   BOTH_UNWINDERS(kernel_thread))
