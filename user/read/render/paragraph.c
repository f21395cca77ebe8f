#include "read/render/paragraph.h"

#include "base/text.h"

#define INDENT "  "

/* The end of as much of @text as fits @width, which is at least one character. */
static const char *end_within(const char *text, size_t width)
{
	const char *end = g_utf8_next_char(text);

	for (size_t used = 0; *text; text = g_utf8_next_char(text)) {
		char character[8] = "";

		used += text_width(g_utf8_strncpy(character, text, 1));
		if (used > width)
			break;
		end = g_utf8_next_char(text);
	}
	return end;
}

/*
 * Where a line that starts with @text and has @room columns ends. It prefers the end of a sentence, and then
 * a comma, as long as the rest fits the @next_room of the next line.
 */
static const char *find_break(const char *text, size_t room, size_t next_room)
{
	const char *end = end_within(text, room), *space = NULL, *comma = NULL;

	for (const char *at = end; *end && at > text + strlen(INDENT); at--) {
		if (*at != ' ')
			continue;
		space = space ?: at;
		if (at[1] && *end_within(at + 1, next_room))
			break;
		if (strchr(".;", at[-1]))
			return at;
		comma = comma ?: at[-1] == ',' ? at : NULL;
	}
	return comma ?: space ?: end;
}

void paragraph_append(GString *out, const char *text, size_t width)
{
	for (size_t room = width; width && *text; room = width - strlen(INDENT)) {
		const char *end = find_break(text, room, width - strlen(INDENT));

		g_string_append_len(out, text, end - text);
		text = end + strspn(end, " ");
		g_string_append(out, *text ? "\n" INDENT : "");
	}
	g_string_append_c(g_string_append(out, text), '\n');
}

size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; (text = strchr(text, '\n')); text++)
		count++;
	return count;
}
