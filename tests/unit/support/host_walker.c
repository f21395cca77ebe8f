#include "unit/support/host_walker.h"

#include "collect/process/procfs.h"
#include "runtime/common/platform.h"

static struct host_cpu *current;

struct walker_input *walker_memory(void)
{
	return &current->input;
}

struct sample *walker_spare_record(struct walker_input *input G_GNUC_UNUSED)
{
	return (void *)current->spare;
}

bool walker_read(void *buffer, uint64_t address, uint64_t size)
{
	return process_memory_read(current->code->process->io, current->code->tid, address, buffer, size);
}

/* The record is copied, so that the sanitizers see any read past its size. */
bool walker_send(void *context, const struct sample *record, uint64_t size)
{
	struct host_cpu *cpu = context;

	if (cpu->drops_records)
		return false;

	g_autofree struct sample *copy = g_memdup2(record, size);

	cpu->sent[*(const uint32_t *)sample_tail(copy)]++;
	runtime_hooks.on_record(cpu->code, copy);
	return true;
}

static uint64_t accept_walker(void *context G_GNUC_UNUSED, uint32_t runtime G_GNUC_UNUSED,
			      const void *elf G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
	return 1;
}

const struct walker_loader host_loader = { accept_walker, NULL };

void host_walk(struct host_cpu *cpu, void (*walker)(void *context), const struct process_code *code)
{
	struct process_info info = { 0 };

	runtime_hooks.configure(code->process, &info);
	if (!info.runtime.walker)
		return;
	current = cpu;
	cpu->code = code;
	cpu->input.settings = info.runtime;
	cpu->input.own_tid = code->tid;
	cpu->input.registers = cpu->registers;
	cpu->input.thread_pointer = cpu->thread_pointer ?: UINT64_MAX;
	*walker_sample(&cpu->input) =
		(struct sample){ .time = code->time,
				 .task.tid = code->tid,
				 .flags = SAMPLE_HAS_USER_STACK | SAMPLE_IS_RUNTIME_DATA,
				 .runtime = info.runtime.walker };
	walker(cpu);
}
