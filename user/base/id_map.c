#include "base/id_map.h"

struct id_map *id_map_create(void)
{
	struct id_map *map = g_new(struct id_map, 1);

	table_init(&map->table, ID_SHAPE);
	return map;
}

void id_map_destroy(struct id_map *map)
{
	if (map)
		table_deinit(&map->table);
	g_free(map);
}

struct id_entry *id_map_add(struct id_map *map, uint64_t id)
{
	return table_row(&map->table, ID_SHAPE,
			 table_intern(&map->table, ID_SHAPE, &(struct id_entry){ .id = id }));
}

void id_map_clear(struct id_map *map)
{
	table_deinit(&map->table);
	table_init(&map->table, ID_SHAPE);
}

struct id_entry *id_map_entries(const struct id_map *map, size_t *count)
{
	*count = map->table.end - 1;
	return table_row(&map->table, ID_SHAPE, 1);
}
