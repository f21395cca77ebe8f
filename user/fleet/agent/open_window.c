#include "fleet/agent/open_window.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/fd.h"
#include "fleet/agent/open_window_file.h"
#include "profile/format/writer.h"
#include "profile/row_copier.h"

#define RUN 1
/* The first notes of a run say what is wrong with the machine, which holds for every window. */
#define LASTING_NOTES 4

struct draft {
	const struct profile *live;
	profile_id first_new_note; /* in the live profile */
	struct profile *profile;
	struct row_copier *copier;
	struct open_window_file *file;
	int memory;
	struct recording_writer *writer;
	int failure; /* the errno of the first failure to write to memory */
	/* The ticks in the folder's file, and in the chunks that the memory has. */
	uint64_t saved_ticks, flushed_ticks;
	struct open_window_counts counts;
};

static void check(struct draft *draft, bool written)
{
	if (!written && !draft->failure)
		draft->failure = errno ?: EIO;
}

static void note_save(struct draft *draft)
{
	uint64_t saved_bytes = open_window_file_saved_bytes(draft->file);

	if (saved_bytes == draft_bytes(draft))
		draft->saved_ticks = draft->flushed_ticks;
	else if (!saved_bytes)
		draft->saved_ticks = 0;
}

static void save(struct draft *draft)
{
	if (draft->failure)
		return;
	open_window_file_save(draft->file, draft->memory, draft_bytes(draft), NULL);
	note_save(draft);
}

struct draft *open_window_create(const struct folder *folder, struct spool *spool, const struct profile *live,
				 profile_id run, struct profile_run row)
{
	struct draft *draft = g_new0(struct draft, 1);

	draft->live = live;
	draft->first_new_note = profile_note_end(live);
	draft->profile = profile_create();
	draft->copier = row_copier_create(live, draft->profile, LOCATIONS_AMENDABLE);
	for (const struct column *column = record_schemas[RECORD_RUNS].columns; column->size; column++) {
		profile_id *string = G_STRUCT_MEMBER_P(&row, column->offset);

		if (column->table)
			*string = row_copier_copy(draft->copier, RECORD_STRINGS, *string);
	}
	row_copier_pair(draft->copier, RECORD_RUNS, run, profile_add_run(draft->profile, &row));
	row_copier_copy_table(draft->copier, RECORD_EVENTS);

	draft->file = open_window_file_create(folder, spool, row.start_ns);
	draft->memory = memfd_create("sysprof-window", MFD_CLOEXEC);
	if (draft->memory >= 0)
		draft->writer = recording_writer_create(draft->memory, draft->profile, NULL);
	check(draft, draft->writer);
	/* Even an empty file tells the next agent that a window was cut off. */
	save(draft);
	return draft;
}

void open_window_destroy(struct draft *draft)
{
	recording_writer_destroy(draft->writer);
	close_fd(&draft->memory);
	open_window_file_destroy(draft->file);
	row_copier_destroy(draft->copier);
	profile_destroy(draft->profile);
	g_free(draft);
}

void open_window_add(struct draft *draft, struct profile_sample sample)
{
	draft->counts.ticks += sample.ticks;
	draft->counts.whole_stacks += sample.stop == STOP_ROOT ? sample.ticks : 0;
	if (draft->failure)
		return;
	row_copier_copy_sample(draft->copier, &sample);
	check(draft, recording_writer_add(draft->writer, &sample, NULL));
}

static void copy_notes(struct draft *draft)
{
	size_t general = 0;

	for (profile_id id = 1; id < profile_note_end(draft->live); id++) {
		const struct profile_note *note = profile_note(draft->live, id);
		bool applies = note->process ? row_copier_find(draft->copier, RECORD_PROCESSES, note->process)
			       : note->library
				       ? row_copier_find(draft->copier, RECORD_LIBRARIES, note->library)
				       : general++ < LASTING_NOTES || id >= draft->first_new_note;

		if (applies)
			row_copier_copy(draft->copier, RECORD_NOTES, id);
	}
}

void open_window_flush(struct draft *draft, uint64_t duration_ns, const uint64_t counters[COUNTER_COUNT])
{
	if (draft->failure)
		return;
	row_copier_amend(draft->copier);
	copy_notes(draft);
	profile_update_run(draft->profile, RUN, duration_ns, counters);
	check(draft, recording_writer_flush(draft->writer, NULL));
	draft->flushed_ticks = draft->counts.ticks;
	save(draft);
}

bool open_window_close(struct draft *draft, uint64_t ended_at, GError **error)
{
	check(draft, !draft->failure && recording_writer_finish(draft->writer, NULL));
	if (draft->failure)
		return fail(error, "cannot write a window in memory: %s", g_strerror(draft->failure));

	bool closed = open_window_file_close(draft->file, draft->memory, draft_bytes(draft), draft->profile,
					     ended_at, error);

	note_save(draft);
	return closed;
}

uint64_t draft_bytes(const struct draft *draft)
{
	return draft->writer ? recording_writer_bytes(draft->writer) : 0;
}

struct open_window_counts open_window_counts(const struct draft *draft)
{
	struct open_window_counts counts = draft->counts;

	counts.unsaved_ticks = counts.ticks - draft->saved_ticks;
	return counts;
}
