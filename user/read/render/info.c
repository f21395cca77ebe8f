#include "read/render/info.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/labels.h"
#include "read/analysis/ranking.h"
#include "read/analysis/summary.h"
#include "read/query/time_range.h"
#include "read/render/file_layout.h"
#include "read/render/heading.h"
#include "read/render/table.h"

#define LABEL_WIDTH 22

struct term {
	const char *key;
	const char *words;
};

static const struct term stop_terms[] = {
	[STOP_ROOT] = { "root", "reached the root" },
	[STOP_DEPTH_LIMIT] = { "depth_limit", "depth limit" },
	[STOP_NO_RULE] = { "no_rule", "no unwind rule" },
	[STOP_UNREADABLE] = { "unreadable", "unreadable memory" },
	[STOP_MAPPING_CHANGED] = { "mapping_changed", "mapping changed" },
	[STOP_COPY_ENDED] = { "copy_ended", "stack copy ended" },
	[STOP_BUFFER_FULL] = { "buffer_full", "buffer full" },
	[STOP_UNMAPPED] = { "unmapped", "unmapped address" },
	[STOP_NOT_UNWOUND] = { "not_unwound", "not unwound" },
	[STOP_KERNEL_DEPTH] = { "kernel_depth", "kernel depth limit" },
	[STOP_TOO_COSTLY] = { "too_costly", "too costly" },
	[STOP_DAMAGED] = { "damaged", "damaged on the disk" },
	{ "other", "other" },
};

static const struct term counter_terms[] = {
	[COUNTER_IDLE] = { "idle", "idle ticks" },
	[COUNTER_OTHER_TASKS] = { "other_tasks", "ticks of other tasks" },
	[COUNTER_LOST] = { "lost", "lost ticks" },
	[COUNTER_TIMER_MISSED] = { "timer_missed", "missed by the timer" },
	[COUNTER_TASK_EVENTS_LOST] = { "task_events_lost", "lost task events" },
	[COUNTER_OWN_CPU_NS] = { "own_cpu_ns", "sysprof's CPU, in ns" },
	[COUNTER_FINISHED_COMMANDS] = { "finished_commands", "finished commands" },
};

G_STATIC_ASSERT(G_N_ELEMENTS(stop_terms) == STOP_REASON_COUNT + 1);
G_STATIC_ASSERT(G_N_ELEMENTS(counter_terms) == COUNTER_COUNT);

/* The strings of a run, by key. */
static const struct {
	const char *key;
	size_t offset;
} run_strings[] = {
	{ "host", offsetof(struct profile_run, host) },
	{ "kernel", offsetof(struct profile_run, kernel) },
	{ "machine", offsetof(struct profile_run, machine) },
	{ "target", offsetof(struct profile_run, target) },
	{ "unwind", offsetof(struct profile_run, unwind) },
};

/* Its distinct values over all runs, comma-separated. */
static char *run_string(const struct profile *profile, size_t offset)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GString *values = g_string_new(NULL);

	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		profile_id value = G_STRUCT_MEMBER(profile_id, profile_run(profile, run), offset);

		if (value && g_hash_table_add(seen, GUINT_TO_POINTER(value)))
			g_string_append_printf(values, "%s%s", values->len ? ", " : "",
					       profile_string(profile, value));
	}
	return g_string_free(values, FALSE);
}

/* The distinct KEY=VALUE of all runs. */
static GPtrArray *all_labels(const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(hash_text, g_str_equal);
	GPtrArray *all = g_ptr_array_new_with_free_func(g_free);

	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		g_auto(GStrv) labels = run_labels(profile, run);

		for (char **label = labels; *label; label++) {
			if (g_hash_table_contains(seen, *label))
				continue;
			g_ptr_array_add(all, g_strdup(*label));
			g_hash_table_add(seen, all->pdata[all->len - 1]);
		}
	}
	return all;
}

/* From each key to the list of its values. */
static json_t *labels_json(const struct profile *profile)
{
	g_autoptr(GPtrArray) labels = all_labels(profile);
	json_t *object = json_object();

	for (unsigned int i = 0; i < labels->len; i++) {
		const char *label = labels->pdata[i];
		g_autofree char *key = g_utf8_make_valid(label, label_key_length(label));

		if (!json_object_get(object, key))
			json_object_set_new(object, key, json_array());
		json_array_append_new(json_object_get(object, key),
				      text_json(label + label_key_length(label) + 1));
	}
	return object;
}

static char *start_time(const struct summary *summary, GDateTime *(*in_zone)(gint64 seconds))
{
	g_autoptr(GDateTime) time = in_zone(summary->start_ns / NS_PER_SECOND);

	return summary->runs ? g_date_time_format_iso8601(time) : g_strdup("");
}

static char *note_text(const struct profile *profile, profile_id id)
{
	const struct profile_note *note = profile_note(profile, id);
	g_autofree char *label = process_label(profile, note->process, 1);
	const char *text = profile_string(profile, note->text);

	return note->process ? g_strconcat(label, ": ", text, NULL) : g_strdup(text);
}

/* Every window of an agent may repeat one. */
static GPtrArray *distinct_notes(const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);

	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		g_autofree char *note = note_text(profile, id);

		if (!g_hash_table_contains(seen, note)) {
			g_hash_table_add(seen, note);
			g_ptr_array_add(notes, g_steal_pointer(&note));
		}
	}
	return notes;
}

static void append_share(GString *out, const char *label, uint64_t part, uint64_t whole, const char *of)
{
	table_fact(out, LABEL_WIDTH, label, "%" PRIu64 " (%.1f%% of %s)", part, percent(part, whole), of);
}

static void append_runs(GString *out, const struct profile *profile, const struct summary *summary)
{
	g_autofree char *start = start_time(summary, g_date_time_new_from_unix_local);
	g_autoptr(GPtrArray) labels = all_labels(profile);
	const struct event_tally *event = &summary->event;

	for (size_t i = 0; i < G_N_ELEMENTS(run_strings); i++) {
		g_autofree char *value = run_string(profile, run_strings[i].offset);

		table_fact(out, LABEL_WIDTH, run_strings[i].key, "%s", value);
	}
	for (unsigned int i = 0; i < labels->len; i++)
		table_fact(out, LABEL_WIDTH, "label", "%s", (const char *)labels->pdata[i]);
	if (summary->runs != 1)
		table_fact(out, LABEL_WIDTH, "runs", "%u", summary->runs);
	table_fact(out, LABEL_WIDTH, "start", "%s", start);
	table_fact(out, LABEL_WIDTH, "duration", "%.3f s", (double)summary->duration_ns / NS_PER_SECOND);
	table_fact(out, LABEL_WIDTH, "CPUs", "%s%u", summary->cpus_differ ? "up to " : "",
		   summary->most_cpus);
	table_fact(out, LABEL_WIDTH, "event", "%s", event->name);
	if (event->most_hz)
		table_fact(out, LABEL_WIDTH, "rate", "%s%u Hz",
			   event->least_hz != event->most_hz ? "up to " : "", event->most_hz);
	else
		table_fact(out, LABEL_WIDTH, "period", "%s%" PRIu64 " %s",
			   event->least_period != event->most_period ? "up to " : "", event->most_period,
			   event->unit);
}

static void append_input(GString *out, const struct input_facts *input)
{
	if (input->has_range)
		table_fact(out, LABEL_WIDTH, "chosen", "%s to %s", time_text(input->range.since).text,
			   time_text(input->range.until).text);
	for (unsigned int i = 0; i < input->skipped->len; i++)
		table_fact(out, LABEL_WIDTH, "left out", "%s",
			   g_array_index(input->skipped, struct skipped_file, i).reason);
}

static void append_ticks(GString *out, const struct summary *summary)
{
	g_string_append(out, "\nTicks:\n");
	table_fact(out, LABEL_WIDTH, "ticks", "%" PRIu64, summary->ticks);
	if (summary->skipped)
		table_fact(out, LABEL_WIDTH, "filtered out", "%" PRIu64, summary->skipped);
	append_share(out, "named", summary->ticks - summary->unnamed, summary->ticks, "ticks");
	append_share(out, "whole stacks", summary->by_stop[STOP_ROOT], summary->ticks, "ticks");
	append_share(out, "in user mode", summary->user_mode, summary->ticks, "ticks");
	append_share(out, "whole, in user mode", summary->whole_user_mode, summary->user_mode,
		     "those in user mode");
	append_share(out, "with a user stack", summary->user_stacks, summary->ticks, "ticks");
	append_share(out, "unwound in the kernel", summary->unwound_in_kernel, summary->user_stacks,
		     "user stacks");
	g_string_append(out, "\nWhy stacks end:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(stop_terms); i++) {
		if (summary->by_stop[i] || i == STOP_ROOT)
			append_share(out, stop_terms[i].words, summary->by_stop[i], summary->ticks, "ticks");
	}
}

static void append_imported(GString *out, const struct summary *summary, const struct recording_facts *facts)
{
	g_string_append(out, "Folded stacks, with no time, rate, CPUs or PIDs:\n");
	table_fact(out, LABEL_WIDTH, "size", "%" PRIu64 " bytes", facts->file_bytes);
	table_fact(out, LABEL_WIDTH, "samples", "%" PRIu64, summary->ticks);
	if (summary->skipped)
		table_fact(out, LABEL_WIDTH, "filtered out", "%" PRIu64, summary->skipped);
	append_share(out, "named", summary->ticks - summary->unnamed, summary->ticks, "samples");
	append_share(out, "marked as truncated", summary->ticks - summary->by_stop[STOP_ROOT], summary->ticks,
		     "samples");
}

/* Folded stacks have no encoding to account for. */
static struct recording_facts encoded_part(const struct recording_facts *facts)
{
	struct recording_facts part = *facts;

	part.file_bytes -= part.imported_bytes;
	return part;
}

void info_text(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input)
{
	const struct recording_facts *facts = &input->files;
	struct summary summary = summarize(profile, tally);
	struct recording_facts encoded = encoded_part(facts);

	if (!event_has(&summary.event, RUN_COUNTERS)) {
		append_imported(out, &summary, facts);
		append_input(out, input);
		return;
	}
	g_string_append(out, "Recording:\n");
	table_fact(out, LABEL_WIDTH, "format", "version %u.%u", facts->major, facts->minor);
	table_fact(out, LABEL_WIDTH, "size", "%" PRIu64 " bytes", facts->file_bytes);
	table_fact(out, LABEL_WIDTH, "complete", "%s", facts->complete ? "yes" : "no: it has no end marker");
	if (facts->unknown_records)
		table_fact(out, LABEL_WIDTH, "unknown records", "%" PRIu64 ", skipped",
			   facts->unknown_records);
	append_runs(out, profile, &summary);
	append_input(out, input);
	append_ticks(out, &summary);
	g_string_append(out, "\nCounters:\n");
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		table_fact(out, LABEL_WIDTH, counter_terms[i].words, "%" PRIu64, summary.counters[i]);
	file_layout_text(out, &encoded, input->ticks);

	g_autoptr(GPtrArray) notes = distinct_notes(profile);

	for (size_t i = 0; i < notes->len; i++) {
		g_autofree char *escaped = text_escaped(notes->pdata[i]);

		g_string_append_printf(out, "%s  %s\n", i == 0 ? "\nNotes:\n" : "", escaped);
	}
}

static json_t *counts_json(const struct term *terms, const uint64_t *counts, size_t count)
{
	json_t *object = json_object();

	for (size_t i = 0; i < count; i++)
		json_object_set_new(object, terms[i].key, count_json(counts[i]));
	return object;
}

static json_t *figures_json(const struct summary *summary, const struct recording_facts *facts)
{
	const struct {
		const char *key;
		uint64_t count;
	} figures[] = {
		{ "format_version", facts->major },
		{ "format_minor_version", facts->minor },
		{ "file_bytes", facts->file_bytes },
		{ "unknown_records", facts->unknown_records },
		{ "ticks", summary->ticks },
		{ "filtered_ticks", summary->skipped },
		{ "lost", summary->counters[COUNTER_LOST] },
		{ "whole_stacks", summary->by_stop[STOP_ROOT] },
		{ "user_stacks", summary->user_stacks },
		{ "unwound_in_kernel", summary->unwound_in_kernel },
		{ "user_mode_ticks", summary->user_mode },
		{ "whole_user_mode_ticks", summary->whole_user_mode },
		{ "named_ticks", summary->ticks - summary->unnamed },
		{ "unaccounted", summary->by_kind[CODE_UNMAPPED] },
		{ "runs", summary->runs },
		{ "cpus", summary->most_cpus },
		{ "hz", summary->event.most_hz },
		{ "start_ns", summary->start_ns },
		{ "duration_ns", summary->duration_ns },
	};
	json_t *object = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		json_object_set_new(object, figures[i].key, count_json(figures[i].count));
	return object;
}

static void blank_unknowns(json_t *object, const struct recording_facts *facts)
{
	static const char *const keys[] = { "lost",
					    "whole_stacks",
					    "user_stacks",
					    "unwound_in_kernel",
					    "user_mode_ticks",
					    "whole_user_mode_ticks",
					    "unaccounted",
					    "runs",
					    "cpus",
					    "hz",
					    "start",
					    "start_ns",
					    "duration_ns",
					    "stop_reasons",
					    "counters" };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		json_object_set_new(object, keys[i], json_null());
	if (facts->major)
		return;
	json_object_set_new(object, "format_version", json_null());
	json_object_set_new(object, "format_minor_version", json_null());
}

void info_json(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input)
{
	const struct recording_facts *facts = &input->files;
	struct summary summary = summarize(profile, tally);
	g_autoptr(json_t) object = figures_json(&summary, facts);
	g_autofree char *start = start_time(&summary, g_date_time_new_from_unix_utc);
	struct recording_facts encoded = encoded_part(facts);
	g_autoptr(GPtrArray) texts = distinct_notes(profile);

	json_object_set_new(object, "start", text_json(start));
	json_object_set_new(object, "complete", json_boolean(facts->complete));
	json_object_set_new(object, "event", text_json(summary.event.name));
	for (size_t i = 0; i < G_N_ELEMENTS(run_strings); i++) {
		g_autofree char *value = run_string(profile, run_strings[i].offset);

		json_object_set_new(object, run_strings[i].key, text_json(value));
	}
	json_object_set_new(object, "labels", labels_json(profile));
	json_object_set_new(object, "stop_reasons",
			    counts_json(stop_terms, summary.by_stop, G_N_ELEMENTS(stop_terms)));
	json_object_set_new(object, "counters", counts_json(counter_terms, summary.counters, COUNTER_COUNT));
	json_object_set_new(object, "encoding",
			    encoded.file_bytes ? file_layout_json(&encoded, input->ticks) : json_null());
	json_object_set_new(object, "notes", texts_json(texts));
	input_add_json(object, input);
	if (!event_has(&summary.event, RUN_COUNTERS))
		blank_unknowns(object, facts);
	text_append_json(out, object, JSON_INDENT(2));
	g_string_append_c(out, '\n');
}
