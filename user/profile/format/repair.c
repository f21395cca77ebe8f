#include "profile/format/repair.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "profile/format/chunk.h"
#include "profile/format/format.h"
#include "profile/format/reader.h"

/* A power cut may leave garbage, where a kill leaves only half a chunk. */
static bool find_sound_end(const char *path, struct chunk_output *end)
{
	g_autoptr(FILE) file = fopen(path, "rbe");
	struct chunk_input input = { .file = file };
	struct chunk *chunk = NULL;

	for (bool sound = file && chunk_read_file_header(&input, NULL); sound;
	     sound = chunk_read(&input, &chunk, NULL) && chunk) {
		end->chain = input.chain;
		end->bytes = input.bytes;
		g_clear_pointer(&chunk, g_free);
	}
	return file && !ferror(file);
}

bool recording_repair(int fd, struct profile *profile, GError **error)
{
	static const char end_record[] = { RECORD_END, 0 };
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct chunk_output end = { .fd = fd };

	if (!find_sound_end(path, &end) || ftruncate(fd, (off_t)end.bytes) || lseek(fd, 0, SEEK_END) < 0)
		return fail(error, "%s", g_strerror(errno));
	if (!end.bytes)
		return true;

	g_autoptr(FILE) file = fopen(path, "rbe");

	if (!file)
		return fail(error, "%s", g_strerror(errno));

	g_autoptr(Recording) recording = recording_read(&file, path, profile, false, error);

	if (!recording) {
		g_prefix_error(error, "%s ", path);
		return false;
	}
	return recording_facts(recording)->complete ||
	       chunk_write(&end, end_record, sizeof(end_record), NULL) ||
	       fail(error, "%s", g_strerror(errno));
}
