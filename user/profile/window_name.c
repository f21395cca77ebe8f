#include "profile/window_name.h"

#include <glib.h>
#include <inttypes.h>

#include "base/clock.h"

#define MAX_HOST_BYTES 64
#define HOST_BYTES G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-"

char *window_name(uint64_t start_ns, uint64_t duration_ns, const char *host)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc((int64_t)(start_ns / NS_PER_SECOND));
	g_autofree char *second = g_date_time_format(start, "%Y%m%dT%H%M%S");
	g_autofree char *plain = g_strcanon(g_strndup(host, MAX_HOST_BYTES), HOST_BYTES, '-');
	uint64_t ms = (duration_ns + NS_PER_MS - 1) / NS_PER_MS;

	return g_strdup_printf("%s.%03" PRIu64 "Z_%" PRIu64 ".%03" PRIu64 "s_%s.sysprof", second,
			       start_ns / NS_PER_MS % 1000, ms / 1000, ms % 1000, plain);
}

bool window_name_parse(const char *name, uint64_t *start_ns, uint64_t *end_ns)
{
	static GRegex *form;
	g_autoptr(GMatchInfo) match = NULL;

	if (g_once_init_enter(&form))
		g_once_init_leave(&form, g_regex_new("^((?:19[7-9]|2[0-4]\\d)\\d{5}T\\d{6})\\.(\\d{3})Z_"
						     "(\\d{1,9})\\.(\\d{3})s_[a-zA-Z0-9.-]*\\.sysprof$",
						     G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL));
	if (!g_regex_match(form, name, 0, &match))
		return false;

	g_auto(GStrv) parts = g_match_info_fetch_all(match);
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	g_autoptr(GDateTime) start = g_date_time_new_from_iso8601(parts[1], utc);

	if (!start)
		return false;
	*start_ns = g_date_time_to_unix(start) * NS_PER_SECOND + strtoull(parts[2], NULL, 10) * NS_PER_MS;
	*end_ns = *start_ns + strtoull(parts[3], NULL, 10) * NS_PER_SECOND +
		  strtoull(parts[4], NULL, 10) * NS_PER_MS;
	return true;
}
