/* Code comes and goes at one address, in one process or in the kernel. Each tick goes to what ran then. */
#include <bpf/bpf.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "live/support/names.h"

#define EITHER "(hot|bad)"
#define FILTER_STEPS 2000
#define GUEST_MODULE "/raid6_pq.ko"

static void place_twins(void)
{
	place("twin-hot", "first");
	place("twin-bad", "second");
}

static void assert_twins_apart(void)
{
	assert_chain(stacks_of("first"), EITHER, TWIN "hot");
	assert_chain(stacks_of("second"), EITHER, TWIN "bad");
}

TEST(exec)
{
	place_twins();
	record(variant, text("./first %u exec ./second %u", test_ms(), test_ms()));
	assert_twins_apart();
}

TEST(exec_from_a_second_thread)
{
	place_twins();
	record(variant, text("./first %u thread exec ./second %u", test_ms(), test_ms()));
	assert_twins_apart();
}

TEST(exec_again_and_again)
{
	const char *command = "./first 0";

	place_twins();
	for (unsigned int ms = 0; ms < test_ms(); ms += 4)
		command = text("%s exec ./first 4 exec ./second 4", command);
	record(variant, command);
	assert_twins_apart();
}

TEST(pid_reused)
{
	place_twins();
	write_file("script", text("for i in $(seq %u); do\n"
				  "twin-hot as 5000 exec ./first 20; twin-hot as 5000 exec ./second 20\n"
				  "done\n",
				  test_ms() / 20));
	run(text("unshare --pid --fork --kill-child --mount-proc "
		 "sysprof record -F %u --unwind %s -- sh -e script",
		 test_hz(), variant));
	assert_twins_apart();
	assert_int_equal(json_count(report_row("process", "first"), "pid"), 5000);
	assert_int_equal(json_count(report_row("process", "second"), "pid"), 5000);
	assert_matches(run("sysprof report --comm first")->out, text("first x%u ", test_ms() / 20));
}

/* No exec tells the two apart: each child runs the program of its own parent. */
TEST(pid_reused_by_a_fork)
{
	place_twins();
	run(text("unshare --pid --fork --kill-child --mount-proc sysprof record -F %u -- "
		 "sh -ec './first as 5000 %u; ./second as 5000 %u'",
		 test_hz(), test_ms(), test_ms()));
	assert_twins_apart();
}

/* The program's own frames say which library it had loaded. */
static void check_swaps(const char *unwind, unsigned int ms_each)
{
	place("hot.so", "hot.so");
	place("bad.so", "bad.so");

	const struct stacks *stacks =
		record(unwind, text("twin-hot swap %u %u", test_ms() / ms_each, ms_each));

	assert_int_equal(ticks_of_chain(stacks, ".*;in_first;.*bad|.*;in_second;.*hot"), 0);
	assert_ticks(stacks, MAIN ";perform;swap;in_first;spin;a;hot", enough_ticks());
	assert_ticks(stacks, MAIN ";perform;swap;in_second;spin;a;bad", enough_ticks());
}

TEST(library_swapped_slowly)
{
	check_swaps(variant, test_ms() / 2);
}

TEST(library_swapped_quickly)
{
	check_swaps(variant, 1);
}

/* The program is deleted, so only the thread that lives can lead to it. */
TEST(main_thread_exits)
{
	const char *steps = g_str_equal(variant, "before") ? "leave stop" : "stop leave";
	struct child *app = start_stopped(text("%s %s %u", place("twin-hot", "app"), steps, test_ms()));

	run("rm app");

	struct child *recorder = attach(app);

	complete(app);
	succeed(recorder);
	assert_chain(read_stacks(""), "hot", THREAD ";after_main;perform;spin;a;hot");
}

/* The first ticks are the main thread's, and it has exited when the recorder comes to them. */
TEST(main_thread_exits_unseen)
{
	struct child *app =
		start_stopped(text("%s stop 50 leave stop %u", place("twin-hot", "app"), test_ms()));

	run("rm app");

	struct child *recorder = attach(app);

	hold(recorder);
	advance(app);
	kill(recorder->pid, SIGCONT);
	complete(app);
	succeed(recorder);
	assert_chain(read_stacks(""), "hot", TWIN "hot|" THREAD ";after_main;perform;spin;a;hot");
}

#ifdef __x86_64__
TEST(program_of_32_bits)
{
	const struct child *recorder =
		run(text("sysprof record -F %u --unwind %s -- sh -c 'ulimit -t 1; narrow; test $? -gt 128'",
			 test_hz(), variant));
	const struct stacks *stacks = stacks_of("narrow");

	assert_chain(stacks, "hot", "begin;a;hot|" TRUNCATED "((;begin)?;a)?;hot");
	if (ticks_under(stacks, TRUNCATED) > enough_ticks())
		assert_matches(whole_hints(recorder->err), "narrow \\(\\d+\\): .*truncated.*32-bit");
}
#define ONLY_ON_X86_64 BOTH_UNWINDERS(program_of_32_bits),
#else
#define ONLY_ON_X86_64
#endif

TEST(kallsyms_all_zeros)
{
	shell("sed \"s/^[0-9a-f]*/0000000000000000/\" /proc/kallsyms >zeros");
	write_file("script",
		   text("twin-hot %u; dd if=/dev/urandom of=/dev/null bs=1M count=100 status=none\n",
			test_ms()));

	const char *hints = run(text("unshare --mount sh -ec 'mount --bind zeros /proc/kallsyms; "
				     "exec sysprof record -F %u -- sh -e script'",
				     test_hz()))
				    ->err;
	const struct stacks *stacks = read_stacks("");

	assert_chain(stacks, "hot", TWIN "hot");
	assert_whole(stacks_of("dd"));
	assert_true(json_count(read_json("info --kernel"), "ticks") > 0);
	assert_int_equal(json_count(read_json("info --kernel"), "named_ticks"), 0);
	hints = whole_hints(hints);
	assert_matches(hints, "kptr_restrict");
	assert_false(matches(hints, "(?s)kptr_restrict.*kptr_restrict"));
}

/* Loads a socket filter that only multiplies, runs it on a packet of zeros for a while, and unloads it. */
static void run_filter(const char *name)
{
	struct bpf_insn code[FILTER_STEPS] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	char packet[64] = { 0 };
	LIBBPF_OPTS(bpf_test_run_opts, test, .data_in = packet, .data_size_in = sizeof(packet),
		    .repeat = 5000);

	for (size_t i = 1; i < FILTER_STEPS - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345 };
	code[FILTER_STEPS - 1].code = BPF_JMP | BPF_EXIT;

	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, name, "Dual BSD/GPL", code, FILTER_STEPS, NULL);

	require(fd >= 0, "cannot load a BPF program: %s", g_strerror(-fd));
	for (clock_t end = clock() + test_ms() * (CLOCKS_PER_SEC / 1000); clock() < end;)
		assert_int_equal(bpf_prog_test_run_opts(fd, &test), 0);
	close(fd);
}

/* By the time of the second, kallsyms has been read. */
TEST(bpf_programs_loaded_later)
{
	struct child *recorder = start_recorder(text("sysprof record -F %u -t %d", test_hz(), getpid()));

	run_filter("mill_one");
	run_filter("mill_two");
	stop_recorder(recorder);
	for (int i = 0; i < 2; i++) {
		json_t *info = read_json(text(
			"info --library [bpf] --focus '^bpf_prog_[0-9a-f]{16}_mill_%s$'", i ? "two" : "one"));

		assert_in_range(json_count(info, "ticks"), enough_ticks(), 3 * enough_ticks());
	}
}

/* The spin makes the recorder read kallsyms first. Loading the module runs a benchmark of its functions. */
TEST(module_loaded_later)
{
	record("auto", text("sh -ec 'twin-hot %u; insmod " GUEST_MODULE "'", test_ms()));

	json_t *info = read_json("info --library [raid6_pq]");
	uint64_t ticks = json_count(info, "ticks");

	assert_in_range(ticks, 10, UINT32_MAX);
	assert_in_range(json_count(info, "named_ticks"), ticks * 3 / 4, ticks);
	assert_matches(run("sysprof report --by symbol --top 1 --library [raid6_pq]")->out,
		       " raid6_\\w+_syndrome");
}

/* The last test changes the kernel, so it is for a guest that was given the module. */
int main(int argc G_GNUC_UNUSED, char **argv)
{
	static const struct CMUnitTest tests[] = { BOTH_UNWINDERS(exec),
						   BOTH_UNWINDERS(exec_from_a_second_thread),
						   BOTH_UNWINDERS(exec_again_and_again),
						   BOTH_UNWINDERS(pid_reused),
						   CASE(pid_reused_by_a_fork),
						   BOTH_UNWINDERS(library_swapped_slowly),
						   BOTH_UNWINDERS(library_swapped_quickly),
						   VARIANT(main_thread_exits, "before"),
						   VARIANT(main_thread_exits, "during"),
						   CASE(main_thread_exits_unseen),
						   ONLY_ON_X86_64 CASE(kallsyms_all_zeros),
						   CASE(bpf_programs_loaded_later),
						   CASE(module_loaded_later) };
	bool has_module = emulated() && access(GUEST_MODULE, R_OK) == 0;

	return run_live_tests(argv, tests, G_N_ELEMENTS(tests) - !has_module);
}
