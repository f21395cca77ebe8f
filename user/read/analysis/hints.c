#include "read/analysis/hints.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/analysis/process_hints.h"
#include "read/analysis/summary.h"
#include "read/analysis/target_name.h"
#include "read/query/symbol_index.h"

/* Fewer unnamed ticks than this are no pattern. */
#define LEAST_AFFECTED 5
#define MAX_RUN_NOTES 10
/* A short run misses a tick or two at its edges, which says nothing about the machine. */
#define LEAST_MISSED 10
#define MOST_BRIEF_HINTS 3
/* A briefer run is mostly its start. */
#define SHORTEST_IDLE_RUN_NS (900 * NS_PER_MS)
/* Of one CPU. The second holds where the CPUs had no time to spare, and a busy target gets little of it. */
#define IDLE_PERCENT 25
#define IDLE_PERCENT_UNDER_LOAD 5

static void add_run_notes(GPtrArray *hints, const struct profile *profile, unsigned int most)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		const struct profile_note *note = profile_note(profile, id);

		if (!note->process && g_hash_table_add(seen, GUINT_TO_POINTER(note->text)) &&
		    g_hash_table_size(seen) <= most)
			g_ptr_array_add(hints, g_strdup(profile_string(profile, note->text)));
	}

	unsigned int count = g_hash_table_size(seen);

	if (count > most)
		lines_add(hints, "`sysprof info` lists %u more note%s.", count - most, plural(count - most));
}

static bool has_note_on_kallsyms(const struct profile *profile)
{
	for (profile_id id = 1; id < profile_note_end(profile); id++)
		if (strstr(profile_string(profile, profile_note(profile, id)->text), "/proc/kallsyms"))
			return true;
	return false;
}

/* Unnamed kernel code is no process's fault, so it gets one line for all processes. */
static void add_kernel_hint(GPtrArray *hints, const struct profile *profile, const struct tally *tally)
{
	size_t count;
	uint64_t unnamed = 0;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		if (leaf_library(profile, entry->stack)->kind == CODE_KERNEL &&
		    !leaf_function(profile, entry->stack)->name)
			unnamed += entry->cost.ticks;
	if (unnamed >= LEAST_AFFECTED && percent(unnamed, tally_cost(tally).ticks) > 1 &&
	    !has_note_on_kallsyms(profile))
		lines_add(hints,
			  "%.0f%% of ticks are unnamed kernel code that /proc/kallsyms did not "
			  "list, such as a seccomp filter or a module just loaded.",
			  percent(unnamed, tally_cost(tally).ticks));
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
		lines_add(hints,
			  "%" PRIu64 " tick%s (%s) came faster than sysprof could take "
			  "them, and were lost. Record at a lower rate with -F.",
			  lost, plural(lost), share);
	if (summary->counters[COUNTER_TASK_EVENTS_LOST])
		lines_add(hints,
			  "Reports of new code and processes came faster than sysprof could take them, and "
			  "%" PRIu64 " were lost. Processes that ended then may lack names and callers. "
			  "Record again when fewer are starting.",
			  summary->counters[COUNTER_TASK_EVENTS_LOST]);
	if (summary->event.is_clock && missed >= LEAST_MISSED && missed_share > 3)
		lines_add(hints,
			  "The timer missed %.0f%% of its ticks (stolen time, interrupts off or throttling), "
			  "so ticks understate CPU time.",
			  missed_share);
}

static void add_idle_hint(GPtrArray *hints, const struct profile *profile, const struct tally *tally,
			  const struct summary *summary)
{
	double period = summary->event.most_period;
	double used = (double)tally_cost(tally).weight + tally_skipped(tally).weight +
		      period * summary->counters[COUNTER_LOST];
	double share = percent(used, summary->duration_ns);
	bool had_time_to_spare = period * summary->counters[COUNTER_IDLE] >= summary->duration_ns / 2.0;

	if (!summary->runs || summary->duration_ns / summary->runs < SHORTEST_IDLE_RUN_NS ||
	    !targets_are_tasks(profile))
		return;
	if (had_time_to_spare && share < IDLE_PERCENT)
		lines_add(hints,
			  "The target was mostly idle: it used %.1f%% of one CPU. Record with --wall to see "
			  "what it waits for.",
			  share);
	else if (share < IDLE_PERCENT_UNDER_LOAD)
		lines_add(hints,
			  "The target was mostly idle, or the CPUs were too busy: it used %.1f%% of one. "
			  "Record with --wall to see which.",
			  share);
}

/* Losses bear on every figure, and a note on the run may bear on many processes. */
static void add_in_order_of_urgency(GPtrArray *hints, const struct profile *profile,
				    const struct tally *tally, const struct summary *summary)
{
	g_autoptr(GPtrArray) of_processes = g_ptr_array_new_with_free_func(g_free);

	process_hints_add(of_processes, profile, tally, HINTS_BRIEF);
	add_loss_hints(hints, profile, summary);
	if (of_processes->len)
		g_ptr_array_add(hints, g_ptr_array_steal_index(of_processes, 0));
	add_run_notes(hints, profile, MAX_RUN_NOTES);
	add_kernel_hint(hints, profile, tally);
	g_ptr_array_extend_and_steal(hints, g_steal_pointer(&of_processes));
}

static GPtrArray *find(const struct profile *profile, const struct tally *tally, enum hint_detail detail)
{
	GPtrArray *hints = g_ptr_array_new_with_free_func(g_free);
	struct summary summary = summarize(profile, tally);
	unsigned int most_notes = detail == HINTS_ALL ? UINT_MAX : MAX_RUN_NOTES;

	/* The recording was cut off before its first chunk ended, and loading it has said so. */
	if (!summary.ticks && !summary.skipped && profile_run_end(profile) == 1)
		return hints;
	if (!summary.ticks && summary.skipped)
		lines_add(hints,
			  "No tick passes the filters (%" PRIu64
			  " left out). Without them, `report` shows the names and `info` the times.",
			  summary.skipped);
	else if (!summary.ticks && !summary.event.is_clock)
		lines_add(hints,
			  "No samples of %s were recorded: the target caused too few. "
			  "Record it under load, or for longer with -d.",
			  summary.event.name);
	else if (!summary.ticks && summary.event.is_wall)
		lines_add(hints, "No ticks were recorded: no task was a target. Check the target.");
	else if (!summary.ticks)
		lines_add(hints, "No ticks were recorded: no task was a target, or it was idle. "
				 "Check the target, or see what it waits for with --wall.");
	if (event_scale(&summary.event) > 1)
		lines_add(hints,
			  "The folded counts have fractions, so tables and pictures show "
			  "them multiplied by %.0f.",
			  event_scale(&summary.event));
	if (!event_has(&summary.event, RUN_COUNTERS)) {
		add_run_notes(hints, profile, most_notes);
		return hints;
	}
	if (summary.ticks && summary.event.is_clock && !summary.event.is_wall)
		add_idle_hint(hints, profile, tally, &summary);
	if (detail == HINTS_BRIEF) {
		add_in_order_of_urgency(hints, profile, tally, &summary);
		return hints;
	}
	process_hints_add(hints, profile, tally, detail);
	add_run_notes(hints, profile, most_notes);
	add_kernel_hint(hints, profile, tally);
	add_loss_hints(hints, profile, &summary);
	return hints;
}

GPtrArray *hints_find(const struct profile *profile, const struct tally *tally)
{
	return find(profile, tally, HINTS_WORST);
}

GPtrArray *hints_find_all(const struct profile *profile, const struct tally *tally)
{
	return find(profile, tally, HINTS_ALL);
}

/* Keeps the whole sentences of @hint that fit, and returns it escaped. */
static char *abridge(const char *hint)
{
	g_autofree char *text = text_escaped(hint);

	if (strlen(text) <= BRIEF_HINT_BYTES)
		return g_steal_pointer(&text);

	char *end = g_strrstr(text_cut(text, BRIEF_HINT_BYTES - strlen("..." MORE_IN_HINTS)), ". ");

	/* A hint's first sentence only counts the flaw, and the start of its cause is better than none. */
	if (end && end - text >= BRIEF_HINT_BYTES / 3)
		end[1] = '\0';
	else if ((end = strrchr(text, ' ')))
		*end = '\0';
	return g_strconcat(text, g_str_has_suffix(text, ".") ? "" : "...", MORE_IN_HINTS, NULL);
}

GPtrArray *hints_find_brief(const struct profile *profile, const struct tally *tally)
{
	g_autoptr(GPtrArray) hints = find(profile, tally, HINTS_BRIEF);
	GPtrArray *brief = g_ptr_array_new_with_free_func(g_free);
	unsigned int shown = hints->len > MOST_BRIEF_HINTS ? MOST_BRIEF_HINTS - 1 : hints->len;

	for (unsigned int i = 0; i < shown; i++)
		g_ptr_array_add(brief, abridge(hints->pdata[i]));
	if (shown < hints->len) {
		g_autoptr(GPtrArray) all = hints_find_all(profile, tally);

		lines_add(brief, "`sysprof report --hints` has %u more hints.", all->len - shown);
	}
	return brief;
}
