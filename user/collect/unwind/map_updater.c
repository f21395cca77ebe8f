#include "collect/unwind/map_updater.h"

#include "base/clock.h"
#include "collect/unwind/runtime_hooks.h"

/*
 * Code that has just replaced other code is not uploaded for this long. Each replacement cuts stacks until
 * the next upload, so a program that keeps reloading plug-ins gets better stacks from copies.
 */
#define SETTLING_NS NS_PER_SECOND

struct map_updater {
	struct block_store *processes;
	const uint32_t *arena;
	bool kernel_walks;
	uint32_t last_generation;
	struct {
		struct process_info process;
		struct mapping_info mappings[MAX_UPLOADED_MAPPINGS];
		/* Room for what follows the last mapping. */
		struct checked_frame room;
	} block;
	/* Its rule is RULE_NONE unless a mapping in @block has METHOD_FIXED_FRAME. */
	struct checked_frame checked;
};

struct map_updater *map_updater_create(struct arena arena, bool kernel_walks)
{
	struct map_updater *updater = g_new0(struct map_updater, 1);

	updater->processes = block_store_create(arena);
	updater->arena = arena.words;
	updater->kernel_walks = kernel_walks;
	return updater;
}

void map_updater_destroy(struct map_updater *updater)
{
	block_store_destroy(updater->processes);
	g_free(updater);
}

bool was_uploaded(const struct mapping *mapping, uint32_t generation)
{
	return mapping->uploaded_since && (int32_t)(generation - mapping->uploaded_since) >= 0;
}

static bool is_settled(const struct mapping *mapping, uint64_t now)
{
	return !mapping->unsettled || now > mapping->since + SETTLING_NS;
}

/* Of a process with this many mappings, only those that stacks have led through are uploaded. */
static bool is_crowded(const struct address_space *space)
{
	return space->mappings->len > MAX_UPLOADED_MAPPINGS;
}

void map_updater_on_mapping(const struct map_updater *updater, const struct process_code *code,
			    const struct mapping *mapping)
{
	struct address_space *space = &code->process->space;

	if (!updater->kernel_walks)
		return;
	if (!mapping->uploaded_since && is_settled(mapping, code->time))
		space->stale_in_kernel = true;
	if (!mapping->was_in_stack) {
		address_space_find(space, mapping->start)->was_in_stack = true;
		space->stale_in_kernel |= is_crowded(space);
	}
}

static enum mapping_method method_for_generated(struct map_updater *updater, const struct process_code *code,
						const struct mapping *mapping)
{
	struct fixed_frame fixed;

	if (!code->runtimes->fixed_frame(code, mapping, &fixed))
		return process_code_generator(code)->frames == FRAMES_KEEP_POINTER ? METHOD_FRAME_POINTERS
										   : METHOD_COPY;
	if (fixed.rule.kind == RULE_FRAME_POINTER)
		return METHOD_FRAME_POINTERS;
	updater->checked.frame = fixed;
	memcpy(updater->checked.callers, code->process->fixed_frame_callers,
	       sizeof(updater->checked.callers));
	return METHOD_FIXED_FRAME;
}

static struct mapping_info describe(struct map_updater *updater, const struct process_code *code,
				    const struct mapping *mapping)
{
	struct mapping_info info = { .start = mapping->start, .end = mapping->end, .method = METHOD_COPY };
	bool is_claimed = code->runtimes->claims(code->process, mapping);

	if (!mapping->file) {
		enum mapping_method method = method_for_generated(updater, code, mapping);

		info.method = is_claimed ? METHOD_COPY : method;
	} else if (mapping_has_rules(mapping) && !is_claimed) {
		info.method = METHOD_RULES;
		info.file = mapping->file->id;
		info.file_offset = mapping->offset;
	}
	return info;
}

/* A file that was opened for another process is uploaded too, since this one is likely to run it. */
static uint32_t gather_mappings(struct map_updater *updater, const struct process_code *code)
{
	const struct address_space *space = &code->process->space;
	uint32_t count = 0;

	for (size_t i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);

		if (is_crowded(space) && !mapping->was_in_stack)
			continue;
		file_table_match(code->files, mapping);
		if ((!mapping->file && mapping->kind != MAPPING_GENERATED) ||
		    !is_settled(mapping, code->time))
			continue;
		if (!mapping->uploaded_since)
			mapping->uploaded_since = code->process->generation;
		if (count < MAX_UPLOADED_MAPPINGS)
			updater->block.mappings[count++] = describe(updater, code, mapping);
	}
	return count;
}

static bool kernel_knows(const struct map_updater *updater, const struct process *process)
{
	const struct block *block = block_store_find(updater->processes, process->pid);

	return block &&
	       ((const struct process_info *)&updater->arena[block->word])->generation == process->generation;
}

static void put_block(struct map_updater *updater, uint32_t pid, uint32_t count, uint32_t words)
{
	size_t unused = updater->block.process.runtime.walker ? 0 : RUNTIME_OPAQUE_BYTES;
	void *start = memmove((char *)&updater->block + unused, &updater->block, SHORT_PROCESS_INFO_BYTES);

	block_store_put(updater->processes, pid, count, start, words - unused / sizeof(uint32_t));
}

void map_updater_update(struct map_updater *updater, const struct process_code *code)
{
	struct process *process = code->process;
	bool is_stale = process->space.stale_in_kernel && (updater->kernel_walks || process->runtimes);

	if (!process->pid || (kernel_knows(updater, process) && !is_stale))
		return;
	if (code->walkers)
		code->runtimes->before_upload(code);
	updater->last_generation = updater->last_generation % UINT32_MAX + 1;
	process->generation = updater->last_generation;
	process->space.stale_in_kernel = false;
	updater->checked.frame.rule.kind = RULE_NONE;

	uint32_t count = updater->kernel_walks ? gather_mappings(updater, code) : 0;
	uint32_t words = WORDS_OF(struct process_info) + count * WORDS_OF(struct mapping_info);

	if (updater->checked.frame.rule.kind != RULE_NONE) {
		memcpy((uint32_t *)&updater->block + words, &updater->checked, sizeof(updater->checked));
		words += WORDS_OF(struct checked_frame);
	}
	updater->block.process =
		(struct process_info){ .identity = process->identity, .generation = process->generation };
	code->runtimes->configure(process, &updater->block.process);
	put_block(updater, process->pid, count, words);
}

static bool is_alive(const void *processes, uint64_t pid)
{
	return process_table_lookup(processes, pid);
}

void map_updater_sweep(struct map_updater *updater, const struct process_table *processes)
{
	block_store_sweep(updater->processes, is_alive, processes);
}
