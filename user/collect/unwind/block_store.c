#include "collect/unwind/block_store.h"

#include <bpf/bpf.h>

struct entry {
	uint64_t key;
	struct block block;
	/* How many words were written before this block. Unlike @block.word, it never wraps. */
	uint64_t position;
};

struct block_store {
	struct arena arena;
	uint64_t next_position;
	/* The entry in force for each key. */
	GHashTable *current;
	/* Owns the entries, oldest first, replaced ones too. */
	GQueue by_age;
};

static guint hash_key(const void *key)
{
	return *(const uint64_t *)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

struct block_store *block_store_create(struct arena arena)
{
	struct block_store *store = g_new0(struct block_store, 1);

	store->arena = arena;
	store->current = g_hash_table_new(hash_key, g_int64_equal);
	return store;
}

void block_store_destroy(struct block_store *store)
{
	g_hash_table_destroy(store->current);
	g_queue_clear_full(&store->by_age, g_free);
	g_free(store);
}

const struct block *block_store_find(const struct block_store *store, uint64_t key)
{
	const struct entry *entry = g_hash_table_lookup(store->current, &key);

	return entry ? &entry->block : NULL;
}

static void evict(struct block_store *store, GList *link)
{
	g_autofree struct entry *entry = link->data;

	g_queue_delete_link(&store->by_age, link);
	if (g_hash_table_lookup(store->current, entry) != entry)
		return;
	g_hash_table_remove(store->current, entry);
	if (store->arena.index_fd >= 0)
		bpf_map_delete_elem(store->arena.index_fd, &entry->key);
}

/*
 * A block leaves the index while an eighth of the arena is still to be written before its words are reused. A
 * BPF program that has just found it is done within microseconds, long before that much can be written.
 */
static void make_room(struct block_store *store)
{
	uint64_t in_use = store->arena.word_count - store->arena.word_count / 8;
	const struct entry *oldest;

	while ((oldest = g_queue_peek_head(&store->by_age)) &&
	       (store->by_age.length >= store->arena.max_blocks ||
		store->next_position - oldest->position > in_use))
		evict(store, store->by_age.head);
}

const struct block *block_store_put(struct block_store *store, uint64_t key, uint32_t count,
				    const void *words, uint32_t word_count)
{
	uint32_t left = store->arena.word_count - store->next_position % store->arena.word_count;
	struct entry *entry = g_new(struct entry, 1);

	entry->key = key;
	entry->position = store->next_position + (word_count > left ? left : 0);
	entry->block = (struct block){ .word = entry->position % store->arena.word_count, .count = count };
	store->next_position = entry->position + word_count;
	make_room(store);

	memcpy(store->arena.words + entry->block.word, words, word_count * sizeof(uint32_t));
	g_queue_push_tail(&store->by_age, entry);
	g_hash_table_add(store->current, entry);
	/* Should this fail, the kernel goes on sending copies, and the stacks are still right. */
	if (store->arena.index_fd >= 0)
		bpf_map_update_elem(store->arena.index_fd, &key, &entry->block, BPF_ANY);
	return &entry->block;
}

void block_store_sweep(struct block_store *store, block_judge *is_wanted, const void *context)
{
	for (GList *link = store->by_age.head, *next; link; link = next) {
		next = link->next;
		if (!is_wanted(context, ((const struct entry *)link->data)->key))
			evict(store, link);
	}
}
