#include "fleet/backends/pyroscope/parts.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/table.h"
#include "base/text.h"
#include "fleet/backends/backend.h"
#include "profile/labels.h"
#include "read/analysis/waits.h"
#include "read/export/pprof.h"
#include "read/query/events.h"
#include "read/query/symbol_index.h"

#define MAX_VALUE_BYTES 2048
/* Pyroscope's limit is twice this, which leaves room for prefixes. */
#define MAX_KEY_BYTES 512
#define SHORT_CONTAINER_ID 12

struct series {
	profile_id run;
	json_t *labels;      /* as the push API spells them: names and values, __name__ first */
	struct tally *tally; /* never empty. Its threads are all one */
};

struct series_slot {
	const char *service; /* interned */
	profile_id event;
	uint32_t state;
	struct series *series;
};

#define SLOT_SHAPE ((struct table_shape){ sizeof(struct series_slot), offsetof(struct series_slot, series) })

struct sorter {
	const struct profile *profile;
	GStringChunk *names;
	const char **services; /* by thread */
	struct table slots;
	GPtrArray *all;
};

static char *label_value(const char *text)
{
	return text_cut(text_escaped(text), MAX_VALUE_BYTES);
}

/*
 * A server allows few series, so names that differ only by a number share a service: a login's scope, or
 * kworker/3:1. A container comes before its unit, which is only its container runtime's.
 */
static char *service_of(const struct profile *profile, const struct profile_thread *thread)
{
	const struct profile_cgroup *cgroup = profile_cgroup(profile, thread->cgroup);
	const char *container = profile_string(profile, cgroup->container);
	const char *unit = profile_string(profile, cgroup->unit);
	const char *process = profile_string(profile, profile_process(profile, thread->process)->name);

	if (*container)
		return g_strndup(container, SHORT_CONTAINER_ID);
	if (g_str_has_suffix(unit, ".service"))
		return g_strdup(unit);
	return *process ? g_strndup(process, 1 + strcspn(process + 1, "/")) : g_strdup(UNKNOWN_NAME);
}

/* Two clocks of one run measure the same time, so only the first may be added to the CPU profile. */
static char *profile_name(const struct profile *profile, const struct series *series)
{
	struct event_tally event = event_of(profile, series->tally);
	bool is_cpu = event.is_clock && !event.is_wall;

	for (profile_id id = 1; is_cpu && id < tally_event(series->tally); id++) {
		const struct profile_event *earlier = profile_event(profile, id);

		is_cpu = earlier->run != series->run || earlier->kind != EVENT_CPU_CLOCK;
	}
	return is_cpu ? g_strdup("process_cpu") : text_identifier(event.name);
}

static bool has_label(const json_t *labels, const char *name)
{
	for (size_t i = 0; i < json_array_size(labels); i++) {
		if (g_str_equal(json_string_value(json_object_get(json_array_get(labels, i), "name")), name))
			return true;
	}
	return false;
}

static void add_label(json_t *labels, const char *name, const char *value)
{
	json_array_append_new(labels, json_pack("{ss ss}", "name", name, "value", value));
}

/* Names that start with two underscores steer the server. */
static void add_run_label(json_t *labels, char *label)
{
	g_autofree char *key = text_cut(text_identifier(strsep(&label, "=")), MAX_KEY_BYTES);
	g_autofree char *value = label_value(label);
	g_autoptr(GString) name = g_string_new(key);

	while (g_str_has_prefix(name->str, "__") || has_label(labels, name->str))
		g_string_prepend(name, "label_");
	add_label(labels, name->str, value);
}

/*
 * All agents start their windows at the same instants, and Pyroscope may keep only one of the profiles that
 * share a series and a time. This label keeps apart the series of machines that have the same name.
 */
static void add_agent_label(json_t *labels, uint64_t agent)
{
	g_autofree char *value = g_strdup_printf("%016" PRIx64, agent);

	if (agent)
		add_label(labels, "sysprof_agent", value);
}

static struct series *series_create(const struct profile *profile, const struct series_slot *slot)
{
	struct series *series = g_new(struct series, 1);

	*series = (struct series){ profile_event(profile, slot->event)->run, json_array(),
				   tally_create_for(slot->event) };

	g_autofree char *name = profile_name(profile, series);
	g_autofree char *host =
		label_value(name_or_unknown(profile, profile_run(profile, series->run)->host));
	g_auto(GStrv) given = run_labels(profile, series->run);

	add_label(series->labels, "__name__", name);
	add_label(series->labels, "service_name", slot->service);
	add_label(series->labels, "host", host);
	add_agent_label(series->labels, profile_run(profile, series->run)->agent);
	if (profile_event(profile, slot->event)->kind == EVENT_WALL_CLOCK)
		add_label(series->labels, "state", state_name(slot->state));
	for (char **label = given; *label; label++)
		add_run_label(series->labels, *label);
	return series;
}

static void series_destroy(void *pointer)
{
	struct series *series = pointer;

	json_decref(series->labels);
	tally_destroy(series->tally);
	g_free(series);
}

static bool sort_sample(void *context, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	struct sorter *sorter = context;
	const char **service = &sorter->services[sample->thread];

	if (!*service) {
		g_autofree char *name =
			service_of(sorter->profile, profile_thread(sorter->profile, sample->thread));
		g_autofree char *value = label_value(name);

		*service = g_string_chunk_insert_const(sorter->names, value);
	}

	struct series_slot key = { .service = *service,
				   .event = sample->event,
				   .state = MIN(sample->state, STATE_COUNT) };
	struct series_slot *slot = table_intern_row(&sorter->slots, SLOT_SHAPE, &key);

	if (!slot->series)
		g_ptr_array_add(sorter->all, slot->series = series_create(sorter->profile, slot));
	tally_add(slot->series->tally, &(struct profile_sample){ .ticks = sample->ticks,
								 .weight = sample->weight,
								 .event = sample->event,
								 .stack = sample->stack,
								 .stop = sample->stop });
	return true;
}

/* Returns an array of struct series, in an order that depends only on @recording. */
static GPtrArray *series_of_recording(const struct profile *profile, const struct recording *recording,
				      GError **error)
{
	g_autoptr(GStringChunk) names = g_string_chunk_new(1024);
	g_autofree const char **services = g_new0(const char *, profile_thread_end(profile));
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(series_destroy);
	struct sorter sorter = { .profile = profile, .names = names, .services = services, .all = all };

	table_init(&sorter.slots, SLOT_SHAPE);

	bool read = recording_read_samples(recording, sort_sample, &sorter, error);

	table_deinit(&sorter.slots);
	return read ? g_steal_pointer(&all) : NULL;
}

/* Pyroscope's defaults. It cuts a longer string, even within a character, and then refuses it. */
#define MAX_SAMPLES 16000
#define MAX_TEXT_BYTES 65535
/* Unpacked. A profile may have 4 MiB, but one over the rate limit's burst of 2 MiB never gets in. */
#define MAX_PART_BYTES 1000000
#define LEAST_TEXT_BYTES 15

/*
 * Of the profiles that share a series and a time, Pyroscope may keep only one. A query can name a range of no
 * less than a millisecond, with both its ends, so parts must be further apart than that to be told apart. The
 * extra nanosecond keeps later parts off the whole milliseconds at which other windows start.
 */
#define PART_SPACING_NS (2 * NS_PER_MS + 1)

struct splitter {
	const struct profile *profile;
	GHashTable *used_times; /* a text of labels and a millisecond for each part */
	const struct series *series;
	const char *labels; /* of that series, as JSON */
};

static void part_destroy(void *pointer)
{
	struct pyroscope_part *part = pointer;

	json_decref(part->labels);
	g_free(part->type);
	if (part->pprof)
		g_string_free(part->pprof, TRUE);
	g_free(part);
}

/* Two runs of a merged file can have the same labels and start, and so can two events of one run. */
static uint64_t take_free_time(const struct splitter *splitter, uint64_t time_ns)
{
	while (!g_hash_table_add(splitter->used_times,
				 g_strdup_printf("%s %" PRIu64, splitter->labels, time_ns / NS_PER_MS)))
		time_ns += PART_SPACING_NS;
	return time_ns;
}

/* Encodes as many stacks of @range as fit, and leaves their count in it. NULL if not even one does. */
static GString *encode_what_fits(const struct splitter *splitter, uint64_t time_ns, struct pprof_part *range)
{
	const struct profile_run *run = profile_run(splitter->profile, splitter->series->run);
	struct pprof_options options = { .start_ns = time_ns, .duration_ns = run->duration_ns };
	g_autoptr(GString) packed = g_string_new(NULL);

	for (range->most_text_bytes = MAX_TEXT_BYTES;;) {
		size_t bytes = strlen(splitter->labels) +
			       pprof_append_part(g_string_truncate(packed, 0), splitter->profile,
						 splitter->series->tally, options, *range);

		if (bytes <= MAX_PART_BYTES)
			return g_steal_pointer(&packed);
		if (range->count > 1)
			range->count = MAX(1, 0.9 * range->count * MAX_PART_BYTES / bytes);
		else if (range->most_text_bytes > LEAST_TEXT_BYTES)
			range->most_text_bytes /= 2;
		else
			return NULL;
	}
}

/* NAME:SAMPLE TYPE:ITS UNIT:PERIOD TYPE:ITS UNIT, with the types that pprof_append_part() writes. */
static char *profile_type(const struct profile *profile, const struct series *series)
{
	struct event_tally event = event_of(profile, series->tally);
	g_autofree char *period_type = text_identifier(event.is_clock && !event.is_wall ? "cpu" : event.name);

	return g_strdup_printf("%s:samples:count:%s:%s",
			       json_string_value(json_object_get(json_array_get(series->labels, 0), "value")),
			       period_type, event.is_time ? "nanoseconds" : "count");
}

static void split_series(const struct splitter *splitter, GPtrArray *parts)
{
	const struct series *series = splitter->series;
	struct pprof_part range = { .count = MAX_SAMPLES };
	uint64_t time_ns = profile_run(splitter->profile, series->run)->start_ns;
	size_t count;
	const struct tally_entry *entries = tally_entries(series->tally, &count);

	for (; range.first < count; range.first += range.count) {
		struct pyroscope_part *part = g_new0(struct pyroscope_part, 1);

		part->time_ns = time_ns = take_free_time(splitter, time_ns);

		g_autofree char *identity = g_strdup_printf("%s %" PRIu64, splitter->labels, time_ns);

		range.count = MIN(count - range.first, MIN(MAX_SAMPLES, 2 * range.count));
		part->key = content_id(identity, strlen(identity));
		part->labels = json_incref(series->labels);
		part->type = profile_type(splitter->profile, series);
		part->pprof = encode_what_fits(splitter, time_ns, &range);
		for (size_t i = 0; i < range.count; i++)
			part->ticks += entries[range.first + i].cost.ticks;
		g_ptr_array_add(parts, part);
	}
}

GPtrArray *pyroscope_parts_by_run(const struct profile *profile, const struct recording *recording,
				  GError **error)
{
	g_autoptr(GPtrArray) all = series_of_recording(profile, recording, error);

	if (!all)
		return NULL;

	g_autoptr(GHashTable) used_times = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	GPtrArray *by_run = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

	while (by_run->len < profile_run_end(profile))
		g_ptr_array_add(by_run, g_ptr_array_new_with_free_func(part_destroy));
	for (unsigned int i = 0; i < all->len; i++) {
		const struct series *series = all->pdata[i];
		g_autofree char *labels = json_dumps(series->labels, JSON_COMPACT);

		split_series(&(struct splitter){ profile, used_times, series, labels },
			     by_run->pdata[series->run]);
	}
	return by_run;
}
