/*
 * What one of a process's files, its perf map or its jitdump, says is at each address. A definition is one
 * line or record of that file. Definitions and ticks come in time order, so only the present is kept, and
 * memory grows with the number of ranges that are in use. A runtime may write its whole list again, which
 * begins a new edition.
 */
#pragma once

#include "io/context.h"
#include "profile/profile.h"

enum map_source {
	SOURCE_PERF_MAP,
	SOURCE_JITDUMP,
	SOURCE_COUNT
};

/* Longer names are cut. */
#define JIT_MAX_NAME 1024
#define JIT_MAX_CODE_BYTES (UINT64_C(1) << 30)

/* A counted reference to an open jitdump, and the context to read it with. */
struct shared_fd {
	struct io_context *io;
	int fd;
};

/* One compilation of one function, as a runtime announced it. */
typedef struct jit_code {
	uint64_t start;
	uint64_t size;
	/* For code from a jitdump: the file, which is read again only for code that is sampled. Else NULL. */
	struct shared_fd *dump_fd;
	struct dump_offsets {
		uint64_t bytes_at; /* or 0 */
		uint64_t lines_at;
		uint64_t lines_size;
		/* Where the code was when its lines were written. */
		uint64_t lines_start;
	} in_dump;
	/* The next five are set when it is added to a profile, and hold for that generation of profile. */
	uint64_t generation;
	profile_id function;
	uint64_t offset_in_function;
	profile_id piece; /* its bytes, or 0 */
	uint32_t sites_with_lines;
	/* When its bytes were first read from the process, or 0; and whether they were in doubt even then. */
	uint64_t first_read_at;
	bool began_in_doubt;
	char name[];
} JitCode;

/* NULL if it has no name, or the range is empty, too large or wraps around. */
struct jit_code *jit_code_create(uint64_t start, uint64_t size, const char *name, size_t name_length);
/* Both accept NULL. */
struct jit_code *jit_code_ref(struct jit_code *code);
void jit_code_unref(struct jit_code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitCode, jit_code_unref)

/* Accepts NULL. */
void shared_fd_unref(struct shared_fd *shared);

/* News about a range of addresses. Times are monotonic. */
struct definition {
	uint64_t start;
	uint64_t end;
	/* NULL if code has left the range. */
	struct jit_code *code;
	/* It replaced what was there at some moment between these. */
	uint64_t earliest;
	uint64_t latest;
	/* Where nothing was known to be, it names ticks from this time on. */
	uint64_t reach;
	/* The runtime gave the moment itself, so it holds however late the news is. */
	bool is_timed;
	enum map_source source;
};

/* The memory that all maps together may take. */
#define CODE_MAP_ROOM_BYTES (256 << 20)
#define CODE_MAP_FULL "lists more live code than fits in sysprof's 256 MiB for names"

/* Is called with each definition, after the map has taken it. */
typedef void code_listener(void *context, const struct definition *definition);

struct code_map {
	GTree *ranges;
	/* The bytes that all maps may still take. It is negative once they have taken too many. */
	int64_t *room;
	uint32_t edition;
	uint64_t edition_since;
	code_listener *listen;
	void *context;
};

void code_map_init(struct code_map *map, int64_t *room, code_listener *listen, void *context);
void code_map_deinit(struct code_map *map);
void code_map_clear(struct code_map *map);

void code_map_define(struct code_map *map, struct definition definition);

/* Begins an edition. From @since on, an entry names ticks only if the new edition repeats it. */
void code_map_begin_edition(struct code_map *map, uint64_t since);

/* Fills the empty @map with what @parent had at the time of the fork, as far as it still knows. */
void code_map_inherit(struct code_map *map, const struct code_map *parent, uint64_t forked_at);

/* The code at @address at @time, or NULL. Sets *@in_doubt if the code there was being replaced. */
struct jit_code *code_map_find(const struct code_map *map, uint64_t address, uint64_t time, bool *in_doubt);

/* The code that was last announced at @address, in whichever edition; or NULL. */
struct jit_code *code_map_last_at(const struct code_map *map, uint64_t address);

/* Orders things that begin with a uint64_t, such as the keys of a tree that point to addresses. */
int compare_addresses(const void *left, const void *right, void *unused);
