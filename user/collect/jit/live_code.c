#include "collect/jit/live_code.h"

#include "base/clock.h"
#include "collect/process/procfs.h"

#define LOOK_INTERVAL_NS (20 * NS_PER_MS)

struct range {
	uint64_t start;
	uint64_t end;
};

void live_code_deinit(struct live_code *live)
{
	g_clear_pointer(&live->executable, g_array_unref);
}

static void add_range(const struct task_event *event, void *ranges)
{
	g_array_append_vals(ranges, &(struct range){ event->start, event->end }, 1);
}

/* The ranges are in order, and code may span several that touch. */
static bool is_executable(const GArray *ranges, uint64_t start, uint64_t end)
{
	for (size_t i = 0; ranges && i < ranges->len; i++) {
		const struct range *range = &g_array_index(ranges, struct range, i);

		if (range->start <= start && start < range->end)
			start = range->end;
	}
	return start >= end;
}

GBytes *live_code_read(struct live_code *live, uint64_t start, uint64_t size)
{
	if (!live->pid)
		return NULL;
	if (monotonic_ns() - live->looked_at >= LOOK_INTERVAL_NS) {
		live_code_deinit(live);
		live->executable = g_array_new(FALSE, FALSE, sizeof(struct range));
		procfs_read_mappings(live->io, live->pid, true, add_range, live->executable);
		live->looked_at = monotonic_ns();
	}

	g_autofree void *bytes = g_malloc(size);

	if (!is_executable(live->executable, start, start + size) ||
	    !process_memory_read(live->io, live->pid, start, bytes, size))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}
