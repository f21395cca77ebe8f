/* The JVM's instruction set. HotSpot rewrites instructions into quicker ones of its own as it runs. */
#pragma once

#include "profile/frame_info.h"

/* The instruction of the JVM specification that @code is or stands for. It has no name if there is none. */
struct bytecode standard_bytecode(uint32_t code);

enum bytecode_mark {
	STARTS_INSTRUCTION = 1 << 0,
	STARTS_BLOCK = 1 << 1,
};

/* The marks of each of a method's @size bytes, to be freed. They end where the code cannot be decoded. */
uint8_t *bytecodes_mark(const uint8_t *code, size_t size);
