/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How far a runtime has compiled a function. Profiles store these numbers. */
#pragma once

enum code_tier {
	TIER_UNKNOWN = 0,
	TIER_INTERPRETED = 1,
	TIER_BASELINE = 2,
	TIER_OPTIMISED = 3,
};
