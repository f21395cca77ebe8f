/*
 * Turns addresses into the libraries, functions and locations of a profile. One thread at a time.
 *
 * A location has its function at once. Its line comes from DWARF, which helper processes read meanwhile, and
 * is added as an amendment.
 */
#pragma once

#include "binary/binary.h"
#include "profile/profile.h"

typedef struct symbolizer Symbolizer;

/* Code that the kernel loaded or unloaded during the recording. */
struct kernel_symbol_event {
	uint64_t address;
	uint32_t size;
	bool removed;
	const char *name;
};

/*
 * What explains missing names becomes notes of @run. @profile must outlive the symbolizer. It forks a child,
 * which it alone may wait for, so call it before the first thread starts, and while little memory is in use.
 */
struct symbolizer *symbolizer_create(struct io_context *io);
void symbolizer_destroy(struct symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_destroy)

/* Forgets every file and id, and goes on in @profile, where its run has the same id. The old one may then go.
 */
void symbolizer_move(struct symbolizer *symbolizer, struct profile *profile, profile_id run);

/* More places to look for debug files. Call these before the first lookup. */
void symbolizer_add_debug_directory(struct symbolizer *symbolizer, const char *path);
void symbolizer_use_debuginfod(struct symbolizer *symbolizer);

/* Leaves DWARF's lines and inlined calls to symbolizer_symbolize(), and notes that. It then downloads
 * nothing. */
void symbolizer_skip_dwarf(struct symbolizer *symbolizer);

/*
 * For a symbolizer that ticks wait for; call it once. The files of one owner may take @burst_ns of CPU time,
 * and then half of the time that passes. Addresses past that keep their file offsets, for
 * symbolizer_symbolize().
 */
void symbolizer_share_time(struct symbolizer *symbolizer, uint64_t burst_ns);

/* These return locations, never 0. They run for every frame of every tick, so an address seen before is
 * cheap. */
profile_id symbolizer_locate_in_file(struct symbolizer *symbolizer, struct binary *binary,
				     uint64_t file_offset);
profile_id symbolizer_locate_in_kernel(struct symbolizer *symbolizer, uint64_t address);
/* For the frame above @callee. @address is a byte back, which is undone if that code was interrupted. */
profile_id symbolizer_locate_kernel_caller(struct symbolizer *symbolizer, uint64_t address, uint64_t callee);

/* Adds the function at an ELF virtual address, if there is one, but no location. A slot of the GOT counts. */
void symbolizer_add_function_at(struct symbolizer *symbolizer, struct binary *binary, uint64_t address);

/* False once it is clear that @binary's locations get no lines. */
bool symbolizer_may_find_lines(struct symbolizer *symbolizer, struct binary *binary);

/* Called in time order with the lookups. */
void symbolizer_kernel_changed(struct symbolizer *symbolizer, const struct kernel_symbol_event *event);

/*
 * No process maps @binary any more. The symbolizer closes it a moment after its lines are in, and keeps what
 * it has learned for a while, in case the same file is run again.
 */
void symbolizer_forget(struct symbolizer *symbolizer, struct binary *binary);

/* Sends new addresses to the helpers and applies their answers. Call it about every 50 ms. Never blocks. */
void symbolizer_poll(struct symbolizer *symbolizer);

/* Called about every 50 ms of a wait, with how many locations lack an answer, and the library with the most.
 * Returns false to stop waiting. */
typedef bool symbolizer_progress(void *context, size_t pending, const char *library);

/*
 * Waits until every line is in, or monotonic_ns() reaches @deadline_ns. Returns whether they all are; for the
 * rest it adds notes. @progress may be NULL. The symbolizer can be used on afterwards.
 */
bool symbolizer_finish(struct symbolizer *symbolizer, uint64_t deadline_ns, symbolizer_progress *progress,
		       void *context);

/* The CPU time that helpers have used so far. It waits for one answer from another process. */
uint64_t symbolizer_helper_cpu_ns(struct symbolizer *symbolizer);

/* The context that it was made with, for other reading on its thread. */
struct io_context *symbolizer_io(const struct symbolizer *symbolizer);

/* Gives the locations already in the profile the names and lines that they lack, from files found by build
 * id. */
void symbolizer_symbolize(struct symbolizer *symbolizer, symbolizer_progress *progress, void *context);
