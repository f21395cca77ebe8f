/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * V8's objects, as its walker and user space both see them.
 *
 * A word in V8's heap or frames is tagged. If it is odd it points one byte into an object, whose first word
 * points to its map, which has its type. If it is even it is a Smi: an integer, in the upper half.
 *
 * A frame holds a closure (JSFunction). All closures of one function in the source share one object
 * (SharedFunctionInfo), which leads to the function's name and to its script. That is what a fingerprint
 * stands for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Offsets that all known releases have. v8_layout_read() holds a build to those that it exports. */
#define V8_MAP_TYPE 12
#define V8_STRING_LENGTH 12
#define V8_STRING_CONTENTS 16
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_KIND 48
#define V8_SCRIPT_ID 64
#define V8_SCRIPT_BYTES 72
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_MAX_SHARED_BYTES 64

/* The types of strings are those below V8_FIRST_NONSTRING, and are made of these bits. */
#define V8_FIRST_NONSTRING 128
#define V8_STRING_FORM 7
#define V8_STRING_IS_ONE_BYTE 8
#define V8_STRING_IS_UNCACHED 16

enum v8_string_form {
	V8_SEQUENTIAL = 0,
	V8_CONS = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_THIN = 5,
};

/* The flags of a ScopeInfo, each of which adds members. */
#define V8_SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1 << 14)
#define V8_SCOPE_LOCAL_COUNT 24
/* From this many on, the names of its locals are in one table. */
#define V8_SCOPE_MANY_LOCALS 75

/* What some frames that are no function's have in the place of a context. */
struct v8_markers {
	/* The first calls a builtin that is written in C++. */
	uint8_t builtin_exit, wasm, js_to_wasm, regexp;
};

/* Is reported for a frame with an object in that place, and no closure. */
#define V8_OBJECT_AS_MARKER 1

/* What differs between releases. */
struct v8_layout {
	uint16_t shared_type, script_type, scope_type, debug_info_type;
	/* Offsets in a closure, and in the shared object. That ends with the function's number in its script.
	 */
	uint8_t closure_shared;
	uint8_t shared_name, shared_script, shared_size;
	/* The offset in a ScopeInfo of its first optional member, and of its 32 bits of flags. */
	uint8_t scope_variables, scope_flags;
	struct v8_markers markers;
};

/* The pieces of a function. */
enum v8_part {
	/* The first shared_size bytes of the shared object, and V8_SCRIPT_BYTES of the script if it has one.
	 */
	V8_SHARED,
	V8_SCRIPT,
	/* These are texts. An empty name is sent too, so a missing one could not be read. */
	V8_NAME,
	V8_FILE,
	V8_PART_COUNT
};

/*
 * A text is a series of segments. Each has a head of 16 bits, with the number of bytes that follow and these
 * flags. The characters are Latin-1, or else UTF-16.
 */
#define V8_SEGMENT_IS_WIDE 0x8000
#define V8_SEGMENT_IS_CUT 0x4000
#define V8_SEGMENT_SIZE 0x3fff

/*
 * The walker reports each frame as an ENTRY_STACK_ANCHOR. Its value is where the frame's record (the saved
 * frame pointer and the return address) is or would be, and its offset is the frame's marker, or 0.
 *
 * If the frame is a function's, an ENTRY_FUNCTION comes first, whose offset is the one that an interpreted
 * frame has saved. Then there is an ENTRY_CODE_ANCHOR for each address that the frame may be at, whose offset
 * is the witness of the code there.
 */
#define V8_RECORD_BYTES 16

enum v8_flags {
	/* Of a function: it was found without its frame, which is right only in generated code. */
	V8_IS_FRAMELESS = 1 << 0,
	/* Of a function: its frame has the slots of an interpreted one. */
	V8_HAS_BYTECODE = 1 << 1,
	/* Of a struct walked_frame: its variant is a witness. */
	V8_HAS_WITNESS = 1 << 2,
	/* Of a stack anchor: the frame has a function, which could not be read. */
	V8_IS_UNREAD = 1 << 3,
	/* Of a function: its offset is that of the bytecode whose handler was interrupted. */
	V8_IS_IN_HANDLER = 1 << 4,
	/* Of a struct walked_frame: the tick was in its own machine code. */
	V8_IS_LEAF = 1 << 5,
	/* Of a struct walked_frame: its address may be another function's. It keeps this only if that is not
	 * so. */
	V8_IS_GUESSED = 1 << 6,
	/* Of a struct walked_frame: its code may be optimised, and could not be read. */
	V8_MAY_LACK_INLINED = 1 << 7,
};

/* A witness is a hash of the aligned bytes around an instruction. It shows later if they are still there. */
#define V8_WITNESS_BYTES 32

static inline uint32_t v8_witness(const uint64_t words[V8_WITNESS_BYTES / 8])
{
	uint64_t hash = 0;

	for (int i = 0; i < V8_WITNESS_BYTES / 8; i++) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash;
}

static inline bool v8_is_object(uint64_t word)
{
	return (word & 7) == 1;
}

static inline bool v8_is_smi(uint64_t word)
{
	return !(uint32_t)word;
}
