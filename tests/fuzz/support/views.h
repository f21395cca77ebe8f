/* Runs the commands that read recordings, in this process, and checks what they print. */
#pragma once

#include "fuzz/support/fuzz.h"

extern const unsigned int view_count;

/* Runs the command of this number on a file. `diff` compares it with @other. Returns whether it succeeded. */
bool view_run(unsigned int view, int fd, int other);

/* For another tool's file. The first byte of @input picks the command, and the rest is the file. */
bool view_run_on_import(struct cursor input);

/* Appends a seed for each command that takes its turn of @files. Most must. */
void view_seed_imports(GPtrArray *seeds, const struct cursor *files, size_t count);
