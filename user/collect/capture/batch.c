#include "collect/capture/batch.h"

void tick_clear(struct tick *tick)
{
	g_clear_pointer(&tick->cgroup, g_ref_string_release);
	g_clear_pointer(&tick->thread_name, g_ref_string_release);
}

static bool has_tick(const struct item *item)
{
	return item->kind == ITEM_TICK || item->kind == ITEM_WAKER;
}

static void clear_item(void *data)
{
	struct item *item = data;

	if (has_tick(item))
		tick_clear(&item->tick);
	else if (item->kind == ITEM_KERNEL_SYMBOL)
		g_free((char *)item->kernel_symbol.name);
	else if (item->kind == ITEM_FILE_CLOSED)
		binary_unref(item->closed);
	else if (item->kind == ITEM_JIT_ORIGIN)
		jit_origin_destroy(item->origin);
}

struct batch *batch_create(const struct batch *like)
{
	struct batch *batch = g_new0(struct batch, 1);

	batch->items = g_array_sized_new(FALSE, FALSE, sizeof(struct item), like ? like->items->len : 0);
	batch->frames = g_array_sized_new(FALSE, FALSE, sizeof(struct frame), like ? like->frames->len : 0);
	batch->infos = g_ptr_array_new_with_free_func((GDestroyNotify)frame_info_unref);
	g_array_set_clear_func(batch->items, clear_item);
	return batch;
}

void batch_drop_ticks(struct batch *batch)
{
	for (size_t i = batch->items->len; i-- > 0;)
		if (has_tick(&g_array_index(batch->items, struct item, i)))
			g_array_remove_index(batch->items, i);
	g_array_unref(batch->frames);
	batch->frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	g_ptr_array_set_size(batch->infos, 0);
}

void batch_destroy(struct batch *batch)
{
	g_array_unref(batch->items);
	g_array_unref(batch->frames);
	g_ptr_array_unref(batch->infos);
	g_free(batch);
}
