#include "io/read_cache.h"

#include <glib.h>

struct cache_line {
	uint64_t start;
	uint64_t generation;
	size_t size;
	uint8_t bytes[READ_CACHE_LINE];
};

struct read_cache {
	read_cache_fetch fetch;
	void *source;
	uint64_t generation;
	size_t line_count;
	struct cache_line lines[];
};

struct read_cache *read_cache_create(size_t line_count, read_cache_fetch fetch, void *source)
{
	struct read_cache *cache = g_malloc0(sizeof(*cache) + line_count * sizeof(struct cache_line));

	*cache = (struct read_cache){ .fetch = fetch, .source = source, .line_count = line_count };
	return cache;
}

void read_cache_destroy(struct read_cache *cache)
{
	g_free(cache);
}

void read_cache_forget(struct read_cache *cache)
{
	cache->generation++;
}

/* NULL if the byte at @position cannot be fetched. */
static const struct cache_line *line_at(struct read_cache *cache, uint64_t position)
{
	struct cache_line *line = &cache->lines[position / READ_CACHE_LINE % cache->line_count];

	if (line->generation != cache->generation || position - line->start >= line->size) {
		line->generation = cache->generation;
		line->start = position - position % READ_CACHE_LINE;
		line->size = cache->fetch(cache->source, line->start, line->bytes, READ_CACHE_LINE);
	}
	return position - line->start < line->size ? line : NULL;
}

size_t read_cache_read(struct read_cache *cache, uint64_t position, void *buffer, size_t size)
{
	size_t done = 0;

	for (const struct cache_line *line; done < size && (line = line_at(cache, position + done));) {
		size_t skipped = position + done - line->start;
		size_t part = MIN(size - done, line->size - skipped);

		memcpy((uint8_t *)buffer + done, line->bytes + skipped, part);
		done += part;
	}
	return done;
}
