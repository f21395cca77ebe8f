/*
 * Names the generated code of every process, from the files in which runtimes list it: perf maps and
 * jitdumps. A runtime may write those late, and may reuse an address, so the hard part is to give no tick a
 * wrong name. The files are read into code maps (code_map.h), each name is checked against the code itself
 * (code_check.h), and a tick's location is amended as more becomes known (sites.h). Calls come in time order,
 * on one thread.
 */
#pragma once

#include "collect/jit/origin.h"
#include "profile/profile.h"

struct jit_symbolizer;

/* @profile must outlive it. */
struct jit_symbolizer *jit_symbolizer_create(struct io_context *io, struct profile *profile, profile_id run);
void jit_symbolizer_destroy(struct jit_symbolizer *symbolizer);

/* Goes on in @profile, where its run has the same id, and keeps the maps. Call it between batches. */
void jit_symbolizer_move(struct jit_symbolizer *symbolizer, struct profile *profile);

/* Takes the descriptors in @origin. For a process that is known, it only adds a jitdump and a dialect. */
void jit_symbolizer_add_process(struct jit_symbolizer *symbolizer, struct jit_origin *origin);
void jit_symbolizer_end_process(struct jit_symbolizer *symbolizer, uint32_t serial, uint64_t time);

/* Whether process @serial has a perf map or a jitdump at @time. */
bool jit_symbolizer_has_files(struct jit_symbolizer *symbolizer, uint32_t serial, uint64_t time);

/* For a tick at @address in process @serial. Never 0. The location gets its name by amendment, mostly at the
 * next poll. */
profile_id jit_symbolizer_locate(struct jit_symbolizer *symbolizer, uint32_t serial, uint64_t address,
				 uint64_t time);

/*
 * Returns @location, which is in a file of a process with that @dialect; unless it is in the runtime's
 * bytecode interpreter, which counts as generated code.
 */
profile_id jit_symbolizer_locate_builtin(struct jit_symbolizer *symbolizer, const struct jit_dialect *dialect,
					 profile_id location);

/* Call it after each batch, with the time up to which ticks have been located. */
void jit_symbolizer_poll(struct jit_symbolizer *symbolizer, uint64_t horizon);

/* Reads every map once more, for a few seconds at most, and forgets every process. */
void jit_symbolizer_finish(struct jit_symbolizer *symbolizer);
