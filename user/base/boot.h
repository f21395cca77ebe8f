/* What tells this boot of this machine from all others. */
#pragma once

#include <stdint.h>

/* The first 64 bits of the kernel's boot id, or 0. */
uint64_t boot_id(void);
