/*
 * Decides whether an open file is the one that a mapping holds.
 *
 * The kernel names a mapped file by a device and an inode number: its identity. On most file systems stat()
 * gives the same numbers, and they belong to one file. Two kinds of file system break that rule.
 *
 * On overlayfs a file has numbers in the overlay, and others in the layer that holds its data. A mapping
 * shows one pair or the other:
 *
 *	Linux					/proc/PID/maps	MMAP2 record
 *	up to 6.7				the layer's	the layer's
 *	6.8, until commit fa4f4bae893f		the overlay's	the layer's, with the path inside that layer
 *	with that commit (6.18, 6.12.57)	the overlay's	the overlay's
 *
 * So we map the candidate ourselves, and compare what the same source says of it. Writing to a lower file
 * copies it up: processes keep running the old data, while the copy takes over the overlay's numbers and even
 * the link in /proc/PID/map_files. Only the dates and the process's memory can show that.
 *
 * On btrfs and bcachefs a mapping shows the device of the whole file system, but inode numbers are unique
 * only within a subvolume. Files in two snapshots have one identity, whatever has been written to them.
 */
#pragma once

#include "binary/binary.h"
#include "collect/process/address_space.h"

enum file_system_kind {
	FILE_SYSTEM_PLAIN,
	FILE_SYSTEM_OVERLAY,
	FILE_SYSTEM_SUBVOLUMES,
};

enum match {
	MATCH_NO,
	MATCH_YES,
	/* The kernel would not tell. */
	MATCH_UNKNOWN,
};

enum file_system_kind file_system_kind(int fd);

/* The inode generation of an open file, or 0. */
uint64_t file_generation(int fd);

/* Whether the kernel would give a mapping of @fd the identity that it gave @mapping. */
enum match match_identity(int fd, const struct mapping *mapping);

/*
 * Whether thread @tid has @binary's code at @mapping now. It is unknown once the thread has exited. Unless
 * @exact, code that is nearly the same will do.
 */
enum match match_memory(const struct binary *binary, const struct mapping *mapping, uint32_t tid, bool exact);

/* Finds what leads from the ELF addresses of @binary to the process's, if @mapping holds its code. */
bool mapping_find_bias(const struct mapping *mapping, const struct binary *binary, uint64_t *bias);

/* Whether @fd is another build than @binary, in another subvolume, that a mapping could not tell from it. */
bool is_rival(int fd, const struct binary *binary);
