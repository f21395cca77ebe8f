/* What the writer and the reader agree on above the level of chunks. docs/format.md is the specification. */
#pragma once

#include "profile/profile.h"

#define MAX_RECORD_ROWS 65536
#define MAX_TABLE_ROWS (1U << 26)
#define MAX_STACK_DEPTH 8192
#define MAX_LINE_DEPTH 1024
#define MAX_TICKS (UINT64_C(1) << 48)

/* A table's rows refer only to tables of lower kinds, or to earlier rows of its own. */
enum record_kind {
	RECORD_STRINGS = 1,
	RECORD_RUNS = 2,
	RECORD_EVENTS = 3,
	RECORD_PROCESSES = 4,
	RECORD_CGROUPS = 5,
	RECORD_THREADS = 6,
	RECORD_LIBRARIES = 7,
	RECORD_FUNCTIONS = 8,
	RECORD_LINES = 9,
	RECORD_LOCATIONS = 10,
	RECORD_STACKS = 11,
	RECORD_NOTES = 12,
	RECORD_AMENDMENTS = 13,
	RECORD_PROGRESS = 14,
	RECORD_SAMPLES = 15,
	RECORD_END = 16,
	RECORD_CODE = 17,
	RECORD_WAKERS = 18,
	RECORD_KIND_COUNT
};

/* Whether the rows of a record of @kind have ids, by which others may refer to them. */
static inline bool record_is_table(uint64_t kind)
{
	return (kind >= RECORD_STRINGS && kind <= RECORD_NOTES) || kind == RECORD_WAKERS;
}

struct amendment {
	profile_id location;
	struct profile_location value;
};

struct run_progress {
	profile_id run;
	uint64_t duration_ns;
	uint64_t counters[COUNTER_COUNT];
};

#define CODED_HAS_USER_STACK 1
#define CODED_UNWOUND_IN_KERNEL 2
#define CODED_LACKS_RUNTIME_FRAMES 4

/* A sample as the difference from what the ones before it predict. */
struct coded_sample {
	uint32_t event;
	uint32_t cpu;
	uint64_t time;
	uint64_t thread;
	uint32_t stack;
	uint32_t flags;
	uint8_t stop;
	uint64_t extra_ticks;
	uint64_t weight;
	uint8_t state;
	uint32_t waker;
};

#define MAX_COLUMNS 16

/* One field of a row's struct. */
struct column {
	uint8_t offset;
	uint8_t size;
	uint8_t table; /* the enum record_kind whose ids it holds, or 0 for a number */
};

struct schema {
	const char *name;
	struct column columns[MAX_COLUMNS]; /* in file order, up to one of size 0 */
	/* For the tables of a profile. Strings and code have only @end. */
	profile_id (*add)(struct profile *profile, const void *row);
	const void *(*row)(const struct profile *profile, profile_id id);
	profile_id (*end)(const struct profile *profile);
};

extern const struct schema record_schemas[RECORD_KIND_COUNT];

#define SAMPLE_LANES 1024

/* What the samples so far in one record predict. It starts as zeros. */
struct sample_coder {
	struct sample_lane {
		uint64_t time_us;
		uint64_t thread;
	} lanes[SAMPLE_LANES];
};

void sample_encode(struct sample_coder *coder, const struct profile_event *event,
		   const struct profile_sample *sample, struct coded_sample *coded);

/* Leaves the ids in @sample as the file has them. False if the thread's is no id at all. */
bool sample_decode(struct sample_coder *coder, const struct profile_event *event,
		   const struct coded_sample *coded, struct profile_sample *sample);
