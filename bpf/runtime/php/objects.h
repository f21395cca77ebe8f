/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The structures of PHP's Zend engine, as both its walker and user space read them. */
#pragma once

#include "walker.h"

/* The walker's settings: what differs from one build to another. Addresses are the file's own. */
struct php_layout {
	/* The address of the pointer to the running frame, in executor_globals. */
	uint64_t current_frame;
	/* The address of the function that stands in for a missing constructor. */
	uint64_t pass_function;
	/* From 8.4, the address of the pointer to the functions that are called with no frame; else 0. */
	uint64_t frameless_functions;
	/* The code of zend_generator_resume(). */
	uint64_t resume_start, resume_size;
	/* Offsets in a zend_op_array. The number of its first line follows the file. */
	uint8_t function_op_count, function_ops, function_file;
};

_Static_assert(sizeof(struct php_layout) <= RUNTIME_OPAQUE_BYTES, "it must fit in the settings");

/* The start of a zend_execute_data. */
struct php_frame {
	/* The interpreter keeps this in a register, and saves it only where it may call or throw. */
	uint64_t op;
	uint64_t pending_call, return_value;
	uint64_t function;
	uint64_t this;
	uint32_t call_info, argument_count;
	uint64_t previous;
};

/* The low byte of @call_info is the type of @this. */
#define PHP_TYPE_UNDEFINED 0
#define PHP_TYPE_NULL 1
#define PHP_TYPE_OBJECT 8
/* It runs the top level of a file, or an eval. */
#define PHP_CALL_CODE (1 << 16)
/* Native code called it. */
#define PHP_CALL_TOP (1 << 17)
#define PHP_CALL_GENERATOR (1 << 24)

/* Offsets in a zval, a zend_class_entry and a zend_generator. */
#define PHP_VALUE_TYPE 8
#define PHP_CLASS_NAME 8
#define PHP_GENERATOR_FRAME 56
/* The array or iterator that it is yielding from. */
#define PHP_GENERATOR_VALUES 136
/* The generator that it is yielding from. */
#define PHP_GENERATOR_DELEGATE 152
/* No release's generator is larger. */
#define PHP_GENERATOR_BYTES 512

#define PHP_FUNCTION_WORDS 32

/* The start of a zend_function, with room for any offset of the layout. */
union php_function {
	struct {
		uint8_t type, argument_flags[3];
		uint32_t flags;
		uint64_t name, class;
	};
	uint64_t words[PHP_FUNCTION_WORDS];
	uint32_t halves[2 * PHP_FUNCTION_WORDS];
};

#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
/* A stand-in that the engine makes for a moment, as for a call that goes to __call(). */
#define PHP_IS_TRAMPOLINE (1 << 18)
/* All that is read of an internal function. */
#define PHP_INTERNAL_BYTES 24

static inline uint64_t php_function_bytes(const struct php_layout *layout)
{
	return layout->function_file + 2 * sizeof(uint64_t);
}

static inline uint64_t php_file_of(const struct php_layout *layout, const union php_function *function)
{
	return function->type == PHP_INTERNAL_FUNCTION ? 0 : function->words[layout->function_file / 8];
}

static inline uint32_t php_first_line_of(const struct php_layout *layout, const union php_function *function)
{
	return function->type == PHP_INTERNAL_FUNCTION
		       ? 0
		       : function->halves[(layout->function_file / 4 + 2) % (2 * PHP_FUNCTION_WORDS)];
}

/* A zend_op: one instruction. */
struct php_op {
	uint64_t handler;
	uint32_t operands[2], result, extended_value;
	uint32_t line;
	uint8_t opcode, types[3];
};

#define PHP_OP_INCLUDE_OR_EVAL 73
#define PHP_OP_YIELD_FROM 166
/* There is one for each number of arguments, from none to three. */
#define PHP_OP_FRAMELESS_CALL 204
#define PHP_FRAMELESS_OPCODES 4

/* The head of a zend_string. Its bytes follow. */
struct php_string {
	uint32_t references, type_info;
	uint64_t hash, length;
};

#define PHP_TYPE_STRING 6
#define PHP_STRING_FLAGS 0x3f0
/* It is interned and permanent, so it outlives the request. */
#define PHP_STRING_LASTS 0x140

/* Freeing a string overwrites its type with half of a pointer. */
static inline bool php_string_is_sound(const struct php_string *string)
{
	return (string->type_info & ~PHP_STRING_FLAGS) == PHP_TYPE_STRING && string->length <= INT32_MAX;
}

/* The objects that describe a function. PHP_HEAD is its union php_function, and the rest are strings. */
enum php_part {
	PHP_HEAD,
	PHP_NAME,
	PHP_CLASS,
	PHP_FILE,
	PHP_PART_COUNT
};

/*
 * A frame's offset is its line. With this flag, that line was taken from the interpreter's register, which
 * compiled code does not keep up to date.
 */
#define PHP_LINE_FROM_REGISTER 1
/* With this one it is the line of the last include or eval, which is stale unless the compiler is running. */
#define PHP_LINE_OF_INCLUDE 2
/* An internal function has no line. It has this offset if native code called it, as array_map() may. */
#define PHP_CALLED_NATIVELY 1

/* The registers in which the interpreter keeps its frame and its instruction. */
#if REGISTER_COUNT == 16
#define PHP_FRAME_REGISTER 14
#define PHP_OP_REGISTER 15
#else
#define PHP_FRAME_REGISTER 27
#define PHP_OP_REGISTER 28
#endif

/* The reasons that the walker gives to fail_walk(). */
enum php_failure {
	PHP_GENERATOR_UNLINKED = 1,
	PHP_FIBER_UNLINKED,
	PHP_FAILURE_COUNT
};
