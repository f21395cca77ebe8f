/* What real toolchains make is readable, from the recording to the report. */
#include "live/support/names.h"

#include <inttypes.h>

#define GO_MAIN "runtime\\.goexit(\\.abi0)?;runtime\\.main;main\\.main"
#define CXX_TURN MAIN ";mill::Wheel::turn"
#define LEAST_DWARF_BYTES 100000000

/* For programs that count rounds of 100,000 steps, each of which waits for the one before. */
static unsigned int rounds(void)
{
	return (emulated() ? 2 : 10) * test_ms();
}

static const char *program(const char *name)
{
	return built(text("tests/languages/%s", name));
}

static const char *folded(const char *options)
{
	return run(text("sysprof export --format folded %s", options))->out;
}

static const struct stacks *record_go(const char *name)
{
	const struct stacks *stacks = record("auto", text("%s %u", program(name), rounds()));

	assert_ticks(stacks, GO_MAIN ";main\\.outer;main\\.hot", enough_ticks() / 2);
	assert_int_equal(ticks_of_chain(stacks, "(?!" GO_MAIN ";main\\.outer;main\\.hot$).*main\\.hot"), 0);
	assert_matches(folded(""), ";main\\.outer;main\\.inner_\\[i\\];main\\.hot \\d+\n");
	return stacks;
}

TEST(go)
{
	record_go(variant);
}

#ifdef __x86_64__
/* Before Go 1.21, asmcgocall keeps no frame that leads to its caller, and the gap is marked. */
#define CALLS_C GO_MAIN ";main\\.callC;main\\._Cfunc_hot_in_c;(runtime\\.cgocall|\\[unknown\\])"
#else
/* There asmcgocall overwrites the frame pointer, and no register leads back to the goroutine. */
#define CALLS_C TRUNCATED
#endif

/*
 * In a stripped program, Go 1.19 leaves hot_in_c in .dynsym and Go 1.26 does not. Without a symbol, a frame
 * is shown by the start of its function, which the program prints.
 */
static const char *hot_in_c(const char *name)
{
	if (!g_str_has_suffix(name, "-stripped"))
		return "hot_in_c";
	uint64_t start = g_ascii_strtoull(run(text("%s 0", program(name)))->err, NULL, 16);

	return text("(hot_in_c|%s\\+0x%" PRIx64 ")", name, start);
}

TEST(go_with_c)
{
	assert_ticks(record_go(variant), text(CALLS_C ";runtime\\.asmcgocall;%s", hot_in_c(variant)),
		     enough_ticks() / 2);
}

TEST(cxx_with_inlined_calls)
{
	const struct stacks *stacks = record("auto", text("%s %u", program("c++"), test_ms()));

	assert_chain(stacks, "mill::hot<long>", CXX_TURN ";mill::hot<long>");
	assert_matches(folded(""), ";main;mill::Wheel::turn;mill::step_\\[i\\];mill::hot<long> \\d+\n");
	assert_false(matches(folded("--no-inline"), "_\\[i\\]"));
	assert_matches(run("sysprof report --full-names")->out, "mill::hot<long>\\(long\\)");
}

#define THROWS MAIN ";catches;cleans_up(\\.cold)?"
#define SEARCH "(_Unwind_Find_FDE|__gxx_personality_v0)"

/* The hand-over is libgcc's last two calls. How much of the time they take depends on the CPU. */
#define HAND_OVER_CALLS 2

/* How many functions the unwinder's entry points call in stacks that are truncated. */
static unsigned int count_truncated_callees(const struct stacks *stacks)
{
	g_autoptr(GHashTable) callees = g_hash_table_new(g_str_hash, g_str_equal);

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++)
		if (matches(row->user, "^" TRUNCATED ";_Unwind_[^;]*;"))
			g_hash_table_add(callees, split_text(row->user, ";")[2]);
	return g_hash_table_size(callees);
}

/* Once libgcc has put the handler's registers in place of its own, nothing says who called it. */
TEST(cxx_exceptions)
{
	const struct stacks *stacks = record(variant, text("%s %u", program("throws"), 3 * test_ms()));

	assert_chain(stacks, "_Unwind_RaiseException",
		     "(" THROWS ";throws;__cxa_throw|" TRUNCATED ");_Unwind_RaiseException" ANY_CALLEES);
	assert_ticks(stacks, "(" THROWS "|" TRUNCATED ");_Unwind_Resume" ANY_CALLEES,
		     MAX(ticks_under(stacks, "_Unwind_Resume"), 1));
	/* The search for the handler comes before the hand-over, so it always has its callers. */
	assert_true(ticks_under(stacks, SEARCH) > 0);
	assert_int_equal(ticks_of_chain(stacks, TRUNCATED ";(.+;)?" SEARCH ANY_CALLEES), 0);
	assert_in_range(count_truncated_callees(stacks), 0, HAND_OVER_CALLS);
}

TEST(rust)
{
	const struct stacks *stacks = record("auto", text("%s %u", program("rust"), rounds()));

	assert_ticks(stacks, MAIN ";.*;spin::main;<?spin::mill::Wheel>?::turn;spin::mill::hot",
		     enough_ticks() / 2);
	assert_false(matches(folded(""), "::h[0-9a-f]{16}|;_ZN|;_R"));
}

static const char *strip_cxx(void)
{
	shell(text("mkdir debug; objcopy --only-keep-debug %s debug/kept; strip -o app %s", program("c++"),
		   program("c++")));
	return text("./app %u", test_ms());
}

static void assert_cxx_named(void)
{
	assert_chain(read_stacks(""), "mill::hot<long>", CXX_TURN ";mill::hot<long>");
	assert_matches(folded(""), ";mill::step_\\[i\\];");
}

TEST(debug_dir)
{
	run(text("sysprof record -F %u --debug-dir debug -- %s", test_hz(), strip_cxx()));
	assert_cxx_named();
}

TEST(symbolize_later)
{
	assert_matches(whole_hints(run(text("sysprof record -F %u -- %s", test_hz(), strip_cxx()))->err),
		       "app \\(\\d+\\): \\d+% of ticks are unnamed.*sysprof symbolize");

	uint64_t ticks = json_count(read_json("info"), "ticks");

	assert_false(matches(folded(""), "mill"));
	run("rm app");
	run("sysprof symbolize --debug-dir debug");
	assert_cxx_named();
	assert_int_equal(json_count(read_json("info"), "ticks"), ticks);
}

static uint64_t dwarf_bytes(const char *path)
{
	const char *script = text("size -A %s | awk \"/^.debug/ { sum += \\$2 } END { print sum }\"", path);

	return g_ascii_strtoull(shell(script)->out, NULL, 10);
}

TEST(much_dwarf_costs_no_ticks)
{
	unsigned int ms = 5 * test_ms();

	assert_in_range(dwarf_bytes(program("bulky")), LEAST_DWARF_BYTES, UINT32_MAX);
	assert_ticks(record("auto", text("%s %u", program("bulky"), ms)), MAIN ";count_words" ANY_CALLEES,
		     ms * test_hz() / 1000 * 9 / 10);

	json_t *info = read_json("info");

	assert_int_equal(json_count(info, "lost"), 0);
	assert_int_equal(json_count(json_object_get(info, "stop_reasons"), "buffer_full"), 0);
}

/* script gives it a terminal. The run is short, so nearly all of the DWARF is still unread at its end. */
TEST(much_dwarf_shows_progress)
{
	const char *command =
		text("script -qec 'sysprof record -F %u -- %s 100' /dev/null", test_hz(), program("bulky"));

	assert_matches(run(command)->out,
		       "(?s)\r[^\r\n]*Reading source lines: \\d+ to go.*Ticks per symbol:");

	/* Whatever lines the recorder had no time for can be added. */
	run("sysprof symbolize");
	assert_matches(folded(""), ";count_words;[^;]+_\\[i\\];");
}

LIVE_TESTS(VARIANT(go, "go"), VARIANT(go, "go-stripped"), VARIANT(go_with_c, "cgo"),
	   VARIANT(go_with_c, "cgo-stripped"), CASE(cxx_with_inlined_calls), BOTH_UNWINDERS(cxx_exceptions),
	   CASE(rust), CASE(debug_dir), CASE(symbolize_later), CASE(much_dwarf_costs_no_ticks),
	   CASE(much_dwarf_shows_progress))
