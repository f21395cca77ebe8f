/*
 * The tables that all the threads of a Firefox profile share: stacks, frames, functions and strings. A
 * function is one of our symbols, so the profiler sums as `report` does. A frame is a function, a line and a
 * category, and a stack's category, which is its colour in the timeline, is that of its innermost frame.
 */
#pragma once

#include <jansson.h>

#include "read/query/symbol_index.h"

typedef struct shared_tables SharedTables;

struct shared_tables *shared_tables_create(const struct profile *profile, struct naming naming);
void shared_tables_destroy(struct shared_tables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedTables, shared_tables_destroy)

/* These return indexes into the tables. @text is not yet escaped. */
uint32_t shared_tables_stack(struct shared_tables *tables, const struct profile_sample *sample);
uint32_t shared_tables_string(struct shared_tables *tables, const char *text);

/* Appends the profile's member "shared". */
void shared_tables_append(GString *out, const struct shared_tables *tables);

/* The list for meta.categories, and the index in it of a state other than STATE_RUNNING. */
json_t *firefox_categories(void);
unsigned int firefox_category_of_state(unsigned int state);
