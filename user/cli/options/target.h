/* -p, -t, --comm, --cgroup and -C, for every command that samples. */
#pragma once

#include <argp.h>

#include "collect/capture/target.h"

/* A child parser, whose input is a struct target. */
extern const struct argp target_options_argp;
