/* The executable mappings of one process. Events and ticks come in time order, so no history is kept. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "collect/process/task_event.h"

enum mapping_kind {
	MAPPING_FILE,
	MAPPING_VDSO,
	/* Code that was made at run time. */
	MAPPING_GENERATED,
};

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	/* When it was mapped, or first seen. */
	uint64_t since;
	/* The earliest that it is likely to have been mapped: @since, or its process's start, or 0. */
	uint64_t earliest;
	struct file_identity identity;
	GRefString *path;
	/* NULL until it matters: see file_table_open(). */
	struct open_file *file;
	enum mapping_kind kind;
	/* The first generation of the process's mappings that was uploaded with this one in it, or 0. */
	uint32_t uploaded_since;
	/* A stack has led through it. */
	bool was_in_stack;
	/* Other code was at its address before. */
	bool replaces;
	/* It replaced code that had been uploaded, as in a program that keeps reloading plug-ins. */
	bool unsettled;
};

struct address_space {
	GArray *mappings; /* in address order */
	/* The mappings that were uploaded to the kernel are out of date. */
	bool stale_in_kernel;
};

void address_space_init(struct address_space *space);
void address_space_deinit(struct address_space *space);

void address_space_clear(struct address_space *space);
void address_space_inherit(struct address_space *space, const struct address_space *parent);

/* Moves @fresh into @space, keeping what was learned of the mappings that are the same in both. */
void address_space_renew(struct address_space *space, struct address_space *fresh);

/* Sets @earliest in the mappings that were read from /proc, to their process's start. */
void address_space_set_start(struct address_space *space, uint64_t process_start);

/* Drops the stalled files whose mounts answer again, so that they are opened anew. False if none. */
bool address_space_drop_recovered(struct address_space *space);

/* Both replace whatever they overlap. */
void address_space_map(struct address_space *space, const struct task_event *event);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

/* NULL if there is none. It lasts until the next change to the space. */
struct mapping *address_space_find(const struct address_space *space, uint64_t address);

static inline struct mapping *address_space_at(const struct address_space *space, size_t index)
{
	return &g_array_index(space->mappings, struct mapping, index);
}

/* Whether it came in an MMAP2 record, and not from /proc. */
static inline bool mapping_was_reported(const struct mapping *mapping)
{
	return mapping->earliest == mapping->since;
}

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}
