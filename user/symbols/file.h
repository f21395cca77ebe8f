/*
 * All that the symbolizer has learned about one ELF file: a cache of answers by file offset, and the
 * functions, lines and strings that they point to. functions.h finds an answer's function. The answer is then
 * "unlined" until dwarf/lookup.h brings its line.
 */
#pragma once

#include "base/table.h"
#include "symbols/answer.h"
#include "symbols/cpu_quota.h"
#include "symbols/functions.h"
#include "symbols/source.h"

/* What all the files of one symbolizer share. */
struct symbolizer_context {
	struct io_context *io;
	struct debug_search *search;
	struct cpu_quota *quota;         /* NULL if there is no limit */
	struct symbol_listener listener; /* zeros if there is none */
	function_lister *lister;         /* NULL if there is none */
	bool skips_dwarf;
	bool may_download;
};

struct file {
	const struct symbolizer_context *context;
	struct symbol_library *library;
	/* NULL while it is suspended, and for a recording's library that is known only by its build id. */
	struct binary *binary;
	struct functions *functions; /* NULL if the file cannot be read */
	struct table answers;
	/* The uint32_t rows of the unlined answers, or NULL once no more lines will be found. */
	GArray *unlined;
	struct symbol_function *unbounded; /* for the code in @library whose function is unknown */
	struct symbol_answer over_quota;   /* for an address that there was no time to look up */
	GHashTable *functions_by_start;
	/* These own what the answers point to. */
	GPtrArray *libraries;
	GPtrArray *all_functions;
	GHashTable *lines;
	GHashTable *strings;
	size_t string_bytes;
};

/* @recorded is the library that it is to answer with, or NULL to go by @binary. Only one may be NULL. */
struct file *file_create(const struct symbolizer_context *context, struct binary *binary,
			 const struct symbol_library *recorded);
void file_destroy(struct file *file);

/* A suspended file holds no descriptor of the target's, and remembers all that it has learned. */
void file_suspend(struct file *file);
void file_resume(struct file *file, struct binary *binary);

/* Roughly the memory of its answers, without the indexes of its symbol tables. */
size_t file_cached_bytes(const struct file *file);
void file_clear_tags(struct file *file);

/* As symbolizer_find() and symbolizer_find_function(). */
struct symbol_answer *file_find(struct file *file, uint64_t file_offset);
struct symbol_function *file_find_function(struct file *file, uint64_t address);

/* Looks for what a recording lacks at an ELF virtual address in this file. */
void file_improve(struct file *file, const struct recorded_address *recorded, uint64_t address);

/* Takes names from a debug file that came late, for the unlined answers and all that follow. */
void file_offer_debug_file(struct file *file, struct binary *debug);

static inline size_t file_unlined_count(const struct file *file)
{
	return file->unlined ? file->unlined->len : 0;
}

/* Sorts the first @count unlined answers by address, since DWARF is read fastest in that order. */
void file_sort_unlined(struct file *file, size_t count);

/* These give what to ask DWARF about the unlined answer at @index, and apply the reply. */
struct source_query file_source_query(const struct file *file, size_t index);
void file_set_line(struct file *file, size_t index, const struct source_chain *chain);

/* Gives the note "LIBRARY: TEXT" to the listener, and keeps it in the library for later listeners. */
void file_note(struct file *file, const char *format, ...) G_GNUC_PRINTF(2, 3);
