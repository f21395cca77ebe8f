/* A file that is deleted, replaced or damaged has the names of the build that ran, or none. */
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "live/support/names.h"

#define SHORT_RUNS 30
#define DAMAGED_COPIES 8

/* Commands that do away with ./app and ./lib.so, whose twins are in new/. */
static const char *removal(const char *how)
{
	if (g_str_equal(how, "deleted"))
		return "rm app lib.so";
	if (g_str_equal(how, "renamed_over"))
		return "mv new/app new/lib.so .";
	if (g_str_equal(how, "recreated"))
		return "rm app lib.so; cp new/app new/lib.so .";
	if (g_str_equal(how, "overwritten"))
		return "cp new/app new/lib.so .";
	if (g_str_equal(how, "overwritten_keeping_dates"))
		return "cp -p new/app new/lib.so .";
	return ": >app; : >lib.so";
}

static void place_twins(void)
{
	run("mkdir new");
	place("twin-hot", "app");
	place("hot.so", "lib.so");
	place("twin-bad", "new/app");
	place("bad.so", "new/lib.so");
	/* As reproducible builds have it, neither size nor date tells them apart. */
	shell("truncate -s 1M app lib.so new/*; touch -d 2001-01-01 app lib.so new/*");
}

static const char *in_program_and_library(void)
{
	return text("%u load ./lib.so %u", test_ms(), test_ms());
}

static void assert_named_in_both(void)
{
	const struct stacks *stacks = read_stacks("");

	assert_int_equal(ticks_under(stacks, "bad"), 0);
	assert_chain(read_stacks("--library app"), "hot", TWIN "hot");
	assert_chain(read_stacks("--library lib.so"), "hot", TWIN "hot");
}

static struct child *start_with_library_loaded(void)
{
	place_twins();
	return start_stopped(text("./app load ./lib.so stop stop %u unload %u", test_ms(), test_ms()));
}

TEST(gone_before_the_recording)
{
	struct child *app = start_with_library_loaded();

	shell(removal(variant));
	advance(app);

	struct child *recorder = attach(app);

	complete(app);
	succeed(recorder);
	assert_named_in_both();
}

TEST(gone_during_the_recording)
{
	struct child *app = start_with_library_loaded();
	struct child *recorder = attach(app);

	advance(app);
	shell(removal(variant));
	complete(app);
	succeed(recorder);
	assert_named_in_both();
}

/* The recorder comes to the ticks only when the process has exited and its files are no more. */
TEST(gone_before_it_was_opened)
{
	place_twins();

	struct child *script = start_stopped(
		text("sh -ec 'kill -STOP $$; ./app %s; %s'", in_program_and_library(), removal(variant)));
	struct child *recorder = attach(script);

	hold(recorder);
	complete(script);
	assert_matches(whole_hints(complete(recorder)->err),
		       "app \\(\\d+\\): \\d+% of ticks are unnamed.*(gone|overwritten|changed)");
	assert_int_equal(ticks_under(read_stacks(""), "bad"), 0);
	assert_ticks(stacks_of("app"), ".*", 2 * enough_ticks());
}

/* The links give each run a process name of its own, and leave the file's path the same. */
TEST(replaced_between_runs)
{
	place_twins();
	shell("ln -s app first; ln -s app second");
	record("auto", text("sh -ec './first %s; %s; ./second %s'", in_program_and_library(),
			    removal(variant), in_program_and_library()));
	assert_int_equal(ticks_under(stacks_of("first"), "bad"), 0);
	assert_int_equal(ticks_under(stacks_of("second"), "hot"), 0);
	assert_chain(read_stacks("--comm first --library app"), "hot", TWIN "hot");
	assert_chain(read_stacks("--comm second --library app"), "bad", TWIN "bad");
	assert_chain(read_stacks("--comm second --library lib.so"), "bad", TWIN "bad");
}

/* A library can be cut while it is mapped. Its code stays, and the tables that follow it go. */
TEST(symbols_cut_off_while_it_runs)
{
	place_twins();

	struct child *app = start_stopped(
		text("./app load ./lib.so stop %u stop %u unload %u", test_ms(), test_ms(), test_ms()));
	const char *cut = "truncate -s $(($(readelf -SW lib.so | sed -n \"s/.* .symtab *SYMTAB *[0-9a-f]* "
			  "\\([0-9a-f]*\\).*/0x\\1/p\") + 30)) lib.so";

	if (g_str_equal(variant, "before"))
		shell(cut);

	struct child *recorder = attach(app);

	advance(app);
	if (g_str_equal(variant, "during"))
		shell(cut);
	complete(app);
	succeed(recorder);
	assert_ticks(read_stacks("--library lib.so"), "(.*;)?(hot|lib\\.so\\+0x[0-9a-f]+|\\[unknown\\])",
		     2 * enough_ticks());
	assert_chain(read_stacks("--library app"), "hot", TWIN "hot");
}

TEST(run_from_a_memfd)
{
	place("twin-hot", "app");
	assert_chain(record("auto", text("twin-bad memfd app %u", test_ms())), "hot", TWIN "hot");
}

/* Each is deleted as it exits, and on most file systems the next then gets its inode number. */
TEST(short_lived_at_one_path)
{
	shell("ln -s app first; ln -s app second");
	write_file("script",
		   text("for i in $(seq %d); do\n"
			"cp '%s' app; ./first 10; rm app\n"
			"cp '%s' app; ./second 10; rm app\n"
			"done\n",
			SHORT_RUNS, built("tests/workloads/twin-hot"), built("tests/workloads/twin-bad")));
	record("auto", "sh -e script");
	assert_int_equal(ticks_under(stacks_of("first"), "bad"), 0);
	assert_int_equal(ticks_under(stacks_of("second"), "hot"), 0);
	assert_ticks(stacks_of("first"), TWIN "hot", SHORT_RUNS * 10 * test_hz() / 1000 / 2);
	assert_ticks(stacks_of("second"), TWIN "bad", SHORT_RUNS * 10 * test_hz() / 1000 / 2);
}

static void scramble(int fd, GRand *random, uint64_t offset, uint64_t size)
{
	for (uint64_t count = 1 + size / g_rand_int_range(random, 2, 60); count--;) {
		uint8_t byte = g_rand_boolean(random) ? 0xff : g_rand_int(random);

		assert_int_equal(pwrite(fd, &byte, 1, offset + g_rand_int(random) % size), 1);
	}
}

/* @part is "headers", or a pattern for the names of sections. */
static void damage(const char *path, const char *part, uint32_t seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	int fd = open(path, O_RDWR | O_CLOEXEC);
	unsigned int damaged = 0;
	GElf_Ehdr file;
	GElf_Shdr header;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	require(gelf_getehdr(elf, &file), "%s: %s", path, elf_errmsg(-1));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		gelf_getshdr(section, &header);
		if (g_pattern_match_simple(part, elf_strptr(elf, file.e_shstrndx, header.sh_name))) {
			scramble(fd, random, header.sh_offset, header.sh_size);
			damaged++;
		}
	}
	if (g_str_equal(part, "headers"))
		scramble(fd, random, file.e_shoff, (uint64_t)file.e_shnum * file.e_shentsize);
	else
		assert_int_not_equal(damaged, 0);
	elf_end(elf);
	close(fd);
}

/* The sound copy has the build id of the damaged ones, and runs last. */
TEST(damaged)
{
	for (int seed = 0; seed < DAMAGED_COPIES; seed++) {
		run(text("mkdir copy%d", seed));
		damage(place("twin-hot", text("copy%d/damaged", seed)), variant, seed);
	}
	place("twin-hot", "sound");
	record("auto", text("sh -ec 'for copy in copy*; do $copy/damaged %u; done; ./sound %u'",
			    test_ms() / 4, test_ms()));
	assert_chain(stacks_of("sound"), "hot", TWIN "hot");
	assert_whole(stacks_of("sound"));
	assert_int_equal(json_count(read_json("info"), "lost"), 0);

	const char *kept = g_str_equal(variant, ".debug_*")     ? TWIN "hot"
			   : g_str_equal(variant, ".eh_frame*") ? ".*;hot"
								: ".*";

	assert_ticks(stacks_of("damaged"), kept, DAMAGED_COPIES * test_ms() / 4 * test_hz() / 1000 * 3 / 4);
}

#define UNLINKED(test) VARIANT(test, "deleted"), VARIANT(test, "renamed_over"), VARIANT(test, "recreated")
#define REWRITTEN(test) VARIANT(test, "overwritten"), VARIANT(test, "overwritten_keeping_dates")

TEST(touched_and_made_writable)
{
	const struct stacks *stacks =
		record("auto", text("%s touched_and_protected %u", place("strain", "app"), test_ms()));

	assert_ticks(stacks, MAIN ";touched_and_protected;a;hot", enough_ticks() / 2);
	assert_whole(stacks);
}

LIVE_TESTS(CASE(touched_and_made_writable), UNLINKED(gone_before_the_recording),
	   UNLINKED(gone_during_the_recording), UNLINKED(gone_before_it_was_opened),
	   REWRITTEN(gone_before_it_was_opened), VARIANT(gone_before_it_was_opened, "truncated"),
	   VARIANT(replaced_between_runs, "renamed_over"), VARIANT(replaced_between_runs, "recreated"),
	   REWRITTEN(replaced_between_runs), VARIANT(symbols_cut_off_while_it_runs, "before"),
	   VARIANT(symbols_cut_off_while_it_runs, "during"), CASE(run_from_a_memfd),
	   CASE(short_lived_at_one_path), VARIANT(damaged, "headers"), VARIANT(damaged, ".eh_frame*"),
	   VARIANT(damaged, ".s??tab"), VARIANT(damaged, ".debug_*"))
