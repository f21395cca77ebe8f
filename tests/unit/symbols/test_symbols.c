/* Names from symbol tables, PLT stubs and mangled symbols. */
#include "unit/support/names_rig.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "symbols/demangle.h"
#include "symbols/section.h"
#include "symbols/symtab.h"

static int build_fixtures(void **state)
{
	if (scratch_enter(state))
		return -1;
	shell("echo 'V1 {}; V2 {};' >versions;"
	      "clang --target=x86_64-linux-gnu -c \"$SRC/symbols.s\" -o symbols.o;"
	      "ld.lld -shared --eh-frame-hdr --image-base=0x700000 --version-script=versions -soname "
	      "libodd.so.1 symbols.o -o libodd.so.1.2.3;"
	      "llvm-strip libodd.so.1.2.3 -o stripped.so");
	return 0;
}

static uint64_t address_of(const char *symbol)
{
	return symbol_address("libodd.so.1.2.3", symbol);
}

static void assert_function(const char *path, uint64_t address, const char *name, uint64_t start,
			    uint64_t size)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary(path);
	profile_id location = rig_locate(rig, binary, address);

	assert_string_equal(name_at(rig->profile, location), name);
	assert_int_equal(function_at(rig->profile, location)->start, start);
	assert_int_equal(function_at(rig->profile, location)->size, size);
	assert_int_equal(profile_location(rig->profile, location)->offset, address - start);
}

static void code_without_a_symbol_is_not_its_neighbour(void **state G_GNUC_UNUSED)
{
	uint64_t sized = address_of("sized");

	assert_function("libodd.so.1.2.3", sized + 15, "sized", sized, 16);
	assert_function("libodd.so.1.2.3", sized + 20, "", sized + 16, 16);
	assert_function("libodd.so.1.2.3", sized + 36, "", 0, 0);
	assert_function("stripped.so", sized + 15, "sized", sized, 16);
	assert_function("stripped.so", address_of("sizeless_with_fde") + 1, "", sized + 48, 16);
}

static void sizeless_symbols_are_bounded(void **state G_GNUC_UNUSED)
{
	static const char *const symbols[] = { "sizeless_with_fde", "sizeless_before_fde",
					       "sizeless_before_symbol", "sizeless_in_section" };
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("libodd.so.1.2.3");

	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
		uint64_t start = address_of(symbols[i]);

		assert_function(binary->path, start + 15, symbols[i], start, 16);
		assert_string_equal(rig_name_at(rig, binary, start + 16), i == 2 ? "outer" : "");
	}
}

static void the_innermost_symbol_wins(void **state G_GNUC_UNUSED)
{
	uint64_t outer = address_of("outer");

	assert_function("libodd.so.1.2.3", outer + 16, "nested", outer + 16, 16);
	assert_function("libodd.so.1.2.3", outer + 32, "outer", outer, 48);
}

static void the_public_alias_is_chosen(void **state G_GNUC_UNUSED)
{
	static const char *const paths[] = { "libodd.so.1.2.3", "stripped.so" };
	uint64_t resolver = address_of("chosen");

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		assert_function(paths[i], address_of("a"), "allocate", address_of("a"), 16);
		assert_function(paths[i], address_of("weak"), "strong_name", address_of("weak"), 16);
		assert_function(paths[i], resolver, "", resolver, 16);
		assert_function(paths[i], resolver + 16, "current", resolver + 16, 16);
	}
}

static void section_headers_are_not_needed(void **state G_GNUC_UNUSED)
{
	static const char *const linkings[] = { "x86_64 gnu", "x86_64 sysv", "i386 gnu" };

	for (size_t i = 0; i < G_N_ELEMENTS(linkings); i++) {
		shell("set -- %s; for f in $(seq 20); do"
		      "  echo \".globl f$f; .type f$f, @function; f$f: nop; ret; .size f$f, 2\"; done |"
		      "clang --target=$1-linux-gnu -c -x assembler - -o many.o;"
		      "ld.lld -shared --image-base=0x700000 --hash-style=$2 many.o -o many.so;"
		      "llvm-objcopy --strip-sections many.so headless.so",
		      linkings[i]);
		g_autoptr(Rig) rig = rig_create();
		g_autoptr(Binary) binary = open_binary("headless.so");
		uint64_t first = symbol_address("many.so", "f1");

		assert_int_equal(binary->section_count, 0);
		for (size_t f = 0; f < 20; f++)
			assert_string_equal(rig_name_at(rig, binary, first + 2 * f + 1),
					    keep_string(g_strdup_printf("f%zu", f + 1)));
	}
}

static void unpacked_tables_share_one_limit(void **state G_GNUC_UNUSED)
{
	shell("truncate -s 65M zeros; llvm-objcopy --add-section .debug_big=zeros stripped.so big.so;"
	      "llvm-objcopy --compress-debug-sections=zlib big.so");
	g_autoptr(Binary) binary = open_binary("big.so");
	const struct binary_section *header = binary_section(binary, ".debug_big");
	struct section first, second;

	section_init(&first, binary, header);
	section_init(&second, binary, header);
	assert_int_equal(first.size, 65 << 20);
	assert_true(second.is_skipped);
	assert_int_equal(second.size, 0);

	/* Another owner gets half of the 191 MiB that are left. */
	g_autoptr(Binary) anothers = open_binary("big.so");

	anothers->owner++;
	section_init(&second, anothers, header);
	assert_int_equal(second.size, 65 << 20);
	assert_int_equal(budget_room(&unpacked_budget, anothers), (191 << 19) - (65 << 20));
	section_deinit(&second);
	section_deinit(&first);
	section_init(&second, binary, header);
	assert_int_equal(second.size, 65 << 20);
	section_deinit(&second);
}

static void a_library_goes_by_its_soname(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) versioned = open_binary("libodd.so.1.2.3");
	g_autoptr(Binary) renamed = open_binary("stripped.so");
	profile_id first = rig_locate(rig, versioned, address_of("f"));
	profile_id second = rig_locate(rig, renamed, address_of("_ZN5space5Thing3runEi"));

	assert_string_equal(profile_string(rig->profile, library_at(rig->profile, first)->name),
			    "libodd.so.1");
	assert_string_equal(profile_string(rig->profile, library_at(rig->profile, second)->name),
			    "stripped.so");
	assert_string_equal(name_at(rig->profile, first), "f");
	assert_int_equal(function_at(rig->profile, first)->linkage_name, 0);
	assert_string_equal(name_at(rig->profile, second), "space::Thing::run");
	assert_string_equal(profile_string(rig->profile, function_at(rig->profile, second)->linkage_name),
			    "_ZN5space5Thing3runEi");
}

static void an_unreadable_file_keeps_offsets(void **state G_GNUC_UNUSED)
{
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = binary_create_unreadable("/gone/server", "it was deleted");
	profile_id location = locate_in_file(rig->locator, binary, 0x1234);

	rig_finish(rig);
	assert_int_equal(profile_location(rig->profile, location)->offset, 0x1234);
	assert_string_equal(profile_string(rig->profile, library_at(rig->profile, location)->problem),
			    "it was deleted");
}

static void a_replaced_file_never_lends_its_names(void **state G_GNUC_UNUSED)
{
	shell("cp libodd.so.1.2.3 deleted; cp deleted overwritten; cp deleted cut; touch -d yesterday "
	      "overwritten;"
	      "sed s/strong_name/wrong__name/g deleted >other");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) deleted = open_binary("deleted");
	g_autoptr(Binary) overwritten = open_binary("overwritten");
	g_autoptr(Binary) cut = open_binary("cut");

	assert_string_equal(rig_name_at(rig, overwritten, address_of("f")), "f");
	shell("cat other >overwritten; mv other deleted; truncate -s 100 cut");
	assert_string_equal(rig_name_at(rig, deleted, address_of("weak")), "strong_name");
	assert_string_equal(rig_name_at(rig, cut, address_of("weak")), "");
	profile_id location = rig_locate(rig, overwritten, address_of("weak"));

	assert_string_equal(name_at(rig->profile, location), "");
	assert_contains(profile_string(rig->profile, library_at(rig->profile, location)->problem),
			"overwritten");
}

static void the_vdso_has_names(void **state G_GNUC_UNUSED)
{
	const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	int fd = memfd_create("vdso", 0);

	assert_int_equal(write(fd, header, size), size);
	const char *line = shell("llvm-nm -D /proc/%d/fd/%d | grep -m 1 _clock_getres", getpid(), fd);

	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) vdso = binary_create(NULL, fd, -1, "[vdso]");
	profile_id location = rig_locate(rig, vdso, strtoull(line, NULL, 16));

	assert_contains(name_at(rig->profile, location), "clock_getres");
	assert_string_equal(profile_string(rig->profile, library_at(rig->profile, location)->name), "[vdso]");
}

struct linking {
	const char *target;
	const char *linker;
	const char *host; /* the only machine that has this linker, or NULL */
};

static const struct linking LINKINGS[] = {
	{ "x86_64", "x86_64-linux-gnu-ld.bfd -shared", NULL },
	{ "x86_64", "x86_64-linux-gnu-ld.bfd -shared -z now -z ibtplt", NULL },
	{ "x86_64", "x86_64-linux-gnu-ld.bfd -shared -z ibtplt", NULL },
	{ "x86_64", "ld.gold -shared", "x86_64" },
	{ "x86_64", "ld.lld -shared", NULL },
	{ "x86_64", "ld.lld -shared -z force-ibt 2>/dev/null", NULL },
	{ "i386", "x86_64-linux-gnu-ld.bfd -m elf_i386 -shared", NULL },
	{ "i386", "x86_64-linux-gnu-ld.bfd -m elf_i386 -shared -z ibtplt", NULL },
	{ "i386", "x86_64-linux-gnu-ld.bfd -m elf_i386 -e calls targets.so", NULL },
	{ "i386", "ld.gold -m elf_i386 -shared", "x86_64" },
	{ "i386", "ld.lld -shared", NULL },
	{ "aarch64", "aarch64-linux-gnu-ld.bfd -shared", NULL },
	{ "aarch64", "aarch64-linux-gnu-ld.bfd -e calls targets.so -z force-bti -z pac-plt 2>/dev/null",
	  NULL },
	{ "aarch64", "ld.gold -shared", "aarch64" },
	{ "aarch64", "ld.lld -shared", NULL },
	{ "aarch64", "ld.lld -shared -z force-bti -z pac-plt 2>/dev/null", NULL },
};

/* "taken" also has its address taken, which sends it through .plt.got, and "chosen" is a local IFUNC. */
static void link_calls(const struct linking *linking)
{
	bool arm = g_str_equal(linking->target, "aarch64");
	const char *take =
		g_str_equal(linking->target, "i386") ? "pushl taken@GOT(%ebx)" : "pushq taken@GOTPCREL(%rip)";

	shell("assemble() { clang --target=%s-linux-gnu -c -x assembler - -o \"$1\"; };"
	      "for f in first second taken; do echo \".globl $f; .type $f, @function; $f: ret\"; done | "
	      "assemble targets.o;"
	      "ld.lld -shared targets.o -o targets.so;"
	      "{ echo '.globl calls; calls:'; for f in first second taken chosen; do echo \"%s\"; done;"
	      "  echo '%s; .type chosen, @gnu_indirect_function; chosen: ret; .size chosen, .-chosen'; } | "
	      "assemble calls.o;"
	      "%s calls.o -o calls",
	      linking->target, arm ? "bl $f" : "call $f@PLT", arm ? "nop" : take, linking->linker);
}

/* The stubs are found by following the calls, so no other tool's idea of their names is relied on. */
static void check_stubs(void)
{
	static const char *const names[] = { "first@plt", "second@plt", "taken@plt", "chosen@plt" };
	char *targets = (char *)shell(
		"llvm-objdump -d -j .text calls | sed -nE 's/.*\\s(call.?|bl)\\s+(0x[0-9a-f]+).*/\\2/p'");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) binary = open_binary("calls");

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		uint64_t stub = strtoull(targets, &targets, 16);
		struct profile_function function = *function_at(rig->profile, rig_locate(rig, binary, stub));

		assert_int_equal(function.start, stub);
		assert_in_range(function.size, 8, 24);
		for (uint64_t offset = 0; offset < function.size; offset += 4)
			assert_string_equal(rig_name_at(rig, binary, stub + offset), names[i]);
	}
	const struct binary_section *lazy = binary_section(binary, ".plt");

	assert_string_equal(rig_name_at(rig, binary, lazy->address + 8), "");
	if (binary_section(binary, ".plt.sec"))
		assert_string_equal(rig_name_at(rig, binary, lazy->address + 20),
				    rig_name_at(rig, binary, binary_section(binary, ".plt.sec")->address));
}

static void plt_stubs_are_named(void **state G_GNUC_UNUSED)
{
	struct utsname host;

	uname(&host);
	for (size_t i = 0; i < G_N_ELEMENTS(LINKINGS); i++) {
		if (LINKINGS[i].host && !g_str_equal(LINKINGS[i].host, host.machine))
			continue;
		print_message("%s: %s\n", LINKINGS[i].target, LINKINGS[i].linker);
		link_calls(&LINKINGS[i]);
		check_stubs();
	}
}

static void assert_demangles(const char *symbol, const char *expected)
{
	assert_string_equal(keep_string(demangle(symbol)), expected);
}

static void mangled_names_become_readable(void **state G_GNUC_UNUSED)
{
	assert_demangles("_ZNSt6vectorIiSaIiEE9push_backERKi",
			 "std::vector<int, std::allocator<int> >::push_back");
	assert_demangles("_Z3maxIiET_S0_S0_", "max<int>");
	assert_demangles("_ZNK1A3getEv.cold", "A::get");
	assert_demangles(keep_string(g_strconcat("_Z4long", keep_string(g_strnfill(3000, 'i')), NULL)),
			 "long");
	assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
	assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write");
	assert_demangles("_RNvNtCsgEmfK2I1SDS_4core3fmt5write", "core::fmt::write");
	for (const char *const *name = (const char *[]){ "f", "i", "Ss", "_Z", "_Reset", "hot.part.0", NULL };
	     *name; name++)
		assert_demangles(*name, *name);
}

static void rustc_s_own_manglings_become_readable(void **state G_GNUC_UNUSED)
{
	shell("unset MAKEFLAGS MFLAGS; rustc -C symbol-mangling-version=v0 -C prefer-dynamic "
	      "\"$SRC/program.rs\" -o "
	      "v0;"
	      "RUSTC_BOOTSTRAP=1 rustc -Z unstable-options -C symbol-mangling-version=legacy -C "
	      "prefer-dynamic \"$SRC/program.rs\" -o legacy");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) v0 = open_binary("v0");
	g_autoptr(Binary) legacy = open_binary("legacy");

	assert_string_equal(
		rig_name_at(rig, v0,
			    strtoull(shell("llvm-nm v0 | grep ' _RNvC[^_]*_7program5count$'"), NULL, 16)),
		"program::count");
	assert_string_equal(
		rig_name_at(rig, legacy,
			    strtoull(shell("llvm-nm legacy | grep ' _ZN7program5count17h'"), NULL, 16)),
		"program::count");
}

static const char *base_36(unsigned int number)
{
	const char *digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	return keep_string(number < 36 ? g_strndup(digits + number, 1)
				       : g_strdup_printf("%c%c", digits[number / 36], digits[number % 36]));
}

/* Each level refers twice to the one before, so these stand for names of 2^50 characters. */
static void hostile_names_are_left_alone(void **state G_GNUC_UNUSED)
{
	g_autoptr(GString) doubling = g_string_new("_Z1fI1PIiiE");
	g_autoptr(GString) deep = g_string_new("_RINvC1a1f");

	for (unsigned int level = 1; level <= 50; level++)
		g_string_append_printf(doubling, "S0_IS%s_S%s_E", base_36(level), base_36(level));
	g_string_append(doubling, "Evv");
	assert_demangles(doubling->str, doubling->str);
	/* As a pack expansion, all of it is searched before anything is written. */
	g_string_assign(doubling, "_Z1fIDp1PI1QIiiE");
	for (unsigned int level = 2; level <= 50; level++)
		g_string_append_printf(doubling, "S1_IS%s_S%s_E", base_36(level), base_36(level));
	g_string_append(doubling, "EEvv");
	assert_demangles(doubling->str, doubling->str);
	for (int i = 0; i < 60000; i++)
		g_string_append_c(deep, 'R');
	g_string_append(deep, "uE");
	assert_demangles(deep->str, deep->str);
	assert_demangles("_RNvB_1a", "_RNvB_1a");
	/* It binds 62^9 lifetimes, in a part of the name that is not printed. */
	assert_demangles("_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f", "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f");
}

static void a_table_that_is_skipped_gets_a_note(void **state G_GNUC_UNUSED)
{
	static const char *const notes[] = { "table has over 4,194,304 symbols", "table is compressed, and" };

	shell("cp libodd.so.1.2.3 vast.so; truncate -s 200M vast.so");
	for (size_t i = 0; i < G_N_ELEMENTS(notes); i++) {
		g_autoptr(Rig) rig = rig_create();
		g_autoptr(Binary) binary = open_binary("vast.so");
		struct binary_section *table = (struct binary_section *)binary_section(binary, ".symtab");

		table->size = 150 << 20;
		table->flags |= i ? SHF_COMPRESSED : 0;
		assert_string_equal(rig_name_at(rig, binary, address_of("sizeless_with_fde")), "");
		assert_contains(all_notes(rig->profile), notes[i]);
	}
}

/*
 * While it is not 0, this is the time on every clock, and only reading a symbol table moves it: by a second.
 * An owner's time comes back as the clock runs, so with the real one a test would race the scheduler.
 */
static uint64_t simulated_ns;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
struct symtab *__real_symtab_create(const struct binary *binary, enum symtab_kind kind);
struct symtab *__wrap_symtab_create(const struct binary *binary, enum symtab_kind kind);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	if (!simulated_ns)
		return __real_clock_gettime(clock, now);
	*now = (struct timespec){ simulated_ns / NS_PER_SECOND, simulated_ns % NS_PER_SECOND };
	return 0;
}

struct symtab *__wrap_symtab_create(const struct binary *binary, enum symtab_kind kind)
{
	simulated_ns += simulated_ns ? NS_PER_SECOND : 0;
	return __real_symtab_create(binary, kind);
}

static int use_the_real_clock(void **state G_GNUC_UNUSED)
{
	simulated_ns = 0;
	return 0;
}

static void an_owner_without_time_costs_only_its_own_names(void **state)
{
	shell("ld.lld -shared --build-id --eh-frame-hdr --image-base=0x700000 --version-script=versions "
	      "symbols.o -o slow.so");
	g_autoptr(Rig) rig = rig_create();
	g_autoptr(Binary) slow = open_binary("slow.so");
	g_autoptr(Binary) anothers = open_binary("libodd.so.1.2.3");
	uint64_t address = symbol_address("slow.so", "weak");

	anothers->owner++;
	simulated_ns = 100 * NS_PER_SECOND;
	symbolizer_share_time(rig->symbolizer, NS_PER_SECOND / 4);
	/* This reads .dynsym. Its second is paid for after one more, and the burst is worth half of that. */
	assert_string_equal(rig_name_at(rig, slow, symbol_address("slow.so", "sized")), "sized");
	simulated_ns += NS_PER_SECOND / 2 - NS_PER_MS;
	profile_id refused = rig_locate(rig, slow, address);

	assert_string_equal(name_at(rig->profile, refused), "");
	assert_contains(profile_string(rig->profile, library_at(rig->profile, refused)->problem),
			"taking too long");
	simulated_ns += NS_PER_MS;
	assert_string_equal(rig_name_at(rig, slow, address), "strong_name");

	/* This reads .symtab, and so uses up the time again. */
	rig_locate(rig, slow, symbol_address("slow.so", "sizeless_with_fde"));
	assert_string_equal(rig_name_at(rig, slow, address + 1), "");
	assert_string_equal(rig_name_at(rig, anothers, address_of("weak")), "strong_name");

	use_the_real_clock(state);
	g_autoptr(Symbolizer) later = symbolizer_create(rig->io);
	g_autoptr(Locator) locator = locator_create(later, rig->profile, 1);

	locator_fill_gaps(locator, NULL, NULL);
	assert_string_equal(name_at(rig->profile, refused), "strong_name");
}

static void hard_links_share_an_index(void **state G_GNUC_UNUSED)
{
	shell("cp libodd.so.1.2.3 one; ln one same; cp one other");
	g_autoptr(Binary) one = open_binary("one");
	g_autoptr(Binary) same = open_binary("same");
	g_autoptr(Binary) other = open_binary("other");
	struct symtab *first = symtab_create(one, SYMTAB_FULL);
	g_autoptr(Symtab) second = symtab_create(same, SYMTAB_FULL);
	g_autoptr(Symtab) dynamic = symtab_create(same, SYMTAB_DYNAMIC);
	g_autoptr(Symtab) others = symtab_create(other, SYMTAB_FULL);
	struct symtab_match match;

	assert_ptr_equal(second, first);
	assert_ptr_not_equal(dynamic, first);
	assert_ptr_not_equal(others, first);
	symtab_destroy(first);
	assert_true(symtab_find(second, address_of("weak"), &match));
	assert_string_equal(keep_string(symtab_name(second, same, &match)), "strong_name");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_without_a_symbol_is_not_its_neighbour),
		cmocka_unit_test(sizeless_symbols_are_bounded),
		cmocka_unit_test(the_innermost_symbol_wins),
		cmocka_unit_test(the_public_alias_is_chosen),
		cmocka_unit_test(section_headers_are_not_needed),
		cmocka_unit_test(unpacked_tables_share_one_limit),
		cmocka_unit_test(a_library_goes_by_its_soname),
		cmocka_unit_test(an_unreadable_file_keeps_offsets),
		cmocka_unit_test(a_replaced_file_never_lends_its_names),
		cmocka_unit_test(the_vdso_has_names),
		cmocka_unit_test(plt_stubs_are_named),
		cmocka_unit_test(mangled_names_become_readable),
		cmocka_unit_test(rustc_s_own_manglings_become_readable),
		cmocka_unit_test(hostile_names_are_left_alone),
		cmocka_unit_test(a_table_that_is_skipped_gets_a_note),
		cmocka_unit_test_teardown(an_owner_without_time_costs_only_its_own_names, use_the_real_clock),
		cmocka_unit_test(hard_links_share_an_index),
	};

	return cmocka_run_group_tests(tests, build_fixtures, scratch_leave);
}
