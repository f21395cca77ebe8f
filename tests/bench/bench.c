/* Prints measured figures beside the project's targets. A section fails only if it cannot measure. */
#include <bpf/libbpf.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent_cost.h"
#include "contest.h"
#include "day_of_windows.h"
#include "figures.h"
#include "fleet_query.h"
#include "large_machine.h"
#include "live/support/names.h"
#include "much_dwarf.h"
#include "rivals.h"
#include "runtime_cost.h"
#include "targets.h"
#include "wall_cost.h"

#define ROUNDS 5
#define HZ 999
#define PROGRAM_SECONDS 4

#define GCC_LOOP "sh gcc-loop"

struct program {
	const char *name;
	const char *command;
	bool long_running;
};

static const struct program programs[] = {
	{ "redis-server", REDIS, true },
	{ "python3", "/usr/bin/python3 work.py", true },
	{ "perl", "/usr/bin/perl work.pl", true },
	{ "xz", "xz -6 -T1 </dev/urandom", true },
	{ "openssl", "openssl speed -seconds 1 -bytes 16384 sha256 sha512 aes-256-cbc rsa2048", true },
	{ "gcc", GCC_LOOP, false },
};

static void write_inputs(void)
{
	write_file("work.py", "import json, re\n"
			      "while True:\n"
			      "    rows = [{'id': i, 'name': str(i * i)} for i in range(5000)]\n"
			      "    text = json.dumps(sorted(rows, key=lambda row: row['name']))\n"
			      "    json.loads(re.sub(r'(\\d)5', r'\\g<1>6', text))\n");
	write_file("work.pl", "while (1) {\n"
			      "    my %squares = map { $_ => $_ * $_ } 1 .. 5000;\n"
			      "    my $text = join ',', sort values %squares;\n"
			      "    $text =~ s/(\\d)5/${1}6/g;\n"
			      "}\n");
	write_file("small.c",
		   "#include <stdio.h>\n#include <stdlib.h>\n"
		   "int main(int n, char **v) { while (--n) printf(\"%d\\n\", atoi(v[n]) / n); }\n");
	write_file("gcc-loop", "while TMPDIR=. gcc -O2 -o small small.c; do :; done\n");
	link_redis_server();
}

/* It waits for a server to appear, and for the next one when that has gone. */
static struct child *start_redis_clients(void)
{
	return start(
		"sh -c 'while sleep 0.05; do "
		"redis-benchmark -s redis.sock -q -l -n 50000 -r 100000 -P 16 -t set,get,incr,sadd,zadd; "
		"done >/dev/null 2>&1'");
}

static void load_the_machine(void)
{
	write_inputs();
	start(REDIS);
	start_redis_clients();
	start(GCC_LOOP);
	g_usleep(G_USEC_PER_SEC);
}

TEST(first_screen)
{
	const char *sysprof = copy_here("sysprof", "sysprof");

	load_the_machine();

	const char *screen = run(UNDER_SUDO "sysprof record -d 5")->out;
	const char *again = succeed(start_prepared(become_user, text("%s report", sysprof)))->out;
	bool complete = matches(screen, "(?s)Ticks per process:(?=.*redis-server)(?=.*cc1).*Stats:");
	bool same = strcmp(screen, again) == 0;

	printf("%s\n", screen);
	print_figure("Redis and gcc are on the first screen", complete ? "yes" : "no", "yes", complete);
	print_figure("report, without root, prints the same", same ? "yes" : "no", "yes", same);
}

/* A stack with no kernel frames is a tick in user mode. */
static double whole_percent(const struct stacks *stacks)
{
	double all = 0, whole = 0;

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++) {
		if (*row->kernel)
			continue;
		all += (double)row->ticks;
		whole += g_str_has_prefix(row->user, "[truncated]") ? 0 : (double)row->ticks;
	}
	require(all > 100, "the program hardly ran");
	return 100 * whole / all;
}

static void measure_program(const struct program *program)
{
	/* timeout's status shows that the program was still at work. */
	const char *command = text("sh -c 'timeout --foreground %d %s >/dev/null; test $? = 124'",
				   PROGRAM_SECONDS, program->command);
	double whole = whole_percent(record("auto", command));
	json_t *late = read_json("info --since 1");
	double in_kernel =
		100.0 * (double)json_count(late, "unwound_in_kernel") / (double)json_count(late, "ticks");

	printf("  %-14s %7.2f%% %-7s %9s", program->name, whole, verdict(whole >= 99),
	       perf_whole_share("fp", command));
	printf(" %11s %16.2f%% %s\n", perf_whole_share("dwarf", command), in_kernel,
	       program->long_running ? verdict(in_kernel >= 95) : "");
}

TEST(real_programs)
{
	write_inputs();
	printf("  Whole user-mode stacks (target >= 99%%), and stacks finished in the kernel (target >= "
	       "95%%)\n");
	printf("  %-14s %8s %17s %11s %17s\n", "program", "sysprof", "perf -g", "perf dwarf",
	       "kernel after 1 s");
	for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
		struct child *clients =
			strcmp(programs[i].command, REDIS) == 0 ? start_redis_clients() : NULL;

		measure_program(&programs[i]);
		if (clients)
			kill(-clients->pid, SIGKILL);
	}
}

TEST(accuracy)
{
	static const char *const parts[] = { "total", "fifty", "thirty", "twenty" };
	double errors[G_N_ELEMENTS(parts)][ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		const struct child *workload = run("sysprof record -q -- shares split 3000");
		const struct stacks *stacks = read_stacks("");

		for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
			uint64_t ticks = i ? ticks_under(stacks, parts[i]) : ticks_of_chain(stacks, ".*");

			errors[i][round] = 100 * ((double)ticks / reported_ticks(workload, parts[i], HZ) - 1);
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		double error = median(errors[i]);

		print_figure(text("ticks against CPU time: %s", parts[i]), text("%+.2f%%", error),
			     "within 3%", fabs(error) <= 3);
	}
}

/* Each child leads a session. Where the scheduler groups by session, only the group's niceness counts. */
static void favour(const struct child *child)
{
	const char *group = text("/proc/%d/autogroup", child->pid);

	setpriority(PRIO_PROCESS, child->pid, -20);
	if (!access(group, F_OK))
		write_file(group, "-20");
}

static double mean_run_us(struct sampler_totals before, struct sampler_totals after)
{
	require(after.runs > before.runs, "nothing was sampled");
	return (double)(after.time_ns - before.time_ns) / (double)(after.runs - before.runs) / 1000;
}

/* The mean time of a run of @sampler's programs, after a warm-up, while @workload has @cpu to itself. */
static double tick_cost_us(pid_t sampler, const char *workload, int cpu)
{
	/* With hot, recursion, main and the three frames that call it, 26 calls make 32 frames. */
	struct child *busy = start(text("taskset -c %d %s recursion 600000 26", cpu, workload));

	g_usleep(G_USEC_PER_SEC / 2);
	favour(busy);
	g_usleep(G_USEC_PER_SEC / 2);

	struct sampler_totals before = sampler_totals(sampler);

	g_usleep(2 * G_USEC_PER_SEC);

	double cost = mean_run_us(before, sampler_totals(sampler));

	require(!has_ended(busy), "the workload ended early");
	kill(busy->pid, SIGKILL);
	return cost;
}

static struct child *record_cpu(int cpu)
{
	return start_recorder(text("sysprof record -q -F %d -C %d", HZ, cpu));
}

/* A sampler that gave up early would be cheap, and other tasks' ticks would blur the mean. */
static void assert_late_ticks_are(const char *chain)
{
	const struct stacks *stacks = read_stacks("--since 1");

	assert_ticks(stacks, chain, MAX(ticks_of_chain(stacks, ".*"), HZ) * 9 / 10);
}

static double native_tick_cost_us(int cpu)
{
	struct child *recorder = record_cpu(cpu);
	double cost = tick_cost_us(recorder->pid, "frames", cpu);

	stop_recorder(recorder);
	assert_late_ticks_are(MAIN ";recursion(;recurse){26};hot");
	return cost;
}

TEST(bpf_time)
{
	double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS];
	int first, cpu;

	usable_cpus(&first, &cpu);
	for (int round = 0; round < ROUNDS; round++) {
		ours[round] = native_tick_cost_us(cpu);

		struct bpf_link *baseline = start_baseline(cpu, HZ);

		theirs[round] = tick_cost_us(getpid(), "frames-fp", cpu);
		bpf_link__destroy(baseline);
		ratios[round] = ours[round] / theirs[round];
	}

	double ratio = median(ratios);

	printf("  32 frames: sysprof %.2f us without frame pointers, bpf_get_stackid %.2f us with them\n",
	       median(ours), median(theirs));
	print_figure(text("ratio (from %.2f to %.2f)", ratios[0], ratios[ROUNDS - 1]), text("%.2f", ratio),
		     "<= 0.8", ratio <= 0.8);
}

/* Returns the sampler's totals once it has run @runs times in all, and the script has stopped. */
static struct sampler_totals advance_until(struct child *script, pid_t sampler, uint64_t runs)
{
	while (sampler_totals(sampler).runs < runs)
		advance(script);
	return sampler_totals(sampler);
}

static double script_tick_cost_us(struct child *script, int cpu)
{
	struct child *recorder = record_cpu(cpu);
	struct sampler_totals before = advance_until(script, recorder->pid, HZ);
	double cost = mean_run_us(before, advance_until(script, recorder->pid, before.runs + 3 * HZ / 2));

	stop_recorder(recorder);
	assert_late_ticks_are(DEEP_CHAIN);
	return cost;
}

TEST(walker_time)
{
	double walked[ROUNDS], native[ROUNDS], ratios[ROUNDS];
	int first, cpu;

	usable_cpus(&first, &cpu);

	struct child *script = start_deep_script(variant, cpu);

	favour(script);
	for (int round = 0; round < ROUNDS; round++) {
		native[round] = native_tick_cost_us(cpu);
		walked[round] = script_tick_cost_us(script, cpu);
		ratios[round] = walked[round] / native[round];
	}

	double ratio = median(ratios);

	printf("  %s: %.2f us for 35 frames and the native ones about them; %.2f us for 32 native frames\n",
	       variant, median(walked), median(native));
	print_figure(text("ratio (from %.2f to %.2f)", ratios[0], ratios[ROUNDS - 1]), text("%.2f", ratio),
		     "<= 3", ratio <= 3);
}

TEST(latency)
{
	double starts[ROUNDS], stops[ROUNDS];

	load_the_machine();
	/* Turning them on patches the kernel's code, which is no part of sysprof's start. */
	enable_bpf_statistics();
	for (int round = 0; round < ROUNDS; round++) {
		double began = now_s();
		struct child *recorder = start_recorder("sysprof record");

		starts[round] = now_s() - began;
		g_usleep(3 * G_USEC_PER_SEC);
		began = now_s();
		assert_matches(stop_recorder(recorder)->out, "Ticks per symbol:");
		stops[round] = now_s() - began;
	}

	double to_first_tick = median(starts), to_table = median(stops);

	print_figure("exec to first tick, under Redis and gcc", text("%.3f s", to_first_tick), "<= 0.3 s",
		     to_first_tick <= 0.3);
	print_figure("Ctrl-C to table and exit, under Redis and gcc", text("%.3f s", to_table), "<= 0.5 s",
		     to_table <= 0.5);
}

/* The shorter the recording, the more is still unread at its end. */
TEST(much_dwarf)
{
	static const double lengths[] = { 0.3, 3 };

	for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
		double stops[ROUNDS];

		for (int round = 0; round < ROUNDS; round++)
			stops[round] = stop_with_much_dwarf(lengths[i]);

		double to_table = median(stops);

		print_figure(text("Ctrl-C to table, after %g s of 100 MB of DWARF", lengths[i]),
			     text("%.3f s", to_table), "<= 2 s", to_table <= 2);
	}
}

TEST(html_page)
{
	const char *out = run(text("node %s", built("tests/page/speed.js")))->out;
	json_t *figures = json_loads(out, 0, NULL);
	uint64_t open_ms = json_count(figures, "open_ms"), zoom_ms = json_count(figures, "zoom_ms");

	printf("  100,000 distinct stacks make a page of %.1f MB in %.1f s\n",
	       json_count(figures, "bytes") / 1e6, json_count(figures, "export_ms") / 1e3);
	print_figure("opening it, to its first painting", text("%.2f s", open_ms / 1e3), "<= 2 s",
		     open_ms <= 2000);
	print_figure("the slowest of six zooms, to its painting", text("%.0f ms", (double)zoom_ms),
		     "<= 100 ms", zoom_ms <= 100);
	json_decref(figures);
}

TEST(python_cost)
{
	double ours[COST_ROUNDS], theirs[COST_ROUNDS], excesses[COST_ROUNDS];

	measure_slowdown("python", ours, theirs);
	for (int round = 0; round < COST_ROUNDS; round++)
		excesses[round] = ours[round] - theirs[round];

	double excess = median(excesses);

	printf("  Python, 35 frames deep, slows by %.2f%% under sysprof and %.2f%% under perf -g\n",
	       median(ours), median(theirs));
	print_figure(text("the difference (quartiles %+.2f and %+.2f)", excesses[COST_ROUNDS / 4],
			  excesses[3 * COST_ROUNDS / 4]),
		     text("%+.2f%%", excess), "<= 1%", excess <= 1);
}

TEST(large_machine)
{
	measure_large_machine();
	measure_many_processes();
}

TEST(peers)
{
	hold_contest(variant);
}

TEST(wall)
{
	if (g_str_equal(variant, "sleepers"))
		print_cost_of_sleepers();
	else
		print_wall_slowdown(variant, g_str_equal(variant, "redis") ? 3 : 15);
}

TEST(day_of_windows)
{
	measure_day_of_windows();
}

TEST(fleet_query)
{
	measure_fleet_query();
}

/* A server's code is soon learned. A compiler's thousands of processes never are. */
TEST(agent_cost)
{
	write_inputs();
	start(REDIS);
	start_redis_clients();
	start(g_str_equal(variant, "gcc") ? GCC_LOOP : "/usr/bin/python3 work.py");
	print_agent_cost();
}

LIVE_TESTS(VARIANT(peers, "redis"), VARIANT(peers, "gcc"), VARIANT(peers, "python"), VARIANT(peers, "node"),
	   VARIANT(peers, "java"), VARIANT(peers, "go"), CASE(large_machine), CASE(first_screen),
	   CASE(real_programs), CASE(accuracy), CASE(bpf_time), VARIANT(walker_time, "python"),
	   VARIANT(walker_time, "node"), VARIANT(walker_time, "php"), VARIANT(walker_time, "ruby"),
	   VARIANT(walker_time, "perl"), CASE(latency), CASE(much_dwarf), CASE(html_page), CASE(python_cost),
	   CASE(fleet_query), CASE(day_of_windows), VARIANT(agent_cost, "python"), VARIANT(agent_cost, "gcc"),
	   VARIANT(wall, "pipe"), VARIANT(wall, "pipe_apart"), VARIANT(wall, "redis"),
	   VARIANT(wall, "sleepers"))
