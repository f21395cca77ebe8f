/* Reads a jitdump as it grows. The format is Linux's tools/perf/Documentation/jitdump-specification.txt. */
#pragma once

#include "collect/jit/code_map.h"
#include "collect/jit/growing_file.h"
#include "collect/jit/origin.h"

struct jitdump {
	struct growing_file file;
	struct shared_fd *shared_fd;
	/* Its times are not on the monotonic clock, so it is read like a perf map. */
	bool untimed;
	uint64_t bad_records;
	/* The time of the last record that was read, or UINT64_MAX after the one that closes the file. */
	uint64_t last_time;

	/* A record from before this shows that the file has another clock. */
	uint64_t earliest_plausible;
	/* The time of the next record, if that is waiting for the ticks before it; or 0. */
	uint64_t next_time;
	/* The last debug record, which waits for its code. */
	struct dump_offsets lines;
};

/* Without a jitdump in @origin, nothing is read. */
void jitdump_init(struct io_context *io, struct jitdump *dump, const struct jit_origin *origin);
void jitdump_deinit(struct jitdump *dump);

/* Gives @map every record up to @time, unless monotonic_ns() passes @deadline first. */
void jitdump_advance(struct jitdump *dump, struct code_map *map, uint64_t time, uint64_t deadline);

/* The time up to which all that the runtime did is in the records that have been read. */
uint64_t jitdump_complete_until(const struct jitdump *dump);

/* Whether it ends in part of a record, as it does while the rest is in the runtime's buffer. */
bool jitdump_is_torn(const struct jitdump *dump);

/* The machine code of @code, if a jitdump has it and it is no longer than @limit; or NULL. */
GBytes *jitdump_code_bytes(const struct jit_code *code, size_t limit);

/* From @offset on, the code is from this line. */
struct jit_line {
	uint64_t offset;
	const char *file;
	uint32_t number;
};

/*
 * The lines of @code in order, or NULL. Their files are in *@owner. @skew is what the runtime added to the
 * address of each line.
 */
GArray *jitdump_lines(const struct jit_code *code, uint64_t skew, GBytes **owner);
