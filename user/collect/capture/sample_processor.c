#include "collect/capture/sample_processor.h"

#include "base/clock.h"
#include "collect/capture/side_band.h"
#include "collect/capture/wait_ledger.h"
#include "collect/process/cgroups.h"
#include "collect/runtime/common/command.h"
#include "collect/runtime/common/known_files.h"
#include "collect/unwind/unwinder.h"

#define EXPIRY_INTERVAL_NS (250 * NS_PER_MS)
#define SWEEP_INTERVAL_NS (10 * NS_PER_SECOND)

struct sample_processor {
	struct file_table *files;
	struct process_table *processes;
	struct cgroup_names *cgroups;
	struct unwinder *unwinder;
	const struct walker_loader *walkers;
	/* NULL if no walker is to run. */
	struct known_files *known_files;
	struct drain *drain;
	struct batch *batch;
	struct wait_ledger *ledger;
	struct stack_cache *stacks;
	const struct program *program;
	struct user_stack user;
	uint64_t events_lost;
	uint64_t expired_at;
	uint64_t swept_at;
	/* The time of the event or tick at hand. */
	uint64_t now;
};

static void on_file_closed(struct open_file *file, void *context)
{
	struct sample_processor *processor = context;
	struct item item = { .kind = ITEM_FILE_CLOSED, .closed = binary_ref(file->binary) };

	unwinder_forget(file);
	stack_cache_forget_file(processor->stacks, file->binary);
	g_array_append_val(processor->batch->items, item);
}

static void on_process_ended(struct process *process, void *context)
{
	struct sample_processor *processor = context;
	struct item item = { .kind = ITEM_JIT_ENDED, .ended = { process->serial, processor->now } };

	runtimes_destroy(process);
	if (process->announced)
		g_array_append_val(processor->batch->items, item);
}

/* Hands the origin of the process to the thread that names its generated code. The batch owns the result. */
static struct jit_origin *announce(struct sample_processor *processor, struct process *process, uint32_t tid)
{
	struct process_code code = { .files = processor->files, .process = process, .tid = tid };
	struct item item = { .kind = ITEM_JIT_ORIGIN, .origin = jit_origin_take(process, tid) };

	runtimes_describe_generator(&code, item.origin);
	process->announced = true;
	process->announced_generator = process->generator.class;
	g_array_append_val(processor->batch->items, item);
	return item.origin;
}

static struct process *process_by_pid(struct sample_processor *processor, uint32_t pid)
{
	return process_table_find(processor->processes, &(struct sampled_task){ .pid = pid }, false);
}

void sample_processor_add_running(struct sample_processor *processor, uint32_t pid)
{
	process_table_add_running(processor->processes, pid);
}

/* For getting ready, when there is no tick. */
static struct process_code code_of(const struct sample_processor *processor, struct process *process)
{
	return (struct process_code){ .files = processor->files,
				      .walkers = processor->walkers,
				      .known_files = processor->known_files,
				      .process = process,
				      .tid = process ? process->pid : 0 };
}

void sample_processor_expect_running(struct sample_processor *processor, uint32_t pid)
{
	struct process_code code = code_of(processor, process_table_lookup(processor->processes, pid));

	if (code.known_files && code.process)
		runtimes_expect_running(&code);
}

void sample_processor_expect_command(struct sample_processor *processor, const char *text)
{
	struct process_code code = code_of(processor, NULL);

	if (code.known_files)
		runtimes_expect_command(&code, processor->files->finder.roots.io, text);
}

static bool has_generated_code(const struct process *process, uint64_t mapped_since)
{
	for (size_t i = 0; i < process->space.mappings->len; i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);

		if (mapping->kind == MAPPING_GENERATED && mapping->since >= mapped_since)
			return true;
	}
	return false;
}

/* A child with generated code is announced at once, and its parent too, which may be gone by the child's
 * first tick. */
static void on_process_began(struct sample_processor *processor, const struct task_event *event)
{
	struct process *process = process_by_pid(processor, event->pid);

	process->began = event->time;
	if (event->kind != TASK_FORK || !has_generated_code(process, 0))
		return;

	struct process *parent = process_by_pid(processor, event->parent);

	if (!parent->announced)
		announce(processor, parent, parent->pid);
	announce(processor, process, process->pid)->forked_from = parent->serial;
}

static void on_task_event(void *context, const struct task_event *event)
{
	struct sample_processor *processor = context;
	const struct process *replaced =
		event->kind == TASK_EXEC ? process_table_lookup(processor->processes, event->pid) : NULL;
	/* Code that the process has only inherited does not count, since that is in its parent's map. */
	bool ends_generated_code = replaced && has_generated_code(replaced, replaced->began);

	processor->now = event->time;
	processor->events_lost += event->lost;
	process_table_apply(processor->processes, event);
	if (!event->pid)
		return;
	if (event->kind == TASK_EXIT)
		stack_cache_forget_thread(processor->stacks, event->tid);
	if (ends_generated_code)
		process_by_pid(processor, event->pid)->follows_generated_code = true;
	if (event->kind == TASK_FORK || event->kind == TASK_EXEC)
		on_process_began(processor, event);
	else if (event->kind == TASK_MAP && jitdump_marker_pid(event->path))
		announce(processor, process_by_pid(processor, event->pid), event->tid);
}

void sample_processor_missed_events(struct sample_processor *processor)
{
	uint64_t now = monotonic_ns();

	on_task_event(processor,
		      &(struct task_event){ .kind = TASK_EVENTS_LOST, .time = processor->now, .until = now });
}

static void on_side_band(void *context, const struct perf_event_header *record)
{
	struct sample_processor *processor = context;
	struct kernel_symbol_event symbol;
	struct task_event event;
	const char *path;
	uint64_t id;

	if (side_band_task_event(record, &event)) {
		on_task_event(processor, &event);
	} else if (side_band_new_cgroup(record, &id, &path)) {
		cgroup_names_add(processor->cgroups, id, path);
	} else if (side_band_kernel_symbol(record, &symbol)) {
		struct item item = { .kind = ITEM_KERNEL_SYMBOL, .kernel_symbol = symbol };

		item.kernel_symbol.name = g_strdup(symbol.name);
		g_array_append_val(processor->batch->items, item);
	}
}

static void unread(void *process, const struct task_event *later)
{
	process_unread(process, later);
}

static struct process *process_of(struct sample_processor *processor, const struct sample *sample)
{
	bool has_user_stack = sample->flags & SAMPLE_HAS_USER_STACK;
	struct process *process = process_table_find(processor->processes, &sample->task, has_user_stack);

	if (has_user_stack && process->needs_reading && process_read_mappings(process, &sample->task))
		drain_look_ahead(processor->drain, unread, process);
	if (has_user_stack && !process->sampled)
		root_table_note(&processor->files->finder.roots, sample->task.tid);
	process->sampled |= has_user_stack;
	return process;
}

static struct frame *add_frames(struct batch *batch, size_t count)
{
	size_t first = batch->frames->len;

	return count ? &g_array_index(g_array_set_size(batch->frames, first + count), struct frame, first)
		     : NULL;
}

static void add_kernel_frames(struct batch *batch, const struct sample *sample)
{
	struct frame *added = add_frames(batch, sample->kernel_frames);

	for (size_t i = 0; i < sample->kernel_frames; i++)
		added[i] = (struct frame){ .kind = CODE_KERNEL, .address = sample->frames[i] - (i > 0) };
}

/* Code that was mapped after @since may not be what all of the ticks ran. */
static void add_user_frames(struct sample_processor *processor, uint64_t since)
{
	size_t count = processor->user.count;
	struct frame *added = add_frames(processor->batch, count);

	for (size_t i = 0; i < count; i++) {
		struct user_frame *frame = user_stack_at(&processor->user, i);
		const struct mapping *mapping = frame->mapping;

		if (frame->info) {
			added[i] = (struct frame){ .kind = CODE_JIT,
						   .has_info = !frame->info->is_placeholder,
						   .info = frame->info,
						   .address = frame->address };
			g_ptr_array_add(processor->batch->infos, g_steal_pointer(&frame->info));
		} else if (!mapping || (mapping->replaces && mapping->since > since)) {
			added[i] = (struct frame){ .kind = CODE_UNMAPPED };
		} else if (mapping->file) {
			added[i] = (struct frame){ .kind = CODE_NATIVE,
						   .binary = mapping->file->binary,
						   .address = mapping_file_offset(mapping, frame->address) };
		} else {
			added[i] = (struct frame){ .kind = CODE_JIT, .address = frame->address };
		}
	}
}

static void note_generated_frames(struct sample_processor *processor, struct process *process,
				  const struct tick *tick)
{
	const struct frame *frames =
		&g_array_index(processor->batch->frames, struct frame, tick->first_frame);

	for (size_t i = 0; i < tick->frame_count; i++) {
		if (frames[i].kind == CODE_JIT && !frames[i].has_info) {
			runtime_hooks.find_generator(&(struct process_code){
				.files = processor->files, .process = process, .tid = tick->task.tid });
			if (!process->announced || process->announced_generator != process->generator.class)
				announce(processor, process, tick->task.tid);
			processor->batch->is_perishable = true;
			return;
		}
	}
}

/* An interpreter's builtins stand in for the functions that they run, unless the runtime has named those. */
static const struct jit_dialect *dialect_of(const struct process *process, const struct batch *batch,
					    const struct tick *tick)
{
	for (size_t i = 0; process->generator.class && i < tick->frame_count; i++)
		if (g_array_index(batch->frames, struct frame, tick->first_frame + i).has_info)
			return NULL;
	return process->generator.class ? process->generator.class->dialect : NULL;
}

static bool ends_in_stalled_file(const struct user_stack *user)
{
	const struct mapping *mapping = user->count ? user_stack_at(user, user->count - 1)->mapping : NULL;

	return mapping && mapping->file && binary_is_stalled(mapping->file->binary);
}

static const char *advice_for(const struct process *process, const struct sample *sample,
			      const struct user_stack *user)
{
	if (user->stop != STOP_NO_RULE && user->stop != STOP_UNMAPPED)
		return NULL;
	if (!process->pid)
		return "It is outside sysprof's PID namespace. Run sysprof on the host, or with the host's "
		       "PIDs.";
	if (ends_in_stalled_file(user))
		return "Its stacks end in a file whose file system did not answer in time.";
	if (sample->flags & SAMPLE_32_BIT)
		return "It is a 32-bit program, whose stacks sysprof does not unwind.";
	return runtimes_opaque_advice(process);
}

/* Adds the sample's frames to the batch. The result has no count yet, and owns its strings. */
static struct tick tick_of(struct sample_processor *processor, uint32_t cpu, const struct sample *sample,
			   uint64_t since)
{
	processor->now = sample->time;

	struct process *process = process_of(processor, sample);
	struct batch *batch = processor->batch;
	struct tick tick = {
		.time = sample->time,
		.task = sample->task,
		.process_serial = process->serial,
		.cpu = cpu,
		.event = sample->event,
		.role = sample->role,
		.first_frame = batch->frames->len,
		.stop = sample->stop,
		.has_user_stack = sample->flags & SAMPLE_HAS_USER_STACK,
	};

	add_kernel_frames(batch, sample);
	if (tick.has_user_stack && (sample->user_frames || (sample->flags & SAMPLE_HAS_COPY))) {
		unwinder_unwind(processor->unwinder, process, sample, &processor->user);
		tick.stop = processor->user.stop;
		tick.lacks_runtime_frames = processor->user.lacks_runtime_frames;
		tick.unwound_in_kernel = !(sample->flags & (SAMPLE_HAS_COPY | SAMPLE_32_BIT)) &&
					 tick.stop != STOP_NOT_UNWOUND && tick.stop != STOP_BUFFER_FULL &&
					 process->pid;
		tick.advice = processor->user.advice ?: advice_for(process, sample, &processor->user);
		if (processor->user.thread_name)
			tick.thread_name = g_ref_string_acquire(processor->user.thread_name);
		add_user_frames(processor, since);
	}
	process_settle_name(process, &tick.task, sample->flags & SAMPLE_IN_EXEC);
	tick.frame_count = batch->frames->len - tick.first_frame;
	note_generated_frames(processor, process, &tick);
	tick.dialect = dialect_of(process, batch, &tick);
	tick.cgroup = cgroup_names_find(processor->cgroups, sample->task.cgroup, process, sample->time);
	batch->is_perishable |= tick.has_user_stack && (!tick.unwound_in_kernel || tick.stop != STOP_ROOT);
	return tick;
}

static void add_ticks(struct batch *batch, struct tick tick, enum thread_state state, uint32_t count,
		      uint64_t weight)
{
	struct item item = { .kind = ITEM_TICK, .tick = tick };

	item.tick.state = state;
	item.tick.count = count;
	item.tick.weight = count * weight;
	g_array_append_val(batch->items, item);
	batch->ticks += count;
}

/* The blocked and the runnable part become an item each, with the same frames. @known is a stack that a
 * survey read during the wait, or NULL. */
static void add_wait(struct sample_processor *processor, uint32_t cpu, const struct sample *sample,
		     uint64_t since, const struct cached_stack *known)
{
	struct sampled_wait wait = sample->wait;

	wait_ledger_enter(processor->ledger, sample->task.tid, &wait, sample->role == ROLE_WAIT,
			  sample->time);
	if (!wait.blocked_ticks && !wait.runnable_ticks)
		return;

	struct tick tick = tick_of(processor, cpu, sample, since);

	if (known && !tick.frame_count)
		cached_stack_copy(known, &tick, processor->batch);
	else if (known)
		cached_stack_mend(known, &tick, processor->batch);
	tick.time = MIN(tick.time, processor->program->wall_span->end);
	tick.woken_tid = sample->task.tid;
	tick.woken = wait.woken;
	if (wait.blocked_ticks && wait.runnable_ticks) {
		g_ref_string_acquire(tick.cgroup);
		if (tick.thread_name)
			g_ref_string_acquire(tick.thread_name);
	}
	if (wait.blocked_ticks)
		add_ticks(processor->batch, tick, sample->state, wait.blocked_ticks, sample->weight);
	if (wait.runnable_ticks)
		add_ticks(processor->batch, tick, STATE_RUNNABLE, wait.runnable_ticks, sample->weight);
}

static void add_ended_wait(struct sample_processor *processor, uint32_t cpu, const struct sample *sample)
{
	add_wait(processor, cpu, sample, UINT64_MAX, stack_cache_find_ended(processor->stacks, sample));
	stack_cache_forget_thread(processor->stacks, sample->task.tid);
}

static void add_waker(struct sample_processor *processor, uint32_t cpu, const struct sample *sample)
{
	struct item item = { .kind = ITEM_WAKER, .tick = tick_of(processor, cpu, sample, UINT64_MAX) };

	item.tick.woken_tid = sample->woken_tid;
	item.tick.woken = sample->time;
	g_array_append_val(processor->batch->items, item);
}

static void on_sample(void *context, uint32_t cpu, const struct sample *sample)
{
	struct sample_processor *processor = context;

	if (sample->flags & SAMPLE_IS_OUTER_COPY)
		unwinder_add_outer_copy(processor->unwinder, sample);
	else if (sample->flags & SAMPLE_IS_RUNTIME_DATA)
		unwinder_add_runtime_data(processor->unwinder, process_of(processor, sample), sample);
	else if (sample->role == ROLE_EVENT)
		add_ticks(processor->batch, tick_of(processor, cpu, sample, UINT64_MAX), STATE_RUNNING, 1,
			  sample->weight);
	else if (sample->role == ROLE_WAIT)
		add_ended_wait(processor, cpu, sample);
	else
		add_waker(processor, cpu, sample);
}

static void on_overflow(void *context, uint32_t cpu, const struct overflow_slot *slot, uint32_t ticks)
{
	struct sample_processor *processor = context;
	g_autofree struct sample *sample = g_malloc(sizeof(*sample) + sizeof(slot->ip));

	*sample = (struct sample){
		.time = slot->last_time,
		.weight = slot->weight,
		.event = slot->event,
		.task = slot->task,
		.kernel_frames = slot->in_kernel,
		.user_frames = !slot->in_kernel,
		.flags = slot->flags,
		.stop = STOP_BUFFER_FULL,
	};
	sample->frames[0] = slot->ip;
	if (slot->state == STATE_RUNNING) {
		add_ticks(processor->batch, tick_of(processor, cpu, sample, slot->first_time), STATE_RUNNING,
			  ticks, slot->weight);
		return;
	}
	sample->role = ROLE_WAIT;
	sample->state = slot->state;
	sample->wait = (struct sampled_wait){ slot->last_time, slot->last_tick, .blocked_ticks = ticks };
	add_wait(processor, cpu, sample, slot->first_time, NULL);
}

struct stack_cache *sample_processor_stacks(struct sample_processor *processor)
{
	return processor->stacks;
}

struct runtime_settings sample_processor_runtime_settings(struct sample_processor *processor,
							  const struct sampled_task *task)
{
	const struct process *process = process_table_lookup(processor->processes, task->pid);
	struct process_info info = { 0 };

	if (process)
		runtime_hooks.configure(process, &info);
	return info.runtime;
}

struct cached_stack *sample_processor_cache_stack(struct sample_processor *processor,
						  const struct swept_wait *wait, const GPtrArray *records)
{
	for (size_t i = 0; i + 1 < records->len; i++)
		on_sample(processor, wait->cpu, records->pdata[i]);

	struct tick tick = tick_of(processor, wait->cpu, records->pdata[records->len - 1], UINT64_MAX);
	struct cached_stack *stack = stack_cache_put(processor->stacks, wait, &tick, processor->batch);

	g_array_set_size(processor->batch->frames, tick.first_frame);
	tick_clear(&tick);
	return stack;
}

void sample_processor_add_open_wait(struct sample_processor *processor, const struct swept_wait *wait,
				    uint64_t until, const struct cached_stack *stack)
{
	struct sample sample = { .time = until,
				 .weight = wait->period_ns,
				 .task = wait->task,
				 .event = wait->event,
				 .role = ROLE_ONGOING_WAIT,
				 .state = wait->state,
				 .wait = wait->ticks };

	add_wait(processor, wait->cpu, &sample, UINT64_MAX, stack);
}

struct sample_processor *sample_processor_create(struct io_context *io, struct program *program, GArray *cpus,
						 const struct walker_loader *walkers, bool calls_walkers)
{
	struct sample_processor *processor = g_new0(struct sample_processor, 1);
	struct drain_handlers handlers = { on_side_band, on_task_event, on_sample, on_overflow, processor };

	processor->files = file_table_create(io, on_file_closed, processor);
	processor->processes = process_table_create(processor->files, on_process_ended, processor);
	processor->cgroups = cgroup_names_create();
	processor->unwinder = unwinder_create(processor->files, program->processes, program->rules,
					      &runtime_hooks, walkers);
	processor->walkers = walkers;
	if (walkers && calls_walkers)
		processor->known_files = known_files_create(program_list_file, program);
	unwinder_keep_files_in(processor->unwinder, processor->known_files);
	processor->batch = batch_create(NULL);
	processor->ledger = wait_ledger_create();
	processor->stacks = stack_cache_create();
	processor->program = program;
	processor->drain = drain_create(cpus, program->reports, handlers);
	return processor;
}

void sample_processor_destroy(struct sample_processor *processor)
{
	drain_destroy(processor->drain);
	process_table_destroy(processor->processes);
	file_table_destroy(processor->files);
	unwinder_destroy(processor->unwinder);
	g_clear_pointer(&processor->known_files, known_files_destroy);
	cgroup_names_destroy(processor->cgroups);
	batch_destroy(processor->batch);
	wait_ledger_destroy(processor->ledger);
	stack_cache_destroy(processor->stacks);
	user_stack_deinit(&processor->user);
	g_free(processor);
}

uint64_t sample_processor_drain(struct sample_processor *processor)
{
	return drain_run(processor->drain);
}

struct batch *sample_processor_take_batch(struct sample_processor *processor, uint64_t horizon)
{
	if (horizon - processor->expired_at > EXPIRY_INTERVAL_NS) {
		processor->now = horizon;
		process_table_expire(processor->processes, horizon);
		file_table_expire(processor->files, horizon);
		processor->expired_at = horizon;
	}
	if (horizon - processor->swept_at > SWEEP_INTERVAL_NS) {
		unwinder_sweep(processor->unwinder, processor->processes);
		wait_ledger_expire(processor->ledger, horizon);
		processor->swept_at = horizon;
	}

	struct batch *batch = processor->batch;

	processor->batch = batch_create(batch);
	batch->horizon = horizon;
	batch->counters[COUNTER_TASK_EVENTS_LOST] = processor->events_lost;
	return batch;
}
