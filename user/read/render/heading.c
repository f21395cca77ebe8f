#include "read/render/heading.h"

#include <inttypes.h>

#include "base/clock.h"
#include "read/analysis/summary.h"
#include "read/analysis/target_name.h"
#include "read/query/query.h"
#include "read/render/table.h"

/* Appends ", from TIME to TIME" and ", 2 files left out", where those apply. */
static void append_input(GString *out, const struct input_facts *input)
{
	unsigned int left_out = input ? input_left_out(input) : 0;

	if (input && input->has_range)
		g_string_append_printf(out, ", from %s to %s",
				       input_time_text(input, input->range.since).text,
				       input_time_text(input, input->range.until).text);
	if (left_out)
		g_string_append_printf(out, ", %u %s%s left out", left_out,
				       input->skipped->len ? "file" : "window", plural(left_out));
}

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
		if (run->flags & RUN_IS_FILTERED)
			return;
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

static void append_running(GString *out, const struct tally *tally)
{
	uint64_t running = 0;
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		running += entry->state == STATE_RUNNING ? entry->cost.weight : 0;
	g_string_append_printf(out, ", %.1f%% running", percent(running, tally_cost(tally).weight));
}

static void append_rate(GString *out, const struct event_tally *event)
{
	if (event_is_folded(event))
		g_string_append(out, " of folded stacks");
	/* Where perf varied the period to keep to a rate, its text does not say what that was. */
	if (!event_has(event, RUN_WEIGHTS | RUN_COUNTS) ||
	    (event->lacks && (event->least_period != event->most_period || !event->most_period)))
		return;
	g_string_append(out, event->lacks ? ", sampled" : "");
	if (event->least_hz == event->most_hz && event->most_hz)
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

static void append_counts(GString *out, const struct profile *profile, const struct event_tally *event,
			  bool with_weight)
{
	uint64_t ticks = tally_cost(event->tally).ticks;
	uint64_t all = ticks + tally_skipped(event->tally).ticks;
	uint64_t weight = tally_cost(event->tally).weight;

	g_string_append(out, ": ");
	if (all != ticks)
		g_string_append_printf(out, "%" PRIu64 " of ", ticks);
	g_string_append_printf(out, "%" PRIu64 " %s%s", all, event_noun(event), plural(all));
	if (event_scale(event) > 1)
		g_string_append_printf(out, " (the counts times %.0f)", event_scale(event));
	if (!event_has(event, RUN_COUNTS) && event_has(event, RUN_WEIGHTS) && event->most_period > 1)
		append_escaped(out, " (%s%s%s)", event_amount(event, weight).text, event->is_time ? "" : " ",
			       event->is_time ? "" : event->unit);
	if (ticks && event_has(event, RUN_WEIGHTS | RUN_COUNTS) && with_weight)
		g_string_append_printf(out, " for %s%s%s", weight == ticks ? "" : "about ",
				       event_amount(event, weight).text,
				       event->is_time ? ""
				       : weight == 1  ? " event"
						      : " events");
	if (event->is_wall)
		append_running(out, event->tally);
	else if (event->is_clock && event_has(event, RUN_COUNTERS))
		append_busy(out, profile, event);
}

static void append_duration(GString *out, const struct summary *runs)
{
	g_string_append_printf(out, "%.1f s", (double)runs->duration_ns / NS_PER_SECOND);
	if (runs->runs > 1)
		g_string_append_printf(out, " in %u runs", runs->runs);
}

static void append_cpus(GString *out, const struct summary *runs)
{
	g_string_append_printf(out, " on %s%u CPU%s", runs->cpus_differ ? "up to " : "", runs->most_cpus,
			       plural(runs->most_cpus));
}

static void append_runs(GString *out, const struct profile *profile)
{
	struct summary runs = summarize(profile, NULL);

	append_duration(out, &runs);
	append_cpus(out, &runs);
}

/* Another tool's file says nothing of the CPUs, and may say nothing of the time. */
static void append_source(GString *out, const struct profile *profile, unsigned int lacks)
{
	struct summary runs = summarize(profile, NULL);
	double seconds = (double)runs.duration_ns / NS_PER_SECOND;

	if (!(lacks & RUN_COUNTERS)) {
		append_runs(out, profile);
		return;
	}
	if (!(lacks & RUN_DURATION))
		g_string_append_printf(out, "Imported, %.1f s", seconds);
	else if (!(lacks & RUN_TIMES))
		g_string_append_printf(out, "Imported, spanning %.1f s", seconds);
	else
		g_string_append(out, "Imported");
	if (runs.runs > 1)
		g_string_append_printf(out, " in %u runs", runs.runs);
}

char *heading_line(const struct profile *profile, const struct event_tally *event)
{
	GString *out = g_string_new(NULL);

	if (!event_is_folded(event)) {
		append_source(out, profile, event->lacks);
		append_rate(out, event);
		append_escaped(out, " (%s)", event->name);
	} else {
		g_string_append(out, "Folded stacks, with no time or rate");
	}
	append_counts(out, profile, event, !event_is_even(event) || event->lacks);
	append_input(out, event->input);
	return g_string_free(out, FALSE);
}

void heading_append(GString *out, const struct events *events)
{
	if (events->count == 1) {
		g_autofree char *line = heading_line(events->profile, events->each);

		g_string_append_printf(out, "%s\n\n", line);
		return;
	}

	unsigned int lacks = RUN_EVERYTHING;

	for (size_t i = 0; i < events->count; i++)
		lacks &= events->each[i].lacks;
	append_source(out, events->profile, lacks);
	append_input(out, events->each->input);
	g_string_append_c(out, ':');
	for (size_t i = 0; i < events->count; i++) {
		append_escaped(g_string_append(out, "\n  "), "%s", events->each[i].name);
		append_rate(out, &events->each[i]);
		append_counts(out, events->profile, &events->each[i], true);
	}
	g_string_append(out, "\n\n");
}

static void append_cpu_time(GString *out, const struct profile *profile, const struct event_tally *clock)
{
	struct summary runs = summarize(profile, clock->tally);
	double seconds = (double)tally_cost(clock->tally).weight / NS_PER_SECOND;

	append_duration(out, &runs);
	append_rate(out, clock);
	g_string_append_printf(out, ", %.*f s of CPU in ",
			       seconds >= 1 || !seconds ? 1
			       : seconds >= 0.1         ? 2
							: 3,
			       seconds);
	if (runs.skipped)
		g_string_append_printf(out, "%" PRIu64 " of ", runs.ticks);
	append_escaped(out, "%" PRIu64 " tick%s (%s)", runs.ticks + runs.skipped,
		       plural(runs.ticks + runs.skipped), clock->name);
	append_cpus(out, &runs);
	append_busy(out, profile, clock);
	append_input(out, clock->input);
}

void heading_append_with_target(GString *out, const struct events *events)
{
	const struct event_tally *first = events->each;
	g_autofree char *target = target_name(events->profile, first->tally);

	if (target)
		append_escaped(out, "%s: ", target);
	if (events->count > 1 || !first->is_clock || first->is_wall || !event_has(first, RUN_TIMES) ||
	    !event_has(first, RUN_COUNTERS)) {
		heading_append(out, events);
		return;
	}
	append_cpu_time(out, events->profile, first);
	g_string_append(out, "\n\n");
}

void input_add_json(json_t *object, const struct input_facts *input)
{
	if (!input)
		return;

	json_t *left_out = json_array();

	for (unsigned int i = 0; i < input->skipped->len; i++) {
		const struct skipped_file *file = &g_array_index(input->skipped, struct skipped_file, i);

		json_array_append_new(left_out, json_pack("{so so}", "path", text_json(file->path), "reason",
							  text_json(file->reason)));
	}
	for (unsigned int i = 0; i < input->unfinished_windows; i++)
		json_array_append_new(left_out, json_pack("{sn ss}", "path", "reason",
							  "a window's delivery is unfinished"));
	if (input->has_range) {
		json_object_set_new(object, "since_ns", count_json(input->range.since));
		json_object_set_new(object, "until_ns", count_json(input->range.until));
	}
	if (input->count_scale > 1)
		json_object_set_new(object, "folded_scale", count_json(input->count_scale));
	json_object_set_new(object, "left_out", left_out);
	json_object_set_new(object, "cut_off", texts_json(input->cut_off));
}
