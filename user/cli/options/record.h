/* The options of `sysprof record`, which `sysprof top` shares. */
#pragma once

#include "cli/options/debug.h"
#include "cli/options/target.h"
#include "cli/supervisor/supervisor.h"
#include "collect/capture/capture.h"

struct record_options {
	struct target target;
	struct target_options targeting;
	struct capture_options capture;
	struct debug_options debug;
	/* NULL, or the command to run. */
	char **command;
	/* The command is the target, and does not just say how long to record. */
	bool records_command;
	const char *path;
	char *labels;         /* as a run holds them, or NULL */
	uint64_t duration_ns; /* or 0 */
	/* Found at the start, while our parent is still sudo. */
	struct owner owner;
	bool whole_machine;
	bool as_root;
	bool quiet;
};

/* A parser, whose input is a struct record_options. */
extern const struct argp record_options_argp;

/* Calls supervisor_start(), and adds the command to the target if it is one. */
struct supervisor *record_options_supervise(struct record_options *options, bool full_screen, GError **error);

void record_options_deinit(struct record_options *options);
