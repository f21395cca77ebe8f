/*
 * The files that have been found to hold a runtime with a walker. Each is read once, for all processes, and
 * is listed in the kernel, so that a new process has its frames from its first tick (see known_file.h).
 */
#pragma once

#include "collect/runtime/common/walked.h"
#include "known_file.h"

/* Lists @file in the kernel. Returns since when it has been there, or 0 if that failed. */
typedef uint64_t file_lister(void *context, uint64_t key, const struct known_file *file);

struct known_files *known_files_create(file_lister *list, void *context);
void known_files_destroy(struct known_files *known);

/* Returns a new reference. @known may be NULL, and then nothing is kept. */
struct walked_build *known_files_read(struct known_files *known, const struct walked_class *class,
				      const struct binary *file);

/*
 * Has the kernel call @walker for any process of @program that has loaded @file, whose build is @build. The
 * two may be the same. Returns since when it does, or 0 if it cannot.
 */
uint64_t known_files_add(struct known_files *known, uint32_t walker, const struct walked_build *build,
			 const struct binary *file, const struct binary *program);
