/* -F, --wall, -e, -c, --unwind and --no-runtimes, for every command that samples. */
#pragma once

#include <argp.h>

#include "collect/capture/capture.h"

/* The default rates, in ticks a second on each CPU. */
#define PROCESS_HZ 999
#define MACHINE_HZ 99
#define AGENT_HZ 19

/* A child parser, whose input is a struct capture_options that starts as zeros. */
extern const struct argp sampling_options_argp;

/* Fills in the defaults. @of_tasks: the target is processes, threads or a command. */
void sampling_options_settle(const struct argp_state *state, struct capture_options *options, bool of_tasks);
