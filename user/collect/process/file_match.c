#include "collect/process/file_match.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"
#include "io/file.h"

/* A probe is lost if this thread moves to another CPU in the middle of it. */
#define PROBE_ATTEMPTS 8
/* Room for a record with the longest path. */
#define PROBE_RING_PAGES 2
#define COMPARED_BYTES 4096
#define MAX_COMPARISONS 256
/* Breakpoints and uprobes change a few bytes of the code in memory. */
#define MAX_PATCHED_BYTES 256

/* The start of a PERF_RECORD_MMAP2. */
struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
};

enum file_system_kind file_system_kind(int fd)
{
	struct statfs system;

	if (is_remote_handle(fd) || fstatfs(fd, &system))
		return FILE_SYSTEM_PLAIN;
	if (system.f_type == OVERLAYFS_SUPER_MAGIC)
		return FILE_SYSTEM_OVERLAY;
	return system.f_type == BTRFS_SUPER_MAGIC || system.f_type == BCACHEFS_MAGIC ? FILE_SYSTEM_SUBVOLUMES
										     : FILE_SYSTEM_PLAIN;
}

uint64_t file_generation(int fd)
{
	long generation = 0;

	return ioctl(fd, FS_IOC_GETVERSION, &generation) ? 0 : (uint32_t)generation;
}

/* Nothing is consumed from @ring, so its records do not wrap around. */
static bool find_own_record(const struct perf_event_mmap_page *ring, const void *page,
			    struct file_identity *identity)
{
	uint64_t end = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t at = 0; at + sizeof(struct mmap2_record) <= end;) {
		const struct mmap2_record *record =
			(const void *)((const char *)ring + ring->data_offset + at);

		if (record->header.type == PERF_RECORD_MMAP2 && record->tid == (uint32_t)gettid() &&
		    record->start == (uintptr_t)page) {
			*identity = (struct file_identity){ makedev(record->major, record->minor),
							    record->inode, record->generation };
			return true;
		}
		at += record->header.size;
	}
	return false;
}

/*
 * Maps a page of @fd, and reads the MMAP2 record of that. The event watches this CPU, because one that
 * watches a thread takes an RCU grace period to open and adds work to every context switch.
 */
static bool identity_in_record(int fd, struct file_identity *identity)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_DUMMY,
					      .mmap_data = true,
					      .mmap2 = true };
	auto_fd event =
		(int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
	size_t size = (size_t)(1 + PROBE_RING_PAGES) * getpagesize();
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	if (ring == MAP_FAILED)
		return false;

	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	bool found = page != MAP_FAILED && find_own_record(ring, page, identity);

	if (page != MAP_FAILED)
		munmap(page, 1);
	munmap(ring, size);
	return found;
}

static void note_identity(const struct task_event *event, void *context)
{
	struct task_event *wanted = context;

	if (event->start == wanted->start)
		wanted->file = event->file;
}

/* Maps a page of @fd, and looks that up in /proc/self/maps. */
static struct file_identity identity_in_maps(int fd)
{
	/* mmap() and file_generation() fail at once on the handle of a remote file, which needs neither. */
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	struct task_event wanted = { .start = (uintptr_t)page };

	if (page != MAP_FAILED) {
		procfs_read_mappings(NULL, getpid(), false, note_identity, &wanted);
		munmap(page, 1);
	}
	wanted.file.generation = file_generation(fd);
	return wanted.file;
}

static enum match compare_identities(struct file_identity a, struct file_identity b)
{
	return a.device == b.device && a.inode == b.inode &&
			       (!a.generation || !b.generation || a.generation == b.generation)
		       ? MATCH_YES
		       : MATCH_NO;
}

enum match match_identity(int fd, const struct mapping *mapping)
{
	struct file_identity found, wanted = mapping->identity;
	struct stat status;

	if (file_status(fd, &status))
		return MATCH_NO;
	if (status.st_dev == wanted.device && status.st_ino == wanted.inode)
		return compare_identities(
			(struct file_identity){ status.st_dev, status.st_ino, file_generation(fd) }, wanted);
	if (!mapping_was_reported(mapping) || file_system_kind(fd) != FILE_SYSTEM_OVERLAY)
		return compare_identities(identity_in_maps(fd), wanted);
	for (int attempt = 0; attempt < PROBE_ATTEMPTS; attempt++)
		if (identity_in_record(fd, &found))
			return compare_identities(found, wanted);
	return compare_identities(identity_in_maps(fd), wanted) == MATCH_YES ? MATCH_YES : MATCH_UNKNOWN;
}

/* Compares up to @size bytes of the file with those at @address, of which @tolerance may differ. */
static enum match compare_bytes(const struct binary *binary, uint64_t offset, size_t size, uint32_t tid,
				uint64_t address, size_t tolerance)
{
	uint8_t in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
	size_t differences = 0;

	size = binary_read_at(binary, offset, in_file, MIN(size, sizeof(in_file)));
	errno = EFAULT;
	if (!process_memory_read(binary->io, tid, address, in_memory, size))
		return errno == EFAULT ? MATCH_NO : MATCH_UNKNOWN;
	for (size_t i = 0; i < size; i++)
		differences += in_file[i] != in_memory[i];
	return size && differences <= tolerance ? MATCH_YES : MATCH_NO;
}

bool mapping_find_bias(const struct mapping *mapping, const struct binary *binary, uint64_t *bias)
{
	uint64_t end = mapping_file_offset(mapping, mapping->end);

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct binary_segment *code = &binary->segments[i];

		*bias = mapping->start - mapping->offset + code->offset - code->address;
		if (code->executable && code->offset < end && mapping->offset < code->offset + code->size)
			return true;
	}
	return false;
}

enum match match_memory(const struct binary *binary, const struct mapping *mapping, uint32_t tid, bool exact)
{
	uint64_t address, bias, in_file = binary->file_size - MIN(binary->file_size, mapping->offset);
	uint64_t size = MIN(mapping->end - mapping->start, in_file);
	uint64_t stride = (size / COMPARED_BYTES / MAX_COMPARISONS + 1) * COMPARED_BYTES;
	enum match result;

	if (binary->build_id && binary_address_of(binary, binary->build_id_offset, &address) &&
	    mapping_find_bias(mapping, binary, &bias)) {
		result = compare_bytes(binary, binary->build_id_offset, strlen(binary->build_id) / 2, tid,
				       address + bias, 0);
		/* Some engines map a part of their code a second time, far from the build id. */
		if (result != MATCH_NO || exact)
			return result;
	}
	result = size ? MATCH_YES : MATCH_NO;
	for (uint64_t at = 0; at < size && result == MATCH_YES; at += stride)
		result = compare_bytes(binary, mapping->offset + at, size - at, tid, mapping->start + at,
				       exact ? 0 : MAX_PATCHED_BYTES);
	return result;
}

bool is_rival(int fd, const struct binary *binary)
{
	uint8_t ours[COMPARED_BYTES], theirs[COMPARED_BYTES];
	size_t size = binary->build_id ? MIN(strlen(binary->build_id) / 2, sizeof(ours)) : 0;
	struct stat status;

	if (file_status(fd, &status) || status.st_ino != binary->inode || status.st_dev == binary->device ||
	    file_generation(fd) != file_generation(binary->fd))
		return false;
	if (!size)
		return (uint64_t)status.st_size != binary->file_size ||
		       timespec_ns(status.st_ctim) != binary->changed_ns;
	return binary_read_at(binary, binary->build_id_offset, ours, size) != size ||
	       file_read(binary->io, fd, theirs, size, binary->build_id_offset) != (ssize_t)size ||
	       memcmp(ours, theirs, size) != 0;
}
