#include "fuzz/support/made_process.h"

#include <errno.h>
#include <sys/uio.h>

#include "collect/runtime/common/runtime.h"
#include "collect/unwind/unwinder.h"

static const struct made_process *current;

static bool read_region(struct cursor contents, uint64_t offset, void *buffer, size_t size)
{
	if (offset >= MADE_BYTES || size > MADE_BYTES - offset)
		return false;
	memset(buffer, 0, size);
	if (offset < cursor_left(&contents))
		memcpy(buffer, contents.at + offset, MIN(size, cursor_left(&contents) - offset));
	return true;
}

/* The linker sends the product's calls here. Each has one buffer. */
__typeof__(process_vm_readv) __wrap_process_vm_readv;

ssize_t __wrap_process_vm_readv(G_GNUC_UNUSED pid_t pid, const struct iovec *buffer,
				G_GNUC_UNUSED size_t buffers, const struct iovec *ranges, size_t count,
				G_GNUC_UNUSED unsigned long flags)
{
	uint8_t *at = buffer->iov_base;

	errno = current->has_exited ? ESRCH : EFAULT;
	for (const struct iovec *range = ranges; range < ranges + count; at += range++->iov_len) {
		uint64_t address = (uintptr_t)range->iov_base;

		if (current->has_exited ||
		    !(read_region(current->generated, address - MADE_GENERATED, at, range->iov_len) ||
		      read_region(current->heap, address - MADE_HEAP, at, range->iov_len) ||
		      binary_read(current->file.binary, address, at, range->iov_len) == range->iov_len))
			return -1;
	}
	return at - (uint8_t *)buffer->iov_base;
}

static void add_mapping(struct made_process *made, struct mapping mapping, const char *path)
{
	mapping.path = g_ref_string_new(path);
	g_array_append_val(made->process.space.mappings, mapping);
}

struct made_process *made_process_create(struct binary *image, struct cursor generated, struct cursor heap)
{
	struct made_process *made = g_new(struct made_process, 1);

	*made = (struct made_process){ .process.serial = 1,
				       .file = { .binary = image, .id = 1, .users = 1 },
				       .generated = generated,
				       .heap = heap };
	address_space_init(&made->process.space);
	add_mapping(
		made,
		(struct mapping){ .start = IMAGE_BASE, .end = IMAGE_BASE + IMAGE_BYTES, .file = &made->file },
		image->path);
	add_mapping(made,
		    (struct mapping){ .start = MADE_GENERATED,
				      .end = MADE_GENERATED + MADE_BYTES,
				      .kind = MAPPING_GENERATED },
		    "//anon");
	current = made;
	return made;
}

void made_process_destroy(struct made_process *made)
{
	runtimes_destroy(&made->process);
	address_space_deinit(&made->process.space);
	unwinder_forget(&made->file);
	binary_unref(made->file.binary);
	g_free(made);
	current = NULL;
}
