#include "read/export/firefox/columns.h"

#include <inttypes.h>

void columns_init(struct columns *columns, const struct column_spec *specs)
{
	*columns = (struct columns){ .specs = specs };
	for (size_t i = 0; specs[i].key; i++) {
		g_assert(i < MAX_JSON_COLUMNS);
		columns->texts[i] = g_string_new(NULL);
	}
}

void columns_deinit(struct columns *columns)
{
	for (size_t i = 0; columns->specs[i].key; i++)
		g_string_free(columns->texts[i], TRUE);
}

uint32_t columns_add_row(struct columns *columns)
{
	columns->next = 0;
	return columns->rows++;
}

GString *columns_cell(struct columns *columns)
{
	while (columns->specs[columns->next].constant)
		columns->next++;

	GString *text = columns->texts[columns->next++];

	return text->len ? g_string_append_c(text, ',') : text;
}

void columns_put(struct columns *columns, int64_t number)
{
	g_string_append_printf(columns_cell(columns), "%" PRId64, number);
}

void columns_put_optional(struct columns *columns, int64_t number)
{
	if (number < 0)
		g_string_append(columns_cell(columns), "null");
	else
		columns_put(columns, number);
}

void columns_put_fixed(struct columns *columns, uint64_t count, int decimals)
{
	uint64_t unit = 1;

	for (; decimals && count % 10 == 0; decimals--)
		count /= 10;
	for (int i = 0; i < decimals; i++)
		unit *= 10;
	g_string_append_printf(columns_cell(columns), "%" PRIu64 "%s%.*" PRIu64, count / unit,
			       decimals ? "." : "", decimals, count % unit);
}

void columns_append(GString *out, const char *key, const struct columns *columns, const char *members)
{
	g_string_append_printf(out, "\"%s\":{%s", key, members);
	for (size_t i = 0; columns->specs[i].key; i++) {
		const char *constant = columns->specs[i].constant;

		g_string_append_printf(out, "\"%s\":[", columns->specs[i].key);
		g_string_append_len(out, columns->texts[i]->str, columns->texts[i]->len);
		for (uint32_t row = 0; constant && row < columns->rows; row++)
			g_string_append(row ? g_string_append_c(out, ',') : out, constant);
		g_string_append(out, "],");
	}
	g_string_append_printf(out, "\"length\":%u}", columns->rows);
}
