/* The instructions of each release of CPython, with those that it specialises them into as it runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum opcode_flow {
	OPCODE_GOES_ON = 0,
	OPCODE_JUMPS_FORWARD = '>',
	OPCODE_JUMPS_BACK = '<',
	OPCODE_JUMPS_FROM_START = '@',
	OPCODE_LEAVES = '!',
};

struct python_opcode {
	const char *name;  /* static; or NULL for one that is unknown, or that hides another */
	uint8_t caches;    /* how many two-byte units follow it */
	uint8_t flow;      /* enum opcode_flow */
	bool counts_bytes; /* a jump's argument is in bytes, not in units */
};

/* All 256, by number. Capture thread only. */
const struct python_opcode *python_opcodes(unsigned int minor);
