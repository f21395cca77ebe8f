/*
 * Finds Ruby's two interpreting functions in a file that may be stripped. Ruby has exported neither since
 * 3.3. But rb_iseq_eval(), which it does export, ends by calling vm_exec(). That calls vm_exec_core(), which
 * is far larger than any other function nearby. Their extents are those of their unwind information.
 */
#pragma once

#include "collect/runtime/common/walked.h"

bool ruby_interpreter_find(const struct binary *binary, struct code_range *run, struct code_range *loop);
