#include "collect/source/event.h"

#include "base/clock.h"
#include "base/spelling.h"
#include "collect/source/source.h"

/* clang-format off */
#define CLOCK(name, kind, wait_source) \
	{ name, kind, "nanoseconds", &perf_source, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, wait_source, 0 }
#define CPU_CLOCK CLOCK("cpu-clock", EVENT_CPU_CLOCK, NULL)
#define WALL_CLOCK CLOCK("wall", EVENT_WALL_CLOCK, &scheduler_source)
#define COUNTER(name, type, config) { name, EVENT_OCCURRENCES, "events", &perf_source, type, config, NULL, 0 }
#define HARDWARE(name, config, alias) { COUNTER(name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config), alias }
#define SOFTWARE(name, config, alias) { COUNTER(name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config), alias }
/* clang-format on */

const struct event clock_event = CPU_CLOCK, wall_event = WALL_CLOCK;

static const struct {
	struct event event;
	const char *alias;
} named_events[] = {
	{ CPU_CLOCK, "task-clock" },
	{ WALL_CLOCK, "wall-clock" },
	SOFTWARE("page-faults", PAGE_FAULTS, "faults"),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN, NULL),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ, NULL),
	SOFTWARE("context-switches", CONTEXT_SWITCHES, "cs"),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS, "migrations"),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS, NULL),
	SOFTWARE("emulation-faults", EMULATION_FAULTS, NULL),
	HARDWARE("cycles", CPU_CYCLES, "cpu-cycles"),
	HARDWARE("ref-cycles", REF_CPU_CYCLES, NULL),
	HARDWARE("bus-cycles", BUS_CYCLES, NULL),
	HARDWARE("instructions", INSTRUCTIONS, NULL),
	HARDWARE("cache-references", CACHE_REFERENCES, NULL),
	HARDWARE("cache-misses", CACHE_MISSES, NULL),
	HARDWARE("branches", BRANCH_INSTRUCTIONS, "branch-instructions"),
	HARDWARE("branch-misses", BRANCH_MISSES, NULL),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND, "idle-cycles-frontend"),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND, "idle-cycles-backend"),
};

/* In the order of perf_hw_cache_id; and of perf_hw_cache_op_id, each as an access and then a miss. */
static const char *const caches[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node", NULL
};
static const char *const cache_uses[] = { "loads",      "load-misses",     "stores", "store-misses",
					  "prefetches", "prefetch-misses", NULL };

static bool parse_cache_event(const char *name, struct event *event)
{
	for (uint64_t cache = 0; caches[cache]; cache++) {
		for (uint64_t use = 0; cache_uses[use]; use++) {
			*event = (struct event)COUNTER("", PERF_TYPE_HW_CACHE,
						       cache | use / 2 << 8 | use % 2 << 16);
			g_snprintf(event->name, sizeof(event->name), "%s-%s", caches[cache], cache_uses[use]);
			if (!g_ascii_strcasecmp(name, event->name))
				return true;
		}
	}
	return false;
}

bool event_parse(const char *name, struct event *event)
{
	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
		*event = named_events[i].event;
		if (!g_ascii_strcasecmp(name, event->name) ||
		    (named_events[i].alias && !g_ascii_strcasecmp(name, named_events[i].alias)))
			return true;
	}
	return parse_cache_event(name, event);
}

void event_set_mode(struct event *event, enum event_mode mode)
{
	static const char *const suffixes[] = {
		[IN_BOTH_MODES] = "", [IN_USER_MODE] = ":u", [IN_KERNEL_MODE] = ":k"
	};

	event->mode = mode;
	g_strlcat(event->name, suffixes[mode], sizeof(event->name));
}

char *event_closest_name(const char *typed)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, g_free, TRUE);

	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++)
		g_ptr_array_add(names, g_strdup(named_events[i].event.name));
	for (const char *const *cache = caches; *cache; cache++)
		for (const char *const *use = cache_uses; *use; use++)
			g_ptr_array_add(names, g_strjoin("-", *cache, *use, NULL));
	return g_strdup(spelling_closest(typed, (const char **)names->pdata));
}

char *event_list_names(void)
{
	g_autofree char *all_caches = g_strjoinv(", ", (char **)caches);
	g_autofree char *all_uses = g_strjoinv(", ", (char **)cache_uses);
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++)
		g_string_append_printf(text, "%s, ", named_events[i].event.name);
	g_string_append_printf(text, "and CACHE-USE, where CACHE is one of %s, and USE one of %s", all_caches,
			       all_uses);
	return g_string_free(text, FALSE);
}

/*
 * The kernel can aim at a rate for a software event too, but it sets the period from the events of all tasks,
 * and these come in bursts. A short program then gets a handful of samples, or none.
 */
enum event_pacing event_pacing(const struct event_set *set, const struct event *event)
{
	if (event_is_clock(event))
		return PACED_BY_CLOCK;
	return set->fixed_period || event->type != PERF_TYPE_SOFTWARE ? PACED_BY_KERNEL : PACED_BY_CHANCE;
}

uint64_t event_period(const struct event_set *set, const struct event *event)
{
	return event_is_clock(event) ? NS_PER_SECOND / set->hz : MAX(set->fixed_period, 1);
}

struct perf_event_attr event_attributes(const struct event_set *set, const struct event *event)
{
	struct perf_event_attr attributes = {
		.type = event->type,
		.config = event->config,
		.sample_period = event_period(set, event),
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
		.exclude_user = event->mode == IN_KERNEL_MODE,
		.exclude_kernel = event->mode == IN_USER_MODE,
		.exclude_hv = event->mode != IN_BOTH_MODES,
	};

	if (event->type != PERF_TYPE_SOFTWARE && !set->fixed_period) {
		attributes.freq = true;
		attributes.sample_freq = set->hz;
	}
	return attributes;
}
