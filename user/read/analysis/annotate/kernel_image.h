/* Finds the code of the kernel that a recording was made on. */
#pragma once

#include "profile/profile.h"
#include "symbols/dwarf/debug_search.h"

/* The vmlinux with this build id, or NULL. *@base is where its _stext is, which a profile counts from. */
struct binary *kernel_image_find(struct debug_search *search, const struct profile *profile,
				 const char *build_id, uint64_t *base);

/* If the running kernel has this build id, adds @functions' code from /proc/kcore, and their callees. */
void kernel_copy_from_memory(struct profile *profile, const char *build_id, const GArray *functions);
