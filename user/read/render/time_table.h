/* The table by time: a row with a bar for each interval that was recorded, and then the spikes. */
#pragma once

#include "read/query/query.h"
#include "read/render/table.h"

/* The times to look at next, as --since and --until take them. They are empty if there are none. */
struct range_advice {
	struct time_text since;
	struct time_text until;
};

/*
 * @result is of a query that wants intervals. With a limit on rows, the busiest are shown. Returns the time
 * of the highest spike, or else that of the busiest interval.
 */
struct range_advice time_table_write(GString *out, const struct query_result *result,
				     const struct table_style *style);
