/* Reading from the fleet's store, in place of files. */
#pragma once

#include "read/query/query.h"

#define STORE_HEADER "The fleet's store, in place of files:"

/* A child parser for --clickhouse and its options, whose input is a struct reading. */
extern const struct argp reading_store_argp;

static inline bool reads_store(const struct reading *reading)
{
	return backend_is_chosen(&reading->store.backends, BACKEND_CLICKHOUSE);
}

/* Ends in a usage error unless each of the reading's paths names a part of the store. */
void reading_store_check_parts(const struct argp_state *state, const struct reading *reading);

/* What reading_load() does for a store. */
bool reading_store_load(struct reading *reading, GError **error);
