#include "read/render/columns.h"

#define MIN_COUNT_WIDTH 8
#define MAX_EVENT_WIDTH 32

const struct table_column percent_column = { .title = "%", .gap = 1, .width = 7 };

struct table_column symbol_column(const struct table_style *style)
{
	return (struct table_column){
		.title = "symbol",
		.alignment = ALIGN_LEFT,
		.gap = 2,
		.width = strlen("symbol"),
		.grows_to = MAX_NAME_WIDTH,
		.longest = style->naming.full_names ? 0 : style->name_width ?: MAX_NAME_WIDTH,
		.has_functions = true,
	};
}

void put_cost(struct table_line *line, const char *title, size_t gap, const struct cost *cost,
	      struct cost whole)
{
	size_t title_width = strnlen(title, MAX_EVENT_WIDTH), digits = 1;

	for (uint64_t rest = whole.ticks; rest >= 10; rest /= 10)
		digits++;

	size_t widest = MAX(digits, title_width);
	struct table_column ticks = { .title = title, .gap = gap, .width = MAX(MIN_COUNT_WIDTH, 2 + widest) };

	table_put(line, &ticks, cost ? COUNT_CELL(cost->ticks) : NO_CELL);
	table_put(line, &percent_column, cost ? PERCENT_CELL(cost->weight, whole.weight) : NO_CELL);
}

void put_count_fields(struct table_line *line, struct cost self, struct cost total, struct cost whole)
{
	table_field(line, "self", COUNT_CELL(self.ticks));
	table_field(line, "total", COUNT_CELL(total.ticks));
	table_field(line, "self_percent", PERCENT_CELL(self.weight, whole.weight));
	table_field(line, "total_percent", PERCENT_CELL(total.weight, whole.weight));
}

void put_weight_fields(struct table_line *line, struct cost self, struct cost total)
{
	table_field(line, "self_weight", COUNT_CELL(self.weight));
	table_field(line, "total_weight", COUNT_CELL(total.weight));
}

void put_self_costs(struct table_line *line, const struct events *events, const struct cost *costs,
		    const struct cost *wholes)
{
	for (size_t i = 0; i < events->count; i++)
		put_cost(line, events->count > 1 ? events->each[i].name : "self", 0,
			 costs && costs[i].ticks ? &costs[i] : NULL, wholes[i]);
	table_put(line, &(struct table_column){ .width = 2 }, NO_CELL);
}

void put_self_fields(struct table_line *line, const struct events *events, const struct cost *costs,
		     const struct cost *wholes)
{
	table_field(line, "self_percent", PERCENT_CELL(costs->weight, wholes->weight));
	if (events_are_weighted(events))
		table_field(line, "self_weight", COUNT_CELL(costs->weight));
	for (size_t i = 0; events->count > 1 && i < events->count; i++) {
		line->event = events->each[i].name;
		table_field(line, "self", COUNT_CELL(costs[i].ticks));
		table_field(line, "self_percent", PERCENT_CELL(costs[i].weight, wholes[i].weight));
		table_field(line, "self_weight", COUNT_CELL(costs[i].weight));
	}
	line->event = NULL;
}
