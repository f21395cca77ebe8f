/* A tally in pprof's format. */
#pragma once

#include "profile/tally.h"
#include "read/query/symbol_index.h"

struct pprof_options {
	struct naming naming;
	/* The time that the tally covers. Either is 0 if it is unknown. */
	uint64_t start_ns;
	uint64_t duration_ns;
};

/* Appends a gzipped profile. @tally holds one event. */
void pprof_append(GString *out, const struct profile *profile, const struct tally *tally,
		  struct pprof_options options);

/* Some of a tally's entries. */
struct pprof_part {
	size_t first;
	size_t count;
	size_t most_text_bytes; /* longer names are cut */
};

/*
 * The same for a profile server, which makes a series of each set of labels, and a type's name of the
 * event's. So there are no labels, and that name is an identifier. Returns the size before compression.
 */
size_t pprof_append_part(GString *out, const struct profile *profile, const struct tally *tally,
			 struct pprof_options options, struct pprof_part part);
