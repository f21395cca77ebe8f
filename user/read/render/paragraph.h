/* Sentences that must fit a screen. */
#pragma once

#include <glib.h>

/*
 * Appends the escaped line @text and a newline. Unless @width is 0, a longer one is broken, at the end of a
 * clause if that takes no more lines, and goes on after an indent.
 */
void paragraph_append(GString *out, const char *text, size_t width);

/* The newlines in @text. */
size_t count_lines(const char *text);
