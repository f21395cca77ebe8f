/* Which language runtime makes a process's generated code, and what that means for its stacks. */
#pragma once

#include "collect/process/file_table.h"

enum runtime_kind {
	RUNTIME_UNKNOWN,
	RUNTIME_V8,
	RUNTIME_HOTSPOT,
};

enum generated_frames {
	/* Each step needs evidence. */
	FRAMES_UNKNOWN,
	FRAMES_KEEP_POINTER,
	/* The frame pointer holds data, or points past frames; and what the code seems to say cannot be
	 * trusted. */
	FRAMES_OPAQUE,
};

struct code_generator {
	enum runtime_kind kind;
	enum generated_frames frames;
	/* The id of the file that holds the engine, where that has code of the generated kind built in; or 0.
	 */
	uint32_t engine_file;
	size_t mappings_examined;
	/* The sample processor's: the time of the process's fork or exec, or 0 if that was not seen; whether
	 * its struct jit_origin has been handed on, and with which kind; and whether the program before its
	 * exec had generated code. */
	uint64_t began;
	bool announced;
	enum runtime_kind announced_kind;
	bool follows_generated_code;
	/* See runtime/readers.h. */
	struct runtime *readers;
	size_t mappings_met;
};

/* Brings @runtime, which starts as zeros, up to date with @space. Cheap when nothing has changed. */
void runtime_identify(struct code_generator *runtime, struct address_space *space, struct file_table *files,
		      uint32_t pid, uint32_t tid);
