#include "fleet/backends/clickhouse/rows.h"

#include "base/error.h"

void put_count(GString *row, uint64_t count)
{
	for (; count >= 0x80; count >>= 7)
		g_string_append_c(row, count | 0x80);
	g_string_append_c(row, count);
}

void put_text(GString *row, const char *text)
{
	put_count(row, strlen(text));
	g_string_append(row, text);
}

size_t take_count(struct cursor *rows)
{
	uint64_t count = cursor_uleb(rows);

	if (count > cursor_left(rows))
		cursor_fail(rows);
	return rows->failed ? 0 : count;
}

char *take_text(struct cursor *rows)
{
	size_t size = take_count(rows);

	return g_strndup((const char *)cursor_bytes(rows, size) ?: "", size);
}

void take_text_into(struct cursor *rows, char *buffer, size_t size)
{
	g_autofree char *text = take_text(rows);

	g_strlcpy(buffer, text, size);
}

profile_id take_string(struct cursor *rows, struct profile *profile)
{
	g_autofree char *text = take_text(rows);

	return profile_add_string(profile, text);
}

bool rows_were_whole(const struct cursor *rows, GError **error)
{
	return !rows->failed ||
	       fail(error, "the answer is not rows of sysprof's tables. Check that the URL is "
			   "ClickHouse's HTTP port, and that `sysprof fleet init` made them");
}
