/*
 * Answers a query from the store. The database adds up the samples. Filters on threads and stacks are judged
 * here, by the code that judges them for files, and the database gets the verdicts as sets of ids.
 */
#pragma once

#include "fleet/backends/backend.h"
#include "read/query/query.h"

/* @settings must outlive the source. */
struct query_source store_source(const struct backend_settings *settings);
