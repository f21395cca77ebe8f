/* Makes a profile's rows from what other tools say of code, so that it is named as in a recording. */
#pragma once

#include "profile/profile.h"

/* The root of a stack that is not whole, in what sysprof exports. */
#define TRUNCATED "[truncated]"
/* A stop reason that no version has, and that every view counts as "other". */
#define STOP_UNSTATED UINT8_MAX

/* The target of an imported run: @format and the digest of the file's content. Equal files thus count once.
 */
profile_id imported_target(struct profile *profile, const char *format, GChecksum *digest);

/*
 * The row, not yet added, of the library at @path. It knows the ways in which perf and pprof name the kernel,
 * its modules and generated code. @is_kernel says that the code's address was the kernel's.
 */
struct profile_library imported_library(struct profile *profile, const char *path, bool is_kernel);

/* Sets the names of @function from a symbol, which may be mangled, or "[unknown]". */
void imported_names(struct profile *profile, const char *symbol, struct profile_function *function);

/* On x86-64 and arm64 the upper half of the addresses is the kernel's. */
static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}
