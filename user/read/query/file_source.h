/*
 * Answers a query from files. It adds up their samples in no more detail than the query asks for, so that a
 * week of an agent's windows fits in memory.
 */
#pragma once

#include "read/query/file_set.h"

/* @inputs must outlive the source. */
struct query_source file_source(const struct file_inputs *inputs);

/* Fails if the query asks about something that the runs of @survey did not record. */
bool filters_can_apply(const struct query *query, const struct profile *survey, GError **error);

/* Fails if matching the query's patterns against @file would cost far more than its size warrants. */
bool filter_is_affordable(const struct query *query, const struct loaded_file *file, GError **error);
