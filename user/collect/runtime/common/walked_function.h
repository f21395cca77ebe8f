/*
 * The functions that a walker has described for one process, by fingerprint: the pieces that it copied, the
 * names that the runtime's class makes of them, and the frame infos that have been made so far.
 *
 * Nothing says when a function is gone. So when the table has grown too large its salt is changed, the walker
 * describes those in use again, and the rest are freed at the change after that.
 */
#pragma once

#include "base/cursor.h"
#include "profile/frame_info.h"
#include "walker.h"

/* This much of a part can be read whatever its size. Beyond the size it is zeros, of which there is one. */
#define LEAST_PART_BYTES 320

struct function_part {
	uint8_t *bytes; /* aligned; NULL if the part was not sent, or has been dropped */
	uint32_t size;
	/* It has been sent or asked for, so a later piece is ignored. */
	bool is_settled;
};

enum function_verdict {
	VERDICT_NONE_YET,
	VERDICT_FUNCTION,
	/* The runtime uses it internally and its own backtraces do not show it, so it is left out. */
	VERDICT_HIDDEN,
	/* It is no function, so the stack that has it is not believed. */
	VERDICT_UNSOUND,
};

struct walked_function {
	uint64_t fingerprint;
	/* In the process, when it was described. */
	uint64_t address;
	struct function_part parts[MAX_FUNCTION_PARTS];
	/* For the class. */
	void *own;
	/* Set by walked_function_name(). */
	struct runtime_function *named;
	bool is_internal;
	/* The rest is private. */
	enum function_verdict verdict;
	GHashTable *infos;
	GDestroyNotify free_own;
};

struct function_table {
	/* Those of this salt, and of the one before, which undrained samples still have. */
	GHashTable *current, *older;
	uint32_t salt;
	/* The memory that its functions hold. Parts too large for the walker have a limit of their own. */
	size_t held_bytes, large_bytes;
};

struct walked_process;

/* It is empty if the part is missing. */
static inline struct cursor walked_part(const struct walked_function *function, uint32_t part)
{
	return cursor_over(function->parts[part].bytes, function->parts[part].size);
}

/* Frees a part that is no longer needed. */
void walked_part_drop(struct walked_function *function, uint32_t part);

/*
 * Reads a part that the walker left out, being large or not in memory. Returns false if it is unreadable or
 * there is no room. It is read late, so check afterwards that the function is still there, or else drop it.
 */
bool walked_part_fetch(struct walked_process *process, struct walked_function *function, uint32_t part,
		       uint64_t address, uint64_t size);

/* Counts memory that the class has put in a function's @own. */
void walked_hold(struct walked_process *process, size_t bytes);

/* The strings are copied. They may be any bytes. */
struct function_name {
	/* If this is NULL or empty, @explanation has static sentences that say why. */
	const char *name, *explanation;
	/* Its source file, or NULL. */
	const char *path;
	/* By default the last part of @path. Without a path it is needed, and is like "[php]". */
	const char *library;
	/* Where it begins in @path, which tells it from namesakes there. */
	struct source_start start;
	/* For frames whose entries have none. */
	enum code_tier tier;
	/* It is written in C, so it has no source, and its own native frames lie below its frame. */
	bool is_internal;
};

/* Returns VERDICT_FUNCTION. */
enum function_verdict walked_function_name(struct walked_function *function, struct function_name name);

/* For walked.c. */
void function_table_init(struct function_table *table);
void function_table_deinit(struct function_table *table);
void function_table_change_salt(struct function_table *table);
bool function_table_is_full(const struct function_table *table);
void function_table_add(struct function_table *table, const struct walker_pieces *pieces,
			GDestroyNotify free_own);
struct walked_function *function_table_find(const struct function_table *table, uint64_t fingerprint);
