/*
 * What a profile's page needs for a wall event: what each tick's thread was doing, and which threads are
 * idle.
 *
 * An activity is a state and, for a blocked thread, the kind of its wait. All the ticks of other events have
 * one activity, which is running.
 */
#pragma once

#include <jansson.h>

#include "read/query/timeline.h"

typedef struct activities Activities;

/* @profile must outlive the result. */
struct activities *activities_create(const struct profile *profile);
void activities_destroy(struct activities *activities);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Activities, activities_destroy)

/* Activities are numbered from 0, as they are met. */
uint32_t activities_number(struct activities *activities, const struct timeline_cell *cell);

/* The list that script/data.js calls activities. */
json_t *activities_data(const struct activities *activities);

/* By thread, and to be freed: whether it only ever waited for work in @event, which is a wall event. */
bool *activities_find_idle_threads(struct activities *activities, const struct event_tally *event);
