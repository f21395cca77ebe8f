/* Counts the threads behind each row of a table, and gives them one name. */
#pragma once

#include "base/id_map.h"
#include "profile/profile.h"

/* It starts as zeros. */
struct thread_set {
	profile_id first; /* thread */
	uint32_t count;
	bool names_differ;
	/* It has a row that stands for any number of threads, as the store's do, so @count is too low. */
	bool is_uncounted;
};

/* Adds @thread to @set, unless @members says that it is in the set of that @number already. */
void thread_set_add(struct thread_set *set, uint32_t number, struct id_map *members,
		    const struct profile *profile, profile_id thread);

/*
 * What the threads of one pool share: their process's name and their own, with * for each number in that,
 * such as "java/pool-*-thread-*". It is not yet escaped, and is to be freed.
 */
char *thread_pool_name(const struct profile *profile, profile_id thread);

/* "java/main", or the pool's name if the threads' names differ. Likewise. */
char *thread_set_name(const struct thread_set *set, const struct profile *profile);

/* The name, and then " (811)" for one thread or " x16" for more. Likewise. */
char *thread_set_label(const struct thread_set *set, const struct profile *profile);
