#include "read/analysis/hints.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/analysis/process_hints.h"
#include "read/analysis/summary.h"
#include "read/query/symbol_index.h"

#define MAX_RUN_NOTES 10
/* A short run misses a tick or two at its edges, which says nothing about the machine. */
#define LEAST_MISSED 10

static void add_run_notes(GPtrArray *hints, const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		const struct profile_note *note = profile_note(profile, id);

		if (!note->process && g_hash_table_add(seen, GUINT_TO_POINTER(note->text)) &&
		    g_hash_table_size(seen) <= MAX_RUN_NOTES)
			g_ptr_array_add(hints, g_strdup(profile_string(profile, note->text)));
	}

	unsigned int count = g_hash_table_size(seen);

	if (count > MAX_RUN_NOTES)
		g_ptr_array_add(hints, g_strdup_printf("`sysprof info` lists %u more note%s.",
						       count - MAX_RUN_NOTES, plural(count - MAX_RUN_NOTES)));
}

static bool has_note_on_kallsyms(const struct profile *profile)
{
	for (profile_id id = 1; id < profile_note_end(profile); id++)
		if (strstr(profile_string(profile, profile_note(profile, id)->text), "/proc/kallsyms"))
			return true;
	return false;
}

/* The kernel's names are no process's fault, so they get one line between them. */
static void add_kernel_hint(GPtrArray *hints, const struct profile *profile, const struct tally *tally)
{
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);
	uint64_t unnamed = 0;

	for (size_t i = 0; i < count; i++)
		if (leaf_library(profile, entries[i].stack)->kind == CODE_KERNEL &&
		    !leaf_function(profile, entries[i].stack)->name)
			unnamed += entries[i].cost.ticks;
	if (unnamed >= LEAST_AFFECTED && percent(unnamed, tally_cost(tally).ticks) > 1)
		g_ptr_array_add(
			hints,
			g_strdup_printf("%.0f%% of ticks are unnamed kernel code that /proc/kallsyms did not "
					"list, such as a seccomp filter or a module just loaded.",
					percent(unnamed, tally_cost(tally).ticks)));
}

static void add_loss_hints(GPtrArray *hints, const struct profile *profile, const struct summary *summary)
{
	uint64_t lost = summary->counters[COUNTER_LOST];
	uint64_t missed = summary->counters[COUNTER_TIMER_MISSED];
	double missed_share = percent(missed, (double)summary_target_ticks(summary) + missed);
	/* A run's events share one count of what was lost. */
	g_autofree char *share =
		profile_event_end(profile) > profile_run_end(profile)
			? g_strdup("of all events together")
			: g_strdup_printf("%.1f%%", percent(lost, summary_target_ticks(summary)));

	if (lost)
		g_ptr_array_add(hints,
				g_strdup_printf("%" PRIu64 " tick%s (%s) came faster than sysprof could take "
						"them, and were lost. Record at a lower rate with -F.",
						lost, plural(lost), share));
	if (summary->counters[COUNTER_TASK_EVENTS_LOST])
		g_ptr_array_add(hints, g_strdup_printf("Reports of new code and processes came faster than "
						       "sysprof could take them, and %" PRIu64
						       " were lost. Processes that ended then may lack names "
						       "and callers. Record again when fewer are starting.",
						       summary->counters[COUNTER_TASK_EVENTS_LOST]));
	if (summary->event.is_clock && missed >= LEAST_MISSED && missed_share > 3)
		g_ptr_array_add(
			hints, g_strdup_printf(
				       "The timer missed %.0f%% of its ticks (stolen time, interrupts off or "
				       "throttling), so ticks understate CPU time. Try a lower rate with -F.",
				       missed_share));
}

static GPtrArray *find(const struct profile *profile, const struct tally *tally, bool all)
{
	GPtrArray *hints = g_ptr_array_new_with_free_func(g_free);
	struct summary summary = summarize(profile, tally);

	/* It was cut off before its first chunk ended, and the reader has said so. */
	if (!summary.ticks && !summary.skipped && profile_run_end(profile) == 1)
		return hints;
	if (!summary.ticks && summary.skipped)
		g_ptr_array_add(hints, g_strdup_printf("No tick passes the filters (%" PRIu64
						       " left out). `sysprof report` without them shows the "
						       "names, and `sysprof info` the times.",
						       summary.skipped));
	else if (!summary.ticks && !summary.event.is_clock)
		g_ptr_array_add(hints,
				g_strdup_printf("No samples of %s were recorded: the target caused too few. "
						"Record it under load, or for longer with -d.",
						summary.event.name));
	else if (!summary.ticks)
		g_ptr_array_add(hints, g_strdup("No ticks were recorded: no task was a target, or it used "
						"too little CPU time. "
						"Check the target, and record it under load, for longer with "
						"-d, or faster with -F."));
	if (event_scale(&summary.event) > 1)
		g_ptr_array_add(
			hints,
			g_strdup_printf("The folded counts have fractions, so tables and pictures show "
					"them multiplied by %.0f.",
					event_scale(&summary.event)));
	if (!event_has(&summary.event, RUN_COUNTERS))
		return hints;
	process_hints_add(hints, profile, tally, all);
	add_run_notes(hints, profile);
	if (!has_note_on_kallsyms(profile))
		add_kernel_hint(hints, profile, tally);
	add_loss_hints(hints, profile, &summary);
	return hints;
}

GPtrArray *hints_find(const struct profile *profile, const struct tally *tally)
{
	return find(profile, tally, false);
}

GPtrArray *hints_find_all(const struct profile *profile, const struct tally *tally)
{
	return find(profile, tally, true);
}
