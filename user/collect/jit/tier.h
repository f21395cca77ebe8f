/* What a runtime's names say about how far their code was compiled. */
#pragma once

#include "collect/process/runtime.h"
#include "profile/profile.h"

/* @name is from a perf map or a jitdump. */
enum code_tier tier_of_generated(enum runtime_kind runtime, const char *name);

/* Whether @symbol, in the file that holds V8, is a part of its bytecode interpreter. */
bool is_v8_interpreter(const char *symbol);
