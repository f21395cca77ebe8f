/* However a program was built and linked, it has the same stacks, or marked ones. */
#include "live/support/stacks.h"

static const struct stacks *record_spin(const char *unwind, const char *build)
{
	return record(unwind, text("spin-%s %u", build, test_ms()));
}

static void check_spin(const char *unwind, const char *build)
{
	const struct stacks *stacks = record_spin(unwind, build);

	assert_chain(stacks, "hot", SPIN);
	assert_whole(stacks);
	assert_unwound_by(unwind);
}

TEST(gnu_ld)
{
	check_spin(variant, "bfd");
	check_spin(variant, "bfd-fixed");
}

TEST(gold)
{
	check_spin(variant, "gold");
	check_spin(variant, "gold-fixed");
}

TEST(lld)
{
	check_spin(variant, "lld");
	check_spin(variant, "lld-fixed");
}

TEST(static_program)
{
	check_spin(variant, "static");
	check_spin(variant, "static-pie");
}

TEST(library_with_link_base)
{
	check_spin(variant, "library");
}

/* A tick in the two instructions that make or unmake a frame has no way to its caller, so only most are
 * whole. */
TEST(frame_pointers_without_cfi)
{
	const struct stacks *stacks = record_spin(variant, "fp-only");

	assert_chain(stacks, "hot", SPIN "|" TRUNCATED ";hot");
	assert_ticks(stacks, SPIN, enough_ticks());
	assert_whole(stacks);
	assert_unwound_by(variant);
}

TEST(neither_cfi_nor_frame_pointers)
{
	assert_chain(record_spin(variant, "bare"), "hot", MAIN_OR_CUT ";a;hot|" TRUNCATED ";hot");
}

/* The register still holds main's frame pointer, and following it would skip two callers. */
TEST(stale_frame_pointer)
{
	assert_chain(record_spin(variant, "mixed"), "hot", MAIN_OR_CUT ";a;hot|" TRUNCATED ";hot");
}

/* How far beyond main it gets depends on whether libc keeps frame pointers. */
TEST(unwind_fp)
{
	const struct stacks *stacks = record_spin("fp", "fp");

	assert_ticks(stacks, "(?=.*;main;)" MAIN_OR_CUT ";a;hot",
		     MAX(enough_ticks(), ticks_under(stacks, "hot") * 99 / 100));
}

TEST(unwind_none)
{
	assert_chain(record_spin("none", "bfd"), "hot", TRUNCATED ";hot");
}

LIVE_TESTS(BOTH_UNWINDERS(gnu_ld), BOTH_UNWINDERS(gold), BOTH_UNWINDERS(lld), BOTH_UNWINDERS(static_program),
	   BOTH_UNWINDERS(library_with_link_base), BOTH_UNWINDERS(frame_pointers_without_cfi),
	   BOTH_UNWINDERS(neither_cfi_nor_frame_pointers), BOTH_UNWINDERS(stale_frame_pointer),
	   CASE(unwind_fp), CASE(unwind_none))
