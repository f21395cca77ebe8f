/* --clickhouse, --pyroscope and the options that go with each. None of their values is a secret. */
#pragma once

#include <argp.h>

#include "fleet/backends/backend.h"

/* Starts as zeros, and borrows its strings from the arguments. */
struct backend_options {
	struct backend_settings each[BACKEND_KINDS];
};

/* Child parsers, whose input is a struct backend_options: for all backends, and for ClickHouse alone. */
extern const struct argp backend_options_argp;
extern const struct argp clickhouse_options_argp;

static inline bool backend_is_chosen(const struct backend_options *options, enum backend_kind kind)
{
	return options->each[kind].http.url;
}

/* Adds the arguments that give another sysprof the same settings for @kind. */
void backend_options_repeat(const struct backend_options *options, enum backend_kind kind,
			    GStrvBuilder *arguments);
