#include "day_of_windows.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "figures.h"
#include "live/support/agent.h"
#include "live/support/sampler.h"
#include "profile/format/writer.h"
#include "profile/row_copier.h"
#include "profile/window_name.h"
#include "read/import/importer.h"
#include "targets.h"

#define WINDOW_BYTES 111000
#define WINDOWS 1440
#define WINDOW_NS (60 * NS_PER_SECOND)
/* 2025-03-01T00:00:00Z */
#define DAY_START_NS (UINT64_C(1740787200) * NS_PER_SECOND)
#define SPIKE_MINUTE (14 * 60 + 37)
#define SPIKE_FUNCTION "rebuild_index"
#define ROUNDS 3

struct window {
	struct profile *profile;
	GArray *samples;
};

static bool keep_sample(void *samples, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	g_array_append_vals(samples, sample, 1);
	return true;
}

/* A build is the dearest kind of load to read: it has many functions, stacks and processes for its ticks. */
static struct window record_a_build(void)
{
	struct target_program *build = target_start("gcc");
	struct child *agent = start_agent("-F 1999 --window 10s");

	await_closed_windows(agent);
	await_closed_windows(agent);
	stop_recorder(agent);
	target_pause(build);

	const char *largest = split_text(run("sh -c 'ls -S windows/*.sysprof'")->out, "\n")[0];
	struct window window = { profile_create(), g_array_new(FALSE, FALSE, sizeof(struct profile_sample)) };
	g_autoptr(Recording) recording = recording_open(largest, window.profile, NULL);

	require(recording && recording_read_samples(recording, keep_sample, window.samples, NULL),
		"%s cannot be read", largest);
	return window;
}

static void window_clear(struct window *window)
{
	profile_destroy(window->profile);
	g_array_unref(window->samples);
}

/* The first @count ticks of @whole, spread over a minute, with only the rows that they need. */
static struct window shorten(const struct window *whole, unsigned int count)
{
	GArray *samples = g_array_set_size(g_array_copy(whole->samples), count);
	struct profile_sample *each = (struct profile_sample *)samples->data;
	struct profile *profile = profile_extract(whole->profile, each, count);
	struct profile_event *event = (struct profile_event *)profile_event(profile, 1);

	event->hz = count / 60;
	event->period = NS_PER_SECOND / event->hz;
	for (unsigned int i = 0; i < count; i++) {
		each[i].time_ns = WINDOW_NS * i / count;
		each[i].weight = each[i].ticks * event->period;
	}
	return (struct window){ profile, samples };
}

/* Returns the size of the file. */
static uint64_t save_minute(const struct window *window, unsigned int minute)
{
	struct profile_run *run = (struct profile_run *)profile_run(window->profile, 1);

	run->start_ns = DAY_START_NS + minute * WINDOW_NS;
	run->duration_ns = WINDOW_NS;

	g_autofree char *name = window_name(run->start_ns, WINDOW_NS, "bench");
	auto_fd fd = creat(text("day/%s", name), 0600);
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, window->profile, NULL);

	require(writer, "cannot write %s", name);
	for (unsigned int i = 0; i < window->samples->len; i++)
		recording_writer_add(writer, &g_array_index(window->samples, struct profile_sample, i), NULL);
	require(recording_writer_finish(writer, NULL), "cannot write %s", name);
	return recording_writer_bytes(writer);
}

static struct window shorten_to_size(const struct window *whole)
{
	for (unsigned int count = 1000; count <= whole->samples->len; count += count / 50) {
		struct window window = shorten(whole, count);

		if (save_minute(&window, 0) >= WINDOW_BYTES)
			return window;
		window_clear(&window);
	}
	fail_because("%u ticks of a build make no window of %d bytes", whole->samples->len, WINDOW_BYTES);
}

/* It doubles the load. */
static void add_spike(const struct window *window)
{
	struct profile *profile = window->profile;
	struct profile_function function = { .library = 1,
					     .name = profile_add_string(profile, SPIKE_FUNCTION) };
	struct profile_location location = { .function = profile_add_function(profile, &function) };
	struct profile_stack stack = { .location = profile_add_location(profile, &location) };

	for (unsigned int i = 0, count = window->samples->len; i < count; i++) {
		struct profile_sample sample = g_array_index(window->samples, struct profile_sample, i);

		sample.stack = profile_add_stack(profile, &stack);
		g_array_append_val(window->samples, sample);
	}
}

static void save_day(void)
{
	struct window whole = record_a_build();
	uint64_t bytes = 0;

	mkdir("day", 0700);

	struct window window = shorten_to_size(&whole);

	for (unsigned int minute = 0; minute < WINDOWS; minute++)
		bytes += save_minute(&window, minute);
	printf("  %d windows of %.0f kB and %u ticks\n", WINDOWS, (double)bytes / WINDOWS / 1e3,
	       window.samples->len);
	add_spike(&window);
	save_minute(&window, SPIKE_MINUTE);
	window_clear(&window);
	window_clear(&whole);
}

void measure_day_of_windows(void)
{
	double seconds[ROUNDS], cpu_seconds[ROUNDS];

	save_day();
	for (int round = 0; round < ROUNDS; round++) {
		double began = now_s();
		const struct child *report = run("env TZ=UTC sysprof report --by time day");

		seconds[round] = now_s() - began;
		cpu_seconds[round] = report->cpu_seconds;
		assert_matches(report->out, "14:37.* " SPIKE_FUNCTION);
	}
	print_figure(text("finding a spike of a minute (%.1f s of CPU)", median(cpu_seconds)),
		     text("%.2f s", median(seconds)), "<= 5 s", median(seconds) <= 5);
}
