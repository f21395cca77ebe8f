/*
 * Turns addresses into the libraries, functions and locations of a profile. One thread at a time.
 *
 * A location has its function at once. Its line comes from DWARF, which helper processes read meanwhile, and
 * is added as an amendment.
 */
#pragma once

#include "binary/binary.h"
#include "profile/profile.h"

typedef struct namer Namer;

/* Code that the kernel loaded or unloaded during the recording. */
struct kernel_symbol_event {
	uint64_t address;
	uint32_t size;
	bool removed;
	const char *name;
};

/*
 * What explains missing names becomes notes of @run. @profile must outlive the namer. It forks a child, which
 * it alone may wait for, so call it before the first thread starts, and while little memory is in use.
 */
struct namer *namer_create(struct profile *profile, profile_id run);
void namer_destroy(struct namer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namer, namer_destroy)

/* Forgets every file and id, and goes on in @profile, where its run has the same id. The old one may then go.
 */
void namer_move(struct namer *namer, struct profile *profile);

/* More places to look for debug files. Call these before the first lookup. */
void namer_add_debug_directory(struct namer *namer, const char *path);
void namer_use_debuginfod(struct namer *namer);

/* Leaves DWARF's lines and inlined calls to namer_symbolize(), and notes that. It then downloads nothing. */
void namer_skip_dwarf(struct namer *namer);

/*
 * For a namer that ticks wait for; call it once. The files of one owner may take @burst_ns of CPU time, and
 * then half of the time that passes. Addresses past that keep their file offsets, for namer_symbolize().
 */
void namer_share_time(struct namer *namer, uint64_t burst_ns);

/* These return locations, never 0. They run for every frame of every tick, so an address seen before is
 * cheap. */
profile_id namer_locate_in_file(struct namer *namer, struct binary *binary, uint64_t file_offset);
profile_id namer_locate_in_kernel(struct namer *namer, uint64_t address);
/* For the frame above @callee. @address is a byte back, which is undone if that code was interrupted. */
profile_id namer_locate_kernel_caller(struct namer *namer, uint64_t address, uint64_t callee);

/* Adds the function at an ELF virtual address, if there is one, but no location. A slot of the GOT counts. */
void namer_add_function_at(struct namer *namer, struct binary *binary, uint64_t address);

/* False once it is clear that @binary's locations get no lines. */
bool namer_may_find_lines(struct namer *namer, struct binary *binary);

/* Called in time order with the lookups. */
void namer_kernel_changed(struct namer *namer, const struct kernel_symbol_event *event);

/*
 * No process maps @binary any more. The namer closes it a moment after its lines are in, and keeps what it
 * has learned for a while, in case the same file is run again.
 */
void namer_forget(struct namer *namer, struct binary *binary);

/* Sends new addresses to the helpers and applies their answers. Call it about every 50 ms. Never blocks. */
void namer_poll(struct namer *namer);

/* Called about every 50 ms of a wait, with how many locations lack an answer, and the library with the most.
 * Returns false to stop waiting. */
typedef bool namer_progress(void *context, size_t pending, const char *library);

/*
 * Waits until every line is in, or monotonic_ns() reaches @deadline_ns. Returns whether they all are; for the
 * rest it adds notes. @progress may be NULL. The namer can be used on afterwards.
 */
bool namer_finish(struct namer *namer, uint64_t deadline_ns, namer_progress *progress, void *context);

/* The CPU time that helpers have used so far. It waits for one answer from another process. */
uint64_t namer_helper_cpu_ns(struct namer *namer);

/* Gives the locations already in the profile the names and lines that they lack, from files found by build
 * id. */
void namer_symbolize(struct namer *namer, namer_progress *progress, void *context);
