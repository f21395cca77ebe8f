/* ClickHouse as a backend. */
#pragma once

#include "fleet/backends/backend.h"

backend_creator store_backend_create;
