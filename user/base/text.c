#include "base/text.h"

#include <stdbool.h>

static bool needs_escape(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT || type == G_UNICODE_LINE_SEPARATOR ||
	       type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_escaped(const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	GString *out = g_string_new(NULL);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (!needs_escape(character))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
	}
	return g_string_free(out, FALSE);
}

static size_t width_at(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	return g_unichar_iszerowidth(character) ? 0 : 1 + !!g_unichar_iswide(character);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

char *text_shorten(const char *name, size_t width)
{
	g_autofree char *text = text_escaped(name);

	if (text_width(text) <= width)
		return g_steal_pointer(&text);

	const char *head_end = text;
	const char *tail = text + strlen(text);
	size_t used = strlen("...");

	for (; used + width_at(head_end) <= width / 2; head_end = g_utf8_next_char(head_end))
		used += width_at(head_end);
	for (; used + width_at(g_utf8_prev_char(tail)) <= width; tail = g_utf8_prev_char(tail))
		used += width_at(g_utf8_prev_char(tail));
	return g_strdup_printf("%.*s...%s", (int)(head_end - text), text, tail);
}

char *text_cut(char *text, size_t bytes)
{
	if (strlen(text) > bytes)
		*g_utf8_prev_char(text + bytes + 1) = '\0';
	return text;
}

char *text_identifier(const char *name)
{
	return g_strcanon(g_strconcat(!*name || g_ascii_isdigit(*name) ? "_" : "", name, NULL),
			  G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

void lines_add(GPtrArray *lines, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(lines, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

json_t *text_json(const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);

	return json_string(valid);
}

json_t *texts_json(const GPtrArray *names)
{
	json_t *array = json_array();

	for (unsigned int i = 0; i < names->len; i++)
		json_array_append_new(array, text_json(names->pdata[i]));
	return array;
}

json_t *count_json(uint64_t count)
{
	return json_integer(MIN(count, INT64_MAX));
}

static int append_piece(const char *piece, size_t size, void *out)
{
	g_string_append_len(out, piece, size);
	return 0;
}

void text_append_json(GString *out, const json_t *value, size_t flags)
{
	json_dump_callback(value, append_piece, out, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
}
