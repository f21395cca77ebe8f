#pragma once

#include <stdint.h>

/* In nanoseconds since the Unix epoch: from @since, up to but not including @until. */
struct span {
	uint64_t since;
	uint64_t until;
};
