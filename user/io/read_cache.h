/* Lets small reads that lie close together share one costly read. A cache is for one thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define READ_CACHE_LINE 512

struct read_cache;

/* Returns how many bytes it could fetch. */
typedef size_t (*read_cache_fetch)(void *source, uint64_t position, void *buffer, size_t size);

struct read_cache *read_cache_create(size_t line_count, read_cache_fetch fetch, void *source);
void read_cache_destroy(struct read_cache *cache);

/* Discards all that has been fetched, in constant time. */
void read_cache_forget(struct read_cache *cache);

/* Returns how many bytes it could read. A failure is not remembered. */
size_t read_cache_read(struct read_cache *cache, uint64_t position, void *buffer, size_t size);
