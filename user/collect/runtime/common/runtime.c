#include "collect/runtime/common/runtime.h"

#include "binary/dynamic.h"

/* No runtime that generates code is smaller. */
#define LEAST_RUNTIME_BYTES (1 << 20)

static const struct runtime_class *const classes[] = {
	&python_runtime,
	&hotspot_runtime,
	NULL,
};

#define EACH_READER(runtime, process)                                                                        \
	for (struct runtime * (runtime) = (process)->runtime.readers; (runtime); (runtime) = (runtime)->next)

static const struct runtime_class *class_of(struct open_file *file)
{
	struct exported_symbol symbol;

	for (size_t i = 0; classes[i] && !file->runtime_known && !file->runtime; i++)
		if (dynamic_symbol_find(file->binary, classes[i]->symbol, &symbol))
			file->runtime = classes[i];
	file->runtime_known = true;
	return file->runtime;
}

bool mapping_find_bias(const struct mapping *mapping, uint64_t *bias)
{
	const struct binary *binary = mapping->file->binary;

	for (const struct binary_segment *at = binary->segments;
	     at < binary->segments + binary->segment_count; at++) {
		*bias = mapping->start - mapping->offset + at->offset - at->address;
		if (at->executable && at->offset < mapping_file_offset(mapping, mapping->end) &&
		    at->offset + at->size > mapping->offset)
			return true;
	}
	return false;
}

static void meet_file(const struct process_code *code, const struct mapping *mapping)
{
	const struct runtime_class *class = class_of(mapping->file);
	struct process *process = code->process;
	uint64_t bias;

	/* One that steps has no stack to step in. */
	if (!class || (class->step && code->by_frame_pointers))
		return;
	EACH_READER(runtime, process)
		if (runtime->class == class)
			return;
	if (!mapping_find_bias(mapping, &bias))
		return;

	struct runtime *runtime = class->create(code, mapping->file->binary, bias);

	runtime->class = class;
	runtime->next = process->runtime.readers;
	process->runtime.readers = runtime;
	process->space.stale_in_kernel = true;
}

/* A stack that starts in generated code may never get as far as the file of the runtime that made it. */
static void meet_generated_code(const struct process_code *code)
{
	struct process *process = code->process;

	if (process->runtime.mappings_met == process->space.mappings->len)
		return;
	process->runtime.mappings_met = process->space.mappings->len;
	for (size_t i = 0; i < process->space.mappings->len; i++) {
		struct mapping *mapping = address_space_at(&process->space, i);

		if (mapping->kind != MAPPING_FILE || mapping->end - mapping->start < LEAST_RUNTIME_BYTES)
			continue;
		file_table_open(code->files, process->pid, code->tid, mapping);
		if (mapping->file)
			meet_file(code, mapping);
	}
}

void runtimes_on_mapping(const struct process_code *code, const struct mapping *mapping)
{
	if (mapping->file)
		meet_file(code, mapping);
	else
		meet_generated_code(code);
}

void runtimes_destroy(struct process *process)
{
	for (struct runtime *runtime; (runtime = process->runtime.readers);) {
		process->runtime.readers = runtime->next;
		runtime->class->destroy(runtime);
	}
}

bool runtimes_step_here(const struct process *process)
{
	EACH_READER(runtime, process)
		if (runtime->steps)
			return true;
	return false;
}

int runtimes_step(const struct process_code *code, struct user_stack *frames, struct registers *registers,
		  struct stack_memory *stack)
{
	int status = STEP_DECLINED;

	EACH_READER(runtime, code->process)
		if (status == STEP_DECLINED && runtime->class->step)
			status = runtime->class->step(runtime, code, frames, registers, stack);
	return status;
}

void runtimes_configure(const struct process *process, struct process_info *taught)
{
	EACH_READER(runtime, process)
		if (runtime->class->configure)
			runtime->class->configure(runtime, taught);
}

void runtimes_on_record(const struct process_code *code, const struct sample *record)
{
	EACH_READER(runtime, code->process)
		if (runtime->class->on_record)
			runtime->class->on_record(runtime, code, record);
}

void runtimes_finish(const struct process_code *code, struct user_stack *frames)
{
	EACH_READER(runtime, code->process)
		if (runtime->class->finish)
			runtime->class->finish(runtime, code, frames);
}
