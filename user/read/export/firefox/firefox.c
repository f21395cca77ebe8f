/*
 * The Firefox Profiler's "processed" format: gzipped JSON with a track for each thread, in which every sample
 * keeps its time. The profiler upgrades a file of an earlier version as it loads it.
 */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "read/export/exporter.h"
#include "read/export/firefox/columns.h"
#include "read/export/firefox/markers.h"
#include "read/export/firefox/tracks.h"
#include "read/export/gzip.h"
#include "read/render/heading.h"

#define PROCESSED_VERSION 70
/* Of Firefox's own, unprocessed format. A processed profile states both. */
#define GECKO_VERSION 36

/* What a sample's weight is in the profiler, which knows three units. */
struct weighing {
	const char *type;
	bool is_ticks; /* or else it is our weight */
	int decimals;  /* that it is divided by */
};

struct writer {
	const struct profile *profile;
	const struct event_tally *event;
	const struct tracks *tracks;
	struct shared_tables *tables;
	struct markers markers;
	struct weighing weighing;
	bool has_cpu_time;
	bool has_several_hosts;
};

static struct weighing weighing_of(const struct event_tally *event)
{
	if (event->is_time && !event_is_even(event))
		return (struct weighing){ "tracing-ms", false, 6 };
	if (g_str_equal(event->unit, "bytes"))
		return (struct weighing){ "bytes", false, 0 };
	return (struct weighing){ "samples", event_is_even(event), (int)lround(log10(event_scale(event))) };
}

/* From the CPU time of each sample, the profiler draws how busy a thread was, and chooses which to show. */
static void append_samples(GString *out, const struct writer *writer, const GArray *samples)
{
	const struct column_spec specs[] = { { "stack", NULL },
					     { "time", NULL },
					     { "weight", NULL },
					     { writer->has_cpu_time ? "threadCPUDelta" : NULL, NULL },
					     { 0 } };
	g_autofree char *type = g_strdup_printf("\"weightType\":\"%s\",", writer->weighing.type);
	struct columns columns;

	columns_init(&columns, specs);
	for (unsigned int i = 0; i < samples->len; i++) {
		const struct profile_sample *sample = &g_array_index(samples, struct profile_sample, i);

		columns_add_row(&columns);
		columns_put(&columns, shared_tables_stack(writer->tables, sample));
		columns_put_fixed(&columns, sample->time_ns / 1000, 3);
		columns_put_fixed(&columns, writer->weighing.is_ticks ? sample->ticks : sample->weight,
				  writer->weighing.decimals);
		if (writer->has_cpu_time)
			columns_put_fixed(&columns, sample->state == STATE_RUNNING ? sample->weight : 0, 0);
	}
	columns_append(out, "samples", &columns, type);
	columns_deinit(&columns);
}

/* The profiler tells processes apart by this text alone, so one that shares an id gets "811.1". */
static json_t *id_json(uint32_t id, uint32_t repeat, bool may_be_number)
{
	g_autofree char *known = id ? g_strdup_printf("%u", id) : g_strdup("?");

	if (repeat)
		return json_sprintf("%s.%u", known, repeat);
	return id && may_be_number ? json_integer(id) : json_string(known);
}

static json_t *escaped_string(const char *text)
{
	g_autofree char *escaped = text_escaped(text);

	return json_string(escaped);
}

static json_t *describe_thread(const struct writer *writer, const struct track *track)
{
	const struct profile *profile = writer->profile;
	const struct profile_thread *thread = profile_thread(profile, track->thread);
	const struct profile_process *process = profile_process(profile, thread->process);
	profile_id host = writer->has_several_hosts ? profile_run(profile, process->run)->host : 0;
	g_autofree char *process_name = g_strconcat(name_or_unknown(profile, process->name),
						    host ? " on " : "", profile_string(profile, host), NULL);

	return json_pack("{so so so so sb ss si sn si sn s[] sb}", "name",
			 escaped_string(name_or_unknown(profile, thread->name ?: process->name)),
			 "processName", escaped_string(process_name), "pid",
			 id_json(process->pid, track->pid_repeat, false), "tid",
			 id_json(thread->tid, track->tid_repeat, true), "isMainThread",
			 thread->tid && thread->tid == process->pid, "processType", "default",
			 "processStartupTime", 0, "processShutdownTime", "registerTime", 0, "unregisterTime",
			 "pausedRanges", "showMarkersInTimeline", writer->event->is_wall);
}

static void append_thread(GString *out, const struct writer *writer, const struct track *track)
{
	g_autoptr(json_t) facts = describe_thread(writer, track);

	g_string_append_c(out, '{');
	text_append_json(out, facts, JSON_COMPACT | JSON_EMBED);
	append_samples(g_string_append_c(out, ','), writer, track->samples);
	markers_append(g_string_append_c(out, ','), &writer->markers,
		       (const struct profile_sample *)track->samples->data, track->samples->len);
	g_string_append_c(out, '}');
}

static void set_ms(json_t *object, const char *key, uint64_t ns)
{
	json_object_set_new(object, key, json_real((double)(ns - ns % 1000) / NS_PER_MS));
}

/* The format must state an interval. Where there is no clock, it is only the width that a sample is drawn
 * with. */
static json_t *describe_profile(const struct writer *writer, const struct export_request *request)
{
	const struct event_tally *event = writer->event;
	g_autofree char *heading = heading_line(writer->profile, event);
	const char *warning = input_warning(&request->result->input);
	g_autofree char *summary = g_strconcat(heading, warning ? ". " : NULL, warning, NULL);
	json_t *meta = json_pack(
		"{si si so ss sf sI si si sb sb sb so so s{ss ss ss} s[{ss s[{ss ss ss}]}]}", "preprocessedProfileVersion",
		PROCESSED_VERSION, "version", GECKO_VERSION, "product",
		escaped_string(request->title ?: request->inputs ?: "sysprof"), "importedFrom", "sysprof", "interval",
		event->is_clock && event->least_period ? (double)event->least_period / NS_PER_MS : 1.0, "startTime",
		(json_int_t)(writer->tracks->origin_ns / NS_PER_MS), "processType", 0, "stackwalk", 1, "symbolicated", true,
		"symbolicationNotSupported", true, "sourceCodeIsNotOnSearchfox", true, "categories", firefox_categories(),
		"markerSchema", markers_schemas(), "sampleUnits", "time", "ms", "eventDelay", "ms", "threadCPUDelta", "ns",
		"extra", "label", "sysprof", "entries", "label", "Samples", "format", "string", "value", summary);

	if (writer->tracks->has_times) {
		set_ms(meta, "profilingStartTime", writer->tracks->span.since);
		set_ms(meta, "profilingEndTime", writer->tracks->span.until);
	}
	return meta;
}

static bool has_several_hosts(const struct profile *profile)
{
	for (profile_id run = 2; run < profile_run_end(profile); run++) {
		if (profile_run(profile, run)->host != profile_run(profile, 1)->host)
			return true;
	}
	return false;
}

static void explain(GPtrArray *notes, const struct writer *writer)
{
	if (!writer->tracks->has_times && writer->tracks->each->len)
		lines_add(notes, "The samples have no times on one clock, so all are at time 0. Use the "
				 "profiler's call "
				 "tree and flame graph, and not its timeline.");
	if (writer->tracks->ticks_a_piece > 1)
		lines_add(notes,
			  "There are so many ticks of waits that up to %" PRIu64 " in a row are one sample.",
			  writer->tracks->ticks_a_piece);
	if (!writer->weighing.is_ticks && g_str_equal(writer->weighing.type, "samples"))
		lines_add(notes, "What the profiler calls samples is the estimated count of %s.",
			  writer->event->name);
}

static void write_firefox(GString *out, const struct export_request *request)
{
	const struct query_result *result = request->result;
	struct event_tally event = *result->events->each;
	g_auto(Tracks) tracks = tracks_create(result);
	g_autoptr(SharedTables) tables = shared_tables_create(result->profile, request->naming);
	g_autoptr(WaitIndex) waits =
		event.is_wall && tracks.has_times
			? wait_index_create(result->profile, result->tally, request->naming)
			: NULL;
	struct writer writer = { result->profile,
				 &event,
				 &tracks,
				 tables,
				 { tables, waits },
				 weighing_of(&event),
				 .has_cpu_time = event.is_clock && tracks.has_times,
				 .has_several_hosts = has_several_hosts(result->profile) };
	g_autoptr(json_t) meta = describe_profile(&writer, request);
	g_autoptr(GString) text = g_string_new("{\"meta\":");

	text_append_json(text, meta, JSON_COMPACT);
	g_string_append(text, ",\"libs\":[],\"threads\":[");
	for (unsigned int i = 0; i < tracks.each->len; i++)
		append_thread(g_string_append(text, i ? "," : ""), &writer,
			      &g_array_index(tracks.each, struct track, i));
	shared_tables_append(g_string_append(text, "],"), tables);
	g_string_append(text, "}\n");
	gzip_append(out, text->str, text->len);
	explain(request->notes, &writer);
}

const struct exporter firefox_exporter = {
	.name = "firefox",
	.extensions = { ".json.gz" },
	.help = "for the Firefox Profiler, with times, threads and states",
	.options = EXPORT_TAKES_TITLE,
	.is_binary = true,
	.wants_samples = true,
	.write = write_firefox,
};
