/* The tick table for programs. JSON and CSV have the same fields, in the same order. */
#include "read/render/tick_table.h"

#include "base/text.h"
#include "read/render/input_view.h"

static void set_string(json_t *object, const char *key, const struct profile *profile, profile_id string)
{
	json_object_set_new(object, key, text_json(profile_string(profile, string)));
}

static void add_code_fields(json_t *object, const struct ranking *ranking, const struct ranking_row *row)
{
	const struct profile_library *library = profile_library(ranking->profile, row->library);

	if (ranking->key == BY_SYMBOL)
		json_object_set_new(object, "inlined", json_boolean(row->inlined));
	set_string(object, "path", ranking->profile, library->path);
	set_string(object, "build_id", ranking->profile, library->build_id);
}

/* A figure that folded stacks do not have. */
static json_t *recorded_json(const struct ranking *ranking, const struct ranking_row *row, uint64_t count)
{
	return run_has(ranking->profile, row->run, RUN_TASKS) ? count_json(count) : json_null();
}

static void add_task_fields(json_t *object, const struct ranking *ranking, const struct ranking_row *row)
{
	const struct profile *profile = ranking->profile;
	const struct profile_thread *thread = profile_thread(profile, row->thread);
	const struct profile_process *process = profile_process(profile, thread->process);

	json_object_set_new(object, "whole", recorded_json(ranking, row, row->whole));
	json_object_set_new(object, "named", count_json(row->named));
	if (ranking->key == BY_HOST)
		return;
	if (ranking->key != BY_CGROUP) {
		json_object_set_new(object, "pid", recorded_json(ranking, row, process->pid));
		if (ranking->key == BY_THREAD) {
			json_object_set_new(object, "tid", recorded_json(ranking, row, thread->tid));
			set_string(object, "process", profile, process->name);
		}
		set_string(object, "host", profile, profile_run(profile, row->run)->host);
	}
	set_string(object, "container", profile, profile_cgroup(profile, thread->cgroup)->container);
	set_string(object, "unit", profile, profile_cgroup(profile, thread->cgroup)->unit);
}

static void add_counts(json_t *object, const struct share *share, uint64_t weight)
{
	json_object_set_new(object, "self", count_json(share->self));
	json_object_set_new(object, "total", count_json(share->total));
	json_object_set_new(object, "self_percent", percent_json(share->self_weight, weight));
	json_object_set_new(object, "total_percent", percent_json(share->total_weight, weight));
}

static void add_weights(json_t *object, const struct share *share)
{
	json_object_set_new(object, "self_weight", count_json(share->self_weight));
	json_object_set_new(object, "total_weight", count_json(share->total_weight));
}

static void set_for_event(json_t *events, const struct event_total *total, json_t *value)
{
	g_autofree char *name = g_utf8_make_valid(total->event.name, -1);

	json_object_set_new(events, name, value);
}

static void add_event_fields(json_t *object, const struct ranking *ranking, const struct ranking_row *row)
{
	add_weights(object, row->shares);
	if (ranking->event_count == 1)
		return;

	json_t *events = json_object();

	for (size_t i = 0; i < ranking->event_count; i++) {
		json_t *fields = json_object();

		add_counts(fields, &row->shares[i], ranking->events[i].weight);
		add_weights(fields, &row->shares[i]);
		set_for_event(events, &ranking->events[i], fields);
	}
	json_object_set_new(object, "events", events);
}

static json_t *total_fields(const struct event_total *total)
{
	return json_pack("{so so so so}", "event", text_json(total->event.name), "unit",
			 text_json(total->event.unit), "total_ticks", count_json(total->ticks),
			 "total_weight", count_json(total->weight));
}

static void add_event_totals(json_t *head, const struct ranking *ranking)
{
	json_object_update_new(head, total_fields(&ranking->events[0]));
	if (ranking->event_count == 1)
		return;

	json_t *events = json_object();

	for (size_t i = 0; i < ranking->event_count; i++)
		set_for_event(events, &ranking->events[i], total_fields(&ranking->events[i]));
	json_object_set_new(head, "events", events);
}

static json_t *row_fields(const struct ranking *ranking, const struct ranking_row *row)
{
	json_t *object =
		json_pack("{so so}", "name", text_json(row->name), "library", text_json(row->library_name));

	add_counts(object, row->shares, ranking->weight);
	if (ranking->key == BY_SYMBOL || ranking->key == BY_LIBRARY) {
		add_code_fields(object, ranking, row);
	} else if (ranking->key == BY_CPU) {
		json_object_set_new(object, "cpu", recorded_json(ranking, row, row->cpu));
		set_string(object, "host", ranking->profile, profile_run(ranking->profile, row->run)->host);
	} else {
		add_task_fields(object, ranking, row);
	}
	if (ranking_is_weighted(ranking))
		add_event_fields(object, ranking, row);
	return object;
}

void tick_table_json(GString *out, const struct ranking *ranking, const struct table_style *style)
{
	size_t shown = tick_table_shown(ranking, style);
	uint64_t omitted = 0;

	for (size_t i = shown; i < ranking->count; i++)
		omitted += ranking->rows[i].self;

	g_autoptr(json_t) head =
		json_pack("{ss so so so}", "by", ranking_key_names[ranking->key], "total_ticks",
			  count_json(ranking->ticks), "omitted_rows", count_json(ranking->count - shown),
			  "omitted_ticks", count_json(omitted));

	if (ranking_is_weighted(ranking))
		add_event_totals(head, ranking);
	input_add_json(head, ranking->profile);
	text_open_json_rows(out, head);
	for (size_t i = 0; i < shown; i++)
		text_append_json_row(out, row_fields(ranking, &ranking->rows[i]), i);
	text_close_json_rows(out);
}

/* The fields under "events", as columns called EVENT.FIELD. */
static void append_csv_events(GString *out, json_t *events, bool is_header)
{
	const char *event, *key;
	json_t *fields, *value;

	json_object_foreach(events, event, fields)
	{
		json_object_foreach(fields, key, value)
		{
			g_autofree char *name = g_strconcat(event, ".", key, NULL);

			g_string_append_c(out, ',');
			if (is_header)
				text_append_csv(out, name);
			else
				text_append_json(out, value, JSON_ENCODE_ANY);
		}
	}
}

void append_csv_line(GString *out, json_t *fields, bool is_header)
{
	const char *separator = "";
	const char *key;
	json_t *value;

	json_object_foreach(fields, key, value)
	{
		if (json_is_object(value)) {
			append_csv_events(out, value, is_header);
			continue;
		}
		g_string_append(out, separator);
		separator = ",";
		if (is_header)
			g_string_append(out, key);
		else if (json_is_string(value))
			text_append_csv(out, json_string_value(value));
		else if (!json_is_null(value))
			text_append_json(out, value, JSON_ENCODE_ANY);
	}
	g_string_append_c(out, '\n');
}

void tick_table_csv(GString *out, const struct ranking *ranking, const struct table_style *style)
{
	g_autofree struct share *none = g_new0(struct share, ranking->event_count);
	g_autoptr(json_t) header =
		row_fields(ranking, &(struct ranking_row){ .name = "", .library_name = "", .shares = none });
	size_t shown = tick_table_shown(ranking, style);

	append_csv_line(out, header, true);
	for (size_t i = 0; i < shown; i++) {
		g_autoptr(json_t) fields = row_fields(ranking, &ranking->rows[i]);

		append_csv_line(out, fields, false);
	}
}
