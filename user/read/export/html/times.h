/* The time axis of the page of one profile. script/data.js describes its data. */
#pragma once

#include <jansson.h>

#include "read/query/timeline.h"

/* It is null if the samples have no times. */
json_t *times_data(const struct timeline *timeline, const struct events *events);
