/*
 * What the symbolizer says about an address, and how it reports what it learns later. The symbolizer owns all
 * of these, and a string that is missing is NULL.
 *
 * A tag is a number that belongs to the listener, such as the id of its own copy of a function. With it the
 * listener needs no cache of its own. Every tag starts as 0, and is 0 again for the next listener.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* An ELF file, the kernel, or a module. */
struct symbol_library {
	const char *name;
	const char *path;
	const char *build_id;
	/* Why the file has no names, as a phrase. Its addresses are then file offsets. */
	const char *problem;
	uint16_t machine;
	bool is_kernel;
	/* The sentences so far that explain missing names or lines, or NULL. */
	GPtrArray *notes;
};

/* One with neither name nor size stands for all the code in its library whose bounds are unknown. */
struct symbol_function {
	const struct symbol_library *library;
	const char *name;         /* demangled */
	const char *linkage_name; /* as the symbol table has it, where that differs */
	uint64_t start;
	uint64_t size;
	uint32_t tag;
};

/* A line of source code. The chain of @caller leads out through inlining to the function as compiled. */
struct symbol_line {
	const struct symbol_line *caller;
	const char *name; /* of the inlined function; NULL in the function as compiled */
	const char *file;
	uint32_t number;
};

struct symbol_answer {
	uint64_t key; /* under which its file caches it */
	uint32_t tag;
	/* DWARF showed that the code is that of another function with the same bounds: see folding.h. */
	bool is_renamed;
	uint64_t address; /* an ELF virtual address, unless the library has a problem */
	struct symbol_function *function;
	const struct symbol_line *line; /* NULL until it is known */
};

/* These are called during calls of the symbolizer, and must not call it themselves. */
struct symbol_listener {
	/* An answer that has a tag has been given its line, or a better function. */
	void (*on_amendment)(void *context, const struct symbol_answer *answer);
	/* @text explains missing names or lines: of @library, or of every file if that is NULL. */
	void (*on_note)(void *context, const struct symbol_library *library, const char *text);
	void *context;
};

/* An address that an earlier recording could not name in full, with what it did know. */
struct recorded_address {
	uint64_t address; /* a file offset, if its library had a problem */
	struct symbol_function function;
	uint32_t tag; /* for its amendments */
	bool has_line;
};
