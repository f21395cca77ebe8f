/* A flame graph as a plain image. It has no script, style sheet or link, so sanitisers leave it whole. */
#pragma once

#include "read/query/events.h"
#include "read/query/symbol_index.h"

/* In percent: a little over a pixel. */
#define FLAME_DEFAULT_CUTOFF 0.1

struct flame_style {
	const char *title;   /* or NULL */
	const char *warning; /* or NULL: it goes before the hints */
	struct naming naming;
	double cutoff; /* frames with a smaller percentage are drawn together, as one grey box */
};

/* Of the first of @events. */
void flame_svg(GString *out, const struct events *events, const struct flame_style *style);
