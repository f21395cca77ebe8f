/* --debug-dir and --debuginfod, for every command that names code. */
#pragma once

#include <argp.h>

#include "read/analysis/annotate/sources.h"
#include "symbols/symbolizer.h"

/* Starts as zeros. */
typedef struct debug_options {
	GPtrArray *directories;
	bool debuginfod;
	/* NULL until debug_options_start_io(). */
	struct io_context *io;
	struct sources *sources;
} DebugOptions;

/* A child parser, whose input is a struct debug_options. */
extern const struct argp debug_options_argp;
/* The same with only --debug-dir, for the commands that show machine code. */
extern const struct argp debug_directory_argp;

/* For a command that will look for code or source. The first call forks, so make it before any query. */
void debug_options_start_io(struct debug_options *options);

void debug_options_apply(const struct debug_options *options, struct symbolizer *symbolizer);
void debug_options_deinit(struct debug_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DebugOptions, debug_options_deinit)
