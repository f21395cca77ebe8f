#pragma once

#include <jansson.h>

#include "read/analysis/annotate/annotation.h"

/* An annotation as script/data.js describes a Listing, with long stretches that have no ticks folded. */
json_t *listing_data(const struct annotation *annotation, uint32_t label);
