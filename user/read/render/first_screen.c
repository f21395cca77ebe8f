/* What `record` prints when it ends, and `report` by default. */
#include <inttypes.h>

#include "read/analysis/summary.h"
#include "read/render/heading.h"
#include "read/render/views.h"

static void append_tiers(GString *out, const struct summary *summary)
{
	const char *separator = " (";

	if (summary->jit_by_tier[TIER_UNKNOWN] == summary->by_kind[CODE_JIT])
		return;
	for (int tier = TIER_COUNT - 1; tier >= 0; tier--) {
		if (tier != TIER_UNKNOWN || summary->jit_by_tier[tier])
			g_string_append_printf(out, "%s%s %.1f%%", separator, tier_name(tier),
					       percent(summary->jit_by_tier[tier], summary->ticks));
		separator = ", ";
	}
	g_string_append_c(out, ')');
}

/* @summary is of weights. */
static void append_stats(GString *out, const struct summary *summary, uint64_t unaccounted)
{
	const uint64_t *kinds = summary->by_kind;

	g_string_append_printf(out, "  kernel %.1f%%, native %.1f%%, JIT %.1f%%",
			       percent(kinds[CODE_KERNEL], summary->ticks),
			       percent(kinds[CODE_NATIVE], summary->ticks),
			       percent(kinds[CODE_JIT], summary->ticks));
	append_tiers(out, summary);
	if (kinds[CODE_KIND_COUNT])
		g_string_append_printf(out, ", other %.1f%%",
				       percent(kinds[CODE_KIND_COUNT], summary->ticks));
	g_string_append_printf(out,
			       "; not in a symbol %.1f%%; unaccounted %" PRIu64 "; lost %" PRIu64
			       "; sysprof's own CPU %.1f%%\n",
			       percent(summary->unnamed, summary->ticks), unaccounted,
			       summary->counters[COUNTER_LOST],
			       percent(summary->counters[COUNTER_OWN_CPU_NS], summary->cpu_ns));
}

void first_screen_write(GString *out, const struct events *events, const struct table_style *style)
{
	static const enum ranking_key keys[] = { BY_SYMBOL, BY_LIBRARY, BY_PROCESS_NAME };
	struct summary weights = summarize_weights(events->profile, events->each->tally);

	heading_append(out, events);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		g_autoptr(Ranking) ranking = ranking_create(events, keys[i], style->naming);

		ranking_write(g_string_append(out, i ? "\n" : ""), ranking, style);
	}
	/* Folded stacks say nothing of losses, and need not mark the kinds of code. */
	if (!event_has(events->each, RUN_COUNTERS))
		return;
	g_string_append_c(out, '\n');
	table_caption(out, style, "Stats:");
	append_stats(out, &weights, summarize(events->profile, events->each->tally).by_kind[CODE_UNMAPPED]);
}
