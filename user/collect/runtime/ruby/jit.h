/*
 * The native frames of Ruby's JIT compilers. Each keeps all its code in one region, which it maps a piece at
 * a time. YJIT runs that code on the one frame that its entry stub makes. ZJIT makes a frame for each method,
 * and keeps frame pointers, as YJIT does on arm64 and with --yjit-perf. The first code in the region tells
 * which.
 */
#pragma once

#include "collect/runtime/common/walked.h"

/* It starts as zeros. */
struct ruby_jit {
	/* The part of the region that has been seen. */
	uint64_t start, end;
	const struct fixed_frame *frame;
};

/* Whether @mapping is in the region, which is looked for if need be. */
bool ruby_jit_find(struct ruby_jit *jit, const struct process_code *code, const struct mapping *mapping);

static inline bool ruby_jit_holds(const struct ruby_jit *jit, uint64_t address)
{
	return address >= jit->start && address < jit->end;
}
