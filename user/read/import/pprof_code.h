/* Turns the mappings, functions and locations of a pprof profile into a profile's rows, and its stacks too.
 */
#pragma once

#include "base/id_map.h"
#include "read/import/pprof_file.h"

typedef struct pprof_code {
	struct pprof_file *file;
	GArray *mappings;
	GArray *functions;
	/* By the file's ids: an index in one of those plus one, or the profile's location. */
	struct id_map *mapping_ids;
	struct id_map *function_ids;
	struct id_map *location_ids;

	profile_id program; /* string: the name of the first mapping's file, or 0 */
	unsigned int lacks; /* enum run_content */
} PprofCode;

/* @code starts as zeros. */
bool pprof_code_read(struct pprof_code *code, struct pprof_file *file, GError **error);

void pprof_code_clear(struct pprof_code *code);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PprofCode, pprof_code_clear)

/* Returns the stack of the file's @locations, or sets its fault. Sets *@stop if the stack is marked as not
 * whole. */
profile_id pprof_code_stack(const struct pprof_code *code, const uint64_t *locations, size_t count,
			    uint8_t *stop);
