/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The sampler: the core, and the list of the sources of samples. Each runtime's walker is an object of its
 * own, which user space loads later.
 */
#include "source/perf_event.h"
