#include "collect/runtime/v8/lines.h"

#include <zlib.h>

#include "base/clock.h"
#include "collect/process/procfs.h"
#include "collect/runtime/v8/build.h"
#include "collect/runtime/v8/optimised.h"

/* As the unwinder counts work: a system call, and the copying and scanning of what it reads. */
#define READS_IN_A_CALL 8
#define BYTES_IN_A_READ 64
#define STEPS_IN_A_READ 16
/* The rest of a process's budget is left for names and stacks, which matter more. */
#define MAX_DEBT (BURST_OF_WORK / 2)
#define MAX_COMPILATIONS 8
#define FUNCTION_BYTES 128

/* A read that meets the collector at work fails by chance, so it is tried again, at doubling intervals. */
struct attempts {
	uint64_t first, next;
};

/* One Code object, which has been seen in a frame of its function. */
struct compilation {
	uint64_t serial;
	struct v8_code code;
	uint32_t *witnesses;
	/* NULL if it could not be read. */
	struct v8_source_map *map;
	struct attempts attempts;
	/* These are read once a tick has been in the code itself. */
	GBytes *instructions;
	uint32_t hash;
};

/* What a struct walked_function has as its own. */
struct function {
	struct v8_function_id id;
	struct v8_source_map *bytecode;
	struct attempts bytecode_attempts;
	/* The latest comes first. */
	GQueue compilations;
	uint64_t last_serial;
	/* The last address at which no code was found. */
	uint64_t missed_address;
	struct attempts missed_attempts;
};

static void destroy_compilation(void *data)
{
	struct compilation *compilation = data;

	g_free(compilation->witnesses);
	v8_source_map_destroy(compilation->map);
	g_bytes_unref(compilation->instructions);
	g_free(compilation);
}

void v8_lines_free_own(void *own)
{
	struct function *function = own;

	g_queue_clear_full(&function->compilations, destroy_compilation);
	v8_source_map_destroy(function->bytecode);
	g_free(function);
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
	const struct process_code *code = ((struct walked_process *)context)->code;

	*code->reads += READS_IN_A_CALL + size / BYTES_IN_A_READ;
	return process_memory_read(code->process->io, code->tid, address, buffer, size);
}

/* Returns whether there is budget left for an attempt, and whether one is due. @attempts may be NULL. */
static bool may_read(struct v8_process *process, struct attempts *attempts)
{
	const struct process_code *code = process->common.code;

	if (process->tick_time != code->time) {
		process->tick_time = code->time;
		process->reads_before = *code->reads;
	}
	if (code->process->unwind_debt + (*code->reads - process->reads_before) * WORK_PER_CODE_READ >
	    MAX_DEBT)
		return false;
	if (!attempts)
		return true;
	if (code->time < attempts->next)
		return false;

	uint64_t now = monotonic_ns();

	attempts->first = attempts->first ?: now;
	attempts->next = 2 * now - attempts->first;
	return true;
}

static bool read_source(struct v8_process *process, const struct walked_function *function,
			struct v8_source *source)
{
	return v8_source_read(&process->heap, &process->scripts, function->address + 1, source) &&
	       v8_shared_is(&source->shared, ((struct function *)function->own)->id);
}

struct source_start v8_lines_examine(struct walked_process *common, struct walked_function *function)
{
	struct v8_process *process = (struct v8_process *)common;
	const struct v8_heap_layout *layout = &v8_build_of(common)->heap;
	g_auto(V8Source) source = { 0 };

	if (!layout->release || !function->parts[V8_SHARED].size || !function->parts[V8_SCRIPT].size)
		return source.start;

	struct function *own = function->own = g_new0(struct function, 1);

	process->heap.layout = layout;
	process->heap.read = read_memory;
	process->heap.context = process;
	own->id = v8_function_id_of(layout->release, walked_part(function, V8_SHARED),
				    walked_part(function, V8_SCRIPT));
	walked_hold(common, FUNCTION_BYTES);
	return may_read(process, NULL) && read_source(process, function, &source)
		       ? source.start
		       : (struct source_start){ 0 };
}

/* @code is NULL for the function's bytecode. */
static struct v8_source_map *read_map(struct v8_process *process, const struct walked_function *function,
				      const struct v8_code *code)
{
	g_auto(V8Source) source = { 0 };
	struct v8_source_map *map = NULL;

	if (code && code->tier == TIER_OPTIMISED)
		map = v8_map_optimised(&process->heap, &process->scripts,
				       ((struct function *)function->own)->id, code);
	else if (read_source(process, function, &source))
		map = code ? v8_map_baseline(&process->heap, &source, code)
			   : v8_map_bytecode(&process->heap, &source);
	*process->common.code->reads += process->heap.steps / STEPS_IN_A_READ;
	process->heap.steps = 0;
	if (map)
		walked_hold(&process->common, v8_source_map_bytes(map));
	return map;
}

static size_t witness_count(const struct v8_code *code)
{
	return (code->size + V8_WITNESS_BYTES - 1) / V8_WITNESS_BYTES;
}

static bool is_witnessed(const struct compilation *compilation, uint64_t address, uint32_t witness)
{
	uint64_t offset = address - compilation->code.start;

	return offset < compilation->code.size &&
	       compilation->witnesses[offset / V8_WITNESS_BYTES] == witness;
}

/* Returns the machine code, padded as its object is; or NULL. */
static GBytes *read_instructions(struct v8_process *process, const struct v8_code *code)
{
	return v8_bytes_at(&process->heap, code->start, witness_count(code) * V8_WITNESS_BYTES);
}

static uint32_t witness_in(GBytes *instructions, size_t index)
{
	return v8_witness((const uint64_t *)g_bytes_get_data(instructions, NULL) +
			  index * V8_WITNESS_BYTES / sizeof(uint64_t));
}

/* The instructions are read last, so that they vouch for the tables too. */
static struct compilation *read_compilation(struct v8_process *process,
					    const struct walked_function *function, uint64_t address)
{
	struct v8_code code;

	if (!v8_code_find(&process->heap, address, &code))
		return NULL;

	g_autoptr(V8SourceMap) map =
		code.tier == TIER_INTERPRETED ? NULL : read_map(process, function, &code);
	g_autoptr(GBytes) instructions = read_instructions(process, &code);

	if (!instructions)
		return NULL;

	struct compilation *compilation = g_new(struct compilation, 1);

	*compilation = (struct compilation){ .code = code,
					     .witnesses = g_new(uint32_t, witness_count(&code)),
					     .map = g_steal_pointer(&map) };
	for (size_t i = 0; i < witness_count(&code); i++)
		compilation->witnesses[i] = witness_in(instructions, i);
	walked_hold(&process->common, sizeof(*compilation) + witness_count(&code) * sizeof(uint32_t));
	return compilation;
}

/* Reads the code at @address anew. If that is the witnessed code it comes first in the function's list. */
static bool add_compilation(struct v8_process *process, const struct walked_function *function,
			    uint64_t address, uint32_t witness, struct attempts attempts)
{
	struct function *own = function->own;
	struct compilation *compilation = read_compilation(process, function, address);

	if (!compilation || !is_witnessed(compilation, address, witness)) {
		g_clear_pointer(&compilation, destroy_compilation);
		return false;
	}
	compilation->serial = ++own->last_serial;
	compilation->attempts = attempts;
	g_queue_push_head(&own->compilations, compilation);
	if (own->compilations.length > MAX_COMPILATIONS)
		destroy_compilation(g_queue_pop_tail(&own->compilations));
	return true;
}

static bool is_complete(const struct compilation *compilation)
{
	return compilation->map || compilation->code.tier == TIER_INTERPRETED;
}

static struct compilation *find_compilation(struct v8_process *process,
					    const struct walked_function *function, uint64_t address,
					    uint32_t witness)
{
	struct function *own = function->own;
	GList *link = own->compilations.head;

	while (link && !is_witnessed(link->data, address, witness))
		link = link->next;

	struct compilation *known = link ? link->data : NULL;

	if (known && is_complete(known))
		return known;
	if (!known && own->missed_address != address) {
		own->missed_address = address;
		own->missed_attempts = (struct attempts){ 0 };
	}

	struct attempts *attempts = known ? &known->attempts : &own->missed_attempts;

	if (!may_read(process, attempts) || !add_compilation(process, function, address, witness, *attempts))
		return known;
	own->missed_address = 0;
	return own->compilations.head->data;
}

/* The variant of a frame is the serial number of its compilation, or else this if its bytecode has a map. */
#define HAS_BYTECODE_MAP UINT64_MAX

static void refine_interpreted(struct v8_process *process, struct walked_frame *frame)
{
	struct function *own = frame->function->own;

	if (frame->offset == NO_OFFSET)
		return;
	if (!own->bytecode && may_read(process, &own->bytecode_attempts))
		own->bytecode = read_map(process, frame->function, NULL);
	frame->variant = own->bytecode ? HAS_BYTECODE_MAP : 0;
}

void v8_lines_refine(struct walked_process *common, struct walked_frame *frame)
{
	struct v8_process *process = (struct v8_process *)common;
	const struct compilation *compilation = NULL;

	if (frame->function->own && frame->flags & V8_HAS_WITNESS)
		compilation =
			find_compilation(process, frame->function, frame->native->address, frame->variant);
	frame->variant = 0;
	if (frame->flags & V8_IS_GUESSED && !(compilation && compilation->map)) {
		frame->flags &= ~(V8_IS_GUESSED | V8_HAS_WITNESS);
		compilation = NULL;
	}
	if (frame->flags & V8_HAS_WITNESS &&
	    (!compilation || (compilation->code.tier == TIER_OPTIMISED && !compilation->map)))
		frame->flags |= V8_MAY_LACK_INLINED;
	if (compilation)
		frame->tier = compilation->code.tier;
	if (frame->function->own && frame->tier == TIER_INTERPRETED) {
		refine_interpreted(process, frame);
	} else if (compilation) {
		frame->variant = compilation->serial;
		frame->offset = frame->native->address - compilation->code.start;
	} else {
		frame->offset = NO_OFFSET;
	}
}

static struct compilation *compilation_of(const struct walked_frame *frame)
{
	const struct function *own = frame->function->own;

	for (GList *link = own->compilations.head; link; link = link->next)
		if (((struct compilation *)link->data)->serial == frame->variant)
			return link->data;
	return NULL;
}

static struct frame_info *create_info(const struct walked_frame *frame, const struct v8_source_map *map,
				      int32_t offset)
{
	struct v8_place place = map ? v8_source_map_at(map, offset) : V8_NOWHERE;
	size_t inlined = 0;

	for (int32_t at = place.inlining; at != V8_NOT_INLINED && inlined < MAX_SOURCE_FRAMES; inlined++)
		at = v8_source_map_call(map, at)->caller.inlining;
	if (inlined == MAX_SOURCE_FRAMES)
		return walked_info_create(frame, 0);

	struct frame_info *info = walked_info_create(frame, inlined);

	for (size_t i = 0; i < inlined; i++) {
		const struct v8_inlined_call *call = v8_source_map_call(map, place.inlining);

		info->lines[i] =
			(struct source_frame){ g_ref_string_acquire(call->name),
					       g_ref_string_acquire(call->path), place.line, call->start };
		place = call->caller;
	}
	info->lines[inlined].number = place.line;
	return info;
}

/* Only code that ticks were in is worth its room in a recording, so that of mere callers is not kept. */
static void keep_instructions(struct v8_process *process, struct compilation *compilation, uint32_t offset)
{
	g_autoptr(GBytes) padded =
		may_read(process, NULL) ? read_instructions(process, &compilation->code) : NULL;
	size_t index = offset / V8_WITNESS_BYTES;

	if (!padded || witness_in(padded, index) != compilation->witnesses[index])
		return;
	compilation->instructions = g_bytes_new_from_bytes(padded, 0, compilation->code.size);
	compilation->hash = crc32(0, g_bytes_get_data(padded, NULL), compilation->code.size);
	walked_hold(&process->common, compilation->code.size);
}

static struct frame_info *create_compiled_info(struct v8_process *process, const struct walked_frame *frame)
{
	struct compilation *compilation = compilation_of(frame);
	struct frame_info *info = create_info(frame, compilation->map, frame->offset);

	if (frame->flags & V8_IS_LEAF && !compilation->instructions)
		keep_instructions(process, compilation, frame->offset);
	/* A function is named with no tier, so the info has a copy of its own. */
	info->function->code = compilation->instructions ? g_bytes_ref(compilation->instructions) : NULL;
	info->function->compilation = compilation->instructions ? compilation->hash : compilation->code.size;
	return info;
}

struct frame_info *v8_lines_create_info(struct walked_process *common, const struct walked_frame *frame)
{
	struct v8_process *process = (struct v8_process *)common;

	/* The interpreter's offset is from the tagged address of its bytecode. */
	if (frame->variant == HAS_BYTECODE_MAP)
		return create_info(frame, ((struct function *)frame->function->own)->bytecode,
				   frame->offset + 1 - process->heap.layout->release->fields->bytecode_start);
	if (frame->variant)
		return create_compiled_info(process, frame);

	struct frame_info *info = walked_info_create(frame, 0);

	/* A perf map or a jitdump may know the tier and the bytes of code that was not found. */
	info->is_placeholder = frame->flags & V8_MAY_LACK_INLINED;
	return info;
}
