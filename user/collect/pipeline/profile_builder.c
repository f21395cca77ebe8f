#include "collect/pipeline/profile_builder.h"

#include "collect/jit/jit_symbolizer.h"
#include "collect/pipeline/scheduler_frames.h"
#include "collect/process/cgroups.h"
#include "collect/process/users.h"

#define CACHED_THREAD_BITS 8
#define RECENT_PROCESSES 64

struct profile_builder {
	struct profile *profile;
	struct locator *locator;
	struct jit_symbolizer *jit;
	uint64_t start;
	profile_id unmapped;
	/* Counts the profiles, so that a frame info can tell that its cached location is stale. */
	uint64_t generation;
	struct cached_thread {
		struct sampled_task task;
		uint32_t serial;
		profile_id thread;
		profile_id cgroup_path;
		/* The name that a runtime gave it, or 0. */
		profile_id given_name;
	} threads[1 << CACHED_THREAD_BITS];
	/* For each frame of the batch at hand, the stack that ends with it. */
	GArray *stacks;
	/* By process: its last tick in that batch. Any item that may change names clears these. */
	struct recent_tick {
		uint32_t first_frame, frame_count;
		const struct jit_dialect *dialect;
	} recent[RECENT_PROCESSES];
	struct scheduler_frames *scheduler_frames;
	/* By waker_key(): the waker of each wait whose sample has yet to come. */
	GHashTable *wakers;
	GHashTable *users;
};

static void use_locator(struct profile_builder *builder, struct locator *locator)
{
	struct profile *profile = locator->profile;
	struct profile_library library = { .name = profile_add_string(profile, "[unknown]"),
					   .kind = CODE_UNMAPPED };
	struct profile_function function = { .library = profile_add_library(profile, &library) };

	builder->locator = locator;
	builder->profile = profile;
	builder->generation++;
	memset(builder->threads, 0, sizeof(builder->threads));
	g_hash_table_remove_all(builder->wakers);
	builder->unmapped = profile_add_location(
		profile, &(struct profile_location){ .function = profile_add_function(profile, &function) });
}

struct profile_builder *profile_builder_create(struct locator *locator, uint64_t start)
{
	struct profile_builder *builder = g_new0(struct profile_builder, 1);

	builder->wakers = g_hash_table_new(NULL, NULL);
	builder->scheduler_frames = scheduler_frames_create(locator->kernel);
	use_locator(builder, locator);
	builder->start = start;
	builder->users = local_users_read("/etc/passwd");
	builder->stacks = g_array_new(FALSE, FALSE, sizeof(profile_id));
	builder->jit =
		jit_symbolizer_create(symbolizer_io(locator->symbolizer), locator->profile, locator->run);
	return builder;
}

void profile_builder_destroy(struct profile_builder *builder)
{
	jit_symbolizer_destroy(builder->jit);
	g_array_unref(builder->stacks);
	scheduler_frames_destroy(builder->scheduler_frames);
	g_hash_table_unref(builder->wakers);
	g_hash_table_unref(builder->users);
	g_free(builder);
}

void profile_builder_move(struct profile_builder *builder, struct locator *locator)
{
	jit_symbolizer_move(builder->jit, locator->profile);
	use_locator(builder, locator);
	/* An agent runs for months, and users are added meanwhile. */
	g_hash_table_unref(builder->users);
	builder->users = local_users_read("/etc/passwd");
}

static profile_id add_task_name(struct profile *profile, const char name[TASK_NAME_BYTES])
{
	g_autofree char *text = g_strndup(name, TASK_NAME_BYTES);

	return profile_add_string(profile, text);
}

static profile_id add_cgroup(struct profile *profile, const char *path)
{
	g_autofree char *container = cgroup_path_container(path);
	g_autofree char *unit = cgroup_path_unit(path);
	struct profile_cgroup cgroup = { 0 };

	cgroup.path = profile_add_string(profile, path);
	cgroup.container = profile_add_string(profile, container);
	cgroup.unit = profile_add_string(profile, unit);
	return profile_add_cgroup(profile, &cgroup);
}

static profile_id thread_of(struct profile_builder *builder, const struct tick *tick)
{
	struct profile *profile = builder->profile;
	struct cached_thread *slot = &builder->threads[tick->task.tid % G_N_ELEMENTS(builder->threads)];

	if (slot->serial == tick->process_serial &&
	    g_str_equal(profile_string(profile, slot->cgroup_path), tick->cgroup) &&
	    (tick->thread_name ? g_str_equal(profile_string(profile, slot->given_name), tick->thread_name)
			       : !slot->given_name) &&
	    memcmp(&slot->task, &tick->task, sizeof(tick->task)) == 0)
		return slot->thread;

	/* All the processes outside our PID namespace are one. */
	struct process_identity identity =
		tick->task.pid ? tick->task.identity : (struct process_identity){ 0 };
	struct profile_process process = { .run = builder->locator->run,
					   .pid = tick->task.pid,
					   .serial = tick->process_serial,
					   .name = add_task_name(profile, tick->task.process_name),
					   .start_ns = identity.start_time,
					   .exec_id = identity.exec_id };
	struct profile_thread thread = { .process = profile_add_process(profile, &process),
					 .tid = tick->task.tid,
					 .uid = tick->task.uid };
	g_autofree char *user = local_user_name(builder->users, tick->task.uid);
	profile_id given_name = tick->thread_name ? profile_add_string(profile, tick->thread_name) : 0;

	thread.name = given_name ?: add_task_name(profile, tick->task.thread_name);
	thread.cgroup = add_cgroup(profile, tick->cgroup);
	thread.user = profile_add_string(profile, user);
	*slot = (struct cached_thread){ tick->task, tick->process_serial,
					profile_add_thread(profile, &thread),
					profile_cgroup(profile, thread.cgroup)->path, given_name };
	return slot->thread;
}

static profile_id locate(struct profile_builder *builder, const struct tick *tick, const struct frame *frames,
			 size_t index)
{
	const struct frame *frame = &frames[index];
	profile_id location;

	switch (frame->kind) {
	case CODE_NATIVE:
		location = locate_in_file(builder->locator, frame->binary, frame->address);
		return tick->dialect ? jit_symbolizer_locate_builtin(builder->jit, tick->dialect, location)
				     : location;
	case CODE_KERNEL:
		if (index)
			return locate_kernel_caller(builder->locator, frame->address,
						    frames[index - 1].address);
		return locate_in_kernel(builder->locator, frame->address);
	case CODE_JIT:
		if (frame->has_info ||
		    (frame->info &&
		     !jit_symbolizer_has_files(builder->jit, tick->process_serial, tick->time)))
			return frame_info_locate(frame->info, builder->profile, builder->generation);
		return jit_symbolizer_locate(builder->jit, tick->process_serial, frame->address, tick->time);
	default:
		return builder->unmapped;
	}
}

/* Equal addresses do not suffice in generated code, which changes, or in the kernel: see locate(). */
static bool has_same_name(const struct frame *a, const struct frame *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->kind == CODE_JIT)
		return a->has_info && b->has_info && a->info == b->info;
	return a->kind == CODE_NATIVE && a->binary == b->binary && a->address == b->address;
}

/* A process's ticks have most of their outer frames in common, and those need no lookup. */
static profile_id stack_of(struct profile_builder *builder, const struct tick *tick, const struct frame *all)
{
	struct recent_tick *last = &builder->recent[tick->process_serial % RECENT_PROCESSES];
	profile_id *stacks = (profile_id *)builder->stacks->data, stack = 0;
	size_t first = tick->first_frame, at = first + tick->frame_count;

	if (last->dialect == tick->dialect)
		for (size_t other = last->first_frame + last->frame_count;
		     at > first && other > last->first_frame && has_same_name(&all[at - 1], &all[other - 1]);)
			stack = stacks[--at] = stacks[--other];
	while (at-- > first) {
		struct profile_stack row = { stack, locate(builder, tick, all + first, at - first) };

		stack = stacks[at] = profile_add_stack(builder->profile, &row);
	}
	*last = (struct recent_tick){ tick->first_frame, tick->frame_count, tick->dialect };
	return stack;
}

static profile_id stack_without_tracer(struct profile_builder *builder, struct tick *tick,
				       const struct frame *all)
{
	scheduler_frames_trim(builder->scheduler_frames, tick, all);
	return stack_of(builder, tick, all);
}

static void *waker_key(const struct tick *tick)
{
	return GSIZE_TO_POINTER(tick->woken + ((uint64_t)tick->woken_tid << 42));
}

static void add_waker(struct profile_builder *builder, const struct tick *tick, const struct frame *all)
{
	struct profile_waker waker = { .kind = scheduler_frames_waker(builder->scheduler_frames, tick, all) };

	if (waker.kind == WAKER_UNKNOWN)
		return;
	if (waker.kind == WAKER_THREAD) {
		struct tick trimmed = *tick;

		waker.thread = thread_of(builder, tick);
		waker.stack = stack_without_tracer(builder, &trimmed, all);
	}
	g_hash_table_insert(builder->wakers, waker_key(tick),
			    GUINT_TO_POINTER(profile_add_waker(builder->profile, &waker)));
}

static profile_id waker_of(struct profile_builder *builder, const struct tick *tick)
{
	profile_id waker = GPOINTER_TO_UINT(g_hash_table_lookup(builder->wakers, waker_key(tick)));

	g_hash_table_remove(builder->wakers, waker_key(tick));
	if (waker || tick->role != ROLE_ONGOING_WAIT)
		return waker;
	return profile_add_waker(builder->profile, &(struct profile_waker){ .kind = WAKER_NOT_YET });
}

/* Sets the stack, the time and the waker. */
static void describe_wait(struct profile_builder *builder, const struct tick *tick, const struct frame *all,
			  struct profile_sample *sample)
{
	struct tick trimmed = *tick;

	sample->stack =
		tick->is_swept ? stack_of(builder, tick, all) : stack_without_tracer(builder, &trimmed, all);
	sample->stop = trimmed.stop;
	if (!sample->stack) {
		sample->stack = profile_add_stack(builder->profile,
						  &(struct profile_stack){ .location = builder->unmapped });
		sample->stop = sample->stop ?: STOP_UNREADABLE;
	}
	if (tick->state == STATE_RUNNABLE)
		return;
	sample->time_ns = CLAMP(tick->woken, builder->start, tick->time) - builder->start;
	sample->waker = waker_of(builder, tick);
}

static struct profile_sample sample_of(struct profile_builder *builder, const struct tick *tick,
				       const struct frame *all)
{
	struct profile *profile = builder->profile;
	struct profile_sample sample = {
		.time_ns = tick->time - builder->start,
		.ticks = tick->count,
		.weight = tick->weight,
		.cpu = tick->cpu,
		.event = tick->event + 1,
		.thread = thread_of(builder, tick),
		.stop = tick->stop,
		.state = tick->state,
		.has_user_stack = tick->has_user_stack,
		.unwound_in_kernel = tick->unwound_in_kernel,
		.lacks_runtime_frames = tick->lacks_runtime_frames,
	};

	if (tick->role == ROLE_EVENT)
		sample.stack = stack_of(builder, tick, all);
	else
		describe_wait(builder, tick, all, &sample);
	if (tick->advice)
		profile_add_note(profile,
				 &(struct profile_note){ builder->locator->run,
							 profile_thread(profile, sample.thread)->process,
							 profile_add_string(profile, tick->advice), 0 });
	return sample;
}

static void apply_change(struct profile_builder *builder, const struct item *item)
{
	memset(builder->recent, 0, sizeof(builder->recent));
	if (item->kind == ITEM_KERNEL_SYMBOL)
		kernel_symbolizer_changed(builder->locator->kernel, &item->kernel_symbol);
	else if (item->kind == ITEM_JIT_ORIGIN)
		jit_symbolizer_add_process(builder->jit, item->origin);
	else if (item->kind == ITEM_JIT_ENDED)
		jit_symbolizer_end_process(builder->jit, item->ended.serial, item->ended.time);
	else
		symbolizer_forget(builder->locator->symbolizer, item->closed);
}

void profile_builder_add(struct profile_builder *builder, const struct batch *batch, GArray *samples)
{
	const struct frame *all = (const struct frame *)batch->frames->data;

	memset(builder->recent, 0, sizeof(builder->recent));
	g_array_set_size(builder->stacks, batch->frames->len);
	for (size_t i = 0; i < batch->items->len; i++) {
		const struct item *item = &g_array_index(batch->items, struct item, i);

		if (item->kind == ITEM_TICK) {
			struct profile_sample sample = sample_of(builder, &item->tick, all);

			g_array_append_val(samples, sample);
			batch_prefetch(batch, i, MAX_USER_FRAMES);
		} else if (item->kind == ITEM_WAKER) {
			add_waker(builder, &item->tick, all);
		} else {
			apply_change(builder, item);
		}
	}
	jit_symbolizer_poll(builder->jit, batch->horizon);
}

void profile_builder_finish(struct profile_builder *builder)
{
	jit_symbolizer_finish(builder->jit);
}
