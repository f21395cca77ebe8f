/* The frames of compiled methods and of stubs. */
#pragma once

#include "collect/runtime/hotspot/walk.h"

/* Names the frame, which is in @blob, and steps to its caller if it can. */
bool step_compiled(struct walk *walk, struct blob *blob);
