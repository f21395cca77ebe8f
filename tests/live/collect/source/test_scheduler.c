/* Under --wall, a wait that ends has its own thread's stack, the right state and the right waker. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "live/support/cgroups.h"
#include "live/support/names.h"
#include "profile/format/reader.h"
#include "read/query/symbol_index.h"

#define BLOCKED "sleeping|uninterruptible"
#define NAPS MAIN ";naps;nap" ANY_CALLEES
#define TWIN_IN(side, call) MAIN ";twins;" side ";take_turn;" call ANY_CALLEES
/* A wait's kernel frames end in the scheduler, and a waker's where it wakes. */
#define IN_SCHEDULER "(.+;)?(__schedule|schedule_tail)"
#define WAKING ".+;try_to_wake_up"

/* One sample, or a pattern for samples, in which each member is a regular expression or NULL for any. */
struct wait {
	const char *thread, *state, *user, *kernel;
	/* A kind, or the name of a thread. */
	const char *waker, *waker_user, *waker_kernel;
	uint64_t ticks;
};

#define LIKE(...) ((struct wait){ __VA_ARGS__ })

struct reading {
	struct profile *profile;
	struct symbol_index *symbols;
	GArray *waits;
};

static void describe_stack(const struct reading *reading, profile_id stack, uint8_t stop, const char **user,
			   const char **kernel)
{
	g_autoptr(GString) in_user = g_string_new(stop == STOP_ROOT ? "" : TRUNCATED_NAME);
	g_autoptr(GString) in_kernel = g_string_new("");
	size_t count = 0;
	const uint32_t *frames = stack ? symbol_index_stack(reading->symbols, stack, &count) : NULL;

	while (count--) {
		struct symbol symbol = symbol_index_symbol(reading->symbols, frames[count]);
		GString *part = profile_library(reading->profile, symbol.library)->kind == CODE_KERNEL
					? in_kernel
					: in_user;

		g_string_append_printf(part, "%s%s", part->len ? ";" : "", symbol.name);
	}
	*user = text("%s", in_user->str);
	*kernel = text("%s", in_kernel->str);
}

static const char *thread_name(const struct profile *profile, profile_id thread)
{
	return profile_string(profile, profile_thread(profile, thread)->name);
}

static bool add_sample(void *context, const struct profile_sample *sample, GError **error G_GNUC_UNUSED)
{
	static const char *const states[] = { "running", "runnable", "sleeping", "uninterruptible" };
	static const char *const kinds[] = { "unknown", NULL,        "timer",  "disk",
					     "network", "interrupt", "not yet" };
	const struct reading *reading = context;
	const struct profile_waker *waker = profile_waker(reading->profile, sample->waker);
	struct wait wait = { .thread = thread_name(reading->profile, sample->thread),
			     .state = states[sample->state],
			     .waker = kinds[waker->kind] ?: thread_name(reading->profile, waker->thread),
			     .ticks = sample->ticks };

	describe_stack(reading, sample->stack, sample->stop, &wait.user, &wait.kernel);
	describe_stack(reading, waker->stack, STOP_ROOT, &wait.waker_user, &wait.waker_kernel);
	g_array_append_val(reading->waits, wait);
	return true;
}

static const GArray *read_waits(void)
{
	struct profile *profile = until_test_ends(profile_create(), (GDestroyNotify)profile_destroy);
	g_autoptr(GError) error = NULL;
	FILE *file = fopen("profile.sysprof", "re");

	assert_non_null(file);

	g_autoptr(Recording) recording = recording_read(&file, "profile.sysprof", profile, false, &error);

	g_clear_pointer(&file, fclose);
	require(recording, "%s", error->message);

	g_autoptr(SymbolIndex) symbols = symbol_index_create(profile, (struct naming){ .no_inline = true });
	struct reading reading = { profile, symbols, g_array_new(FALSE, FALSE, sizeof(struct wait)) };

	until_test_ends(reading.waits, (GDestroyNotify)g_array_unref);
	assert_true(recording_read_samples(recording, add_sample, &reading, NULL));
	return reading.waits;
}

static bool fits(const char *subject, const char *pattern)
{
	static GHashTable *compiled;

	if (!pattern)
		return true;
	compiled = compiled ?: g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_contains(compiled, pattern))
		g_hash_table_insert(compiled, g_strdup(pattern),
				    g_regex_new(text("^(%s)$", pattern), G_REGEX_RAW, 0, NULL));
	return g_regex_match(g_hash_table_lookup(compiled, pattern), subject, 0, NULL);
}

static bool is_like(const struct wait *wait, struct wait pattern)
{
	return fits(wait->thread, pattern.thread) && fits(wait->state, pattern.state) &&
	       fits(wait->user, pattern.user) && fits(wait->kernel, pattern.kernel) &&
	       fits(wait->waker, pattern.waker) && fits(wait->waker_user, pattern.waker_user) &&
	       fits(wait->waker_kernel, pattern.waker_kernel);
}

static double ticks_like(const GArray *waits, struct wait pattern)
{
	uint64_t ticks = 0;

	for (const struct wait *wait = (void *)waits->data; wait < (struct wait *)waits->data + waits->len;
	     wait++)
		ticks += is_like(wait, pattern) ? wait->ticks : 0;
	return (double)ticks;
}

/* At least @least ticks are like @chosen, and all of them are also like @expected. */
static void assert_all(const GArray *waits, struct wait chosen, struct wait expected, double least)
{
	for (const struct wait *wait = (void *)waits->data; wait < (struct wait *)waits->data + waits->len;
	     wait++)
		require(!is_like(wait, chosen) || is_like(wait, expected),
			"%" PRIu64 " ticks of %s are %s in\n  %s | %s\nand woken by %s in\n  %s | %s",
			wait->ticks, wait->thread, wait->state, wait->user, wait->kernel, wait->waker,
			wait->waker_user, wait->waker_kernel);

	double ticks = ticks_like(waits, chosen);

	if (ticks < least) {
		show_stacks(read_stacks(""), ".*");
		fail_because("only %.0f ticks, not %.0f, are of the kind that is checked", ticks, least);
	}
}

/* A kernel may now and then fail to report a wake-up, whose waker is then unknown. None may be wrong. */
static void assert_woken(const GArray *waits, struct wait chosen, struct wait expected, double least)
{
	double all = ticks_like(waits, chosen);

	chosen.waker = "(?!unknown$).*";
	assert_all(waits, chosen, expected, fmax(least, all / 2));
}

/*
 * The ticks like @chosen are within the bounds. A wait whose end the kernel did not report has no stack, and
 * may be among them; so may ticks that were counted as lost. Those are long only on a busy machine.
 */
static void assert_between(const GArray *waits, struct wait chosen, double least, double most)
{
	double ticks = ticks_like(waits, chosen);
	double unplaced = (double)json_count(read_json("info"), "lost") +
			  ticks_like(waits, LIKE(.user = TRUNCATED ";\\[unknown\\]", .kernel = ""));

	require(ticks + unplaced >= least && ticks >= least / 2 && ticks <= most,
		"%s has %.0f ticks, and %.0f have no stack, but %.1f to %.1f are due", chosen.user, ticks,
		unplaced, least, most);
}

static const char *under(const char *function)
{
	return text("(.+;)?%s" ANY_CALLEES, function);
}

/* A busy machine takes its share of a thread's time from what would be blocked. */
static double some_ticks(void)
{
	return (double)enough_ticks() / 10;
}

static const char *wall_command(const char *arguments)
{
	return text("sysprof record -q --wall -F %u %s", test_hz(), arguments);
}

static const struct child *record_scenario(const char *options, const char *scenario)
{
	return run(wall_command(text("%s -- waking %s %u", options, scenario, test_ms())));
}

static void assert_twin(const GArray *waits, const char *own, const char *other)
{
	const char *receiving = text(TWIN_IN("%s", "receive"), own);

	assert_all(waits, LIKE(.thread = own, .user = under("take_turn")),
		   LIKE(.user = text(MAIN ";twins;%s;take_turn" ANY_CALLEES, own)), (double)enough_ticks());
	assert_woken(
		waits,
		LIKE(.thread = own, .state = "sleeping", .user = receiving, .waker_user = under("take_turn")),
		LIKE(.kernel = ".*pipe_read.*", .waker = other,
		     .waker_user = text(TWIN_IN("%s", "send_byte"), other),
		     .waker_kernel = ".*pipe_write" WAKING),
		some_ticks());
}

TEST(forked_twins)
{
	record_scenario(text("--unwind %s", variant), "twins");

	const GArray *waits = read_waits();

	assert_twin(waits, "left", "right");
	assert_twin(waits, "right", "left");
	assert_true(ticks_like(waits, LIKE(.kernel = IN_SCHEDULER)) > (double)enough_ticks());
	assert_all(waits, LIKE(.state = "runnable"), LIKE(.kernel = "(?!.*bpf_).*"), 0);
	assert_all(waits, LIKE(.state = BLOCKED), LIKE(.kernel = "(?!.*(bpf_|irq_work|sysvec|_irq)).*"), 1);
}

TEST(a_waker_that_is_no_target_has_no_user_frames)
{
	record_scenario("--no-inherit", "twins");

	const GArray *waits = read_waits();

	assert_true(ticks_like(waits, LIKE(.thread = "right")) == 0);
	assert_woken(waits, LIKE(.thread = "left", .state = "sleeping", .user = under("receive")),
		     LIKE(.waker = "right", .waker_user = "", .waker_kernel = ".*pipe_write" WAKING),
		     some_ticks());
}

/* How long a spinner was off its CPU. That includes what a hypervisor stole, which has no ticks. */
static double ticks_off_cpu(const struct child *workload, const char *name)
{
	return reported_ticks(workload, text("%s_life", name), test_hz()) -
	       reported_ticks(workload, text("%s_cpu", name), test_hz());
}

/* Each waits at least while the other runs, so on an idle machine that is half of its time. */
TEST(two_spinners_on_one_cpu)
{
	const struct child *workload = record_scenario("", "two_spinners");
	const GArray *waits = read_waits();
	const char *names[] = { "first", "second" };
	double both = reported_ticks(workload, "first_life", test_hz()),
	       apart = fabs(both - reported_ticks(workload, "second_life", test_hz()));

	for (int i = 0; i < 2; i++) {
		struct wait runnable = { .thread = names[i],
					 .state = "runnable",
					 .user = THREAD ";spinner;hot" };
		double others = reported_ticks(workload, text("%s_cpu", names[!i]), test_hz());

		print_message("%s is runnable for %.0f of %.0f ticks\n", names[i],
			      ticks_like(waits, runnable), ticks_like(waits, LIKE(.thread = names[i])));
		/* The one that ends first misses the other's last turn. */
		assert_between(waits, runnable, 0.9 * (others - apart) - 5,
			       ticks_off_cpu(workload, names[i]) + 5);
		assert_true(ticks_like(waits, LIKE(.thread = names[i], .state = BLOCKED,
						   .user = under("hot"))) == 0);
	}
}

/* Its processes may use 2 ms of CPU time in each 20. */
static const char *limited_cgroup(void)
{
	bool is_v1 = g_file_test("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", G_FILE_TEST_EXISTS);
	const char *root = is_v1 ? "/sys/fs/cgroup/cpu" : cgroup2_mount(), *cgroup = new_cgroup(root);

	if (is_v1) {
		write_file(text("%s/cpu.cfs_period_us", cgroup), "20000");
		write_file(text("%s/cpu.cfs_quota_us", cgroup), "2000");
		return cgroup;
	}
	if (emulated())
		write_file(text("%s/cgroup.subtree_control", root), "+cpu");
	if (!g_file_test(text("%s/cpu.max", cgroup), G_FILE_TEST_EXISTS))
		skip_because("the root cgroup does not give its children the cpu controller");
	write_file(text("%s/cpu.max", cgroup), "2000 20000");
	return cgroup;
}

static const GArray *record_continued(struct child *workload, const char *options)
{
	struct child *recorder = start_recorder(wall_command(options));

	complete(workload);
	stop_recorder(recorder);
	return read_waits();
}

TEST(throttled)
{
	const char *cgroup = limited_cgroup();
	struct child *workload = start_stopped(text("waking one_spinner %u 1", test_ms()));

	write_file(text("%s/cgroup.procs", cgroup), text("%d", workload->pid));

	const GArray *waits = record_continued(workload, text("-p %d", workload->pid));
	double off = ticks_off_cpu(workload, "first");

	assert_true(off > (double)enough_ticks());
	assert_between(waits, LIKE(.state = "runnable", .user = under("hot")), 0.7 * off, off + 5);
	assert_true(ticks_like(waits, LIKE(.state = BLOCKED, .user = under("hot"))) == 0);
}

TEST(woken_by_the_holder_of_a_lock_or_by_a_timer)
{
	record_scenario("", "lock");

	const GArray *waits = read_waits();

	assert_woken(waits, LIKE(.state = BLOCKED, .user = under("take_lock")),
		     LIKE(.state = "sleeping", .user = THREAD ";contender;take_lock" ANY_CALLEES,
			  .waker = "holder", .waker_user = THREAD ";holder;release_lock" ANY_CALLEES,
			  .waker_kernel = ".*futex" WAKING),
		     some_ticks());
	assert_woken(waits, LIKE(.state = "sleeping", .user = under("nap")), LIKE(.waker = "timer"),
		     some_ticks());
}

TEST(woken_by_the_network)
{
	if (emulated())
		run("ip link set lo up");
	record_scenario("", "network");
	assert_woken(read_waits(), LIKE(.state = "sleeping", .user = under("client;receive")),
		     LIKE(.kernel = ".*tcp_recvmsg.*", .waker = "network"), some_ticks());
}

/* /tmp may be in memory. In a guest, the list of cases must put it on a disk. */
TEST(woken_by_the_disk)
{
	run(text("env TMPDIR=%s %s", emulated() ? "." : built("tests"),
		 wall_command(text("-- waking disk %u", test_ms()))));
	assert_woken(read_waits(),
		     LIKE(.state = BLOCKED, .user = under("read_file"), .kernel = ".*io_schedule.*"),
		     LIKE(.state = "uninterruptible", .waker = "disk"), 1);
}

/* The few moments in which a nap is running are all that a CPU's clock, or a hypervisor, can get wrong. */
static void assert_naps(const GArray *waits, const char *chain, const struct child *workload, double noise)
{
	double timed = reported_ticks(workload, "naps", test_hz());

	assert_between(waits, LIKE(.state = "runnable|" BLOCKED, .user = chain), 0.9 * timed - noise,
		       1.02 * timed + noise);
}

/* A thread's ticks are within one of its time, so their standard deviation is below one. */
TEST(threads_that_are_born_and_die)
{
	const struct child *workload = record_scenario("", "births");
	const GArray *waits = read_waits();

	assert_naps(waits, THREAD ";brief;nap" ANY_CALLEES, workload,
		    5 * sqrt(reported_ticks(workload, "threads", 1000000000)));
	/* A thread that has yet to run has one frame, in code of libc that has neither CFI nor a public name.
	 */
	assert_all(waits, LIKE(.kernel = ".*;schedule_tail", .state = "runnable"),
		   LIKE(.user = LIBC("_*clone3?|thread_start|\\[unknown\\]")), 0);
}

TEST(a_command_from_its_exec)
{
	const struct child *workload = record_scenario("", "naps");
	const GArray *waits = read_waits();

	assert_naps(waits, NAPS, workload, 5);
	assert_all(waits, LIKE(.state = BLOCKED), LIKE(.thread = "waking"), 1);
}

static const char *target_options(const char *kind, const struct child *workload, const char *name,
				  const char *cgroup)
{
	if (g_str_equal(kind, "comm"))
		return text("--comm %s", name);
	if (g_str_equal(kind, "cgroup")) {
		write_file(text("%s/cgroup.procs", cgroup), text("%d", workload->pid));
		return text("--cgroup %s", cgroup);
	}
	return g_str_equal(kind, "machine") ? "" : text("--%s %d", kind, workload->pid);
}

TEST(target)
{
	const char *cgroup = g_str_equal(variant, "cgroup") ? new_cgroup(cgroup2_mount()) : NULL;
	const char *name = unique_name("naps"), *other = unique_name("other");

	start(text("%s naps 600000", copy_here("tests/workloads/waking", other)));

	struct child *workload =
		start_stopped(text("%s naps %u 1", copy_here("tests/workloads/waking", name), test_ms()));
	const GArray *waits = record_continued(workload, target_options(variant, workload, name, cgroup));
	bool is_machine = g_str_equal(variant, "machine");

	assert_int_equal(ticks_like(waits, LIKE(.thread = other)) > 0, is_machine);
	/* Other programs may fill the buffers, which costs callers but no ticks. */
	if (is_machine)
		assert_between(waits, LIKE(.thread = name, .user = ".+"),
			       0.9 * reported_ticks(workload, "naps", test_hz()), INFINITY);
	else
		assert_naps(waits, NAPS, workload, 5);
}

TEST(a_full_buffer_costs_only_callers)
{
	struct child *workload = start_stopped(text("waking naps %u 1", 2 * test_ms()));
	struct child *recorder = start_recorder(wall_command(text("--unwind copy -p %d", workload->pid)));

	hold(recorder);
	complete(workload);
	kill(recorder->pid, SIGCONT);
	succeed(recorder);

	json_t *info = read_json("info");

	assert_true(json_count(json_object_get(info, "stop_reasons"), "buffer_full") > 0);
	assert_naps(read_waits(), ".*nanosleep.*", workload, 5);
}

/* Each takes 60 naps of 5 ms, in inner() as called by outer(). */
static const struct script {
	const char *language, *interpreter, *source;
} scripts[] = {
	{ "python", "/usr/bin/python3 -I -S",
	  "import time\ndef inner(): time.sleep(0.005)\ndef outer(): inner()\nfor _ in range(60): "
	  "outer()\n" },
	{ "node", "/usr/bin/node",
	  "const cell = new Int32Array(new SharedArrayBuffer(4));\n"
	  "function inner() { Atomics.wait(cell, 0, 0, 5); }\nfunction outer() { inner(); }\n"
	  "for (let i = 0; i < 60; i++) outer();\n" },
	{ "php", "/usr/bin/php -n",
	  "<?php\nfunction inner() { usleep(5000); }\nfunction outer() { inner(); }\n"
	  "for ($i = 0; $i < 60; $i++) outer();\n" },
	{ "ruby", "/usr/bin/ruby --disable-gems",
	  "def inner; sleep 0.005; end\ndef outer; inner; end\n60.times { outer }\n" },
	{ "perl", "/usr/bin/perl",
	  "sub inner { select(undef, undef, undef, 0.005) }\nsub outer { inner() }\nouter() for 1 .. 60;\n" },
};

static void assert_naps_in(const char *chain)
{
	double ticks = ticks_like(read_waits(), LIKE(.state = "sleeping", .user = chain, .waker = "timer"));

	if (ticks < 0.8 * 0.3 * test_hz()) {
		show_stacks(read_stacks(""), ".*");
		fail_because("only %.0f ticks of 0.3 s of naps are %s", ticks, chain);
	}
}

TEST(in_language)
{
	const struct script *script = scripts;

	while (!g_str_equal(script->language, variant))
		script++;
	write_file("naps", script->source);
	run(wall_command(text("-- %s naps", script->interpreter)));
	assert_naps_in("_start;.*;(main::|Object#)?outer;(.*;)?(main::|Object#)?inner;.+");
}

TEST(in_go)
{
	run(text("env NAPS=1 %s", wall_command(text("-- %s 60", built("tests/languages/go")))));
	assert_naps_in(
		"runtime\\.goexit.*;main\\.main;main\\.napOuter;main\\.napInner;syscall\\.Nanosleep;.+");
}

LIVE_TESTS(BOTH_UNWINDERS(forked_twins), CASE(a_waker_that_is_no_target_has_no_user_frames),
	   CASE(two_spinners_on_one_cpu), CASE(throttled), CASE(woken_by_the_holder_of_a_lock_or_by_a_timer),
	   CASE(woken_by_the_network), CASE(woken_by_the_disk), CASE(threads_that_are_born_and_die),
	   CASE(a_command_from_its_exec), VARIANT(target, "tid"), VARIANT(target, "comm"),
	   VARIANT(target, "cgroup"), VARIANT(target, "machine"), CASE(a_full_buffer_costs_only_callers),
	   VARIANT(in_language, "python"), VARIANT(in_language, "node"), VARIANT(in_language, "php"),
	   VARIANT(in_language, "ruby"), VARIANT(in_language, "perl"), CASE(in_go))
