/*
 * Java methods in stacks: of the JDK on the PATH, or of the one at SYSPROF_TEST_JDK. With that set there are
 * more and longer tests, and SYSPROF_TEST_JAVA_SOURCES must be a JDK's src.zip.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/generated.h"

#define CHAIN_MS 1000
#define NATIVES "(;[^;]*([^];]|_\\[i\\]))*"
/* A method of the workload, whether it was inlined or not. */
#define JAVA(name) ";scenes\\." name "_\\[[ji]\\]"
#define SCENES(name) JAVA("Scenes\\." name)
#define OF(class, name) JAVA("Scenes\\$" class "\\." name)
#define INTO_JAVA NATIVES ";JavaCalls::call_helper;" JIT("call_stub")
#define ACT THREAD NATIVES ";JavaMain" INTO_JAVA SCENES("main") SCENES("act")
#define PLAY(class) ACT OF(class, "play")
#define CHAIN PLAY("Chain") SCENES("outer") SCENES("middle") SCENES("hot")
/* Stubs, the JVM's own functions, and the library's methods. */
#define NOT_OURS "(;(?!scenes\\.)[^;]+)*"
#define HOT "scenes\\.Scenes\\.hot_\\[[ji]\\]"
#define ANY_METHOD ".*;[a-z]+\\.[^;]*_\\[j\\].*"

#define INTERPRETED "-Xint"
#define C1 "-Xbatch -XX:TieredStopAtLevel=1"
#define C2 "-Xbatch"
#define NO_INLINING "-Xbatch -XX:-Inline"
/* Every call goes between compiled and interpreted code. */
#define MIXED                                                                                                \
	NO_INLINING " -XX:CompileCommand=quiet -XX:CompileCommand=exclude,*::take "                          \
		    "-XX:CompileCommand=exclude,*::passer"
#define DIAGNOSTIC "-XX:+UnlockDiagnosticVMOptions "

static const char *jdk(void)
{
	return getenv("SYSPROF_TEST_JDK")
		       ?: shell("printf %s $(dirname $(dirname $(realpath $(command -v javac))))")->out;
}

static const char *scene(const char *home, const char *flags, const char *name, unsigned int ms)
{
	return text("%s/bin/java -XX:-UsePerfData %s -Djava.library.path=%s -cp %s scenes.Scenes %s %u", home,
		    flags, built("tests/workloads"), built("tests/workloads"), name, ms);
}

struct show {
	struct child *java;
	struct child *recorder;
};

static void play_act(struct show show, unsigned int act)
{
	write_file(text("go-%u", act - 1), "");
	wait_for_file(text("played-%u", act), show.java);
}

/* Attaches to a JVM that has warmed up, and returns once it has played its first act. */
static struct show begin(const char *command, const char *options)
{
	struct show show = { .java = start(command) };

	wait_for_file("played-0", show.java);
	show.recorder =
		start_recorder(text("sysprof record -F %u -p %d %s", test_hz(), show.java->pid, options));
	play_act(show, 1);
	return show;
}

static const struct stacks *record_scene(const char *flags, const char *name, unsigned int ms)
{
	stop_recorder(begin(scene(jdk(), flags, name, ms), "").recorder);
	return read_inlined_stacks("");
}

/* The other threads are the JVM's compilers and collectors. */
static uint64_t ticks_of_main_thread(const struct stacks *stacks)
{
	uint64_t ticks = 0;

	for (size_t i = 0; i < stacks->count; i++)
		ticks += g_str_equal(stacks->rows[i].comm, "java") ? stacks->rows[i].ticks : 0;
	return ticks;
}

static void assert_mostly(const struct stacks *stacks, const char *chain)
{
	uint64_t ticks = ticks_of_main_thread(stacks);

	assert_ticks(stacks, chain, MAX(enough_ticks(), (ticks * 95 + 99) / 100));
	printf("# %" PRIu64 " of %" PRIu64 " ticks\n", ticks_of_chain(stacks, chain), ticks);
}

/* No stack that has a frame called @function is other than @chain, unless it is marked as cut short. */
static void assert_only(const struct stacks *stacks, const char *function, const char *chain)
{
	const char *others = text("(?!" TRUNCATED "|(%s)$).*;%s" ANY_CALLEES, chain, function);

	show_stacks(stacks, others);
	assert_int_equal(ticks_of_chain(stacks, others), 0);
}

static json_t *top_row(const char *options)
{
	return json_array_get(json_object_get(read_json(text("report %s", options)), "rows"), 0);
}

static void assert_hot_line(void)
{
	const char *found =
		run(text("grep -n \"the hot line\" %s", built("tests/workloads/scenes/Scenes.java")))->out;
	json_t *line = top_row("--by line");

	assert_string_equal(json_text(line, "file"), "scenes/Scenes.java");
	assert_int_equal(json_count(line, "line"), strtoul(found, NULL, 10));
	assert_string_equal(json_text(line, "library"), "[java]");
}

static const struct stacks *record_chain(const char *flags, const char *tier)
{
	const struct stacks *stacks = record_scene(flags, "chain", CHAIN_MS);

	assert_mostly(stacks, CHAIN);
	assert_only(stacks, HOT, CHAIN NOT_OURS);
	assert_hot_line();
	assert_matches(run("sysprof report --focus Scenes.hot")->out,
		       text("%s (9[0-9]|100)\\.[0-9]%%", tier));
	return stacks;
}

TEST(chain_with_no_flags)
{
	stop_recorder(begin(scene(jdk(), "", "chain", CHAIN_MS), text("--unwind %s", variant)).recorder);
	assert_mostly(read_inlined_stacks(""), CHAIN);
}

TEST(interpreted_chain_and_its_bytecodes)
{
	static const char *const loop = "lload(_[0-3])?|iload_2|i2l|lcmp|ifge|ldc2_w|lmul|bipush|lushr|ladd|"
					"lstore_[03]|lconst_1|goto";
	uint64_t ticks = ticks_of_main_thread(record_chain(INTERPRETED, "interpreted")), in_loop = 0;
	json_t *rows = json_object_get(read_json("report --by bytecode --top 0"), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (matches(json_text(json_array_get(rows, i), "name"), text("^(%s)$", loop)))
			in_loop += json_count(json_array_get(rows, i), "self");
	assert_in_range(in_loop, ticks * 90 / 100, ticks);
	assert_string_equal(json_text(report_row("bytecode", "lmul"), "opcode"), "105");
	report_row("bytecode-pair", "ldc2_w -> lmul");
	report_row("bytecode-pair", "lushr -> ladd");
}

TEST(c1_chain)
{
	record_chain(C1, "baseline");
}

TEST(c2_chain_is_inlined_and_annotated)
{
	const struct stacks *stacks = record_chain(text(C2 " %s", variant), "optimised");

	assert_ticks(stacks, ".*;scenes\\.Scenes\\.middle_\\[i\\]" SCENES("hot"), enough_ticks());
	assert_matches(run(text("sysprof annotate --top 1 --source-dir %s", built("tests/workloads")))->out,
		       "(?s)JIT x86-64 code, [0-9]+ bytes \\(optimised\\).*// the hot line.*% +>? "
		       "*\\+0x[0-9a-f]+  (sh[lr]|add|sub|lea|mov) ");
}

TEST(prologues_adapters_and_tables)
{
	const struct stacks *stacks = record_scene(variant, "calls", CHAIN_MS);
	const char *chain = PLAY("Calls") "(" OF("Calls\\$One", "take") "(" OF("Calls", "first") ")?|" OF(
		"Calls\\$Two", "take") "(" OF("Calls", "second") ")?|" OF("Calls\\$Three",
									  "take") ")?" NOT_OURS;

	assert_mostly(stacks, chain);
	assert_only(stacks, "scenes\\.Scenes\\$Calls[^;]+", chain);
}

#define EXCEPTION_STUB JIT("([^;]*rethrow[^;]*|ExceptionBlob)")

TEST(exceptions)
{
	const struct stacks *stacks = record_scene(variant, "throws", CHAIN_MS);
	const char *chain =
		PLAY("Throws") "(" OF("Throws", "passer") "(" OF("Throws", "thrower") ")?)?" NOT_OURS;

	assert_mostly(stacks, chain);
	assert_only(stacks, "scenes\\.Scenes\\$Throws[^;]+", chain);
	/* One such stub jumps to the next, so none is another's caller. */
	assert_int_equal(ticks_of_chain(stacks, ".*;" EXCEPTION_STUB ";" EXCEPTION_STUB ANY_CALLEES), 0);
}

#define CROSS PLAY("Jni") OF("Jni", "cross") ";Java_scenes_Scenes_00024Jni_cross"

TEST(into_native_code_and_back)
{
	const struct stacks *stacks = record_scene(variant, "jni", CHAIN_MS);

	assert_mostly(stacks, CROSS "(;hot|" INTO_JAVA OF("Jni", "callback") SCENES("hot") ")");
	assert_ticks(stacks, CROSS ";hot", 5);
	assert_ticks(stacks, CROSS ".*" SCENES("hot"), 5);
}

TEST(kernel_jvm_and_stub)
{
	const struct stacks *stacks = record_scene(variant, "borders", CHAIN_MS);

	assert_mostly(stacks, PLAY("Borders") ANY_CALLEES);
	assert_ticks(read_inlined_stacks("--kernel"),
		     PLAY("Borders") OF("Borders", "inKernel") NOT_OURS
		     ";" JIT("java\\.io\\.FileInputStream\\.readBytes") ";.*read.*",
		     5);
	assert_ticks(stacks, PLAY("Borders") OF("Borders", "inJvm") NOT_OURS ";JVM_FillInStackTrace;.*", 5);
	assert_ticks(stacks,
		     PLAY("Borders") OF("Borders", "inStub") NOT_OURS
		     ";" JIT("(StubGenerator )?updateBytesCRC32(_stub)?"),
		     5);
}

#define VICTIM PLAY("Deoptimise") OF("Deoptimise", "victim")

TEST(deoptimised_callers)
{
	const struct stacks *stacks = record_scene(C2, "deoptimise", CHAIN_MS);

	assert_mostly(stacks, PLAY("Deoptimise") ANY_CALLEES);
	assert_only(stacks, HOT,
		    VICTIM "(" OF("Deoptimise", "spoil") "|" SCENES("middle") ")" SCENES("hot") NOT_OURS);
	assert_ticks(stacks, VICTIM OF("Deoptimise", "spoil") SCENES("hot"), enough_ticks() / 4);
}

TEST(deep_recursion)
{
	assert_mostly(record_scene(variant, "deep", CHAIN_MS),
		      PLAY("Deep") "(" OF("Deep", "recurse") "){300}" SCENES("hot"));
}

TEST(recursion_past_the_limit_is_marked)
{
	assert_mostly(record_scene(variant, "too-deep", CHAIN_MS),
		      TRUNCATED "(" OF("Deep", "recurse") "){500,}(" SCENES("hot") ")?");
	assert_matches(full_report(),
		       "truncated: they (pass the limit of 1,024 frames|go on beyond a stack copy)");
}

/* The JVM's own log must show that some address held code of both classes. */
static void assert_code_was_reused(void)
{
	shell("for class in Even Odd_; do grep \"^<nmethod .*Reuse.$class \" compiled.xml | "
	      "grep -o \" address=[^ ]*\" | sort -u; done | sort | uniq -d | grep .");
}

/* The recorder comes to the second act's ticks "in-time", "late", or "after-exit". */
TEST(reused_addresses_lend_no_name)
{
	struct show show =
		begin(scene(jdk(),
			    NO_INLINING " -XX:+UseSerialGC -Xmx16m -XX:SweeperThreshold=0.0001 " DIAGNOSTIC
					"-XX:+LogCompilation -XX:LogFile=compiled.xml",
			    "reuse", test_ms()),
		      "");
	bool is_held = !g_str_equal(variant, "in-time");

	if (is_held)
		hold(show.recorder);
	play_act(show, 2);
	if (g_str_equal(variant, "late")) {
		kill(show.recorder->pid, SIGCONT);
		stop_recorder(show.recorder);
	}
	write_file("go-2", "");
	succeed(show.java);
	if (!has_ended(show.recorder))
		complete(show.recorder);
	assert_code_was_reused();

	const struct stacks *stacks = read_inlined_stacks("");
	const char *lent = ".*(Reuse\\.odd_.*Reuse\\$Even|Reuse\\.even_.*Reuse\\$Odd_|Reuse\\$Even.*Reuse\\$"
			   "Odd_|Reuse\\$Odd_.*Reuse\\$Even).*";

	show_stacks(stacks, lent);
	assert_int_equal(ticks_of_chain(stacks, lent), 0);
	assert_ticks(stacks,
		     ACT JAVA("Reuse\\.play") JAVA("Reuse\\.even") JAVA("Reuse\\.run")
			     JAVA("Reuse\\$Even\\.applyAsLong") JAVA("Reuse\\$Even\\.even"),
		     5);
	if (is_held)
		assert_matches(full_report(), "exited or may have put other code there");
}

TEST(known_code_is_named_after_exit)
{
	struct show show = begin(scene(jdk(), NO_INLINING, "chain", test_ms()), "");

	hold(show.recorder);
	write_file("go-1", "");
	write_file("go-2", "");
	succeed(show.java);
	complete(show.recorder);
	/* That is more than the first act had. */
	assert_ticks(read_inlined_stacks(""), CHAIN, (uint64_t)test_hz() * test_ms() / 1000 * 3 / 2);
}

/* Its JDK is at a path that exists only inside, and it has other ids there. */
TEST(in_a_container)
{
	shell("mkdir box; touch go-0 go-1 go-2");
	record("auto",
	       text("unshare --pid --fork --mount-proc sh -ec 'mount -t tmpfs none box; mkdir box/jdk; "
		    "mount --bind %s box/jdk; exec %s'",
		    jdk(), scene("box/jdk", NO_INLINING, "chain", test_ms() / 2)));
	assert_ticks(read_inlined_stacks(""), CHAIN, enough_ticks());
}

static const char *with_false_tables(const char *fault)
{
	return text("-agentpath:%s=%s", built("tests/workloads/libfalse_tables.so"), fault);
}

static void assert_unread(const char *flags, const char *hint)
{
	assert_int_equal(ticks_of_chain(record_scene(flags, "chain", test_ms() / 2), ANY_METHOD), 0);
	assert_matches(full_report(), hint);
}

TEST(other_version_gives_no_frames)
{
	assert_unread(with_false_tables("version"),
		      "Compiler\\.perfmap.*another version.*PreserveFramePointer");
}

TEST(faulty_tables_give_no_frames)
{
	assert_unread(with_false_tables(variant), "not as sysprof expects.*PreserveFramePointer");
}

/* Those of the JVM's frames that do not depend on the type may be named until it is given up. */
TEST(misplaced_members_give_no_false_frames)
{
	const struct stacks *stacks = record_scene(with_false_tables(variant), "chain", test_ms());
	const char *invented =
		".*;(?!(scenes|java|jdk|sun|com\\.sun)\\.[\\w.$<>]+_\\[j\\])[^;]*\\.[^;]*_\\[j\\].*";

	show_stacks(stacks, invented);
	assert_int_equal(ticks_of_chain(stacks, invented), 0);
	assert_only(stacks, HOT, CHAIN NOT_OURS);
	assert_matches(full_report(), "Compiler\\.perfmap.*not as sysprof expects.*PreserveFramePointer");
}

TEST(stripped_jvm_gives_no_frames)
{
	shell(text("mkdir -p jdk/lib/server; cp -rsn %s/lib %s/conf jdk; rm jdk/lib/server/libjvm.so; "
		   "strip -o jdk/lib/server/libjvm.so %s/lib/server/libjvm.so",
		   jdk(), jdk(), jdk()));
	assert_unread("-XXaltjvm=jdk/lib/server", "stripped of the symbols.*PreserveFramePointer");
}

TEST(other_version_is_named_by_its_map)
{
	struct show show = begin(
		scene(jdk(), text(NO_INLINING " -XX:+PreserveFramePointer %s", with_false_tables("version")),
		      "chain", test_ms()),
		"");

	claim_perf_map(show.java->pid);
	run(text("%s/bin/jcmd %d Compiler.perfmap", jdk(), show.java->pid));
	stop_recorder(show.recorder);
	assert_ticks(read_stacks(""),
		     THREAD ";.*;" JIT("long scenes\\.Scenes\\.middle\\(long\\)") ";" JIT(
			     "long scenes\\.Scenes\\.hot\\(long, int\\)"),
		     enough_ticks());
}

TEST(virtual_thread)
{
	if (matches(read_file(text("%s/release", jdk())), "JAVA_VERSION=\"17"))
		skip();

	const struct stacks *stacks = record_scene(variant, "virtual", CHAIN_MS);
	const char *chain = THREAD NATIVES INTO_JAVA
		";java\\.util\\.concurrent\\.ForkJoinWorkerThread\\.run"
		".*;jdk\\.internal\\.vm\\.Continuation\\.run_" NOT_OURS "[^;]*" NOT_OURS
		"(" OF("Virtual", "run") ")?" OF("Virtual", "resumed") SCENES("hot") NOT_OURS;

	assert_only(stacks, HOT, chain);
	assert_ticks(stacks, chain, enough_ticks());
	assert_matches(full_report(), "keeps its older frames on the heap");
}

TEST(javac_on_a_large_tree)
{
	shell(text(
		"%s/bin/jar xf %s java.xml; find java.xml -name \"*.java\" ! -name module-info.java >files",
		jdk(), getenv("SYSPROF_TEST_JAVA_SOURCES")));

	struct child *javac = start(text(
		"sysprof record -q -- %s/bin/javac -nowarn --patch-module java.xml=java.xml -d out @files",
		jdk()));
	struct stat file = { 0 };

	/* It may take longer than any one wait, so long as its recording grows. */
	for (unsigned int give_up = 0; !has_ended(javac); keep_waiting(&give_up, "javac")) {
		off_t size = file.st_size;

		if (!stat("profile.sysprof", &file) && file.st_size > size)
			give_up = 0;
	}
	succeed(javac);

	const struct stacks *stacks = read_stacks("");
	uint64_t all = ticks_of_chain(stacks, ".*"), java = ticks_of_chain(stacks, ".*_\\[j\\].*");
	const char *flawed = "(" TRUNCATED "|.*\\[unknown\\]|.*\\+0x[0-9a-f]+(;|$)).*";
	uint64_t bad = ticks_of_chain(stacks, flawed);

	printf("# %" PRIu64 " of %" PRIu64 " stacks are cut or have an unnamed frame; %" PRIu64
	       " have Java frames\n",
	       bad, all, java);
	/* Compiler threads have most of the ticks, and must not hide the faults of the rest. */
	assert_ticks(stacks,
		     text("(?!%s)" THREAD ".*;" JIT("com\\.sun\\.tools\\.javac\\.Main\\.main") ".*", flawed),
		     MAX(java * 95 / 100, enough_ticks()));
	assert_in_range(bad, 0, all * 5 / 100);
}

#define WITH(test, label, flags)                                                                             \
	{                                                                                                    \
		.name = #test "/" label, .test_func = (test), .initial_state = (flags)                       \
	}

int main(int argc G_GNUC_UNUSED, char **argv)
{
	static const struct CMUnitTest tests[] = {
		VARIANT(chain_with_no_flags, "auto"),
		CASE(interpreted_chain_and_its_bytecodes),
		CASE(c1_chain),
		WITH(c2_chain_is_inlined_and_annotated, "plain", ""),
		WITH(prologues_adapters_and_tables, "mixed", MIXED),
		WITH(into_native_code_and_back, "c2", C2),
		WITH(kernel_jvm_and_stub, "c2", C2),
		WITH(exceptions, "c2", NO_INLINING),
		CASE(deoptimised_callers),
		VARIANT(reused_addresses_lend_no_name, "late"),
		CASE(known_code_is_named_after_exit),
		CASE(in_a_container),
		CASE(other_version_gives_no_frames),
		VARIANT(faulty_tables_give_no_frames, "endless"),
		/* The long ones. */
		VARIANT(chain_with_no_flags, "copy"),
		WITH(c2_chain_is_inlined_and_annotated, "all-scopes", DIAGNOSTIC "-XX:+DebugNonSafepoints"),
		WITH(c2_chain_is_inlined_and_annotated, "frame-pointers", "-XX:+PreserveFramePointer"),
		WITH(prologues_adapters_and_tables, "interpreted", INTERPRETED),
		WITH(prologues_adapters_and_tables, "c1", C1),
		WITH(prologues_adapters_and_tables, "c2", NO_INLINING),
		WITH(prologues_adapters_and_tables, "zgc", NO_INLINING " -XX:+UseZGC -Xmx64m"),
		WITH(exceptions, "interpreted", INTERPRETED),
		WITH(exceptions, "c1", C1 " -XX:-Inline"),
		WITH(exceptions, "mixed", MIXED),
		WITH(into_native_code_and_back, "interpreted", INTERPRETED),
		WITH(kernel_jvm_and_stub, "interpreted", INTERPRETED),
		WITH(deep_recursion, "interpreted", INTERPRETED),
		WITH(deep_recursion, "c2", C2),
		WITH(recursion_past_the_limit_is_marked, "interpreted", INTERPRETED),
		WITH(recursion_past_the_limit_is_marked, "c2", C2),
		VARIANT(reused_addresses_lend_no_name, "in-time"),
		VARIANT(reused_addresses_lend_no_name, "after-exit"),
		VARIANT(faulty_tables_give_no_frames, "wild"),
		VARIANT(faulty_tables_give_no_frames, "CodeHeap"),
		VARIANT(misplaced_members_give_no_false_frames, "CodeBlob"),
		VARIANT(misplaced_members_give_no_false_frames, "ConstMethod"),
		VARIANT(misplaced_members_give_no_false_frames, "Symbol"),
		CASE(stripped_jvm_gives_no_frames),
		CASE(other_version_is_named_by_its_map),
		WITH(virtual_thread, "interpreted", INTERPRETED),
		WITH(virtual_thread, "c2", NO_INLINING),
		CASE(javac_on_a_large_tree),
	};
	size_t short_ones = 0;

	while (!g_str_equal(tests[short_ones].name, "chain_with_no_flags/copy"))
		short_ones++;
	return run_live_tests(argv, tests, getenv("SYSPROF_TEST_JDK") ? G_N_ELEMENTS(tests) : short_ones);
}
