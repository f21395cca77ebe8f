/* The first screen of a wall-clock profile. It goes by thread, since all its waits end in one kernel
 * function. */
#pragma once

#include "read/query/events.h"
#include "read/render/table.h"

/*
 * The chief wait, the table of threads and Stats, for the first of @events. They are only text, have no
 * heading, and fit the style's width and height where those are given.
 */
void wall_screen_write(GString *out, const struct events *events, const struct table_style *style);
