/* The programs that profilers are compared on. Each runs laps for ever, and prints the clock after each. */
#pragma once

#include "profilers.h"

#define REDIS "./redis-server --port 0 --unixsocket redis.sock --save \"\" --logfile redis.log"

/* Makes the program that REDIS runs. */
void link_redis_server(void);

struct target_program {
	struct subject subject;
	struct child *profiled;
	/* The one that prints: the same, or a server's clients. */
	struct child *runner;
	/* Of its output. */
	size_t lines_read;
};

/* Returns once it has warmed up. */
struct target_program *target_start(const char *name);

/* The median time of the laps that began since the last call, or of those in the first @seconds of them. */
double target_lap_time(struct target_program *target);
double target_lap_time_within(struct target_program *target, double seconds);

/* The laps so far will not count. */
void target_skip_laps(struct target_program *target);

/* So that it does not compete with a profiler's report. */
void target_pause(struct target_program *target);
void target_resume(struct target_program *target);
