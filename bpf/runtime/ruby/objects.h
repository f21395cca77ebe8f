/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Ruby's structures, as both its walker and user space read them.
 *
 * Each fiber has an execution context, with a stack of its own. Values grow up from the start of that, and
 * control frames down from its end. A control frame points to its code, which is an instruction sequence
 * (iseq), and to its environment, which ends with the frame's flags. A method's environment also holds its
 * method entry, and a block's leads to that of the code around it. An entry has a class and a definition.
 *
 * Offsets that all supported versions share are constants here. The others are in struct ruby_layout.
 */
#pragma once

#include <thread_local.h>

#include "walker.h"

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_class_form {
	/* Among its instance variables, in a hash table. */
	CLASS_WITH_TABLE,
	/* Among its instance variables, in an array whose keys are in a chain of shapes. */
	CLASS_WITH_SHAPE,
	CLASS_WITH_FIELDS,
};

#define RUBY_SYMBOL_TABLES 2
#define RUBY_COUNTERS 12
#define RUBY_COUNTER_WORDS 64

/* The walker's settings. A member that is named for a structure and a field is an offset. */
struct ruby_layout {
	/* The variable that points to the running context is one of @context_words words from here. */
	struct thread_local context;
	/* The ELF addresses that the symbol table may have, and that of the pointer to the VM. */
	uint64_t symbols[RUBY_SYMBOL_TABLES], vm;
	/* The count of definitions is one of these words from the ELF address @counters, unless that is 0. */
	uint64_t counters;
	uint8_t counter_words[RUBY_COUNTERS];
	uint16_t context_words, vm_shapes;
	/* IDs up to this one are their own serial numbers. */
	uint16_t last_operator;
	uint16_t singleton_flag;
	uint8_t frame_size, body_extent, body_lines;
	uint8_t class_form, class_name, class_attached;
	/* A short string has its length in its flags, and its characters in place of the length. */
	uint8_t has_short_strings;
	/* YJIT's code makes a control frame the current one before it fills it in. */
	uint8_t pushes_early;
};

_Static_assert(sizeof(struct ruby_layout) <= RUNTIME_OPAQUE_BYTES, "it must fit in the settings");

/* The start of rb_execution_context_t. */
struct ruby_context {
	uint64_t stack, stack_words, frame;
	/* The innermost place that an exception would jump to. It lies on the native stack. */
	uint64_t tag;
};

/* The start of rb_control_frame_t. Its last word is set once JIT code has run it. */
struct ruby_frame {
	uint64_t pc, sp, iseq, self, environment;
};

/* The end of an environment. A pointer to one points at its flags. */
struct ruby_environment {
	uint64_t entry, outer, flags;
};

#define FRAME_KIND_MASK 0x7fff0001
#define FRAME_OF_METHOD 0x11110001
#define FRAME_OF_BLOCK 0x22220001
#define FRAME_OF_CLASS 0x33330001
#define FRAME_OF_TOP 0x44440001
#define FRAME_OF_C_METHOD 0x55550001
#define FRAME_OF_C_BLOCK 0x66660001
#define FRAME_OF_EVAL 0x77770001
#define FRAME_OF_RESCUE 0x78880001
#define FRAME_OF_NOTHING 0x79990001
/* The native call of the interpreter returns when this frame does. */
#define FRAME_ENDS_RUN 0x20
#define ENVIRONMENT_IS_OUTERMOST 0x2

/* Any object on the heap has at least these words. Those that are read are named in the unions. */
struct ruby_object {
	uint64_t flags;
	union {
		uint64_t class, defined_class, special_entry;
	};
	union {
		uint64_t length, body, definition, destination;
	};
	union {
		uint64_t characters, extension;
	};
	union {
		uint64_t elements, variables, symbol_id;
	};
};

#define TYPE_MASK 0x1f
#define TYPE_CLASS 0x02
#define TYPE_MODULE 0x03
#define TYPE_STRING 0x05
#define TYPE_ARRAY 0x07
#define TYPE_INCLUDED_CLASS 0x1c
#define TYPE_MOVED 0x1e
/* The interpreter's own objects share a type, and have four more bits. */
#define INTERNAL_TYPE_MASK 0xf01f
#define TYPE_SPECIAL_VARIABLES 0x201a
#define TYPE_METHOD_ENTRY 0x601a
#define TYPE_ISEQ 0x701a
#define STRING_IS_APART 0x2000
#define ARRAY_IS_EMBEDDED 0x2000

/* The start of rb_method_definition_t. No two that a process ever makes have the same serial number. */
struct ruby_definition {
	uint64_t type, iseq, unused[2], id, serial;
};

#define DEFINITION_TYPE_MASK 0xf
#define DEFINITION_IN_RUBY 0

/* The start of rb_iseq_constant_body. */
struct ruby_body {
	uint32_t type, words;
	uint64_t code, parameters[6], path, base_label, label;
	/* These hold its first line and column at @body_extent, and a struct ruby_lines at @body_lines. */
	uint64_t rest[8];
};

/* The line of each instruction that has an entry, and a succinct bit vector of those instructions. */
struct ruby_lines {
	uint64_t entries, positions;
	uint32_t count, unused;
	uint64_t index;
};

#define LINE_ENTRY_BYTES 12
/* The index has ranks for the first positions, nine to a word, and then blocks for the rest. */
#define INDEX_DIRECT_POSITIONS 54
#define INDEX_BLOCK_POSITIONS 512
#define INDEX_BLOCK_BYTES 80

static inline __attribute__((always_inline)) const struct ruby_lines *
ruby_lines_of(const struct ruby_layout *layout, const struct ruby_body *body)
{
	return (const void *)&body
		->rest[layout->body_lines > __builtin_offsetof(struct ruby_body, rest[3]) ? 4 : 3];
}

static inline uint64_t ruby_index_bytes(uint64_t words)
{
	if (words < INDEX_DIRECT_POSITIONS)
		return (words + 8) / 9 * 8;
	return INDEX_DIRECT_POSITIONS / 9 * 8UL +
	       (words - INDEX_DIRECT_POSITIONS + INDEX_BLOCK_POSITIONS - 1) / INDEX_BLOCK_POSITIONS *
		       INDEX_BLOCK_BYTES;
}

/* What describes a function. A C function has a definition and no body. Names are bare characters. */
enum ruby_part {
	RUBY_DEFINITION,
	RUBY_BODY,
	RUBY_NAME,
	/* The string object of RUBY_NAME, whose characters may be in a page of the file that is not mapped.
	 */
	RUBY_NAME_OBJECT,
	RUBY_PATH,
	RUBY_LINE_ENTRIES,
	RUBY_LINE_INDEX,
	/* The name of its class; or else of the class that it is a singleton method of. */
	RUBY_CLASS,
	RUBY_ATTACHED,
	/* The name of the instance variable that holds either, if one does. */
	RUBY_CLASS_KEY,
	RUBY_PART_COUNT
};

/* The flags of a frame's entry. Its offset is the lower half of its pc. */
#define RUBY_IS_INNERMOST 1
#define RUBY_WAS_COMPILED 2

enum ruby_failure {
	RUBY_OBJECT_IS_MOVING = 1,
	RUBY_FIBER_IS_SWITCHING,
	RUBY_FAILURE_COUNT
};
