#include "cli/first_screen.h"

#include <unistd.h>

#include "cli/cli.h"
#include "read/analysis/hints.h"
#include "read/render/paragraph.h"
#include "read/render/views.h"

/* `report` leaves room for these too, so that it prints the same tables. */
#define SAVED_LINES 2

static void append_hints(GString *out, const struct events *events)
{
	g_autoptr(GPtrArray) hints = hints_find_brief(events->profile, events->each->tally);

	for (unsigned int i = 0; i < hints->len; i++)
		paragraph_append(out, hints->pdata[i], SCREEN_WIDTH);
}

void cli_print_first_screen(const struct events *events, struct screen_request request)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GString) hints = g_string_new(NULL);

	append_hints(hints, events);

	/* A terminal gets a blank line before the hints. */
	size_t others = request.lines_used + count_lines(hints->str) + !!hints->len + SAVED_LINES;

	request.style.width = request.style.naming.full_names ? 0 : SCREEN_WIDTH;
	if (request.style.height)
		request.style.height -= MIN(others, request.style.height - 1);
	first_screen_write(out, events, &request.style);
	cli_print(out);
	if (!request.quiet && hints->len)
		fprintf(stderr, "%s%s", isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) ? "\n" : "",
			hints->str);
}

void cli_print_saved(const char *path, uint64_t bytes, const char *next_command)
{
	g_autofree char *size = g_format_size(bytes);
	g_autofree char *both = g_strdup_printf("Saved %s (%s). Next: %s", path, size, next_command);
	g_autofree char *escaped = text_escaped(both);

	/* A path or a command that was broken across lines could not be pasted. */
	if (text_width(escaped) <= SCREEN_WIDTH) {
		cli_note("%s", both);
		return;
	}

	/* The command has the whole path. */
	g_autofree char *shortened =
		text_shorten(path, SCREEN_WIDTH - strlen("Saved  ().") - text_width(size));

	cli_note("Saved %s (%s).", shortened, size);
	cli_note("Next: %s", next_command);
}
