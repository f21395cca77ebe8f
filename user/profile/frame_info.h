/*
 * Frames that no file's symbols name, and the rows that they get in a profile.
 *
 * A frame info is what a language runtime says of one frame: its function, lines and bytecode. The capture
 * thread makes one and then never changes it, so the thread that writes the profile may share it. A runtime
 * may compile one function many times. All those compilations are one function in the profile, each at an
 * offset of its own.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/source.h"

/* Its strings are GRefStrings, or NULL. */
struct runtime_function {
	char *name;
	char *full_name; /* with its parameters, where the runtime has them */
	char *library;
	char *library_path; /* for a script's function, its source file */
	struct source_start start;
	enum code_tier tier;
	/* With no name: static sentences that say why. */
	const char *explanation;
	/* Its machine code, if that is known, and a hash that tells it from other compilations. */
	GBytes *code;
	uint64_t compilation;
};

struct bytecode {
	uint32_t number;
	const char *name; /* static; or NULL for none */
};

struct frame_info {
	struct runtime_function *function;
	/* In its machine code, or else its bytecode. */
	uint32_t offset;
	/* In an interpreter: the instruction that is running, and the one before it in its block. */
	struct bytecode bytecode;
	struct bytecode previous;
	/* It says only what kind of generated code this is, so it gives way to a perf map or a jitdump. */
	bool is_placeholder;
	/* For frame_info_locate(). */
	profile_id location;
	uint64_t generation;
	/* As in a struct source_chain. The strings are GRefStrings, or NULL. */
	size_t line_count;
	struct source_frame lines[];
};

/* Both start as zeros, and own all that is put in them. An info takes a reference to @function. */
struct runtime_function *runtime_function_create(void);
struct frame_info *frame_info_create(struct runtime_function *function, size_t line_count);

void runtime_function_unref(struct runtime_function *function);
struct frame_info *frame_info_ref(struct frame_info *info);
void frame_info_unref(struct frame_info *info);

/* For the thread that writes @profile. @generation is never 0, and differs for each profile. */
profile_id frame_info_locate(struct frame_info *info, struct profile *profile, uint64_t generation);

profile_id runtime_function_add(struct profile *profile, const struct runtime_function *function);

#define GENERATED_LIBRARY "[jit]"

/* Adds a function of that library, for a name from a map. With no @name, @explanation says why. */
profile_id generated_function(struct profile *profile, const char *name, enum code_tier tier,
			      const char *explanation);

/* The offset in its function of the compilation that has this hash. */
uint64_t compilation_offset(uint64_t hash);

/* Returns the piece of code; or 0 if @bytes is NULL, or there is no room for them. */
profile_id store_generated_code(struct profile *profile, profile_id function, uint64_t offset, GBytes *bytes);
