/* --debug-dir and --debuginfod, for every command that names code. */
#pragma once

#include <argp.h>

#include "symbols/symbolizer.h"

/* Starts as zeros. */
typedef struct debug_options {
	GPtrArray *directories;
	bool debuginfod;
	/* A reading command sets this to the context in which it will look for files. */
	struct io_context *io;
} DebugOptions;

/* A child parser, whose input is a struct debug_options. */
extern const struct argp debug_options_argp;
/* The same with only --debug-dir, for the commands that show machine code. */
extern const struct argp debug_directory_argp;

void debug_options_apply(const struct debug_options *options, struct symbolizer *symbolizer);
void debug_options_deinit(struct debug_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DebugOptions, debug_options_deinit)
