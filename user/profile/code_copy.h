/* Copies a function's machine code from its file into a profile, with what an annotation needs besides. */
#pragma once

#include "profile/locator.h"

struct code_copy {
	profile_id function;
	struct binary *binary;
	uint64_t address; /* of the function, in the binary */
	uint64_t size;
	uint64_t offset; /* of the piece: 0, unless the profile counts it as generated code */
};

/* Returns the piece of code; or 0 if the function is too large, or the file no longer has it. */
profile_id code_copy_add(struct profile *profile, struct code_copy copy);

/* Adds a location for each instruction of @piece, and the functions that it calls or jumps to. */
void code_copy_survey(struct locator *locator, struct code_copy copy, struct profile_code piece);
