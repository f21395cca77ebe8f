#include "read/analysis/ranking.h"

#include <stdlib.h>

#include "base/id_map.h"
#include "base/table.h"
#include "base/text.h"
#include "profile/labels.h"
#include "read/analysis/wall/wait_index.h"
#include "read/query/java_methods.h"

static struct row_identity identify_process(const struct profile *profile,
					    G_GNUC_UNUSED const struct tally_entry *entry, profile_id process)
{
	return (struct row_identity){ { profile_process(profile, process)->name, process } };
}

static struct row_identity identify_process_name(const struct profile *profile,
						 G_GNUC_UNUSED const struct tally_entry *entry,
						 profile_id process)
{
	return (struct row_identity){ { profile_process(profile, process)->name } };
}

static struct row_identity identify_thread(const struct profile *profile, const struct tally_entry *entry,
					   profile_id process)
{
	const struct profile_thread *thread = profile_thread(profile, entry->thread);

	return (struct row_identity){ { thread->name, process, thread->tid } };
}

static struct row_identity identify_cgroup(const struct profile *profile, const struct tally_entry *entry,
					   G_GNUC_UNUSED profile_id process)
{
	profile_id cgroup = profile_thread(profile, entry->thread)->cgroup;

	return (struct row_identity){ { profile_cgroup(profile, cgroup)->path } };
}

/* In place of a string, for the row of the tasks that are known to have no unit, or no container. */
#define NAMED_NONE UINT32_MAX
#define NONE_NAME "[none]"

/* A cgroup that was removed before its path could be read may have had either. */
static struct row_identity name_or_none(const struct profile *profile, const struct profile_cgroup *cgroup,
					profile_id name)
{
	return (struct row_identity){ { name
						?: *profile_string(profile, cgroup->path) == '/' ? NAMED_NONE
												 : 0 } };
}

static struct row_identity identify_unit(const struct profile *profile, const struct tally_entry *entry,
					 G_GNUC_UNUSED profile_id process)
{
	const struct profile_cgroup *cgroup =
		profile_cgroup(profile, profile_thread(profile, entry->thread)->cgroup);

	return name_or_none(profile, cgroup, cgroup->unit);
}

static struct row_identity identify_container(const struct profile *profile, const struct tally_entry *entry,
					      G_GNUC_UNUSED profile_id process)
{
	const struct profile_cgroup *cgroup =
		profile_cgroup(profile, profile_thread(profile, entry->thread)->cgroup);

	return name_or_none(profile, cgroup, cgroup->container);
}

static struct row_identity identify_user(const struct profile *profile, const struct tally_entry *entry,
					 G_GNUC_UNUSED profile_id process)
{
	return (struct row_identity){ { profile_thread(profile, entry->thread)->user } };
}

static struct row_identity identify_host(const struct profile *profile, const struct tally_entry *entry,
					 G_GNUC_UNUSED profile_id process)
{
	return (struct row_identity){
		{ profile_run(profile, profile_event(profile, entry->event)->run)->host }
	};
}

static char *label_process(const struct ranking *ranking, const struct ranking_row *row)
{
	return process_label(ranking->profile, profile_thread(ranking->profile, row->thread)->process,
			     row->processes);
}

static char *label_thread(const struct ranking *ranking, const struct ranking_row *row)
{
	const struct profile_thread *thread = profile_thread(ranking->profile, row->thread);

	/* Unless it is told otherwise, `perf script` gives only the thread's id. */
	if (!run_has(ranking->profile, row->run, RUN_TASKS))
		return g_strdup_printf("%s (%u)", row->name, thread->tid);
	return g_strdup_printf("%s (%u/%u)", row->name,
			       profile_process(ranking->profile, thread->process)->pid, thread->tid);
}

static char *label_container(G_GNUC_UNUSED const struct ranking *ranking, const struct ranking_row *row)
{
	return g_strndup(row->name, CONTAINER_ID_SHOWN);
}

static char *label_cpu(const struct ranking *ranking, const struct ranking_row *row)
{
	return g_strconcat("CPU ", row->name, ranking->has_many_hosts ? " of " : NULL,
			   name_or_unknown(ranking->profile, profile_run(ranking->profile, row->run)->host),
			   NULL);
}

static char *label_waker(const struct ranking *ranking, const struct ranking_row *row)
{
	return wakers_label(ranking->waits->wakers, row->waker);
}

#define NOTABLE_LANGUAGE_PERCENT 5
#define PROCESS_FACTS (FACT_PID | FACT_HOST | FACT_CGROUP)

const struct ranking_key_info ranking_keys[] = {
	[BY_SYMBOL] = { "symbol", OF_FRAMES, FACT_SYMBOL | FACT_LIBRARY, NULL, NULL },
	[BY_LIBRARY] = { "library", OF_FRAMES, FACT_LIBRARY, NULL, NULL },
	[BY_PROCESS] = { "process", OF_TASKS, PROCESS_FACTS, identify_process, label_process },
	[BY_THREAD] = { "thread", OF_TASKS, PROCESS_FACTS | FACT_TID, identify_thread, label_thread },
	[BY_CPU] = { "cpu", OF_CPUS, FACT_CPU | FACT_HOST, NULL, label_cpu },
	[BY_CGROUP] = { "cgroup", OF_TASKS, FACT_CGROUP, identify_cgroup, NULL },
	[BY_UNIT] = { "unit", OF_TASKS, 0, identify_unit, NULL },
	[BY_CONTAINER] = { "container", OF_TASKS, 0, identify_container, label_container },
	[BY_USER] = { "user", OF_TASKS, 0, identify_user, NULL },
	[BY_HOST] = { "host", OF_TASKS, 0, identify_host, NULL },
	[BY_STATE] = { "state", OF_WAITS, 0, NULL, NULL },
	[BY_WAKER] = { "waker", OF_WAITS, FACT_WAKER, NULL, label_waker },
	[BY_FUNCTION] = { "function", OF_FRAMES, FACT_SYMBOL | FACT_LIBRARY | FACT_LANGUAGE, NULL, NULL },
	[BY_PROCESS_NAME] = { "process", OF_TASKS, 0, identify_process_name, label_process },
	[BY_LABEL] = { "label", OF_TASKS, 0, NULL, NULL },
};

char *ranking_label(const struct ranking *ranking, const struct ranking_row *row)
{
	bool has_tid = ranking->key->facts & FACT_TID && profile_thread(ranking->profile, row->thread)->tid;

	if (ranking->key->label && (has_tid || run_has(ranking->profile, row->run, RUN_TASKS)))
		return ranking->key->label(ranking, row);
	if (row->place && !(ranking->key->facts & FACT_SYMBOL))
		return g_strdup(row->place);
	/* Whether a runtime inlines a function changes from run to run, so only native ones are marked. */
	bool is_marked = row->inlined && profile_library(ranking->profile, row->library)->kind != CODE_JIT;

	return g_strconcat(row->name, is_marked ? " (inlined)" : NULL, NULL);
}

#define IDENTITY_SHAPE ((struct table_shape){ sizeof(struct row_identity), sizeof(struct row_identity) })

struct ranking_builder {
	struct ranking *ranking;
	struct table identities; /* they number the rows, from 1 */
	GArray *rows;
	GArray *symbol_rows;    /* by symbol: the number of its row, or 0 */
	GArray *first_lines;    /* by function: see java_first_lines() */
	profile_id *first_rows; /* by process: see find_first_rows() */
	bool *counted;          /* by process */
	GArray *label_values;   /* by run: see label_value() */
	size_t event;           /* the one being summed */
};

/* A new row is all zeros. */
static struct ranking_row *row_at(struct ranking_builder *builder, uint32_t number)
{
	return array_slot(builder->rows, number - 1, sizeof(struct ranking_row));
}

/* The row's cost in the event that is being summed. */
static struct row_cost *cost_at(struct ranking_builder *builder, uint32_t number)
{
	const struct ranking *ranking = builder->ranking;
	struct row_cost *costs = array_slot(ranking->costs, number, ranking->events->count * sizeof(*costs));

	return &costs[builder->event];
}

/* A task or a CPU has no callees, so its total is its self. */
static void add_self_and_total(struct ranking_builder *builder, uint32_t number, struct cost cost)
{
	struct row_cost *sum = cost_at(builder, number);

	cost_add(&sum->self, cost);
	sum->total = sum->self;
}

static uint32_t row_of_no_language(struct ranking_builder *builder)
{
	uint32_t number =
		table_intern(&builder->identities, IDENTITY_SHAPE, &(struct row_identity){ { UINT32_MAX } });

	*row_at(builder, number) =
		(struct ranking_row){ .name = NO_LANGUAGE_NAME, .library_name = "", .place = "" };
	return number;
}

/* By function, a Java method is at its first line that ran, which tells overloads apart. */
static const char *place_of_symbol(struct ranking_builder *builder, uint32_t symbol)
{
	const struct ranking *ranking = builder->ranking;
	const profile_id *first =
		builder->first_lines ? array_slot(builder->first_lines, symbol, sizeof(*first)) : NULL;

	if (!first || !*first)
		return symbol_index_symbol(ranking->symbol_index, symbol).place;

	const struct profile_line *line = profile_line(ranking->profile, *first);
	g_autofree char *file = g_path_get_basename(profile_string(ranking->profile, line->file));
	g_autofree char *place = g_strdup_printf("%s:%u", file, line->number);

	return g_string_chunk_insert(ranking->texts, place);
}

/* The number of the row that a symbol counts in. */
static uint32_t row_of_symbol(struct ranking_builder *builder, uint32_t symbol_number)
{
	uint32_t *number = array_slot(builder->symbol_rows, symbol_number, sizeof(*number));

	if (*number)
		return *number;

	struct symbol_index *symbols = builder->ranking->symbol_index;
	bool by_language = builder->ranking->key->facts & FACT_LANGUAGE;

	if (by_language && !symbol_index_is_of_language(symbols, symbol_number))
		return *number = row_of_no_language(builder);

	struct symbol symbol = symbol_index_symbol(symbols, symbol_number);
	bool by_symbol = builder->ranking->key->facts & FACT_SYMBOL;
	struct row_identity identity = { { symbol.script ? 0 : symbol.library, symbol.script,
					   by_symbol ? symbol_number : 0 } };

	*number = table_intern(&builder->identities, IDENTITY_SHAPE, &identity);
	*row_at(builder, *number) = (struct ranking_row){
		.name = by_symbol ? symbol.name : symbol.library_name,
		.library_name = symbol.library_name,
		.place = by_symbol ? place_of_symbol(builder, symbol_number)
				   : symbol_index_library_place(symbols, symbol),
		.script = symbol.script,
		.start = by_symbol ? symbol.start : 0,
		.library = symbol.library,
		.inlined = by_symbol,
		.language = by_language ? symbol_index_class(symbols, symbol_number).language : LANGUAGE_NONE,
	};
	return *number;
}

/* A server's hundreds of threads run the same stacks. Pooling them means that each stack is walked once. */
static struct tally *pool_threads(const struct tally *tally)
{
	struct tally *pooled = tally_create();
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		tally_add(pooled, &(struct profile_sample){ .stack = entry->stack,
							    .ticks = entry->cost.ticks,
							    .weight = entry->cost.weight });
	return pooled;
}

/* The one of @frames that gets the self cost. */
static uint32_t charged_symbol(const struct ranking *ranking, const uint32_t *frames, size_t depth)
{
	for (size_t i = 0; ranking->key->facts & FACT_LANGUAGE && i < depth; i++)
		if (!counts_for_caller(symbol_index_class(ranking->symbol_index, frames[i])))
			return frames[i];
	return frames[0];
}

static void sum_frames(struct ranking_builder *builder, const struct tally *tally)
{
	g_autoptr(Tally) pooled = pool_threads(tally);
	size_t count, depth;

	for (const struct tally_entry *entry = tally_entries(pooled, &count); count--; entry++) {
		const uint32_t *frames =
			symbol_index_stack(builder->ranking->symbol_index, entry->stack, &depth);
		uint32_t charged = charged_symbol(builder->ranking, frames, depth);

		cost_add(&cost_at(builder, row_of_symbol(builder, charged))->self, entry->cost);
		for (size_t i = 0; i < depth; i++) {
			uint32_t number = row_of_symbol(builder, frames[i]);
			struct row_cost *cost = cost_at(builder, number);

			row_at(builder, number)->inlined &=
				symbol_index_is_inlined(builder->ranking->symbol_index, i);
			cost_add_once(&cost->total, &cost->last_entry, entry);
		}
	}
}

/*
 * By process: the first row that differs from it in nothing but its exec id. An exec is reported a moment
 * before that id is raised, so a tick in between has a row of its own.
 */
static profile_id *find_first_rows(const struct profile *profile)
{
	profile_id *first_rows = g_new0(profile_id, profile_process_end(profile));
	g_autoptr(IdMap) seen = id_map_create();

	for (profile_id id = 1; id < profile_process_end(profile); id++) {
		struct table_shape shape = { .key_size = offsetof(struct profile_process, exec_id) };
		struct id_entry *entry = id_map_add(seen, table_hash(shape, profile_process(profile, id)));

		first_rows[id] = entry->value = entry->value ?: id;
	}
	return first_rows;
}

/* Equal values are at one address. */
static const char *label_value(struct ranking_builder *builder, profile_id run)
{
	const struct ranking *ranking = builder->ranking;
	const char **known = array_slot(builder->label_values, run, sizeof(*known));

	if (!*known) {
		g_autofree char *value = run_label(ranking->profile, run, ranking->label_key);

		*known = value ? g_string_chunk_insert_const(ranking->texts, value) : NONE_NAME;
	}
	return *known;
}

/* Returns the number of the row that @entry counts in, and sets *@name to that row's. */
static uint32_t row_of_task(struct ranking_builder *builder, const struct tally_entry *entry,
			    profile_id process, const char **name)
{
	const struct ranking *ranking = builder->ranking;
	struct row_identity identity = { 0 };

	if (ranking->label_key) {
		*name = label_value(builder, profile_event(ranking->profile, entry->event)->run);
		memcpy(identity.parts, name, sizeof(*name));
	} else {
		identity = ranking->key->identify(ranking->profile, entry, process);
		*name = identity.parts[0] == NAMED_NONE
				? NONE_NAME
				: name_or_unknown(ranking->profile, identity.parts[0]);
	}
	return table_intern(&builder->identities, IDENTITY_SHAPE, &identity);
}

static void sum_tasks(struct ranking_builder *builder, const struct tally *tally)
{
	const struct profile *profile = builder->ranking->profile;
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally_by_task(tally), &count); count--;
	     entry++) {
		profile_id process = builder->first_rows[profile_thread(profile, entry->thread)->process];
		const char *name;
		uint32_t number = row_of_task(builder, entry, process, &name);
		struct ranking_row *row = row_at(builder, number);

		if (!row->name) {
			row->name = name;
			row->library_name = "";
			row->thread = entry->thread;
			row->run = profile_event(profile, entry->event)->run;
		}
		row->processes += builder->counted[process] ? 0 : process_count(profile, process);
		builder->counted[process] = true;
		add_self_and_total(builder, number, entry->cost);
		if (builder->event)
			continue;
		row->whole += entry->stop == STOP_ROOT ? entry->cost.ticks : 0;
		row->named += leaf_function(profile, entry->stack)->name ? entry->cost.ticks : 0;
	}
}

static void sum_cpus(struct ranking_builder *builder, const struct tally *tally)
{
	const struct profile *profile = builder->ranking->profile;
	size_t count;

	for (const struct tally_cpu *cpu = tally_cpus(tally_by_task(tally), &count); count--; cpu++) {
		profile_id run = profile_event(profile, cpu->event)->run;
		struct row_identity identity = { { profile_run(profile, run)->host, cpu->cpu } };
		uint32_t number = table_intern(&builder->identities, IDENTITY_SHAPE, &identity);
		struct ranking_row *row = row_at(builder, number);
		g_autofree char *name = !run_has(profile, run, RUN_CPUS)
						? g_strdup(name_or_unknown(profile, 0))
						: g_strdup_printf("%u", cpu->cpu);

		row->name = g_string_chunk_insert_const(builder->ranking->texts, name);
		row->library_name = "";
		row->run = run;
		row->cpu = cpu->cpu;
		add_self_and_total(builder, number, cpu->cost);
	}
}

static void sum_waits(struct ranking_builder *builder, const struct tally *tally)
{
	struct ranking *ranking = builder->ranking;
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		uint32_t waker = ranking->waits ? wakers_add(ranking->waits->wakers, entry) : 0;
		struct row_identity identity = { { waker ?: MIN(entry->state, STATE_COUNT) } };
		uint32_t number = table_intern(&builder->identities, IDENTITY_SHAPE, &identity);
		struct ranking_row *row = row_at(builder, number);

		if (!row->name) {
			g_autofree char *name = waker ? wakers_name(ranking->waits->wakers, waker)
						      : g_strdup(state_name(entry->state));

			*row = (struct ranking_row){
				.name = g_string_chunk_insert(ranking->texts, name),
				.library_name = "",
				.run = profile_event(ranking->profile, entry->event)->run,
				.waker = waker
			};
		}
		add_self_and_total(builder, number, entry->cost);
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranking_row *a = left, *b = right;
	const struct ranking *ranking = context;

	if (ranking->is_by_total && a->costs->total.weight != b->costs->total.weight)
		return a->costs->total.weight > b->costs->total.weight ? -1 : 1;
	for (size_t i = 0; i < ranking->events->count; i++) {
		if (a->costs[i].self.weight != b->costs[i].self.weight)
			return a->costs[i].self.weight > b->costs[i].self.weight ? -1 : 1;
	}
	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return strcmp(a->name, b->name) ?: g_strcmp0(a->place, b->place);
}

static void collect_rows(struct ranking_builder *builder)
{
	struct ranking *ranking = builder->ranking;
	GArray *rows = g_steal_pointer(&builder->rows);

	for (uint32_t i = 0; i < rows->len; i++)
		g_array_index(rows, struct ranking_row, i).costs =
			&g_array_index(ranking->costs, struct row_cost, (i + 1) * ranking->events->count);
	g_array_sort_with_data(rows, compare_rows, ranking);
	ranking->count = rows->len;
	ranking->rows = (struct ranking_row *)g_array_free(rows, FALSE);
}

static bool has_many_hosts(const struct profile *profile)
{
	for (profile_id run = 2; run < profile_run_end(profile); run++) {
		if (profile_run(profile, run)->host != profile_run(profile, 1)->host)
			return true;
	}
	return false;
}

static struct ranking *create(const struct events *events, enum ranking_key key, const char *label_key,
			      struct naming naming)
{
	static void (*const sum[])(struct ranking_builder *, const struct tally *) = {
		[OF_FRAMES] = sum_frames, [OF_TASKS] = sum_tasks, [OF_WAITS] = sum_waits, [OF_CPUS] = sum_cpus
	};
	const struct profile *profile = events->profile;
	struct ranking *ranking = g_new(struct ranking, 1);
	g_autoptr(GArray) symbol_rows = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	g_autoptr(GArray) label_values = g_array_new(FALSE, TRUE, sizeof(const char *));
	g_autofree bool *counted = g_new0(bool, profile_process_end(profile));
	g_autofree profile_id *first_rows =
		ranking_keys[key].source == OF_TASKS ? find_first_rows(profile) : NULL;
	struct ranking_builder builder = {
		.ranking = ranking,
		.symbol_rows = symbol_rows,
		.first_rows = first_rows,
		.counted = counted,
		.label_values = label_values,
	};

	naming.only_language |= key == BY_FUNCTION;
	*ranking = (struct ranking){
		.profile = profile,
		.events = events,
		.key = &ranking_keys[key],
		.label_key = label_key,
		.has_many_hosts = has_many_hosts(profile),
		.costs = g_array_new(FALSE, TRUE, events->count * sizeof(struct row_cost)),
		.symbol_index = symbol_index_create(profile, naming),
		.texts = g_string_chunk_new(256),
		.waits = key == BY_WAKER ? wait_index_create(profile, events->each->tally, naming) : NULL,
	};
	builder.first_lines = key == BY_FUNCTION ? java_first_lines(profile, ranking->symbol_index) : NULL;
	table_init(&builder.identities, IDENTITY_SHAPE);
	/* With room reserved, even no rows are an array, to which a count may be added. */
	builder.rows = g_array_sized_new(FALSE, TRUE, sizeof(struct ranking_row), 1);
	for (; builder.event < events->count; builder.event++)
		sum[ranking->key->source](&builder, events->each[builder.event].tally);
	table_deinit(&builder.identities);
	g_clear_pointer(&builder.first_lines, g_array_unref);
	collect_rows(&builder);
	return ranking;
}

struct ranking *ranking_create(const struct events *events, enum ranking_key key, struct naming naming)
{
	return create(events, key, NULL, naming);
}

struct ranking *ranking_create_by_label(const struct events *events, const char *key)
{
	return create(events, BY_LABEL, key, (struct naming){ 0 });
}

void ranking_sort_by_total(struct ranking *ranking)
{
	ranking->is_by_total = true;
	if (ranking->count)
		qsort_r(ranking->rows, ranking->count, sizeof(*ranking->rows), compare_rows, ranking);
}

void ranking_drop_native_code(struct ranking *ranking)
{
	size_t kept = 0;

	for (size_t i = 0; i < ranking->count; i++)
		if (ranking->rows[i].language)
			ranking->rows[kept++] = ranking->rows[i];
	ranking->count = kept;
}

void ranking_destroy(struct ranking *ranking)
{
	symbol_index_destroy(ranking->symbol_index);
	g_string_chunk_free(ranking->texts);
	wait_index_destroy(ranking->waits);
	g_array_unref(ranking->costs);
	g_free(ranking->rows);
	g_free(ranking);
}

/* Also sets a bit in *@set for each language. */
static double sum_languages(const struct profile *profile, const struct tally *tally, unsigned int *set)
{
	g_autofree uint8_t *languages = languages_of_stacks(profile);
	double weight = 0;
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		if (languages[entry->stack]) {
			weight += (double)entry->cost.weight;
			*set |= 1U << languages[entry->stack];
		}
	}
	return percent(weight, tally_cost(tally).weight);
}

double language_percent(const struct profile *profile, const struct tally *tally)
{
	return sum_languages(profile, tally, &(unsigned int){ 0 });
}

unsigned int notable_languages(const struct profile *profile, const struct tally *tally)
{
	unsigned int set = 0;

	return sum_languages(profile, tally, &set) >= NOTABLE_LANGUAGE_PERCENT ? set : 0;
}

uint32_t process_count(const struct profile *profile, profile_id process)
{
	return profile_process(profile, process)->pool_size ?: 1;
}

char *process_label(const struct profile *profile, profile_id process, uint32_t processes)
{
	const struct profile_process *row = profile_process(profile, process);
	const char *name = name_or_unknown(profile, row->name);

	if (!run_has(profile, row->run, RUN_TASKS) || (row->is_pool && (processes == 1 || !row->pool_size)))
		return g_strdup(name);
	return processes > 1 ? g_strdup_printf("%s x%u", name, processes)
			     : g_strdup_printf("%s (%u)", name, row->pid);
}
