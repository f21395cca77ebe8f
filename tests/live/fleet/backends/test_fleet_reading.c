/* Times and processes in the ClickHouse store, on a real server. */
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "fleet/made_up.h"
#include "fleet/servers.h"
#include "live/support/stacks.h"

/* A window with one process, "db" with PID 700. Without a boot it is as format 1.0 had it. */
struct window {
	const char *host;
	uint64_t start_s;
	uint64_t ticks;
	uint64_t boot;
	uint64_t process_start_ns;
	const char *kernel;
	const char *container;
	const char *labels;
};

static void push(const struct server *server, struct window window)
{
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	struct profile_run row = { .host = profile_add_string(profile, window.host),
				   .start_ns = window.start_s * NS_PER_SECOND,
				   .duration_ns = 60 * NS_PER_SECOND,
				   .boot = window.boot };

	row.kernel = profile_add_string(profile, window.kernel);
	row.labels = profile_add_string(profile, window.labels);

	struct profile_event event = { profile_add_run(profile, &row),
				       profile_add_string(profile, "cpu-clock"), .period = 1 };
	struct profile_process process = { event.run, 700, 1, profile_add_string(profile, "db"),
					   .start_ns = window.process_start_ns };
	struct profile_cgroup cgroup = { .container = profile_add_string(profile, window.container) };
	struct profile_thread thread = { profile_add_process(profile, &process), 700, process.name,
					 .cgroup = profile_add_cgroup(profile, &cgroup) };
	struct profile_sample sample = { .ticks = window.ticks,
					 .weight = window.ticks,
					 .event = profile_add_event(profile, &event),
					 .thread = profile_add_thread(profile, &thread) };

	g_array_append_val(samples, sample);
	save_recording("window.sysprof", profile, samples, true);
	run(text("sysprof fleet push %s window.sysprof", server->option));
}

/* The ticks of each row, each followed by a space. */
static const char *rows_of(const struct server *server, const char *arguments)
{
	json_t *rows = json_object_get(read_json(text("report %s %s", server->option, arguments)), "rows"),
	       *row;
	const char *ticks = "";
	size_t i;

	json_array_foreach(rows, i, row)
		ticks = text("%s%d ", ticks, (int)json_count(row, "self"));
	return ticks;
}

TEST(a_process_is_one_row_and_two_are_two)
{
	static const struct window windows[] = {
		/* An agent is upgraded; then the PID is used again, and then the host boots again. */
		{ "new", .ticks = 8 },
		{ "new", .ticks = 8, .boot = 1, .process_start_ns = 5, .labels = "version=1\n" },
		{ "new", .ticks = 8, .boot = 1, .process_start_ns = 5, .labels = "version=2\n" },
		{ "new", .ticks = 2, .boot = 1, .process_start_ns = 9 },
		{ "new", .ticks = 1, .boot = 2, .process_start_ns = 5 },
		/* A process moves into a container; then another container has its PID, and then another
		   kernel. */
		{ "old", .ticks = 8, .kernel = "6.1" },
		{ "old", .ticks = 8, .kernel = "6.1", .container = "aa" },
		{ "old", .ticks = 4, .kernel = "6.1", .container = "bb" },
		{ "old", .ticks = 3, .kernel = "6.2", .container = "bb", .labels = "env=a\nversion=2\n" },
	};
	struct server *server = start_store(false);

	for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
		struct window window = windows[i];

		window.start_s = MADE_UP_START_S + 60 * i;
		push(server, window);
	}
	assert_string_equal(rows_of(server, "--by process --host new"), "24 2 1 ");
	assert_string_equal(rows_of(server, "--by process"), "24 16 4 3 2 1 ");
	assert_string_equal(rows_of(server, "--by thread --pid 700"), "24 16 4 3 2 1 ");
	/* One process may run under several labels, and several hosts under one. */
	assert_string_equal(rows_of(server, "--by label:version"), "31 11 8 ");
	assert_string_equal(rows_of(server, "--by label:version --host old --pid 700"), "20 3 ");
}

TEST(times_count_back_from_now)
{
	struct server *server = start_store(false);
	uint64_t now = clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;

	push(server, (struct window){ "web", now - 36000, .ticks = 100 });
	push(server, (struct window){ "web", now - 600, .ticks = 20 });
	push(server, (struct window){ "web", now + 864000, .ticks = 3 });
	assert_string_equal(rows_of(server, "--since 5h"), "20 ");
	assert_string_equal(rows_of(server, "--since -20h --until '5 hours ago'"), "100 ");
	assert_string_equal(rows_of(server, "--until +1h"), "100 ");
	assert_string_equal(rows_of(server, "--since +1h"), "23 ");
	assert_matches(run(text("env TZ=UTC sysprof report %s --since 5h", server->option))->out,
		       "^[^\n]*,( |\n  )from .* UTC to .* UTC\n");

	json_t *diff = read_json(text("diff %s '20h ago..5h' 5h..", server->option));

	assert_int_equal(json_count(json_object_get(diff, "old"), "total_ticks"), 100);
	assert_int_equal(json_count(json_object_get(diff, "new"), "total_ticks"), 20);
}

/* The time axis in the data of the HTML page. */
static json_t *page_times(const char *input)
{
	const char *page = run(text("sysprof export --format html %s", input))->out;
	size_t packed_size;
	g_autofree uint8_t *packed =
		g_base64_decode(split_text(strstr(page, "octet-stream\">"), ">")[1], &packed_size);
	uLongf size = 16 << 20;
	g_autofree uint8_t *data = g_malloc(size);

	assert_int_equal(uncompress(data, &size, packed, packed_size), Z_OK);
	return json_object_get(json_loadb((char *)data, size, 0, NULL), "times");
}

/* Nothing was recorded in the minutes 4 and 5. */
static void push_a_spike(const struct server *server)
{
	mkdir("windows", 0700);
	for (uint64_t minute = 0; minute < 12; minute += minute == 3 ? 3 : 1) {
		make_up(text("windows/%d.sysprof", (int)minute),
			(struct made_up){ "web", .start_s = MADE_UP_START_S + 60 * minute,
					  .samples = minute == 8 ? 1500 : 500,
					  .hot_percent = minute == 8 ? 60 : 0 });
	}
	run(text("sysprof fleet push %s windows", server->option));
}

TEST(by_time_is_as_for_the_files)
{
	static const char *const filters[] = { "", "--focus regressed", "--kernel", "--comm absent" };
	struct server *server = start_store(false);

	push_a_spike(server);
	for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
		const char *report = text("report --by time --interval 2m %s", filters[i]);
		json_t *stored = json_object_get(read_json(text("%s %s", report, server->option)), "rows");
		json_t *row;
		size_t at;

		assert_int_equal(json_array_size(stored), 5);
		json_array_foreach(json_object_get(read_json(text("%s windows", report)), "rows"), at, row) {
			/* The files tell finer times apart. */
			json_object_set(row, "peak_load",
					json_object_get(json_array_get(stored, at), "peak_load"));
			assert_string_equal(json_dumps(row, 0), json_dumps(json_array_get(stored, at), 0));
		}
	}

	const struct child *report = run(text("env TZ=UTC sysprof report --by time %s", server->option));

	assert_matches(report->out, "03:04 +not recorded until 03:06\n");
	assert_matches(report->out, "03:08 for 1m: .* regressed rose most");
	assert_matches(report->err,
		       "Next: sysprof report --since '2025-03-01 03:08:00 UTC' .* --clickhouse ");

	json_t *times = page_times(server->option),
	       *weights = json_array_get(json_object_get(times, "weights"), 0);

	assert_int_equal(json_count(times, "slices"), 12);
	assert_int_equal(json_integer_value(json_array_get(json_object_get(times, "covered"), 4)), 0);
	assert_true(json_number_value(json_array_get(weights, 8)) >
		    2 * json_number_value(json_array_get(weights, 7)));
}

/* 300 minutes of 4,000 stacks are more sums than a timeline takes, so the database must sum by stretches. */
TEST(a_spike_survives_the_joining_of_minutes)
{
	struct server *server = start_store(false);
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));

	for (uint64_t minute = 0; minute < 300; minute++) {
		struct profile_run row = { .host = profile_add_string(profile, "web"),
					   .duration_ns = 60 * NS_PER_SECOND,
					   .start_ns = (MADE_UP_START_S + 60 * minute) * NS_PER_SECOND };
		struct profile_event event = { profile_add_run(profile, &row),
					       profile_add_string(profile, "cpu-clock"),
					       .period = 10 * NS_PER_MS };

		for (uint64_t i = 0; i < 14; i++) {
			struct profile_function function = {
				.name = profile_add_string(profile, text("f%d", (int)(14 * minute + i)))
			};
			struct profile_location location = { .function = profile_add_function(profile,
											      &function) };
			struct profile_stack stack = { .location = profile_add_location(profile, &location) };
			struct profile_sample sample = { .ticks = minute == 157 && !i ? 5100 : 100,
							 .event = profile_add_event(profile, &event),
							 .stack = profile_add_stack(profile, &stack) };

			sample.weight = sample.ticks * event.period;
			g_array_append_val(samples, sample);
		}
	}
	save_recording("hours.sysprof", profile, samples, true);
	run(text("sysprof fleet push %s hours.sysprof", server->option));
	assert_string_equal(rows_of(server, "--by time --interval 1h"), "84000 84000 89000 84000 84000 ");
	assert_matches(run(text("env TZ=UTC sysprof report --by time %s", server->option))->out,
		       "05:37 for 1m: .* f2198 rose most");
	assert_in_range(json_array_size(json_object_get(page_times(server->option), "stretches")), 48, 299);
}

LIVE_TESTS(CASE(a_process_is_one_row_and_two_are_two), CASE(times_count_back_from_now),
	   CASE(by_time_is_as_for_the_files), CASE(a_spike_survives_the_joining_of_minutes))
