#include "profile/sessions.h"

#include "base/id_map.h"

/* So many hosts of one name are told apart. It bounds the search among them. */
#define MOST_NAMESAKES 256

/* A succession of sessions that may be of one machine. */
struct machine {
	uint32_t number;
	profile_id kernel;
	uint64_t boot;
	uint64_t agent_end_ns; /* of its agent's latest window so far */
};

struct timed_run {
	uint64_t ns;
	uint64_t tie;
	profile_id id;
};

uint64_t session_of(const struct profile *survey, profile_id id)
{
	const struct profile_run *run = profile_run(survey, id);

	return hash_add(hash_add(hash_seed, run->agent), run->agent ? run->host : id);
}

static int compare_timed_runs(const void *left, const void *right)
{
	const struct timed_run *a = left, *b = right;

	return (a->ns > b->ns) - (a->ns < b->ns) ?: (a->tie > b->tie) - (a->tie < b->tie);
}

/* Of runs that start together, those of older sessions come first, so that no new session takes their place.
 */
static GArray *runs_by_start(const struct profile *survey)
{
	GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct timed_run));
	g_autoptr(IdMap) starts = id_map_create();

	for (profile_id id = 1; id < profile_run_end(survey); id++) {
		struct timed_run run = { .ns = profile_run(survey, id)->start_ns, .id = id };
		struct id_entry *start = id_map_add(starts, session_of(survey, id));

		start->value = MIN(start->value ?: UINT64_MAX, run.ns);
		g_array_append_val(runs, run);
	}
	for (unsigned int i = 0; i < runs->len; i++) {
		struct timed_run *run = &g_array_index(runs, struct timed_run, i);

		run->tie = id_map_value(starts, session_of(survey, run->id));
	}
	g_array_sort(runs, compare_timed_runs);
	return runs;
}

/*
 * The index, among the machines of its host's name, of the one on which a session that starts with @run goes
 * on. Two agents that run at once are on two machines.
 */
static unsigned int choose_machine(GArray *namesakes, const struct profile_run *run)
{
	const struct machine *all = (struct machine *)namesakes->data;
	unsigned int best = namesakes->len;

	for (unsigned int i = namesakes->len - MIN(namesakes->len, MOST_NAMESAKES); i < namesakes->len; i++) {
		if ((!run->agent || all[i].agent_end_ns <= run->start_ns) &&
		    (best == namesakes->len || all[i].agent_end_ns > all[best].agent_end_ns))
			best = i;
	}
	g_array_set_size(namesakes, MAX(namesakes->len, best + 1));
	return best;
}

static bool has_rebooted(const struct machine *machine, const struct profile_run *run)
{
	return machine->kernel != run->kernel || (machine->boot && run->boot && machine->boot != run->boot);
}

GArray *sessions_number_machines(const struct profile *survey)
{
	GArray *numbers =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), profile_run_end(survey));
	g_autoptr(GArray) runs = runs_by_start(survey);
	g_autoptr(GHashTable) by_host =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	/* By session: its machine's number in the upper half, and that machine's index in the lower. */
	g_autoptr(IdMap) sessions = id_map_create();

	for (unsigned int i = 0; i < runs->len; i++) {
		profile_id id = g_array_index(runs, struct timed_run, i).id;
		const struct profile_run *run = profile_run(survey, id);
		struct id_entry *session = id_map_add(sessions, session_of(survey, id));
		GArray *namesakes = g_hash_table_lookup(by_host, GUINT_TO_POINTER(run->host));

		if (!namesakes) {
			namesakes = g_array_new(FALSE, TRUE, sizeof(struct machine));
			g_hash_table_insert(by_host, GUINT_TO_POINTER(run->host), namesakes);
		}

		uint32_t index = session->value ? (uint32_t)session->value : choose_machine(namesakes, run);
		struct machine *machine = &g_array_index(namesakes, struct machine, index);

		if (!session->value && (!machine->number || has_rebooted(machine, run)))
			*machine = (struct machine){ id, run->kernel, run->boot, machine->agent_end_ns };
		session->value = session->value ?: (uint64_t)machine->number << 32 | index;
		if (run->agent)
			machine->agent_end_ns = run->start_ns + run->duration_ns;
		g_array_index(numbers, uint32_t, id) = session->value >> 32;
	}
	return numbers;
}

bool sessions_need_linking(const struct profile *survey)
{
	bool has_several = false, lacks_boot = false;

	for (profile_id id = 1; id < profile_run_end(survey); id++) {
		has_several |= session_of(survey, id) != session_of(survey, 1);
		lacks_boot |= !profile_run(survey, id)->boot && run_has(survey, id, RUN_TASKS);
	}
	return has_several && lacks_boot;
}
