/* Delivers recordings as pprof, over Pyroscope's push API. */
#pragma once

#include "fleet/backends/backend.h"

backend_creator pyroscope_create;
