#include "read/export/firefox/tracks.h"

#include "base/id_map.h"
#include "profile/sample_time.h"

/* Past this many ticks of waits, each piece of one has several. */
#define MOST_PIECES 2000000

/* A pool of processes or of threads has no id, and is known by its name. */
struct track_key {
	profile_id run;
	uint32_t serial;
	uint32_t tid;
	profile_id name;
};

#define KEY_SHAPE ((struct table_shape){ sizeof(struct track_key), sizeof(struct track_key) })

struct sorter {
	const struct profile *profile;
	struct tracks *tracks;
	struct table keys;          /* they number the tracks, from 1 */
	struct id_map *pid_repeats; /* by run and serial, plus one */
	struct id_map *pid_uses;
	struct id_map *tid_uses;
};

static struct track *track_of(struct sorter *sorter, profile_id id)
{
	const struct profile_thread *thread = profile_thread(sorter->profile, id);
	const struct profile_process *process = profile_process(sorter->profile, thread->process);
	struct track_key key = { process->run, process->serial, thread->tid, thread->tid ? 0 : thread->name };
	uint32_t index = table_intern(&sorter->keys, KEY_SHAPE, &key) - 1;
	GArray *each = sorter->tracks->each;

	if (index == each->len) {
		struct id_entry *repeat =
			id_map_add(sorter->pid_repeats, (uint64_t)key.run << 32 | key.serial);

		repeat->value = repeat->value ?: ++id_map_add(sorter->pid_uses, process->pid)->value;

		struct track track = { id, repeat->value - 1,
				       id_map_add(sorter->tid_uses, thread->tid)->value++,
				       g_array_new(FALSE, FALSE, sizeof(struct profile_sample)) };

		g_array_append_val(each, track);
	}
	return &g_array_index(each, struct track, index);
}

static void add_sample(struct sorter *sorter, const struct profile_sample *sample)
{
	g_array_append_vals(track_of(sorter, sample->thread)->samples, sample, 1);
}

static void add_in_pieces(struct sorter *sorter, const struct profile_sample *sample)
{
	const struct tracks *tracks = sorter->tracks;
	bool is_spread = sample_is_spread(sorter->profile, sample);

	for (uint64_t first = 0, end; first < sample->ticks; first = end) {
		end = is_spread ? MIN(first + tracks->ticks_a_piece, sample->ticks) : sample->ticks;

		struct profile_sample piece = is_spread ? sample_piece(sample, first, end) : *sample;

		piece.time_ns -= MIN(piece.time_ns, tracks->origin_ns);
		piece.time_ns = MAX(piece.time_ns, tracks->span.since);
		add_sample(sorter, &piece);
	}
}

static void add_timed(struct sorter *sorter, const GArray *samples)
{
	const struct profile_sample *all = (const struct profile_sample *)samples->data;
	uint64_t spread_ticks = 0;

	for (unsigned int i = 0; i < samples->len; i++)
		spread_ticks += sample_is_spread(sorter->profile, &all[i]) ? all[i].ticks : 0;
	sorter->tracks->ticks_a_piece = spread_ticks / MOST_PIECES + 1;
	for (unsigned int i = 0; i < samples->len; i++)
		add_in_pieces(sorter, &all[i]);
}

static void add_timeless(struct sorter *sorter, const struct tally *tally)
{
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		add_sample(sorter, &(struct profile_sample){ .ticks = entry->cost.ticks,
							     .weight = entry->cost.weight,
							     .event = entry->event,
							     .thread = entry->thread,
							     .stack = entry->stack,
							     .stop = entry->stop,
							     .state = entry->state });
}

/* Returns false if the samples cannot lie on one axis, as when only some of their runs have dates. */
static bool find_span(const struct query_result *result, struct span *span)
{
	const struct profile *profile = result->profile;
	bool has_dates = event_has(result->events->each, RUN_DATE);

	if (!result->samples || !result->samples->len || !event_has(result->events->each, RUN_TIMES))
		return false;
	*span = (struct span){ UINT64_MAX, 0 };
	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		profile_id run = profile_event(profile, id)->run;
		const struct run_cover *cover = &result->input.covers[run];

		if (result->events->by_id[id] != result->events->each->tally || !cover->chosen)
			continue;
		if (run_has(profile, run, RUN_DATE) != has_dates)
			return false;
		*span = (struct span){ MIN(span->since, cover->start_ns),
				       MAX(span->until, cover->start_ns + cover->duration_ns) };
	}
	return span->since <= span->until;
}

static int compare_times(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void finish_track(struct tracks *tracks, struct track *track)
{
	g_array_sort(track->samples, compare_times);

	const struct profile_sample *last =
		&g_array_index(track->samples, struct profile_sample, track->samples->len - 1);

	track->thread = last->thread;
	/* A last tick can fall just after its run's end. Times are written in whole microseconds. */
	tracks->span.until = MAX(tracks->span.until, MIN(last->time_ns, INT64_MAX) + 1000);
}

struct tracks tracks_create(const struct query_result *result)
{
	struct tracks tracks = { .each = g_array_new(FALSE, FALSE, sizeof(struct track)) };
	g_autoptr(IdMap) pid_repeats = id_map_create(), pid_uses = id_map_create(),
			 tid_uses = id_map_create();
	struct sorter sorter = { result->profile, &tracks, .pid_repeats = pid_repeats, pid_uses, tid_uses };
	struct span span;

	table_init(&sorter.keys, KEY_SHAPE);
	tracks.has_times = find_span(result, &span);
	if (tracks.has_times) {
		tracks.origin_ns =
			event_has(result->events->each, RUN_DATE) ? span.since / NS_PER_MS * NS_PER_MS : 0;
		tracks.span = (struct span){ span.since - tracks.origin_ns, span.until - tracks.origin_ns };
		add_timed(&sorter, result->samples);
	} else {
		add_timeless(&sorter, result->tally);
	}
	table_deinit(&sorter.keys);
	for (unsigned int i = 0; i < tracks.each->len; i++)
		finish_track(&tracks, &g_array_index(tracks.each, struct track, i));
	return tracks;
}

void tracks_clear(struct tracks *tracks)
{
	for (unsigned int i = 0; i < tracks->each->len; i++)
		g_array_unref(g_array_index(tracks->each, struct track, i).samples);
	g_array_unref(tracks->each);
}
