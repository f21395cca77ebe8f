/*
 * Blocks of words in a fixed arena that the kernel may be reading (see rule_cache.h). The oldest make room
 * for new ones: one that is still in use is then missed once, and put back. For one thread.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "rule_cache.h"

typedef struct block_store BlockStore;

struct arena {
	uint32_t *words;
	uint32_t word_count;
	uint32_t max_blocks;
	/* The BPF hash map through which the kernel finds blocks, or -1 to keep them from it. */
	int index_fd;
};

/* The arena's memory and map stay the caller's. */
struct block_store *block_store_create(struct arena arena);
void block_store_destroy(struct block_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlockStore, block_store_destroy)

/* NULL if there is none. It lasts until the next change to the store. */
const struct block *block_store_find(const struct block_store *store, uint64_t key);

/* Adds or replaces a block, which may take at most an eighth of the arena. */
const struct block *block_store_put(struct block_store *store, uint64_t key, uint32_t count,
				    const void *words, uint32_t word_count);

typedef bool block_judge(const void *context, uint64_t key);

/* Drops the blocks that are of no more use. Their words are not reused any sooner. */
void block_store_sweep(struct block_store *store, block_judge *is_wanted, const void *context);
