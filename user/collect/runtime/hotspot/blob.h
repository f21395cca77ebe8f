/*
 * Reads the header of a blob.
 *
 * A blob is HotSpot's unit of generated code: one compiled method (an nmethod), one stub, or a group of
 * stubs. Each lies in a block of one of the code cache's heaps, and starts with a header whose layout differs
 * between releases of the JDK.
 */
#pragma once

#include "collect/runtime/hotspot/jvm.h"

#define MAX_BLOB_HEADER_BYTES 512
#define MAX_BLOB_NAME_BYTES 128

/* Orders the keys of a tree. Ranges that overlap compare as equal. */
int compare_ranges(const void *left, const void *right, void *unused);

/* A header in a form that is the same for every JDK. It has no padding, so memcmp() can compare two. */
struct blob_header {
	struct address_range whole;
	struct address_range code;
	uint64_t name;
	/* The frame's size, with the return address. It is 0 if the blob has no frame of a fixed size. */
	uint64_t frame_bytes;
	/* The address at which the prologue has finished the frame. */
	uint64_t frame_complete;

	/* The remaining members are 0 unless the blob is a compiled method. */
	uint64_t method;
	uint32_t id;
	uint32_t level;
	/* Where a call arrives once the receiver has been checked, and where the interpreter may enter. */
	uint64_t verified_entry;
	uint64_t osr_entry;
	/* Where its own code ends, and the stubs begin that it calls or is returned to. */
	uint64_t stubs;
	/* A deoptimised frame returns to one of these, and keeps the true address this far above its stack
	 * pointer. */
	uint64_t deopt_handlers[2];
	uint64_t original_pc_offset;
	struct address_range pcs;
	struct address_range scopes;
	struct address_range metadata;
};

/* Copies the block at @block into @bytes, and points @blob at its header. Fails if the block is free. */
bool blob_header_fetch(struct jvm *jvm, uint64_t block, uint8_t bytes[MAX_BLOB_HEADER_BYTES],
		       struct cursor *blob);

/* Reads the header in the block at @block. Fails if the block is free or the header is not plausible. */
bool blob_header_read(struct blob_header *header, struct jvm *jvm, uint64_t block);
