/* What every reader shares: its files, its filters, and the profile that they load. */
#pragma once

#include <argp.h>

#include "base/audience.h"
#include "cli/backend_options.h"
#include "fleet/store/query.h"
#include "profile/reader.h"
#include "views/events.h"
#include "views/filter.h"
#include "views/timeline.h"

/* It starts as zeros. */
typedef struct reading {
	GPtrArray *paths;
	struct filter_options filters;
	const char *event;  /* or NULL for all */
	const char *output; /* or NULL: a file that will be replaced, and so must be no input */
	/* Who can read all the files. A command that writes a file sets its output. */
	struct audience audience;
	struct naming naming;
	bool quiet;
	/* Lifts the limits that the files' size sets. */
	bool unlimited;
	/* The command shows every event. For one that does not, loading says which is counted. */
	bool shows_all_events;
	bool wants_timeline;
	/* For a command that can read a store. See reading_store.h. */
	struct {
		struct backend_options backends;
		enum store_detail detail;
		unsigned int pools;
		bool has_parts;              /* its paths are times or labels */
		struct events *stack_events; /* with STORE_TASKS, what holds the reading's tally */
	} store;

	/* Set by reading_open(). */
	struct profile *profile;
	GPtrArray *recordings;
	struct run_register *runs;    /* its holders are those */
	struct recording_facts facts; /* of all the files together */

	/* Set by reading_load(). */
	struct events *events;
	struct timeline *timeline; /* if it was wanted */
	struct tally *tally;       /* the first event's */
	struct run_cover *covers;  /* by run */
	uint64_t file_ticks;       /* of every event, before any filter */
} Reading;

#define UNLIMITED_HELP "Lift the limits on the work and memory that a file of its size may cost"

/* A reader's argp children. Its parser sets child_inputs[0] to a struct reading. */
extern const struct argp_child reading_children[];
/* The one parser among those, for a command that has other children too. */
extern const struct argp reading_argp;

/* @paths, with each folder replaced by its recordings. */
GPtrArray *reading_list_files(const GPtrArray *paths, GError **error);

/* Reads the files' tables, and warns of any that are cut off or repeat a run. */
bool reading_open(struct reading *reading, GError **error);

/* Then visits all their samples, with no filter. It may be called again, also after reading_load(). */
bool reading_visit(const struct reading *reading, sample_visitor *visit, void *context, GError **error);

/* Opens the files, and sums the samples that pass the filters. */
bool reading_load(struct reading *reading, GError **error);

/* Loads only the path at @index of @options, which was parsed, into @reading, which is zeros. */
bool reading_load_one(struct reading *reading, const struct reading *options, unsigned int index,
		      GError **error);

void reading_clear(struct reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* For a picture, which is seen without the warnings on standard error. NULL if all is well. */
const char *reading_warning(const struct reading *reading);
