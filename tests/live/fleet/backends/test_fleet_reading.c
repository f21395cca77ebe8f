/* Times and processes in the ClickHouse store, on a real server. */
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
		{ "new", .ticks = 8, .boot = 1, .process_start_ns = 5 },
		{ "new", .ticks = 8, .boot = 1, .process_start_ns = 5 },
		{ "new", .ticks = 2, .boot = 1, .process_start_ns = 9 },
		{ "new", .ticks = 1, .boot = 2, .process_start_ns = 5 },
		/* A process moves into a container; then another container has its PID, and then another
		   kernel. */
		{ "old", .ticks = 8, .kernel = "6.1" },
		{ "old", .ticks = 8, .kernel = "6.1", .container = "aa" },
		{ "old", .ticks = 4, .kernel = "6.1", .container = "bb" },
		{ "old", .ticks = 3, .kernel = "6.2", .container = "bb" },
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
		       "^[^\n]*, from .* UTC to .* UTC\n");

	json_t *diff = read_json(text("diff %s '20h ago..5h' 5h..", server->option));

	assert_int_equal(json_count(json_object_get(diff, "old"), "total_ticks"), 100);
	assert_int_equal(json_count(json_object_get(diff, "new"), "total_ticks"), 20);
}

LIVE_TESTS(CASE(a_process_is_one_row_and_two_are_two), CASE(times_count_back_from_now))
