/* Sums a recording's samples, and makes each of its runs into rows of the table `windows`. */
#pragma once

#include "fleet/backends/clickhouse/stack_rows.h"
#include "profile/format/reader.h"

/* The columns that a query needs to choose rows, and to know their runs and events. */
#define WINDOW_HEAD_COLUMNS                                                                                  \
	"start_ns, run, piece, pieces, digest, run_ticks, duration_ns, complete, host, labels, kernel, "     \
	"machine, target, unwind, cpus, event, unit, hz, period, ticks, weight, even, counters"
#define WINDOW_COLUMNS                                                                                       \
	"day, " WINDOW_HEAD_COLUMNS ", notes.process, notes.text, tasks.id, tasks.pid, tasks.tid, "          \
	"tasks.process, tasks.thread, tasks.cgroup, tasks.container, tasks.unit, samples.stack, "            \
	"samples.task, samples.thread, samples.ticks, samples.weight"

/*
 * A task's id is that of its columns, XOR a tag that tells its process from others with the same PID and
 * name. So the tag needs no column, and a reader gets it back by working out the id again. It is 0 for a
 * recording that lacks start times. These bits of a tag are always 0, so that an id from another source is
 * hardly ever taken to have one.
 */
#define TASK_TAG_CHECK_BITS UINT64_C(0xffff)

typedef struct window_packer WindowPacker;

/* @profile holds only @recording, and must outlive it. */
struct window_packer *window_packer_create(const struct profile *profile, const struct recording *recording,
					   GError **error);
void window_packer_destroy(struct window_packer *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WindowPacker, window_packer_destroy)

/* From now on rows have the user of each sum, if the recording knows any. */
void window_packer_include_users(struct window_packer *packer);

/* The columns of the rows that the next function appends. */
const char *window_packer_columns(const struct window_packer *packer);

/*
 * Appends the rows of @run to @rows, and adds its stacks to @stacks, with the numbers that the packer has.
 * Returns the rows' digest.
 */
uint64_t window_packer_pack(struct window_packer *packer, profile_id run, GString *rows,
			    struct id_map *stacks);

/* The columns of a row of `stacks`: its day, its host, its id, and what the next function appends. */
const char *window_packer_stack_columns(const struct window_packer *packer);

/* Appends the content of the stack of that number, and adds its frames to @frames, with their locations. */
void window_packer_put_stack(struct window_packer *packer, uint32_t number, GString *row,
			     struct id_map *frames);
