#include "symbols/section.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/fd.h"

/* One limit covers all files, since a small file can unpack to any size, and have many hard links. */
#define MAX_UNPACKED (256 << 20)
#define USUAL_STRING 256
#define MAX_STRING 65536

/* Limits on MiniDebugInfo. */
#define MAX_PACKED (32 << 20)
#define MAX_DECODER_MEMORY (128 << 20)
/* No real symbol table packs this well. The limit is needed because what is unpacked stays in memory. */
#define MAX_RATIO 64
#define ALWAYS_UNPACKED (4 << 20)
#define BLOCK (1 << 16)

struct budget unpacked_budget = { .limit = MAX_UNPACKED };

void section_init(struct section *section, const struct binary *binary, const struct binary_section *header)
{
	*section = (struct section){ 0 };
	if (!header || header->offset > binary->file_size ||
	    header->size > binary->file_size - header->offset)
		return;
	if (header->flags & SHF_COMPRESSED) {
		g_autoptr(GBytes) bytes =
			binary_load_section(binary, header, budget_room(&unpacked_budget, binary));

		section->is_skipped = !bytes || !budget_claim(&unpacked_budget, binary,
							      g_bytes_get_size(bytes), &section->claim);
		section->inflated = section->is_skipped ? NULL : g_steal_pointer(&bytes);
		section->size = section->claim.bytes;
	} else {
		section->offset = header->offset;
		section->size = header->size;
	}
}

void section_deinit(struct section *section)
{
	claim_release(&section->claim);
	g_clear_pointer(&section->inflated, g_bytes_unref);
}

struct cursor section_read(const struct section *section, const struct binary *binary, uint64_t offset,
			   void *buffer, size_t size)
{
	if (offset >= section->size)
		return cursor_over(buffer, 0);
	size = MIN(size, section->size - offset);
	if (section->inflated) {
		memcpy(buffer, (const uint8_t *)g_bytes_get_data(section->inflated, NULL) + offset, size);
		return cursor_over(buffer, size);
	}
	return cursor_over(buffer, binary_read_at(binary, section->offset + offset, buffer, size));
}

char *section_string(const struct section *section, const struct binary *binary, uint64_t offset)
{
	for (size_t size = USUAL_STRING; size <= MAX_STRING; size *= 16) {
		g_autofree char *buffer = g_malloc(size);
		struct cursor bytes = section_read(section, binary, offset, buffer, size);
		const char *text = cursor_string(&bytes);

		if (!bytes.failed)
			return *text ? g_strdup(text) : NULL;
	}
	return NULL;
}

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
