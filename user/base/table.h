/*
 * An array of fixed-size rows with a hash index over their leading bytes, the key. A row costs its own size
 * and 8 to 16 bytes, where a GHashTable would cost an allocation and 20 more. Row 0 is all zeros and is never
 * found. Lookups are inline so that each caller's sizes are constants.
 */
#pragma once

#include "base/hash.h"

/* Both are multiples of 4, and a key has no padding. */
struct table_shape {
	size_t row_size;
	size_t key_size;
};

struct table {
	uint8_t *rows;
	uint32_t *slots; /* row numbers, or 0 */
	size_t capacity; /* of rows */
	size_t slot_mask;
	size_t slots_used;
	uint32_t end; /* one more than the highest row number */
};

void table_init(struct table *table, struct table_shape shape);
void table_deinit(struct table *table);

/* Adds a row without looking for an equal one. */
uint32_t table_append(struct table *table, struct table_shape shape, const void *row);

/* Lets lookups find a row by the key that it has now, unless they find another already. */
void table_index(struct table *table, struct table_shape shape, uint32_t number);

static inline void *table_row(const struct table *table, struct table_shape shape, uint32_t number)
{
	return table->rows + number * shape.row_size;
}

static inline __attribute__((always_inline)) uint64_t table_hash(struct table_shape shape, const void *key)
{
	uint64_t hash = hash_seed;

	for (size_t at = 0; at < shape.key_size; at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const uint8_t *)key + at, sizeof(word));
		hash = hash_add(hash, word);
	}
	return hash;
}

/* The slot that holds @key's row, or the empty one where it belongs. */
static inline __attribute__((always_inline)) uint32_t *table_slot(const struct table *table,
								  struct table_shape shape, const void *key)
{
	for (uint64_t hash = table_hash(shape, key);; hash++) {
		uint32_t *slot = &table->slots[hash & table->slot_mask];

		if (!*slot || memcmp(table_row(table, shape, *slot), key, shape.key_size) == 0)
			return slot;
	}
}

/* The number of the row that has @row's key. If there is none, @row is added. */
static inline __attribute__((always_inline)) uint32_t table_intern(struct table *table,
								   struct table_shape shape, const void *row)
{
	uint32_t number = *table_slot(table, shape, row);

	if (G_UNLIKELY(!number)) {
		number = table_append(table, shape, row);
		table_index(table, shape, number);
	}
	return number;
}

/* The same, but returns the row itself, which lasts until another is added. */
static inline __attribute__((always_inline)) void *table_intern_row(struct table *table,
								    struct table_shape shape, const void *row)
{
	return table_row(table, shape, table_intern(table, shape, row));
}

/* The element at @index of a GArray that clears its elements. The array grows to hold it. */
static inline void *array_slot(GArray *array, uint32_t index, size_t element_size)
{
	if (G_UNLIKELY(index >= array->len))
		g_array_set_size(array, index + 1);
	return array->data + index * element_size;
}
