#include "base/table.h"

#define FIRST_SIZE 16

void table_init(struct table *table, struct table_shape shape)
{
	*table = (struct table){
		.rows = g_malloc0_n(FIRST_SIZE, shape.row_size),
		.slots = g_new0(uint32_t, FIRST_SIZE),
		.capacity = FIRST_SIZE,
		.slot_mask = FIRST_SIZE - 1,
		.end = 1,
	};
}

void table_deinit(struct table *table)
{
	g_free(table->rows);
	g_free(table->slots);
}

uint32_t table_append(struct table *table, struct table_shape shape, const void *row)
{
	g_assert(table->end < UINT32_MAX);
	if (table->end == table->capacity) {
		table->capacity *= 2;
		table->rows = g_realloc_n(table->rows, table->capacity, shape.row_size);
	}
	memcpy(table_row(table, shape, table->end), row, shape.row_size);
	return table->end++;
}

static void fill_slot(struct table *table, struct table_shape shape, uint32_t number)
{
	uint32_t *slot = table_slot(table, shape, table_row(table, shape, number));

	if (!*slot) {
		*slot = number;
		table->slots_used++;
	}
}

void table_index(struct table *table, struct table_shape shape, uint32_t number)
{
	fill_slot(table, shape, number);
	if (table->slots_used <= table->slot_mask / 2)
		return;

	g_free(table->slots);
	/* Rows that were only appended get a slot now too, and there may be many. */
	do
		table->slot_mask = table->slot_mask * 2 + 1;
	while (table->end > table->slot_mask / 2);
	table->slots = g_new0(uint32_t, table->slot_mask + 1);
	table->slots_used = 0;
	for (uint32_t each = 1; each < table->end; each++)
		fill_slot(table, shape, each);
}
