/* One process with generated code, which is sampled at fixed addresses. */
#pragma once

#include "collect/jit/jit_symbolizer.h"
#include "fuzz/support/fuzz.h"

#define JIT_RIG_MAP "perf-7.map"
/* Ticks fall in the few hundred bytes from here on, and at both ends of the address space. */
#define JIT_RIG_CODE 0x1000

/* The first byte of an input chooses one. */
enum jit_rig_runtime {
	JIT_RIG_UNKNOWN,
	JIT_RIG_V8,
	JIT_RIG_HOTSPOT,
	JIT_RIG_RUNTIMES
};

struct jit_rig {
	struct profile *profile;
	struct jit_symbolizer *symbolizer;
	const struct jit_dialect *dialect;
	GArray *locations;
};

/* Its /tmp is fuzz_folder(). @dump_fd may be -1. It takes a byte of @input. */
struct jit_rig jit_rig_create(int dump_fd, struct cursor *input);
void jit_rig_sample(struct jit_rig *rig, uint64_t time);

/* A child that has the parent's code, and no files of its own, is sampled. */
void jit_rig_fork(struct jit_rig *rig, uint64_t time);

/* Frees it. Each name that a tick ends up with must be somewhere in @written. Returns whether any has one. */
bool jit_rig_finish(struct jit_rig *rig, struct cursor written);
