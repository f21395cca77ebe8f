/*
 * The generated code of one process, by address. Definitions and ticks come in time order, so only the
 * present is kept, and memory follows the ranges that are live.
 */
#pragma once

#include "collect/jit/code.h"

/* For all maps together. */
#define CODE_MAP_ROOM_BYTES (256 << 20)
#define CODE_MAP_FULL "lists more live code than fits in sysprof's 256 MiB for names"

/* Hears each definition, after the map has taken it. */
typedef void code_listener(void *context, const struct definition *definition);

struct code_map {
	GTree *ranges;
	/* The bytes that all maps may still take. It is negative once they have taken too many. */
	int64_t *room;
	uint32_t edition;
	uint64_t edition_since;
	code_listener *listen;
	void *context;
};

void code_map_init(struct code_map *map, int64_t *room, code_listener *listen, void *context);
void code_map_deinit(struct code_map *map);
void code_map_clear(struct code_map *map);

void code_map_define(struct code_map *map, struct definition definition);

/* The whole list is being written anew. What it does not repeat names no tick from @since on. */
void code_map_begin_edition(struct code_map *map, uint64_t since);

/* Fills the empty @map with what @parent had at the time of the fork, as far as it still knows. */
void code_map_inherit(struct code_map *map, const struct code_map *parent, uint64_t forked_at);

/* The code at @address at @time, or NULL. Sets *@in_doubt if the code there was being replaced. */
struct jit_code *code_map_find(const struct code_map *map, uint64_t address, uint64_t time, bool *in_doubt);

/* The code that was last announced at @address, in whichever list; or NULL. */
struct jit_code *code_map_last_at(const struct code_map *map, uint64_t address);

/* Orders the keys of a tree that point to addresses. */
int compare_addresses(const void *left, const void *right, void *unused);
