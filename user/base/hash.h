/* Hashes for keys that come from files. They differ in each run, so nobody can prepare keys that collide. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Random, and set before main(). */
extern uint64_t hash_seed;

/* All bits of the result depend on all those of @hash, so no later word can undo an earlier one. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* In place of g_str_hash(). Nothing that is printed may depend on the order of such a table. */
guint hash_text(const void *text);
/* In place of g_direct_hash(), which drops the upper half of a number. */
guint hash_number(const void *number);

/* A set with one copy of each text. text_set_keep() returns that copy, which lasts as long as the set. */
GHashTable *text_set_create(void);
const char *text_set_keep(GHashTable *set, const char *text);
