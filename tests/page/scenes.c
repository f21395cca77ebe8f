/* scenes NAME...: writes made-up recordings for the tests of the page, as NAME.sysprof in this folder. */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "unit/support/scene.h"

static profile_id call_at(struct scene *scene, profile_id caller, struct profile_location location)
{
	return profile_add_stack(
		scene->profile,
		&(struct profile_stack){ caller, profile_add_location(scene->profile, &location) });
}

/* 20 nops, an imul on line 2 that has 3 ticks in 4, and a ret on line 3. */
static void tick_in_code(struct scene *scene, const char *callers, const char *name, unsigned int ticks)
{
	uint8_t bytes[24] = { [20] = 0x0f, 0xaf, 0xc7, 0xc3 };
	struct profile_library library = { .name = scene_string(scene, "libsum.so"),
					   .kind = CODE_NATIVE,
					   .machine = EM_X86_64 };
	struct profile_function row = { .library = profile_add_library(scene->profile, &library),
					.name = scene_string(scene, name),
					.start = 0x2000,
					.size = sizeof(bytes) };
	profile_id function = profile_add_function(scene->profile, &row);

	memset(bytes, 0x90, 20);
	profile_add_code(scene->profile, &(struct profile_code){ function, sizeof(bytes), 0, bytes });
	for (uint32_t last = 0; last < 2; last++) {
		struct profile_line line = { .file = scene_string(scene, "/nowhere/sum.c"),
					     .number = 2 + last };
		struct profile_location location = { function, profile_add_line(scene->profile, &line),
						     20 + 3 * last };

		scene_ticks_at(scene, call_at(scene, scene_stack(scene, callers), location),
			       last ? ticks / 4 : ticks - ticks / 4);
	}
}

static void tick_inlined(struct scene *scene, unsigned int ticks)
{
	struct profile_line outer = { .file = scene_string(scene, "compile.c"), .number = 9 };
	struct profile_line inner = { .caller = profile_add_line(scene->profile, &outer),
				      .name = scene_string(scene, "fold"),
				      .file = outer.file,
				      .number = 4 };
	struct profile_location location = { .function = scene_function(scene, scene->app, "compile", 0x1000),
					     .line = profile_add_line(scene->profile, &inner) };

	scene_ticks_at(scene, call_at(scene, scene_stack(scene, "main"), location), ticks);
}

static void add_thread(struct scene *scene, const char *name, uint32_t tid)
{
	struct profile_thread thread = { profile_thread(scene->profile, scene->next.thread)->process, tid,
					 .name = scene_string(scene, name) };

	scene->next.thread = profile_add_thread(scene->profile, &thread);
}

/* 1,000 ticks, one after the other, of which app has the first 600. */
static void shop(struct scene *scene)
{
	tick_in_code(scene, "main;parse", "checksum", 200);
	scene_ticks(scene, "main;serve;hash", 100);
	scene_ticks(scene, "main;serve;k:write;k:copy", 150);
	scene_ticks(scene, "main;walk;walk;visit;walk;hash", 50);
	add_thread(scene, "flusher", 101);
	scene_ticks(scene, "start;flush;k:write", 100);
	scene_switch(scene, "node", 200);
	scene_ticks(scene, "main;j:loop", 190);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "?;operator()", 60);
	scene->next.stop = STOP_ROOT;
	scene_switch(scene, "cc1", 300);
	tick_inlined(scene, 90);
	scene_switch(scene, "cc1", 301);
	scene_ticks(scene, "main;compile", 60);
	scene_count(scene, COUNTER_LOST, 7);
}

static void serve(struct scene *scene, const unsigned int ticks[4])
{
	scene_ticks(scene, "main;serve;hash", ticks[0]);
	scene_ticks(scene, "main;parse;scan", ticks[1]);
	scene_ticks(scene, "main;tidy;k:write", ticks[2]);
	scene_ticks(scene, "main;cache", ticks[3]);
}

static void before(struct scene *scene)
{
	serve(scene, (unsigned int[]){ 300, 290, 200, 0 });
}

/* Under another name, hash grew, scan changed by chance, write shrank and cache is new. */
static void after(struct scene *scene)
{
	scene_switch(scene, "renamed", 200);
	serve(scene, (unsigned int[]){ 500, 310, 50, 100 });
}

static void begin_event(struct scene *scene, const char *name, const char *unit, uint32_t hz, uint64_t period)
{
	struct profile_event event = { scene->run, scene_string(scene, name), scene_string(scene, unit), hz,
				       .period = period };

	scene->next.event = profile_add_event(scene->profile, &event);
	scene->next.weight = period;
	scene->next.time_ns = 0;
}

/* A second host, 20 s later and at a quarter of the rate, with a second event. */
static void fleet(struct scene *scene)
{
	struct profile_run run = *profile_run(scene->profile, scene->run);

	scene_ticks(scene, "main;often", 300);
	run.host = scene_string(scene, "beta");
	run.start_ns += 20 * NS_PER_SECOND;
	scene->run = profile_add_run(scene->profile, &run);
	scene_switch(scene, "app", 100);
	begin_event(scene, "cpu-clock", "nanoseconds", 25, 40 * NS_PER_MS);
	scene_ticks(scene, "main;seldom", 175);
	begin_event(scene, "page-faults", "count", 0, 100);
	scene_ticks(scene, "main;touch", 30);
	scene_ticks(scene, "main;seldom", 10);
}

/* A frame is native, or else "FUNCTION@FILE:START:LINE". Each of those stands under the interpreter's frames.
 */
static profile_id python_stack(struct scene *scene, const char *frames)
{
	profile_id python = scene_library(scene, "/usr/bin/python3.11", NULL, CODE_NATIVE), stack = 0;
	g_auto(GStrv) each = g_strsplit(frames, ";", 0);

	for (char **frame = each; *frame; frame++) {
		g_auto(GStrv) parts = g_strsplit_set(*frame, "@:", 0);

		if (!parts[1]) {
			stack = scene_call(scene, stack, scene_function(scene, python, *frame, 0x1000));
			continue;
		}

		g_autofree char *path = g_strconcat("/srv/shop/", parts[1], NULL);
		profile_id script = scene_library(scene, path, NULL, CODE_JIT);
		struct profile_line line = { .file = scene_string(scene, path),
					     .number = g_ascii_strtoull(parts[3], NULL, 10) };
		struct profile_location location = { scene_function(scene, script, parts[0],
								    g_ascii_strtoull(parts[2], NULL, 10)),
						     .line = profile_add_line(scene->profile, &line) };

		stack = scene_call(scene, stack, scene_function(scene, python, "PyObject_Call", 0x2000));
		stack = call_at(scene, stack, location);
	}
	return stack;
}

#define SERVE "Py_Main;serve@server.py:1:2;"

static void python_with(struct scene *scene, unsigned int audited)
{
	scene_switch(scene, "python3", 200);
	scene_ticks_at(scene, python_stack(scene, SERVE "find@orders.py:1:2;list_contains"), 400);
	scene_ticks_at(scene, python_stack(scene, SERVE "find@orders.py:1:3"), 100);
	scene_ticks_at(scene,
		       python_stack(scene, SERVE "audit@orders.py:5:6;find@orders.py:1:2;list_contains"),
		       audited);
	scene_ticks_at(scene, python_stack(scene, SERVE "walk@tree.py:7:9;walk@tree.py:7:9;walk@tree.py:7:8"),
		       150);
	scene_ticks_at(scene, python_stack(scene, "Py_Main;Py_Initialize"), 50);
}

static void python(struct scene *scene)
{
	python_with(scene, 300);
}

static void python_before(struct scene *scene)
{
	python_with(scene, 20);
}

/* The main thread works and waits for 10 s. Eight more only wait for clients. */
static void waits(struct scene *scene)
{
	scene_ticks(scene, "main;compute;memcpy", 200);
	scene_wait(scene, "main;compute;k:__schedule", 100, STATE_RUNNABLE, 0);
	scene_wait(scene, "main;update;__lll_lock_wait;k:do_futex;k:futex_wait;k:__schedule", 450,
		   STATE_SLEEPING, 0);
	scene_wait(scene, "main;ask;__recv;k:tcp_recvmsg;k:__schedule", 150, STATE_SLEEPING, 0);
	scene_wait(scene, "main;save;__fsync;k:do_fsync;k:__schedule", 100, STATE_UNINTERRUPTIBLE, 0);
	for (uint32_t i = 0; i < 8; i++) {
		add_thread(scene, "pool", 101 + i);
		scene->next.time_ns = 0;
		scene_wait(scene, "start;listen;accept;k:__sys_accept4;k:inet_csk_accept", 1000,
			   STATE_SLEEPING, 0);
	}
}

static void hostile(struct scene *scene)
{
	static const char *const names[] = {
		"</script><script>document.title='ran'</script>",
		"<img src=x onerror=\"document.title='ran'\">",
		"</title></text>]]><!-- &amp & ' \"",
		"line\nbreak \x01\x1b[31m",
		"cut \xe2\x82",
		("flip \xe2\x80"
		 "\xae"
		 "txt.exe"),
		"no characters \xef\xbf\xbe\xef\xbf\xbf",
		"__proto__",
		"%s%n ${x} $&",
	};

	for (uint32_t i = 0; i < G_N_ELEMENTS(names); i++) {
		profile_id process = scene_switch(scene, names[i], 200 + i);
		profile_id library = scene_library(scene, names[i], NULL, CODE_NATIVE);
		struct profile_note note = { .run = scene->run,
					     .process = i % 2 ? process : 0,
					     .text = scene_string(scene, names[i]) };

		profile_add_note(scene->profile, &note);
		scene_ticks_at(scene, scene_call(scene, 0, scene_function(scene, library, names[i], 0x1000)),
			       10 + i);
	}
	tick_in_code(scene, "main", names[0], 40);
}

static void empty(G_GNUC_UNUSED struct scene *scene)
{
}

/* One stack of 3,000 frames, and 2,000 that are each too narrow to draw. */
static void extremes(struct scene *scene)
{
	profile_id stack = 0;

	for (int i = 0; i < 3000; i++)
		stack = scene_call(scene, stack,
				   scene_function(scene, scene->app, i % 2 ? "pong" : "ping", 0x1000));
	scene_ticks_at(scene, scene_call(scene, stack, scene_function(scene, scene->app, "bottom", 0x1000)),
		       3000);
	for (int i = 0; i < 2000; i++) {
		g_autofree char *frames = g_strdup_printf("fan;f%d", i);

		scene_ticks(scene, frames, 1);
	}
}

/* 100,000 distinct stacks of 20 to 40 frames, among 20,000 functions. Each leaves an earlier one at random.
 */
static void large(struct scene *scene)
{
	enum {
		STACKS = 100000,
		FUNCTIONS = 20000,
		DEEPEST = 40
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree profile_id(*paths)[DEEPEST] = g_malloc0_n(STACKS, sizeof(*paths));

	for (int i = 0; i < STACKS; i++) {
		int depth = g_rand_int_range(random, DEEPEST / 2, DEEPEST + 1);
		const profile_id *earlier = paths[g_rand_int_range(random, 0, i + 1)];
		int shared = g_rand_int_range(random, 2, depth - 2), at = 0;

		for (; at < shared && earlier[at]; at++)
			paths[i][at] = earlier[at];
		for (; at < depth; at++) {
			g_autofree char *name = g_strdup_printf("module::function_%d",
								g_rand_int_range(random, 0, FUNCTIONS));

			paths[i][at] = scene_call(scene, at ? paths[i][at - 1] : 0,
						  scene_function(scene, scene->app, name, 0x1000));
		}
		for (int tick = 0; tick < 3; tick++) {
			scene->next.time_ns = g_rand_double(random) * 10 * NS_PER_SECOND;
			scene_ticks_at(scene, paths[i][depth - 1], 1);
		}
	}
}

static void add_sum(struct scene *scene, profile_id stack, uint64_t ticks)
{
	struct profile_sample sample = scene->next;

	sample.stack = stack;
	sample.ticks = ticks;
	sample.weight *= ticks;
	g_array_append_val(scene->samples, sample);
}

/*
 * A window for each minute of 2025-03-01, UTC, but for those from 06:00 to 08:00. Each has a quarter of a CPU
 * in @stacks stacks, and at 14:37 another process adds a whole CPU.
 */
static void add_day(struct scene *scene, unsigned int stacks)
{
	struct profile_run run = *profile_run(scene->profile, scene->run);
	uint64_t midnight = run.start_ns - run.start_ns % (86400 * NS_PER_SECOND);
	g_autofree profile_id *each = g_new(profile_id, stacks);

	for (unsigned int i = 0; i < stacks; i++) {
		g_autofree char *frames = g_strdup_printf("main;serve;page_%u", i);

		each[i] = scene_stack(scene, frames);
	}
	run.duration_ns = 60 * NS_PER_SECOND;
	for (uint64_t minute = 0; minute < 1440; minute += minute == 359 ? 121 : 1) {
		run.start_ns = midnight + minute * run.duration_ns;
		if (minute)
			scene->run = profile_add_run(scene->profile, &run);
		else
			*(struct profile_run *)profile_run(scene->profile, scene->run) = run;
		begin_event(scene, "cpu-clock", "nanoseconds", 100, 10 * NS_PER_MS);
		if (!minute)
			scene_switch(scene, "app", 100);
		for (unsigned int i = 0; i < stacks; i++)
			add_sum(scene, each[i], (1500 + i) / stacks);
		if (minute != 14 * 60 + 37)
			continue;

		profile_id usual = scene->next.thread;

		scene_switch(scene, "cron", 200);
		add_sum(scene, scene_stack(scene, "main;rebuild_index"), 6000);
		scene->next.thread = usual;
	}
}

static void day(struct scene *scene)
{
	add_day(scene, 3);
}

/* It has too many sums for each minute to keep its own. */
static void crowded_day(struct scene *scene)
{
	add_day(scene, 800);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(struct scene *scene);
	} scenes[] = { { "shop", shop },         { "fleet", fleet },
		       { "hostile", hostile },   { "empty", empty },
		       { "extremes", extremes }, { "large", large },
		       { "before", before },     { "after", after },
		       { "python", python },     { "python_before", python_before },
		       { "day", day },           { "crowded_day", crowded_day },
		       { "waits", waits } };
	int written = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
		if (!g_strv_contains((const char *const *)argv + 1, scenes[i].name))
			continue;

		g_autoptr(Scene) scene = scenes[i].play == waits ? scene_create_wall() : scene_create();
		g_autofree char *path = g_strconcat(scenes[i].name, ".sysprof", NULL);
		auto_fd fd = creat(path, 0600);

		scenes[i].play(scene);
		scene_save(scene, fd);
		written++;
	}
	return written == argc - 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
