/* A lack of memory inside zstd must not be taken for damage, which makes a delivery give a window up. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "profile/format/chunk.h"
#include "unit/support/scene.h"

/* This takes the place of the library's. */
size_t ZSTD_decompress(G_GNUC_UNUSED void *dst, G_GNUC_UNUSED size_t dstCapacity,
		       G_GNUC_UNUSED const void *src, G_GNUC_UNUSED size_t compressedSize)
{
	return -(size_t)ZSTD_error_memory_allocation;
}

static void it_ends_the_process_as_other_allocations_do(G_GNUC_UNUSED void **state)
{
	int status;
	pid_t child = fork();

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		close(STDERR_FILENO);
		g_free(chunk_unpack(&(struct chunk){ .size = 1 }, NULL));
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_ends_the_process_as_other_allocations_do) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
