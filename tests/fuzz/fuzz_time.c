/* The text of --since and --until. Before them come the zone, the kind of input, its times and the present.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "fuzz/support/fuzz.h"
#include "read/query/time_range.h"

/* 2025-10-26T00:00:00Z, an hour before Europe's clocks were put back. */
#define AUTUMN_S 1761436800

static const char *const zones[] = { "CET-1CEST,M3.5.0,M10.5.0/3", "UTC0", "<-04>4<-03>,M9.1.6/24,M4.1.6/24",
				     "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0" };

static bool parse(const char *text, struct moment *moment)
{
	g_autoptr(GError) error = NULL;
	bool parsed = !*text || moment_parse(text, moment, &error);

	g_assert(parsed == !error);
	/* A fuzzer must open no file that its input names, so not that of a zone either. */
	return parsed && !strchr(moment->zone, '/');
}

static void assert_read_back(uint64_t ns, const struct time_context *context)
{
	struct moment printed, unset = { 0 };
	struct time_range range;

	g_assert_true(moment_parse(time_text(ns).text, &printed, NULL));
	g_assert_true(time_range_resolve(&printed, &unset, context, &range, NULL));
	if (ns < UINT64_MAX - NS_PER_SECOND)
		g_assert_cmpuint(range.span.since, ==, ns - ns % NS_PER_MS);
}

bool fuzz_one(struct cursor input)
{
	const char *zone = zones[cursor_uint(&input, 1) % G_N_ELEMENTS(zones)];
	struct time_context context = { .source = cursor_uint(&input, 1) % (TIMES_OF_AGENT + 1) };
	uint64_t start = cursor_uint(&input, 8), length = cursor_uint(&input, 8);
	struct moment since = { 0 }, until = { 0 };
	g_autoptr(GError) error = NULL;
	struct time_range range;

	context.now = cursor_uint(&input, 4) * NS_PER_SECOND;
	time_context_add(&context, (struct span){ start, start + length });
	setenv("TZ", zone, true);
	if (!parse(cursor_string(&input), &since) || !parse(cursor_string(&input), &until))
		return false;
	if (!time_range_resolve(&since, &until, &context, &range, &error)) {
		g_assert_nonnull(error);
		return false;
	}
	g_assert_cmpuint(range.span.since, <=, range.span.until);
	assert_read_back(range.shown.since, &context);
	assert_read_back(range.shown.until, &context);
	return true;
}

void fuzz_seeds(GPtrArray *seeds)
{
	static const char *const ranges[][2] = {
		{ "1h 30min ago", "now" },
		{ "+1.5", "-5m" },
		{ "yesterday 3:00 pm", "02:30:15.5 CET" },
		{ "Sat Mar  1 03:00:00 UTC 2025", "2025-10-26T04:00+01:00" },
		{ "@1740798000.5", "26 Oct, 05:00" },
		{ "w/20250301T030000.000Z_60.000s_web1.sysprof", "20250302T030000Z" },
		{ "5m", "" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
		GByteArray *seed = seed_new(seeds);

		seed_uint(seed, 0, 1);
		seed_uint(seed, TIMES_OF_AGENT, 1);
		seed_uint(seed, AUTUMN_S * NS_PER_SECOND, 8);
		seed_uint(seed, 7200 * NS_PER_SECOND, 8);
		seed_uint(seed, AUTUMN_S + 9000, 4);
		seed_string(seed, ranges[i][0]);
		seed_string(seed, ranges[i][1]);
	}
}
