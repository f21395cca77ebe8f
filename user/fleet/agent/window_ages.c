#include "fleet/agent/window_ages.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "fleet/agent/spooled_window.h"

#define FILE_NAME ".ages"
#define MAX_FILE_BYTES (16 << 20)
#define FILE_FORM "{s:s, s:I, s:I, s:o}"
#define SERIES_FORM "[III]"
/* The windows of one series may disagree this much on what their clock shows. */
#define SERIES_TOLERANCE_MS 50
/* Times are cut to this, about 140 years, so that no sum of them overflows. */
#define MAX_MS (INT64_C(1) << 42)
#define MS ((int64_t)NS_PER_MS)
#define DAY_NS (86400 * NS_PER_SECOND)

/* Windows that are neighbours by name, and were stamped by one setting of the wall clock. In milliseconds. */
struct window_series {
	json_int_t first_start;
	json_int_t last_start;
	/* What that clock would have shown when the file was written. */
	json_int_t clock;
};

static int64_t bounded(int64_t ms)
{
	return CLAMP(ms, 0, MAX_MS);
}

static int64_t to_ms(uint64_t ns)
{
	return (int64_t)(ns / NS_PER_MS);
}

static char *read_boot_id(void)
{
	char *id;

	return g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL) ? g_strchomp(id)
										       : g_strdup("");
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct spooled_window *const *)left)->name,
		      (*(struct spooled_window *const *)right)->name);
}

static GPtrArray *sort_by_name(const GPtrArray *windows)
{
	GPtrArray *sorted = g_ptr_array_sized_new(windows->len);

	g_ptr_array_extend(sorted, (GPtrArray *)windows, NULL, NULL);
	g_ptr_array_sort(sorted, compare_names);
	return sorted;
}

static json_t *pack_series(const GPtrArray *windows, int64_t now)
{
	g_autoptr(GPtrArray) sorted = sort_by_name(windows);
	json_t *all = json_array();
	struct window_series series = { 0 };

	for (unsigned int i = 0; i < sorted->len; i++) {
		const struct spooled_window *window = sorted->pdata[i];
		int64_t start = to_ms(window->start_ns);
		int64_t clock = to_ms(window->end_ns) + (now - window->ended_at) / MS;

		if (i && llabs(clock - series.clock) <= SERIES_TOLERANCE_MS) {
			series.last_start = start;
			json_array_remove(all, json_array_size(all) - 1);
		} else {
			series = (struct window_series){ start, start, clock };
		}
		json_array_append_new(
			all, json_pack(SERIES_FORM, series.first_start, series.last_start, series.clock));
	}
	return all;
}

void window_ages_save(const struct folder *folder, const GPtrArray *windows)
{
	g_autofree char *boot = read_boot_id();
	uint64_t now = monotonic_ns();
	g_autoptr(json_t) root = json_pack(FILE_FORM, "boot", boot, "monotonic_ms", (json_int_t)to_ms(now),
					   "wall_ms", (json_int_t)to_ms(clock_ns(CLOCK_REALTIME)), "series",
					   pack_series(windows, (int64_t)now));
	g_autofree char *text = json_dumps(root, JSON_COMPACT);

	if (text)
		folder_replace_file(folder, FILE_NAME, text);
}

/*
 * After a reboot, the time since the boot has surely passed. The folder may also have come from another
 * machine, though, so the wall clock must agree.
 */
static int64_t ms_since_saving(const char *saved_boot, int64_t saved_monotonic, int64_t saved_wall)
{
	g_autofree char *boot = read_boot_id();
	int64_t uptime = to_ms(monotonic_ns());

	if (*boot && g_str_equal(boot, saved_boot))
		return bounded(uptime - bounded(saved_monotonic));
	return MIN(uptime, bounded(to_ms(clock_ns(CLOCK_REALTIME)) - bounded(saved_wall)));
}

/* The series in the file, with their clocks brought up to now. A missing or damaged file has none. */
static GArray *read_series(const struct folder *folder)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct window_series));
	g_autofree char *text = folder_read_file(folder->fd, FILE_NAME, MAX_FILE_BYTES);
	g_autoptr(json_t) root = text ? json_loads(text, 0, NULL) : NULL;
	json_t *list;
	json_int_t monotonic, wall;
	const char *boot;

	if (root && !json_unpack(root, FILE_FORM, "boot", &boot, "monotonic_ms", &monotonic, "wall_ms", &wall,
				 "series", &list)) {
		int64_t passed = ms_since_saving(boot, monotonic, wall);
		struct window_series series;

		for (size_t i = 0; i < json_array_size(list); i++) {
			if (json_unpack(json_array_get(list, i), SERIES_FORM, &series.first_start,
					&series.last_start, &series.clock))
				continue;
			series.clock = CLAMP(series.clock, 0, 4 * MAX_MS) + passed;
			g_array_append_val(all, series);
		}
	}
	return all;
}

static int compare_with_series(const void *start, const void *element)
{
	const struct window_series *series = element;

	return (*(const int64_t *)start > series->last_start) -
	       (*(const int64_t *)start < series->first_start);
}

/*
 * @later_ms is the length of all the windows that follow @window. A file that was copied in was already of
 * some age when it came, but that is the wall clock's word, which is not enough to give up a delivery.
 */
static int64_t estimate_age(const struct spooled_window *window, int64_t later_ms, int64_t wall_ms)
{
	int64_t end = to_ms(window->end_ns);
	int64_t age_on_arrival = window_is_undelivered(window) ? 0 : to_ms(window->changed_ns) - end;

	return bounded(MIN(wall_ms - end, MAX(later_ms, age_on_arrival)));
}

/*
 * Estimates make windows that are named for the future the newest of all. If a gap of over a day sets them
 * apart, their names are wrong, so they go before the others. They may yet be recent, hence @max_age_ns.
 */
static void age_misdated(const GPtrArray *sorted, uint64_t max_age_ns)
{
	int64_t now = (int64_t)monotonic_ns(), oldest = now;
	uint64_t wall_ns = clock_ns(CLOCK_REALTIME);
	bool is_misdated = false;

	for (unsigned int i = 1; i < sorted->len; i++) {
		const struct spooled_window *previous = sorted->pdata[i - 1];
		struct spooled_window *window = sorted->pdata[i];

		if (!is_misdated)
			oldest = MIN(oldest, previous->ended_at);
		is_misdated |= window->start_ns > MAX(wall_ns, previous->end_ns + DAY_NS);
		if (is_misdated)
			window->ended_at = MAX(oldest - MS, now - (int64_t)max_age_ns / 2);
	}
}

void window_ages_load(const struct folder *folder, const GPtrArray *windows, uint64_t max_age_ns)
{
	g_autoptr(GArray) all = read_series(folder);
	g_autoptr(GPtrArray) sorted = sort_by_name(windows);
	g_autoptr(GPtrArray) estimated = g_ptr_array_new();
	int64_t now = (int64_t)monotonic_ns(), wall_ms = to_ms(clock_ns(CLOCK_REALTIME)), later_ms = 0;

	for (unsigned int i = sorted->len; i--;) {
		struct spooled_window *window = sorted->pdata[i];
		int64_t start = to_ms(window->start_ns), end = to_ms(window->end_ns);
		const struct window_series *series =
			all->len ? bsearch(&start, all->data, all->len, sizeof(*series), compare_with_series)
				 : NULL;
		int64_t age = series ? bounded(series->clock - end) : estimate_age(window, later_ms, wall_ms);

		window->ended_at = now - age * MS;
		later_ms = bounded(later_ms + end - start);
		if (!series)
			g_ptr_array_add(estimated, window);
	}
	g_ptr_array_sort(estimated, compare_names);
	age_misdated(estimated, max_age_ns);
}
