/* export --format html: gathers what the page shows. */
#pragma once

#include "cli/options/debug.h"
#include "read/analysis/annotate/sources.h"
#include "read/export/html/profile_page.h"
#include "read/query/reading.h"

/* @reading was loaded with its timeline. Without @sources, the page has lines but not their text. */
void export_page(GString *out, const struct reading *reading, const struct page_style *style,
		 const struct debug_options *debug, struct sources *sources);
