/*
 * Makes a function's name fit a column. What a reader needs most is at its end, the method's own name, so
 * the other parts go first: parameters, then template arguments, then namespaces and classes from the left.
 * "..." stands for each part that went.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Escapes @name, and shortens it to at most @width columns. To be freed. */
char *function_name_shorten(const char *name, size_t width);

/* Whether @text is @name as a view may print it: as it is, escaped, or shortened to any width. */
bool function_name_is_spelled(const char *name, const char *text);
