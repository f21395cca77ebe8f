/* pprof's format, for the backends that upload it. `export` reaches it through its exporter. */
#pragma once

#include "profile/tally.h"
#include "read/query/symbol_index.h"

struct pprof_options {
	struct naming naming;
	/* The time that the tally covers. Either is 0 if it is unknown. */
	uint64_t start_ns;
	uint64_t duration_ns;
};

/* Some of a tally's entries. */
struct pprof_part {
	size_t first;
	size_t count;
	size_t most_text_bytes; /* longer names are cut */
};

/*
 * Appends a gzipped profile for a server, and returns its size before compression. @tally holds one event. A
 * server makes a series of each set of labels, so the samples have none. It also takes the event's name for
 * that of a type, so the name is made an identifier.
 */
size_t pprof_append_part(GString *out, const struct profile *profile, const struct tally *tally,
			 struct pprof_options options, struct pprof_part part);
