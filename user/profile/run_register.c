#include "profile/run_register.h"

#include <stddef.h>

#include "base/table.h"

struct known_run {
	struct profile_run run;
	profile_id id;
};

#define KNOWN_SHAPE                                                                                          \
	((struct table_shape){ sizeof(struct known_run), offsetof(struct profile_run, duration_ns) })

struct run_register {
	struct table known;
	GArray *copies; /* by run */
};

struct run_register *run_register_create(void)
{
	struct run_register *runs = g_new(struct run_register, 1);

	table_init(&runs->known, KNOWN_SHAPE);
	runs->copies = g_array_new(FALSE, TRUE, sizeof(struct run_copy));
	return runs;
}

void run_register_destroy(struct run_register *runs)
{
	table_deinit(&runs->known);
	g_array_unref(runs->copies);
	g_free(runs);
}

profile_id run_register_add(struct run_register *runs, struct profile *profile, const struct profile_run *run)
{
	uint32_t number = table_intern(&runs->known, KNOWN_SHAPE, &(struct known_run){ .run = *run });

	struct known_run *known = table_row(&runs->known, KNOWN_SHAPE, number);
	if (!known->id) {
		known->id = profile_add_run(profile, run);
		g_array_set_size(runs->copies, known->id + 1);
	}
	return known->id;
}

bool run_register_offer(struct run_register *runs, profile_id run, struct run_copy copy)
{
	struct run_copy *best = &g_array_index(runs->copies, struct run_copy, run);
	bool better = !best->holder || copy.duration_ns > best->duration_ns ||
		      (copy.duration_ns == best->duration_ns && copy.complete && !best->complete);

	if (better)
		*best = copy;
	return better;
}

const void *run_register_holder(const struct run_register *runs, profile_id run)
{
	return run < runs->copies->len ? g_array_index(runs->copies, struct run_copy, run).holder : NULL;
}
