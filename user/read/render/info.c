/* What recordings hold, what they lost and where their bytes went: the output of `info`. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/labels.h"
#include "read/analysis/ranking.h"
#include "read/analysis/summary.h"
#include "read/analysis/waits.h"
#include "read/query/time_range.h"
#include "read/render/heading.h"
#include "read/render/views.h"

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
	[STOP_NOT_READ] = { "not_read", "memory not read" },
	[STOP_LEFT_SCHEDULER] = { "left_scheduler", "resumed too soon" },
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

/* What an imported run may lack. */
static const struct {
	enum run_content content;
	struct term term;
} content_terms[] = {
	{ RUN_DATE, { "date", "the date" } },
	{ RUN_DURATION, { "duration", "the duration" } },
	{ RUN_TIMES, { "times", "samples' times" } },
	{ RUN_COUNTS, { "counts", "counts of samples" } },
	{ RUN_WEIGHTS, { "weights", "periods" } },
	{ RUN_TASK_NAMES, { "task_names", "tasks' names" } },
	{ RUN_TASKS, { "pids", "PIDs" } },
	{ RUN_CPUS, { "cpus", "CPUs" } },
	{ RUN_CGROUPS, { "cgroups", "cgroups" } },
	{ RUN_CODE, { "libraries", "libraries" } },
	{ RUN_PLACES, { "places", "offsets and lines" } },
	{ RUN_COUNTERS, { "counters", "losses" } },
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

/* The distinct values, over all runs, of the member at @offset; comma-separated. */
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

/* Every window of an agent may repeat a note. */
static GPtrArray *distinct_notes(const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(hash_text, g_str_equal);
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);

	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		const struct profile_note *row = profile_note(profile, id);
		g_autofree char *label = process_label(profile, row->process, 1);
		const char *text = profile_string(profile, row->text);
		g_autofree char *note = row->process ? g_strconcat(label, ": ", text, NULL) : g_strdup(text);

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

		if (*value || !event->lacks)
			table_fact(out, LABEL_WIDTH, run_strings[i].key, "%s", value);
	}
	for (unsigned int i = 0; i < labels->len; i++)
		table_fact(out, LABEL_WIDTH, "label", "%s", (const char *)labels->pdata[i]);
	if (summary->runs != 1)
		table_fact(out, LABEL_WIDTH, "runs", "%u", summary->runs);
	if (event_has(event, RUN_DATE))
		table_fact(out, LABEL_WIDTH, "start", "%s", start);
	if (event_has(event, RUN_DURATION) || event_has(event, RUN_TIMES))
		table_fact(out, LABEL_WIDTH,
			   event_has(event, RUN_DURATION) ? "duration" : "first to last sample", "%.3f s",
			   (double)summary->duration_ns / NS_PER_SECOND);
	if (!event->lacks)
		table_fact(out, LABEL_WIDTH, "CPUs", "%s%u", summary->cpus_differ ? "up to " : "",
			   summary->most_cpus);
	table_fact(out, LABEL_WIDTH, "event", "%s", event->name);
	if (!event_has(event, RUN_WEIGHTS | RUN_COUNTS) || (event->lacks && !event->most_period))
		return;
	if (event->most_hz && !event->lacks)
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
		table_fact(out, LABEL_WIDTH, "chosen", "%s to %s",
			   input_time_text(input, input->range.since).text,
			   input_time_text(input, input->range.until).text);
	for (unsigned int i = 0; i < input->skipped->len; i++)
		table_fact(out, LABEL_WIDTH, "left out", "%s",
			   g_array_index(input->skipped, struct skipped_file, i).reason);
}

static void append_states(GString *out, const struct summary *summary)
{
	g_string_append(out, "\nStates:\n");
	for (unsigned int i = 0; i <= STATE_COUNT; i++) {
		if (i < STATE_COUNT || summary->by_state[i])
			append_share(out, state_name(i), summary->by_state[i], summary->ticks, "ticks");
	}
}

static json_t *states_json(const struct summary *summary)
{
	json_t *object = json_object();

	for (unsigned int i = 0; i <= STATE_COUNT; i++)
		json_object_set_new(object, state_name(i), count_json(summary->by_state[i]));
	return object;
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
	if (summary->event.is_wall)
		append_states(out, summary);
	g_string_append(out, "\nWhy stacks end:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(stop_terms); i++) {
		if (summary->by_stop[i] || i == STOP_ROOT)
			append_share(out, stop_terms[i].words, summary->by_stop[i], summary->ticks, "ticks");
	}
}

/* Returns the texts of what @event lacks, for g_ptr_array_unref(). */
static GPtrArray *lacks_of(const struct event_tally *event, bool as_keys)
{
	GPtrArray *texts = g_ptr_array_new_null_terminated(0, NULL, TRUE);

	for (size_t i = 0; i < G_N_ELEMENTS(content_terms); i++) {
		if (!event_has(event, content_terms[i].content))
			g_ptr_array_add(texts, (char *)(as_keys ? content_terms[i].term.key
								: content_terms[i].term.words));
	}
	return texts;
}

static void append_imported(GString *out, const struct profile *profile, const struct summary *summary,
			    const struct recording_facts *facts)
{
	const struct event_tally *event = &summary->event;
	g_autoptr(GPtrArray) lacks = lacks_of(event, false);
	g_autofree char *lacking = g_strjoinv(", ", (char **)lacks->pdata);
	g_autofree char *events = event_names(profile);
	g_autofree char *nouns = g_strconcat(event_noun(event), "s", NULL);

	g_string_append(out, event_is_folded(event) ? "Folded stacks, with no time, rate, CPUs or PIDs:\n"
						    : "Imported samples:\n");
	table_fact(out, LABEL_WIDTH, "size", "%" PRIu64 " bytes", facts->file_bytes);
	if (!event_is_folded(event)) {
		append_runs(out, profile, summary);
		if (!g_str_equal(events, event->name))
			table_fact(out, LABEL_WIDTH, "all events", "%s", events);
		table_fact(out, LABEL_WIDTH, "lacks", "%s", lacking);
	}
	table_fact(out, LABEL_WIDTH, nouns, "%" PRIu64, summary->ticks);
	if (summary->skipped)
		table_fact(out, LABEL_WIDTH, "filtered out", "%" PRIu64, summary->skipped);
	append_share(out, "named", summary->ticks - summary->unnamed, summary->ticks, nouns);
	append_share(out, "marked as truncated", summary->ticks - summary->by_stop[STOP_ROOT], summary->ticks,
		     nouns);
}

/* Imported files have no encoding to account for. */
static uint64_t encoded_bytes(const struct recording_facts *facts)
{
	return facts->file_bytes - facts->imported_bytes;
}

static const struct {
	const char *key;
	const char *words;
	unsigned int fixed_bytes;
} varint_widths[VARINT_WIDTHS] = { { "varints_32", "32-bit", 4 }, { "varints_64", "64-bit", 8 } };

static const char *kind_name(size_t kind)
{
	return kind ? record_schemas[kind].name : "unknown";
}

static uint64_t cut_bytes(const struct recording_facts *facts)
{
	return encoded_bytes(facts) - facts->encoding.header_bytes - facts->encoding.stored_bytes;
}

static void append_part(GString *out, const char *label, uint64_t bytes, uint64_t whole)
{
	g_string_append_printf(out, "  %-22s %10" PRIu64 " %6.1f%%", label, bytes, percent(bytes, whole));
}

/* Accounts for every byte of the files. @ticks are those of all events, before any filter. */
static void append_file(GString *out, const struct recording_facts *facts, uint64_t ticks)
{
	const struct encoding *encoding = &facts->encoding;
	uint64_t size = encoded_bytes(facts);
	int64_t saved = encoding->unpacked_bytes - encoding->stored_bytes; /* zstd can also add bytes */

	g_string_append_printf(out, "\n%-24s %10s %7s\n", "File:", "bytes", "%");
	append_part(out, "headers", encoding->header_bytes, size);
	g_string_append_printf(out, "  with %" PRIu64 " chunk%s\n", encoding->chunks,
			       plural(encoding->chunks));
	append_part(out, "records, compressed", encoding->stored_bytes, size);
	g_string_append_printf(out, "  zstd saves %" PRId64 " (%.1f%%)\n", saved,
			       percent(saved, encoding->unpacked_bytes));
	if (cut_bytes(facts)) {
		append_part(out, "a chunk, cut off", cut_bytes(facts), size);
		g_string_append_c(out, '\n');
	}
	append_part(out, "all", size, size);
	if (ticks)
		g_string_append_printf(out, "  %.2f bytes a tick", (double)size / ticks);
	g_string_append_c(out, '\n');
}

static void append_records(GString *out, const struct encoding *encoding)
{
	g_string_append_printf(out, "\n%-24s %10s %7s %10s\n", "Records, unpacked:", "bytes", "%", "rows");
	for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		if (!encoding->kinds[kind].records)
			continue;
		append_part(out, kind_name(kind), encoding->kinds[kind].bytes, encoding->unpacked_bytes);
		g_string_append_printf(out, " %10" PRIu64 "\n", encoding->kinds[kind].rows);
	}
	append_part(out, "all", encoding->unpacked_bytes, encoding->unpacked_bytes);
	g_string_append_c(out, '\n');
}

static void append_varints(GString *out, const struct encoding *encoding)
{
	g_string_append_printf(out, "\n%-24s %10s %10s %12s  %s\n", "Varints in records:", "count", "bytes",
			       "fixed width", "saving");
	for (size_t width = 0; width < VARINT_WIDTHS; width++) {
		const struct varint_use *use = &encoding->varints[width];
		uint64_t fixed = use->count * varint_widths[width].fixed_bytes;
		int64_t saved = fixed - use->bytes;

		g_string_append_printf(
			out, "  %-22s %10" PRIu64 " %10" PRIu64 " %12" PRIu64 "  %" PRId64 " (%.1f%%)\n",
			varint_widths[width].words, use->count, use->bytes, fixed, saved,
			percent(saved, fixed));
	}
}

static json_t *records_json(const struct encoding *encoding)
{
	json_t *records = json_object();

	for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		const struct record_use *use = &encoding->kinds[kind];
		struct table_line line = table_json_line(json_object());

		table_field(&line, "records", COUNT_CELL(use->records));
		table_field(&line, "rows", COUNT_CELL(use->rows));
		table_field(&line, "bytes", COUNT_CELL(use->bytes));
		table_field(&line, "percent", PERCENT_CELL(use->bytes, encoding->unpacked_bytes));
		json_object_set_new(records, kind_name(kind), line.object);
	}
	return records;
}

static json_t *encoding_json(const struct recording_facts *facts, uint64_t ticks)
{
	const struct encoding *encoding = &facts->encoding;
	json_t *object =
		json_pack("{so so so so so sI so so}", "chunks", count_json(encoding->chunks), "header_bytes",
			  count_json(encoding->header_bytes), "compressed_bytes",
			  count_json(encoding->stored_bytes), "cut_bytes", count_json(cut_bytes(facts)),
			  "unpacked_bytes", count_json(encoding->unpacked_bytes), "zstd_saved_bytes",
			  (json_int_t)(encoding->unpacked_bytes - encoding->stored_bytes), "bytes_per_tick",
			  ticks ? json_real(round(100.0 * encoded_bytes(facts) / ticks) / 100) : json_null(),
			  "records", records_json(encoding));

	for (size_t width = 0; width < VARINT_WIDTHS; width++) {
		const struct varint_use *use = &encoding->varints[width];
		uint64_t fixed = use->count * varint_widths[width].fixed_bytes;

		json_object_set_new(object, varint_widths[width].key,
				    json_pack("{so so so sI}", "count", count_json(use->count), "bytes",
					      count_json(use->bytes), "fixed_width_bytes", count_json(fixed),
					      "saved_bytes", (json_int_t)(fixed - use->bytes)));
	}
	return object;
}

static void append_notes(GString *out, const struct profile *profile)
{
	g_autoptr(GPtrArray) notes = distinct_notes(profile);

	for (size_t i = 0; i < notes->len; i++)
		append_escaped(g_string_append(out, i ? "\n  " : "\nNotes:\n  "), "%s",
			       (char *)notes->pdata[i]);
	g_string_append(out, notes->len ? "\n" : "");
}

void info_text(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input)
{
	const struct recording_facts *facts = &input->files;
	struct summary summary = summarize(profile, tally);

	if (!event_has(&summary.event, RUN_COUNTERS)) {
		append_imported(out, profile, &summary, facts);
		append_input(out, input);
		append_notes(out, profile);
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
	append_file(out, facts, input->ticks);
	append_records(out, &facts->encoding);
	append_varints(out, &facts->encoding);
	append_notes(out, profile);
}

static json_t *counts_json(const struct term *terms, const uint64_t *counts, size_t count)
{
	json_t *object = json_object();

	for (size_t i = 0; i < count; i++)
		json_object_set_new(object, terms[i].key, count_json(counts[i]));
	return object;
}

/* Unless @is_recorded, the input is imported, and lacks most of the figures. */
static json_t *figures_json(const struct summary *summary, const struct recording_facts *facts,
			    bool is_recorded)
{
	const struct {
		const char *key;
		uint64_t count;
		bool is_known;
	} figures[] = {
		{ "format_version", facts->major, is_recorded || facts->major },
		{ "format_minor_version", facts->minor, is_recorded || facts->major },
		{ "file_bytes", facts->file_bytes, true },
		{ "unknown_records", facts->unknown_records, true },
		{ "ticks", summary->ticks, true },
		{ "filtered_ticks", summary->skipped, true },
		{ "lost", summary->counters[COUNTER_LOST], is_recorded },
		{ "whole_stacks", summary->by_stop[STOP_ROOT], is_recorded },
		{ "user_stacks", summary->user_stacks, is_recorded },
		{ "unwound_in_kernel", summary->unwound_in_kernel, is_recorded },
		{ "user_mode_ticks", summary->user_mode, is_recorded },
		{ "whole_user_mode_ticks", summary->whole_user_mode, is_recorded },
		{ "named_ticks", summary->ticks - summary->unnamed, true },
		{ "unaccounted", summary->by_kind[CODE_UNMAPPED], is_recorded },
		{ "runs", summary->runs, is_recorded },
		{ "cpus", summary->most_cpus, is_recorded },
		{ "hz", summary->event.most_hz, is_recorded },
		{ "start_ns", summary->start_ns, event_has(&summary->event, RUN_DATE) },
		{ "duration_ns", summary->duration_ns, event_has(&summary->event, RUN_DURATION) },
	};
	struct table_line line = table_json_line(json_object());

	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		table_field(&line, figures[i].key,
			    figures[i].is_known ? COUNT_CELL(figures[i].count) : NO_CELL);
	return line.object;
}

void info_json(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input)
{
	const struct recording_facts *facts = &input->files;
	struct summary summary = summarize(profile, tally);
	bool is_recorded = event_has(&summary.event, RUN_COUNTERS);
	g_autoptr(json_t) object = figures_json(&summary, facts, is_recorded);
	g_autofree char *start = start_time(&summary, g_date_time_new_from_unix_utc);
	g_autoptr(GPtrArray) texts = distinct_notes(profile);
	g_autoptr(GPtrArray) lacks = lacks_of(&summary.event, true);

	json_object_set_new(object, "start",
			    event_has(&summary.event, RUN_DATE) ? text_json(start) : json_null());
	json_object_set_new(object, "lacks", texts_json(lacks));
	json_object_set_new(object, "complete", json_boolean(facts->complete));
	json_object_set_new(object, "event", text_json(summary.event.name));
	for (size_t i = 0; i < G_N_ELEMENTS(run_strings); i++) {
		g_autofree char *value = run_string(profile, run_strings[i].offset);

		json_object_set_new(object, run_strings[i].key, text_json(value));
	}
	json_object_set_new(object, "labels", labels_json(profile));
	json_object_set_new(object, "stop_reasons",
			    is_recorded ? counts_json(stop_terms, summary.by_stop, STOP_REASON_COUNT + 1)
					: json_null());
	if (summary.event.is_wall)
		json_object_set_new(object, "states", states_json(&summary));
	json_object_set_new(object, "counters",
			    is_recorded ? counts_json(counter_terms, summary.counters, COUNTER_COUNT)
					: json_null());
	json_object_set_new(object, "encoding",
			    encoded_bytes(facts) ? encoding_json(facts, input->ticks) : json_null());
	json_object_set_new(object, "notes", texts_json(texts));
	input_add_json(object, input);
	text_append_json(out, object, JSON_INDENT(2));
	g_string_append_c(out, '\n');
}
