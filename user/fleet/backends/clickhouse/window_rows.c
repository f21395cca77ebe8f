#include "fleet/backends/clickhouse/window_rows.h"

#include <stdlib.h>

#include "base/error.h"
#include "profile/labels.h"

/* A server merges thousands of rows at once, so a row must stay small however large its machine. */
#define PIECE_SAMPLES 1024
#define MOST_NOTES 100

struct known_stack {
	struct stored_stack key;
	uint64_t id;
};

struct sum {
	profile_id event;
	profile_id thread;
	uint64_t stack_id;
	uint64_t ticks;
	uint64_t weight;
	uint64_t stack_number;
};

#define STACK_SHAPE ((struct table_shape){ sizeof(struct known_stack), sizeof(struct stored_stack) })
#define SUM_SHAPE ((struct table_shape){ sizeof(struct sum), offsetof(struct sum, ticks) })

/* One row of the table: the sums of one event, or some of them. */
struct piece {
	profile_id event;
	const struct sum *sums;
	size_t count;
};

/* Of one run. */
struct run_parts {
	GArray *pieces;
	GArray *notes; /* their ids */
};

struct window_packer {
	const struct profile *profile;
	bool complete;
	bool has_waits;
	bool has_users;
	uint64_t *frame_ids; /* by location */
	struct table stacks;
	struct table sums; /* sorted once they are all there, and then no longer looked up */
	struct run_parts *runs;
	GString *scratch;
};

static bool add_sample(void *context, const struct profile_sample *sample, GError **error)
{
	struct window_packer *packer = context;
	const struct profile *profile = packer->profile;
	profile_id process = profile_thread(profile, sample->thread)->process;
	uint32_t flags = (sample->has_user_stack ? STACK_HAS_USER_PART : 0) |
			 (sample->lacks_runtime_frames ? STACK_LACKS_RUNTIME_FRAMES : 0);
	struct known_stack key = { .key = { profile_process(profile, process)->name, sample->stack,
					    sample->stop, flags } };

	if (packer->has_waits && sample->state != STATE_RUNNING) {
		key.key.state = sample->state;
		key.key.waker = sample->waker;
	}

	uint32_t number = table_intern(&packer->stacks, STACK_SHAPE, &key);
	struct known_stack *stack = table_row(&packer->stacks, STACK_SHAPE, number);

	if (!profile_event(profile, sample->event)->run)
		return fail(error, "it has a sample that belongs to no run");
	if (!stack->id) {
		put_stack(g_string_truncate(packer->scratch, 0), profile, &stack->key, packer->frame_ids);
		/* A stack that was running has the id that it has in a CPU profile. */
		if (stack->key.state != STATE_RUNNING)
			put_wait(packer->scratch, profile, &stack->key, packer->frame_ids);
		stack->id = content_id(packer->scratch->str, packer->scratch->len);
	}

	struct sum first = { sample->event, sample->thread, stack->id, .stack_number = number };
	struct sum *sum = table_intern_row(&packer->sums, SUM_SHAPE, &first);

	sum->ticks += sample->ticks;
	sum->weight += sample->weight;
	return true;
}

static int compare_sums(const void *left, const void *right)
{
	const struct sum *a = left, *b = right;

	if (a->event != b->event)
		return a->event < b->event ? -1 : 1;
	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	return (a->stack_id > b->stack_id) - (a->stack_id < b->stack_id);
}

/* An event with no samples has a piece too, for the run's time and counters. */
static void divide_among_runs(struct window_packer *packer)
{
	const struct profile *profile = packer->profile;
	struct sum *sum = table_row(&packer->sums, SUM_SHAPE, 1);
	const struct sum *end = sum + packer->sums.end - 1;

	qsort(sum, end - sum, sizeof(*sum), compare_sums);
	for (profile_id event = 1; event < profile_event_end(profile); event++) {
		do {
			struct piece piece = { event, sum, 0 };

			for (; sum < end && sum->event == event && piece.count < PIECE_SAMPLES; sum++)
				piece.count++;
			g_array_append_val(packer->runs[profile_event(profile, event)->run].pieces, piece);
		} while (sum < end && sum->event == event);
	}
	for (profile_id id = 1; id < profile_note_end(profile); id++) {
		GArray *notes = packer->runs[profile_note(profile, id)->run].notes;

		if (notes->len < MOST_NOTES)
			g_array_append_val(notes, id);
	}
}

struct window_packer *window_packer_create(const struct profile *profile, const struct recording *recording,
					   GError **error)
{
	g_autoptr(WindowPacker) packer = g_new0(struct window_packer, 1);

	packer->profile = profile;
	packer->complete = recording_facts(recording)->complete;
	packer->has_waits = profile_has_waits(profile);
	packer->frame_ids = g_new0(uint64_t, profile_location_end(profile));
	packer->scratch = g_string_new(NULL);
	packer->runs = g_new(struct run_parts, profile_run_end(profile));
	for (profile_id run = 0; run < profile_run_end(profile); run++)
		packer->runs[run] = (struct run_parts){ g_array_new(FALSE, FALSE, sizeof(struct piece)),
							g_array_new(FALSE, FALSE, sizeof(profile_id)) };
	table_init(&packer->stacks, STACK_SHAPE);
	table_init(&packer->sums, SUM_SHAPE);
	if (!recording_read_samples(recording, add_sample, packer, error))
		return NULL;
	divide_among_runs(packer);
	return g_steal_pointer(&packer);
}

void window_packer_destroy(struct window_packer *packer)
{
	for (profile_id run = 0; run < profile_run_end(packer->profile); run++) {
		g_array_unref(packer->runs[run].pieces);
		g_array_unref(packer->runs[run].notes);
	}
	table_deinit(&packer->stacks);
	table_deinit(&packer->sums);
	g_string_free(packer->scratch, TRUE);
	g_free(packer->runs);
	g_free(packer->frame_ids);
	g_free(packer);
}

/* These facts, the start and the agent are fixed when a run begins. They tell runs apart, as in files. */
static void put_machine(GString *row, const struct profile *profile, profile_id id)
{
	const struct profile_run *run = profile_run(profile, id);
	g_auto(GStrv) labels = run_labels(profile, id);

	put_string(row, profile, run->host);
	put_count(row, g_strv_length(labels));
	for (char **label = labels; *label; label++)
		put_text(row, *label);
	put_string(row, profile, run->kernel);
	put_string(row, profile, run->machine);
	put_string(row, profile, run->target);
	put_string(row, profile, run->unwind);
	put_number(row, run->cpus, 4);
}

static void put_event(GString *row, const struct profile *profile, const struct piece *piece)
{
	const struct profile_event *event = profile_event(profile, piece->event);
	uint64_t ticks = 0, weight = 0;
	bool even = true;

	for (const struct sum *sum = piece->sums; sum < piece->sums + piece->count; sum++) {
		ticks += sum->ticks;
		weight += sum->weight;
		even &= sum->weight == sum->ticks * event->period;
	}
	put_string(row, profile, event->name);
	put_string(row, profile, event->unit);
	put_number(row, event->hz, 4);
	put_number(row, event->period, 8);
	put_number(row, ticks, 8);
	put_number(row, weight, 8);
	put_number(row, even, 1);
}

/* Only the first piece has counters and notes, so that a sum over rows counts them once. */
static void put_counters_and_notes(GString *row, const struct window_packer *packer, profile_id run,
				   bool is_first)
{
	const struct profile *profile = packer->profile;
	const GArray *notes = packer->runs[run].notes;

	put_count(row, is_first ? COUNTER_COUNT : 0);
	for (int i = 0; is_first && i < COUNTER_COUNT; i++)
		put_number(row, profile_run(profile, run)->counters[i], 8);
	for (int column = 0; column < 2; column++) {
		put_count(row, is_first ? notes->len : 0);
		for (unsigned int i = 0; is_first && i < notes->len; i++) {
			const struct profile_note *note =
				profile_note(profile, g_array_index(notes, profile_id, i));

			put_string(row, profile,
				   column ? note->text : profile_process(profile, note->process)->name);
		}
	}
}

enum {
	TASK_NUMBERS = 2,
	TASK_FIELDS = 7
};

/* In the order of its columns: numbers, then strings. */
static void put_task_field(GString *row, const struct profile *profile, profile_id id, int field)
{
	const struct profile_thread *thread = profile_thread(profile, id);
	const struct profile_process *process = profile_process(profile, thread->process);
	const struct profile_cgroup *cgroup = profile_cgroup(profile, thread->cgroup);
	const uint32_t values[TASK_FIELDS] = { process->pid, thread->tid,       process->name, thread->name,
					       cgroup->path, cgroup->container, cgroup->unit };

	if (field < TASK_NUMBERS)
		put_number(row, values[field], 4);
	else
		put_string(row, profile, values[field]);
}

struct piece_task {
	profile_id thread;
	size_t sums;
	uint64_t id;
	uint64_t name_id;
};

static uint64_t process_tag(const struct profile *profile, profile_id thread)
{
	const struct profile_process *process =
		profile_process(profile, profile_thread(profile, thread)->process);
	const uint64_t identity[] = { profile_run(profile, process->run)->boot, process->start_ns,
				      process->exec_id };

	return identity[0] ? content_id(identity, sizeof(identity)) & ~TASK_TAG_CHECK_BITS : 0;
}

static GArray *find_tasks(struct window_packer *packer, profile_id run, const struct piece *piece)
{
	const struct profile *profile = packer->profile;
	GArray *tasks = g_array_new(FALSE, FALSE, sizeof(struct piece_task));

	for (size_t at = 0; at < piece->count;) {
		struct piece_task task = { .thread = piece->sums[at].thread };
		const char *name = profile_string(profile, profile_thread(profile, task.thread)->name);
		GString *content = g_string_truncate(packer->scratch, 0);

		for (; at < piece->count && piece->sums[at].thread == task.thread; at++)
			task.sums++;
		put_string(content, profile, profile_run(profile, run)->host);
		for (int field = 0; field < TASK_FIELDS; field++)
			put_task_field(content, profile, task.thread, field);
		task.id = content_id(content->str, content->len) ^ process_tag(profile, task.thread);
		task.name_id = content_id(name, strlen(name));
		g_array_append_val(tasks, task);
	}
	return tasks;
}

static void put_sum_column(GString *row, const struct piece *piece, size_t offset)
{
	put_count(row, piece->count);
	for (size_t i = 0; i < piece->count; i++)
		put_number(row, G_STRUCT_MEMBER(uint64_t, &piece->sums[i], offset), 8);
}

static void put_task_column(GString *row, const struct piece *piece, const GArray *tasks, size_t offset)
{
	put_count(row, piece->count);
	for (unsigned int i = 0; i < tasks->len; i++) {
		const struct piece_task *task = &g_array_index(tasks, struct piece_task, i);

		for (size_t sum = 0; sum < task->sums; sum++)
			put_number(row, G_STRUCT_MEMBER(uint64_t, task, offset), 8);
	}
}

static void put_tasks_and_samples(GString *row, struct window_packer *packer, profile_id run,
				  const struct piece *piece)
{
	g_autoptr(GArray) tasks = find_tasks(packer, run, piece);

	put_count(row, tasks->len);
	for (unsigned int i = 0; i < tasks->len; i++)
		put_number(row, g_array_index(tasks, struct piece_task, i).id, 8);
	for (int field = 0; field < TASK_FIELDS; field++) {
		put_count(row, tasks->len);
		for (unsigned int i = 0; i < tasks->len; i++)
			put_task_field(row, packer->profile,
				       g_array_index(tasks, struct piece_task, i).thread, field);
	}
	put_sum_column(row, piece, offsetof(struct sum, stack_id));
	put_task_column(row, piece, tasks, offsetof(struct piece_task, id));
	put_task_column(row, piece, tasks, offsetof(struct piece_task, name_id));
	put_sum_column(row, piece, offsetof(struct sum, ticks));
	put_sum_column(row, piece, offsetof(struct sum, weight));
}

/* A user belongs to each sum, and not to its task, so that tasks have the ids that older releases give them.
 */
static void put_users(GString *row, const struct profile *profile, const struct piece *piece)
{
	put_count(row, piece->count);
	for (size_t i = 0; i < piece->count; i++)
		put_number(row, profile_thread(profile, piece->sums[i].thread)->uid, 4);
	put_count(row, piece->count);
	for (size_t i = 0; i < piece->count; i++)
		put_string(row, profile, profile_thread(profile, piece->sums[i].thread)->user);
}

void window_packer_include_users(struct window_packer *packer)
{
	for (profile_id id = 1; id < profile_thread_end(packer->profile); id++)
		packer->has_users |= profile_thread(packer->profile, id)->user != 0;
}

const char *window_packer_columns(const struct window_packer *packer)
{
	return packer->has_users ? WINDOW_COLUMNS ", samples.uid, samples.user" : WINDOW_COLUMNS;
}

static uint64_t run_id(struct window_packer *packer, profile_id run)
{
	GString *content = g_string_truncate(packer->scratch, 0);

	put_number(content, profile_run(packer->profile, run)->start_ns, 8);
	put_number(content, profile_run(packer->profile, run)->agent, 8);
	put_machine(content, packer->profile, run);
	return content_id(content->str, content->len);
}

/* Returns the run's ticks. */
static uint64_t collect_stacks(const GArray *pieces, struct id_map *stacks)
{
	uint64_t ticks = 0;

	for (unsigned int i = 0; i < pieces->len; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);

		for (const struct sum *sum = piece->sums; sum < piece->sums + piece->count; sum++) {
			id_map_add(stacks, sum->stack_id)->value = sum->stack_number;
			ticks += sum->ticks;
		}
	}
	return ticks;
}

uint64_t window_packer_pack(struct window_packer *packer, profile_id run, GString *rows,
			    struct id_map *stacks)
{
	const struct profile_run *facts = profile_run(packer->profile, run);
	const GArray *pieces = packer->runs[run].pieces;
	g_autofree size_t *digest_offsets = g_new(size_t, pieces->len);
	uint64_t id = run_id(packer, run), ticks = collect_stacks(pieces, stacks);
	size_t first = rows->len;

	for (unsigned int i = 0; i < pieces->len; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);

		put_number(rows, facts->start_ns / NS_PER_DAY, 2);
		put_number(rows, facts->start_ns, 8);
		put_number(rows, id, 8);
		put_number(rows, i, 4);
		put_number(rows, pieces->len, 4);
		digest_offsets[i] = rows->len;
		put_number(rows, 0, 8);
		put_number(rows, ticks, 8);
		put_number(rows, facts->duration_ns, 8);
		put_number(rows, packer->complete, 1);
		put_machine(rows, packer->profile, run);
		put_event(rows, packer->profile, piece);
		put_counters_and_notes(rows, packer, run, i == 0);
		put_tasks_and_samples(rows, packer, run, piece);
		if (packer->has_users)
			put_users(rows, packer->profile, piece);
	}

	uint64_t digest = content_id(rows->str + first, rows->len - first);

	for (unsigned int i = 0; i < pieces->len; i++)
		memcpy(rows->str + digest_offsets[i], &digest, sizeof(digest));
	return digest;
}

static void collect_frames(const struct window_packer *packer, profile_id stack, struct id_map *frames)
{
	for (profile_id at = stack; at; at = profile_stack(packer->profile, at)->caller) {
		profile_id location = profile_stack(packer->profile, at)->location;

		id_map_add(frames, packer->frame_ids[location])->value = location;
	}
}

const char *window_packer_stack_columns(const struct window_packer *packer)
{
	return packer->has_waits ? "day, host, " STACK_COLUMNS ", " WAIT_COLUMNS
				 : "day, host, " STACK_COLUMNS;
}

void window_packer_put_stack(struct window_packer *packer, uint32_t number, GString *row,
			     struct id_map *frames)
{
	const struct known_stack *stack = table_row(&packer->stacks, STACK_SHAPE, number);

	put_stack(row, packer->profile, &stack->key, packer->frame_ids);
	if (packer->has_waits)
		put_wait(row, packer->profile, &stack->key, packer->frame_ids);
	collect_frames(packer, stack->key.stack, frames);
	collect_frames(packer, profile_waker(packer->profile, stack->key.waker)->stack, frames);
}
