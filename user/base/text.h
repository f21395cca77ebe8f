/*
 * Names come from profiled processes and from files, and may hold any bytes. These functions make them safe
 * to print. "Escaped" text is what text_escaped() returns: valid UTF-8 with nothing that a terminal acts on.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Some editors put this at the start of UTF-8 text. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define UNKNOWN_NAME "[unknown]"
/* A table shortens a wider name to this many columns, unless full names are wanted. */
#define MAX_NAME_WIDTH 64

/* Controls and invisible formatting are spelled out, as \x1b or \u202e. Invalid bytes become U+FFFD. */
char *text_escaped(const char *name);

/* In terminal columns. @text is escaped. */
size_t text_width(const char *text);

/* Escapes @name, and puts "..." in place of as much of its middle as it takes to fit @width. */
char *text_shorten(const char *name, size_t width);

/* Ends @text, which is valid UTF-8, after the last whole character within @bytes. Returns it. */
char *text_cut(char *text, size_t bytes);

/* @name in letters, digits and underscores, and starting with no digit. To be freed. */
char *text_identifier(const char *name);

/* Adds a line to @lines, which frees its elements with g_free(). */
void lines_add(GPtrArray *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);

json_t *text_json(const char *name);
json_t *texts_json(const GPtrArray *names);
json_t *count_json(uint64_t count);

/* Appends @value in ASCII. */
void text_append_json(GString *out, const json_t *value, size_t flags);

/* The length of the byte-order mark that @text starts with, or 0. */
static inline size_t bom_length(const char *text)
{
	return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);
}

/* A share of nothing is 0. */
static inline double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
