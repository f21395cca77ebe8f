/* How V8 writes the perf map and the jitdump that name its generated code on request. */
#pragma once

#include "collect/jit/dialect.h"

extern const struct jit_dialect v8_dialect;
