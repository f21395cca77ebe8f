#include "unit/support/host_walker.h"

#include "collect/process/procfs.h"

static bool read_memory(void *context, void *buffer, uint64_t address, uint64_t size)
{
	const struct host_cpu *cpu = context;

	return process_memory_read(cpu->code->process->io, cpu->code->tid, address, buffer, size);
}

/* The record is copied, so that the sanitizers see any read past its size. */
static bool send_record(void *context, const struct sample *record, uint64_t size)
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
	cpu->host.read = read_memory;
	cpu->host.send = send_record;
	cpu->host.context = cpu;
	cpu->code = code;
	cpu->host.input.settings = info.runtime;
	cpu->host.input.own_tid = code->tid;
	cpu->host.input.registers = cpu->registers;
	cpu->host.input.thread_pointer = cpu->thread_pointer ?: UINT64_MAX;
	*walker_sample(&cpu->host.input) =
		(struct sample){ .time = code->time,
				 .task.tid = code->tid,
				 .flags = SAMPLE_HAS_USER_STACK | SAMPLE_IS_RUNTIME_DATA,
				 .runtime = info.runtime.walker };
	walker_host_run(&cpu->host, walker);
}
