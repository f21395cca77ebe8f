/* The annotations on a profile's page: which functions get one, and what script/data.js calls a Listing. */
#pragma once

#include <jansson.h>

#include "read/export/exporter.h"

/*
 * Returns the list of the hottest functions' listings. @labels gives the page's label for each of the first
 * @count functions, or 0 for one without self ticks. Loading their code may add rows to the profile.
 */
json_t *listings_data(const struct export_request *request, const uint32_t *labels, size_t count);
