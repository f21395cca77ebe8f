/*
 * Self ticks by function as compiled, which includes what was inlined into it, and within each function by
 * offset. A hit is the ticks at one offset. annotate, inspect and the histograms start from these. The
 * profile must not change while a hot_code lives.
 */
#pragma once

#include "read/analysis/annotate/code_index.h"
#include "read/analysis/annotate/code_loader.h"
#include "read/query/events.h"

/* The self ticks of one event at one location. */
struct hit {
	profile_id function;
	profile_id line;
	uint64_t offset;
	size_t event;
	struct cost cost;
};

/* A row of `report --no-inline`. Strings are not yet escaped. */
struct hot_function {
	const char *name;
	const char *library_name;
	const char *place; /* as in struct symbol */
	/* For a script's function, a thread of the newest process that has ticks in it; else 0. */
	profile_id script_thread;
	/* For a runtime's function, its self ticks of the first event where it was inlined into others. */
	uint64_t inlined_ticks;
	profile_id function; /* the first of the profile's rows that it stands for */
	uint32_t kind;       /* enum code_kind */
	struct cost *self;   /* one for each event */
	GArray *hits;        /* by compilation, then tier, then offset */
};

typedef struct hot_code {
	const struct profile *profile;
	const struct events *events;
	struct cost *totals;
	/* Of struct hot_function, hottest first by the first event, then the second, and so on. */
	GPtrArray *functions;
	struct symbol_index *symbol_index;
	struct code_index *index;
	bool full_names;
} HotCode;

/* @events must outlive it. */
struct hot_code *hot_code_create(const struct events *events, bool full_names);
void hot_code_destroy(struct hot_code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HotCode, hot_code_destroy)

/*
 * Loads what the profile lacks of the code of @functions, which are of @code. That changes the profile, so it
 * takes @code and returns the one to use from then on.
 */
struct hot_code *hot_code_complete(struct hot_code *code, const GPtrArray *functions,
				   struct code_loader loader);

/* Puts the heavier first, going by the first of @count events that tells them apart. */
int costs_compare(const struct cost *a, const struct cost *b, size_t count);

/* What tables call a function. Not yet escaped. */
const char *hot_code_name(const struct hot_code *code, profile_id function);

/* The functions with this name, signature or linkage name, hottest first. Fails if there is none. */
GPtrArray *hot_code_find(const struct hot_code *code, const char *name, GError **error);

/* False for the rows that stand for all of a library's code that is in no known function. */
bool hot_function_is_one(const struct hot_code *code, const struct hot_function *function);

/* The offset at which the code that holds @hit starts: 0, but for a compilation of generated code. */
uint64_t hit_base(const struct hot_function *function, const struct hit *hit);

/* That code, or NULL if the profile lacks it. */
const struct profile_code *hit_code(const struct hot_code *code, const struct hot_function *function,
				    const struct hit *hit);
