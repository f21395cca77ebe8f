/* Under --wall, threads that never get a CPU have all their ticks, with whole stacks. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>

#include "live/support/agent.h"
#include "live/support/asleep.h"
#include "live/support/container.h"
#include "live/support/language.h"

#define AT_LOCK THREAD ";at_lock" ANY_CALLEES
#define AT_PIPE THREAD ";at_pipe" ANY_CALLEES
#define ON_TALL_STACK THREAD ";on_tall_stack(;descend){40}" ANY_CALLEES
#define DOZING THREAD ";doze" ANY_CALLEES
#define MOST_LANGUAGES 7
#define AGENT_HZ 99

static struct child *start_sleepers(const char *arguments, unsigned int others)
{
	return await_sleep(start(text("sleepers %s", arguments)), others);
}

static const struct stacks *record_wall(const struct child *target, const char *options)
{
	run(text("sysprof record -q --wall -F %u -d %ums -p %d %s", test_hz(), test_ms(), target->pid,
		 options));
	return read_stacks("");
}

static double ticks_in_duration(const char *source, unsigned int hz)
{
	return (double)json_count(read_json(text("info %s", source)), "duration_ns") * hz / 1e9;
}

/* The recording begins a moment before sampling does. */
static void assert_throughout(const struct stacks *stacks, const char *chain, unsigned int threads)
{
	double each = (double)ticks_of_chain(stacks, chain) / threads,
	       most = ticks_in_duration("", test_hz());

	if (each < (double)enough_ticks() || each > most + 2) {
		show_stacks(stacks, ".*");
		fail_because("%s has %.1f ticks a thread, in a recording worth %.1f", chain, each, most);
	}
}

static uint64_t all_ticks(const char *filters)
{
	return json_count(read_json(text("report %s", filters)), "total_ticks");
}

static void assert_kernel_frame(const struct stacks *stacks, const char *function, const char *kernel)
{
	for (size_t i = 0; i < stacks->count; i++)
		if (matches(stacks->rows[i].user, function))
			assert_matches(stacks->rows[i].kernel, kernel);
}

static uint64_t count_switches(const struct child *child)
{
	const char *sum =
		text("cat /proc/%d/task/*/status | awk \"/ctxt_switches/ { n += \\$2 } END { print n }\"",
		     child->pid);

	return g_ascii_strtoull(shell(sum)->out, NULL, 10);
}

TEST(never_woken)
{
	struct child *sleepers = start_sleepers("four_waits 0", 3);
	uint64_t switches = count_switches(sleepers);
	const struct stacks *stacks = record_wall(sleepers, text("--unwind %s", variant));
	const char *chains[] = { RESTING("four_waits"), AT_LOCK, AT_PIPE, ON_TALL_STACK };
	uint64_t all = all_ticks("");

	for (size_t i = 0; i < G_N_ELEMENTS(chains); i++) {
		assert_throughout(stacks, chains[i], 1);
		assert_in_range(ticks_of_chain(stacks, chains[i]), all / 4 - 2, all / 4 + 2);
	}
	assert_kernel_frame(stacks, "at_lock", "futex");
	assert_kernel_frame(stacks, "at_pipe", "pipe_read");
	assert_int_equal(all_ticks("--state sleeping"), all);
	/* No thread was disturbed. */
	assert_int_not_equal(switches, 0);
	assert_int_equal(count_switches(sleepers), switches);
}

TEST(by_frame_pointers_or_not_at_all)
{
	struct child *sleepers = await_sleep(start("sleepers-fp four_waits 0"), 3);

	assert_throughout(record_wall(sleepers, "--unwind fp"), ".*;on_tall_stack(;descend){39,40};.*", 1);
	assert_throughout(record_wall(sleepers, "--unwind none"), "(" TRUNCATED ";)?[^;]+", 4);
}

#define SCRIPT_CHAIN(prefix) "_start;.*;" JIT(prefix "outer") IN_LANGUAGE(prefix "inner") ANY_CALLEES
#define JAVA_FRAME(name) JIT("scenes\\.Asleep\\." name)

struct sleeper {
	const char *chain;
	struct child *child;
};

static const char *workload(const char *name)
{
	return built(text("tests/workloads/%s", name));
}

static struct sleeper start_sleeper(const char *chain, const char *command, const char *file)
{
	unlink("ready");
	return (struct sleeper){ chain, await_sleep(start(text("%s %s", command, workload(file))), 0) };
}

/* Returns how many it started, and their options for `record`. */
static size_t start_each_language(struct sleeper *all, const char **options)
{
	size_t count = 0;

	all[count++] = start_sleeper(SCRIPT_CHAIN(""), "/usr/bin/python3 -I -S", "scenes_asleep.py");
	all[count++] = start_sleeper(SCRIPT_CHAIN(""), "/usr/bin/node", "scenes_asleep.js");
	all[count++] = start_sleeper(SCRIPT_CHAIN(""), "/usr/bin/php -n", "scenes_asleep.php");
	all[count++] =
		start_sleeper(SCRIPT_CHAIN("(Object#)?"), "/usr/bin/ruby --disable-gems", "scenes_asleep.rb");
	all[count++] = start_sleeper(SCRIPT_CHAIN("main::"), "/usr/bin/perl", "scenes_asleep.pl");
	all[count++] = start_sleeper(
		"runtime\\.goexit[^;]*;runtime\\.main;main\\.main;main\\.outer;main\\.inner;syscall\\..+",
		"env", "../languages/go-asleep");
#ifdef __x86_64__
	all[count++] = start_sleeper(THREAD ";.*;" JAVA_FRAME("main") ";" JAVA_FRAME("outer") ";" JAVA_FRAME(
					     "inner") ";java\\.lang\\.Thread\\.sleep.*",
				     text("java -XX:-UsePerfData -cp %s scenes.Asleep", workload("")), "");
#endif
	*options = "";
	for (size_t i = 0; i < count; i++)
		*options = text("%s -p %d", *options, all[i].child->pid);
	return count;
}

static void assert_each_throughout(const struct sleeper *all, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_throughout(read_stacks(text("--pid %d", all[i].child->pid)), all[i].chain, 1);
}

/* A killed thread's wait ends as it dies, and here its memory is gone before the recorder hears of that. */
TEST(in_each_language_alive_and_killed)
{
	struct sleeper all[MOST_LANGUAGES];
	const char *targets;
	size_t count = start_each_language(all, &targets);

	record_wall(all[0].child, targets);
	assert_each_throughout(all, count);
	unlink("profile.sysprof");

	struct child *recorder =
		start_recorder(text("sysprof record -q --wall -F %u %s", test_hz(), targets));

	wait_for_file("profile.sysprof", recorder);
	/* The file grows at the first flush, which comes after a second. */
	for (unsigned int give_up = 0; !json_count(read_json("info"), "duration_ns");)
		keep_waiting(&give_up, "the first flush");
	hold(recorder);
	for (size_t i = 0; i < count; i++) {
		kill(all[i].child->pid, SIGKILL);
		finish(all[i].child);
	}
	kill(recorder->pid, SIGCONT);
	succeed(recorder);
	assert_each_throughout(all, count);
}

/* Nothing but its stack shows that it is an interpreter, and its files and ids are not the host's. */
TEST(a_renamed_interpreter_in_a_container)
{
	run("cp /usr/bin/perl server");

	struct child *perl =
		await_sleep(start_in_container(text("./server %s", workload("scenes_asleep.pl"))), 0);

	assert_throughout(record_wall(perl, ""), SCRIPT_CHAIN("main::"), 1);
}

static struct child *start_spinning(const char *scenario)
{
	unlink("ready");

	struct child *spinner = start(text("sleepers %s 0", scenario));

	wait_for_file("ready", spinner);
	return spinner;
}

TEST(stopped_or_starved)
{
	struct child *stopped = start_spinning("spinning"), *starved = start_spinning("starved");

	suspend(stopped);
	record_wall(stopped, text("-p %d", starved->pid));
	assert_throughout(read_stacks(text("--state sleeping --pid %d", stopped->pid)), MAIN ANY_CALLEES, 1);
	assert_throughout(read_stacks("--state runnable"), THREAD ";starve" ANY_CALLEES, 1);
}

TEST(a_read_that_hangs_costs_only_that_stack)
{
	struct child *hanging = start_sleepers("unanswered_fault 0", 0);

	unlink("ready");

	struct child *other = start_sleepers("four_waits 0", 3);
	const struct stacks *stacks = record_wall(hanging, text("-p %d", other->pid));

	assert_throughout(stacks, AT_LOCK, 1);
	assert_throughout(stacks, TRUNCATED ";[^;]+", 1);
	assert_int_equal(json_count(json_object_get(read_json("info"), "stop_reasons"), "not_read"),
			 ticks_of_chain(stacks, TRUNCATED ";[^;]+"));
	assert_matches(full_report(), "A read of its memory\\s+hung");
}

TEST(a_stack_that_changes_while_it_is_read)
{
	struct child *mover = start_sleepers("moves_when_read 0", 1);
	const char *true_chains = MAIN ";moves_when_read(;first_outer(;first_inner" ANY_CALLEES
				       ")?|;second_outer(;second_inner" ANY_CALLEES ")?)?";
	const char *main_thread = text("--tid %d", mover->pid);

	record_wall(mover, "");
	wait_for_file("moved", mover);

	const json_t *info = read_json(text("info %s", main_thread));
	uint64_t stackless = json_count(json_object_get(info, "stop_reasons"), "left_scheduler");

	assert_true(json_count(info, "ticks") >= enough_ticks());
	assert_int_equal(ticks_of_chain(read_stacks(main_thread), true_chains),
			 json_count(info, "ticks") - stackless);
}

TEST(a_crowd)
{
	assert_throughout(record_wall(start_sleepers("crowd 0 2000", 2000), ""), AT_LOCK, 2000);
}

/* Each window has its own stretch. The dozing thread's waits span several windows each, and end within one.
 */
TEST(each_window_under_the_agent)
{
	struct child *sleepers = start_sleepers("dozing 700", 1);
	struct child *agent = start_agent(text("--wall -F %u --window 300ms", AGENT_HZ));

	await_metric(agent, "windows_total", 6);
	stop_recorder(agent);

	char **windows = list_windows("windows");
	size_t first = 0;

	/* The first window opens a moment before sampling begins, and may even end before that. */
	while (windows[first] && !all_ticks(text("windows/%s --pid %d", windows[first], sleepers->pid)))
		first++;
	assert_true(first + 3 < g_strv_length(windows));
	for (size_t i = first + 1; windows[i + 1]; i++) {
		const char *path = text("windows/%s", windows[i]);
		const struct stacks *stacks = read_stacks(text("%s --pid %d", path, sleepers->pid));
		double due = ticks_in_duration(path, AGENT_HZ);
		uint64_t resting = ticks_of_chain(stacks, RESTING("dozing")),
			 dozing = ticks_of_chain(stacks, ".*") - resting;

		require(fabs((double)resting - due) < 2 && fabs((double)dozing - due) < 4,
			"window %zu is worth %.1f ticks, and has %" PRIu64 " and %" PRIu64, i, due, resting,
			dozing);
	}

	const struct stacks *all = read_stacks(text("windows --pid %d", sleepers->pid));
	uint64_t resting = ticks_of_chain(all, RESTING("dozing"));

	assert_true(resting <= ticks_in_duration("windows", AGENT_HZ) + 2);
	assert_in_range(ticks_of_chain(all, ".*") - resting, resting - 3, resting + 3);
	/* The whole machine is sampled, so a wait that ends may find its CPU's buffer full. */
	assert_ticks(all, DOZING, 1);
}

TEST(each_refresh_of_top_has_them)
{
	struct child *sleepers = start_sleepers("four_waits 0", 3);
	const char *command = "sysprof top --wall -n 3 --interval 200ms --by symbol --top 0 -p";
	char **screens = split_text(run(text("%s %d", command, sleepers->pid))->out, "Ticks per symbol:");

	assert_int_equal(g_strv_length(screens), 4);
	for (size_t i = 1; i < 4; i++) {
		assert_matches(screens[i], " 2[3-6]\\.\\d% +at_lock ");
		assert_matches(screens[i], " 2[3-6]\\.\\d% +on_tall_stack ");
	}
}

LIVE_TESTS(BOTH_UNWINDERS(never_woken), CASE(by_frame_pointers_or_not_at_all),
	   CASE(in_each_language_alive_and_killed), CASE(a_renamed_interpreter_in_a_container),
	   CASE(stopped_or_starved), CASE(a_read_that_hangs_costs_only_that_stack),
	   CASE(a_stack_that_changes_while_it_is_read), CASE(a_crowd), CASE(each_window_under_the_agent),
	   CASE(each_refresh_of_top_has_them))
