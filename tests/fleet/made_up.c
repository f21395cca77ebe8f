#include "fleet/made_up.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/fd.h"

#define FUNCTIONS 12
#define DEEPEST 6

struct maker {
	struct profile *profile;
	GRand *random;
	profile_id run;
};

static uint32_t pick(const struct maker *maker, uint32_t count)
{
	return g_rand_int_range(maker->random, 0, count);
}

static profile_id string(const struct maker *maker, const char *words)
{
	return profile_add_string(maker->profile, words);
}

static profile_id some_line(const struct maker *maker, enum code_kind kind)
{
	struct profile_line line = { .file = string(maker, "main.c"), .number = 1 + pick(maker, 2) };

	if (kind == CODE_KERNEL)
		return 0;
	if (kind == CODE_JIT) {
		line.bytecode = 2 * line.number;
		line.bytecode_name = string(maker, line.number == 1 ? "CALL" : "LOAD_FAST");
		line.previous_bytecode_name = string(maker, "RESUME");
	} else if (!pick(maker, 4)) {
		line = (struct profile_line){ .caller = profile_add_line(maker->profile, &line),
					      .name = string(maker, "inlined"),
					      .file = string(maker, HOSTILE ".h"),
					      .number = 9 };
	}
	return profile_add_line(maker->profile, &line);
}

static profile_id call(const struct maker *maker, profile_id caller, enum code_kind kind, uint32_t number)
{
	static const char *const libraries[] = { "", "lib" HOSTILE, "[kernel]", "[python]" };
	static const char *const names[] = { NULL, HOSTILE, [FUNCTIONS] = "regressed" };
	char plain[16];
	struct profile_library library = { .name = string(maker, libraries[kind]), .kind = kind };

	g_snprintf(plain, sizeof(plain), "%c%u", "?fkj"[kind], number);
	library.build_id = string(maker, kind == CODE_NATIVE ? "0123abcd" : NULL);

	struct profile_function function = {
		.library = profile_add_library(maker->profile, &library),
		.name = string(maker, number ? names[number] ?: plain : NULL),
		.linkage_name = string(maker, kind == CODE_NATIVE && number == 2 ? "_Z2f2i" : NULL),
		.tier = kind == CODE_JIT ? TIER_INTERPRETED : TIER_UNKNOWN,
		.start = 0x1000 * number,
		.size = 64,
	};
	struct profile_location location = { .function = profile_add_function(maker->profile, &function) };

	location.line = some_line(maker, kind);
	location.offset = pick(maker, 64);
	return profile_add_stack(
		maker->profile,
		&(struct profile_stack){ caller, profile_add_location(maker->profile, &location) });
}

static profile_id some_stack(const struct maker *maker)
{
	profile_id stack = 0;

	for (uint32_t depth = pick(maker, DEEPEST + 1); depth; depth--) {
		enum code_kind kind = pick(maker, 5) ? CODE_NATIVE : CODE_JIT;

		stack = call(maker, stack, kind, pick(maker, FUNCTIONS));
	}
	return pick(maker, 4) ? stack : call(maker, stack, CODE_KERNEL, pick(maker, FUNCTIONS));
}

static profile_id some_thread(const struct maker *maker)
{
	static const char *const names[] = { "web", "web", "db", HOSTILE };
	uint32_t number = pick(maker, G_N_ELEMENTS(names)), pid = 100 * (number + 1), worker = pick(maker, 3);
	struct profile_process process = {
		.run = maker->run, .pid = pid, .serial = number, .name = string(maker, names[number])
	};
	struct profile_cgroup cgroup = { .path = string(maker,
							text("/system.slice/%s.service", names[number])) };

	cgroup.unit = string(maker, text("%s.service", names[number]));
	cgroup.container = string(maker, number == 1 ? "c0ffee123456" : NULL);

	struct profile_thread thread = { profile_add_process(maker->profile, &process), pid + worker,
					 worker ? string(maker, worker == 1 ? "worker" : "'\\")
						: process.name,
					 .cgroup = profile_add_cgroup(maker->profile, &cgroup) };

	/* The database's threads act now as one user, and now as another. */
	thread.uid = number == 2 ? 70 * (profile_stack_end(maker->profile) % 2) : 33 + number / 3;
	thread.user = string(maker, !thread.uid ? "root" : thread.uid == 33 ? "www" : names[number]);
	return profile_add_thread(maker->profile, &thread);
}

static profile_id some_waker(const struct maker *maker)
{
	struct profile_waker waker = { .kind = pick(maker, WAKER_KIND_COUNT) };

	if (waker.kind == WAKER_THREAD) {
		waker.thread = some_thread(maker);
		waker.stack = some_stack(maker);
	}
	return profile_add_waker(maker->profile, &waker);
}

void save_recording(const char *path, const struct profile *profile, const GArray *samples, bool complete)
{
	auto_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	g_autoptr(GError) error = NULL;
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, profile, &error);

	for (unsigned int i = 0; !error && i < samples->len; i++)
		recording_writer_add(writer, &g_array_index(samples, struct profile_sample, i), &error);
	if (!error)
		(complete ? recording_writer_finish : recording_writer_flush)(writer, &error);
	require(!error, "%s: %s", path, error->message);
}

static void add_run(struct maker *maker, const struct made_up *window)
{
	struct profile_run run = {
		.host = string(maker, window->host),
		.labels = string(maker, window->labels),
		.cpus = 2,
		.start_ns = window->start_s * NS_PER_SECOND,
		.duration_ns = (window->is_cut ? 20 : 60) * NS_PER_SECOND,
		.counters = { [COUNTER_IDLE] = 900,
			      [COUNTER_LOST] = 7,
			      [COUNTER_OWN_CPU_NS] = 600 * NS_PER_MS },
	};

	maker->run = profile_add_run(maker->profile, &run);
	profile_add_note(maker->profile, &(struct profile_note){ .run = maker->run,
								 .text = string(maker, "A made-up note.") });
}

const char *make_up(const char *path, struct made_up window)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(g_str_hash(window.host) + window.start_s);
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	struct maker maker = { profile, random, 0 };
	uint32_t hz = window.hz ?: 19;

	add_run(&maker, &window);

	struct profile_event clock = { maker.run, string(&maker, window.is_wall ? "wall" : "cpu-clock"),
				       string(&maker, "nanoseconds"), hz, .period = NS_PER_SECOND / hz };
	struct profile_event faults = { maker.run, string(&maker, "page-faults"), string(&maker, "count"), hz,
					.period = 1 };
	profile_id clock_id = profile_add_event(profile, &clock);
	profile_id faults_id = window.has_faults ? profile_add_event(profile, &faults) : 0;

	for (uint32_t i = 0; i < window.samples; i++) {
		struct profile_sample sample = { .time_ns = i * NS_PER_MS,
						 .event = clock_id,
						 .has_user_stack = true };

		sample.ticks = pick(&maker, 10) ? 1 : 2;
		sample.weight = sample.ticks * clock.period;
		sample.thread = some_thread(&maker);
		sample.stop = pick(&maker, 10) ? STOP_ROOT : STOP_DEPTH_LIMIT;
		sample.stack = pick(&maker, 100) < window.hot_percent
				       ? call(&maker, 0, CODE_NATIVE, FUNCTIONS)
				       : some_stack(&maker);
		sample.state = window.is_wall ? pick(&maker, STATE_COUNT) : STATE_RUNNING;
		sample.waker = sample.state > STATE_RUNNABLE ? some_waker(&maker) : 0;
		g_array_append_val(samples, sample);
		if (!faults_id || i % 3)
			continue;
		sample.event = faults_id;
		sample.weight = 1 + i % 50;
		g_array_append_val(samples, sample);
	}
	save_recording(path, profile, samples, !window.is_cut);
	return path;
}
