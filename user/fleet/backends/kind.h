/* The backends that there are. */
#pragma once

enum backend_kind {
	BACKEND_CLICKHOUSE,
	BACKEND_PYROSCOPE,
	BACKEND_KINDS
};

/* "clickhouse" and "pyroscope". */
extern const char *const backend_names[BACKEND_KINDS];
