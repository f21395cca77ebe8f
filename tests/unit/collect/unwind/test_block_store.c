#include "collect/unwind/block_store.h"
#include "unit/support/native.h"

#define WORDS 4096
#define BLOCKS 64

static uint32_t arena[WORDS];

static void put(struct block_store *store, uint32_t key, uint32_t size)
{
	uint32_t words[WORDS / 8];

	for (uint32_t i = 0; i < size; i++)
		words[i] = key;
	block_store_put(store, key, size, words, size);
}

static bool is_intact(const struct block *block, uint32_t key)
{
	for (uint32_t i = 0; i < block->count; i++)
		if (block->word + i >= WORDS || arena[block->word + i] != key)
			return false;
	return true;
}

static void a_block_leaves_the_index_well_before_its_words_are_reused(void **state G_GNUC_UNUSED)
{
	g_autoptr(BlockStore) store = block_store_create((struct arena){ arena, WORDS, BLOCKS, -1 });
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct block seen[200] = { 0 };

	for (int round = 0; round < 5000; round++) {
		uint32_t added = g_rand_int_range(random, 0, G_N_ELEMENTS(seen)), present = 0;

		put(store, added, g_rand_int_range(random, 1, WORDS / 16));
		assert_non_null(block_store_find(store, added));
		for (uint32_t key = 0; key < G_N_ELEMENTS(seen); key++) {
			const struct block *block = block_store_find(store, key);

			/* The kernel may still be reading what it found a moment ago. */
			assert_true(is_intact(&seen[key], key));
			seen[key] = block ? *block : (struct block){ 0 };
			assert_true(is_intact(&seen[key], key));
			present += block != NULL;
		}
		assert_in_range(present, MIN(round + 1, 8), BLOCKS);
	}
}

static void the_oldest_go_first_and_a_replacement_is_young(void **state G_GNUC_UNUSED)
{
	g_autoptr(BlockStore) store = block_store_create((struct arena){ arena, WORDS, BLOCKS, -1 });

	for (uint32_t key = 0; key < BLOCKS - 1; key++)
		put(store, key, 1);
	put(store, 0, 2);
	put(store, 1000, 1);
	put(store, 1001, 1);
	assert_int_equal(block_store_find(store, 0)->count, 2);
	assert_null(block_store_find(store, 1));
	assert_non_null(block_store_find(store, 2));
}

static bool is_even(const void *unused G_GNUC_UNUSED, uint64_t key)
{
	return key % 2 == 0;
}

static void a_sweep_makes_room_for_as_many_as_it_drops(void **state G_GNUC_UNUSED)
{
	g_autoptr(BlockStore) store = block_store_create((struct arena){ arena, WORDS, BLOCKS, -1 });

	for (uint32_t key = 0; key < BLOCKS; key++)
		put(store, key, 1);
	block_store_sweep(store, is_even, NULL);
	for (uint32_t i = 0; i < BLOCKS / 2; i++)
		put(store, 1000 + i, 1);
	for (uint32_t key = 0; key < BLOCKS; key++)
		assert_int_equal(block_store_find(store, key) != NULL, key % 2 == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_leaves_the_index_well_before_its_words_are_reused),
		cmocka_unit_test(the_oldest_go_first_and_a_replacement_is_young),
		cmocka_unit_test(a_sweep_makes_room_for_as_many_as_it_drops),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
