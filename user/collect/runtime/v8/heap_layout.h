/*
 * Where one release of V8 keeps what lines and inlined functions are read from. V8 describes part of its heap
 * for debuggers, in symbols that start with v8dbg_. Those give the numbers of types, which depend on how it
 * was built. The rest comes from a table of releases.
 */
#pragma once

#include "binary/binary.h"
#include "runtime/v8/objects.h"

/* Each stands for one or more of V8's instance types. */
enum v8_type {
	V8_TYPE_OTHER,
	V8_TYPE_STRING,
	/* One of the constants, such as `undefined`. */
	V8_TYPE_ODDBALL,
	V8_TYPE_SHARED,
	/* From V8 13, it leads from deoptimization data to a SharedFunctionInfo. */
	V8_TYPE_SHARED_WRAPPER,
	V8_TYPE_SCOPE_INFO,
	V8_TYPE_SCRIPT,
	/* Up to V8 11, it comes between a function and its script under a debugger, or coverage. */
	V8_TYPE_DEBUG_INFO,
	V8_TYPE_BYTECODE,
	V8_TYPE_INTERPRETER_DATA,
	V8_TYPE_CODE,
	/* From V8 11, it holds the machine code of a Code. */
	V8_TYPE_INSTRUCTION_STREAM,
	V8_TYPE_BYTE_ARRAY,
	V8_TYPE_ARRAY,
};

#define V8_INSTANCE_TYPES 512
#define V8_MAX_INSTRUCTIONS_START 256

/* Offsets in bytes from the start of an object. */
struct v8_fields {
	uint8_t shared_scope_info, shared_script, shared_literal_id;
	/* A ScopeInfo's range in the source has a fixed place, or else this is 0. */
	uint8_t scope_range, scope_flags, scope_locals;
	uint8_t bytecode_positions, bytecode_start;
	uint8_t code_data, code_table, code_flags, code_size;
	uint8_t deoptimization_literals, deoptimization_shared;
};

/* See translations.h. */
struct v8_maglev {
	/* The offset of the count in a table of safepoints. */
	uint8_t safepoint_count;
	/* The first of the two opcodes that begin a translation, and a digit for the operands of each opcode.
	 */
	uint8_t begin_opcode;
	const char *operand_counts;
};

struct v8_release {
	uint8_t major, minor;
	/* The type of a module's ScopeInfo, if that has a word more before its locals; or else -1. */
	int8_t long_scope_type;
	/* An entry in a table of source positions has two bits of flags, and not one in its sign. */
	bool has_position_flags;
	const struct v8_fields *fields;
	/* NULL if Node.js is built without Maglev. */
	const struct v8_maglev *maglev;
	/* A digit for each bytecode: its size, and how many of its operands a prefix makes wider. */
	const char *bytecode_sizes, *scalable_operands;
};

struct v8_heap_layout {
	/* NULL if the release is not known, or does not describe itself as expected. */
	const struct v8_release *release;
	/* An enum v8_type for each instance type. */
	uint8_t types[V8_INSTANCE_TYPES];
	/* How far the first instruction is from the start of its object. */
	uint32_t instructions_start;
	/* The kinds of Code that follow this one are Maglev's and TurboFan's. */
	uint32_t baseline_kind;
};

/* NULL if it is not known. */
const struct v8_release *v8_release_find(uint32_t major, uint32_t minor);

void v8_heap_layout_read(struct v8_heap_layout *layout, const struct binary *engine);
