/* One program, with its debug information in every form and place. */
#include "unit/support/names_rig.h"

#include <fcntl.h>

#define TREE_PATH                                                                                            \
	"id=$(llvm-readelf -n %s | sed -n 's/.*Build ID: //p'); path=.build-id/$(echo $id | sed "            \
	"'s|..|&/|').debug;"

static const char *chain_in(struct rig *rig, struct binary *binary, const char *unstripped)
{
	profile_id location = rig_locate(rig, binary, symbol_address(unstripped, "mark"));

	rig_finish(rig);
	return chain_at(rig->profile, location);
}

/* Returns the notes. */
static const char *check(const char *path, const char *unstripped, const char *debug_directory,
			 const char *expected)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary(path);

	if (debug_directory)
		debug_search_add_directory(symbolizer_debug_search(rig->symbolizer), debug_directory);
	assert_string_equal(chain_in(rig, binary, unstripped), expected);
	return all_notes(rig->profile);
}

static void every_form_of_dwarf_gives_the_chain(void **state G_GNUC_UNUSED)
{
	static const char *const builds[] = {
		"cc -gdwarf-2",
		"cc -gdwarf-4",
		"cc -gdwarf-5",
		"cc -g -gdwarf64",
		"cc -g -no-pie",
		"cc -g -static-pie",
		"cc -g -ffunction-sections -Wl,--gc-sections",
		"clang -gdwarf-4",
		"clang -gdwarf-5 -fuse-ld=lld",
		"clang -g --target=i386-linux-gnu -nostdlib -fuse-ld=lld -e main",
		"clang -g --target=aarch64-linux-gnu -nostdlib -fuse-ld=lld -e main",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		print_message("%s\n", builds[i]);
		shell("%s -O1 \"$SRC/inlined.c\" -o form; llvm-objcopy -R .debug_aranges form", builds[i]);
		assert_string_equal(check("form", "form", NULL, WHOLE_CHAIN), "");
	}
}

static void compressed_sections_are_read(void **state G_GNUC_UNUSED)
{
	for (const char *const *method = (const char *[]){ "zlib", "zlib-gnu", "zstd", NULL }; *method;
	     method++) {
		shell("objcopy --compress-debug-sections=%s full1 packed; llvm-readelf -S packed | grep -qE "
		      "'zdebug_info|debug_info.* C '",
		      *method);
		assert_string_equal(check("packed", "full1", NULL, WHOLE_CHAIN), "");
	}
}

static void debug_directories_are_searched_by_build_id(void **state G_GNUC_UNUSED)
{
	shell(TREE_PATH "install -D debug1 tree/$path; install -D debug1 folder/deep/any-name; cp debug2 "
			"bare1 folder; mkfifo folder/pipe",
	      "bare1");
	assert_string_equal(check("bare1", "full1", NULL, ""), "");
	check("bare1", "full1", "tree", WHOLE_CHAIN);
	check("bare1", "full1", "tree/.build-id", WHOLE_CHAIN);
	check("bare1", "full1", "folder", WHOLE_CHAIN);
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) first = open_binary("bare1");
	g_autoptr(Binary) second = open_binary("bare2");

	debug_search_add_directory(symbolizer_debug_search(rig->symbolizer), "tree");
	debug_search_add_directory(symbolizer_debug_search(rig->symbolizer), "folder");
	assert_string_equal(chain_in(rig, first, "full1"), WHOLE_CHAIN);
	assert_string_equal(chain_in(rig, second, "full2"), WHOLE_CHAIN);
}

static void a_debuglink_is_followed_and_checked(void **state G_GNUC_UNUSED)
{
	static const char *const by_build_id_and_by_checksum[] = { "", "-R .note.gnu.build-id" };

	for (size_t i = 0; i < 2; i++) {
		shell("rm -rf .debug; cp debug1 linked.debug; objcopy %s --add-gnu-debuglink=linked.debug "
		      "bare1 linked",
		      by_build_id_and_by_checksum[i]);
		assert_string_equal(check("linked", "full1", NULL, WHOLE_CHAIN), "");
		shell("cp debug2 linked.debug");
		assert_contains(check("linked", "full1", NULL, ""), "linked.debug belongs to another build");
		shell("install -D debug1 .debug/linked.debug");
		assert_string_equal(check("linked", "full1", NULL, WHOLE_CHAIN), "");
	}
}

static void minidebuginfo_gives_names(void **state G_GNUC_UNUSED)
{
	shell("objcopy -S --keep-symbol=hot debug1 mini; xz mini; objcopy --add-section "
	      ".gnu_debugdata=mini.xz bare1 with-mini;"
	      "truncate -s -40 mini.xz; objcopy --add-section .gnu_debugdata=mini.xz bare1 with-torn-mini");
	check("with-mini", "full1", NULL, "hot");
	assert_contains(check("with-torn-mini", "full1", NULL, ""),
			"its MiniDebugInfo is damaged or too large");
	shell("objcopy -S --keep-symbol=hot debug1 bomb; truncate -s 16M bomb; xz -0 bomb;"
	      "objcopy --add-section .gnu_debugdata=bomb.xz bare1 with-bomb");
	assert_contains(check("with-bomb", "full1", NULL, ""), "its MiniDebugInfo is damaged or too large");
}

static void make_dwz_pair(void)
{
	shell("rm -rf dwz; mkdir dwz; cp full1 full2 dwz; cd dwz; dwz -m common -M common full1 full2");
}

static void a_dwz_file_is_used_only_if_it_matches(void **state G_GNUC_UNUSED)
{
	make_dwz_pair();
	assert_string_equal(check("dwz/full1", "full1", NULL, WHOLE_CHAIN), "");
	shell("mkdir dwz/elsewhere; mv dwz/common dwz/elsewhere; cp debug2 dwz/common");
	assert_contains(check("dwz/full1", "full1", NULL, "hot inlined.c:12"), "dwz file that was not found");
	shell("rm dwz/common; mkfifo dwz/common");
	check("dwz/full1", "full1", NULL, "hot inlined.c:12");
	check("dwz/full1", "full1", "dwz/elsewhere", WHOLE_CHAIN);
}

static void missing_split_dwarf_leaves_names_and_lines(void **state G_GNUC_UNUSED)
{
	shell("cc -O1 -g -gsplit-dwarf -c \"$SRC/inlined.c\" -o split.o; cc split.o -o split; rm split.dwo; "
	      "mkfifo split.dwo");
	check("split", "split", NULL, "hot inlined.h:13");
}

static void unreadable_dwarf_leaves_names(void **state G_GNUC_UNUSED)
{
	shell("echo nonsense >nonsense; objcopy --update-section .debug_info=nonsense full1 damaged");
	assert_contains(check("damaged", "full1", NULL, "hot"),
			"damaged: lines and inlined calls are missing");
}

static void check_in_root(const char *expected)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary =
		binary_create(NULL, open("root/bin/program", O_RDONLY), open("root", O_PATH), "/bin/program");

	assert_string_equal(chain_in(rig, binary, "full1"), expected);
}

static void a_container_s_paths_stay_in_its_root(void **state G_GNUC_UNUSED)
{
	const char *in_tree = shell(TREE_PATH "echo root/usr/lib/debug/$path", "bare1");

	shell("mkdir -p root/bin; objcopy --add-gnu-debuglink=debug1 bare1 root/bin/program; install -D "
	      "debug1 %s",
	      in_tree);
	check_in_root(WHOLE_CHAIN);
	shell("mv %s root/inside; ln -s /inside %s", in_tree, in_tree);
	check_in_root(WHOLE_CHAIN);
	shell("ln -sf \"$PWD/debug1\" %s; ln -s ../../debug1 root/bin/debug1", in_tree);
	check_in_root("");
	shell("rm %s root/bin/debug1; mkfifo %s root/bin/debug1", in_tree, in_tree);
	check_in_root("");
	shell("install -D debug1 root/usr/lib/debug/bin/debug1");
	check_in_root(WHOLE_CHAIN);
}

static uint64_t bytes_read(void)
{
	return strtoull(shell("sed -n 's/^rchar: //p' /proc/%d/task/%d/io", getpid(), gettid()), NULL, 10);
}

static void checksums_have_a_limit_and_are_kept(void **state G_GNUC_UNUSED)
{
	shell("mkdir -p crc/.debug; cp debug1 crc/vast.debug; objcopy -R .note.gnu.build-id "
	      "--add-gnu-debuglink=crc/vast.debug bare1 crc/app;"
	      "truncate -s 257M crc/vast.debug");
	assert_contains(check("crc/app", "full1", NULL, ""), "at most 256 MiB are checked by CRC");
	shell("truncate -s 32M crc/vast.debug; ln crc/vast.debug crc/.debug");
	uint64_t before = bytes_read();

	assert_contains(check("crc/app", "full1", NULL, ""), "belongs to another build");
	assert_in_range(bytes_read() - before, 32 << 20, 40 << 20);
}

static void another_build_under_the_build_id_is_refused(void **state G_GNUC_UNUSED)
{
	shell(TREE_PATH "install -D debug2 stale/$path", "bare1");
	assert_contains(check("bare1", "full1", "stale", ""), ".debug belongs to another build");
}

static void segments_come_from_the_mapped_file(void **state G_GNUC_UNUSED)
{
	/* Without program headers, the debug file can place no address. */
	shell("mkdir unplaced; cp debug1 unplaced; head -c 2 /dev/zero | dd of=unplaced/debug1 bs=1 seek=56 "
	      "conv=notrunc status=none");
	g_autoptr(Binary) debug = open_binary("unplaced/debug1");

	assert_int_equal(debug->segment_count, 0);
	check("bare1", "full1", "unplaced", WHOLE_CHAIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_dwarf_gives_the_chain),
		cmocka_unit_test(compressed_sections_are_read),
		cmocka_unit_test(debug_directories_are_searched_by_build_id),
		cmocka_unit_test(a_debuglink_is_followed_and_checked),
		cmocka_unit_test(minidebuginfo_gives_names),
		cmocka_unit_test(a_dwz_file_is_used_only_if_it_matches),
		cmocka_unit_test(missing_split_dwarf_leaves_names_and_lines),
		cmocka_unit_test(unreadable_dwarf_leaves_names),
		cmocka_unit_test(a_container_s_paths_stay_in_its_root),
		cmocka_unit_test(checksums_have_a_limit_and_are_kept),
		cmocka_unit_test(another_build_under_the_build_id_is_refused),
		cmocka_unit_test(segments_come_from_the_mapped_file),
	};

	return cmocka_run_group_tests(tests, scratch_enter_with_builds, scratch_leave);
}
