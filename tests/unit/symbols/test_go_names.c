/* Go's own tables, as made by whichever release is on PATH. */
#include "unit/support/names_rig.h"

#include "binary/gopclntab.h"

#define SAMPLES 2000

static void build(const char *environment, const char *options, const char *linker_options)
{
	print_message("%s go build %s %s\n", environment, options, linker_options);
	shell("cp \"$SRC\"/*.go .; export GOCACHE=\"${GOCACHE:-$PWD/cache}\";"
	      "%s go build -o full -ldflags='%s' %s; %s go build -o bare -ldflags='-s -w %s' %s",
	      environment, linker_options, options, environment, linker_options, options);
}

/* The two builds have the same code, but not always at the same address. */
static uint64_t start_of(struct binary *binary, const char *wanted)
{
	g_autoptr(GoTable) table = go_table_create(binary);
	struct go_function function;

	assert_non_null(table);
	for (uint64_t start = go_table_next(table, 0); start != UINT64_MAX;
	     start = go_table_next(table, start))
		if (go_table_find(table, start, &function) &&
		    !g_strcmp0(keep_string(go_table_name(table, &function)), wanted))
			return start;
	return 0;
}

static void check_builds(void)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) full = open_binary("full");
	g_autoptr(Binary) bare = open_binary("bare");
	uint64_t hot = symbol_address("full", "main.hot");
	uint64_t size = strtoull(shell("llvm-nm -S full | awk '$4 == \"main.hot\" { print $2 }'"), NULL, 16);
	uint64_t shift = start_of(bare, "main.hot") - hot;
	uint64_t first = symbol_address("full", "runtime.text");
	bool found_leaf = false;

	assert_null(binary_section(bare, ".symtab"));
	assert_int_equal(start_of(full, "main.hot"), hot);
	assert_int_equal(function_at(rig->profile, rig_locate(rig, bare, hot + shift))->size, size);
	for (uint64_t address = hot; address < hot + size; address++)
		found_leaf |= g_str_equal(
			chain_at(rig->profile, rig_locate(rig, bare, address + shift)),
			"main.leaf program.go:7 < main.middle program.go:11 < main.hot program.go:17");
	assert_true(found_leaf);
	for (uint64_t address = first; address < hot; address += (hot - first) / SAMPLES) {
		profile_id location = rig_locate(rig, full, address);

		/* The rest is padding or C. */
		if (strchr(name_at(rig->profile, location), '.') &&
		    profile_location(rig->profile, location)->line)
			assert_string_equal(chain_at(rig->profile, rig_locate(rig, bare, address + shift)),
					    chain_at(rig->profile, location));
	}
}

/* The frame sizes in .debug_frame are made from the same table, by Go's linker. */
static void check_frames(void)
{
	g_autoptr(Binary) bare = open_binary("bare");
	g_autoptr(GoTable) table = go_table_create(bare);
	uint64_t start = start_of(bare, "main.main");
	const char *offsets = shell("llvm-dwarfdump --debug-frame full | sed -n '/pc=0*%jx\\./,/^$/p' | sed "
				    "-n 's/.*def_cfa_offset.*: +*//p' | sort -un | sed -n '1p;$p'",
				    (uintmax_t)symbol_address("full", "main.main"));
	struct go_function function;
	struct go_frame frame;
	uint32_t largest = 0;
	char *rest;

	assert_true(go_table_find(table, start, &function));
	for (uint64_t address = start; address < function.end; address = frame.end) {
		assert_true(go_table_frame(table, &function, address, &frame));
		assert_int_equal(frame.start, address);
		largest = MAX(largest, frame.size);
	}
	uint64_t at_entry = strtoull(offsets, &rest, 10);

	assert_int_not_equal(largest, 0);
	assert_int_equal(largest, strtoull(rest, NULL, 10) - at_entry);
	assert_true(go_table_find(table, start_of(bare, "runtime.goexit"), &function));
	assert_true(function.flags & GO_TOPFRAME);
}

static void stripping_changes_nothing(void **state G_GNUC_UNUSED)
{
	build("CGO_ENABLED=0", "program.go", "-compressdwarf=false");
	check_builds();
	check_frames();
	build("CGO_ENABLED=0", "-buildmode=pie program.go", "");
	check_builds();
}

static void other_machines_tables_are_read(void **state G_GNUC_UNUSED)
{
	build("CGO_ENABLED=0 GOARCH=arm64", "program.go", "");
	check_builds();
	build("CGO_ENABLED=0 GOARCH=386", "program.go", "");
	check_builds();
}

static void cgo_keeps_both_languages(void **state G_GNUC_UNUSED)
{
	for (const char *const *linker = (const char *[]){ "bfd", "lld", NULL }; *linker; linker++) {
		build("CGO_ENABLED=1 CC=cc", "-buildmode=pie program.go with_c.go",
		      keep_string(g_strdup_printf("-extldflags=-fuse-ld=%s", *linker)));
		check_builds();
		g_autoptr(Rig) rig = rig_create();
		g_autoptr(Binary) full = open_binary("full");
		profile_id location = rig_locate(rig, full, symbol_address("full", "in_c"));

		rig_finish(rig);
		assert_string_equal(chain_at(rig->profile, location), "in_c with_c.go:3");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stripping_changes_nothing),
		cmocka_unit_test(other_machines_tables_are_read),
		cmocka_unit_test(cgo_keeps_both_languages),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
