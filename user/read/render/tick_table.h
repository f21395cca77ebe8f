/* A ranking as text, JSON or CSV. */
#pragma once

#include <jansson.h>

#include "read/analysis/ranking.h"
#include "read/render/table.h"

/* How many rows, from the first, the style lets through. */
size_t tick_table_shown(const struct ranking *ranking, const struct table_style *style);

void tick_table_text(GString *out, const struct ranking *ranking, const struct table_style *style);
void tick_table_json(GString *out, const struct ranking *ranking, const struct table_style *style);
void tick_table_csv(GString *out, const struct ranking *ranking, const struct table_style *style);

/* Of a column of counts up to @ticks. */
int tick_table_count_width(uint64_t ticks);

/* The share of @row's self ticks, by weight. */
double tick_table_percent(const struct ranking *ranking, const struct ranking_row *row);

/* What the text table calls @row, to be freed. Not yet escaped. */
char *tick_table_label(const struct ranking *ranking, const struct ranking_row *row);

/* Appends the keys of the object @fields, or its values. */
void append_csv_line(GString *out, json_t *fields, bool is_header);

/* Appends a line, in bold if the style has colour. */
void append_title(GString *out, const char *title, const struct table_style *style);
