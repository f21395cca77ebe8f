/*
 * Lines and inlined calls in programs whose linker or compiler has dropped or folded code. Each is held to a
 * reference: a build of the same instructions in which every function is kept, at an address of its own.
 */
#include "unit/support/names_rig.h"

#include "binary/fde.h"

static const char *const COMPILERS[] = { "gcc", "clang" };
static const char *const FOLDING_LINKERS[] = { "gold", "lld", "mold" };

struct bounds {
	uint64_t start;
	uint64_t size;
};

/* Of the first function whose symbol matches @pattern. */
static struct bounds bounds_of(const char *path, const char *pattern)
{
	char *line = (char *)shell("llvm-nm -S --defined-only %s | grep -E -m 1 ' [tTW] %s$'", path, pattern);
	uint64_t start = strtoull(line, &line, 16);

	return (struct bounds){ start, strtoull(line, NULL, 16) };
}

/* What is said of each byte of a function. */
struct description {
	const char *symbol;
	const char *chains; /* one a line */
	const char *notes;
};

static struct description describe(const char *path, const char *pattern)
{
	struct bounds function = bounds_of(path, pattern);
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary(path);
	GString *chains = g_string_new(NULL);

	for (uint64_t offset = 0; offset < function.size; offset++)
		rig_locate(rig, binary, function.start + offset);
	rig_finish(rig);

	const struct profile_function *row =
		function_at(rig->profile, rig_locate(rig, binary, function.start));

	for (uint64_t offset = 0; offset < function.size; offset++) {
		profile_id location = rig_locate(rig, binary, function.start + offset);

		assert_ptr_equal(function_at(rig->profile, location), row);
		g_string_append_printf(chains, "%s\n", chain_at(rig->profile, location));
	}
	return (struct description){ keep_string(g_strdup(
					     profile_string(rig->profile, row->linkage_name ?: row->name))),
				     keep_string(g_string_free(chains, FALSE)), all_notes(rig->profile) };
}

static const char *live_chains_of(const char *reference)
{
	const char *chains = describe(reference, "(_Z4)?livev?").chains;

	assert_contains(chains, "live_part dropped.c:16 < live dropped.c:22\n");
	assert_null(strstr(chains, "dead"));
	return chains;
}

static void assert_live_code_keeps(const char *chains, const char *link)
{
	shell("%s -o program", link);
	if (!g_str_equal(describe("program", "(_Z4)?livev?").chains, chains))
		fail_msg("after %s, its lines are:\n%s", link, describe("program", "(_Z4)?livev?").chains);
}

#define AT_MINUS_1(section) " -Wl,-z,dead-reloc-in-nonalloc=.debug_" section "=0xffffffffffffffff"

static void check_each_linker(const char *chains, const char *inputs)
{
	static const char with_other_tombstone[] =
		"lld" AT_MINUS_1("line") AT_MINUS_1("info") AT_MINUS_1("addr");
	static const char *const linkings[] = {
		"bfd",         "gold",         "lld",
		"mold",        "bfd -no-pie",  "gold -no-pie",
		"lld -no-pie", "mold -no-pie", with_other_tombstone,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(linkings); i++)
		assert_live_code_keeps(
			chains, keep_string(g_strdup_printf("gcc %s -fuse-ld=%s", inputs, linkings[i])));
}

static void a_collected_function_lends_no_lines(void **state G_GNUC_UNUSED)
{
	for (size_t i = 0; i < G_N_ELEMENTS(COMPILERS); i++) {
		for (int version = 4; version <= 5; version++) {
			shell("%s -O1 -gdwarf-%d -ffunction-sections -DLIVE -DDEAD_FUNCTION= -c "
			      "\"$SRC/dropped.c\" -o both.o; gcc both.o -o reference",
			      COMPILERS[i], version);
			check_each_linker(live_chains_of("reference"), "both.o -Wl,--gc-sections");
		}
	}
}

/* The copy that is kept has another size, so no linker points the discarded copy's DWARF at it. */
static void a_discarded_comdat_lends_no_lines(void **state G_GNUC_UNUSED)
{
	for (size_t i = 0; i < G_N_ELEMENTS(COMPILERS); i++) {
		shell("set -- %s -x c++ -O1 -g -c; used='inline __attribute__((used))';"
		      "echo \"$used void dead() {}\" | \"$@\" - -o kept.o;"
		      "\"$@\" -DLIVE -DDEAD_FUNCTION=\"$used\" \"$SRC/dropped.c\" -o both.o; gcc both.o -o "
		      "reference",
		      COMPILERS[i]);
		check_each_linker(live_chains_of("reference"), "kept.o both.o");
	}
}

/* After a partial link, even the ranges and the line sequence of the second unit start above 0. */
static void functions_that_gold_leaves_at_offsets_lend_no_lines(void **state G_GNUC_UNUSED)
{
	for (size_t i = 0; i < G_N_ELEMENTS(COMPILERS); i++) {
		shell("set -- %s -O1 -c \"$SRC/dropped.c\"; \"$@\" -g -DDEAD_SECTION -o dead.o;"
		      "\"$@\" -g -DLIVE -o live.o; \"$@\" -DLIVE -o bare.o; gcc live.o -o reference;"
		      "echo '.text; .skip 1500; .section .note.GNU-stack,\"\"' | as -o padding.o; ld -r "
		      "padding.o dead.o -o shifted.o;"
		      "gcc -fuse-ld=gold -Wl,--gc-sections shifted.o bare.o -o undescribed",
		      COMPILERS[i]);
		assert_in_range(bounds_of("undescribed", "live").start, 1500, 4000);
		assert_null(strstr(describe("undescribed", "live").chains, "dropped.c"));
		assert_live_code_keeps(live_chains_of("reference"),
				       "gcc -fuse-ld=gold -Wl,--gc-sections shifted.o live.o");
	}
}

static void dropped_frame_descriptions_cover_nothing(void **state G_GNUC_UNUSED)
{
	static const char *const linkers[] = { "bfd", "gold", "lld", "mold" };

	for (size_t i = 0; i < G_N_ELEMENTS(COMPILERS); i++) {
		shell("set -- %s -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables -c "
		      "\"$SRC/dropped.c\";"
		      "\"$@\" -DDEAD_SECTION -o dead.o; \"$@\" -DLIVE -o live.o",
		      COMPILERS[i]);
		for (size_t j = 0; j < G_N_ELEMENTS(linkers); j++) {
			shell("gcc -fuse-ld=%s -Wl,--gc-sections dead.o live.o -o program", linkers[j]);
			struct bounds live = bounds_of("program", "live");
			g_autoptr(Binary) binary = open_binary("program");
			g_autoptr(FdeTable) table = fde_table_create(binary);
			struct fde fde;

			for (uint64_t address = live.start; address < live.start + live.size; address++) {
				assert_true(fde_table_find(table, address, &fde));
				assert_int_equal(fde.start, live.start);
				assert_int_equal(fde.end, live.start + live.size);
			}
			/* The C runtime's start-up code has no FDE of its own. */
			assert_false(fde_table_find(table, symbol_address("program", "frame_dummy"), &fde));
		}
	}
}

/* Either name is fair, but each line and inlined call must be the one that the function of that name has. */
static void assert_has_own_lines(const char *pattern, const char *inlined_name)
{
	struct description folded = describe("folded", pattern);

	assert_contains(folded.chains, inlined_name);
	assert_string_equal(folded.chains, describe("reference", folded.symbol).chains);
	assert_string_equal(folded.notes, "");
}

/* Without this, a tool that no longer folded them would pass every test. */
static void assert_folded(const char *pattern)
{
	assert_string_equal(
		shell("llvm-nm folded | grep -E ' [tTW] %s$' | cut -d' ' -f1 | sort -u | wc -l", pattern),
		"1");
}

#define TWINS "(_Z[L0-9]+)?(first_)?twinv?"

static void link_folded(const char *objects, const char *linker, const char *pattern)
{
	shell("gcc %s -o reference; gcc %s -fuse-ld=%s -Wl,--icf=all -o folded", objects, objects, linker);
	assert_folded(pattern);
}

static void functions_that_a_linker_folds_keep_their_own_lines(void **state G_GNUC_UNUSED)
{
	static const char *const compilers[] = { "gcc -fno-ipa-icf -gdwarf-5", "clang -gdwarf-4",
						 "gcc -x c++ -fno-ipa-icf -gdwarf-4",
						 "clang -x c++ -gdwarf-5" };

	for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
		/* Across units, gold folds only functions that have no .eh_frame. */
		shell("for part in 0 1 2; do %s -O2 -fno-asynchronous-unwind-tables -fno-exceptions "
		      "-ffunction-sections -DPART=$part -c \"$SRC/folded.c\" -o "
		      "$part.o; done",
		      compilers[i]);
		for (size_t j = 0; j < G_N_ELEMENTS(FOLDING_LINKERS); j++) {
			print_message("%s: %s\n", compilers[i], FOLDING_LINKERS[j]);
			link_folded("0.o", FOLDING_LINKERS[j], TWINS);
			assert_has_own_lines(TWINS, "_part");
			link_folded("1.o 2.o", FOLDING_LINKERS[j], TWINS);
			assert_has_own_lines(TWINS, "_part");
		}
	}
}

static void functions_that_gcc_folds_keep_their_own_lines(void **state G_GNUC_UNUSED)
{
	static const char *const options[] = { "-g -DLINKAGE=static", "-g -DLINKAGE=static -x c++",
					       "-g -flto", "-g1 -DLINKAGE=static", "-g1 -flto" };

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		print_message("%s\n", options[i]);
		shell("set -- gcc -O2 %s \"$SRC/folded.c\"; \"$@\" -o folded; \"$@\" -fno-ipa-icf -o "
		      "reference",
		      options[i]);
		assert_folded(TWINS);
		assert_has_own_lines(TWINS, "_part");
	}
}

static void instances_and_overloads_keep_their_own_lines(void **state G_GNUC_UNUSED)
{
	static const char *const compilers[] = { "gcc -fno-ipa-icf", "clang" };

	for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
		shell("%s -O2 -g -ffunction-sections -c \"$SRC/folded.cc\" -o pairs.o", compilers[i]);
		for (size_t j = 0; j < G_N_ELEMENTS(FOLDING_LINKERS); j++) {
			print_message("%s: %s\n", compilers[i], FOLDING_LINKERS[j]);
			link_folded("pairs.o", FOLDING_LINKERS[j], "_Z8instance.*");
			assert_has_own_lines("_Z8instance.*", "::step");
			assert_folded("_Z8overload.*");
			assert_has_own_lines("_Z8overload.*", "::step");
		}
	}
}

static void functions_that_rustc_merges_keep_their_own_lines(void **state G_GNUC_UNUSED)
{
	shell("unset MAKEFLAGS MFLAGS; export RUSTC_BOOTSTRAP=1; set -- rustc -O -g -C codegen-units=1 -C "
	      "prefer-dynamic --crate-type "
	      "dylib \"$SRC/folded.rs\";"
	      "\"$@\" -o folded; \"$@\" -Z merge-functions=disabled -o reference");
	assert_folded(".*mangled_.*");
	assert_has_own_lines(".*mangled_.*", "_part");
	assert_folded("plain_.*");
	assert_has_own_lines("plain_.*", "_part");
}

static void assert_has_no_lines(const char *pattern)
{
	struct description folded = describe("folded", pattern);

	assert_null(strstr(folded.chains, "folded.c"));
	assert_contains(folded.notes, "identical functions were folded");
}

static void lines_that_may_be_anothers_are_left_out(void **state G_GNUC_UNUSED)
{
	shell("gcc -O2 -g \"$SRC/folded.cc\" -o folded");
	assert_folded(".*6hiddenEv.*");
	assert_has_no_lines(".*6hiddenEv.*");

	/* Split DWARF has line tables, and no functions to hold them to. */
	shell("for part in 1 2; do clang -O2 -g -gsplit-dwarf -ffunction-sections -DPART=$part -c "
	      "\"$SRC/folded.c\" -o $part.o; done");
	link_folded("1.o 2.o", "lld", TWINS);
	assert_has_no_lines(TWINS);
}

static void a_twin_that_gcc_inlines_is_left_out(void **state G_GNUC_UNUSED)
{
	shell("set -- gcc -O3 -g --param max-inline-insns-auto=1000 -shared -fPIC \"$SRC/inlined_twins.c\";"
	      "\"$@\" -o folded; \"$@\" -fno-ipa-icf -o reference");
	struct description folded = describe("folded", "second");

	assert_contains(describe("reference", "second").chains,
			"second_part inlined_twins.c:16 < second inlined_twins.c:33\n");
	assert_null(strstr(folded.chains, "_part"));
	assert_contains(folded.chains, "\nsecond inlined_twins.c:33\n");
	assert_contains(folded.chains, "unrelated inlined_twins.c:22 < second inlined_twins.c:34\n");
	assert_contains(folded.notes, "identical functions were folded");
}

static void an_alias_keeps_its_name_and_the_lines(void **state G_GNUC_UNUSED)
{
	static const char *const compilers[] = { "gcc", "gcc -flto", "clang" };

	for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
		shell("%s -O2 -g \"$SRC/folded.c\" -DPART=1 -DALIAS -fPIC -shared -o aliased.so",
		      compilers[i]);
		assert_contains(describe("aliased.so", "first_twin").chains,
				"first_part folded.c:15 < alias folded.c:22\n");
	}
}

static void a_renamed_function_keeps_its_code(void **state G_GNUC_UNUSED)
{
	shell("gcc -O2 -g -DLINKAGE=static \"$SRC/folded.c\" -o folded");
	uint64_t start = symbol_address("folded", "twin");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("folded");
	profile_id location = rig_locate(rig, binary, start);

	assert_string_equal(name_at(rig->profile, location), "twin");
	profile_add_code(rig->profile,
			 &(struct profile_code){ profile_location(rig->profile, location)->function, 4, 0,
						 (const uint8_t *)"code" });
	rig_finish(rig);
	assert_string_equal(name_at(rig->profile, location), "first_twin");
	assert_string_equal(rig_name_at(rig, binary, start + 4), "first_twin");
	assert_int_equal(profile_code(rig->profile, profile_code_end(rig->profile) - 1)->function,
			 profile_location(rig->profile, location)->function);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_collected_function_lends_no_lines),
		cmocka_unit_test(a_discarded_comdat_lends_no_lines),
		cmocka_unit_test(functions_that_gold_leaves_at_offsets_lend_no_lines),
		cmocka_unit_test(dropped_frame_descriptions_cover_nothing),
		cmocka_unit_test(functions_that_a_linker_folds_keep_their_own_lines),
		cmocka_unit_test(functions_that_gcc_folds_keep_their_own_lines),
		cmocka_unit_test(instances_and_overloads_keep_their_own_lines),
		cmocka_unit_test(functions_that_rustc_merges_keep_their_own_lines),
		cmocka_unit_test(lines_that_may_be_anothers_are_left_out),
		cmocka_unit_test(a_twin_that_gcc_inlines_is_left_out),
		cmocka_unit_test(an_alias_keeps_its_name_and_the_lines),
		cmocka_unit_test(a_renamed_function_keeps_its_code),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
