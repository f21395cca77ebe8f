/*
 * thread_local_probe FILE [LIBRARY]: finds a thread-local variable of its own as a walker would, in two
 * threads. FILE holds a struct thread_local. The variable is in LIBRARY, which is loaded if it has not been.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* musl lacks it. */
#ifndef __always_inline
#define __always_inline inline
#endif

#include "runtime/common/thread_local.h"

static struct walk memory;
static struct thread_local variable;
static void *(*address_of)(void);
static int pipe_ends[2];

struct walker_input *walker_memory(void)
{
	return &memory.input;
}

/* A pipe refuses a bad address, and works in an emulator too. */
bool walker_read(void *buffer, uint64_t address, uint64_t size)
{
	return write(pipe_ends[1], (void *)address, size) > 0 && read(pipe_ends[0], buffer, size) > 0;
}

static __always_inline void decoder_begin(struct walk *walk __attribute__((unused)))
{
}

static __always_inline enum walk_state decoder_step(struct walk *walk __attribute__((unused)))
{
	return WALK_DONE;
}

static __always_inline uint64_t decoder_find_part(struct walk *walk __attribute__((unused)), uint32_t part,
						  uint64_t *address)
{
	return *address = part;
}

/* glibc has the kernel clear the id in the thread's own structure. */
static uint64_t find_tid_address(void)
{
	const int *word = (const int *)pthread_self();

	while (*word != gettid())
		word++;
	return (uintptr_t)word;
}

static void *probe(void *is_stale)
{
	uint64_t truth = (uintptr_t)address_of();

	memory.input.tid_address = find_tid_address();
	memory.input.thread_pointer = (uintptr_t)__builtin_thread_pointer() + (is_stale ? 1 << 30 : 0);
	memory.input.own_tid = gettid();
	begin_walk();
	puts(thread_local_address(&memory, &variable) == truth ? "right" : "wrong");
	return NULL;
}

int main(int argc, char **argv)
{
	FILE *file = fopen(argv[1], "r");
	void *holder = dlopen(argc > 2 ? argv[2] : NULL, RTLD_NOW);
	struct link_map *object;
	pthread_t thread;

	if (!file || !fread(&variable, sizeof(variable), 1, file) || fclose(file) || !holder ||
	    dlinfo(holder, RTLD_DI_LINKMAP, (void *)&object) || pipe(pipe_ends))
		return 1;
	address_of = (void *(*)(void))dlsym(holder, "address_of_wanted");
	memory.input.settings.bias = object->l_addr;
	/* As in a main thread that has not been switched out since its exec. */
	probe(THREAD_POINTER_CAN_BE_STALE && dlsym(NULL, "gnu_get_libc_version") ? &memory : NULL);
	return pthread_create(&thread, NULL, probe, NULL) || pthread_join(thread, NULL);
}
