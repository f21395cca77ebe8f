/*
 * Finds the blob (see blob.h) that held an address at the time of a tick.
 *
 * The code cache is the JVM's memory for generated code. It can only be read after the tick, when the blob
 * may have been freed and another put there, so a blob is returned only if the epochs (see epochs.h) prove
 * that it is the one that ran. Blobs that have been read are cached.
 */
#pragma once

#include "collect/runtime/hotspot/blob.h"
#include "collect/runtime/hotspot/routine.h"

struct blob {
	struct blob_header header;
	struct routine routine;
	/* The blob has been freed, or its process has ended, so nothing more can be read of it. */
	bool is_gone;
	/* The cache of site_at(), or NULL. */
	GHashTable *sites;
	/* The last code epoch in which a tick had a frame in it. It lasts for all of that epoch. */
	uint64_t ran_in_epoch;

	/* The rest is private. */
	uint64_t checked_at;
	/* Before this time, a stub for a foreign function may have had this blob's address. */
	uint64_t since;
};

/* Returns NULL if the JVM's list of code heaps is not plausible. */
struct code_cache *code_cache_create(struct jvm *jvm);
void code_cache_destroy(struct code_cache *cache);

/* Frees the blobs that others have replaced. Call it between ticks. */
void code_cache_sweep(struct code_cache *cache);

bool code_cache_holds(const struct code_cache *cache, uint64_t address);

/* The start of the block that has @address now, or 0. The cache must hold @address. */
uint64_t code_cache_block_at(struct jvm *jvm, uint64_t address);

/* Returns NULL unless a blob was certainly at @address. The blob lasts until code_cache_sweep(). */
struct blob *blob_at(struct jvm *jvm, uint64_t address);

/* Whether @blob is still in the JVM. Ask after reading its code or tables, to validate those reads. */
bool blob_is_still_there(struct jvm *jvm, struct blob *blob);
