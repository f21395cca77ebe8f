/* --since and --until. The local zone is Central Europe's, by a rule that needs no zone files. */
#include <stdlib.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "read/query/time_range.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static uint64_t utc(const char *iso)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_utc();
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso, zone);

	return g_date_time_to_unix(time) * NS_PER_SECOND + g_date_time_get_microsecond(time) * UINT64_C(1000);
}

static struct time_context context_of(int source, const char *start, const char *end, const char *now)
{
	struct time_context context = { .source = source, .now = utc(now) };

	time_context_add(&context, (struct span){ utc(start), utc(end) });
	return context;
}

static bool resolve(const struct time_context *context, const char *since, const char *until,
		    struct span *span, GError **error)
{
	struct moment first = { 0 }, last = { 0 };
	struct time_range range = { 0 };
	bool resolved = (!since || moment_parse(since, &first, error)) &&
			(!until || moment_parse(until, &last, error)) &&
			time_range_resolve(&first, &last, context, &range, error);

	*span = range.span;
	return resolved;
}

/* The edge that is checked is @until if that is given, and otherwise @since. */
static void assert_means(const struct time_context *context, const char *since, const char *until,
			 const char *expected)
{
	g_autoptr(GError) error = NULL;
	struct span span;

	if (!resolve(context, since, until, &span, &error))
		fail_msg("%s", error->message);
	if ((until ? span.until : span.since) != utc(expected))
		fail_msg("'%s' is %s, not %s UTC", until ?: since,
			 time_text(until ? span.until : span.since).text, expected);
}

static void assert_refused(const struct time_context *context, const char *since, const char *cause)
{
	g_autoptr(GError) error = NULL;
	struct span span;

	if (resolve(context, since, NULL, &span, &error))
		fail_msg("'%s' was taken for %s", since, time_text(span.since).text);
	assert_contains(error->message, cause);
}

static struct time_context march_folder(void)
{
	return context_of(TIMES_OF_AGENT, "2025-02-28T12:00:00", "2025-03-01T12:00:00",
			  "2025-03-02T01:00:00");
}

static void one_instant_has_many_spellings(G_GNUC_UNUSED void **state)
{
	static const char *const spellings[] = {
		"04:00",
		"4:00:00",
		" 04:00\r\n",
		"4am",
		"4:00\u202fAM",
		"03:00 UTC",
		"03:00Z",
		"05:00 +0200",
		"yesterday 04:00",
		"Yesterday at 4:00",
		"04:00 yesterday",
		"yesterday 03:00 utc",
		"2025-03-01 04:00",
		"2025-03-01T04:00:00",
		"2025/3/1 4:00",
		"2025-03-01  04:00:00,000",
		"2025-03-01_04:00",
		"2025-03-01 03:00:00 UTC",
		"2025-03-01 03:00 (UTC)",
		"2025-03-01t03:00:00z",
		"2025-03-01 03:00:00 +0000",
		"2025-03-01 03:00:00 +0000 UTC",
		"2025-03-01T04:00:00+01",
		"2025-03-01T08:30+05:30",
		"2025-02-28 22:00 -0500",
		"2025-03-01 05:00 UTC+2",
		"2025-03-01 04:00:00 CET",
		"Sat 2025-03-01 04:00:00 CET",
		"Sat Mar  1 03:00:00 UTC 2025",
		"Sat, 01 Mar 2025 03:00:00 GMT",
		"March 1st, 2025 4:00",
		"Mar 1 04:00:00",
		"Saturday 04:00",
		"sat 4am",
		"1 Mar, 04:00:00",
		"@1740798000",
		"@1740798000.0",
		"1740798000000000000",
		"20250301T030000.000Z",
		"20250301T030000Z",
		"20250301T0400",
		"20250301T030000.000Z_60.000s",
		"20250301T030000.000Z_60.000s_web1",
		"windows/20250301T030000.000Z_60.000s_web1.sysprof",
		"22h",
		"-22h",
		"22 hours ago",
		"21h 60min ago",
		"now-22h",
		"1320m",
		"+15h",
		"+54000",
		"+0.625d",
	};
	struct time_context folder = march_folder();

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		assert_means(&folder, spellings[i], NULL, "2025-03-01T03:00:00");
	assert_means(&folder, "yesterday", NULL, "2025-02-28T23:00:00");
	assert_means(&folder, "friday 20:00", "monday", "2025-03-02T23:00:00");
	assert_means(&folder, "an hour ago", NULL, "2025-03-02T00:00:00");
	assert_means(&folder, "12:30am", NULL, "2025-02-28T23:30:00");
	assert_means(&folder, "@1740798000.25", NULL, "2025-03-01T03:00:00.25");
	assert_means(&folder, "2025-03-01", "24:00", "2025-03-01T23:00:00");
	assert_means(&folder, "23:00", "1:00", "2025-03-01T00:00:00");
	assert_means(&folder, "20250301T030000.000Z_60.000s_a", "20250301T030000.000Z_60.000s_a",
		     "2025-03-01T03:01:00");
}

static void what_is_unclear_gets_a_message(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "0300", "with a colon" },
		{ "1530", "needs a unit" },
		{ "90", "needs a unit" },
		{ "20250301", "2025-03-01" },
		{ "1740798000", "@SECONDS" },
		{ "@1740798000000", "not milliseconds" },
		{ "01/03/2025 03:00", "day or the month first" },
		{ "03:00 IST", "not unique" },
		{ "2025-03-01 03:00 CEST", "not unique" },
		{ "03:00 Nowhere/Land", "no time zone" },
		{ "5M", "not a time" },
		{ "5 months ago", "not a time" },
		{ "+5m ago", "not a time" },
		{ "2025-03", "not a time" },
		{ "13:00 pm", "not a time" },
		{ "03:00 04:00", "not a time" },
		{ "Sun 2025-03-01", "not a time" },
		{ "Sun yesterday", "not a time" },
		{ "2025-03-01 +0100 UTC", "not a time" },
		{ "", "not a time" },
	};
	struct time_context folder = march_folder();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(&folder, cases[i][0], cases[i][1]);
}

static void a_recording_counts_from_its_own_ends(G_GNUC_UNUSED void **state)
{
	struct time_context recording = context_of(TIMES_OF_RECORDINGS, "2025-03-01T14:00:00",
						   "2025-03-01T15:00:00", "2026-01-01T00:00:00");

	assert_means(&recording, "5m", NULL, "2025-03-01T14:05:00");
	assert_means(&recording, "1.5 s", NULL, "2025-03-01T14:00:01.5");
	assert_means(&recording, "1200", NULL, "2025-03-01T14:20:00");
	assert_means(&recording, "-5m", NULL, "2025-03-01T14:55:00");
	assert_means(&recording, NULL, "5m ago", "2025-03-01T14:55:00");
	assert_refused(&recording, "1530", "1530s");
	recording.source = TIMES_OF_WINDOWS;
	assert_refused(&recording, "5m", "Put + or -");
}

static void summer_time_skips_an_hour(G_GNUC_UNUSED void **state)
{
	struct time_context folder = context_of(TIMES_OF_AGENT, "2025-03-28T00:00:00", "2025-03-30T12:00:00",
						"2025-03-31T00:30:00");

	assert_means(&folder, "01:59", NULL, "2025-03-30T00:59:00");
	assert_means(&folder, "01:30", "03:30", "2025-03-30T01:30:00");
	assert_means(&folder, "yesterday 01:00", NULL, "2025-03-30T00:00:00");
	assert_means(&folder, "24h", NULL, "2025-03-30T00:30:00");
	assert_refused(&folder, "02:30", "never came");
	assert_refused(&folder, "2025-03-30 02:30", "2025-03-30 03:30:00 +0200");
}

static void winter_time_repeats_an_hour(G_GNUC_UNUSED void **state)
{
	const char *now = "2025-10-27T00:00:00";
	struct time_context both =
		context_of(TIMES_OF_AGENT, "2025-10-25T22:00:00", "2025-10-26T04:00:00", now);
	struct time_context first =
		context_of(TIMES_OF_RECORDINGS, "2025-10-26T00:20:00", "2025-10-26T00:40:00", now);
	struct time_context second =
		context_of(TIMES_OF_RECORDINGS, "2025-10-26T01:20:00", "2025-10-26T01:40:00", now);

	assert_refused(&both, "02:30", "'2025-10-26 02:30:00 +0200' or '2025-10-26 02:30:00 +0100'");
	assert_refused(&both, "2025-10-26 02:30", "came twice");
	assert_means(&both, "02:30 CEST", NULL, "2025-10-26T00:30:00");
	assert_means(&both, "02:30 CET", NULL, "2025-10-26T01:30:00");
	assert_means(&both, "02:10 CEST", "02:20", "2025-10-26T00:20:00");
	assert_means(&both, "02:50 CEST", "02:20", "2025-10-26T01:20:00");
	assert_means(&both, "01:30", "03:30", "2025-10-26T02:30:00");
	assert_means(&first, "02:30", NULL, "2025-10-26T00:30:00");
	assert_means(&second, "02:30", NULL, "2025-10-26T01:30:00");
	assert_means(&second, "2025-10-26 02:00", NULL, "2025-10-26T01:00:00");
}

static void a_running_agent_has_reached_the_present(G_GNUC_UNUSED void **state)
{
	struct time_context folder = context_of(TIMES_OF_AGENT, "2025-02-25T00:00:00", "2025-03-01T03:00:00",
						"2025-03-01T03:00:40");

	time_context_add(&folder, (struct span){ utc("2026-01-01T12:00:00"), utc("2026-01-01T12:01:00") });
	assert_means(&folder, "04:00:10", NULL, "2025-03-01T03:00:10");
	assert_means(&folder, "03:30", NULL, "2025-03-01T02:30:00");
}

/* The edges are far from the windows, so that a slow test does not move one across them. */
static void the_last_minutes_of_a_folder_end_now(G_GNUC_UNUSED void **state)
{
	uint64_t now = clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;

	windows_save_minutes("live", now - 36000, 7);
	windows_save_minutes("live", now - 600, 3);
	counts("live --since 5h", 3);
	assert_string_equal(err, "");
	counts("live --until '5h ago'", 7);
	counts("live --since 20h --until -5h", 7);
	counts("live --since +5m", 5);
	counts("live --since 1m", 0);
	assert_contains(err, "The windows are from ");
	fails("report live --since 5h --until 20h", EXIT_USAGE, "later than");
	fails("report live --since 300", EXIT_USAGE, "needs a unit");
	windows_save_minutes("live", now + 864000, 2);
	counts("live --since 5h", 3);
	assert_one_line("2 windows stamped with a later time");
	counts("live --since 2020-01-01", 12);
}

static void what_is_printed_is_read_back(G_GNUC_UNUSED void **state)
{
	windows_save_minutes("old", WINDOWS_START_S, 5);
	succeeds("report old --since +1m --until 04:03");
	assert_contains(out, ",\n  from 2025-03-01 04:01:00 +0100 to 2025-03-01 04:03:00 +0100\n");
	counts("old --since '2025-03-01 04:01:00 +0100' --until '2025-03-01 04:03:00 +0100'", 2);
	assert_contains(out, "\"since_ns\": 1740798060000000000, \"until_ns\": 1740798180000000000");
	succeeds("report old --since 04:03");
	assert_contains(out, " to 2025-03-01 04:05:00 +0100\n");
	succeeds("export old --format svg --until +1500ms");
	assert_contains(out, "from 2025-03-01 04:00:00 +0100 to 2025-03-01 04:00:01.500 +0100");
	succeeds("info old --since +4m");
	assert_contains(out, "start                  2025-03-01T04:04:00+01\n");
	assert_contains(out,
			"chosen                 2025-03-01 04:04:00 +0100 to 2025-03-01 04:05:00 +0100\n");
	counts("old --since 2025-03-01T04:04:00+01", 1);
}

static int enter_folder(void **state)
{
	return commands_enter_folder(state) || setenv("TZ", ZONE, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_instant_has_many_spellings),
		cmocka_unit_test(what_is_unclear_gets_a_message),
		cmocka_unit_test(a_recording_counts_from_its_own_ends),
		cmocka_unit_test(summer_time_skips_an_hour),
		cmocka_unit_test(winter_time_repeats_an_hour),
		cmocka_unit_test(a_running_agent_has_reached_the_present),
		cmocka_unit_test(the_last_minutes_of_a_folder_end_now),
		cmocka_unit_test(what_is_printed_is_read_back),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
