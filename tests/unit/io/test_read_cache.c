/* Small reads that share a fetch. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "io/read_cache.h"

#define SIZE (5 * READ_CACHE_LINE + 7)

struct source {
	uint8_t bytes[SIZE];
	size_t available;
	unsigned int fetches;
};

static size_t fetch(void *context, uint64_t position, void *buffer, size_t size)
{
	struct source *source = context;

	source->fetches++;
	if (position >= source->available)
		return 0;
	size = MIN(size, source->available - position);
	memcpy(buffer, source->bytes + position, size);
	return size;
}

static void every_read_gives_the_bytes_of_the_source(void **state G_GNUC_UNUSED)
{
	struct source source = { .available = SIZE };
	struct read_cache *cache = read_cache_create(2, fetch, &source);
	uint8_t got[SIZE];

	for (size_t i = 0; i < SIZE; i++)
		source.bytes[i] = i % 251;
	for (size_t at = 0; at <= SIZE; at++) {
		for (size_t size = 1; size <= SIZE; size *= 7) {
			assert_int_equal(read_cache_read(cache, at, got, size), MIN(size, SIZE - at));
			assert_memory_equal(got, source.bytes + at, MIN(size, SIZE - at));
		}
	}
	assert_int_equal(read_cache_read(cache, UINT64_MAX, got, 8), 0);
	read_cache_destroy(cache);
}

static void bytes_are_kept_until_forgotten_and_failures_not_at_all(void **state G_GNUC_UNUSED)
{
	struct source source = { .bytes = { 1, 2 } };
	struct read_cache *cache = read_cache_create(2, fetch, &source);
	uint8_t got;

	assert_int_equal(read_cache_read(cache, 0, &got, 1), 0);
	source.available = SIZE;
	assert_int_equal(read_cache_read(cache, 0, &got, 1), 1);
	source.bytes[1] = 3;
	read_cache_read(cache, 1, &got, 1);
	assert_int_equal(got, 2);
	assert_int_equal(source.fetches, 2);
	read_cache_forget(cache);
	read_cache_read(cache, 1, &got, 1);
	assert_int_equal(got, 3);
	read_cache_destroy(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_read_gives_the_bytes_of_the_source),
		cmocka_unit_test(bytes_are_kept_until_forgotten_and_failures_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
