/*
 * A source map gives the line, and the inlined functions, at each offset in one function's bytecode or in one
 * compilation of it. It is complete in itself, so it stays true when the collector moves or frees that code.
 */
#pragma once

#include "collect/runtime/v8/positions.h"
#include "symbols/source.h"

struct v8_place {
	/* 0 if it is not known. */
	uint32_t line;
	/* The inlined call whose function has that line, or V8_NOT_INLINED. */
	int32_t inlining;
};

#define V8_NOWHERE ((struct v8_place){ 0, V8_NOT_INLINED })

struct v8_inlined_call {
	/* These are GRefStrings. */
	char *name, *path;
	struct source_start start;
	/* Where it is called. That is within a call that was added earlier, if it is within any. */
	struct v8_place caller;
};

typedef struct v8_source_map V8SourceMap;

struct v8_source_map *v8_source_map_create(void);
void v8_source_map_destroy(struct v8_source_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(V8SourceMap, v8_source_map_destroy)

/* Takes references to its strings. Returns its index. */
int32_t v8_source_map_add_call(struct v8_source_map *map, struct v8_inlined_call call);

/* @place holds from @offset up to the next range's, which must not be less. */
void v8_source_map_add_range(struct v8_source_map *map, int32_t offset, struct v8_place place);

/* @place is that of the call that returns to @offset, whatever the ranges say. */
void v8_source_map_add_return(struct v8_source_map *map, uint32_t offset, struct v8_place place);

/* For a call in machine code, @offset is that of its last byte. In bytecode it is -1 before the first
 * instruction. */
struct v8_place v8_source_map_at(const struct v8_source_map *map, int32_t offset);

const struct v8_inlined_call *v8_source_map_call(const struct v8_source_map *map, int32_t inlining);

/* Roughly how much memory it holds. */
size_t v8_source_map_bytes(const struct v8_source_map *map);
