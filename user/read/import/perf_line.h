/*
 * The grammar of one line of `perf script`. A sample starts with a line that has those of these fields that
 * -F chose, always in this order:
 *
 *     COMM PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: TRACE... ADDRESS SYMBOL+OFFSET (LIBRARY)
 *
 * With call graphs, the last three are on a line of their own for each frame, innermost first. Nothing is
 * quoted, and a comm may hold spaces and numbers. So a line is read outwards from its anchor: its time, or
 * else its event. Where a number could be either of two fields, the width that perf padded it to decides.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum perf_field {
	PERF_COMM = 1 << 0,
	PERF_PID = 1 << 1,
	PERF_TID = 1 << 2,
	PERF_CPU = 1 << 3,
	PERF_TIME = 1 << 4,
	PERF_PERIOD = 1 << 5,
	PERF_EVENT = 1 << 6,
	PERF_FRAME = 1 << 7,
	/* It is no sample, but one of the kernel's other records, as --show-mmap-events and the like print.
	 */
	PERF_RECORD = 1 << 8,
};

#define PERF_ANCHORS (PERF_TIME | PERF_EVENT | PERF_RECORD)

/* Part of a line. */
struct perf_text {
	const char *start;
	const char *end;
};

struct perf_sample_line {
	unsigned int fields; /* enum perf_field. Those that it lacks are zeros */
	struct perf_text comm;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t period;
	struct perf_text event;
	const char *rest; /* the frame, or the record */
};

struct perf_frame_line {
	uint64_t address;
	struct perf_text symbol;
	bool has_offset;
	uint64_t offset;
	struct perf_text library;
	bool is_inlined;
};

/* Any line reads as something: one with no other field is all comm. */
struct perf_sample_line perf_parse_sample(const char *line);

/* Returns false unless @line starts with an address. */
bool perf_parse_frame(const char *line, struct perf_frame_line *frame);

/* Reads seconds with up to nine decimals. Returns what follows them, or NULL. */
const char *perf_parse_seconds(const char *text, uint64_t *ns);

static inline int perf_text_length(struct perf_text text)
{
	return text.start ? (int)(text.end - text.start) : 0;
}
