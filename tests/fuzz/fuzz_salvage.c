/*
 * The records of an open window's chunks, one of which is then damaged. Whatever they hold, the file ends up
 * with sound chunks only; and if it could be read before the damage, it can be read afterwards.
 */
#include "base/fd.h"
#include "fleet/agent/salvage.h"
#include "fuzz/support/fuzz.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "read/import/importer.h"

static bool add_ticks(void *sum, const struct profile_sample *sample, GError **error G_GNUC_UNUSED)
{
	*(uint64_t *)sum += sample->ticks;
	return true;
}

static bool count_ticks(int fd, uint64_t *ticks)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(Recording) recording = recording_open(path, profile, NULL);

	return recording && recording_read_samples(recording, add_ticks, ticks, NULL);
}

bool fuzz_one(struct cursor input)
{
	unsigned int victim = cursor_uint(&input, 1);
	auto_fd fd = memory_file(cursor_over("", 0));
	struct chunk_output output = { .fd = fd };
	struct salvage_report report, second_report;
	uint64_t before = 0, after = 0;
	off_t damage = 0;
	uint8_t byte;

	g_assert(chunk_write_file_header(&output, FORMAT_MAJOR, FORMAT_MINOR, NULL));
	for (unsigned int i = 0; cursor_left(&input); i++) {
		struct cursor records = part_take(&input);
		size_t size = cursor_left(&records);

		if (size)
			g_assert(chunk_write(&output, cursor_bytes(&records, size), size, NULL));
		if (i == victim)
			damage = (off_t)output.bytes - 1;
	}

	bool was_readable = count_ticks(fd, &before);

	g_assert(pread(fd, &byte, 1, damage) == 1);
	byte ^= 1;
	g_assert(pwrite(fd, &byte, 1, damage) == 1);
	g_assert(salvage_window(fd, &report) && salvage_window(fd, &second_report));
	g_assert_cmpuint(second_report.damaged_bytes, ==, 0);
	if (!was_readable)
		return false;
	g_assert(count_ticks(fd, &after));
	g_assert_cmpuint(after, <=, before);
	return report.kept_ticks;
}

static void seed_chunks(GByteArray *seed, int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(FILE) file = fopen(path, "rbe");
	struct chunk_input input = { .file = file };

	g_assert(file && chunk_read_file_header(&input, NULL));
	for (struct chunk *chunk; chunk_read(&input, &chunk, NULL) && chunk; g_free(chunk)) {
		g_autofree uint8_t *records = chunk_unpack(chunk, NULL);

		seed_part(seed, records, chunk->size);
	}
}

void fuzz_seeds(GPtrArray *seeds)
{
	auto_fd fd = memory_file(cursor_over("", 0));
	g_autoptr(Profile) profile = profile_create();
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, profile, NULL);
	profile_id run = profile_add_run(profile, &(struct profile_run){ .cpus = 1 });
	struct profile_sample sample = { .ticks = 1,
					 .event = profile_add_event(
						 profile, &(struct profile_event){ .run = run, .hz = 19 }) };
	GByteArray *seed = seed_new(seeds);

	for (uint32_t chunk = 1; chunk <= 4; chunk++) {
		g_assert(recording_writer_add(writer, &sample, NULL));
		sample.thread = profile_add_thread(profile, &(struct profile_thread){ .tid = chunk });
		sample.stack = profile_add_stack(profile, &(struct profile_stack){ .caller = sample.stack });
		profile_update_run(profile, run, chunk, (uint64_t[COUNTER_COUNT]){ 0 });
		g_assert(recording_writer_add(writer, &sample, NULL) && recording_writer_flush(writer, NULL));
	}
	seed_uint(seed, 1, 1);
	seed_chunks(seed, fd);
}
