/* The options that say what `record` and `top` sample. */
#pragma once

#include <argp.h>

#include "collect/capture/target.h"

struct target_options {
	struct target *target;
	/* The units and containers that are not running yet, as they were typed. */
	GPtrArray *awaited;
};

/* A child parser, whose input is a struct target_options that has only its target. */
extern const struct argp target_options_argp;

/* Says what the recording will have to wait for, and which names can hardly match. */
void target_options_announce(const struct target_options *options);

void target_options_deinit(struct target_options *options);
