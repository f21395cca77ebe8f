#include "collect/unwind/map_updater.h"

#include "base/clock.h"
#include "collect/runtime/common/readers.h"

/* Stacks are cut until the kernel hears that code was replaced. Where that keeps happening, copies do better.
 */
#define SETTLING_NS NS_PER_SECOND

struct teacher {
	struct block_store *processes;
	const uint32_t *arena;
	bool kernel_walks;
	uint32_t last_generation;
	struct {
		struct taught_process process;
		struct taught_mapping mappings[MAX_TAUGHT_MAPPINGS];
	} block;
};

struct teacher *teacher_create(struct arena arena, bool kernel_walks)
{
	struct teacher *teacher = g_new0(struct teacher, 1);

	teacher->processes = block_store_create(arena);
	teacher->arena = arena.words;
	teacher->kernel_walks = kernel_walks;
	return teacher;
}

void teacher_destroy(struct teacher *teacher)
{
	block_store_destroy(teacher->processes);
	g_free(teacher);
}

bool was_taught(const struct mapping *mapping, uint32_t generation)
{
	return mapping->taught_since && (int32_t)(generation - mapping->taught_since) >= 0;
}

static bool is_settled(const struct mapping *mapping, uint64_t now)
{
	return !mapping->unsettled || now > mapping->since + SETTLING_NS;
}

/* The kernel is then taught only the mappings that stacks have led through. */
static bool is_crowded(const struct address_space *space)
{
	return space->mappings->len > MAX_TAUGHT_MAPPINGS;
}

void teacher_meet(const struct teacher *teacher, const struct process_code *code,
		  const struct mapping *mapping)
{
	struct address_space *space = &code->process->space;

	if (!teacher->kernel_walks)
		return;
	if (!mapping->taught_since && is_settled(mapping, code->time))
		space->stale_in_kernel = true;
	if (!mapping->met) {
		address_space_find(space, mapping->start)->met = true;
		space->stale_in_kernel |= is_crowded(space);
	}
}

static struct taught_mapping describe(const struct process_code *code, const struct mapping *mapping)
{
	struct taught_mapping taught = { .start = mapping->start,
					 .end = mapping->end,
					 .method = METHOD_COPY };

	if (!mapping->file) {
		if (process_code_runtime(code)->frames == FRAMES_KEEP_POINTER &&
		    !readers_step_here(code->process))
			taught.method = METHOD_FRAME_POINTERS;
	} else if (mapping_has_rules(mapping)) {
		taught.method = METHOD_RULES;
		taught.file = mapping->file->id;
		taught.file_offset = mapping->offset;
	}
	return taught;
}

/* Files that other processes have made us open are taught too, since this one is likely to meet them. */
static uint32_t gather_mappings(struct teacher *teacher, const struct process_code *code)
{
	const struct address_space *space = &code->process->space;
	uint32_t count = 0;

	for (size_t i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = address_space_at(space, i);

		if (is_crowded(space) && !mapping->met)
			continue;
		file_table_match(code->files, mapping);
		if ((!mapping->file && mapping->kind != MAPPING_GENERATED) ||
		    !is_settled(mapping, code->time))
			continue;
		if (!mapping->taught_since)
			mapping->taught_since = code->process->generation;
		if (count < MAX_TAUGHT_MAPPINGS)
			teacher->block.mappings[count++] = describe(code, mapping);
	}
	return count;
}

static bool kernel_knows(const struct teacher *teacher, const struct process *process)
{
	const struct block *block = block_store_find(teacher->processes, process->pid);

	return block && ((const struct taught_process *)&teacher->arena[block->word])->generation ==
				process->generation;
}

void teacher_update(struct teacher *teacher, const struct process_code *code)
{
	struct process *process = code->process;

	bool is_stale = process->space.stale_in_kernel && (teacher->kernel_walks || process->runtime.readers);

	if (!process->pid || (kernel_knows(teacher, process) && !is_stale))
		return;
	teacher->last_generation = teacher->last_generation % UINT32_MAX + 1;
	process->generation = teacher->last_generation;
	process->space.stale_in_kernel = false;

	uint32_t count = teacher->kernel_walks ? gather_mappings(teacher, code) : 0;

	teacher->block.process =
		(struct taught_process){ .identity = process->identity, .generation = process->generation };
	readers_teach(process, &teacher->block.process);
	block_store_put(teacher->processes, process->pid, count, &teacher->block,
			WORDS_OF(struct taught_process) + count * WORDS_OF(struct taught_mapping));
}

static bool is_alive(const void *processes, uint64_t pid)
{
	return process_table_has(processes, pid);
}

void teacher_sweep(struct teacher *teacher, const struct process_table *processes)
{
	block_store_sweep(teacher->processes, is_alive, processes);
}
