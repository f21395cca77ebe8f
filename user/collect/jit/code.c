#include "collect/jit/code.h"

#include "base/fd.h"

struct jit_code *jit_code_create(uint64_t start, uint64_t size, const char *name, size_t name_length)
{
	if (!name_length || !size || size > JIT_MAX_CODE_BYTES || start + size < start)
		return NULL;
	name_length = MIN(name_length, JIT_MAX_NAME);

	struct jit_code *code = g_rc_box_alloc0(sizeof(*code) + name_length + 1);

	code->start = start;
	code->size = size;
	memcpy(code->name, name, name_length);
	return code;
}

struct jit_code *jit_code_ref(struct jit_code *code)
{
	return code ? g_rc_box_acquire(code) : NULL;
}

static void close_shared(void *shared)
{
	close_fd(&((struct shared_fd *)shared)->fd);
}

void shared_fd_unref(struct shared_fd *shared)
{
	if (shared)
		g_rc_box_release_full(shared, close_shared);
}

static void clear_code(void *code)
{
	shared_fd_unref(((struct jit_code *)code)->dump_fd);
}

void jit_code_unref(struct jit_code *code)
{
	if (code)
		g_rc_box_release_full(code, clear_code);
}
