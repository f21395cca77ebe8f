#include "read/query/time_range.h"

#include "base/error.h"

#define DAY_SECONDS INT64_C(86400)
/* An agent whose last window is this recent is taken to be running, with a window open that is not yet
 * listed. */
#define RUNNING_AGENT_NS (3600 * NS_PER_SECOND)
/* 29 February comes at least this often. */
#define LEAP_YEARS 8

/* When the clock of a zone shows one date and time. */
struct occurrence {
	enum {
		SHOWN,
		SKIPPED,    /* the clock jumped over it, and the instants are where it would have been */
		OTHER_ZONE, /* the zone had another name then than the one that was given */
	} state;
	uint64_t first;
	uint64_t last; /* later than @first if the clock was put back over it */
};

/* What one edge is resolved with. */
struct edge {
	const struct moment *moment;
	const struct time_context *context;
	struct span recorded;
	bool is_until;
	const uint64_t *since; /* for an end, the start if one was given; or else NULL */
	GTimeZone *zone;
};

static uint64_t clamp_ns(int64_t seconds, uint64_t fraction_ns)
{
	if (seconds < 0)
		return 0;
	return (uint64_t)seconds >= UINT64_MAX / NS_PER_SECOND ? UINT64_MAX
							       : seconds * NS_PER_SECOND + fraction_ns;
}

static int interval_at(GTimeZone *zone, int64_t seconds)
{
	return g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds);
}

static int offset_at(GTimeZone *zone, int64_t seconds)
{
	return g_time_zone_get_offset(zone, interval_at(zone, seconds));
}

static struct time_text text_in_zone(uint64_t ns, GTimeZone *zone)
{
	g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc((int64_t)(ns / NS_PER_SECOND));
	g_autoptr(GDateTime) time = g_date_time_to_timezone(utc, zone);
	g_autofree char *clock = g_date_time_format(time, "%F %T");
	g_autofree char *offset = g_date_time_format(time, g_date_time_get_utc_offset(time) ? "%z" : "UTC");
	unsigned int ms = ns / NS_PER_MS % 1000;
	g_autofree char *fraction = ms ? g_strdup_printf(".%03u", ms) : g_strdup("");
	struct time_text result;

	g_snprintf(result.text, sizeof(result.text), "%s%s %s", clock, fraction, offset);
	return result;
}

struct time_text time_text(uint64_t ns)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();

	return text_in_zone(ns, zone);
}

void time_context_add(struct time_context *context, struct span run)
{
	struct span *span = run.since > context->now ? &context->future : &context->recorded;

	context->future_runs += span == &context->future;
	*span = span->until ? (struct span){ MIN(span->since, run.since), MAX(span->until, run.until) } : run;
}

/* A stamp from the future must not decide what `03:00` means in an agent's folder. */
static struct span recorded_span(const struct time_context *context)
{
	if (!context->recorded.until)
		return context->future;
	if (context->source == TIMES_OF_AGENT)
		return context->recorded;
	return (struct span){ context->recorded.since, MAX(context->recorded.until, context->future.until) };
}

static bool is_region(const char *zone)
{
	return strchr(zone, '/');
}

static bool has_zone_name(const struct edge *edge, int64_t seconds)
{
	const char *wanted = edge->moment->zone;

	return !*wanted || is_region(wanted) ||
	       !g_ascii_strcasecmp(
		       wanted, g_time_zone_get_abbreviation(edge->zone, interval_at(edge->zone, seconds)));
}

/* @day counts from 1970-01-01. Only the offsets of the days before and after it can apply. */
static struct occurrence occurrence_on(const struct edge *edge, int64_t day)
{
	int64_t shown = day * DAY_SECONDS + (int64_t)(edge->moment->ns / NS_PER_SECOND);
	uint64_t fraction = edge->moment->ns % NS_PER_SECOND;
	uint64_t nominal = clamp_ns(shown - offset_at(edge->zone, shown - DAY_SECONDS), fraction);
	struct occurrence found = { SKIPPED, nominal, nominal };

	for (int side = -1; side <= 1; side += 2) {
		int offset = offset_at(edge->zone, shown + side * DAY_SECONDS);

		if (offset_at(edge->zone, shown - offset) != offset)
			continue;
		if (!has_zone_name(edge, shown - offset)) {
			found.state = found.state == SHOWN ? SHOWN : OTHER_ZONE;
			continue;
		}
		found.last = clamp_ns(shown - offset, fraction);
		found.first = found.state == SHOWN ? found.first : found.last;
		found.state = SHOWN;
	}
	/* A day starts once, even where the clocks change at midnight. */
	if (!edge->moment->has_clock && found.state != OTHER_ZONE)
		return (struct occurrence){ SHOWN, found.first, found.first };
	return found;
}

/* False if that year has no such date. */
static bool occurrence_in(const struct edge *edge, int year, struct occurrence *found)
{
	g_autoptr(GDateTime) midnight =
		g_date_time_new_utc(year, edge->moment->month, edge->moment->day, 0, 0, 0);

	if (midnight)
		*found = occurrence_on(edge, g_date_time_to_unix(midnight) / DAY_SECONDS);
	return midnight;
}

static int64_t day_of(const struct edge *edge, uint64_t ns)
{
	int64_t seconds = (int64_t)(ns / NS_PER_SECOND);

	return (seconds + offset_at(edge->zone, seconds)) / DAY_SECONDS;
}

/* Day 0 was a Thursday. */
static bool has_weekday(const struct moment *moment, int64_t day)
{
	return !moment->weekday || (day + G_DATE_THURSDAY - moment->weekday) % 7 == 0;
}

/* Finds the occurrences just before and after @reference of a time of day, a weekday or a yearless date. */
static void occurrences_around(const struct edge *edge, uint64_t reference, struct occurrence around[2])
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((int64_t)(reference / NS_PER_SECOND));
	int steps = edge->moment->month ? LEAP_YEARS : edge->moment->weekday ? 8 : 2;

	around[0] = (struct occurrence){ SHOWN, 0, 0 };
	around[1] = (struct occurrence){ SHOWN, UINT64_MAX, UINT64_MAX };
	for (int step = -steps; step <= steps; step++) {
		int64_t day = day_of(edge, reference) + step;
		struct occurrence each;

		if (!edge->moment->month && has_weekday(edge->moment, day))
			each = occurrence_on(edge, day);
		else if (!edge->moment->month ||
			 !occurrence_in(edge, g_date_time_get_year(time) + step, &each))
			continue;

		bool is_next = edge->since ? each.last > reference : each.first > reference;

		around[is_next] = each;
		if (is_next)
			return;
	}
}

static uint64_t distance(uint64_t ns, struct span span)
{
	return ns < span.since ? span.since - ns : ns - MIN(ns, span.until);
}

static struct occurrence find_occurrence(const struct edge *edge)
{
	const struct moment *moment = edge->moment;
	struct occurrence around[2] = { 0 };

	if (moment->year) {
		occurrence_in(edge, moment->year, around);
		return around[0];
	}
	if (moment->named_day)
		return occurrence_on(edge,
				     day_of(edge, edge->context->now) + (int)moment->named_day - DAY_TODAY);
	if (edge->since) {
		occurrences_around(edge, *edge->since, around);
		return around[1];
	}
	/* A range that starts where the recordings end would be empty. */
	occurrences_around(edge, edge->recorded.until - (!edge->is_until && edge->recorded.until), around);
	return around[distance(around[0].last, edge->recorded) > distance(around[1].first, edge->recorded)];
}

/* Whether the range starts in the first of the two passes through an hour that is @repeat_ns long. */
static bool starts_in_first_pass(const struct edge *edge, uint64_t repeat_ns)
{
	return edge->since &&
	       offset_at(edge->zone, (int64_t)(*edge->since / NS_PER_SECOND)) >
		       offset_at(edge->zone, (int64_t)((*edge->since + repeat_ns) / NS_PER_SECOND));
}

static bool choose_pass(const struct edge *edge, struct occurrence found, uint64_t *ns, GError **error)
{
	uint64_t to_first = distance(found.first, edge->recorded),
		 to_last = distance(found.last, edge->recorded);

	if (edge->since && found.first <= *edge->since)
		*ns = found.last;
	else if (found.first == found.last || starts_in_first_pass(edge, found.last - found.first))
		*ns = found.first;
	else if (to_first || to_last)
		*ns = to_first <= to_last ? found.first : found.last;
	else
		return fail(error, "'%s' came twice, because the clocks were put back. Give '%s' or '%s'",
			    edge->moment->text, text_in_zone(found.first, edge->zone).text,
			    text_in_zone(found.last, edge->zone).text);
	return true;
}

static bool resolve_calendar(struct edge edge, uint64_t *ns, GError **error)
{
	const struct moment *moment = edge.moment;
	g_autoptr(GTimeZone) zone = moment->has_utc_offset    ? g_time_zone_new_offset(moment->utc_offset)
				    : is_region(moment->zone) ? g_time_zone_new_identifier(moment->zone)
							      : g_time_zone_new_local();

	if (!zone)
		return fail(error, "this machine knows no time zone %s. Give UTC, or an offset such as +0100",
			    moment->zone);
	edge.zone = zone;

	struct occurrence found = find_occurrence(&edge);

	if (found.state == OTHER_ZONE)
		return fail(error,
			    "%s is not the name of the local time zone at '%s', and such names are not "
			    "unique. Give UTC, an offset such as +0100, or a zone such as Europe/Berlin",
			    moment->zone, moment->text);
	if (found.state == SKIPPED)
		return fail(error,
			    "'%s' never came, because the clocks were put forward over it. Give a time with "
			    "its offset, such as '%s'",
			    moment->text, text_in_zone(found.first, zone).text);
	return choose_pass(&edge, found, ns, error);
}

/* On a recording 1530 is that many seconds, unless it makes as much sense as 15:30, or more. */
static bool may_be_time_of_day(struct edge edge)
{
	uint64_t digits = edge.moment->ns / NS_PER_SECOND, hour = digits / 100, minute = digits % 100;
	struct moment clock = { MOMENT_CALENDAR, (hour * 60 + minute) * 60 * NS_PER_SECOND,
				.has_clock = true };
	bool is_past_the_end = edge.moment->ns > edge.recorded.until - edge.recorded.since;
	uint64_t ns = 0;

	if (strchr(edge.moment->text, '.') || !hour || hour > 23 || minute > 59)
		return false;
	edge.moment = &clock;
	edge.since = NULL;
	return (hour >= 10 && is_past_the_end) || !resolve_calendar(edge, &ns, NULL) ||
	       !distance(ns, edge.recorded);
}

static bool check_direction(const struct edge *edge, GError **error)
{
	const char *text = edge->moment->text;

	if (edge->moment->kind == MOMENT_NUMBER && edge->context->source == TIMES_OF_AGENT)
		return fail(error,
			    "'%s' needs a unit, as in 5m for five minutes ago, or a colon, as in 03:00",
			    text);
	if (edge->moment->kind == MOMENT_NUMBER && may_be_time_of_day(*edge))
		return fail(error,
			    "'%s' could be a time of day or a number of seconds. Write a time with a colon, "
			    "or the seconds as %ss",
			    text, text);
	if (edge->context->source == TIMES_OF_WINDOWS)
		return fail(error,
			    "'%s' could count from the start of these windows or back from their end. Put + "
			    "or - before it, or name their folder",
			    text);
	return true;
}

static uint64_t next_second(uint64_t ns)
{
	return ns - ns % NS_PER_SECOND + NS_PER_SECOND;
}

static bool resolve(struct edge edge, uint64_t *ns, GError **error)
{
	const struct time_context *context = edge.context;
	bool from_now = context->source == TIMES_OF_AGENT;
	uint64_t end = from_now ? context->now - context->now % NS_PER_SECOND : edge.recorded.until;
	uint64_t length = edge.moment->ns;
	uint64_t after_start = edge.recorded.since + MIN(length, UINT64_MAX - edge.recorded.since);
	uint64_t before_end = end - MIN(length, end);

	switch (edge.moment->kind) {
	case MOMENT_UNSET:
		*ns = edge.is_until ? UINT64_MAX : 0;
		return true;
	case MOMENT_NUMBER:
	case MOMENT_DURATION:
		*ns = from_now ? before_end : after_start;
		return check_direction(&edge, error);
	case MOMENT_OFFSET:
		*ns = after_start;
		return true;
	case MOMENT_AGO:
		*ns = before_end;
		return true;
	case MOMENT_NOW:
		*ns = next_second(context->now);
		return true;
	case MOMENT_CALENDAR:
		if (from_now && context->now - edge.recorded.until < RUNNING_AGENT_NS)
			edge.recorded.until = context->now;
		return resolve_calendar(edge, ns, error);
	default:
		*ns = edge.moment->ns;
		return true;
	}
}

/* "The last five minutes" must not take in a window that a wrong clock stamped with next week. */
static bool should_end_now(const struct moment *since, const struct time_context *context, uint64_t start)
{
	bool counts_back = since->kind == MOMENT_DURATION || since->kind == MOMENT_AGO;

	return context->source == TIMES_OF_AGENT && start <= context->now &&
	       (counts_back || (since->kind == MOMENT_CALENDAR && !since->year));
}

bool time_range_resolve(const struct moment *since, const struct moment *until,
			const struct time_context *context, struct time_range *range, GError **error)
{
	struct span recorded = recorded_span(context), span = { 0 };

	if (!resolve((struct edge){ since, context, recorded, .is_until = false }, &span.since, error) ||
	    !resolve((struct edge){ until, context, recorded, .is_until = true,
				    .since = since->kind ? &span.since : NULL },
		     &span.until, error))
		return false;
	if (until->window_end_ns && span.since == span.until)
		span.until = until->window_end_ns;
	if (since->kind && until->kind && span.since >= span.until)
		return fail(error, "the range must end later than it starts, but '%s' is %s and '%s' is %s",
			    since->text, time_text(span.since).text, until->text, time_text(span.until).text);
	range->ends_now = !until->kind && should_end_now(since, context, span.since);
	if (range->ends_now)
		span.until = next_second(context->now);
	range->span = range->shown = span;
	if (!since->kind)
		range->shown.since = MIN(recorded.since, span.until);
	if (!until->kind && !range->ends_now)
		range->shown.until = MAX(MAX(recorded.until, context->future.until), span.since);
	else if (range->ends_now && since->kind == MOMENT_CALENDAR && recorded.until > span.since)
		range->shown.until = MIN(recorded.until, span.until);
	return true;
}
