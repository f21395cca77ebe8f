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

struct open_window {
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

static void check(struct open_window *window, bool written)
{
	if (!written && !window->failure)
		window->failure = errno ?: EIO;
}

static void note_save(struct open_window *window)
{
	uint64_t saved_bytes = open_window_file_saved_bytes(window->file);

	if (saved_bytes == open_window_bytes(window))
		window->saved_ticks = window->flushed_ticks;
	else if (!saved_bytes)
		window->saved_ticks = 0;
}

static void save(struct open_window *window)
{
	if (window->failure)
		return;
	open_window_file_save(window->file, window->memory, open_window_bytes(window), NULL);
	note_save(window);
}

struct open_window *open_window_create(const struct folder *folder, struct spool *spool,
				       const struct profile *live, profile_id run, struct profile_run row)
{
	struct open_window *window = g_new0(struct open_window, 1);

	window->live = live;
	window->first_new_note = profile_note_end(live);
	window->profile = profile_create();
	window->copier = row_copier_create(live, window->profile, LOCATIONS_AMENDABLE);
	for (const struct column *column = record_schemas[RECORD_RUNS].columns; column->size; column++) {
		profile_id *string = G_STRUCT_MEMBER_P(&row, column->offset);

		if (column->table)
			*string = row_copier_copy(window->copier, RECORD_STRINGS, *string);
	}
	row_copier_pair(window->copier, RECORD_RUNS, run, profile_add_run(window->profile, &row));
	row_copier_copy_table(window->copier, RECORD_EVENTS);

	window->file = open_window_file_create(folder, spool, row.start_ns);
	window->memory = memfd_create("sysprof-window", MFD_CLOEXEC);
	if (window->memory >= 0)
		window->writer = recording_writer_create(window->memory, window->profile, NULL);
	check(window, window->writer);
	/* Even an empty file tells the next agent that a window was cut off. */
	save(window);
	return window;
}

void open_window_destroy(struct open_window *window)
{
	recording_writer_destroy(window->writer);
	close_fd(&window->memory);
	open_window_file_destroy(window->file);
	row_copier_destroy(window->copier);
	profile_destroy(window->profile);
	g_free(window);
}

void open_window_add(struct open_window *window, struct profile_sample sample)
{
	window->counts.ticks += sample.ticks;
	window->counts.whole_stacks += sample.stop == STOP_ROOT ? sample.ticks : 0;
	if (window->failure)
		return;
	row_copier_copy_sample(window->copier, &sample);
	check(window, recording_writer_add(window->writer, &sample, NULL));
}

static void copy_notes(struct open_window *window)
{
	size_t general = 0;

	for (profile_id id = 1; id < profile_note_end(window->live); id++) {
		const struct profile_note *note = profile_note(window->live, id);
		bool applies =
			note->process   ? row_copier_find(window->copier, RECORD_PROCESSES, note->process)
			: note->library ? row_copier_find(window->copier, RECORD_LIBRARIES, note->library)
					: general++ < LASTING_NOTES || id >= window->first_new_note;

		if (applies)
			row_copier_copy(window->copier, RECORD_NOTES, id);
	}
}

void open_window_flush(struct open_window *window, uint64_t duration_ns,
		       const uint64_t counters[COUNTER_COUNT])
{
	if (window->failure)
		return;
	row_copier_amend(window->copier);
	copy_notes(window);
	profile_update_run(window->profile, RUN, duration_ns, counters);
	check(window, recording_writer_flush(window->writer, NULL));
	window->flushed_ticks = window->counts.ticks;
	save(window);
}

bool open_window_close(struct open_window *window, uint64_t ended_at, GError **error)
{
	check(window, !window->failure && recording_writer_finish(window->writer, NULL));
	if (window->failure)
		return fail(error, "cannot write a window in memory: %s", g_strerror(window->failure));

	bool closed = open_window_file_close(window->file, window->memory, open_window_bytes(window),
					     window->profile, ended_at, error);

	note_save(window);
	return closed;
}

uint64_t open_window_bytes(const struct open_window *window)
{
	return window->writer ? recording_writer_bytes(window->writer) : 0;
}

struct open_window_counts open_window_counts(const struct open_window *window)
{
	struct open_window_counts counts = window->counts;

	counts.unsaved_ticks = counts.ticks - window->saved_ticks;
	return counts;
}
