#pragma once

#include "read/render/heading.h"
#include "read/render/views.h"

/* The heading and one table. */
static inline void screen_by(GString *out, const struct events *events, enum ranking_key key,
			     const struct table_style *style)
{
	g_autoptr(Ranking) ranking = ranking_create(events, key, style->naming);

	heading_append(out, events);
	ranking_write(out, ranking, style);
}
