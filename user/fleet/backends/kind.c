#include "fleet/backends/kind.h"

const char *const backend_names[BACKEND_KINDS] = { "clickhouse", "pyroscope" };
