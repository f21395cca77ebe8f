/*
 * An open ELF file that someone else controls. It is read with pread and never mapped, so truncating it harms
 * nobody.
 *
 * Its fields up to @io are fixed once it is made, and any thread may look at them. Reads go through the
 * context that it was opened with, so another thread reads through a handle from binary_share(). A binary has
 * "stalled" once a read has timed out.
 */
#pragma once

#include <gelf.h>

#include "io/context.h"

struct binary_segment {
	uint64_t address;
	uint64_t offset;
	uint64_t size; /* in the file */
	bool executable;
};

struct binary_section {
	char *name;
	uint64_t address;
	uint64_t offset;
	uint64_t size;
	uint64_t flags;
	uint32_t type;
	uint32_t index;
};

typedef struct binary {
	char *path; /* as the process saw it */
	/* NULL, or why the file is unreadable, as a phrase. The other fields then mean nothing. */
	char *problem;
	bool is_not_elf; /* the problem is its contents */
	int fd;          /* for file_read() */
	/* O_PATH: the root of the process that mapped it, where that is not ours; else -1. */
	int root_fd;
	char *build_id; /* lower-case hex, or NULL */
	uint16_t machine;
	bool is_64_bit;
	/* It was linked as a program. False for a loader, whose headers are those of a library. */
	bool is_program;
	/* Where a program or its loader starts. A library may have any address here. */
	uint64_t entry;
	uint64_t build_id_offset;
	uint64_t dynamic_address; /* 0 if it has no dynamic segment */
	uint64_t eh_frame_hdr_address;
	uint64_t eh_frame_hdr_size;
	/* Its block of thread-local storage. The size is 0 if it has none. */
	uint64_t tls_address, tls_size, tls_alignment;
	/* Who pays for it in a budget: its user, or for root's files their file system. */
	uint64_t owner;
	uint64_t device;
	uint64_t inode;
	uint64_t file_size;
	uint64_t modified_ns;
	uint64_t changed_ns;
	struct binary_segment *segments;
	size_t segment_count;
	struct binary_section *sections;
	size_t section_count;
	struct io_context *io;
	bool has_stalled;
	/* In a handle from binary_share(), the binary that owns the descriptors and the tables; else NULL. */
	struct binary *original;
} Binary;

#define MAX_BUILD_ID 64
#define BINARY_STALLED "its file system did not answer in time. Check that mount"

/* Takes both descriptors. Never NULL: if the file is not ELF, the result has a problem. */
struct binary *binary_create(struct io_context *io, int fd, int root_fd, const char *path);
struct binary *binary_create_unreadable(const char *path, const char *problem);
/* Reads the headers again, for a binary that has stalled. Never NULL. */
struct binary *binary_reopen(struct io_context *io, const struct binary *binary);
/* A reference to the same file, for the thread that has @io. If the file is remote, it stalls separately. */
struct binary *binary_share(struct io_context *io, struct binary *binary);
struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)

/*
 * Text, to be freed, that is the same for all names of one file until it changes. A build id alone will not
 * do: anyone can copy one.
 */
char *binary_identity(const struct binary *binary);

/* All later reads of a stalled binary fail, so nothing may be concluded from bytes that are missing. */
bool binary_is_stalled(const struct binary *binary);

/* False once it has stalled, or has been written to or cut: what is read then belongs to another build. */
bool binary_is_intact(const struct binary *binary);

static inline size_t binary_word_size(const struct binary *binary)
{
	return binary->is_64_bit ? 8 : 4;
}

/* The ELF virtual address of the code at a file offset. */
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
const struct binary_segment *binary_segment_at(const struct binary *binary, uint64_t address);
const struct binary_section *binary_section(const struct binary *binary, const char *name);

/* How many of the @size bytes at @address are in the file, and from which @offset. */
size_t binary_extent(const struct binary *binary, uint64_t address, size_t size, uint64_t *offset);

/* Reads at an offset in the file. Returns how many bytes. */
size_t binary_read_at(const struct binary *binary, uint64_t offset, void *buffer, size_t size);

/* Reads at an ELF virtual address, no further than the segment's end. Returns how many bytes. */
size_t binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size);

/* A section's bytes, decompressed. NULL if they are damaged, or more than @limit. */
GBytes *binary_load_section(const struct binary *binary, const struct binary_section *section, size_t limit);

/* These give a build id in lower-case hex, to be freed. The second gives NULL if the ELF notes have none. */
char *build_id_text(const uint8_t *bytes, size_t size);
char *build_id_in_notes(const uint8_t *bytes, size_t size, uint64_t alignment);

/* A libelf handle for one thread; NULL for a remote file. It must not outlive @binary. */
Elf *binary_open_elf(const struct binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)
