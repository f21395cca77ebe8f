#include "read/query/time_grid.h"

#include "base/error.h"
#include "base/id_map.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

#define USUAL_SLICES 500
#define FEWEST_SLICES 20
/* Two weeks of minutes. */
#define MOST_USUAL_SLICES 20160
#define MOST_SLICES 100000
/* A slice spans this many sampling periods, or rounding would make a steady load look uneven. */
#define LEAST_PERIODS 4
/* A table prints the loads of its slices, so those need more. */
#define LEAST_PERIODS_IN_TABLES 50
/* With its heading and its spikes, a table of this many rows fits 48 lines. */
#define MOST_ROWS 32
/* One run gets offsets and not times of day, unless they would reach this. */
#define LONGEST_OFFSET_NS (10 * MINUTE_NS)

struct part {
	struct span span;
	profile_id host;
};

/* The first round length that is at least @ns. */
static uint64_t round_up(uint64_t ns)
{
	static const uint32_t ms[] = { 1, 2, 5, 10, 20, 50, 100, 200, 500 };
	static const uint32_t sixtieths[] = { 1, 2, 5, 10, 15, 30 };
	static const uint32_t hours[] = { 1, 2, 3, 6, 12, 24, 48 };
	uint64_t weeks = 7 * DAY_NS;

	for (size_t i = 0; i < G_N_ELEMENTS(ms); i++)
		if (ms[i] * NS_PER_MS >= ns)
			return ms[i] * NS_PER_MS;
	for (uint64_t unit = NS_PER_SECOND; unit < HOUR_NS; unit *= 60)
		for (size_t i = 0; i < G_N_ELEMENTS(sixtieths); i++)
			if (sixtieths[i] * unit >= ns)
				return sixtieths[i] * unit;
	for (size_t i = 0; i < G_N_ELEMENTS(hours); i++)
		if (hours[i] * HOUR_NS >= ns)
			return hours[i] * HOUR_NS;
	while (weeks < ns && weeks < UINT64_MAX / 2)
		weeks *= 2;
	return weeks;
}

struct length_text length_text(uint64_t ns)
{
	static const struct {
		uint64_t ns;
		const char *name;
	} units[] = { { DAY_NS, "d" }, { HOUR_NS, "h" }, { MINUTE_NS, "m" }, { NS_PER_SECOND, "s" } };
	struct length_text result;
	size_t i = 0;

	/* 90 minutes are "90m", but 95.2 minutes are "1.59h". */
	while (i < G_N_ELEMENTS(units) &&
	       (ns < units[i].ns || (i + 1 < G_N_ELEMENTS(units) && ns % units[i].ns &&
				     ns % units[i + 1].ns == 0 && ns < 1000 * units[i + 1].ns)))
		i++;

	double count = (double)ns / (double)(i < G_N_ELEMENTS(units) ? units[i].ns : NS_PER_MS);

	g_snprintf(result.text, sizeof(result.text), count < 999 ? "%.3g%s" : "%.0f%s", count,
		   i < G_N_ELEMENTS(units) ? units[i].name : "ms");
	return result;
}

static int compare_parts(const void *left, const void *right)
{
	uint64_t a = ((const struct part *)left)->span.since, b = ((const struct part *)right)->span.since;

	return (a > b) - (a < b);
}

/* Returns, by run, whether it has the event. */
static bool *survey_events(struct time_grid *grid, const struct profile *runs, const char *wanted)
{
	bool *has_event = g_new0(bool, profile_run_end(runs));

	for (profile_id id = 1; id < profile_event_end(runs); id++) {
		const struct profile_event *event = profile_event(runs, id);

		if (wanted && !g_str_equal(wanted, name_or_unknown(runs, event->name)))
			continue;
		has_event[event->run] = true;
		grid->period_ns = MAX(grid->period_ns, event->hz ? NS_PER_SECOND / event->hz : 0);
	}
	return has_event;
}

/* Returns each run's part of the span, by their starts. */
static GArray *find_parts(struct time_grid *grid, const struct profile *runs, const struct filter *filter,
			  const char *event)
{
	g_autofree bool *has_event = survey_events(grid, runs, event);
	GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct part));
	struct span all = { UINT64_MAX, 0 };

	grid->zero_ns = UINT64_MAX;
	for (profile_id id = 1; id < profile_run_end(runs); id++) {
		struct run_cover cover = filter_cover(filter, id);
		struct part part = { { cover.start_ns, 0 }, profile_run(runs, id)->host };

		if (!run_has(runs, id, RUN_TIMES))
			continue;
		grid->zero_ns = MIN(grid->zero_ns, profile_run(runs, id)->start_ns);
		if (!cover.chosen || (event && !has_event[id]) ||
		    __builtin_add_overflow(part.span.since, cover.duration_ns, &part.span.until))
			continue;
		all = (struct span){ MIN(all.since, part.span.since), MAX(all.until, part.span.until) };
		g_array_append_val(parts, part);
		grid->has_many_hosts |= part.host != g_array_index(parts, struct part, 0).host;
	}
	if (all.since < all.until)
		grid->span = all;
	g_array_sort(parts, compare_parts);
	return parts;
}

static int64_t utc_offset_ns(uint64_t time)
{
	g_autoptr(GDateTime) local = g_date_time_new_from_unix_local((int64_t)(time / NS_PER_SECOND));

	return g_date_time_get_utc_offset(local) * 1000;
}

/* Where steps of @unit start. Hours and days are those of the local clock. */
static uint64_t origin_for(const struct time_grid *grid, uint64_t unit)
{
	uint64_t since = grid->span.since;

	return grid->by_clock ? since - MIN((since + utc_offset_ns(since)) % unit, since) : since;
}

/* A table has a line for each interval that was recorded, and one for each gap. */
static uint64_t count_lines(const struct time_grid *grid, const GArray *parts, uint64_t interval)
{
	uint64_t origin = origin_for(grid, interval), lines = 0, next = 0;

	for (unsigned int i = 0; i < parts->len; i++) {
		struct span span = g_array_index(parts, struct part, i).span;
		uint64_t first = (span.since - origin) / interval;
		uint64_t end = (MAX(span.until, span.since + 1) - 1 - origin) / interval + 1;

		lines += (first > next) + end - MIN(end, MAX(first, next));
		next = MAX(next, end);
	}
	return lines;
}

/* A window may close a little late. */
static uint64_t slice_for_whole_runs(const GArray *parts)
{
	uint64_t longest = 0;

	for (unsigned int i = 0; i < parts->len; i++) {
		struct span span = g_array_index(parts, struct part, i).span;

		longest = MAX(longest, span.until - span.since);
	}
	return round_up(longest - longest / 10);
}

static uint64_t usual_slice(const struct time_grid *grid, unsigned int periods)
{
	uint64_t length = grid->span.until - grid->span.since;
	uint64_t steady = MIN(periods * grid->period_ns, length / FEWEST_SLICES);

	return round_up(MAX(MIN(MAX(length / USUAL_SLICES, steady), MINUTE_NS), length / MOST_USUAL_SLICES));
}

/* The longest round length from @least to @most that divides @interval, or else the interval itself. */
static uint64_t divide(uint64_t interval, uint64_t least, uint64_t most)
{
	uint64_t slice = interval;

	for (uint64_t each = round_up(least); each <= most && most < interval; each = round_up(each + 1))
		slice = interval % each ? slice : each;
	return slice;
}

static bool choose_interval(const struct time_grid *grid, const GArray *parts, uint64_t whole_runs_ns,
			    uint64_t *interval, GError **error)
{
	uint64_t length = grid->span.until - grid->span.since;

	if (!*interval) {
		*interval = round_up(MAX(MAX(whole_runs_ns, length / MOST_SLICES),
					 MIN(LEAST_PERIODS_IN_TABLES * grid->period_ns / 2, length / 4)));
		while (count_lines(grid, parts, *interval) > MOST_ROWS)
			*interval = round_up(*interval + 1);
		return true;
	}
	if (*interval < whole_runs_ns)
		return fail(error,
			    "the store keeps only the sums of each window, so --interval must be at least %s",
			    length_text(whole_runs_ns).text);
	return length / *interval <= MOST_SLICES ||
	       fail(error,
		    "that --interval gives over the limit of 100,000 rows. Give at least %s, or choose less "
		    "time "
		    "with --since and --until",
		    length_text(round_up(length / MOST_SLICES + 1)).text);
}

/* The part of @span that lies in each slice is added to @sums. */
static void spread(const struct time_grid *grid, struct span span, uint64_t *sums)
{
	for (uint32_t slice = grid_slice_at(grid, span.since); span.since < span.until; slice++) {
		uint64_t end = MIN(span.until, grid_slice_start(grid, slice + 1));

		sums[slice] += end - span.since;
		span.since = end;
	}
}

static void cover_by_spans(struct time_grid *grid, const GArray *parts)
{
	uint64_t done = 0;

	for (unsigned int i = 0; i < parts->len; i++) {
		struct span span = g_array_index(parts, struct part, i).span;

		if (grid->has_many_hosts)
			spread(grid, span, grid->run_ns);
		spread(grid, (struct span){ MAX(span.since, done), span.until }, grid->covered_ns);
		done = MAX(done, span.until);
	}
}

/* A slice covers as much time as the runs of any one host in it add up to. */
static void cover_by_whole_runs(struct time_grid *grid, const GArray *parts)
{
	g_autoptr(IdMap) host_ms = id_map_create();

	for (unsigned int i = 0; i < parts->len; i++) {
		const struct part *part = &g_array_index(parts, struct part, i);
		uint64_t length = part->span.until - part->span.since;
		uint32_t slice = grid_slice_at(grid, part->span.since + length / 2);
		struct id_entry *earlier = id_map_add(host_ms, (uint64_t)part->host << 32 | slice);

		grid->run_ns[slice] += length;
		grid->covered_ns[slice] = MAX(grid->covered_ns[slice], earlier->value * NS_PER_MS + length);
		earlier->value += length / NS_PER_MS;
	}
}

static void allocate(struct time_grid *grid, uint64_t slice_ns, uint64_t interval_ns)
{
	grid->slice_ns = slice_ns;
	grid->origin_ns = origin_for(grid, interval_ns ?: slice_ns);
	grid->slices = grid->span.until ? (grid->span.until - 1 - grid->origin_ns) / slice_ns + 1 : 1;
	grid->slices_an_interval = interval_ns ? MIN(interval_ns / slice_ns, UINT32_MAX) : grid->slices;
	grid->covered_ns = g_new0(uint64_t, grid->slices);
	grid->run_ns = g_new0(uint64_t, grid->slices);
}

static bool has_dates(const struct profile *runs)
{
	for (profile_id id = 1; id < profile_run_end(runs); id++) {
		if (run_has(runs, id, RUN_TIMES | RUN_DATE))
			return true;
	}
	return false;
}

bool time_grid_init(struct time_grid *grid, const struct profile *runs, const struct filter *filter,
		    struct grid_request request, GError **error)
{
	*grid = (struct time_grid){ 0 };

	g_autoptr(GArray) parts = find_parts(grid, runs, filter, request.event);
	uint64_t least = request.takes_runs_whole ? slice_for_whole_runs(parts) : 0;
	uint64_t slice = MAX(
		least, usual_slice(grid, request.has_intervals ? LEAST_PERIODS_IN_TABLES : LEAST_PERIODS));

	if (!grid->span.until) {
		allocate(grid, request.interval_ns ?: NS_PER_SECOND, 0);
		return true;
	}
	grid->by_clock = has_dates(runs) && (profile_run_end(runs) > 2 || request.is_by_clock ||
					     grid->span.until - grid->zero_ns >= LONGEST_OFFSET_NS);
	if (request.has_intervals) {
		if (!choose_interval(grid, parts, least, &request.interval_ns, error))
			return false;
		/* The first interval may start long before the span. */
		uint64_t length = grid->span.until - origin_for(grid, request.interval_ns);

		slice = divide(request.interval_ns, MAX(least, length / MOST_SLICES), slice);
	}
	allocate(grid, slice, request.interval_ns);
	(request.takes_runs_whole ? cover_by_whole_runs : cover_by_spans)(grid, parts);
	return true;
}

struct time_grid time_grid_timeless(void)
{
	struct time_grid grid = { 0 };

	allocate(&grid, 1, 0);
	return grid;
}

void time_grid_deinit(struct time_grid *grid)
{
	g_free(grid->covered_ns);
	g_free(grid->run_ns);
}
