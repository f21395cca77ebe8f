/* Fetches stacks by id, with their frames, into a profile. */
#pragma once

#include "fleet/backends/clickhouse/selection.h"
#include "fleet/backends/clickhouse/stack_rows.h"

/*
 * Returns a struct stored_stack for each of @ids, whose value becomes its index, from 1. Fails with
 * STORE_CHANGED if the scope's days lack one.
 */
GArray *stacks_look_up(struct clickhouse *server, const struct scope *scope, struct id_map *ids,
		       struct profile *profile, GError **error);
