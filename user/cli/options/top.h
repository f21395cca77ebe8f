/* The options of `sysprof top`. */
#pragma once

#include "cli/options/record.h"
#include "read/analysis/ranking.h"

struct top_options {
	struct record_options record;
	uint64_t interval_ns;
	uint64_t refreshes; /* or 0 */
	enum ranking_key key;
	size_t rows; /* of a printed table, or 0 for all */
};

/* Exits after --help or a usage error. record_options_deinit() frees what it holds. */
void top_options_parse(struct top_options *options, int argc, char **argv);
