/* The agent's retention and marks, over days of made-up time and on a made-up disk. */
#include <dirent.h>
#include <sys/statvfs.h>

#include "unit/support/names_rig.h"

#include "base/clock.h"
#include "fleet/agent/log.h"
#include "fleet/agent/window_clock.h"
#include "profile/window_name.h"

#define HOUR ((int64_t)(3600 * NS_PER_SECOND))
#define DAY (24 * HOUR)
#define WINDOW_BYTES 4096

static struct {
	int64_t monotonic, wall;
	uint64_t others_bytes; /* on the disk */
	uint64_t free_bytes;
	int list_error;
	struct folder folder;
	struct spool_options options;
	struct spool *spool;
	GString *log;
} world;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_fstatvfs(int fd, struct statvfs *disk);
int __real_scandirat(int fd, const char *path, struct dirent ***entries, void *filter, void *compare);
int __wrap_scandirat(int fd, const char *path, struct dirent ***entries, void *filter, void *compare);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	uint64_t ns = clock == CLOCK_REALTIME ? world.wall : world.monotonic;

	*time = (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
	return 0;
}

int __wrap_fstatvfs(int fd G_GNUC_UNUSED, struct statvfs *disk)
{
	*disk = (struct statvfs){ .f_frsize = 1,
				  .f_blocks = 100 + world.others_bytes,
				  .f_bfree = world.free_bytes,
				  .f_bavail = world.free_bytes };
	return 0;
}

int __wrap_scandirat(int fd, const char *path, struct dirent ***entries, void *filter, void *compare)
{
	errno = world.list_error;
	return errno ? -1 : __real_scandirat(fd, path, entries, filter, compare);
}

static void keep_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
		     const char *message, void *unused G_GNUC_UNUSED)
{
	g_string_append_printf(world.log, "%s\n", message);
}

static int set_up(void **state G_GNUC_UNUSED)
{
	struct timespec now;

	__real_clock_gettime(CLOCK_REALTIME, &now);
	world = (typeof(world)){ .monotonic = HOUR,
				 .wall = now.tv_sec * (int64_t)NS_PER_SECOND,
				 .free_bytes = 100,
				 .options = { .max_bytes = UINT64_MAX, .max_age_ns = 7 * DAY },
				 .log = g_string_new(NULL) };
	shell("rm -rf w");
	return !folder_init(&world.folder, "w", NULL);
}

static void stop(void)
{
	g_clear_pointer(&world.spool, spool_destroy);
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	stop();
	folder_deinit(&world.folder);
	g_string_free(world.log, TRUE);
	return 0;
}

static void start(void)
{
	stop();
	world.spool = spool_create(&world.folder, world.options, NULL);
	assert_non_null(world.spool);
	spool_maintain(world.spool);
}

static void pass(int64_t time)
{
	world.monotonic += time;
	world.wall += time;
}

static void reboot(int64_t uptime)
{
	stop();
	shell("sed -i 's/\"boot\":\"./\"boot\":\"x/' w/.ages");
	world.monotonic = uptime;
}

/* A window that the spool is not told of. */
static const char *plant(int64_t end, int64_t length)
{
	const char *name = keep_string(window_name(end - length, length, "host"));
	static const char zeros[WINDOW_BYTES] = "window";

	assert_true(g_file_set_contents_full(keep_string(g_build_filename("w", name, NULL)), zeros,
					     sizeof(zeros), G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	return name;
}

static const char *record(int64_t length)
{
	pass(length);

	const char *name = plant(world.wall, length);

	spool_add(world.spool, name, world.monotonic);
	spool_maintain(world.spool);
	return name;
}

static bool exists(const char *folder, const char *name)
{
	return g_file_test(keep_string(g_build_filename("w", folder, name, NULL)), G_FILE_TEST_EXISTS);
}

static bool is_kept(const char *name)
{
	return exists("", name);
}

static struct backend_figures pyroscope(void)
{
	return spool_figures(world.spool).backends[BACKEND_PYROSCOPE];
}

static void windows_expire_on_time_across_restarts(void **state G_GNUC_UNUSED)
{
	start();

	const char *first = record(HOUR), *second = record(HOUR);

	for (int day = 0; day < 6; day++) {
		pass(DAY);
		start();
	}
	pass(22 * HOUR + HOUR / 2);
	start();
	assert_true(is_kept(first));
	pass(HOUR);
	start();
	assert_false(is_kept(first));
	assert_true(is_kept(second));
	assert_string_equal(world.log->str, "deleted 1 window to keep within --max-age\n");
	assert_int_equal(spool_figures(world.spool).deleted[DELETED_FOR_AGE], 1);
}

static void a_reboot_adds_only_its_uptime(void **state G_GNUC_UNUSED)
{
	start();

	const char *window = record(HOUR);

	record(5 * DAY);
	reboot(DAY);
	world.wall += 3650 * DAY;
	start();
	record(DAY - HOUR);
	assert_true(is_kept(window));
	record(2 * HOUR);
	assert_false(is_kept(window));
}

static void another_machines_uptime_adds_nothing(void **state G_GNUC_UNUSED)
{
	start();

	const char *window = record(HOUR);

	reboot(300 * DAY);
	start();
	assert_true(is_kept(window));
}

static void misdated_windows_keep_their_place(void **state G_GNUC_UNUSED)
{
	const char *windows[5];
	const int64_t steps[] = { 0, 400 * DAY, -400 * DAY, -9000 * DAY, 9000 * DAY };

	for (int by_size = 0; by_size < 2; by_size++) {
		world.options.max_bytes = by_size ? G_N_ELEMENTS(windows) * WINDOW_BYTES : UINT64_MAX;
		start();
		for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
			world.wall += steps[i];
			windows[i] = record(HOUR);
		}
		pass(by_size ? 0 : 7 * DAY - 4 * HOUR - HOUR / 2);
		for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
			start();
			assert_true(is_kept(windows[i]));
			record(HOUR);
			assert_false(is_kept(windows[i]));
		}
	}
}

/* A released agent left no file of ages. */
static void without_ages_later_windows_are_the_evidence(void **state G_GNUC_UNUSED)
{
	const char *windows[10];

	world.wall += 10 * DAY;
	for (int i = 0; i < 10; i++)
		windows[i] = plant(world.wall - i * DAY, DAY);
	shell("echo '{\"boot\": 1' >w/.ages");
	world.wall += 100 * DAY;
	start();
	for (int i = 0; i < 10; i++)
		assert_int_equal(is_kept(windows[i]), i <= 7);
}

static void a_window_named_for_the_future_goes_first(void **state G_GNUC_UNUSED)
{
	const char *real = plant(world.wall - HOUR, HOUR), *future = plant(world.wall + 8 * DAY, HOUR);

	world.options.max_bytes = 2 * WINDOW_BYTES;
	start();
	assert_true(is_kept(future));
	record(HOUR);
	assert_false(is_kept(future));
	assert_true(is_kept(real));
}

static void an_old_backlog_gets_its_chance(void **state G_GNUC_UNUSED)
{
	const char *copied_in = plant(world.wall - 30 * DAY, HOUR);

	world.options.feeds[BACKEND_PYROSCOPE] = true;
	start();
	record(HOUR);
	assert_true(is_kept(copied_in));
	pass(8 * DAY);
	start();
	assert_int_equal(pyroscope().backlog, 2);
	record(HOUR);
	assert_int_equal(pyroscope().dropped, 2);
	assert_contains(world.log->str, "before it was delivered to pyroscope: it passed --max-age");
}

static void the_size_limit_takes_delivered_windows_first(void **state G_GNUC_UNUSED)
{
	world.options.feeds[BACKEND_PYROSCOPE] = true;
	world.options.max_bytes = 2 * WINDOW_BYTES;
	start();

	const char *due = record(HOUR), *delivered = record(HOUR);

	spool_settle(world.spool, BACKEND_PYROSCOPE, delivered, NULL);

	const char *newest = record(HOUR);

	assert_true(is_kept(due));
	assert_false(is_kept(delivered));
	spool_retain(world.spool, 10 * WINDOW_BYTES);
	assert_false(is_kept(due));
	assert_true(is_kept(newest));
}

static void a_full_disk_takes_what_is_least_missed(void **state G_GNUC_UNUSED)
{
	world.options.feeds[BACKEND_PYROSCOPE] = world.options.feeds[BACKEND_CLICKHOUSE] = true;
	start();

	const char *due = record(HOUR), *refused = record(HOUR), *half = record(HOUR), *whole = record(HOUR);
	const char *order[] = { whole, half, refused };

	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
		spool_settle(world.spool, backend, refused, "no");
		spool_settle(world.spool, backend, whole, NULL);
	}
	spool_settle(world.spool, BACKEND_CLICKHOUSE, half, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
		assert_int_equal(spool_make_room(world.spool, 1), WINDOW_BYTES);
		assert_false(is_kept(order[i]));
	}
	assert_int_equal(spool_make_room(world.spool, 1), 0);
	assert_true(is_kept(due));
	assert_int_equal(pyroscope().dropped, 1);
}

/* Without room for its ledger, a delivery that is cut off would send some parts twice. */
static void a_delivery_gets_room_on_a_disk_that_the_open_window_filled(void **state G_GNUC_UNUSED)
{
	world.options.feeds[BACKEND_PYROSCOPE] = true;
	start();

	const char *delivered = record(HOUR), *due = record(HOUR);

	spool_settle(world.spool, BACKEND_PYROSCOPE, delivered, NULL);
	world.free_bytes = 0;

	g_autoptr(GPtrArray) names = spool_due(world.spool, BACKEND_PYROSCOPE, 2);

	assert_int_equal(names->len, 1);
	assert_true(is_kept(due));
	assert_false(is_kept(delivered));
}

static void other_files_push_out_no_recent_only_copy(void **state G_GNUC_UNUSED)
{
	world.others_bytes = 100 * WINDOW_BYTES;
	start();

	const char *old = record(HOUR), *recent = record(2 * DAY);

	spool_make_room(world.spool, UINT64_MAX);
	assert_false(is_kept(old));
	assert_true(is_kept(recent));
}

static void refusals_for_read_errors_are_undone(void **state G_GNUC_UNUSED)
{
	static const struct {
		const char *before, *after;
	} reasons[] = {
		{ "cannot open /w/", ": Input/output error. Check the path" },
		{ "cannot open /w/", ": Permission denied. Read it as its owner, or with sudo" },
		{ "/w/", " cannot be read: Stale file handle" },
		{ "/w/", " is damaged at byte 16: a chunk has a wrong checksum" },
	};

	world.options.feeds[BACKEND_PYROSCOPE] = true;
	start();
	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
		const char *name = record(HOUR);

		shell("echo '%s%s%s' >w/refused/pyroscope/%s", reasons[i].before, name, reasons[i].after,
		      name);
	}
	start();
	assert_int_equal(pyroscope().backlog, 3);
	assert_int_equal(pyroscope().set_aside, 1);
	shell("grep -q damaged w/refused/pyroscope/* && test $(ls w/refused/pyroscope | wc -l) = 1");
}

static void partial_files_go_with_their_windows(void **state G_GNUC_UNUSED)
{
	world.options.feeds[BACKEND_PYROSCOPE] = true;
	start();

	const char *deleted = record(HOUR), *delivered = record(DAY), *refused = record(HOUR);
	const char *vanished = record(HOUR), *due = record(HOUR);

	shell("cd w/partial/pyroscope; touch %s %s %s %s %s", deleted, delivered, refused, vanished, due);
	spool_settle(world.spool, BACKEND_PYROSCOPE, delivered, NULL);
	spool_settle(world.spool, BACKEND_PYROSCOPE, refused, "no");
	record(6 * DAY);
	assert_false(exists("partial/pyroscope", deleted) || exists("partial/pyroscope", delivered));
	shell("rm w/%s", vanished);
	start();
	assert_false(exists("partial/pyroscope", vanished));
	assert_true(exists("partial/pyroscope", due));
	/* The user may delete the refusal, and the parts that got in must not be sent again then. */
	assert_true(exists("partial/pyroscope", refused));
	record(2 * DAY);
	assert_false(exists("partial/pyroscope", refused));
}

static void a_mark_that_failed_is_written_later(void **state G_GNUC_UNUSED)
{
	world.options.feeds[BACKEND_PYROSCOPE] = true;
	start();

	const char *window = record(HOUR);

	shell("rm -r w/delivered; touch w/delivered w/partial/pyroscope/%s", window);
	spool_settle(world.spool, BACKEND_PYROSCOPE, window, NULL);
	assert_true(exists("partial/pyroscope", window));
	shell("rm w/delivered");
	spool_maintain(world.spool);
	assert_true(exists("delivered/pyroscope", window));
	assert_false(exists("partial/pyroscope", window));
}

static void a_folder_that_cannot_be_listed_is_not_taken_for_empty(void **state G_GNUC_UNUSED)
{
	g_autoptr(GError) error = NULL;

	world.list_error = EMFILE;
	assert_null(spool_create(&world.folder, world.options, &error));
	assert_contains(error->message, "Too many open files");
}

static void a_delivery_that_missed_a_moved_folder_refuses_nothing(void **state G_GNUC_UNUSED)
{
	world.options.feeds[BACKEND_PYROSCOPE] = true;
	start();

	const char *window = record(HOUR);

	shell("mv w away");
	spool_settle(world.spool, BACKEND_PYROSCOPE, window, "cannot open it");
	shell("mv away w");
	assert_int_equal(pyroscope().backlog, 1);
}

/* None of these windows is in the folder, but a backend may have them all. */
static void a_repeated_time_gives_no_start_twice(void **state G_GNUC_UNUSED)
{
	g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
	struct window_clock clock;

	start();
	window_clock_init(&clock, HOUR);
	for (int i = 1; i <= 30; i++) {
		struct window_time time =
			window_clock_next(&clock, world.monotonic, &world.folder, world.spool);

		assert_true(g_hash_table_add(starts, GSIZE_TO_POINTER(time.start_ns)));
		assert_int_equal(time.start_ns, world.wall);
		pass((int64_t)time.length_ns);
		if (i == 10 || i == 13)
			world.wall -= 5 * HOUR + HOUR / 2;
	}
	assert_int_equal(world.wall % HOUR, 0);
	window_clock_deinit(&clock);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(windows_expire_on_time_across_restarts),
		CASE(a_reboot_adds_only_its_uptime),
		CASE(another_machines_uptime_adds_nothing),
		CASE(misdated_windows_keep_their_place),
		CASE(without_ages_later_windows_are_the_evidence),
		CASE(a_window_named_for_the_future_goes_first),
		CASE(a_repeated_time_gives_no_start_twice),
		CASE(an_old_backlog_gets_its_chance),
		CASE(the_size_limit_takes_delivered_windows_first),
		CASE(a_full_disk_takes_what_is_least_missed),
		CASE(a_delivery_gets_room_on_a_disk_that_the_open_window_filled),
		CASE(other_files_push_out_no_recent_only_copy),
		CASE(refusals_for_read_errors_are_undone),
		CASE(partial_files_go_with_their_windows),
		CASE(a_mark_that_failed_is_written_later),
		CASE(a_folder_that_cannot_be_listed_is_not_taken_for_empty),
		CASE(a_delivery_that_missed_a_moved_folder_refuses_nothing),
	};

	g_log_set_handler(AGENT_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, keep_log, NULL);
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
