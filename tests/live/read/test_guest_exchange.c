/* A recording made on one architecture reads on the other just as it did at home. Guests pass them as mail.
 */
#include "live/support/names.h"

#ifdef __x86_64__
#define HERE "x86-64"
#define THERE "arm64"
#else
#define HERE "arm64"
#define THERE "x86-64"
#endif

static const char *const views[] = {
	"report",
	"report --by line",
	"report --by opcode --library gone",
	"export --format folded",
	"annotate --unfold --symbol planted",
	"inspect --symbol planted",
};

static const char *show(size_t view)
{
	return run(text("sysprof %s", views[view]))->out;
}

TEST(leave_a_recording)
{
	record("auto", text("%s planted %u", place("slow_line", "gone"), test_ms()));
	/* An emulator may be too slow to read the lines in the time that record allows. */
	run("sysprof symbolize");
	run("rm gone");
	run("cp profile.sysprof /mail/out/" HERE ".sysprof");
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		write_file(text("/mail/out/" HERE ".%zu", i), show(i));
}

TEST(read_the_others)
{
	run("cp /mail/" THERE ".sysprof profile.sysprof");
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		assert_string_equal(show(i), read_file(text("/mail/" THERE ".%zu", i)));

	const char *listing = run("sysprof annotate --unfold --symbol planted")->out;

	assert_chain(read_stacks(""), "planted", MAIN ";planted" ANY_CALLEES);
	assert_matches(listing, "native " THERE " code");
	assert_matches(listing, "(?s)slow_line\\.c:19.*\\+0x[0-9a-f]+  u?div.*(call|bl) +<free@plt>");
}

LIVE_TESTS(CASE(leave_a_recording), CASE(read_the_others))
