#include "fleet/agent/window_clock.h"

#include <stdlib.h>

#include "base/clock.h"
#include "fleet/agent/log.h"
#include "fleet/agent/open_window.h"

/* The two clocks are slewed together, so they part only when the wall clock is set, or after a suspend. */
#define LEAST_STEP_NS (20 * NS_PER_MS)

struct start_range {
	uint64_t first, last;
};

void window_clock_init(struct window_clock *clock, uint64_t window_ns)
{
	*clock = (struct window_clock){ window_ns, 0, g_array_new(FALSE, FALSE, sizeof(struct start_range)) };
}

void window_clock_deinit(struct window_clock *clock)
{
	g_array_unref(clock->ranges);
}

static void follow_wall_clock(struct window_clock *clock, uint64_t start)
{
	uint64_t offset = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	int64_t step = (int64_t)(offset - clock->offset);

	if (clock->ranges->len && llabs(step) <= (int64_t)LEAST_STEP_NS)
		return;
	if (clock->ranges->len && llabs(step) >= (int64_t)NS_PER_SECOND)
		agent_log("the clock went %s by %.0f s. New windows are named by it, but no window's age has "
			  "changed",
			  step > 0 ? "forward" : "back", (double)llabs(step) / NS_PER_SECOND);
	clock->offset = offset - (start + offset) % NS_PER_MS;

	struct start_range range = { start + clock->offset, start + clock->offset };

	g_array_append_val(clock->ranges, range);
}

/* How often the clock has passed @time before its present setting. */
static unsigned int count_earlier_passes(const struct window_clock *clock, uint64_t time)
{
	unsigned int passes = 0;

	for (unsigned int i = 0; i + 1 < clock->ranges->len; i++) {
		const struct start_range *range = &g_array_index(clock->ranges, struct start_range, i);

		passes += range->first <= time && time <= range->last;
	}
	return passes;
}

struct window_time window_clock_next(struct window_clock *clock, uint64_t start, const struct folder *folder,
				     struct spool *spool)
{
	follow_wall_clock(clock, start);
	while (spool_has_start(spool, start + clock->offset) ||
	       open_window_exists(folder, start + clock->offset))
		clock->offset += NS_PER_MS;

	uint64_t start_ns = start + clock->offset, length = clock->window_ns - start_ns % clock->window_ns;

	g_array_index(clock->ranges, struct start_range, clock->ranges->len - 1).last = start_ns;
	/* An earlier window may have started at this one's end, and have left the folder since. */
	return (struct window_time){ start_ns,
				     length + count_earlier_passes(clock, start_ns + length) * NS_PER_MS };
}
