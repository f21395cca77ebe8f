/* A recording as Pyroscope's series: one for each run, event and service. */
#pragma once

#include <jansson.h>

#include "profile/format/reader.h"
#include "profile/tally.h"

struct series {
	profile_id run;
	json_t *labels;      /* as the push API spells them: names and values, __name__ first */
	struct tally *tally; /* never empty. Its threads are all one */
};

/* Of struct series, in an order that depends only on @recording. */
GPtrArray *series_of_recording(const struct profile *profile, const struct recording *recording,
			       GError **error);
