/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The one atomic operation that Linux 5.10 has: an add that returns nothing. */
#pragma once

/* From clang 20 on these also fetch, as does any ordering stronger than relaxed. That needs Linux 5.12. */
#pragma GCC poison __sync_fetch_and_add __sync_fetch_and_sub __sync_add_and_fetch __sync_sub_and_fetch

/* The compiler keeps earlier stores before the add, so that the add can publish them. */
#define ATOMIC_ADD(pointer, amount)                                                                          \
	do {                                                                                                 \
		asm volatile("" ::: "memory");                                                               \
		__atomic_fetch_add(pointer, amount, __ATOMIC_RELAXED);                                       \
	} while (0)
