#include "read/analysis/costs.h"

#include <inttypes.h>

#include "base/text.h"

#define MIN_COUNT_WIDTH 8
#define MAX_EVENT_WIDTH 32
#define SHARE_WIDTH 8

int costs_compare(const struct cost *a, const struct cost *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].weight != b[i].weight)
			return a[i].weight > b[i].weight ? -1 : 1;
	return 0;
}

bool costs_have_ticks(const struct events *events, const struct cost *costs)
{
	for (size_t i = 0; i < events->count; i++)
		if (costs[i].ticks)
			return true;
	return false;
}

static const char *column_name(struct cost_columns columns, size_t event)
{
	return columns.events->count > 1 ? columns.events->each[event].name : "self";
}

static int count_width(struct cost_columns columns, size_t event)
{
	int digits = snprintf(NULL, 0, "%" PRIu64, columns.wholes[event].ticks);
	int name = (int)strnlen(column_name(columns, event), MAX_EVENT_WIDTH);

	return MAX(MIN_COUNT_WIDTH, 2 + MAX(digits, name));
}

void costs_append_names(GString *out, struct cost_columns columns)
{
	for (size_t i = 0; i < columns.events->count; i++) {
		g_autofree char *name = text_escaped(column_name(columns, i));

		g_string_append_printf(out, "%*s%*s", count_width(columns, i), name, SHARE_WIDTH, "%");
	}
	g_string_append(out, "  ");
}

void costs_append(GString *out, struct cost_columns columns, const struct cost *costs)
{
	for (size_t i = 0; i < columns.events->count; i++) {
		int width = count_width(columns, i);

		if (costs && costs[i].ticks)
			g_string_append_printf(out, "%*" PRIu64 " %6.1f%%", width, costs[i].ticks,
					       percent(costs[i].weight, columns.wholes[i].weight));
		else
			g_string_append_printf(out, "%*s", width + SHARE_WIDTH, "");
	}
	g_string_append(out, "  ");
}

static void set_cost(json_t *object, struct cost_columns columns, const struct cost *costs, size_t event)
{
	json_object_set_new(object, "self", count_json(costs[event].ticks));
	json_object_set_new(object, "self_percent",
			    percent_json(costs[event].weight, columns.wholes[event].weight));
	if (columns.events->count > 1 || !event_is_even(columns.events->each))
		json_object_set_new(object, "self_weight", count_json(costs[event].weight));
}

void costs_set_json(json_t *object, struct cost_columns columns, const struct cost *costs)
{
	set_cost(object, columns, costs, 0);
	if (columns.events->count == 1)
		return;

	json_t *events = json_object();

	for (size_t i = 0; i < columns.events->count; i++) {
		g_autofree char *name = g_utf8_make_valid(columns.events->each[i].name, -1);
		json_t *fields = json_object();

		set_cost(fields, columns, costs, i);
		json_object_set_new(events, name, fields);
	}
	json_object_set_new(object, "events", events);
}
