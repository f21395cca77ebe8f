#include "read/render/text_report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/analysis/summary.h"
#include "read/render/input_view.h"

/*
 * In time, not ticks, since the runs' rates may differ. A run's events share one count of what was lost, so
 * it can stand for no more of the clock's ticks than the CPUs had time left for.
 */
static void append_busy(GString *out, const struct profile *profile, const struct event_tally *clock)
{
	profile_id name = profile_event(profile, tally_event(clock->tally))->name;
	double busy = (double)tally_cost(clock->tally).weight + tally_skipped(clock->tally).weight;
	double others = 0, idle = 0, lost = 0, time_left = -busy;

	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		const struct profile_event *event = profile_event(profile, id);
		const struct profile_run *run = profile_run(profile, event->run);
		double period = event->period;

		if (event->name != name)
			continue;
		lost += period * run->counters[COUNTER_LOST];
		others += period * run->counters[COUNTER_OTHER_TASKS];
		idle += period * run->counters[COUNTER_IDLE];
		time_left +=
			(double)run->duration_ns * run->cpus - period * run->counters[COUNTER_TIMER_MISSED];
	}
	busy += MIN(lost, MAX(time_left - others - idle, 0));
	g_string_append_printf(out, ", %.1f%% busy", percent(busy + others, busy + others + idle));
	if (others > 0)
		g_string_append_printf(out, " (%.1f%% in other tasks)",
				       percent(others, busy + others + idle));
}

static void append_rate(GString *out, const struct event_tally *event)
{
	if (!event_has(event, RUN_WEIGHTS))
		g_string_append(out, " of folded stacks");
	else if (event->least_hz == event->most_hz && event->most_hz)
		g_string_append_printf(out, " at %u Hz", event->most_hz);
	else if (event->least_hz)
		g_string_append_printf(out, " at %u to %u Hz", event->least_hz, event->most_hz);
	else if (event->most_hz || event->least_period != event->most_period)
		g_string_append(out, " at several rates");
	else if (event->most_period && event->is_time)
		g_string_append_printf(out, " every %g ms", (double)event->most_period / NS_PER_MS);
	else if (event->most_period)
		g_string_append_printf(out, " at 1 in %" PRIu64, event->most_period);
}

static void append_counts(GString *out, const struct events *events, const struct event_tally *event)
{
	uint64_t ticks = tally_cost(event->tally).ticks;
	uint64_t all = ticks + tally_skipped(event->tally).ticks;
	uint64_t weight = tally_cost(event->tally).weight;

	if (all != ticks)
		g_string_append_printf(out, "%" PRIu64 " of ", ticks);
	g_string_append_printf(out, "%" PRIu64 " %s%s", all, event_noun(event), plural(all));
	if (event_scale(event) > 1)
		g_string_append_printf(out, " (the counts times %.0f)", event_scale(event));
	if (ticks && event_has(event, RUN_WEIGHTS) && (events->count > 1 || !event_is_even(event)))
		g_string_append_printf(out, " for %s%s%s", weight == ticks ? "" : "about ",
				       event_amount(event, weight).text,
				       event->is_time ? ""
				       : weight == 1  ? " event"
						      : " events");
	if (event->is_clock)
		append_busy(out, events->profile, event);
}

void screen_heading(GString *out, const struct events *events)
{
	struct summary runs = summarize(events->profile, NULL);

	if (events->count == 1 && !event_has(events->each, RUN_TIMES)) {
		g_string_append(out, "Folded stacks, with no time or rate: ");
		append_counts(out, events, events->each);
		input_append_heading(out, events->profile);
		g_string_append(out, "\n\n");
		return;
	}
	g_string_append_printf(out, "%.1f s", (double)runs.duration_ns / NS_PER_SECOND);
	if (runs.runs > 1)
		g_string_append_printf(out, " in %u runs", runs.runs);
	g_string_append_printf(out, " on %s%u CPU%s", runs.cpus_differ ? "up to " : "", runs.most_cpus,
			       plural(runs.most_cpus));
	if (events->count > 1) {
		input_append_heading(out, events->profile);
		g_string_append_c(out, ':');
	}
	for (const struct event_tally *event = events->each; event < events->each + events->count; event++) {
		g_autofree char *name = text_escaped(event->name);

		if (events->count > 1)
			g_string_append_printf(out, "\n  %s", name);
		append_rate(out, event);
		if (events->count == 1)
			g_string_append_printf(out, " (%s)", name);
		g_string_append(out, ": ");
		append_counts(out, events, event);
	}
	if (events->count == 1)
		input_append_heading(out, events->profile);
	g_string_append(out, "\n\n");
}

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

static void append_table(GString *out, const struct events *events, enum ranking_key key,
			 const struct table_style *style)
{
	g_autoptr(Ranking) ranking = ranking_create_all(events, key, style->naming);

	tick_table_text(out, ranking, style);
}

void screen_first(GString *out, const struct events *events, const struct table_style *style)
{
	static const enum ranking_key keys[] = { BY_SYMBOL, BY_LIBRARY, BY_PROCESS_NAME };
	struct summary weights = summarize_weights(events->profile, events->each->tally);

	screen_heading(out, events);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		g_string_append(out, i ? "\n" : "");
		append_table(out, events, keys[i], style);
	}
	/* Folded stacks say nothing of losses, and need not mark the kinds of code. */
	if (!event_has(events->each, RUN_COUNTERS))
		return;
	g_string_append_c(out, '\n');
	append_title(out, "Stats:", style);
	append_stats(out, &weights, summarize(events->profile, events->each->tally).by_kind[CODE_UNMAPPED]);
}

void screen_by(GString *out, const struct events *events, enum ranking_key key,
	       const struct table_style *style)
{
	screen_heading(out, events);
	append_table(out, events, key, style);
}
