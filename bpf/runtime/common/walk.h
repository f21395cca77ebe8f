/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What all walkers do alike: the loop over frames, the cache of described functions, the copying of objects
 * and the records (see walker.h). A runtime adds a decoder, which knows its structures. That is a file which
 * defines the three functions declared below, and ends with WALKER_PROGRAM(name).
 *
 * All that is read from the process is untrusted, and may be half written.
 */
#pragma once

#include <stddef.h>

#include "runtime/common/platform.h"

#define DESCRIBED_BITS 12
#define CACHED_THREADS 256
#define SCRATCH_BYTES 512

/* Linux 5.10 has no bpf_loop, so the loop is made of nested subprograms, each verified only once. */
#define STEPS_IN_A_RUN 64
#define RUNS_IN_A_STRETCH 96
/* Each stretch ends with a record of pieces. Functions that do not fit are described at later samples. */
#define MAX_STRETCHES 4

/* In every release of glibc for arm64, the thread pointer lies this far above the thread's id. */
#define LEAST_TID_DISTANCE 0x400
#define MOST_TID_DISTANCE 0x800

enum walk_state {
	WALK_GOES_ON,
	/* The next piece must wait until those so far have been sent. */
	WALK_FULL,
	WALK_DONE,
	WALK_FAILED,
};

/*
 * A decoder's own state starts with this. All runtimes share the memory, so the decoder's other members last
 * for one walk, and hold anything at its start.
 */
struct walk {
	struct walker_input input;
	/* Tells this process and runtime from all others. */
	uint64_t owner;
	uint32_t state;
	uint32_t frame_count;
	/* The current function, and a bit for each of its parts that is still to be sent. */
	uint64_t function, fingerprint, unsent;
	uint64_t piece_bytes, piece_is_in_scratch;
	/* Changes when pieces are lost, so that no function counts as described. */
	uint64_t losses;
	uint8_t scratch[SCRATCH_BYTES + 8];
	uint64_t described[1 << DESCRIBED_BITS];
	struct cached_thread {
		uint64_t owner, word;
	} threads[CACHED_THREADS];
};

/* Prepares the decoder's state. */
static __always_inline void decoder_begin(struct walk *walk);

/* Does a bounded amount of work, which adds at most one function. Returns the walk's next state. */
static __always_inline enum walk_state decoder_step(struct walk *walk);

/*
 * Finds the object that is @part of the current function. Returns its size, or 0. It may instead make a piece
 * in the scratch, and set walk->piece_is_in_scratch.
 */
static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address);

static __always_inline struct walk *this_walk(void)
{
	return (struct walk *)walker_memory();
}

#define WALKER_LAYOUT(walk) ((const void *)(walk)->input.settings.opaque)

/* Where an ELF address of the runtime's file is in the process. */
static __always_inline uint64_t file_address(const struct walk *walk, uint64_t address)
{
	return address + walk->input.settings.bias;
}

/* Whether an address of the process is in the code of the runtime's file. */
static __always_inline bool is_in_text(const struct walk *walk, uint64_t address)
{
	return address - walk->input.settings.text_start < walk->input.settings.text_size;
}

/* Fails if @size is over @room, which must be a constant for the verifier's sake. */
static __always_inline bool read_bytes(void *buffer, uint64_t address, uint64_t size, uint64_t room)
{
	OPAQUE(size);
	return size <= room && walker_read(buffer, address, size);
}

/* Returns 0 if it cannot be read. */
static __always_inline uint64_t read_pointer(uint64_t address)
{
	uint64_t value;

	return walker_read(&value, address, sizeof(value)) ? value : 0;
}

static __always_inline uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Mixes the scratch bytes from @start, a multiple of 8, up to @end into @hash. */
static __always_inline uint64_t mix_scratch(uint64_t hash, struct walk *walk, uint64_t start, uint64_t end)
{
	OPAQUE(end);
	if (end > SCRATCH_BYTES)
		return hash;
	*(unaligned_word *)&walk->scratch[end] = 0;
	for (uint64_t done = 0; done < SCRATCH_BYTES && start + done < end; done += 8) {
		hash = mix(hash, *(uint64_t *)&walk->scratch[(start + done) & (SCRATCH_BYTES - 8)]);
		/* Newer compilers would fold both limits into one count, which older verifiers cannot bound.
		 */
		OPAQUE(end);
	}
	return hash;
}

/*
 * A place to remember where this thread's state was found. It is 0 at first, and after another thread has had
 * it. It is only a guess, since the state may have been freed, or the thread's id reused.
 */
static __always_inline uint64_t *thread_guess(struct walk *walk)
{
	uint32_t tid = walker_sample(&walk->input)->task.tid;
	struct cached_thread *slot = &walk->threads[tid % CACHED_THREADS];

	if (slot->owner != walk->owner + tid)
		*slot = (struct cached_thread){ walk->owner + tid, 0 };
	return &slot->word;
}

/* Has the current function's @parts sent, unless this CPU has sent them under @key already. */
static __always_inline void describe_once(struct walk *walk, uint64_t key, uint64_t parts)
{
	uint64_t *slot = &walk->described[slot_of(key, DESCRIBED_BITS)];

	if (*slot != key + walk->losses)
		walk->unsent |= parts;
	*slot = key + walk->losses;
}

static __always_inline uint64_t fingerprint_of(const struct walk *walk, uint64_t address, uint64_t hash)
{
	return mix(mix(mix(walk->owner, walk->input.settings.salt), address), hash);
}

/* Whether set_function() would send nothing, so that a decoder need not find the function's parts. */
static __always_inline bool is_function_described(const struct walk *walk, uint64_t address, uint64_t hash)
{
	uint64_t key = fingerprint_of(walk, address, hash);

	return walk->described[slot_of(key, DESCRIBED_BITS)] == key + walk->losses;
}

/*
 * Makes the function at @address the current one. @hash must tell it from all others that were ever there.
 * Its @parts are sent between steps, so a step may call this only once.
 */
static __always_inline void set_function(struct walk *walk, uint64_t address, uint64_t hash, uint64_t parts)
{
	walk->function = address;
	walk->fingerprint = fingerprint_of(walk, address, hash);
	describe_once(walk, walk->fingerprint, parts);
}

static __always_inline struct walker_stack *stack_of(struct walk *walk)
{
	uint64_t count = walker_sample(&walk->input)->user_frames;

	OPAQUE(count);
	if (count > MAX_USER_FRAMES)
		count = MAX_USER_FRAMES;
	OPAQUE(count);
	return (void *)&walk->input.record[sizeof(struct sample) + count * 8];
}

static __always_inline enum walk_state push_entry(struct walk *walk, struct walker_entry entry)
{
	struct walker_stack *stack = stack_of(walk);
	uint64_t index = stack->count;

	OPAQUE(index);
	if (index >= MAX_WALKER_ENTRIES)
		return WALK_FAILED;
	stack->entries[index] = entry;
	stack->count++;
	return WALK_GOES_ON;
}

/* These three end a run. See enum entry_kind. */
static __always_inline enum walk_state push_anchor(struct walk *walk, uint64_t address)
{
	return push_entry(walk, (struct walker_entry){ .value = address, .kind = ENTRY_STACK_ANCHOR });
}

static __always_inline enum walk_state push_code_anchor(struct walk *walk, uint64_t ip)
{
	return push_entry(walk, (struct walker_entry){ .value = ip, .kind = ENTRY_CODE_ANCHOR });
}

static __always_inline enum walk_state push_counted_anchor(struct walk *walk)
{
	return push_entry(walk, (struct walker_entry){ .kind = ENTRY_COUNTED_ANCHOR });
}

static __always_inline enum walk_state push_stack_end(struct walk *walk, uint64_t address)
{
	return push_entry(walk, (struct walker_entry){ .value = address, .kind = ENTRY_STACK_END });
}

/* Adds a frame of the current function. TIER_UNKNOWN stands for the function's own tier. */
static __always_inline enum walk_state push_frame_of(struct walk *walk, uint32_t offset, enum code_tier tier,
						     uint16_t flags)
{
	walk->frame_count++;
	return push_entry(walk,
			  (struct walker_entry){ walk->fingerprint, offset, ENTRY_FUNCTION, tier, flags });
}

static __always_inline enum walk_state push_function(struct walk *walk, uint32_t offset)
{
	return push_frame_of(walk, offset, TIER_UNKNOWN, 0);
}

/* Makes the current function a detail of the frame that was added last. */
static __always_inline enum walk_state push_detail(struct walk *walk)
{
	return push_entry(walk, (struct walker_entry){ .value = walk->fingerprint, .kind = ENTRY_DETAIL });
}

/* Returns WALK_FAILED, and has user space told the runtime's number for the @reason, which is not 0. */
static __always_inline enum walk_state fail_walk(struct walk *walk, uint16_t reason)
{
	stack_of(walk)->failure = reason;
	return WALK_FAILED;
}

/* Likewise, but the entries so far are sound and are sent. Only their callers are missing. */
static __always_inline enum walk_state end_early(struct walk *walk, uint16_t reason)
{
	stack_of(walk)->failure = reason;
	return WALK_DONE;
}

/* A decoder asks this before each function's frame, and ends with WALK_DONE if there is no room for it. */
static __always_inline bool cut_if_full(struct walk *walk)
{
	if (walk->frame_count < MAX_WALKER_FRAMES)
		return false;
	stack_of(walk)->is_cut = true;
	return true;
}

static __always_inline struct walker_pieces *pieces_of(struct walk *walk)
{
	return (void *)walker_spare_record(&walk->input)->frames;
}

/* Returns false if it must wait for room. An unreadable or oversized object is left to user space. */
SUBPROGRAM int add_piece(uint32_t part)
{
	struct walk *walk = this_walk();

	if (!walk)
		return true;
	walk->piece_is_in_scratch = false;

	uint64_t address, size = decoder_find_part(walk, part, &address), used = walk->piece_bytes;

	if (!size || size > MAX_PIECE_BYTES)
		return true;
	OPAQUE(used);
	if (used > MAX_PIECE_BYTES / 2)
		return false;

	struct walker_piece *piece = (void *)&pieces_of(walk)->bytes[used];

	*piece = (struct walker_piece){ walk->fingerprint, walk->function, part, size };
	if (walk->piece_is_in_scratch && size <= SCRATCH_BYTES)
		for (int i = 0; i < SCRATCH_BYTES / 8; i++)
			((uint64_t *)(piece + 1))[i] = ((const uint64_t *)walk->scratch)[i];
	else if (!read_bytes(piece + 1, address, size, MAX_PIECE_BYTES))
		return true;
	walk->piece_bytes += sizeof(*piece) + (size + 7) / 8 * 8;
	return true;
}

static __always_inline enum walk_state describe_next_part(struct walk *walk)
{
	uint64_t unsent = walk->unsent, lowest = unsent & -unsent;
	/* The number of that bit. */
	uint32_t part = (lowest & 0xaaaa ? 1 : 0) + (lowest & 0xcccc ? 2 : 0) + (lowest & 0xf0f0 ? 4 : 0) +
			(lowest & 0xff00 ? 8 : 0);

	if (!add_piece(part))
		return WALK_FULL;
	walk->unsent = unsent - lowest;
	return WALK_GOES_ON;
}

/* Returns whether there is more to do in this stretch, as does walk_run(). */
SUBPROGRAM int walk_step(void)
{
	struct walk *walk = this_walk();

	if (!walk)
		return false;
	walk->state = walk->unsent ? describe_next_part(walk) : decoder_step(walk);
	return walk->state == WALK_GOES_ON;
}

SUBPROGRAM int walk_run(void)
{
	for (int i = 0; i < STEPS_IN_A_RUN; i++)
		if (!walk_step())
			return false;
	return true;
}

SUBPROGRAM int walk_stretch(void)
{
	for (int i = 0; i < RUNS_IN_A_STRETCH; i++)
		if (!walk_run())
			break;
	return 0;
}

/* glibc's thread pointer leads to the DTV, whose first block of variables follows the two words there. */
SUBPROGRAM int is_thread_pointer(uint64_t address)
{
	uint64_t vector = read_pointer(address);

	return vector && read_pointer(vector + 16) - (address + 16) < STACK_PAGE_BYTES;
}

/*
 * From an exec until the next context switch, which on an idle machine may be seconds away, the kernel has
 * the thread pointer of the earlier program. glibc's is then found from where it keeps the thread's id.
 */
static __always_inline void mend_thread_pointer(struct walker_input *input)
{
	uint64_t start = (input->tid_address + LEAST_TID_DISTANCE) & -16ULL;

	if (input->thread_pointer - input->tid_address < MOST_TID_DISTANCE ||
	    (uint32_t)read_pointer(input->tid_address) != input->own_tid)
		return;
	for (uint64_t further = 0; further < MOST_TID_DISTANCE - LEAST_TID_DISTANCE; further += 16) {
		if (is_thread_pointer(start + further)) {
			input->thread_pointer = start + further;
			return;
		}
	}
}

SUBPROGRAM int begin_walk(void)
{
	struct walk *walk = this_walk();

	if (!walk)
		return 0;

	const struct sampled_task *task = &walker_sample(&walk->input)->task;

	if (THREAD_POINTER_CAN_BE_STALE)
		mend_thread_pointer(&walk->input);
	walk->owner = mix(mix(mix(0, task->identity.start_time), task->identity.exec_id),
			  (uint64_t)task->pid << 32 | walk->input.settings.walker);
	*stack_of(walk) = (struct walker_stack){ .record = WALKER_STACK,
						 .salt = walk->input.settings.salt,
						 .thread_pointer = walk->input.thread_pointer };
	walk->function = walk->unsent = walk->piece_bytes = walk->frame_count = 0;
	decoder_begin(walk);
	return 0;
}

static __always_inline void send_pieces(void *context, struct walk *walk)
{
	struct sample *record = walker_spare_record(&walk->input);
	uint64_t size = sizeof(*record) + sizeof(struct walker_pieces) + walk->piece_bytes;

	if (!walk->piece_bytes)
		return;
	*record = *walker_sample(&walk->input);
	record->user_frames = 0;
	*pieces_of(walk) = (struct walker_pieces){ WALKER_PIECES, walk->piece_bytes };
	OPAQUE(size);
	if (size > MAX_PIECES_RECORD_BYTES || !walker_send(context, record, size))
		walk->losses++;
	walk->piece_bytes = 0;
}

static __always_inline void send_stack(void *context, struct walk *walk)
{
	uint64_t size = sizeof(struct sample) + walker_sample(&walk->input)->user_frames * sizeof(uint64_t) +
			sizeof(struct walker_stack) + stack_of(walk)->count * sizeof(struct walker_entry);

	OPAQUE(size);
	if (size <= sizeof(walk->input.record))
		walker_send(context, walker_sample(&walk->input), size);
}

/* Sends the thread's frames if they are sound, or else the decoder's reason if it gave one. */
static __always_inline void walk_and_send(void *context)
{
	struct walk *walk = this_walk();

	if (!walk)
		return;
	begin_walk();
	for (int i = 0; i < MAX_STRETCHES; i++) {
		walk_stretch();
		send_pieces(context, walk);
		if (walk->state != WALK_FULL)
			break;
	}
	/* The current function is marked as described, but some of its parts were not sent. */
	if (walk->unsent)
		walk->described[slot_of(walk->fingerprint, DESCRIBED_BITS)] = 0;
	if (walk->state != WALK_DONE)
		stack_of(walk)->count = 0;
	if (walk->state == WALK_DONE || stack_of(walk)->failure)
		send_stack(context, walk);
}
