/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The source of waits. It shares the sampler's maps, and is loaded only to record the wall clock. */
#include "source/scheduler.h"
#include "source/sweep.h"
