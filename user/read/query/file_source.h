/*
 * Answers a query from files. It adds up their samples in no more detail than the query asks for, so that a
 * week of an agent's windows fits in memory.
 */
#pragma once

#include "read/query/file_set.h"

/* @inputs must outlive the source. */
struct query_source file_source(const struct file_inputs *inputs);
