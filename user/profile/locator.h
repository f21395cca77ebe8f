/*
 * Turns the symbolizer's answers into the libraries, functions, locations and notes of one profile, and is
 * thrown away with that profile. A location has its function at once. Its line may come later, during
 * symbolizer_poll() or symbolizer_finish(), and is then added as an amendment.
 */
#pragma once

#include "base/id_map.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

/* The last function that was given another's code, and where the profile's code then ended. */
struct code_sharing {
	profile_id from, to, code_end;
};

/* Gives the function @to the machine code of @from. @last starts as zeros. */
void share_code(struct code_sharing *last, struct profile *profile, profile_id from, profile_id to);

typedef struct locator {
	struct symbolizer *symbolizer;
	struct kernel_symbolizer *kernel; /* the symbolizer's */
	struct profile *profile;
	profile_id run; /* whose notes explain missing names */
	/* The locations of kernel addresses. Those of files are the tags of the symbolizer's answers. */
	struct id_map *in_kernel_text;
	struct id_map *in_loaded_code;
	uint64_t loaded_code_version;
	struct code_sharing shared;
} Locator;

/* @symbolizer and @profile must outlive it. A symbolizer can have only one locator at a time. */
struct locator *locator_create(struct symbolizer *symbolizer, struct profile *profile, profile_id run);
void locator_destroy(struct locator *locator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Locator, locator_destroy)

/* These return a location, never 0. They run for each frame of each tick, so a known address is cheap. */
profile_id locate_in_file(struct locator *locator, struct binary *binary, uint64_t file_offset);
profile_id locate_in_kernel(struct locator *locator, uint64_t address);
/* For the frame above @callee. @address is a byte back, which is undone if that code was interrupted. */
profile_id locate_kernel_caller(struct locator *locator, uint64_t address, uint64_t callee);

/* Adds the function at an ELF virtual address, if there is one, but no location. A slot of the GOT counts. */
void locator_add_function_at(struct locator *locator, struct binary *binary, uint64_t address);

/* Whether a location lacks a name or a line that a file with its library's build id may have. */
bool location_is_gap(const struct profile *profile, profile_id id);

/* Gives the profile's locations the names and lines that they lack, from files found by build id. */
void locator_fill_gaps(struct locator *locator, symbolizer_progress *progress, void *context);
