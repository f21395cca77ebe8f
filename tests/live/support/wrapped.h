/* For tests that take a command through the same steps with and without sysprof around it. */
#pragma once

#include "harness.h"

#define RECORD "sysprof record -q --"
#define BARE_AND_RECORDED(test) VARIANT(test, "bare"), VARIANT(test, "record")

/* What to put before a command, for the variant "bare", "record" or "top". */
static inline const char *wrapper_for(const char *variant)
{
	return g_str_equal(variant, "bare") ? "" : text("sysprof %s -q --", variant);
}
