/*
 * Saves the ticks that follow a damaged chunk of an open window.
 *
 * A recording numbers its rows through the whole file, so once a chunk is lost, the rows that later chunks
 * define cannot be told apart. Their samples are still good. Each keeps its thread and its stack if those
 * were defined before the damage, and otherwise gets a placeholder, so that no share is inflated and no name
 * guessed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SALVAGE_PLACEHOLDER "[damaged]"

struct salvage_report {
	/* In chunks that are torn or damaged, or that cannot be shown to belong to this file. */
	uint64_t damaged_bytes;
	/* Of the ticks in sound chunks after those: the ones kept; of these, the ones with a placeholder. */
	uint64_t kept_ticks;
	uint64_t unnamed_ticks;
	/* The rest, which are lost because their run was in the damaged part. */
	uint64_t lost_ticks;
};

/* Rewrites the file at @fd in place, so that it has only sound chunks. Sets errno if the disk fails. */
bool salvage_window(int fd, struct salvage_report *report);
