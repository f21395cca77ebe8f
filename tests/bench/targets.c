#include "targets.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "figures.h"
#include "rivals.h"

#define WARM_UP_US (5 * G_USEC_PER_SEC)
#define FIRST_SPARE_UID 1000000

static const char *source(const char *name)
{
	return built(text("tests/bench/targets/%s", name));
}

static struct child *start_runner(const char *command)
{
	return start(text("sh -c 'exec %s >laps'", command));
}

static void remove_file(void *path)
{
	unlink(path);
}

static void expect_perf_map(const struct child *child)
{
	until_test_ends((char *)text("/tmp/perf-%d.map", child->pid), remove_file);
}

/* The server and its file checker are one program, which goes by the name that it is given. */
void link_redis_server(void)
{
	run("ln -s /usr/bin/redis-check-rdb redis-server");
}

static void start_redis(struct target_program *target)
{
	link_redis_server();
	target->profiled = start(REDIS);
	for (unsigned int give_up = 0; access("redis.sock", F_OK);)
		keep_waiting(&give_up, "redis-server");
	target->runner = start_runner(source("redis-clients.sh"));
}

/* bpftrace cannot follow children, so the build has a user of its own. */
static void start_gcc(struct target_program *target)
{
	unsigned int uid = FIRST_SPARE_UID + getpid();

	run(text("sh -c 'cp %s %s . && chown %u .'", source("*.[ch]"), source("build.sh"), uid));
	target->runner =
		start_runner(text("setpriv --reuid %u --regid %u --clear-groups ./build.sh *.c", uid, uid));
	target->subject.predicate = text("uid == %u", uid);
}

static void start_python(struct target_program *target)
{
	target->runner = start_runner(text("/usr/bin/python3 %s", source("laps.py")));
}

static void start_node(struct target_program *target)
{
	target->runner = start_runner(text("node --perf-basic-prof %s", source("laps.js")));
	expect_perf_map(target->runner);
}

/* It has no flags, but the peers get the map that a running JVM can be asked for. */
static void start_java(struct target_program *target)
{
	run(text("javac -d . %s", source("Laps.java")));
	target->runner = start_runner("java Laps");
	expect_perf_map(target->runner);
	g_usleep(2 * WARM_UP_US);
	run(text("jcmd %d Compiler.perfmap", target->runner->pid));
}

/* The peers have no names for it, so its root is known by the end of its address. */
static void start_go(struct target_program *target)
{
	run(text("env GOCACHE=%s go build -o laps-go %s", built("tests/languages/go-cache"),
		 source("laps.go")));

	const char *root = run("sh -c \"nm laps-go | grep -E ' runtime.goexit(.abi0)?$'\"")->out;

	run("strip laps-go");
	target->runner = start_runner("./laps-go");
	target->subject.roots = text("%04lx\\b|%04lx\\b", (strtoul(root, NULL, 16) + 1) & 0xffff,
				     (strtoul(root, NULL, 16) + 4) & 0xffff);
}

static void start_pipe_on_one_cpu(struct target_program *target)
{
	target->runner = start_runner("waking ping_pong 0");
}

static void start_pipe_on_two_cpus(struct target_program *target)
{
	target->runner = start_runner("waking ping_pong 0 2");
}

struct target_program *target_start(const char *name)
{
	static const struct {
		const char *name;
		void (*start)(struct target_program *target);
	} starters[] = {
		{ "redis", start_redis },
		{ "gcc", start_gcc },
		{ "python", start_python },
		{ "node", start_node },
		{ "java", start_java },
		{ "go", start_go },
		{ "pipe", start_pipe_on_one_cpu },
		{ "pipe_apart", start_pipe_on_two_cpus },
	};
	struct target_program *target = until_test_ends(g_new0(struct target_program, 1), g_free);

	for (size_t i = 0; i < G_N_ELEMENTS(starters); i++)
		if (g_str_equal(starters[i].name, name))
			starters[i].start(target);
	require(target->runner, "no target is called %s", name);
	target->profiled = target->profiled ?: target->runner;
	target->subject.pid = target->profiled->pid;
	target->subject.predicate = target->subject.predicate ?: text("pid == %d", target->profiled->pid);
	target->subject.roots = target->subject.roots ?: NEAR_ROOT;
	g_usleep(WARM_UP_US);
	require(!has_ended(target->runner), "%s ended: %s", name, target->runner->err);
	target_lap_time(target); /* the laps of the warm-up do not count */
	return target;
}

void target_skip_laps(struct target_program *target)
{
	target->lines_read = 0;
	for (const char *at = read_file("laps"); *at; at++)
		target->lines_read += *at == '\n';
}

double target_lap_time_within(struct target_program *target, double seconds)
{
	g_autofree char *output = NULL;

	require(g_file_get_contents("laps", &output, NULL, NULL), "the target printed nothing");

	g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
	g_autoptr(GArray) laps = g_array_new(FALSE, FALSE, sizeof(double));
	size_t first = target->lines_read;

	/* The last is empty, or half written. */
	target->lines_read = MAX(g_strv_length(lines), 1) - 1;
	for (size_t i = first + 1; i < target->lines_read; i++) {
		double end = g_ascii_strtod(lines[i], NULL), lap = end - g_ascii_strtod(lines[i - 1], NULL);

		if (end - g_ascii_strtod(lines[first], NULL) < seconds * 1e9)
			g_array_append_val(laps, lap);
	}
	require(laps->len, "the target ran no whole lap; raise BENCH_SECONDS, or idle the machine");
	return median_of((double *)laps->data, laps->len);
}

double target_lap_time(struct target_program *target)
{
	return target_lap_time_within(target, INFINITY);
}

void target_pause(struct target_program *target)
{
	kill(-target->runner->pid, SIGSTOP);
}

void target_resume(struct target_program *target)
{
	kill(-target->runner->pid, SIGCONT);
}
