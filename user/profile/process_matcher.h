/*
 * Tells which process rows of different runs are one process, by giving each row a key. An exec makes a new
 * process here, and a rename does not.
 *
 * A session is one start of an agent, with all its windows, or one run of `record`. From format 1.1 on,
 * matching is exact: a row has its boot, PID, start time and exec id. In format 1.0 it is exact only within a
 * session, whose rows have serials. Across sessions, a process is taken to be the one that last had its PID
 * on that machine, if it has the same name and nothing speaks against it. So match runs in order of time.
 */
#pragma once

#include "base/id_map.h"
#include "profile/profile.h"

struct process_matcher {
	const struct profile *survey;
	/* The rest is NULL unless sessions must be linked. Only then does the order of the files matter. */
	GArray *machines;    /* by run: see number_machines() */
	struct id_map *keys; /* from the key within a session to the key across sessions */
	struct table holders;
	size_t most_keys;
};

/*
 * @survey has all the runs that will be matched, and must outlive the matcher. Without @links_sessions, only
 * rows that are certainly one process get one key.
 */
struct process_matcher *process_matcher_create(const struct profile *survey, bool links_sessions);
void process_matcher_destroy(struct process_matcher *matcher);

/* Returns a key for each process of @file, to be freed. @runs gives the survey's id for each run of @file. */
uint64_t *process_matcher_match(struct process_matcher *matcher, const struct profile *file,
				const profile_id *runs);
