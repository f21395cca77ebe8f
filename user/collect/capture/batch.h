/*
 * A batch is what one drain hands from the capture thread to the thread that names and stores it: ticks, and
 * the changes that bear on their names, in time order. It holds no stack bytes.
 */
#pragma once

#include "binary/binary.h"
#include "collect/jit/origin.h"
#include "profile/frame_info.h"
#include "profile/profile.h"
#include "sample.h"
#include "symbols/symbolizer.h"

struct frame {
	enum code_kind kind;
	/* For CODE_JIT: its runtime has named it. Otherwise @info is a placeholder, or NULL. */
	bool has_info;
	union {
		/* For CODE_NATIVE. It stays alive until an ITEM_FILE_CLOSED says otherwise. */
		struct binary *binary;
		struct frame_info *info;
	};
	/* For CODE_NATIVE, the offset in the file. */
	uint64_t address;
};

struct tick {
	uint64_t time;
	struct sampled_task task;
	uint32_t process_serial;
	uint32_t cpu;
	uint32_t count;
	uint32_t event;  /* its index in the event set */
	uint64_t weight; /* of all @count */
	/* In the batch's frames, from the leaf outwards. */
	uint32_t first_frame;
	uint32_t frame_count;
	enum stop_reason stop;
	enum sample_role role;
	enum thread_state state;
	/* For a wait and for its waker: the thread that waited, and when it was woken. */
	uint32_t woken_tid;
	uint64_t woken;
	bool has_user_stack;
	bool unwound_in_kernel;
	bool lacks_runtime_frames;
	/* Its kernel frames were taken while its thread was off the CPU, so none is of a tracer. */
	bool is_swept;
	/* Of its process's generator, or NULL. */
	const struct jit_dialect *dialect;
	GRefString *cgroup;
	/* NULL, or the name that a runtime has for the thread, which takes the place of the kernel's. */
	GRefString *thread_name;
	/* NULL, or static: what explains the gaps in this process's stacks. */
	const char *advice;
};

/* Releases its strings. */
void tick_clear(struct tick *tick);

/* An item owns what it points to, but for a tick's advice. */
struct item {
	enum {
		ITEM_TICK,
		/* A struct tick with no count. It comes before the wait that it ended. */
		ITEM_WAKER,
		ITEM_KERNEL_SYMBOL,
		ITEM_FILE_CLOSED,
		/* Comes before a process's first frame of CODE_JIT that has no info, and again if it maps a
		 * jitdump or its generator is found. */
		ITEM_JIT_ORIGIN,
		ITEM_JIT_ENDED,
	} kind;
	union {
		struct tick tick;
		struct kernel_symbol_event kernel_symbol;
		struct binary *closed;
		struct jit_origin *origin;
		struct {
			uint32_t serial;
			uint64_t time;
		} ended;
	};
};

typedef struct batch {
	GArray *items; /* in time order */
	GArray *frames;
	GPtrArray *infos; /* a reference for each frame that has one */
	/* The time up to which it goes, and the counts since the start. */
	uint64_t horizon;
	uint64_t counters[COUNTER_COUNT];
	/* Later batches may have ticks from this long before @horizon, of waits that were still going on. */
	uint64_t unsettled_ns;
	/* NULL, or a static note for the run. */
	const char *warning;
	uint64_t ticks;
	/* How many CPUs are being sampled by then. */
	uint32_t cpus;
	/* A tick needed what may not last: its process's memory or files, or a JIT's map as it was. */
	bool is_perishable;
} Batch;

/* It has room for as much as @like holds, if that is not NULL. */
struct batch *batch_create(const struct batch *like);
/* Wakers go too. Keeps the other items, and the count of ticks. */
void batch_drop_ticks(struct batch *batch);
void batch_destroy(struct batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_destroy)

/* The time up to which all ticks are in this batch or an earlier one. */
static inline uint64_t batch_settled(const struct batch *batch)
{
	return batch->horizon - batch->unsettled_ns;
}

/* A large machine's batch does not fit in a CPU's cache, so this prefetches the innermost @frames of a tick
 * that comes soon after item @index. */
static inline void batch_prefetch(const struct batch *batch, size_t index, size_t frames)
{
	const struct item *item =
		&g_array_index(batch->items, struct item, MIN(index + 8, batch->items->len - 1));

	for (size_t i = 0; item->kind == ITEM_TICK && i < MIN(frames, item->tick.frame_count); i += 2)
		__builtin_prefetch(&g_array_index(batch->frames, struct frame, item->tick.first_frame + i));
}
