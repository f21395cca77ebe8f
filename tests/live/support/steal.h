/* Measures how much CPU time a hypervisor takes from this machine. Ticks may stand for any of that, or be
 * missing. */
#pragma once

#include "child.h"

struct machine_time {
	double busy, stolen;
};

struct machine_time machine_time(void);

/* The share of the CPU time since @before that was taken. */
double stolen_since(struct machine_time before);

/*
 * Runs a command that records. If more than the share @most was taken, the recording is made again, unread, a
 * few times. The last one is to be judged whatever happened to it, and @stolen is its share.
 */
const struct child *run_undisturbed(const char *command, double most, double *stolen);
