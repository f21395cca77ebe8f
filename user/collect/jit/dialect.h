/*
 * Perf maps and jitdumps have one format each, but runtimes differ in what their names mean, in when they
 * write, and in how a user turns the files on. A dialect states those things for one runtime. Every member is
 * optional, and a dialect of all zeros suits a runtime of which nothing is known. It is used on the thread
 * that writes the profile.
 */
#pragma once

#include "binary/binary.h"
#include "profile/frame_info.h"

/* Why the files have no name for an address. */
enum map_gap {
	GAP_NO_MAP,
	GAP_NOT_IN_MAP,
	GAP_NOT_IN_DUMP,
};

/* Why a tick has no name, although a file may have one for its address. */
enum doubt {
	/* The code was replaced, and the map does not say whether before or after the tick. */
	DOUBT_REPLACED,
	/* The code's bytes changed, and no new name had been written. */
	DOUBT_CHANGED,
	/* The occupant could not be read, or was freed before any map listed it. */
	DOUBT_OCCUPANT,
	DOUBT_FREED,
	DOUBT_COUNT
};

struct jit_dialect {
	/* How far the code was compiled, as far as its name in either file says. */
	enum code_tier (*tier)(const char *name);
	/* The function that such a name stands for, apart from its tier; or NULL to keep the name as it is.
	 */
	struct runtime_function *(*describe)(const char *name);
	/* Whether a symbol of the engine is in its bytecode interpreter, which counts as generated code. */
	bool (*is_interpreter)(const char *symbol);

	/* Whether a perf map's line with this name is flushed before its code runs, so needs no check. */
	bool (*is_flushed)(const char *name);
	/* It empties the perf map before it writes, so no line is left from an earlier process. */
	bool empties_map;
	/* A perf map is there from the process's start or never, so no later one will name earlier ticks. */
	bool has_map_from_start;
	/* The jitdump has no closing record, but it is complete once the process has exited. */
	bool flushes_dump_at_exit;
	/* What it adds to each line's address in the jitdump; and whether only optimised code's are true. */
	uint64_t line_skew;
	bool has_lines_only_if_optimised;
	/* For maps that list one moment's code. It needs texts for DOUBT_OCCUPANT and DOUBT_FREED. */
	const struct occupant_ops *occupants;

	/* Advice on a gap in /tmp/@map of process @pid, to be freed; or NULL for the usual advice. */
	char *(*explain_gap)(enum map_gap gap, uint32_t pid, const char *map);
	/* Likewise for each doubt. */
	const char *doubts[DOUBT_COUNT];
};

/*
 * An occupant is the piece of code that held an address at a tick, as the runtime's own structures show it. A
 * line of a map names the tick only if it describes that occupant, however long before or after it was
 * written. This is the first member of the runtime's own struct, which is in a GRcBox.
 */
struct occupant {
	const struct occupant_ops *ops;
};

enum occupancy {
	OCCUPANT_FOUND,
	/* The process could not be read in time, or may have replaced the code since the tick. */
	OCCUPANT_IN_DOUBT,
	OUTSIDE_CODE_CACHE,
	/* The runtime does not describe its code, or not truly. */
	CODE_CACHE_UNKNOWN,
};

struct occupant_ops {
	/*
	 * Makes a finder for process @pid, which has loaded @engine at @bias; or NULL if that is no such
	 * engine. @engine is the capture thread's, so it must be read through binary_share().
	 */
	void *(*create)(struct io_context *io, uint32_t pid, struct binary *engine, uint64_t bias);
	void (*destroy)(void *finder);
	/* Is called between ticks too, so that it can learn since when no code has been freed. */
	void (*poll)(void *finder, uint64_t time);
	/* Finds what held @address at @time. Take a reference to keep *@found past the next call. */
	enum occupancy (*find)(void *finder, uint64_t address, uint64_t time, struct occupant **found);

	/* Whether a map's entry describes @occupant. */
	bool (*is_listed_as)(const struct occupant *occupant, uint64_t start, uint64_t end, const char *name);
	void (*unref)(struct occupant *occupant);
};
