/*
 * The one model of a table, and its writers for text, CSV and JSON.
 *
 * A table stores no cells. It lists its rows, and has a "describer": a function that goes through the columns
 * and calls table_put() with each column and the row's cell in it. A writer calls the describer once for each
 * line that it makes, so a table of a million rows needs little more memory than its output. Describers pass
 * names as they were recorded: only the writers escape, shorten, pad and quote.
 */
#pragma once

#include "base/text.h"
#include "read/query/symbol_index.h"

#define DEFAULT_TOP 20
#define MAX_GROWING_COLUMNS 8

#define COLOUR_BOLD "\033[1m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_CYAN "\033[36m"
#define COLOUR_PLAIN "\033[0m"

enum table_format {
	TABLE_TEXT,
	TABLE_JSON,
	TABLE_CSV,
};

/* What the user chose. */
struct table_style {
	enum table_format format;
	struct naming naming;
	size_t top;        /* 0 for all rows */
	double cutoff;     /* rows with a smaller percentage are left out */
	size_t name_width; /* 0, or a tighter limit than MAX_NAME_WIDTH */
	/* If not 0, a ranking's table fits this many columns, and the first screen this many lines. */
	size_t width;
	size_t height;
	bool sorts_by_total;
	bool colour;
};

/* Whether a row that has @percentage of the whole is shown after @shown others. */
static inline bool table_shows(const struct table_style *style, size_t shown, double percentage)
{
	return (!style->top || shown < style->top) && percentage >= style->cutoff;
}

/* CSV and JSON use only the key, and text uses the rest. Widths are in terminal columns. */
struct table_column {
	const char *key;
	const char *title;
	enum {
		ALIGN_RIGHT,
		ALIGN_LEFT
	} alignment;
	size_t gap;         /* the spaces before it */
	size_t width;       /* the least */
	size_t grows_to;    /* if not 0, the column grows to fit its cells, up to this width */
	bool ignores_wider; /* a cell that is wider than @grows_to does not make it grow at all */
	bool has_functions; /* a cell that is wider than @longest is shortened as a function's name */
	size_t spare;       /* spaces after it, which a cell that is too wide may use up */
	size_t longest;     /* if not 0, a wider cell is shortened: by default it loses its middle */
};

struct table_cell {
	enum {
		CELL_NONE, /* blank in text and CSV, and null in JSON */
		CELL_TEXT,
		CELL_COUNT,
		CELL_PERCENT, /* with one decimal in text, and otherwise two */
		CELL_REAL,    /* with four decimals; only for CSV and JSON */
		CELL_FLAG,    /* only for CSV and JSON */
	} type;
	union {
		const char *text;
		uint64_t count;
		double real;
		bool flag;
	};
};

#define NO_CELL ((struct table_cell){ .type = CELL_NONE })
#define TEXT_CELL(value) ((struct table_cell){ .type = CELL_TEXT, .text = (value) })
#define COUNT_CELL(value) ((struct table_cell){ .type = CELL_COUNT, .count = (value) })
#define PERCENT_CELL(part, whole) ((struct table_cell){ .type = CELL_PERCENT, .real = percent(part, whole) })
#define REAL_CELL(value) ((struct table_cell){ .type = CELL_REAL, .real = (value) })
#define FLAG_CELL(value) ((struct table_cell){ .type = CELL_FLAG, .flag = (value) })

/* The line that a writer is making. Only @style and @event are for describers. */
struct table_line {
	const struct table_style *style; /* the table's, in a line of text */
	/* While it is set, JSON nests cells under "events" and this name, and CSV says EVENT.KEY. */
	const char *event;
	void (*put)(struct table_line *line, const struct table_column *column, struct table_cell cell);
	GString *out;
	json_t *object;
	size_t *widths; /* of the growing columns that are still to come */
	size_t padding; /* spaces that are written only if something follows them */
	size_t cells;
};

static inline void table_put(struct table_line *line, const struct table_column *column,
			     struct table_cell cell)
{
	line->put(line, column, cell);
}

/* Puts a cell in a column that has only a key. */
static inline void table_field(struct table_line *line, const char *key, struct table_cell cell)
{
	table_put(line, &(struct table_column){ .key = key }, cell);
}

/* Puts a cell of text. */
void table_printf(struct table_line *line, const struct table_column *column, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* Writes @raw, such as a terminal's colour code, after the padding so far. It is for lines of text. */
void table_put_raw(struct table_line *line, const char *raw);

/* Every row must have the same columns, except that a line of text may end early. */
typedef void table_describer(struct table_line *line, const void *source, const void *row);

struct table_model {
	const struct table_style *style;
	const void *source;    /* for the describers */
	const GPtrArray *rows; /* those that are shown */
	const void *any_row;   /* is described to get the titles and keys, since there may be no rows */
	table_describer *text; /* for people */
	table_describer *data; /* for CSV and JSON. It may be the same function */
	bool has_no_titles;
	bool trims_spaces;                  /* even those that end the last cell of a line */
	size_t widths[MAX_GROWING_COLUMNS]; /* set by table_text() */
};

void table_text(GString *out, struct table_model *table);
void table_csv(GString *out, const struct table_model *table);
/* Writes an object with the fields of @head, which is consumed, and a list of "rows". */
void table_json(GString *out, const struct table_model *table, json_t *head);

/* These append one line. Growing columns have the widths that table_text() gave them, if it was called. */
void table_text_titles(GString *out, struct table_model *table);
void table_text_row(GString *out, struct table_model *table, const void *row);

/* One row as an object, which the caller owns. */
json_t *table_json_row(const struct table_model *table, const void *row);

/* For a view that is no table, but has some of a table's cells. These have no growing columns. */
struct table_line table_text_line(GString *out);
struct table_line table_title_line(GString *out);
struct table_line table_json_line(json_t *object);

/* Appends text that is escaped as a whole, so @format can hold no newline. */
void append_escaped(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends a line that is escaped, and in bold if the style has colour. */
void table_caption(GString *out, const struct table_style *style, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* Appends an indented line of a list of facts: @label, padded to @width, and a value. */
void table_fact(GString *out, size_t width, const char *label, const char *format, ...) G_GNUC_PRINTF(4, 5);
