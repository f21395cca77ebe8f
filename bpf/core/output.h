/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Gets a sample to user space: with a copy of its stack if it needs one, and as a bare count if there is no
 * room. Walkers include this too, so it reads no kernel structure: libbpf would have to parse the kernel's
 * BTF again to load one, which takes longer than all the rest.
 */
#pragma once

#include "core/maps.h"
#include "stop_reason.h"

/* A stack's top is believed if it is no further than this above the stack pointer. */
#define MAX_STACK_BYTES (1 << 30)
#define OVERFLOW_PROBES 8
#define DOORBELL_INTERVAL_NS 2000000

static __always_inline uint64_t frames_end(const struct workspace *space)
{
	uint64_t count = space->frame_count;

	OPAQUE(count);
	if (count > MAX_FRAME_BYTES / 8)
		count = MAX_FRAME_BYTES / 8;
	OPAQUE(count);
	return sizeof(struct sample) + count * 8;
}

/* Appends as much of the next page as lies below @end. Returns whether it was in memory. */
__noinline int copy_page(uint64_t end, uint32_t page)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return false;

	struct stack_copy *copy = (void *)&space->record[frames_end(space)];
	uint64_t done = (uint16_t)copy->size;
	uint64_t from = copy->start + done;
	uint64_t size = STACK_PAGE_BYTES - from % STACK_PAGE_BYTES;

	if (size > end - from)
		size = end - from;
	OPAQUE(size);
	if (size > STACK_PAGE_BYTES)
		return false;
	copy->size += size;
	if (!bpf_probe_read_user(&copy->bytes[done], size, (void *)from))
		return true;
	copy->missing_pages |= 1 << page;
	return false;
}

/* Puts a copy of [@start, @end) after the frames. Returns how many bytes that added to the record. */
__noinline int copy_stack(uint64_t start, uint64_t end, int top_is_known)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return 0;

	struct stack_copy *copy = (void *)&space->record[frames_end(space)];
	const uint64_t *watched = space->walker.settings.watched;

	copy->registers = space->registers;
	copy->start = start;
	copy->size = 0;
	copy->missing_pages = 0;
	copy->has_watched = 0;
	for (uint32_t i = 0; i < WATCHED_WORDS; i++)
		if (watched[i] && !bpf_probe_read_user(&copy->watched[i], 8, (void *)watched[i]))
			copy->has_watched |= 1 << i;
	for (uint32_t page = 0; page <= MAX_SAMPLE_BYTES / STACK_PAGE_BYTES && copy->start + copy->size < end;
	     page++) {
		/* With no top in sight, the first hole above the stack pointer is taken for it. */
		if (!copy_page(end, page) && page && !top_is_known)
			break;
	}
	return sizeof(*copy) + copy->size;
}

/* perf puts a 4-byte size before the record. Sending the 4 bytes before it as well keeps it aligned. */
static __always_inline bool output_record(void *context, const struct sample *record, uint64_t size)
{
	return !bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, (char *)record - 4, size + 4);
}

static __always_inline bool send(void *context, struct workspace *space, uint64_t copied)
{
	uint64_t size = frames_end(space) + copied;

	OPAQUE(size);
	return size <= MAX_SAMPLE_BYTES && output_record(context, &space->sample, size);
}

/*
 * A miss near the leaf of a tall stack, such as rustc's, needs more than one record holds. The rest goes
 * first, and only if all of it fits and there is something to upload, so that a stack which is always copied
 * cannot flood the buffer.
 */
static __always_inline bool send_with_copy(void *context, struct workspace *space)
{
	uint64_t sp = space->registers.value[REGISTER_SP];
	uint64_t height = space->stack_height;
	bool top_is_known = height <= MAX_STACK_BYTES;
	uint64_t top = top_is_known ? sp + height : UINT64_MAX;
	uint64_t room = MAX_SAMPLE_BYTES - sizeof(struct stack_copy) - RED_ZONE - frames_end(space);
	uint64_t end = (sp + room) & -STACK_PAGE_BYTES, span = room & -STACK_PAGE_BYTES;
	bool in_parts = top <= end + space->outer_copies * span;

	space->sample.flags |= SAMPLE_IS_OUTER_COPY;
	for (uint32_t part = 0; part < MAX_OUTER_COPIES; part++) {
		uint64_t start = end + part * span;

		if (!in_parts || start >= top ||
		    !send(context, space, (uint32_t)copy_stack(start, lower(start + span, top), true)))
			break;
	}
	space->sample.flags &= ~SAMPLE_IS_OUTER_COPY;
	return send(context, space, (uint32_t)copy_stack(sp - RED_ZONE, lower(end, top), top_is_known));
}

static __always_inline bool is_slot_of(const struct overflow_slot *slot, const struct sample *sample,
				       uint64_t ip, uint32_t state)
{
	const struct sampled_task *who = &sample->task;

	return slot->ip == ip && slot->event == sample->event && slot->state == state &&
	       slot->weight == sample->weight && slot->task.tid == who->tid &&
	       slot->task.cgroup == who->cgroup &&
	       slot->task.identity.start_time == who->identity.start_time &&
	       slot->task.identity.exec_id == who->identity.exec_id;
}

/* Counts @ticks by their thread, IP and state alone. Returns false if there is no room even for that. */
__noinline int count_overflow(uint64_t ip, uint32_t state, uint32_t ticks)
{
	struct workspace *space = this_cpu(&workspaces);
	struct cpu_report *report = this_cpu(&reports);

	if (!space || !report)
		return false;

	const struct sample *sample = &space->sample;
	uint64_t home = slot_of(ip + sample->task.tid, 32);

	for (uint32_t probe = 0; probe < OVERFLOW_PROBES; probe++) {
		struct overflow_slot *slot = &report->overflow[(home + probe) % OVERFLOW_SLOTS];

		if (slot->ticks == *(volatile uint32_t *)&slot->taken) {
			slot->task = sample->task;
			slot->ip = ip;
			slot->event = sample->event;
			slot->state = state;
			slot->weight = sample->weight;
			slot->first_time = sample->time;
			slot->flags =
				sample->flags & (SAMPLE_HAS_USER_STACK | SAMPLE_32_BIT | SAMPLE_IN_EXEC);
			slot->in_kernel = sample->kernel_frames && state == STATE_RUNNING;
		} else if (!is_slot_of(slot, sample, ip, state)) {
			continue;
		}
		slot->last_time = sample->time;
		slot->last_tick = sample->wait.last_tick;
		ATOMIC_ADD(&slot->ticks, ticks);
		ATOMIC_ADD(&report->overflowed, 1);
		return true;
	}
	return false;
}

static __always_inline void ring_doorbell(struct workspace *space)
{
	if (space->sample.time - space->last_doorbell < DOORBELL_INTERVAL_NS)
		return;
	space->last_doorbell = space->sample.time;
	bpf_ringbuf_output(&doorbell, &space->last_doorbell, sizeof(space->last_doorbell),
			   BPF_RB_FORCE_WAKEUP);
}

/* Sends all that there is room for. Returns false if that is nothing. */
static __always_inline bool send_sample(void *context, struct workspace *space)
{
	struct sample *sample = &space->sample;

	if (sample->flags & SAMPLE_HAS_COPY) {
		if (send_with_copy(context, space))
			return true;
		sample->flags &= ~SAMPLE_HAS_COPY;
		sample->stop = STOP_BUFFER_FULL;
		push_frame(space, frame_address(&space->registers));
	}
	return send(context, space, 0);
}

/* It needs no workspace, so a program may call it while it has interrupted another. */
static __always_inline void count_lost(uint64_t ticks)
{
	struct cpu_report *report = this_cpu(&reports);

	if (report)
		ATOMIC_ADD(&report->lost, ticks);
}

static __always_inline void count_bare(uint64_t ip, uint32_t state, uint32_t ticks)
{
	if (ticks && !count_overflow(ip, state, ticks))
		count_lost(ticks);
}

/* For a sample that could not be sent. A wait is counted at the place where it left user mode. */
static __always_inline void count_unsent(const struct workspace *space)
{
	const struct sample *sample = &space->sample;
	uint64_t user_ip = sample->flags & SAMPLE_HAS_USER_STACK ? space->walker.registers.ip : 0;

	if (sample->role == ROLE_EVENT) {
		count_bare(space->ip, STATE_RUNNING, 1);
	} else if (sample->role == ROLE_WAIT) {
		count_bare(user_ip, sample->state, sample->wait.blocked_ticks);
		count_bare(user_ip, STATE_RUNNABLE, sample->wait.runnable_ticks);
	}
}

/* The last step of every sample, which frees the workspace. Returns what a program should. */
static __always_inline int deliver(void *context)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return 0;
	if (!send_sample(context, space))
		count_unsent(space);
	if (space->wants_upload)
		ring_doorbell(space);
	COMPILER_BARRIER();
	space->is_busy = false;
	return 0;
}
