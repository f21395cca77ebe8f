#include "unit/support/native.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

struct binary *native_library(const char *soname)
{
	void *handle = dlopen(soname, RTLD_LAZY);
	struct link_map *loaded;

	assert_non_null(handle);
	assert_int_equal(dlinfo(handle, RTLD_DI_LINKMAP, &loaded), 0);

	struct binary *binary =
		binary_create(NULL, open(loaded->l_name, O_RDONLY | O_CLOEXEC), -1, loaded->l_name);

	assert_null(binary->problem);
	return binary;
}

static uint64_t low_word_of(GRand *random, uint64_t start, uint32_t size)
{
	return start + size / 8 + 8 * (uint64_t)g_rand_int_range(random, 0, (int)(size / 64));
}

struct stack_copy *native_random_stack(GRand *random, uint64_t start, uint32_t size)
{
	struct stack_copy *copy = g_malloc0(sizeof(*copy) + size);

	copy->start = start;
	copy->size = size;
	copy->registers.valid = ALL_REGISTERS;
	copy->registers.interrupted = true;
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		copy->registers.value[reg] = low_word_of(random, start, size);
	for (uint32_t offset = 0; offset < size; offset += 8)
		memcpy(copy->bytes + offset, &(uint64_t){ low_word_of(random, start, size) }, 8);
	return copy;
}
