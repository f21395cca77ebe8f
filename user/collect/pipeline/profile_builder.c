#include "collect/pipeline/profile_builder.h"

#include "collect/jit/jit_symbolizer.h"
#include "collect/process/cgroup_path.h"

#define CACHED_THREAD_BITS 8
#define RECENT_PROCESSES 64

struct transcriber {
	struct profile *profile;
	struct namer *namer;
	struct jit_namer *jit;
	profile_id event;
	profile_id run;
	uint64_t start;
	profile_id unmapped;
	/* How many profiles there have been. */
	uint64_t generation;
	struct cached_thread {
		struct sampled_task task;
		uint32_t serial;
		profile_id thread;
		profile_id cgroup_path;
	} threads[1 << CACHED_THREAD_BITS];
	/* For each frame of the batch at hand, the stack that ends with it. */
	GArray *stacks;
	/* By process: its last tick in that batch, unless what names its frames has changed since. */
	const struct tick *recent[RECENT_PROCESSES];
};

static profile_id unmapped_location(struct profile *profile)
{
	struct profile_library library = { .name = profile_add_string(profile, "[unknown]"),
					   .kind = CODE_UNMAPPED };
	struct profile_function function = { .library = profile_add_library(profile, &library) };

	return profile_add_location(
		profile, &(struct profile_location){ .function = profile_add_function(profile, &function) });
}

struct transcriber *transcriber_create(struct profile *profile, struct namer *namer, profile_id event,
				       uint64_t start)
{
	struct transcriber *transcriber = g_new0(struct transcriber, 1);

	transcriber->profile = profile;
	transcriber->namer = namer;
	transcriber->event = event;
	transcriber->run = profile_event(profile, event)->run;
	transcriber->start = start;
	transcriber->generation = 1;
	transcriber->stacks = g_array_new(FALSE, FALSE, sizeof(profile_id));
	transcriber->unmapped = unmapped_location(profile);
	transcriber->jit = jit_namer_create(profile, transcriber->run);
	return transcriber;
}

void transcriber_destroy(struct transcriber *transcriber)
{
	jit_namer_destroy(transcriber->jit);
	g_array_unref(transcriber->stacks);
	g_free(transcriber);
}

void transcriber_move(struct transcriber *transcriber, struct profile *profile)
{
	namer_move(transcriber->namer, profile);
	jit_namer_move(transcriber->jit, profile);
	transcriber->generation++;
	memset(transcriber->threads, 0, sizeof(transcriber->threads));
	transcriber->profile = profile;
	transcriber->unmapped = unmapped_location(profile);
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

static profile_id thread_of(struct transcriber *transcriber, const struct tick *tick)
{
	struct profile *profile = transcriber->profile;
	struct cached_thread *slot =
		&transcriber->threads[tick->task.tid % G_N_ELEMENTS(transcriber->threads)];

	if (slot->serial == tick->process_serial &&
	    g_str_equal(profile_string(profile, slot->cgroup_path), tick->cgroup) &&
	    memcmp(&slot->task, &tick->task, sizeof(tick->task)) == 0)
		return slot->thread;

	/* All the processes outside our PID namespace are one. */
	struct process_identity identity =
		tick->task.pid ? tick->task.identity : (struct process_identity){ 0 };
	struct profile_process process = { .run = transcriber->run,
					   .pid = tick->task.pid,
					   .serial = tick->process_serial,
					   .name = add_task_name(profile, tick->task.process_name),
					   .start_ns = identity.start_time,
					   .exec_id = identity.exec_id };
	struct profile_thread thread = { .process = profile_add_process(profile, &process),
					 .tid = tick->task.tid };

	thread.name = add_task_name(profile, tick->task.thread_name);
	thread.cgroup = add_cgroup(profile, tick->cgroup);
	*slot = (struct cached_thread){ tick->task, tick->process_serial,
					profile_add_thread(profile, &thread),
					profile_cgroup(profile, thread.cgroup)->path };
	return slot->thread;
}

static profile_id locate_in_file(struct transcriber *transcriber, const struct tick *tick,
				 const struct frame *frame)
{
	profile_id location = namer_locate_in_file(transcriber->namer, frame->binary, frame->address);

	return tick->runtime == RUNTIME_V8 ? jit_namer_locate_in_v8(transcriber->jit, location) : location;
}

static profile_id locate(struct transcriber *transcriber, const struct tick *tick, const struct frame *frames,
			 size_t index)
{
	const struct frame *frame = &frames[index];

	switch (frame->kind) {
	case CODE_NATIVE:
		return locate_in_file(transcriber, tick, frame);
	case CODE_KERNEL:
		if (index)
			return namer_locate_kernel_caller(transcriber->namer, frame->address,
							  frames[index - 1].address);
		return namer_locate_in_kernel(transcriber->namer, frame->address);
	case CODE_JIT:
		if (frame->has_place)
			return runtime_place_locate(frame->place, transcriber->profile,
						    transcriber->generation);
		return jit_namer_locate(transcriber->jit,
					(struct jit_sighting){ tick->process_serial, tick->runtime,
							       frame->address, tick->time });
	default:
		return transcriber->unmapped;
	}
}

/* Generated code is named as of its time, and a kernel frame by its callee too. */
static bool has_same_name(const struct frame *a, const struct frame *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->kind == CODE_JIT)
		return a->has_place && b->has_place && a->place == b->place;
	return a->kind == CODE_NATIVE && a->binary == b->binary && a->address == b->address;
}

/* A process's ticks have most of their outer frames in common, and those need no lookup. */
static profile_id stack_of(struct transcriber *transcriber, const struct tick *tick, const struct frame *all)
{
	const struct tick **recent = &transcriber->recent[tick->process_serial % RECENT_PROCESSES];
	const struct tick *last = *recent;
	profile_id *stacks = (profile_id *)transcriber->stacks->data, stack = 0;
	size_t first = tick->first_frame, at = first + tick->frame_count;

	if (last && last->runtime == tick->runtime)
		for (size_t other = last->first_frame + last->frame_count;
		     at > first && other > last->first_frame && has_same_name(&all[at - 1], &all[other - 1]);)
			stack = stacks[--at] = stacks[--other];
	while (at-- > first) {
		struct profile_stack row = { stack, locate(transcriber, tick, all + first, at - first) };

		stack = stacks[at] = profile_add_stack(transcriber->profile, &row);
	}
	*recent = tick;
	return stack;
}

static struct profile_sample transcribe(struct transcriber *transcriber, const struct tick *tick,
					const struct batch *batch)
{
	struct profile *profile = transcriber->profile;
	struct profile_sample sample = {
		.time_ns = tick->time - transcriber->start,
		.ticks = tick->count,
		.weight = tick->weight,
		.cpu = tick->cpu,
		.event = transcriber->event + tick->event,
		.thread = thread_of(transcriber, tick),
		.stop = tick->stop,
		.has_user_stack = tick->has_user_stack,
		.unwound_in_kernel = tick->unwound_in_kernel,
		.lacks_runtime_frames = tick->lacks_runtime_frames,
	};

	sample.stack = stack_of(transcriber, tick, (const struct frame *)batch->frames->data);
	if (tick->advice)
		profile_add_note(profile,
				 &(struct profile_note){ transcriber->run,
							 profile_thread(profile, sample.thread)->process,
							 profile_add_string(profile, tick->advice), 0 });
	return sample;
}

static void apply_change(struct transcriber *transcriber, const struct item *item)
{
	memset(transcriber->recent, 0, sizeof(transcriber->recent));
	if (item->kind == ITEM_KERNEL_SYMBOL)
		namer_kernel_changed(transcriber->namer, &item->kernel_symbol);
	else if (item->kind == ITEM_JIT_ORIGIN)
		jit_namer_add_process(transcriber->jit, item->origin);
	else if (item->kind == ITEM_JIT_ENDED)
		jit_namer_end_process(transcriber->jit, item->ended.serial, item->ended.time);
	else
		namer_forget(transcriber->namer, item->closed);
}

void transcriber_add(struct transcriber *transcriber, const struct batch *batch, GArray *samples)
{
	memset(transcriber->recent, 0, sizeof(transcriber->recent));
	g_array_set_size(transcriber->stacks, batch->frames->len);
	for (size_t i = 0; i < batch->items->len; i++) {
		const struct item *item = &g_array_index(batch->items, struct item, i);

		if (item->kind == ITEM_TICK) {
			struct profile_sample sample = transcribe(transcriber, &item->tick, batch);

			g_array_append_val(samples, sample);
			batch_prefetch(batch, i, MAX_USER_FRAMES);
		} else {
			apply_change(transcriber, item);
		}
	}
	jit_namer_poll(transcriber->jit, batch->horizon);
}

void transcriber_finish(struct transcriber *transcriber)
{
	jit_namer_finish(transcriber->jit);
}
