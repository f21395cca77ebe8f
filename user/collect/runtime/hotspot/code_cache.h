/* Finds the blob that held an address at the time of a tick. */
#pragma once

#include "collect/runtime/hotspot/blob.h"
#include "collect/runtime/hotspot/routine.h"

struct blob {
	struct blob_header header;
	struct routine routine;
	/* It has been freed since the tick, or the process has ended: only what is already known of it holds.
	 */
	bool is_gone;
	/* NULL, or for site_at(). */
	GHashTable *sites;

	/* The rest is private. */
	uint64_t checked_at;
	uint64_t ran_in_epoch;
	/* Before this time, a stub for a foreign function may have had its address. */
	uint64_t since;
};

/* NULL if the JVM's list of heaps makes no sense. */
struct code_cache *code_cache_create(struct jvm *jvm);
void code_cache_destroy(struct code_cache *cache);

/* Frees the blobs that others have replaced. Call it between ticks. */
void code_cache_sweep(struct code_cache *cache);

bool code_cache_holds(const struct code_cache *cache, uint64_t address);

/* The start of the block that has @address now, or 0. The cache must hold @address. */
uint64_t code_cache_block_at(struct jvm *jvm, uint64_t address);

/* NULL if there was none, or if it is in doubt. It lasts until the next code_cache_sweep(). */
struct blob *blob_at(struct jvm *jvm, uint64_t address);

/* Notes that the tick at hand has a frame in it. */
void blob_note_running(const struct jvm *jvm, struct blob *blob);

/* Whether it is there at this instant. Ask after reading its code or tables. */
bool blob_is_still_there(struct jvm *jvm, struct blob *blob);
