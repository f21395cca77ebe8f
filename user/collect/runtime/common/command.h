/*
 * Finds the runtimes that a command is about to run, so that their walkers are ready before its first tick.
 * This is guesswork from its words. A runtime that it misses is found at the first tick in it.
 */
#pragma once

#include "collect/runtime/common/runtime.h"

/* @text is the command's words. Of @code, only its loader and its known files are used. */
void runtimes_expect_command(const struct process_code *code, struct io_context *io, const char *text);
