/*
 * V8's builtins are code that it generated when it was built: its interpreter, much of JavaScript's library,
 * and the stubs between them. They lie in one block of its file, and have no FDEs. Stripping takes their
 * symbols, but V8 has two tables of its own, of their places and of their names. No symbol leads to either,
 * so they are found by their contents.
 */
#pragma once

#include "binary/binary.h"

/* Finds the ELF addresses of a range that holds them, and no code with an FDE. */
bool v8_builtins_find(const struct binary *engine, uint64_t *start, uint64_t *end);

/* Like a function_lister, for those in that range. They get the names that their symbols had. */
GArray *v8_builtins_list(const struct binary *engine, uint64_t start, uint64_t end);
