/* Reads /tmp/perf-PID.map as it appears, grows or is written anew. Each line is START SIZE NAME. */
#pragma once

#include "collect/jit/code_map.h"
#include "collect/jit/growing_file.h"
#include "collect/jit/origin.h"

struct perf_map {
	struct growing_file file;
	char name[32];
	/* All that is in it is from before the process began. */
	bool stale;
	/* The file was there before the process, which had added to it by the first look. Its earlier lines
	 * were skipped. */
	bool was_inherited;
	uint64_t bad_lines;

	uint64_t inode;
	/* When the list before this one was written, or 0. */
	uint64_t rewritten_after;
	/* Of the bytes just before the file's offset, to tell a rewrite from an addition. */
	uint32_t tail_checksum;
	bool in_long_line;
};

void perf_map_init(struct io_context *io, struct perf_map *perf_map, const struct jit_origin *origin);
void perf_map_deinit(struct perf_map *perf_map);

/*
 * Gives @map every line that may have been written by @time, unless monotonic_ns() passes @deadline first.
 * See growing_file_look() for @until.
 */
void perf_map_advance(struct perf_map *perf_map, const struct jit_origin *origin, struct code_map *map,
		      uint64_t time, uint64_t until, uint64_t deadline);

/* The time up to which the lines that have been read hold all that the runtime did, even if it buffers. */
uint64_t perf_map_complete_until(const struct perf_map *perf_map);
