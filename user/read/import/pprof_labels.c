#include "read/import/pprof_labels.h"

#include "base/id_map.h"
#include "base/text.h"
#include "profile/labels.h"

/* A label such as a request's id has a value for almost each sample. */
#define MOST_RUNS 1000
/* What an export puts before a run's label that has one of the keys below. */
#define ESCAPE_PREFIX "label_"

enum own_key {
	PROCESS,
	PID,
	THREAD,
	TID,
	CGROUP,
	CONTAINER,
	UNIT,
	STATE,
	HOST,
	OWN_KEYS
};

static const char *const own_keys[OWN_KEYS + 1] = { "process",   "pid",  "thread", "tid", "cgroup",
						    "container", "unit", "state",  "host" };
/* A wall profile has these for other tools. Its stacks and wakers say the same, and more. */
static const char *const derived_keys[] = { "wait", "waker", NULL };
static const char *const states[STATE_COUNT] = { "running", "runnable", "sleeping", "uninterruptible" };

/* Columns from HOST on tell runs apart. After it come the other keys, as they were met. */
#define COLUMNS (OWN_KEYS + MAX_LABELS)

/* The labels of a sample. The ids are numbers, a state is one more than its enum thread_state, and the rest
 * are strings. */
struct label_set {
	uint32_t values[COLUMNS];
	/* The rest is not part of the key. */
	profile_id run;
	profile_id thread;
};

#define SET_SHAPE ((struct table_shape){ sizeof(struct label_set), offsetof(struct label_set, run) })
#define NO_COLUMN UINT32_MAX

struct pprof_labels {
	struct pprof_file *file;
	struct profile *profile;
	struct id_map *columns; /* by key: one more than its column, or NO_COLUMN */
	char *keys[COLUMNS];    /* of runs' labels, as identifiers */
	bool is_dropped[COLUMNS];
	unsigned int column_count;
	bool is_wall;
	bool has_too_many_keys;
	bool has_bad_value;
	struct table sets;
	GArray *set_numbers; /* two for each sample: its own, and its waker's or 0 */
	struct id_map *runs; /* by host and labels */
};

struct pprof_labels *pprof_labels_create(struct pprof_file *file, bool is_wall)
{
	struct pprof_labels *labels = g_new(struct pprof_labels, 1);

	*labels = (struct pprof_labels){ file,
					 file->profile,
					 id_map_create(),
					 .column_count = OWN_KEYS,
					 .is_wall = is_wall,
					 .runs = id_map_create(),
					 .set_numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	table_init(&labels->sets, SET_SHAPE);
	return labels;
}

void pprof_labels_destroy(struct pprof_labels *labels)
{
	for (size_t i = 0; i < COLUMNS; i++)
		g_free(labels->keys[i]);
	id_map_destroy(labels->columns);
	id_map_destroy(labels->runs);
	table_deinit(&labels->sets);
	g_array_unref(labels->set_numbers);
	g_free(labels);
}

static struct label_set *set_at(const struct pprof_labels *labels, uint32_t number)
{
	return table_row(&labels->sets, SET_SHAPE, number);
}

static size_t index_of(const char *const *words, size_t count, const char *word)
{
	size_t i = 0;

	while (i < count && !g_str_equal(words[i], word))
		i++;
	return i;
}

static uint32_t add_column(struct pprof_labels *labels, const char *key)
{
	const char *rest = g_str_has_prefix(key, ESCAPE_PREFIX) ? key + strlen(ESCAPE_PREFIX) : "";
	bool is_escaped = g_strv_contains(own_keys, rest) || g_strv_contains(derived_keys, rest);

	if (labels->column_count == COLUMNS) {
		labels->has_too_many_keys = true;
		return NO_COLUMN;
	}
	labels->keys[labels->column_count] = text_identifier(is_escaped ? rest : key);
	return ++labels->column_count;
}

/* Other numbers than ids, such as the size of an allocation, are left out. */
static void take_label(struct pprof_labels *labels, const Pprof__Label *label, struct label_set *set)
{
	profile_id key = pprof_string(labels->file, label->key),
		   value = pprof_string(labels->file, label->value);
	size_t own = index_of(own_keys, OWN_KEYS, profile_string(labels->profile, key));
	size_t state = index_of(states, STATE_COUNT, profile_string(labels->profile, value));

	if ((own == PID || own == TID) && !value) {
		set->values[own] = label->number > 0 && label->number <= INT32_MAX ? label->number : 0;
	} else if (own == STATE && labels->is_wall && state < STATE_COUNT) {
		set->values[own] = state + 1;
	} else if (own < OWN_KEYS && own != PID && own != TID && own != STATE) {
		set->values[own] = value;
	} else if (key && value) {
		struct id_entry *column = id_map_add(labels->columns, key);

		column->value = column->value ?: add_column(labels, profile_string(labels->profile, key));
		if (column->value != NO_COLUMN)
			set->values[column->value - 1] = value;
	}
}

static uint32_t set_number(struct pprof_labels *labels, Pprof__Label *const *list, size_t count,
			   uint32_t state)
{
	struct label_set set = { .values[STATE] = state };

	for (size_t i = 0; i < count; i++) {
		if (!labels->is_wall ||
		    !g_strv_contains(derived_keys, pprof_text(labels->file, list[i]->key)))
			take_label(labels, list[i], &set);
	}
	return table_intern(&labels->sets, SET_SHAPE, &set);
}

void pprof_labels_survey(struct pprof_labels *labels, const Pprof__Sample *message)
{
	const Pprof__Waker *waker = message->waker;
	uint32_t numbers[2] = { set_number(labels, message->labels, message->n_labels, 0), 0 };

	if (waker && waker->n_labels)
		numbers[1] = set_number(labels, waker->labels, waker->n_labels,
					set_at(labels, numbers[0])->values[STATE]);
	g_array_append_vals(labels->set_numbers, numbers, 2);
}

static size_t count_sets_with(const struct pprof_labels *labels, enum own_key key)
{
	size_t count = 0;

	for (uint32_t i = 1; i < labels->sets.end; i++)
		count += set_at(labels, i)->values[key] != 0;
	return count;
}

bool pprof_labels_have_states(const struct pprof_labels *labels)
{
	return count_sets_with(labels, STATE) == labels->sets.end - 1;
}

/* The part of @set that tells runs apart. */
static struct label_set run_key(const struct pprof_labels *labels, const struct label_set *set)
{
	struct label_set key = { 0 };

	for (size_t i = HOST; i < COLUMNS; i++)
		key.values[i] = labels->is_dropped[i] ? 0 : set->values[i];
	return key;
}

static bool has_too_many_runs(const struct pprof_labels *labels)
{
	struct table runs;

	table_init(&runs, SET_SHAPE);
	for (uint32_t i = 1; i < labels->sets.end && runs.end - 1 <= MOST_RUNS; i++) {
		struct label_set key = run_key(labels, set_at(labels, i));

		table_intern(&runs, SET_SHAPE, &key);
	}

	bool is_over = runs.end - 1 > MOST_RUNS;

	table_deinit(&runs);
	return is_over;
}

static size_t count_values(const struct pprof_labels *labels, size_t column)
{
	g_autoptr(IdMap) values = id_map_create();
	size_t count;

	for (uint32_t i = 1; i < labels->sets.end; i++)
		id_map_add(values, set_at(labels, i)->values[column]);
	id_map_entries(values, &count);
	return count;
}

/* Drops the keys with the most values until the runs are few enough. */
static void drop_keys(struct pprof_labels *labels)
{
	size_t counts[COLUMNS] = { 0 };

	for (size_t i = HOST; i < labels->column_count; i++)
		counts[i] = count_values(labels, i);
	while (has_too_many_runs(labels)) {
		size_t most = HOST;

		for (size_t i = HOST; i < COLUMNS; i++)
			most = counts[i] > counts[most] ? i : most;
		labels->is_dropped[most] = true;
		counts[most] = 0;
	}
}

/* Equal runs would count once, so sets whose labels come to the same text share one. */
static profile_id add_run(struct pprof_labels *labels, struct profile_run run, const struct label_set *key)
{
	g_autofree char *text = NULL;

	for (size_t i = OWN_KEYS; i < labels->column_count; i++) {
		g_autofree char *label = g_strconcat(labels->keys[i], "=",
						     profile_string(labels->profile, key->values[i]), NULL);

		labels->has_bad_value |= key->values[i] && !labels_add(&text, label, NULL);
	}
	run.host = key->values[HOST];
	run.labels = profile_add_string(labels->profile, text);

	struct id_entry *known = id_map_add(labels->runs, (uint64_t)run.host << 32 | run.labels);

	return known->value = known->value ?: profile_add_run(labels->profile, &run);
}

static void explain_losses(const struct pprof_labels *labels, profile_id run)
{
	g_autoptr(GString) dropped = g_string_new(NULL);

	for (size_t i = HOST; i < labels->column_count; i++) {
		if (labels->is_dropped[i])
			g_string_append_printf(dropped, "%s%.40s",
					       dropped->len ? ", " : "Left out the labels ",
					       labels->keys[i] ?: own_keys[i]);
	}
	if (dropped->len)
		profile_add_run_note(
			labels->profile, run,
			g_string_append(dropped, ", since a file may have 1,000 different sets of labels.")
				->str);
	if (labels->has_too_many_keys)
		profile_add_run_note(labels->profile, run,
				     "Only the labels with the first 20 keys were read.");
	if (labels->has_bad_value)
		profile_add_run_note(labels->profile, run,
				     "Left out labels that are not one line of UTF-8, within 1,024 bytes.");
}

/* A process is one row in all the runs of its host, since its samples may have different labels. */
static profile_id add_thread(const struct pprof_labels *labels, const uint32_t *values, profile_id run,
			     profile_id program)
{
	struct profile *profile = labels->profile;
	profile_id name = values[PROCESS] ?: program;
	struct profile_process process = { run, values[PID], values[PID] ?: ~name, .name = name };
	struct profile_cgroup cgroup = { values[CGROUP], values[CONTAINER], values[UNIT] };
	struct profile_thread thread = {
		profile_add_process(profile, &process),
		values[TID],
		values[THREAD]
			?: values[PROCESS] ? 0
					   : program,
		.cgroup = cgroup.path || cgroup.container || cgroup.unit
				  ? profile_add_cgroup(profile, &cgroup)
				  : 0,
	};

	return profile_add_thread(profile, &thread);
}

profile_id pprof_labels_add_runs(struct pprof_labels *labels, struct profile_run whole, profile_id program)
{
	g_autoptr(IdMap) runs_of_hosts = id_map_create();
	profile_id first = profile_run_end(labels->profile);
	struct table runs;

	whole.lacks |= (count_sets_with(labels, PID) ? 0 : RUN_TASKS) |
		       (count_sets_with(labels, THREAD) || program ? 0 : RUN_TASK_NAMES) |
		       (count_sets_with(labels, CGROUP) ? 0 : RUN_CGROUPS);
	drop_keys(labels);
	table_init(&runs, SET_SHAPE);
	for (uint32_t i = 1; i < labels->sets.end; i++) {
		struct label_set *set = set_at(labels, i), key = run_key(labels, set);
		struct label_set *known = table_intern_row(&runs, SET_SHAPE, &key);
		struct id_entry *of_host = id_map_add(runs_of_hosts, key.values[HOST]);

		set->run = known->run = known->run ?: add_run(labels, whole, &key);
		of_host->value = of_host->value ?: set->run;
		set->thread = add_thread(labels, set->values, of_host->value, program);
	}
	table_deinit(&runs);
	if (first == profile_run_end(labels->profile))
		profile_add_run(labels->profile, &whole);
	explain_losses(labels, first);
	return first;
}

struct labelled pprof_labels_of(const struct pprof_labels *labels, size_t index)
{
	const uint32_t *numbers = &g_array_index(labels->set_numbers, uint32_t, 2 * index);
	const struct label_set *set = set_at(labels, numbers[0]);

	return (struct labelled){ set->run, set->thread, set_at(labels, numbers[1])->thread,
				  MAX(set->values[STATE], 1) - 1 };
}
