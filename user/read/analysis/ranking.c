#include "read/analysis/ranking.h"

#include <stddef.h>

#include "base/id_map.h"
#include "base/table.h"

const char *const ranking_key_names[] = { "symbol", "library", "process", "thread",
					  "cpu",    "cgroup",  "host",    NULL };

struct identity {
	uint32_t parts[4];
};

struct sum {
	struct identity identity;
	size_t last_entry; /* the one that was last added to its total, from 1 */
};

#define SUM_SHAPE ((struct table_shape){ sizeof(struct sum), sizeof(struct identity) })

struct builder {
	struct ranking *ranking;
	struct table sums;
	GArray *rows;           /* that of sum 1 is the first */
	GArray *frame_sums;     /* by symbol: the number of its sum, or 0 */
	profile_id *first_rows; /* by process: see find_first_rows() */
	bool *counted;          /* by process */
	size_t event;           /* the one being summed */
	size_t entries;         /* so far, of all events */
};

/* A new sum's row has no name yet. */
static uint32_t sum_number(struct builder *builder, struct identity identity)
{
	uint32_t number = table_intern(&builder->sums, SUM_SHAPE, &(struct sum){ .identity = identity });

	if (number > builder->rows->len)
		g_array_set_size(builder->rows, number);
	return number;
}

static struct ranking_row *row_at(struct builder *builder, uint32_t number)
{
	return &g_array_index(builder->rows, struct ranking_row, number - 1);
}

static struct sum *sum_at(struct builder *builder, uint32_t number)
{
	return table_row(&builder->sums, SUM_SHAPE, number);
}

static struct share *share_of(struct builder *builder, uint32_t number)
{
	GArray *shares = builder->ranking->shares;
	size_t events = builder->ranking->event_count;

	if (number * events >= shares->len)
		g_array_set_size(shares, (number + 1) * events);
	return &g_array_index(shares, struct share, number * events + builder->event);
}

static void add_self(struct builder *builder, uint32_t number, const struct tally_entry *entry)
{
	struct ranking_row *row = row_at(builder, number);
	struct share *share = share_of(builder, number);

	share->self += entry->cost.ticks;
	share->self_weight += entry->cost.weight;
	if (builder->event)
		return;
	row->whole += entry->stop == STOP_ROOT ? entry->cost.ticks : 0;
	row->named += leaf_function(builder->ranking->profile, entry->stack)->name ? entry->cost.ticks : 0;
}

static void add_total(struct builder *builder, uint32_t number, const struct tally_entry *entry)
{
	struct share *share = share_of(builder, number);

	share->total += entry->cost.ticks;
	share->total_weight += entry->cost.weight;
}

static uint32_t start_frame_sum(struct builder *builder, uint32_t symbol_number)
{
	const struct ranking *ranking = builder->ranking;
	struct symbol symbol = symbol_index_symbol(ranking->symbol_index, symbol_number);
	bool by_symbol = ranking->key == BY_SYMBOL;
	uint32_t number =
		sum_number(builder, (struct identity){ { by_symbol ? symbol_number : symbol.library } });
	struct ranking_row *row = row_at(builder, number);

	row->library = symbol.library;
	row->library_name =
		name_or_unknown(ranking->profile, profile_library(ranking->profile, symbol.library)->name);
	row->name = by_symbol ? symbol.name : row->library_name;
	row->inlined = by_symbol && symbol.inlined;
	row->start = by_symbol ? symbol.start : 0;
	return number;
}

static uint32_t frame_sum(struct builder *builder, uint32_t symbol)
{
	if (symbol >= builder->frame_sums->len)
		g_array_set_size(builder->frame_sums, symbol + 1);

	uint32_t *number = &g_array_index(builder->frame_sums, uint32_t, symbol);

	if (!*number)
		*number = start_frame_sum(builder, symbol);
	return *number;
}

/* A server's hundreds of threads run the same stacks, and each stack need be gone through only once. */
static struct tally *pool_threads(const struct tally *tally)
{
	struct tally *pooled = tally_create();
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (const struct tally_entry *entry = entries; entry < entries + count; entry++)
		tally_add(pooled, &(struct profile_sample){ .stack = entry->stack,
							    .stop = entry->stop,
							    .ticks = entry->cost.ticks,
							    .weight = entry->cost.weight });
	return pooled;
}

static void sum_frames(struct builder *builder, const struct tally *tally)
{
	g_autoptr(Tally) pooled = pool_threads(tally);
	size_t count;
	const struct tally_entry *entries = tally_entries(pooled, &count);

	for (size_t i = 0; i < count; i++) {
		size_t depth;
		const uint32_t *frames =
			symbol_index_stack(builder->ranking->symbol_index, entries[i].stack, &depth);

		builder->entries++;
		add_self(builder, frame_sum(builder, frames[0]), &entries[i]);
		for (size_t frame = 0; frame < depth; frame++) {
			uint32_t number = frame_sum(builder, frames[frame]);
			struct sum *sum = sum_at(builder, number);

			if (sum->last_entry != builder->entries)
				add_total(builder, number, &entries[i]);
			sum->last_entry = builder->entries;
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

/* The first part is the row's name. */
static struct identity task_identity(const struct ranking *ranking, const struct tally_entry *entry,
				     profile_id process)
{
	const struct profile *profile = ranking->profile;
	const struct profile_thread *thread = profile_thread(profile, entry->thread);
	profile_id process_name = profile_process(profile, thread->process)->name;

	switch (ranking->key) {
	case BY_PROCESS:
		return (struct identity){ { process_name, process } };
	case BY_THREAD:
		return (struct identity){ { thread->name, process, thread->tid } };
	case BY_CGROUP:
		return (struct identity){ { profile_cgroup(profile, thread->cgroup)->path } };
	case BY_HOST:
		return (struct identity){
			{ profile_run(profile, profile_event(profile, entry->event)->run)->host }
		};
	default:
		return (struct identity){ { process_name } };
	}
}

static void sum_tasks(struct builder *builder, const struct tally *tally)
{
	const struct profile *profile = builder->ranking->profile;
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (const struct tally_entry *entry = entries; entry < entries + count; entry++) {
		profile_id process = builder->first_rows[profile_thread(profile, entry->thread)->process];
		struct identity identity = task_identity(builder->ranking, entry, process);
		uint32_t number = sum_number(builder, identity);
		struct ranking_row *row = row_at(builder, number);

		if (!row->name) {
			row->name = name_or_unknown(profile, identity.parts[0]);
			row->library_name = "";
			row->thread = entry->thread;
			row->run = profile_event(profile, entry->event)->run;
		}
		row->processes += builder->counted[process] ? 0 : process_count(profile, process);
		builder->counted[process] = true;
		add_self(builder, number, entry);
		add_total(builder, number, entry);
	}
}

static void sum_cpus(struct builder *builder, const struct tally *tally)
{
	const struct profile *profile = builder->ranking->profile;
	size_t count;
	const struct tally_cpu *cpus = tally_cpus(tally, &count);

	for (const struct tally_cpu *cpu = cpus; cpu < cpus + count; cpu++) {
		profile_id run = profile_event(profile, cpu->event)->run;
		struct identity identity = { { profile_run(profile, run)->host, cpu->cpu } };
		uint32_t number = sum_number(builder, identity);
		struct ranking_row *row = row_at(builder, number);
		struct share *share = share_of(builder, number);
		g_autofree char *name = !run_has(profile, run, RUN_TASKS)
						? g_strdup(name_or_unknown(profile, 0))
						: g_strdup_printf("%u", cpu->cpu);

		row->name = g_string_chunk_insert_const(builder->ranking->texts, name);
		row->library_name = "";
		row->run = run;
		row->cpu = cpu->cpu;
		share->total = share->self += cpu->cost.ticks;
		share->total_weight = share->self_weight += cpu->cost.weight;
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranking_row *a = left;
	const struct ranking_row *b = right;
	const struct ranking *ranking = context;

	for (size_t i = 0; i < ranking->event_count; i++) {
		if (a->shares[i].self_weight != b->shares[i].self_weight)
			return a->shares[i].self_weight > b->shares[i].self_weight ? -1 : 1;
	}
	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;

	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->library_name, b->library_name);
}

static void sum_event(struct builder *builder, const struct tally *tally)
{
	struct ranking *ranking = builder->ranking;

	ranking->events[builder->event] =
		(struct event_total){ event_of(ranking->profile, tally), tally_cost(tally).ticks,
				      tally_cost(tally).weight };
	if (ranking->key == BY_SYMBOL || ranking->key == BY_LIBRARY)
		sum_frames(builder, tally);
	else if (ranking->key == BY_CPU)
		sum_cpus(builder, tally_by_task(tally));
	else
		sum_tasks(builder, tally_by_task(tally));
}

static void collect_rows(struct builder *builder)
{
	struct ranking *ranking = builder->ranking;
	GArray *rows = g_steal_pointer(&builder->rows);

	for (uint32_t i = 0; i < rows->len; i++) {
		struct ranking_row *row = &g_array_index(rows, struct ranking_row, i);

		row->shares = &g_array_index(ranking->shares, struct share, (i + 1) * ranking->event_count);
		row->self = row->shares->self;
		row->total = row->shares->total;
	}
	g_array_sort_with_data(rows, compare_rows, ranking);
	ranking->count = rows->len;
	ranking->rows = (struct ranking_row *)g_array_free(rows, FALSE);
}

static struct ranking *rank(const struct profile *profile, const struct tally *const *tallies, size_t count,
			    enum ranking_key key, struct naming naming)
{
	struct ranking *ranking = g_new(struct ranking, 1);
	g_autoptr(GArray) frame_sums = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	g_autofree bool *counted = g_new0(bool, profile_process_end(profile));
	g_autofree profile_id *first_rows =
		key == BY_SYMBOL || key == BY_LIBRARY ? NULL : find_first_rows(profile);
	struct builder builder = {
		.ranking = ranking, .frame_sums = frame_sums, .first_rows = first_rows, .counted = counted
	};

	*ranking = (struct ranking){
		.profile = profile,
		.key = key,
		.ticks = tally_cost(tallies[0]).ticks,
		.weight = tally_cost(tallies[0]).weight,
		.events = g_new(struct event_total, count),
		.event_count = count,
		.shares = g_array_new(FALSE, TRUE, sizeof(struct share)),
		.symbol_index = symbol_index_create(profile, naming),
		.texts = g_string_chunk_new(256),
	};
	table_init(&builder.sums, SUM_SHAPE);
	builder.rows = g_array_new(FALSE, TRUE, sizeof(struct ranking_row));
	for (; builder.event < count; builder.event++)
		sum_event(&builder, tallies[builder.event]);
	table_deinit(&builder.sums);
	collect_rows(&builder);
	return ranking;
}

struct ranking *ranking_create(const struct profile *profile, const struct tally *tally, enum ranking_key key,
			       struct naming naming)
{
	return rank(profile, &tally, 1, key, naming);
}

struct ranking *ranking_create_all(const struct events *events, enum ranking_key key, struct naming naming)
{
	g_autofree const struct tally **tallies = g_new(const struct tally *, events->count);

	for (size_t i = 0; i < events->count; i++)
		tallies[i] = events->each[i].tally;
	return rank(events->profile, tallies, events->count, key, naming);
}

void ranking_destroy(struct ranking *ranking)
{
	if (!ranking)
		return;
	symbol_index_destroy(ranking->symbol_index);
	g_string_chunk_free(ranking->texts);
	g_array_unref(ranking->shares);
	g_free(ranking->events);
	g_free(ranking->rows);
	g_free(ranking);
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
