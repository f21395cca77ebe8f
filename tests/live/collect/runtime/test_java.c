/*
 * Java methods in stacks: of the JDK on the PATH, or of the one at SYSPROF_TEST_JDK. With that set there are
 * more and longer tests, and SYSPROF_TEST_JAVA_SOURCES must be a JDK's src.zip.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "live/support/generated.h"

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

/* JDK 21 or later: the one under test, or else the one that make has unpacked. */
static const char *newer_jdk(void)
{
	return matches(read_file(text("%s/release", jdk())), "JAVA_VERSION=\"17") ? built("jdk/home") : jdk();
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

/* Attaches to a JVM once it has warmed up. */
static struct show attach_to_jvm(const char *command, const char *options)
{
	struct show show = { .java = start(command) };

	wait_for_file("played-0", show.java);
	show.recorder =
		start_recorder(text("sysprof record -F %u -p %d %s", test_hz(), show.java->pid, options));
	return show;
}

/* Attaches, and returns once the JVM has played its first act. */
static struct show begin(const char *command, const char *options)
{
	struct show show = attach_to_jvm(command, options);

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

/* The outer frames of every scene, for recordings that have no whole stack. */
#define ACT_EXAMPLE                                                                                          \
	"clone3;start_thread;JavaMain;JavaCalls::call_helper;call_stub_[j];scenes.Scenes.main_[j];scenes."   \
	"Scenes.act_[j]"
#define CHAIN_EXAMPLE                                                                                        \
	ACT_EXAMPLE ";scenes.Scenes$Chain.play_[j];scenes.Scenes.outer_[j];scenes.Scenes.middle_[j]"

/* Whether some outer part of the stack @whole, followed by @inner, matches @chain. */
static bool completes(const char *whole, const char *inner, const GRegex *chain)
{
	for (size_t length = 0; length <= strlen(whole); length += 1 + strcspn(whole + length + 1, ";")) {
		g_autofree char *joined = g_strdup_printf("%.*s%s", (int)length, whole, inner + !length);

		if (g_regex_match(chain, joined, 0, NULL))
			return true;
		if (!whole[length])
			break;
	}
	return false;
}

/* Whether @stack is marked as cut short, and is the inner end of @chain. Its outermost frame may have no
 * name. */
static bool is_cut_from(const struct stacks *stacks, const char *stack, const GRegex *chain)
{
	static const char mark[] = "[truncated]", unnamed[] = ";[unknown]_[j]";

	if (!g_str_has_prefix(stack, mark))
		return false;

	const char *inner = stack + strlen(mark);

	inner += g_str_has_prefix(inner, unnamed) ? strlen(unnamed) : 0;
	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++)
		if (g_regex_match(chain, row->user, 0, NULL) && completes(row->user, inner, chain))
			return true;
	return completes(CHAIN_EXAMPLE, inner, chain);
}

/* The ticks of the stacks that have a frame called @function, and are neither @chain nor cut from it. */
static uint64_t ticks_against(const struct stacks *stacks, const char *function, const char *chain)
{
	g_autoptr(GRegex) whole =
		g_regex_new(text("^(%s)$", chain), G_REGEX_RAW | G_REGEX_NO_AUTO_CAPTURE, 0, NULL);
	uint64_t ticks = 0;

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++) {
		if (matches(row->user, text(";%s(;|$)", function)) &&
		    !g_regex_match(whole, row->user, 0, NULL) && !is_cut_from(stacks, row->user, whole)) {
			printf("# %" PRIu64 " against the chain: %s\n", row->ticks, row->user);
			ticks += row->ticks;
		}
	}
	return ticks;
}

static void assert_only(const struct stacks *stacks, const char *function, const char *chain)
{
	assert_int_equal(ticks_against(stacks, function, chain), 0);
}

TEST(a_cut_stack_must_be_an_end_of_the_chain)
{
	static const struct {
		const char *stack;
		bool is_true;
	} cases[] = {
		{ "[truncated];scenes.Scenes.hot_[j]", true },
		{ "[truncated];scenes.Scenes.middle_[j];scenes.Scenes.hot_[i];stub_[j]", true },
		{ "[truncated];[unknown]_[j];scenes.Scenes.hot_[j]", true },
		{ "[truncated];scenes.Scenes.outer_[j];scenes.Scenes.hot_[j]", false },
		{ "[truncated];stub_[j];scenes.Scenes.middle_[j];scenes.Scenes.hot_[j]", false },
		{ "scenes.Scenes.middle_[j];scenes.Scenes.hot_[j]", false },
	};
	struct stacks *stacks = until_test_ends(g_malloc(sizeof(*stacks) + sizeof(struct stack)), g_free);

	stacks->count = 1;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		stacks->rows[0] = (struct stack){ "java", cases[i].stack, "", 1 };
		assert_int_equal(ticks_against(stacks, HOT, CHAIN NOT_OURS), !cases[i].is_true);
	}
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

#define EXCEPTION_STUB JIT("([^;]*(rethrow|unwind_exception|handle_exception)[^;]*|ExceptionBlob)")

TEST(exceptions)
{
	/* Single instructions of the stubs have had false callers, so it takes many ticks to cover them all.
	 */
	stop_recorder(
		begin(scene(jdk(), variant, "throws", CHAIN_MS), text("-F %u", 10 * test_hz())).recorder);

	const struct stacks *stacks = read_inlined_stacks("");
	const char *chain =
		PLAY("Throws") "(" OF("Throws", "passer") "(" OF("Throws", "thrower") ")?)?" NOT_OURS;

	assert_mostly(stacks, chain);
	assert_only(stacks, "scenes\\.Scenes\\$Throws[^;]+", chain);
	/* Only the library throws besides, as it finds that a file is not there. */
	assert_only(stacks, EXCEPTION_STUB, text("%s|.*;java\\.nio\\.file\\.Files\\..*", chain));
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

/* The recorder comes to the ticks of @act, which is the first or the second, only when that is over. */
static const struct stacks *record_with_delay(const char *command, unsigned int act)
{
	struct show show = act == 1 ? attach_to_jvm(command, "") : begin(command, "");

	hold(show.recorder);
	play_act(show, act);
	kill(show.recorder->pid, SIGCONT);
	stop_recorder(show.recorder);
	return read_inlined_stacks("");
}

/* In "unmet", the recorder never sees such a stub before it is freed. */
TEST(freed_foreign_stubs_lend_no_name)
{
	const struct stacks *stacks =
		record_with_delay(scene(newer_jdk(), "--enable-preview", "foreign", test_ms()),
				  g_str_equal(variant, "unmet") ? 1 : 2);
	/* Only the stub for a call from native code calls these. */
	const char *callee = ";UpcallLinker::on_(entry|exit)" ANY_CALLEES;
	const char *lent =
		text("(?!(" TRUNCATED "|.*;" JIT("upcall_stub[^;]*") "|.*;" UNNAMED_JIT ")%s$).*%s", callee,
		     callee);

	show_stacks(stacks, lent);
	assert_int_equal(ticks_of_chain(stacks, lent), 0);
	assert_ticks(stacks, text(".*%s", callee), 5);
}

TEST(redefined_methods_lend_no_name)
{
	write_file("manifest", "Premain-Class: scenes.Redefine\nCan-Redefine-Classes: true\n");
	run(text("%s/bin/jar --create --file agent.jar --manifest manifest", jdk()));

	const struct stacks *stacks = record_with_delay(
		scene(jdk(), INTERPRETED " -javaagent:agent.jar", "redefine", test_ms()), 2);
	const char *lent = ".*(Redefine\\.odd_\\[j\\];scenes\\.Reuse(?!\\$Odd_\\.odd_)|"
			   "Redefine\\.even_\\[j\\];scenes\\.Reuse(?!\\$Even\\.even)).*";

	show_stacks(stacks, lent);
	assert_int_equal(ticks_of_chain(stacks, lent), 0);
	assert_ticks(stacks, ACT JAVA("Redefine\\.play") JAVA("Redefine\\.(even|odd)") JAVA("Reuse[^;]*"),
		     enough_ticks());
}

static void list_code(const struct child *java)
{
	run(text("%s/bin/jcmd %d Compiler.perfmap", jdk(), java->pid));
}

static uint64_t ticks_named_after(const char *thread, const char *class)
{
	const struct stacks *stacks = read_stacks("");
	uint64_t ticks = 0;

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++)
		if (g_str_equal(row->comm, thread) && strstr(row->user, text("Reuse$%s.", class)))
			ticks += row->ticks;
	return ticks;
}

/* The JVM lists its code "early", after Even has run; "late", after Odd_ has; at "both" times; or "at-exit".
 */
TEST(a_list_names_only_the_code_that_it_saw)
{
	bool is_early = matches(variant, "early|both"), is_late = matches(variant, "late|both");
	bool is_at_exit = g_str_equal(variant, "at-exit");
	struct show show =
		begin(scene(newer_jdk(),
			    text(C1 " -XX:-Inline -XX:+PreserveFramePointer -XX:+UseSerialGC -Xmx16m "
				    "-XX:CompileCommand=quiet "
				    "-XX:CompileCommand=compileonly,scenes.Reuse*::* " DIAGNOSTIC
				    "-XX:+LogCompilation -XX:LogFile=compiled.xml -XX:%cDumpPerfMapAtExit",
				 is_at_exit ? '+' : '-'),
			    "phases", CHAIN_MS * 3 / 4),
		      "--no-runtimes");

	claim_perf_map(show.java->pid);
	if (is_early)
		list_code(show.java);
	play_act(show, 2);
	if (is_late)
		list_code(show.java);
	write_file("go-2", "");
	succeed(show.java);
	succeed(show.recorder);
	assert_code_was_reused();
	assert_int_equal(ticks_named_after("Even", "Odd_"), 0);
	assert_int_equal(ticks_named_after("Odd_", "Even"), 0);
	assert_true(!is_early || ticks_named_after("Even", "Even") >= enough_ticks());
	assert_true(!(is_late || is_at_exit) || ticks_named_after("Odd_", "Odd_") >= enough_ticks());
	if (!is_early || !is_late)
		assert_matches(full_report(),
			       "(compiled after the list was written|freed that code before).*jcmd");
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

/* Returns the flag that makes a JVM use it. */
static const char *strip_jvm(void)
{
	shell(text("mkdir -p jdk/lib/server; cp -rsn %s/lib %s/conf jdk; rm jdk/lib/server/libjvm.so; "
		   "strip -o jdk/lib/server/libjvm.so %s/lib/server/libjvm.so",
		   jdk(), jdk(), jdk()));
	return "-XXaltjvm=jdk/lib/server";
}

TEST(stripped_jvm_gives_no_frames)
{
	assert_unread(strip_jvm(), "stripped of the symbols.*PreserveFramePointer");
}

#define LISTED_CHAIN                                                                                         \
	THREAD ";.*;" JIT("long scenes\\.Scenes\\.middle\\(long\\)") ";" JIT(                                \
		"long scenes\\.Scenes\\.hot\\(long, int\\)")

/* It is "stripped", or has the fault that @variant names in its tables. */
TEST(unread_jvm_is_named_by_its_map)
{
	const char *fault = g_str_equal(variant, "stripped") ? strip_jvm() : with_false_tables(variant);
	struct show show = begin(
		scene(jdk(), text(NO_INLINING " -XX:+PreserveFramePointer %s", fault), "chain", CHAIN_MS),
		"");

	claim_perf_map(show.java->pid);
	list_code(show.java);
	stop_recorder(show.recorder);
	assert_ticks(read_stacks(""), LISTED_CHAIN, enough_ticks());
}

TEST(a_list_from_before_the_recording_names_the_code_that_is_still_there)
{
	struct show show = { .java = start(scene(jdk(), NO_INLINING " -XX:+PreserveFramePointer", "chain",
						 CHAIN_MS)) };

	claim_perf_map(show.java->pid);
	wait_for_file("played-0", show.java);
	list_code(show.java);
	show.recorder =
		start_recorder(text("sysprof record --no-runtimes -F %u -p %d", test_hz(), show.java->pid));
	play_act(show, 1);
	stop_recorder(show.recorder);
	assert_ticks(read_stacks(""), LISTED_CHAIN, enough_ticks());
}

TEST(virtual_thread)
{
	stop_recorder(begin(scene(newer_jdk(), variant, "virtual", CHAIN_MS), "").recorder);

	const struct stacks *stacks = read_inlined_stacks("");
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
		CASE(a_cut_stack_must_be_an_end_of_the_chain),
		VARIANT(chain_with_no_flags, "auto"),
		CASE(interpreted_chain_and_its_bytecodes),
		CASE(c1_chain),
		WITH(c2_chain_is_inlined_and_annotated, "plain", ""),
		WITH(prologues_adapters_and_tables, "mixed", MIXED),
		WITH(into_native_code_and_back, "c2", C2),
		WITH(kernel_jvm_and_stub, "c2", C2),
		WITH(exceptions, "c2", NO_INLINING),
		WITH(exceptions, "c1", C1 " -XX:-Inline"),
		CASE(deoptimised_callers),
		VARIANT(reused_addresses_lend_no_name, "late"),
		CASE(redefined_methods_lend_no_name),
		VARIANT(freed_foreign_stubs_lend_no_name, "met"),
		VARIANT(freed_foreign_stubs_lend_no_name, "unmet"),
		VARIANT(a_list_names_only_the_code_that_it_saw, "early"),
		VARIANT(a_list_names_only_the_code_that_it_saw, "at-exit"),
		CASE(known_code_is_named_after_exit),
		CASE(in_a_container),
		CASE(other_version_gives_no_frames),
		VARIANT(faulty_tables_give_no_frames, "endless"),
		WITH(virtual_thread, "c2", NO_INLINING),
		/* The long ones. */
		VARIANT(chain_with_no_flags, "copy"),
		WITH(c2_chain_is_inlined_and_annotated, "all-scopes", DIAGNOSTIC "-XX:+DebugNonSafepoints"),
		WITH(c2_chain_is_inlined_and_annotated, "frame-pointers", "-XX:+PreserveFramePointer"),
		WITH(prologues_adapters_and_tables, "interpreted", INTERPRETED),
		WITH(prologues_adapters_and_tables, "c1", C1),
		WITH(prologues_adapters_and_tables, "c2", NO_INLINING),
		WITH(prologues_adapters_and_tables, "zgc", NO_INLINING " -XX:+UseZGC -Xmx64m"),
		WITH(exceptions, "interpreted", INTERPRETED),
		WITH(exceptions, "c1-frame-pointers", C1 " -XX:-Inline -XX:+PreserveFramePointer"),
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
		VARIANT(unread_jvm_is_named_by_its_map, "version"),
		VARIANT(unread_jvm_is_named_by_its_map, "stripped"),
		VARIANT(unread_jvm_is_named_by_its_map, "wild"),
		CASE(a_list_from_before_the_recording_names_the_code_that_is_still_there),
		VARIANT(a_list_names_only_the_code_that_it_saw, "late"),
		VARIANT(a_list_names_only_the_code_that_it_saw, "both"),
		WITH(virtual_thread, "interpreted", INTERPRETED),
		CASE(javac_on_a_large_tree),
	};
	size_t short_ones = 0;

	while (!g_str_equal(tests[short_ones].name, "chain_with_no_flags/copy"))
		short_ones++;
	return run_live_tests(argv, tests, getenv("SYSPROF_TEST_JDK") ? G_N_ELEMENTS(tests) : short_ones);
}
