#include "read/query/moment.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "profile/window_name.h"

#define MAX_MOMENT_BYTES 200
#define MAX_SECONDS (36500.0 * 86400)
/* As seconds since the epoch, this is in the year 2286. As milliseconds it would be in 1970. */
#define MAX_EPOCH_SECONDS UINT64_C(9999999999)
/* From this many digits on, a number is more likely a date or a time since the epoch than an offset. */
#define DATE_DIGITS 8

#define DECIMAL "(\\d+(?:\\.\\d*)?|\\.\\d+)"
#define EXAMPLES                                                                                             \
	"Give one such as 5m, '5m ago', +10s, 03:00, 'yesterday 03:00', '2025-03-01 03:00 UTC' or @SECONDS"

static const char *const month_names[] = { "january",  "february", "march",  "april",     "may",
					   "june",     "july",     "august", "september", "october",
					   "november", "december", NULL };
static const char *const weekday_names[] = { "monday", "tuesday",  "wednesday", "thursday",
					     "friday", "saturday", "sunday",    NULL };

/*
 * Matches @pattern at the start of *@text, in any case, and moves past it. Returns the whole match and then
 * each group, of which those that took no part are empty; or NULL.
 */
static char **take(const char **text, const char *pattern)
{
	g_autoptr(GRegex) regex =
		g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_CASELESS, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(regex, *text, 0, &match))
		return NULL;

	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (int i = 0; i <= g_regex_get_capture_count(regex); i++) {
		g_autofree char *group =
			i < g_match_info_get_match_count(match) ? g_match_info_fetch(match, i) : NULL;

		g_strv_builder_add(builder, group ?: "");
	}

	char **groups = g_strv_builder_end(builder);

	*text += strlen(groups[0]);
	return groups;
}

static bool skip(const char **text, const char *pattern)
{
	g_auto(GStrv) groups = take(text, pattern);

	return groups;
}

static bool has_form(const char *text, const char *pattern)
{
	return skip(&text, pattern) && !*text;
}

static int number(const char *digits)
{
	return (int)strtol(digits, NULL, 10);
}

/* @digits follow a decimal point. */
static uint64_t fraction_ns(const char *digits)
{
	uint64_t ns = 0;

	for (uint64_t place = NS_PER_SECOND / 10; place && *digits; place /= 10)
		ns += (*digits++ - '0') * place;
	return ns;
}

static bool not_a_time(const struct moment *moment, GError **error)
{
	return fail(error, "'%s' is not a time. " EXAMPLES, moment->text);
}

/* Lengths of time */

/* In seconds, or 0 if there is no such unit. M is refused, since it may mean a month or a minute. */
static double unit_seconds(const char *name)
{
	static const struct {
		const char *pattern;
		double seconds;
	} units[] = {
		{ "milliseconds?|msecs?|ms", 1e-3 },
		{ "seconds?|secs?|s", 1 },
		{ "minutes?|mins?|(?-i:m)", 60 },
		{ "hours?|hrs?|h", 3600 },
		{ "days?|d", 86400 },
		{ "weeks?|w", 7 * 86400 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (has_form(name, units[i].pattern))
			return units[i].seconds;
	}
	return 0;
}

/* Takes terms such as "1h 30 min". Returns their sum in seconds, or NAN if there is none or a unit is
 * unknown. */
static double take_duration(const char **text)
{
	double sum = NAN;

	if (skip(text, "an? +(?=[a-z])")) {
		g_auto(GStrv) unit = take(text, "([a-z]+) *");

		return unit_seconds(unit[1]) ?: NAN;
	}
	for (;;) {
		g_auto(GStrv) term = take(text, DECIMAL " *([a-z]+) *");

		if (!term)
			return sum;
		if (!unit_seconds(term[2]))
			return NAN;
		sum = (isnan(sum) ? 0 : sum) + g_ascii_strtod(term[1], NULL) * unit_seconds(term[2]);
	}
}

/* Sets the kind only if all of @text is a length of time. Returns that in seconds. */
static double parse_relative(const char *text, struct moment *moment)
{
	enum moment_kind kind = skip(&text, "\\+ *")           ? MOMENT_OFFSET
				: skip(&text, "(?:now *)?- *") ? MOMENT_AGO
							       : MOMENT_DURATION;

	if (has_form(text, DECIMAL)) {
		moment->kind = kind == MOMENT_DURATION ? MOMENT_NUMBER : kind;
		return g_ascii_strtod(text, NULL);
	}

	double seconds = take_duration(&text);

	if (kind == MOMENT_DURATION && skip(&text, "ago"))
		kind = MOMENT_AGO;
	if (!isnan(seconds) && !*text)
		moment->kind = kind;
	return seconds;
}

static bool check_relative(const char *text, double seconds, struct moment *moment, GError **error)
{
	if (has_form(text, "[-+]?0\\d{2,5}"))
		return fail(error,
			    "'%s' could be a time of day or a number of seconds. Write a time with a colon, "
			    "as in 03:00, or a length with a unit, as in 300s",
			    text);
	if (moment->kind == MOMENT_NUMBER && strspn(text, G_CSET_DIGITS) >= DATE_DIGITS)
		return fail(error,
			    "'%s' could be a date or a number of seconds. Write a date as 2025-03-01, and "
			    "seconds since 1970 as @SECONDS",
			    moment->text);
	if (seconds > MAX_SECONDS)
		return fail(error, "'%s' is too long. Give a time of at most 100 years", moment->text);
	moment->ns = llround(seconds * NS_PER_SECOND);
	return true;
}

/* Instants */

static bool parse_epoch(const char *text, struct moment *moment, GError **error)
{
	/* `info` gives start_ns, and no other form has this many digits. */
	g_auto(GStrv) parts = take(&text, "(?|@?(\\d{10})(\\d{9})|@(\\d+)(?:\\.(\\d*))?)$");
	guint64 whole;

	if (!parts)
		return not_a_time(moment, error);
	if (!g_ascii_string_to_unsigned(parts[1], 10, 0, MAX_EPOCH_SECONDS, &whole, NULL))
		return fail(
			error,
			"'%s' is too far in the future. After @ come seconds since 1970, not milliseconds",
			moment->text);
	moment->kind = MOMENT_ABSOLUTE;
	moment->ns = whole * NS_PER_SECOND + fraction_ns(parts[2]);
	return true;
}

/* The name may lack its extension, or its host too. */
static bool parse_window_name(const char *text, struct moment *moment)
{
	g_autofree char *name = g_path_get_basename(text);
	const char *missing = g_str_has_suffix(name, ".sysprof") ? ""
			      : has_form(name, "[^_]*_[^_]*")    ? "_.sysprof"
								 : ".sysprof";
	g_autofree char *whole = g_strconcat(name, missing, NULL);

	if (!window_name_parse(whole, &moment->ns, &moment->window_end_ns))
		return false;
	moment->kind = MOMENT_ABSOLUTE;
	return true;
}

/* Dates and times of day. Their parts may come in any order, and each setter refuses a second value. */

/* From 1, or 0 if @word does not start one of @names with three letters or more. */
static int name_number(const char *const *names, const char *word)
{
	for (int i = 0; names[i] && strlen(word) >= 3; i++) {
		if (g_ascii_strncasecmp(names[i], word, strlen(word)) == 0)
			return i + 1;
	}
	return 0;
}

static bool set_once(int *field, int value)
{
	bool is_first = !*field;

	*field = value;
	return is_first && value;
}

static bool set_date(struct moment *moment, char **parts)
{
	return set_once(&moment->year, number(parts[1])) && set_once(&moment->month, number(parts[2])) &&
	       set_once(&moment->day, number(parts[3]));
}

static bool set_year(struct moment *moment, char **parts)
{
	return set_once(&moment->year, number(parts[1]));
}

static bool set_day(struct moment *moment, char **parts)
{
	return set_once(&moment->day, number(parts[1]));
}

static bool set_time_of_day(struct moment *moment, int hour, int minute, int second, uint64_t ns)
{
	bool is_first = !moment->has_clock;

	moment->has_clock = true;
	moment->ns = (hour * 3600 + minute * 60 + second) * NS_PER_SECOND + ns;
	/* 24:00 is the end of a day. */
	return is_first && minute < 60 && second < 60 && moment->ns <= 86400 * NS_PER_SECOND;
}

/* The groups are the hour, the minute, the second, its fraction, and the A or P of a twelve-hour clock. */
static bool set_clock(struct moment *moment, char **parts)
{
	int hour = number(parts[1]);

	if (*parts[5] && (hour < 1 || hour > 12))
		return false;
	if (*parts[5])
		hour = hour % 12 + (g_ascii_tolower(*parts[5]) == 'p' ? 12 : 0);
	return set_time_of_day(moment, hour, number(parts[2]), number(parts[3]), fraction_ns(parts[4]));
}

static bool set_utc_offset(struct moment *moment, char **parts)
{
	int hours = number(parts[2]), minutes = number(parts[3]);
	bool is_first = !moment->has_utc_offset;

	moment->has_utc_offset = true;
	moment->utc_offset = (*parts[1] == '-' ? -60 : 60) * (hours * 60 + minutes);
	/* Without a time of day, -01 is more likely part of a mistyped date. */
	return is_first && hours <= 14 && minutes < 60 && (moment->has_clock || g_ascii_isalpha(*parts[0]));
}

static bool set_zone(struct moment *moment, char **parts)
{
	return !*moment->zone &&
	       g_strlcpy(moment->zone, parts[1], sizeof(moment->zone)) < sizeof(moment->zone);
}

static bool set_word(struct moment *moment, char **parts)
{
	static const char *const days[] = { "yesterday", "today", "tomorrow", NULL };
	const char *word = parts[1];

	if (name_number(month_names, word))
		return set_once(&moment->month, name_number(month_names, word));
	if (name_number(weekday_names, word))
		return set_once(&moment->weekday, name_number(weekday_names, word));
	if (name_number(days, word))
		return !moment->named_day && (moment->named_day = name_number(days, word));
	if (has_form(word, "noon|midnight"))
		return set_time_of_day(moment, has_form(word, "noon") ? 12 : 0, 0, 0, 0);
	return has_form(word, "at") ||
	       (has_form(word, "z|[a-z]{2,4}t|utc|msk|wib") && set_zone(moment, parts));
}

static const struct calendar_part {
	const char *pattern;
	bool (*set)(struct moment *moment, char **parts);
} calendar_parts[] = {
	{ "(\\d{4})[-/](\\d\\d?)[-/](\\d\\d?)(?!\\d)(?:[T_](?=\\d))?", set_date },
	/* These two are the stamp in a window's name, 20250301T030000.000Z. */
	{ "(\\d{4})(\\d\\d)(\\d\\d)(?=T\\d{4})", set_date },
	{ "T(\\d\\d)(\\d\\d)(?:(\\d\\d)(?:\\.(\\d+))?)?()(?!\\d)", set_clock },
	{ "(\\d\\d?):(\\d\\d)(?::(\\d\\d)(?:[.,](\\d+))?)?(?!\\d)(?: *([ap])\\.?m\\b\\.?)?", set_clock },
	{ "(\\d\\d?)()()() *([ap])\\.?m\\b\\.?", set_clock },
	{ "(?:UTC|GMT)?([-+])(?|(\\d\\d?):(\\d\\d)|(\\d\\d)(\\d\\d)|(\\d\\d?)())(?!\\d)", set_utc_offset },
	{ "((?:19|2\\d)\\d\\d)(?!\\d)", set_year },
	{ "(\\d\\d?)(?:st|nd|rd|th)?\\b", set_day },
	{ "([a-z_]+(?:/[a-z][-+\\w]*)+)", set_zone },
	{ "([a-z]+)", set_word },
};

static bool take_calendar_part(const char **text, struct moment *moment)
{
	for (size_t i = 0; i < G_N_ELEMENTS(calendar_parts); i++) {
		g_auto(GStrv) parts = take(text, calendar_parts[i].pattern);

		if (parts)
			return calendar_parts[i].set(moment, parts);
	}
	return false;
}

/* Go prints both an offset and a zone's name, and the offset is then the one to trust. */
static bool settle_zone(struct moment *moment)
{
	bool is_utc = has_form(moment->zone, "utc|gmt|z");

	if (is_utc && moment->utc_offset)
		return false;
	moment->has_utc_offset |= is_utc;
	if (moment->has_utc_offset)
		*moment->zone = '\0';
	return true;
}

static bool has_valid_date(const struct moment *moment)
{
	const int leap_year = 2000;
	GDate date = { 0 };

	if (!moment->year && !moment->month && !moment->day)
		return moment->weekday ? !moment->named_day : moment->has_clock || moment->named_day;
	if (moment->named_day || !g_date_valid_dmy(moment->day, moment->month, moment->year ?: leap_year))
		return false;
	g_date_set_dmy(&date, moment->day, moment->month, moment->year ?: leap_year);
	return !moment->weekday || !moment->year || moment->weekday == (int)g_date_get_weekday(&date);
}

static bool parse_calendar(const char *text, struct moment *moment, GError **error)
{
	if (has_form(text, "\\d\\d?[-/.]\\d\\d?(?:[-/.]\\d{2,4})?(?: .*)?"))
		return fail(error,
			    "'%s' could have the day or the month first. Write a date as 2025-03-01, and a "
			    "time as 03:00",
			    moment->text);
	for (; *text; text += strspn(text, " ,()")) {
		if (!take_calendar_part(&text, moment))
			return not_a_time(moment, error);
	}
	moment->kind = MOMENT_CALENDAR;
	return (settle_zone(moment) && has_valid_date(moment)) || not_a_time(moment, error);
}

/* Text that was pasted from a document may have unusual spaces and dashes, and quotes around it. */
static char *make_plain(const char *text)
{
	static const char *const swaps[][2] = { { "\u00a0", " " }, { "\u202f", " " }, { "\u2212", "-" },
						{ "\u2013", "-" }, { "\t", " " },     { "\"", " " } };
	GString *plain = g_string_new(text);

	for (size_t i = 0; i < G_N_ELEMENTS(swaps); i++)
		g_string_replace(plain, swaps[i][0], swaps[i][1], 0);
	return g_strstrip(g_string_free(plain, FALSE));
}

bool moment_parse(const char *text, struct moment *moment, GError **error)
{
	g_autofree char *plain = make_plain(text);

	*moment = (struct moment){ 0 };
	g_strlcpy(moment->text, plain, sizeof(moment->text));
	if (parse_window_name(plain, moment))
		return true;
	if (strlen(plain) > MAX_MOMENT_BYTES || !g_str_is_ascii(plain))
		return not_a_time(moment, error);
	if (*plain == '@' || has_form(plain, "\\d{19}"))
		return parse_epoch(plain, moment, error);
	if (has_form(plain, "now")) {
		moment->kind = MOMENT_NOW;
		return true;
	}

	double seconds = parse_relative(plain, moment);

	return moment->kind ? check_relative(plain, seconds, moment, error)
			    : parse_calendar(plain, moment, error);
}
