#include "cli/terminal/snapshot.h"

#include "io/new_file.h"
#include "profile/format/writer.h"
#include "profile/row_copier.h"

struct snapshot *snapshot_create(const struct profile *profile, const GArray *samples)
{
	struct snapshot *snapshot = g_new(struct snapshot, 1);

	snapshot->samples = g_array_copy((GArray *)samples);
	snapshot->profile =
		profile_extract(profile, (struct profile_sample *)snapshot->samples->data, samples->len);
	return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
	profile_destroy(snapshot->profile);
	g_array_unref(snapshot->samples);
	g_free(snapshot);
}

struct events *snapshot_tally(const struct snapshot *snapshot, const struct filter_options *filters,
			      profile_id only)
{
	return snapshot_tally_named(snapshot, filters, only, (struct naming){ 0 });
}

struct events *snapshot_tally_named(const struct snapshot *snapshot, const struct filter_options *filters,
				    profile_id only, struct naming naming)
{
	const struct profile *profile = snapshot->profile;
	const char *wanted = only ? profile_string(profile, profile_event(profile, only)->name) : NULL;
	struct events *events = events_create(profile, wanted, NULL);
	g_autoptr(Filter) filter = filter_create(profile, filters, naming);

	for (size_t i = 0; i < snapshot->samples->len; i++) {
		const struct profile_sample *sample =
			&g_array_index(snapshot->samples, struct profile_sample, i);

		if (events->by_id[sample->event])
			filter_tally(filter, sample, events->by_id[sample->event]);
	}
	return events;
}

static bool write_recording(const struct snapshot *snapshot, int fd, GError **error)
{
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, snapshot->profile, error);

	for (size_t i = 0; writer && i < snapshot->samples->len; i++) {
		if (!recording_writer_add(writer, &g_array_index(snapshot->samples, struct profile_sample, i),
					  error))
			return false;
	}
	return writer && recording_writer_finish(writer, error);
}

bool snapshot_save(const struct snapshot *snapshot, const char *path, GError **error)
{
	struct owner owner = owner_find();
	g_autoptr(Destination) destination = destination_create(path, &owner, error);
	g_autoptr(Snapshot) copy = snapshot_create(snapshot->profile, snapshot->samples);

	profile_add_run_note(copy->profile, 1,
			     "Saved from top, which drops an eighth of the ticks at each refresh. The "
			     "duration is what the rest are worth.");
	return destination && write_recording(copy, destination->fd, error) &&
	       destination_put_in_place(destination, error);
}
