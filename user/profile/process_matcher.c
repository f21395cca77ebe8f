#include "profile/process_matcher.h"

#include "base/clock.h"

/* How the runs of `record -- COMMAND` describe their target. */
#define COMMAND_TARGET "the command with pid "
/* The wall clock may have been corrected by this much between two sessions. */
#define CLOCK_SLACK_NS (2 * NS_PER_SECOND)
/* Past this many processes, short ones are forgotten. A name with so many processes is a common one. */
#define USUAL_KEYS 131072
#define COMMON_NAME_HOLDERS 256
/* The rows of one process that differ in their exec ids lie within far fewer rows of each other. */
#define NEARBY_ROWS 4096
/* At most this many hosts of one name are told apart, which bounds the search among them. */
#define MOST_NAMESAKES 256

/* The process that last had a PID on a machine. Its names, container and unit are hashes, or 0. */
struct holder {
	uint32_t machine;
	uint32_t pid;
	uint64_t key;
	uint64_t seen_ns; /* the end of a run that it was in */
	/* The last session and agent that saw it. Within those, another serial is another process. */
	uint32_t session;
	uint32_t agent_session;
	uint32_t name;
	uint32_t earlier_name;
	uint32_t container;
	uint32_t unit;
	bool is_exact;   /* it has been seen with its start time */
	bool is_lasting; /* it has been seen in several runs */
};

#define HOLDER_SHAPE ((struct table_shape){ sizeof(struct holder), offsetof(struct holder, key) })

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

/* A hash that the runs of one session share. */
static uint64_t session_of(const struct profile *survey, profile_id id)
{
	const struct profile_run *run = profile_run(survey, id);

	return hash_add(hash_add(hash_seed, run->agent), run->agent ? run->host : id);
}

static int compare_timed_runs(const void *left, const void *right)
{
	const struct timed_run *a = left, *b = right;

	return (a->ns > b->ns) - (a->ns < b->ns) ?: (a->tie > b->tie) - (a->tie < b->tie);
}

/* If runs start together, older sessions come first, so that a new one cannot take their machine. */
static GArray *runs_by_start(const struct profile *survey)
{
	GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct timed_run));
	g_autoptr(IdMap) starts = id_map_create();

	for (profile_id id = 1; id < profile_run_end(survey); id++) {
		struct id_entry *start = id_map_add(starts, session_of(survey, id));

		start->value = MIN(start->value ?: UINT64_MAX, profile_run(survey, id)->start_ns);
	}
	for (profile_id id = 1; id < profile_run_end(survey); id++) {
		struct timed_run run = { profile_run(survey, id)->start_ns,
					 id_map_value(starts, session_of(survey, id)), id };

		g_array_append_val(runs, run);
	}
	g_array_sort(runs, compare_timed_runs);
	return runs;
}

/*
 * Chooses the machine of the session that starts with @run, and returns its index in @namesakes, the machines
 * that have its host's name. Two agents that run at once are on two machines.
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

/*
 * Returns a uint32_t for each run. Two runs have the same if they may be of one boot of one machine: they
 * have the host's name and the kernel in common, and are not of two agents that ran at the same time.
 */
static GArray *number_machines(const struct profile *survey)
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

static bool sessions_need_linking(const struct profile *survey)
{
	bool has_several = false, lacks_boot = false;

	for (profile_id id = 1; id < profile_run_end(survey); id++) {
		has_several |= session_of(survey, id) != session_of(survey, 1);
		lacks_boot |= !profile_run(survey, id)->boot && !run_is_imported(survey, id);
	}
	return has_several && lacks_boot;
}

static uint64_t hash_words(const uint64_t *words, size_t count)
{
	return table_hash((struct table_shape){ .key_size = count * sizeof(*words) }, words);
}

#define HASH(...)                                                                                            \
	hash_words((uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

struct process_matcher *process_matcher_create(const struct profile *survey, bool links_sessions)
{
	struct process_matcher *matcher = g_new0(struct process_matcher, 1);

	matcher->survey = survey;
	if (links_sessions && sessions_need_linking(survey)) {
		matcher->machines = number_machines(survey);
		matcher->keys = id_map_create();
		table_init(&matcher->holders, HOLDER_SHAPE);
		matcher->most_keys = USUAL_KEYS;
	}
	return matcher;
}

void process_matcher_destroy(struct process_matcher *matcher)
{
	g_clear_pointer(&matcher->machines, g_array_unref);
	id_map_destroy(matcher->keys);
	table_deinit(&matcher->holders);
	g_free(matcher);
}

/*
 * An exec is reported a moment before its id is raised, so a tick in between has the new serial and the old
 * id. This goes through the rows backwards, and gives such a row the id of the one that follows it.
 */
static uint64_t settled_exec_id(const struct profile_process *process,
				const struct profile_process **later_rows)
{
	const struct profile_process **later = &later_rows[process->serial % NEARBY_ROWS];

	if (!*later || (*later)->run != process->run || (*later)->serial != process->serial ||
	    (*later)->start_ns != process->start_ns || (*later)->exec_id < process->exec_id)
		*later = process;
	return (*later)->exec_id;
}

static uint64_t *find_certain_keys(const struct profile *survey, const struct profile *file,
				   const profile_id *runs)
{
	uint64_t *keys = g_new0(uint64_t, profile_process_end(file));
	const struct profile_process *later_rows[NEARBY_ROWS] = { 0 };

	for (profile_id id = profile_process_end(file); --id;) {
		const struct profile_process *process = profile_process(file, id);
		const struct profile_run *run = profile_run(survey, runs[process->run]);

		if (run->boot)
			keys[id] = HASH(run->host, run->boot, process->pid, process->start_ns,
					settled_exec_id(process, later_rows));
		else
			keys[id] =
				HASH(session_of(survey, runs[process->run]), process->pid, process->serial);
	}
	return keys;
}

static uint32_t hash_string(const struct profile *file, profile_id string)
{
	return string ? hash_text(profile_string(file, string)) : 0;
}

static bool differ(uint32_t one, uint32_t other)
{
	return one && other && one != other;
}

/* The earliest time at which the process can have started, where that is known; or else 0. */
static uint64_t born_after(const struct profile *file, const struct profile_process *process)
{
	const struct profile_run *run = profile_run(file, process->run);
	uint64_t start_ns = run->boot_ns + process->start_ns;

	if (run->boot)
		return start_ns - MIN(start_ns, CLOCK_SLACK_NS);
	return g_str_has_prefix(profile_string(file, run->target), COMMAND_TARGET) ? run->start_ns : 0;
}

/* Whether @seen, which is new to its session and started after @born_ns, is the process in @holder. */
static bool continues(const struct holder *holder, const struct holder *seen, uint64_t born_ns)
{
	return holder->key && holder->session != seen->session && holder->agent_session != seen->session &&
	       !(holder->is_exact && seen->is_exact) && (!born_ns || born_ns < holder->seen_ns) &&
	       (holder->name == seen->name || holder->earlier_name == seen->name) &&
	       !differ(holder->container, seen->container) && !differ(holder->unit, seen->unit);
}

static void update_holder(struct holder *holder, struct holder seen)
{
	if (holder->key == seen.key) {
		seen.agent_session = seen.agent_session ?: holder->agent_session;
		seen.earlier_name = seen.name == holder->name ? holder->earlier_name : holder->name;
		seen.container = seen.container ?: holder->container;
		seen.unit = seen.unit ?: holder->unit;
		seen.is_exact |= holder->is_exact;
		seen.is_lasting = holder->is_lasting || holder->seen_ns != seen.seen_ns;
	}
	*holder = seen;
}

/* @seen has the key that holds within its session. Returns the one that holds across sessions. */
static uint64_t link_process(struct process_matcher *matcher, struct holder seen, uint64_t born_ns)
{
	struct holder nobody = { .machine = seen.machine, .pid = seen.pid };
	struct holder *holder = table_row(&matcher->holders, HOLDER_SHAPE,
					  table_intern(&matcher->holders, HOLDER_SHAPE, &nobody));
	struct id_entry *known = id_map_add(matcher->keys, seen.key);

	if (!known->value)
		known->value = continues(holder, &seen, born_ns) ? holder->key : seen.key;
	seen.key = known->value;
	update_holder(holder, seen);
	return seen.key;
}

/* A key that nothing is linked to maps to itself, and need only be remembered while it holds its PID. */
static void forget_keys(struct process_matcher *matcher, const struct id_map *holding)
{
	g_autoptr(IdMap) all = g_steal_pointer(&matcher->keys);
	size_t count;

	matcher->keys = id_map_create();
	for (const struct id_entry *key = id_map_entries(all, &count); count--; key++) {
		if (key->id != key->value || id_map_find(holding, key->value))
			id_map_add(matcher->keys, key->id)->value = key->value;
	}
}

/*
 * A host that builds software uses millions of PIDs a week. A process is forgotten if its name is common and
 * it was seen in only one run, long ago, since it will hardly be alive when the next session starts.
 */
static void forget_short_processes(struct process_matcher *matcher)
{
	g_autoptr(IdMap) names = id_map_create();
	g_autoptr(IdMap) holding = id_map_create();
	const struct holder *holders = table_row(&matcher->holders, HOLDER_SHAPE, 0);
	uint32_t end = matcher->holders.end;
	struct table kept;

	table_init(&kept, HOLDER_SHAPE);
	for (uint32_t number = 1; number < end; number++)
		id_map_add(names, HASH(holders[number].machine, holders[number].name))->value++;
	for (uint32_t number = 1; number < end; number++) {
		const struct holder *holder = &holders[number];

		if (!holder->is_lasting && end - number > USUAL_KEYS / 4 &&
		    id_map_value(names, HASH(holder->machine, holder->name)) >= COMMON_NAME_HOLDERS)
			continue;
		table_intern(&kept, HOLDER_SHAPE, holder);
		id_map_add(holding, holder->key);
	}
	table_deinit(&matcher->holders);
	matcher->holders = kept;
	forget_keys(matcher, holding);
	matcher->most_keys = MAX(USUAL_KEYS, (size_t)2 * matcher->keys->table.end);
}

static int compare_starts(const void *left, const void *right, void *file)
{
	uint64_t a = profile_run(file, profile_process(file, *(const profile_id *)left)->run)->start_ns;
	uint64_t b = profile_run(file, profile_process(file, *(const profile_id *)right)->run)->start_ns;

	return (a > b) - (a < b);
}

static struct holder describe(const struct process_matcher *matcher, const struct profile *file,
			      profile_id id, profile_id surveyed_run)
{
	const struct profile_process *process = profile_process(file, id);
	const struct profile_run *run = profile_run(file, process->run);
	uint32_t session = session_of(matcher->survey, surveyed_run), name = hash_string(file, process->name);

	return (struct holder){
		.machine = g_array_index(matcher->machines, uint32_t, surveyed_run),
		/* All that is outside the recorder's PID namespace has pid 0, and goes by its name. */
		.pid = process->pid ?: name | 1U << 31,
		.seen_ns = run->start_ns + run->duration_ns,
		.session = session,
		.agent_session = run->agent ? session : 0,
		.name = name,
		.earlier_name = name,
		.is_exact = run->boot,
	};
}

static void link_sessions(struct process_matcher *matcher, const struct profile *file, const profile_id *runs,
			  uint64_t *keys)
{
	g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(profile_id));
	g_autofree profile_id *cgroups = g_new0(profile_id, profile_process_end(file));

	for (profile_id id = 1; id < profile_process_end(file); id++)
		g_array_append_val(order, id);
	/* The sort is stable, so within a run the processes stay in the order of their first ticks. */
	g_array_sort_with_data(order, compare_starts, (void *)file);
	for (profile_id id = 1; id < profile_thread_end(file); id++)
		cgroups[profile_thread(file, id)->process] = profile_thread(file, id)->cgroup;
	for (unsigned int i = 0; i < order->len; i++) {
		profile_id id = g_array_index(order, profile_id, i);
		const struct profile_process *process = profile_process(file, id);

		/* A file that changed after the survey may have runs that it did not see. */
		if (runs[process->run] >= matcher->machines->len || run_is_imported(file, process->run))
			continue;

		struct holder seen = describe(matcher, file, id, runs[process->run]);

		seen.key = process->pid ? keys[id] : HASH(keys[id], seen.name);
		seen.container = hash_string(file, profile_cgroup(file, cgroups[id])->container);
		seen.unit = hash_string(file, profile_cgroup(file, cgroups[id])->unit);
		keys[id] = link_process(matcher, seen, born_after(file, process));
		if (matcher->keys->table.end > matcher->most_keys)
			forget_short_processes(matcher);
	}
}

uint64_t *process_matcher_match(struct process_matcher *matcher, const struct profile *file,
				const profile_id *runs)
{
	uint64_t *keys = find_certain_keys(matcher->survey, file, runs);

	if (matcher->machines)
		link_sessions(matcher, file, runs, keys);
	return keys;
}
