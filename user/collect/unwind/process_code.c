#include "collect/unwind/process_code.h"

#include "collect/process/procfs.h"
#include "collect/unwind/runtime_hooks.h"

#define CODE_PAGE_BYTES 4096
#define CACHED_PAGE_BITS 7

struct code_page {
	struct code_key key;
	uint64_t read_at;
	uint8_t bytes[CODE_PAGE_BYTES];
};

struct mapping *process_code_mapping(const struct process_code *code, uint64_t address)
{
	struct mapping *mapping = address_space_find(&code->process->space, address);

	if (mapping && !mapping->file)
		file_table_open(code->files, code->process->pid, code->tid, mapping);
	return mapping;
}

const struct code_generator *process_code_generator(const struct process_code *code)
{
	code->runtimes->find_generator(code);
	return &code->process->generator;
}

struct code_key process_code_key(const struct process_code *code, const struct mapping *mapping,
				 uint64_t address)
{
	if (mapping->file)
		return (struct code_key){ (uint64_t)mapping->file->id << 1,
					  mapping_file_offset(mapping, address) };
	return (struct code_key){ (uint64_t)code->process->serial << 1 | 1, address };
}

static bool fetch(const struct process_code *code, const struct mapping *mapping, uint64_t offset,
		  uint8_t *bytes)
{
	if (!mapping->file)
		return process_memory_read(code->process->io, code->tid, offset, bytes, CODE_PAGE_BYTES) ||
		       process_memory_read(code->process->io, code->process->pid, offset, bytes,
					   CODE_PAGE_BYTES);
	memset(bytes, 0, CODE_PAGE_BYTES);
	return binary_read_at(mapping->file->binary, offset, bytes, CODE_PAGE_BYTES) &&
	       binary_is_intact(mapping->file->binary);
}

static const uint8_t *page_at(const struct process_code *code, uint64_t address)
{
	const struct mapping *mapping = process_code_mapping(code, address);
	uint8_t bytes[CODE_PAGE_BYTES];

	if (!mapping)
		return NULL;

	struct code_key key = process_code_key(code, mapping, address - address % CODE_PAGE_BYTES);
	struct code_page *page = &code->pages[code_key_slot(key, CACHED_PAGE_BITS)];
	bool cached = code_key_equal(page->key, key);

	if (cached && (mapping->file || code->time < page->read_at + GENERATED_CODE_FRESH_NS))
		return page->bytes;
	/* If the process has exited, its last ticks use what was read before. */
	if (fetch(code, mapping, key.offset, bytes))
		memcpy(page->bytes, bytes, sizeof(bytes));
	else if (!cached)
		return NULL;
	page->key = key;
	page->read_at = code->time;
	return page->bytes;
}

static size_t read_code(const struct code *base, uint64_t address, void *buffer, size_t size)
{
	const struct process_code *code = (const struct process_code *)base;
	size_t done = 0;

	++*code->reads;
	for (const uint8_t *page; done < size && (page = page_at(code, address + done));) {
		size_t skipped = (address + done) % CODE_PAGE_BYTES;
		size_t part = MIN(size - done, CODE_PAGE_BYTES - skipped);

		memcpy((uint8_t *)buffer + done, page + skipped, part);
		done += part;
	}
	return done;
}

void process_code_init(struct process_code *code, struct file_table *files,
		       const struct runtime_hooks *runtimes)
{
	*code = (struct process_code){
		.code.read = read_code,
		.files = files,
		.runtimes = runtimes,
		.reads = g_new0(uint64_t, 1),
		.pages = g_new0(struct code_page, 1 << CACHED_PAGE_BITS),
	};
}

void process_code_deinit(struct process_code *code)
{
	g_free(code->pages);
	g_free(code->reads);
}
