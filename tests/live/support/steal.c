#include "steal.h"

#include <string.h>

#define MOST_RECORDINGS 4

/* The columns of /proc/stat. */
enum {
	USER,
	NICE,
	SYSTEM,
	STEAL = 7,
	COLUMNS
};

struct machine_time machine_time(void)
{
	g_autofree char *stat = g_strdup(read_file("/proc/stat"));
	char *next = stat + strlen("cpu");
	double times[COLUMNS];

	for (size_t i = 0; i < COLUMNS; i++)
		times[i] = g_ascii_strtod(next, &next);
	return (struct machine_time){ times[USER] + times[NICE] + times[SYSTEM], times[STEAL] };
}

double stolen_since(struct machine_time before)
{
	struct machine_time after = machine_time();

	return (after.stolen - before.stolen) / (after.busy - before.busy);
}

const struct child *run_undisturbed(const char *command, double most, double *stolen)
{
	for (unsigned int made = 1;; made++) {
		struct machine_time before = machine_time();
		const struct child *workload = run(command);

		*stolen = stolen_since(before);
		if (*stolen > most)
			print_message("the hypervisor took %.1f%% of the CPU time\n", 100 * *stolen);
		if (*stolen <= most || made == MOST_RECORDINGS)
			return workload;
	}
}
