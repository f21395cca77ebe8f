/*
 * What a profile's page needs for a wall event: what each tick's thread was doing, and which threads are
 * idle.
 *
 * An activity is a state and, for a blocked thread, the kind of its wait. All the ticks of other events have
 * one activity, which is running.
 */
#pragma once

#include <jansson.h>

#include "read/analysis/stack_tree.h"
#include "read/query/timeline.h"

typedef struct activities Activities;

/* @tree must have a profile and this @naming, and outlive the result. */
struct activities *activities_create(const struct stack_tree *tree, struct naming naming);
void activities_destroy(struct activities *activities);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Activities, activities_destroy)

/* Activities are numbered from 0, as they are met. */
uint32_t activities_number(struct activities *activities, const struct timeline_cell *cell);

/*
 * Every wait ends in the scheduler, which says nothing of its cause. This returns the node of the innermost
 * of the program's own functions in @cell's stack, which ends at @node; or 0 if it has none.
 */
uint32_t activities_place(struct activities *activities, const struct timeline_cell *cell, uint32_t node);

/* The list that script/data.js calls activities. */
json_t *activities_data(const struct activities *activities);

/* By thread, and to be freed: whether it only ever waited for work in @event, which is a wall event. */
bool *activities_find_idle_threads(struct activities *activities, const struct event_tally *event);
