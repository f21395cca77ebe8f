#include "symbols/minidebug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "symbols/section.h"

#define MAX_PACKED (32 << 20)
#define MAX_DECODER_MEMORY (128 << 20)
/* Symbol tables pack far less well than this. What is unpacked stays in memory. */
#define MAX_RATIO 64
#define ALWAYS_UNPACKED (4 << 20)
#define BLOCK (1 << 16)

static bool unpack(GBytes *packed, int fd, size_t limit)
{
	__attribute__((cleanup(lzma_end))) lzma_stream stream = LZMA_STREAM_INIT;
	g_autofree uint8_t *block = g_malloc(BLOCK);
	lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);

	stream.next_in = g_bytes_get_data(packed, &stream.avail_in);
	while (result == LZMA_OK &&
	       stream.total_out < MIN(limit, ALWAYS_UNPACKED + MAX_RATIO * stream.total_in)) {
		stream.next_out = block;
		stream.avail_out = BLOCK;
		result = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, block, stream.next_out - block) != stream.next_out - block)
			return false;
	}
	return result == LZMA_STREAM_END;
}

struct binary *minidebug_open(const struct binary *binary, struct claim *claim)
{
	const struct binary_section *section = binary_section(binary, ".gnu_debugdata");
	g_autoptr(GBytes) packed = section ? binary_load_section(binary, section, MAX_PACKED) : NULL;
	auto_fd fd = packed ? memfd_create("minidebuginfo", MFD_CLOEXEC) : -1;

	if (fd < 0 || !unpack(packed, fd, budget_room(&unpacked_budget, binary)) ||
	    !budget_claim(&unpacked_budget, binary, lseek(fd, 0, SEEK_END), claim))
		return NULL;
	struct binary *unpacked = binary_create(NULL, g_steal_fd(&fd), -1, binary->path);

	unpacked->owner = binary->owner;
	return unpacked;
}
