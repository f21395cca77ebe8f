/* Ids or addresses in the order they came, each with a number of the caller's that starts as 0. */
#pragma once

#include "base/table.h"

typedef struct id_map {
	struct table table;
} IdMap;

struct id_entry {
	uint64_t id;
	uint64_t value;
};

#define ID_SHAPE ((struct table_shape){ sizeof(struct id_entry), sizeof(uint64_t) })

struct id_map *id_map_create(void);
void id_map_destroy(struct id_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IdMap, id_map_destroy)

void id_map_clear(struct id_map *map);

/* Pointers last until the next addition. */
struct id_entry *id_map_add(struct id_map *map, uint64_t id);
struct id_entry *id_map_entries(const struct id_map *map, size_t *count);

/* These are inline, since naming asks for every frame of every tick. */
static inline struct id_entry *id_map_find(const struct id_map *map, uint64_t id)
{
	uint32_t number = *table_slot(&map->table, ID_SHAPE, &id);

	return number ? table_row(&map->table, ID_SHAPE, number) : NULL;
}

/* 0 if it has no such id. */
static inline uint64_t id_map_value(const struct id_map *map, uint64_t id)
{
	const struct id_entry *entry = id_map_find(map, id);

	return entry ? entry->value : 0;
}
