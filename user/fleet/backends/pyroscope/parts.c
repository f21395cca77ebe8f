#include "fleet/backends/pyroscope/parts.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/backends/clickhouse/rows.h"
#include "fleet/backends/pyroscope/series.h"
#include "read/export/pprof.h"
#include "read/query/events.h"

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
	g_autofree char *period_type = text_identifier(event.is_clock ? "cpu" : event.name);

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
