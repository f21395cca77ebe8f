/* What is known of one file that holds V8, and which of a process's native frames are V8's own. */
#pragma once

#include "collect/runtime/common/walked.h"
#include "collect/runtime/v8/script.h"
#include "runtime/v8/objects.h"

struct v8_build {
	struct walked_build common;
	struct v8_layout layout;
	struct v8_heap_layout heap;
	/*
	 * Offsets in the file. Node.js 20 and 22 map the builtins once more next to each isolate's generated
	 * code, so an address does not tell them.
	 */
	struct code_range builtins;
};

/* Generated code that is no JavaScript function. */
enum v8_code_kind {
	V8_CODE_WASM,
	V8_CODE_WASM_WRAPPER,
	V8_CODE_REGEXP,
	V8_CODE_KIND_COUNT
};

struct v8_process {
	struct walked_process common;
	/* Each is made when it is first needed. */
	struct frame_info *placeholders[V8_CODE_KIND_COUNT];
	/* For lines.c. The last two are the tick at hand, and the count of reads when it began. */
	struct v8_heap heap;
	struct v8_scripts scripts;
	uint64_t tick_time, reads_before;
};

static inline const struct v8_build *v8_build_of(const struct walked_process *process)
{
	return (const struct v8_build *)process->build;
}

static inline bool v8_is_generated(const struct user_frame *frame)
{
	return frame->mapping && frame->mapping->kind == MAPPING_GENERATED && !frame->mapping->file;
}

static inline bool v8_is_builtin(const struct walked_process *process, const struct user_frame *frame)
{
	const struct open_file *file = frame->mapping ? frame->mapping->file : NULL;
	struct code_range builtins = v8_build_of(process)->builtins;

	return file && file->runtime == process->runtime.class &&
	       mapping_file_offset(frame->mapping, frame->address) - builtins.start < builtins.size;
}
