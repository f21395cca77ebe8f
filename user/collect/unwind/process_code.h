/*
 * The process whose stack is being unwound, at the tick at hand. It reads that process's code by its
 * addresses there, from the mapped files or from its memory, and counts the work that this takes.
 */
#pragma once

#include "arch/arch.h"
#include "collect/process/process_table.h"

struct process_code {
	struct code code;
	struct file_table *files;
	const struct runtime_hooks *runtimes;
	/* NULL if the memory of runtimes is not to be read. */
	const struct walker_loader *walkers;
	/* NULL, or where runtimes keep what they know of files. */
	struct known_files *known_files;
	struct code_page *pages;
	/* How many reads there have been. */
	uint64_t *reads;
	/* Set these for each tick. */
	struct process *process;
	uint32_t tid;
	uint64_t time;
	/* The kernel followed frame pointers, and read nothing else. */
	bool by_frame_pointers;
};

/*
 * Work is counted in bytes of CFI, of which some 200 are run in a microsecond. Each process may use a burst,
 * and then a little for each tick, so that none can hold up the drain.
 */
#define BURST_OF_WORK (32 << 20)
#define WORK_PER_TICK (48 << 10)
#define WORK_PER_CODE_READ 32

static inline bool process_code_is_overdrawn(const struct process_code *code)
{
	return code->process->unwind_debt > BURST_OF_WORK;
}

/* Generated code may be rewritten, so what was read of it is trusted only this long. */
#define GENERATED_CODE_FRESH_NS 100000000

void process_code_init(struct process_code *code, struct file_table *files,
		       const struct runtime_hooks *runtimes);
void process_code_deinit(struct process_code *code);

/* The mapping at @address, with its file opened; or NULL. */
struct mapping *process_code_mapping(const struct process_code *code, uint64_t address);

/* The generator of the process at hand, which is looked for if it is not known. */
const struct code_generator *process_code_generator(const struct process_code *code);

/* Identifies an address of code. For code in a file, it is the same in every process that maps the file. */
struct code_key {
	uint64_t owner;
	uint64_t offset;
};

struct code_key process_code_key(const struct process_code *code, const struct mapping *mapping,
				 uint64_t address);

static inline bool code_key_equal(struct code_key a, struct code_key b)
{
	return a.owner == b.owner && a.offset == b.offset;
}

static inline size_t code_key_slot(struct code_key key, int bits)
{
	return (key.offset + (key.owner << 40)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline bool mapping_has_rules(const struct mapping *mapping)
{
	return mapping->file && !mapping->file->binary->problem &&
	       !((mapping->offset | mapping_file_offset(mapping, mapping->end)) >> FILE_OFFSET_BITS);
}
