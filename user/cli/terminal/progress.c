#include "cli/terminal/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define REFRESH_NS (200 * NS_PER_MS)
#define USUAL_COLUMNS 80
#define LEAST_COLUMNS 10
#define CLEAR_LINE "\r\033[K"

void progress_show(struct progress *progress, const char *format, ...)
{
	struct winsize terminal;
	va_list arguments;

	if (!progress->wanted || monotonic_ns() - progress->shown_at < REFRESH_NS)
		return;
	progress->wanted = !ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);

	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	if (!progress->wanted || (foreground > 0 && foreground != getpgrp()))
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *escaped = text_escaped(text);
	g_autofree char *line = text_shorten(
		escaped, (terminal.ws_col >= LEAST_COLUMNS ? terminal.ws_col : USUAL_COLUMNS) - 1);

	fprintf(stderr, CLEAR_LINE "%s", line);
	progress->shown_at = monotonic_ns();
}

void progress_clear(struct progress *progress)
{
	if (progress->shown_at)
		fputs(CLEAR_LINE, stderr);
	progress->shown_at = 0;
}
