#include "profile/format/chunk.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"

#define COMPRESSION_LEVEL 6

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

struct file_header {
	char magic[RECORDING_MAGIC_SIZE];
	uint16_t major;
	uint16_t minor;
	uint32_t checksum;
};

struct chunk_header {
	uint32_t stored_size;
	uint32_t size;
	uint32_t stored_checksum;
	uint32_t checksum;
};

G_STATIC_ASSERT(sizeof(struct file_header) == HEADER_SIZE && sizeof(struct chunk_header) == HEADER_SIZE);

/* Each header's checksum continues the one before, which fixes the chunks' order. */
static uint32_t header_checksum(uint32_t chain, const void *header)
{
	return crc32(chain, header, HEADER_SIZE - sizeof(uint32_t));
}

static bool write_all(struct chunk_output *output, const void *bytes, size_t size, GError **error)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(output->fd, (const char *)bytes + done, size - done));

		if (written < 0)
			return fail(error,
				    "cannot write the recording: %s. Free some space, or choose another "
				    "place with -o",
				    g_strerror(errno));
		done += written;
		output->bytes += written;
	}
	return true;
}

bool chunk_write_file_header(struct chunk_output *output, uint16_t major, uint16_t minor, GError **error)
{
	struct file_header header = { RECORDING_MAGIC, major, minor, 0 };

	output->chain = header.checksum = header_checksum(0, &header);
	return write_all(output, &header, sizeof(header), error);
}

/* Pads a chunk that compressed too well with a frame that zstd skips. Returns its new size. */
static size_t pad(uint8_t *stored, size_t size, size_t least)
{
	if (size >= least)
		return size;

	uint32_t frame[] = { ZSTD_MAGIC_SKIPPABLE_START, least - size };

	memset(stored + size, 0, sizeof(frame) + least - size);
	memcpy(stored + size, frame, sizeof(frame));
	return sizeof(frame) + least;
}

bool chunk_write(struct chunk_output *output, const void *records, size_t size, GError **error)
{
	size_t room = ZSTD_compressBound(size);
	g_autofree uint8_t *bytes = g_malloc(HEADER_SIZE + room);
	uint8_t *stored = bytes + HEADER_SIZE;
	size_t stored_size = ZSTD_compress(stored, room, records, size, COMPRESSION_LEVEL);

	if (ZSTD_isError(stored_size))
		return fail(error, "cannot compress the recording: %s", ZSTD_getErrorName(stored_size));
	stored_size = pad(stored, stored_size, size / MAX_CHUNK_EXPANSION + 1);

	struct chunk_header header = { stored_size, size, crc32(0, stored, stored_size), 0 };

	output->chain = header.checksum = header_checksum(output->chain, &header);
	memcpy(bytes, &header, HEADER_SIZE);
	return write_all(output, bytes, HEADER_SIZE + stored_size, error);
}

/* Sets @got to less than @size only at the end of the file. */
static bool read_up_to(struct chunk_input *input, void *bytes, size_t size, size_t *got, GError **error)
{
	*got = fread(bytes, 1, size, input->file);
	input->bytes += *got;
	return !ferror(input->file) || fail(error, "cannot be read: %s", g_strerror(errno));
}

const char *foreign_file_verdict(const char *start)
{
	static const struct {
		const char *magic;
		const char *verdict;
	} known[] = {
		{ "\x5e\x97\xca\xfd",
		  "is a capture of GNOME's Sysprof, which is another program. Open it with that" },
		{ "\x1f\x8b", "is compressed with gzip. Unpack it with gunzip" },
		{ "\x28\xb5\x2f\xfd", "is compressed with zstd. Unpack it with unzstd" },
		{ "\xef\xbf\xbdSYSPR",
		  "is a recording that was damaged by being saved as text. Copy it again as binary" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (g_str_has_prefix(start, known[i].magic))
			return known[i].verdict;
	}
	return NULL;
}

bool chunk_read_file_header(struct chunk_input *input, GError **error)
{
	struct file_header header = { 0 };
	size_t got;

	if (!read_up_to(input, &header, sizeof(header), &got, error))
		return false;
	if (!got)
		return fail(error, "is empty, so it is not a sysprof recording. Copy or record it again");
	if (memcmp(header.magic, RECORDING_MAGIC, MIN(got, RECORDING_MAGIC_SIZE)) != 0)
		return fail(error, "is not a sysprof recording. Make one with `sysprof record`");
	if (got < sizeof(header))
		return fail(error, "is cut off inside its header. Copy or record it again");
	if (header.checksum != header_checksum(0, &header) || header.major == 0)
		return fail(error, "is damaged in its header. Copy or record it again");
	if (header.major > FORMAT_MAJOR)
		return fail(
			error,
			"is in format version %u, and this sysprof reads up to version %u. Upgrade sysprof",
			header.major, FORMAT_MAJOR);
	input->chain = header.checksum;
	input->major = header.major;
	input->minor = header.minor;
	return true;
}

bool chunk_fail(uint64_t offset, const char *cause, GError **error)
{
	return fail(error,
		    "is damaged at byte %" PRIu64
		    ": %s. Copy it again, or keep what comes before with `head -c %" PRIu64 "`",
		    offset, cause, offset);
}

bool chunk_read(struct chunk_input *input, struct chunk **chunk, GError **error)
{
	uint64_t offset = input->bytes;
	struct chunk_header header;
	size_t got;

	*chunk = NULL;
	if (!read_up_to(input, &header, sizeof(header), &got, error))
		return false;
	if (got < sizeof(header))
		return true;
	if (header.checksum != header_checksum(input->chain, &header))
		return chunk_fail(offset, "a chunk's header is corrupt, or a chunk is missing or repeated",
				  error);
	if (header.size > MAX_CHUNK_SIZE || header.stored_size > MAX_CHUNK_SIZE)
		return chunk_fail(offset, "a chunk is over the limit of 16 MiB", error);
	if (!header.size || header.size > header.stored_size * MAX_CHUNK_EXPANSION)
		return chunk_fail(offset, "a chunk is empty, or expands past the limit of 64 times its size",
				  error);

	g_autofree struct chunk *fresh = g_malloc(sizeof(*fresh) + header.stored_size);

	*fresh = (struct chunk){ .offset = offset, .stored_size = header.stored_size, .size = header.size };
	if (!read_up_to(input, fresh->stored, header.stored_size, &got, error))
		return false;
	if (got < header.stored_size)
		return true;
	if (header.stored_checksum != crc32(0, fresh->stored, header.stored_size))
		return chunk_fail(offset, "a chunk's checksum is wrong", error);
	input->chain = header.checksum;
	*chunk = g_steal_pointer(&fresh);
	return true;
}

uint8_t *chunk_unpack(const struct chunk *chunk, GError **error)
{
	g_autofree uint8_t *records = g_malloc(chunk->size);
	size_t size = ZSTD_decompress(records, chunk->size, chunk->stored, chunk->stored_size);

	/* Lack of memory ends the process, as in g_malloc(). If it passed for damage, the agent would never
	 * deliver the file. */
	if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
		g_error("out of memory");
	if (size != chunk->size) {
		chunk_fail(chunk->offset, "a chunk does not unpack to its stated size", error);
		return NULL;
	}
	return g_steal_pointer(&records);
}
