/*
 * Finds the function, source line and inlined calls at an address: an offset in an ELF file, or an address in
 * the kernel. It knows nothing of what its caller builds from the answers, so one symbolizer and its caches
 * serve any number of profiles in turn. One thread at a time.
 *
 * An answer has its function at once, from symbol tables. Its line is in DWARF, which is slow to read and
 * unsafe to parse, so a sandboxed process for each file, a DWARF worker, reads it meanwhile. The caller
 * registers a listener, which is told of each line when it arrives.
 *
 * Files are known by their identity and path, so a program that is run again is not read again. The cache is
 * bounded: it keeps only so many files that no process maps, and is cut to a budget for each new listener.
 */
#pragma once

#include "symbols/dwarf/debug_search.h"
#include "symbols/kernel.h"
#include "symbols/listed.h"

typedef struct symbolizer Symbolizer;

/* @io must outlive it. */
struct symbolizer *symbolizer_create(struct io_context *io);
void symbolizer_destroy(struct symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_destroy)

/* The context that it was made with, for other reading on its thread. */
struct io_context *symbolizer_io(const struct symbolizer *symbolizer);
/* Its parts that find debug files, and that name the kernel's code. */
struct debug_search *symbolizer_debug_search(const struct symbolizer *symbolizer);
struct kernel_symbolizer *symbolizer_kernel(const struct symbolizer *symbolizer);

/* Settings, to be made before the first lookup. */
void symbolizer_use_debuginfod(struct symbolizer *symbolizer);
void symbolizer_use_lister(struct symbolizer *symbolizer, function_lister *lister);
/* Reads no DWARF, downloads nothing, and notes that `sysprof symbolize` can add the lines. */
void symbolizer_skip_dwarf(struct symbolizer *symbolizer);
/*
 * Sets a CPU quota, for a symbolizer that ticks wait for. The files of one owner may take @burst_ns of CPU
 * time, and then half of the time that passes. Beyond that, addresses are answered with their file offsets.
 */
void symbolizer_share_time(struct symbolizer *symbolizer, uint64_t burst_ns);

/* There is one listener at a time. Starting to listen sets every tag to 0. */
void symbolizer_listen(struct symbolizer *symbolizer, struct symbol_listener listener);
void symbolizer_stop_listening(struct symbolizer *symbolizer);

/* Never NULL, and cheap for an address seen before. The answer lasts until the symbolizer's next call. */
struct symbol_answer *symbolizer_find(struct symbolizer *symbolizer, struct binary *binary,
				      uint64_t file_offset);

/* The function at an ELF virtual address, or NULL. A slot of the GOT counts. It lasts as an answer does. */
struct symbol_function *symbolizer_find_function(struct symbolizer *symbolizer, struct binary *binary,
						 uint64_t address);

/* False once it is clear that the answers about @binary get no lines. */
bool symbolizer_may_find_lines(struct symbolizer *symbolizer, struct binary *binary);

/*
 * Looks by build id for the files of a library of an earlier recording. The names and lines that they have
 * for its @addresses come as amendments. False if there is no hope of any.
 */
bool symbolizer_improve(struct symbolizer *symbolizer, struct symbol_library library,
			const struct recorded_address *addresses, size_t count);

/*
 * No process maps @binary any more. The symbolizer closes it a moment after its lines are in, and keeps what
 * it has learned for a while, in case the same file is run again.
 */
void symbolizer_forget(struct symbolizer *symbolizer, struct binary *binary);

/* Sends new addresses to the DWARF workers, and takes their replies. Call it every 50 ms. Never blocks. */
void symbolizer_poll(struct symbolizer *symbolizer);

/*
 * Called about every 50 ms of a wait, with the number of addresses that wait for a line, and the library that
 * has most of them. Returns false to stop waiting.
 */
typedef bool symbolizer_progress(void *context, size_t pending, const char *library);

/*
 * Waits until every line is in, or monotonic_ns() reaches @deadline_ns. Returns whether they all are; for the
 * rest it gives notes. @progress may be NULL. The symbolizer can still be used afterwards.
 */
bool symbolizer_finish(struct symbolizer *symbolizer, uint64_t deadline_ns, symbolizer_progress *progress,
		       void *context);
