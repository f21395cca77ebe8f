/* Interpreted frames, which hold their method and their place in its bytecode. */
#pragma once

#include "collect/runtime/hotspot/codelets.h"
#include "collect/runtime/hotspot/walk.h"

/* What a frame is called while it belongs to no method. */
#define INTERPRETER_NAME "Interpreter"

/* Names the frame, which is in @codelet, and steps to its caller if it can. */
bool step_interpreted(struct walk *walk, const struct codelet *codelet);
