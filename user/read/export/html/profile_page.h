/* The HTML page of one profile. */
#pragma once

#include "read/analysis/annotate/annotation.h"
#include "read/analysis/timeline.h"
#include "read/export/html/document.h"

typedef struct profile_page ProfilePage;

/* @timeline holds the same samples as @events. It copies all that it needs, so the profile may then change.
 */
struct profile_page *profile_page_create(const struct events *events, const struct timeline *timeline,
					 const struct page_style *style);
void profile_page_destroy(struct profile_page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfilePage, profile_page_destroy)

/* @annotation is of the same events. */
void profile_page_annotate(struct profile_page *page, const struct annotation *annotation);

/* Call it once. */
void profile_page_finish(GString *out, struct profile_page *page);
