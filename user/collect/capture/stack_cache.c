#include "collect/capture/stack_cache.h"

#include "base/clock.h"

struct stack_cache {
	GHashTable *by_tid;
	/* Every open file that a cached stack has had a frame in. */
	GHashTable *files;
};

static struct frame_info *info_of(const struct frame *frame)
{
	return frame->kind == CODE_JIT ? frame->info : NULL;
}

static void destroy_stack(void *data)
{
	struct cached_stack *stack = data;

	for (size_t i = 0; i < stack->tick.frame_count; i++)
		if (info_of(&stack->frames[i]))
			frame_info_unref(stack->frames[i].info);
	g_clear_pointer(&stack->tick.thread_name, g_ref_string_release);
	g_free(stack);
}

struct stack_cache *stack_cache_create(void)
{
	struct stack_cache *cache = g_new(struct stack_cache, 1);

	cache->by_tid = g_hash_table_new_full(NULL, NULL, NULL, destroy_stack);
	cache->files = g_hash_table_new(NULL, NULL);
	return cache;
}

void stack_cache_destroy(struct stack_cache *cache)
{
	g_hash_table_unref(cache->by_tid);
	g_hash_table_unref(cache->files);
	g_free(cache);
}

/* Copies all that describes the stack, apart from its frames. */
static void copy_description(struct tick *to, const struct tick *from)
{
	to->frame_count = from->frame_count;
	to->stop = from->stop;
	to->has_user_stack = from->has_user_stack;
	to->unwound_in_kernel = from->unwound_in_kernel;
	to->lacks_runtime_frames = from->lacks_runtime_frames;
	to->dialect = from->dialect;
	to->advice = from->advice;
	g_clear_pointer(&to->thread_name, g_ref_string_release);
	to->thread_name = from->thread_name ? g_ref_string_acquire(from->thread_name) : NULL;
}

struct cached_stack *stack_cache_put(struct stack_cache *cache, const struct swept_wait *wait,
				     const struct tick *tick, const struct batch *batch)
{
	struct cached_stack *stack = g_malloc0(sizeof(*stack) + tick->frame_count * sizeof(struct frame));

	stack->wait = *wait;
	stack->put_at = stack->used_at = monotonic_ns();
	copy_description(&stack->tick, tick);
	for (size_t i = 0; i < tick->frame_count; i++) {
		const struct frame *frame =
			&g_array_index(batch->frames, struct frame, tick->first_frame + i);

		stack->frames[i] = *frame;
		if (frame->kind == CODE_NATIVE)
			g_hash_table_add(cache->files, frame->binary);
		else if (info_of(frame))
			frame_info_ref(frame->info);
	}
	g_hash_table_insert(cache->by_tid, GUINT_TO_POINTER(wait->task.tid), stack);
	return stack;
}

static struct cached_stack *find_thread(const struct stack_cache *cache, const struct sampled_task *task)
{
	struct cached_stack *stack = g_hash_table_lookup(cache->by_tid, GUINT_TO_POINTER(task->tid));

	return stack && !memcmp(&stack->wait.task.identity, &task->identity, sizeof(task->identity)) ? stack
												     : NULL;
}

struct cached_stack *stack_cache_find(const struct stack_cache *cache, const struct swept_wait *wait)
{
	struct cached_stack *stack = find_thread(cache, &wait->task);

	return stack && stack->wait.switches == wait->switches ? stack : NULL;
}

/* A stack is read only in a wait that has had a tick, and a tick's number belongs to one wait. A thread that
 * ran before its stack was put here may have changed that while it was read. */
const struct cached_stack *stack_cache_find_ended(const struct stack_cache *cache,
						  const struct sample *sample)
{
	const struct cached_stack *stack = find_thread(cache, &sample->task);

	if (!stack || sample->time <= stack->put_at)
		return NULL;
	return sample->wait.last_tick - stack->wait.ticks.last_tick < sample_ticks(sample) ? stack : NULL;
}

void stack_cache_forget_thread(struct stack_cache *cache, uint32_t tid)
{
	g_hash_table_remove(cache->by_tid, GUINT_TO_POINTER(tid));
}

static gboolean is_unused(void *tid G_GNUC_UNUSED, void *stack, void *since)
{
	return ((const struct cached_stack *)stack)->used_at < *(const uint64_t *)since;
}

void stack_cache_expire(struct stack_cache *cache, uint64_t time)
{
	g_hash_table_foreach_remove(cache->by_tid, is_unused, &time);
}

static gboolean has_frame_in(void *tid G_GNUC_UNUSED, void *data, void *binary)
{
	const struct cached_stack *stack = data;

	for (size_t i = 0; i < stack->tick.frame_count; i++)
		if (stack->frames[i].kind == CODE_NATIVE && stack->frames[i].binary == binary)
			return true;
	return false;
}

void stack_cache_forget_file(struct stack_cache *cache, const struct binary *binary)
{
	if (g_hash_table_remove(cache->files, binary))
		g_hash_table_foreach_remove(cache->by_tid, has_frame_in, (void *)binary);
}

/* Appends the frames of @stack, from index @first on, to those of @tick. */
static void append_frames(const struct cached_stack *stack, size_t first, struct tick *tick,
			  struct batch *batch)
{
	copy_description(tick, &stack->tick);
	g_array_append_vals(batch->frames, stack->frames + first, stack->tick.frame_count - first);
	tick->frame_count = batch->frames->len - tick->first_frame;
	for (size_t i = first; i < stack->tick.frame_count; i++)
		if (info_of(&stack->frames[i]))
			g_ptr_array_add(batch->infos, frame_info_ref(stack->frames[i].info));
}

void cached_stack_copy(const struct cached_stack *stack, struct tick *tick, struct batch *batch)
{
	append_frames(stack, 0, tick, batch);
	tick->is_swept = true;
}

static bool is_whole(const struct tick *tick)
{
	return tick->has_user_stack && tick->stop == STOP_ROOT && !tick->lacks_runtime_frames;
}

static size_t count_kernel_frames(const struct frame *frames, size_t count)
{
	size_t kernel = 0;

	while (kernel < count && frames[kernel].kind == CODE_KERNEL)
		kernel++;
	return kernel;
}

void cached_stack_mend(const struct cached_stack *stack, struct tick *tick, struct batch *batch)
{
	if (!tick->has_user_stack || is_whole(tick) || !is_whole(&stack->tick))
		return;

	const struct frame *own = &g_array_index(batch->frames, struct frame, tick->first_frame);

	g_array_set_size(batch->frames, tick->first_frame + count_kernel_frames(own, tick->frame_count));
	append_frames(stack, count_kernel_frames(stack->frames, stack->tick.frame_count), tick, batch);
}
