#include "collect/runtime/hotspot/memory.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "collect/process/procfs.h"

#define LINE_COUNT 128
/* What a system call costs, in the unit of the unwinder's budget: one read from its own cache. */
#define READS_PER_RANGE 8
#define BYTES_PER_READ 512

static bool fetch(struct jvm_memory *memory, const struct iovec *ranges, size_t count, void *buffer,
		  size_t size)
{
	const struct process_code *process = memory->process;
	struct iovec local = { buffer, size };

	if (memory->refusal)
		return false;
	*process->reads += count * READS_PER_RANGE + size / BYTES_PER_READ;

	ssize_t done =
		process_memory_gather(process->process->io, process->process->pid, local, ranges, count);

	/* The main thread may have exited while others run. */
	if (done < 0 && errno == ESRCH)
		done = process_memory_gather(process->process->io, process->tid, local, ranges, count);
	if (done < 0 && (errno == ESRCH || errno == EPERM))
		memory->refusal = errno;
	return done == (ssize_t)size;
}

bool jvm_read_afresh(struct jvm_memory *memory, uint64_t address, void *buffer, size_t size)
{
	return fetch(memory, &(struct iovec){ GSIZE_TO_POINTER(address), size }, 1, buffer, size);
}

static size_t fetch_line(void *memory, uint64_t address, void *buffer, size_t size)
{
	return jvm_read_afresh(memory, address, buffer, size) ? size : 0;
}

static size_t read_lines(const struct code *code, uint64_t address, void *buffer, size_t size)
{
	const struct jvm_memory *memory = (const struct jvm_memory *)code;

	++*memory->process->reads;
	return read_cache_read(memory->lines, address, buffer, size);
}

void jvm_memory_begin_tick(struct jvm_memory *memory, const struct process_code *process)
{
	if (!memory->lines)
		memory->lines = read_cache_create(LINE_COUNT, fetch_line, memory);
	memory->code.read = read_lines;
	memory->process = process;
	if (process->time > memory->moment || !memory->moment) {
		memory->moment = MAX(monotonic_ns(), process->time);
		memory->refusal = 0;
		read_cache_forget(memory->lines);
	}
}

bool jvm_read(struct jvm_memory *memory, uint64_t address, void *buffer, size_t size)
{
	if (size > READ_CACHE_LINE / 4)
		return jvm_read_afresh(memory, address, buffer, size);
	return read_lines(&memory->code, address, buffer, size) == size;
}

uint64_t jvm_read_uint(struct jvm_memory *memory, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return jvm_read(memory, address, &value, size) ? value : 0;
}

bool jvm_read_string(struct jvm_memory *memory, uint64_t address, char *text, size_t size)
{
	return memchr(text, 0, read_lines(&memory->code, address, text, size));
}

uint64_t jvm_read_into_fingerprint(struct jvm_memory *memory, uint64_t address,
				   struct fingerprint *fingerprint)
{
	g_assert(fingerprint->count < MAX_FINGERPRINT_WORDS);
	fingerprint->addresses[fingerprint->count] = address;
	return fingerprint->words[fingerprint->count++] = jvm_read_pointer(memory, address);
}

bool jvm_fingerprint_matches(struct jvm_memory *memory, const struct fingerprint *fingerprint)
{
	struct iovec ranges[MAX_FINGERPRINT_WORDS];
	uint64_t words[MAX_FINGERPRINT_WORDS];
	size_t size = fingerprint->count * sizeof(*words);

	for (size_t i = 0; i < fingerprint->count; i++)
		ranges[i] = (struct iovec){ GSIZE_TO_POINTER(fingerprint->addresses[i]), sizeof(*words) };
	return fetch(memory, ranges, fingerprint->count, words, size) &&
	       !memcmp(words, fingerprint->words, size);
}
