/*
 * The views that reading commands print, one file each. They append to @out, in the style's format, and print
 * nothing themselves. Listings of code are in listing.h.
 */
#pragma once

#include "read/analysis/annotate/histogram.h"
#include "read/analysis/call_tree.h"
#include "read/analysis/diff/gate.h"
#include "read/analysis/ranking.h"
#include "read/query/query.h"
#include "read/render/table.h"

/* A first screen, with its hints and all else that is printed with it, fits a terminal of this size. */
#define SCREEN_HEIGHT 48
#define SCREEN_WIDTH 120

/*
 * The heading, the functions of any language, the hottest path, the tables by symbol, library and process,
 * and Stats. It is only text. It fits the style's width and height, where those are given.
 */
void first_screen_write(GString *out, const struct events *events, const struct table_style *style);

/* These return how many rows they showed. Their text has no heading: see heading.h. */
size_t ranking_write(GString *out, const struct ranking *ranking, const struct table_style *style);
size_t histogram_write(GString *out, const struct histogram *histogram, const struct table_style *style);

void call_tree_write(GString *out, const struct call_tree *tree, const struct table_style *style);

/* What recordings hold and what they lost. It is no table, and has no CSV. */
void info_text(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input);
void info_json(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input);

/* Returns how many rows it showed. @gate is NULL if there is no gate. */
size_t diff_write(GString *out, const struct diff *diff, const struct gate *gate,
		  const struct table_style *style);

/* The parts of a diff's text that its page has too. The caller frees them. */
char *diff_heading(const struct diff *diff); /* a line on each side, escaped */
char *diff_title(const struct diff *diff);   /* such as "Change in CPU time a second", not yet escaped */
