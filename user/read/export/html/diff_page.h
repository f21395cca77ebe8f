/* The HTML page of a comparison: a differential flame graph, and the table of `diff`. */
#pragma once

#include "read/render/views.h"

struct page_style {
	const char *title;   /* NULL for one that says what is compared */
	const char *inputs;  /* which that title names */
	const char *warning; /* NULL, or a line that goes before the hints */
};

/* The table has the rows that @rows lets through. */
void diff_page(GString *out, const struct diff *diff, const struct table_style *rows,
	       const struct page_style *style);
