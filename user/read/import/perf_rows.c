#include "read/import/perf_rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "base/text.h"

#define MAX_PERF_EVENTS 1024
/* Those of `perf list` that say where and how precisely an event is counted. */
#define MODIFIERS "ukhIGHpPSDW"

struct perf_event {
	profile_id printed; /* string: its name in the text */
	/* The rest is not part of the key. */
	uint32_t is_sampled;
	uint64_t stated_period; /* in the header */
	uint64_t stated_hz;
	uint64_t least_period; /* in its samples, or 0 if they have none */
	uint64_t most_period;
	uint32_t lacks_periods;
	profile_id name; /* string: without modifiers */
	profile_id rows[2];
};

struct perf_task {
	uint32_t pid;
	uint32_t tid;
	profile_id comm;      /* string */
	profile_id main_comm; /* string: its main thread's at the time, or 0 if that had no sample yet */
	profile_id thread;    /* not part of the key */
};

#define EVENT_SHAPE ((struct table_shape){ sizeof(struct perf_event), sizeof(profile_id) })
#define TASK_SHAPE ((struct table_shape){ sizeof(struct perf_task), offsetof(struct perf_task, thread) })

struct perf_rows {
	struct profile *profile;
	GArray *samples;
	struct profile_run run;
	unsigned int common_fields; /* the enum perf_field that all samples have */
	struct span times;          /* of the first and the last sample, on perf's clock */
	bool has_date;
	uint64_t clock_to_date_ns; /* what to add to perf's clock */
	uint64_t lost;
	struct table events;
	struct table tasks;
	struct id_map *main_comms; /* by pid: the latest */
	GString *text;
};

struct perf_rows *perf_rows_create(struct import *import)
{
	struct perf_rows *rows = g_new(struct perf_rows, 1);

	*rows = (struct perf_rows){ import->profile,
				    import->samples,
				    .common_fields = UINT_MAX,
				    .times.since = UINT64_MAX,
				    .main_comms = id_map_create(),
				    .text = g_string_new(NULL) };
	table_init(&rows->events, EVENT_SHAPE);
	table_init(&rows->tasks, TASK_SHAPE);
	return rows;
}

void perf_rows_destroy(struct perf_rows *rows)
{
	table_deinit(&rows->events);
	table_deinit(&rows->tasks);
	id_map_destroy(rows->main_comms);
	g_string_free(rows->text, TRUE);
	g_free(rows);
}

static profile_id add_text(struct perf_rows *rows, struct perf_text text)
{
	g_string_append_len(g_string_truncate(rows->text, 0), text.start ?: "", perf_text_length(text));
	return profile_add_string(rows->profile, rows->text->str);
}

static struct perf_event *event_at(const struct perf_rows *rows, uint32_t number)
{
	return table_row(&rows->events, EVENT_SHAPE, number);
}

static uint32_t event_number(struct perf_rows *rows, struct perf_text name)
{
	return table_intern(&rows->events, EVENT_SHAPE,
			    &(struct perf_event){ .printed = add_text(rows, name) });
}

/* The header */

/* The value of the line "# KEY : VALUE", if it has that key. */
static const char *value_of(const char *line, const char *key)
{
	if (!g_str_has_prefix(line, "# ") || !g_str_has_prefix(line + 2, key))
		return NULL;
	line += 2 + strlen(key);
	line += strspn(line, " ");
	return *line == ':' ? line + 1 + strspn(line + 1, " ") : NULL;
}

static const char *after(const char *text, const char *part)
{
	const char *found = text ? strstr(text, part) : NULL;

	return found ? found + strlen(part) : NULL;
}

/* As in "name = cycles:P, , id = { 5 }, { sample_period, sample_freq } = 4000, freq = 1". */
static void take_event(struct perf_rows *rows, const char *attributes)
{
	const char *name = after(attributes, "name = "), *end = name ? strstr(name, ", ") : NULL;
	const char *rate = after(attributes, "sample_freq } = ");

	if (!end || !rate || rows->events.end > MAX_PERF_EVENTS)
		return;

	struct perf_event *event = event_at(rows, event_number(rows, (struct perf_text){ name, end }));

	*(strstr(rate, ", freq = 1") ? &event->stated_hz : &event->stated_period) = strtoull(rate, NULL, 0);
}

/* As in "2025-03-01 03:05:00.25 = 1740798300.25 (TOD) = 1443.8 (monotonic)". */
static void take_reference_time(struct perf_rows *rows, const char *value)
{
	const char *date = after(value, " = "), *clock = after(date, "(TOD) = ");
	uint64_t date_ns, clock_ns;

	rows->has_date = clock && perf_parse_seconds(date, &date_ns) && perf_parse_seconds(clock, &clock_ns);
	rows->clock_to_date_ns = rows->has_date ? date_ns - clock_ns : 0;
}

/* The command line is left out, as it is of a recording. */
void perf_rows_take_comment(struct perf_rows *rows, const char *line)
{
	const char *value;

	if ((value = value_of(line, "hostname")))
		rows->run.host = profile_add_string(rows->profile, value);
	else if ((value = value_of(line, "os release")))
		rows->run.kernel = profile_add_string(rows->profile, value);
	else if ((value = value_of(line, "arch")))
		rows->run.machine =
			profile_add_string(rows->profile, g_str_equal(value, "aarch64") ? "arm64" : value);
	else if ((value = value_of(line, "event")))
		take_event(rows, value);
	else if ((value = value_of(line, "reference time")))
		take_reference_time(rows, value);
}

void perf_rows_count_lost(struct perf_rows *rows, uint64_t samples)
{
	rows->lost += MIN(samples, MAX_TICKS);
}

/* Samples */

static uint32_t task_number(struct perf_rows *rows, const struct perf_sample_line *line)
{
	struct perf_task task = { line->pid, line->tid, .comm = add_text(rows, line->comm) };

	if (task.pid && task.pid == task.tid)
		id_map_add(rows->main_comms, task.pid)->value = task.comm;
	task.main_comm = id_map_value(rows->main_comms, task.pid);
	return table_intern(&rows->tasks, TASK_SHAPE, &task);
}

const char *perf_rows_sample(struct perf_rows *rows, const struct perf_sample_line *line,
			     struct profile_sample *sample)
{
	*sample = (struct profile_sample){ .time_ns = line->time_ns,
					   .ticks = 1,
					   .weight = line->period,
					   .cpu = line->cpu,
					   .event = event_number(rows, line->event),
					   .thread = task_number(rows, line) };

	struct perf_event *event = event_at(rows, sample->event);

	event->least_period = event->is_sampled ? MIN(event->least_period, line->period) : line->period;
	event->most_period = MAX(event->most_period, line->period);
	event->lacks_periods |= !(line->fields & PERF_PERIOD);
	event->is_sampled = true;
	rows->common_fields &= line->fields;
	rows->times =
		(struct span){ MIN(rows->times.since, line->time_ns), MAX(rows->times.until, line->time_ns) };
	return sample->event > MAX_PERF_EVENTS ? "the different events are over the limit of 1,024" : NULL;
}

/* Events */

/* Turns "cycles:uP" into "cycles", "cpu_core/cycles/P" into "cpu_core/cycles/", and "cs/period=9/" into "cs".
 */
static char *plain_name(const char *printed)
{
	char *name = g_strdup(printed), *mark = strrchr(name, ':') ?: strrchr(name, '/');
	char *terms = strstr(name, "/period=") ?: strstr(name, "/freq=") ?: strstr(name, "/call-graph=");

	if (mark && !mark[1 + strspn(mark + 1, MODIFIERS)])
		mark[*mark == '/'] = '\0';
	if (terms && terms > name && !strstr(terms, "event="))
		*terms = '\0';
	return name;
}

static bool is_clock(const char *name)
{
	return g_str_equal(name, "cpu-clock") || g_str_equal(name, "task-clock");
}

/* The weight of a sample that does not state one, or 0. A tracepoint counts each hit, unless told otherwise.
 */
static uint64_t usual_period(const struct perf_rows *rows, const struct perf_event *event)
{
	const char *name = profile_string(rows->profile, event->name);

	if (event->stated_hz)
		return is_clock(name) ? NS_PER_SECOND / event->stated_hz : 0;
	return event->stated_period ?: strchr(name, ':') != NULL;
}

/* Returns whether the weight of every sample is known. */
static bool name_events(struct perf_rows *rows)
{
	bool has_weights = true;

	for (uint32_t i = 1; i < rows->events.end; i++) {
		struct perf_event *event = event_at(rows, i);
		g_autofree char *name = plain_name(profile_string(rows->profile, event->printed));

		event->name = profile_add_string(rows->profile, name);
		has_weights &= !event->is_sampled || !event->lacks_periods || usual_period(rows, event);
	}
	return has_weights;
}

/* Events of one name are added up, which cycles:u and cycles:k must not be. */
static bool has_namesake(const struct perf_rows *rows, const struct perf_event *event)
{
	for (uint32_t i = 1; i < rows->events.end; i++) {
		const struct perf_event *other = event_at(rows, i);

		if (other != event && other->is_sampled && other->name == event->name)
			return true;
	}
	return false;
}

static void add_event(struct perf_rows *rows, struct perf_event *event, profile_id run)
{
	struct profile *profile = rows->profile;
	const char *name = profile_string(profile, has_namesake(rows, event) ? event->printed : event->name);
	bool is_time = is_clock(profile_string(profile, event->name));
	struct profile_event row = { run, profile_add_string(profile, *name ? name : "events"),
				     .unit = profile_add_string(profile,
								is_time ? "nanoseconds" : "events") };

	if (event->lacks_periods)
		event->least_period = event->most_period = usual_period(rows, event);
	/* Bare counts of samples are another event, since they cannot be added to one that has weights. */
	if (!run_has(profile, run, RUN_WEIGHTS)) {
		g_autofree char *counted = g_strconcat(name, *name ? "-" : "", "samples", NULL);

		row.name = profile_add_string(profile, counted);
		row.unit = profile_add_string(profile, "samples");
		event->least_period = event->most_period = event->lacks_periods = 1;
	}
	/* Views learn from an event's rows that its periods differ. */
	row.period = event->least_period;
	event->rows[0] = profile_add_event(profile, &row);
	row.period = event->most_period;
	event->rows[1] = profile_add_event(profile, &row);
}

/* Tasks */

static struct perf_task *task_at(const struct perf_rows *rows, uint32_t number)
{
	return table_row(&rows->tasks, TASK_SHAPE, number);
}

/* A process has its main thread's name, or else that of its first sample. Without PIDs it is only a name. */
static void add_threads(struct perf_rows *rows, profile_id run)
{
	g_autoptr(IdMap) first_comms = id_map_create();
	bool has_pids = run_has(rows->profile, run, RUN_TASKS);

	for (int main_only = true; main_only >= false; main_only--) {
		for (uint32_t i = 1; i < rows->tasks.end; i++) {
			const struct perf_task *task = task_at(rows, i);
			struct id_entry *first = id_map_add(first_comms, task->pid);

			first->value = first->value ?: main_only ? task->main_comm : task->comm;
		}
	}
	for (uint32_t i = 1; i < rows->tasks.end; i++) {
		struct perf_task *task = task_at(rows, i);
		struct profile_process process = { run, .serial = ~task->comm, .name = task->comm };

		if (has_pids && task->pid) {
			process.pid = process.serial = task->pid;
			process.name = task->main_comm ?: id_map_value(first_comms, task->pid);
		}
		task->thread = profile_add_thread(
			rows->profile, &(struct profile_thread){ profile_add_process(rows->profile, &process),
								 task->tid, .name = task->comm });
	}
}

static profile_id add_run(struct perf_rows *rows, unsigned int lacks)
{
	static const struct {
		enum perf_field field;
		enum run_content content;
	} contents[] = { { PERF_TIME, RUN_TIMES | RUN_DATE },
			 { PERF_COMM, RUN_TASK_NAMES },
			 { PERF_PID, RUN_TASKS },
			 { PERF_CPU, RUN_CPUS } };
	uint64_t start_ns = rows->times.since + rows->clock_to_date_ns;

	/* The text says when samples were taken, but not when sampling began or ended. */
	rows->run.lacks = lacks | RUN_DURATION | RUN_COUNTERS | RUN_CGROUPS;
	for (size_t i = 0; i < G_N_ELEMENTS(contents); i++)
		rows->run.lacks |= rows->common_fields & contents[i].field ? 0 : contents[i].content;
	if (!rows->has_date || start_ns > INT64_MAX)
		rows->run.lacks |= RUN_DATE;
	if (!(rows->run.lacks & RUN_TIMES)) {
		rows->run.start_ns = rows->run.lacks & RUN_DATE ? 0 : start_ns;
		/* The run's end lies just after its last sample, in the microseconds that a recording keeps.
		 */
		rows->run.duration_ns = rows->times.until - rows->times.since + 1000;
	}
	return profile_add_run(rows->profile, &rows->run);
}

void perf_rows_finish(struct perf_rows *rows, profile_id target, unsigned int frames_lack)
{
	rows->run.target = target;

	profile_id run = add_run(rows, frames_lack | (name_events(rows) ? 0 : RUN_WEIGHTS));
	bool has_times = run_has(rows->profile, run, RUN_TIMES);

	for (uint32_t i = 1; i < rows->events.end; i++) {
		if (event_at(rows, i)->is_sampled)
			add_event(rows, event_at(rows, i), run);
	}
	add_threads(rows, run);
	for (unsigned int i = 0; i < rows->samples->len; i++) {
		struct profile_sample *sample = &g_array_index(rows->samples, struct profile_sample, i);
		const struct perf_event *event = event_at(rows, sample->event);

		sample->weight = event->lacks_periods ? event->least_period : sample->weight;
		sample->event = event->rows[sample->weight != event->least_period];
		sample->thread = task_at(rows, sample->thread)->thread;
		sample->time_ns = has_times ? sample->time_ns - rows->times.since : 0;
	}
	if (rows->lost) {
		g_autofree char *note = g_strdup_printf("perf lost %" PRIu64
							" sample%s. Record with a larger -m, or a lower -F.",
							rows->lost, plural(rows->lost));

		profile_add_run_note(rows->profile, run, note);
	}
}
