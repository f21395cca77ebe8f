/* The text reports: a heading, tick tables and Stats. */
#pragma once

#include "read/render/tick_table.h"

/* The time, the CPUs and each event's count, what was chosen or left out, and then a blank line. */
void screen_heading(GString *out, const struct events *events);

void screen_first(GString *out, const struct events *events, const struct table_style *style);

/* The heading and one table. */
void screen_by(GString *out, const struct events *events, enum ranking_key key,
	       const struct table_style *style);
