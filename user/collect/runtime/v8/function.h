/* Makes a function's name and file of the pieces that V8's walker has sent. */
#pragma once

#include "collect/runtime/v8/build.h"

enum function_verdict v8_function_examine(struct walked_process *process, struct walked_function *function);

/* Returns a new reference to the info that marks code of this @kind. */
struct frame_info *v8_placeholder(struct walked_process *process, enum v8_code_kind kind);

void v8_placeholders_clear(struct walked_process *process);
