#include "base/spelling.h"

#include <glib.h>

#define LETTERS_PER_ERROR 3
#define MOST_ERRORS 2
#define LEAST_PREFIX 3

/* An error is a letter that is missing, extra or wrong, or two that are swapped. Case is ignored. */
static size_t count_errors(const char *a, const char *b, size_t most)
{
	for (; *a && g_ascii_tolower(*a) == g_ascii_tolower(*b); a++)
		b++;
	if (!*a || !*b)
		return strlen(a) + strlen(b);
	if (!most)
		return 1;

	size_t missing = count_errors(a, b + 1, most - 1), extra = count_errors(a + 1, b, most - 1);
	size_t wrong = count_errors(a + 1, b + 1, most - 1);
	size_t swapped = a[0] == b[1] && a[1] == b[0] ? count_errors(a + 2, b + 2, most - 1) : most;

	return 1 + MIN(MIN(missing, extra), MIN(wrong, swapped));
}

const char *spelling_closest(const char *typed, const char *const *words)
{
	size_t allowed = MIN(strlen(typed) / LETTERS_PER_ERROR, MOST_ERRORS), fewest = allowed + 1;
	const char *closest = NULL, *longer = NULL;

	for (; *words; words++) {
		size_t errors = count_errors(typed, *words, allowed);

		if (errors < fewest) {
			fewest = errors;
			closest = *words;
		}
		if (!longer && strlen(typed) >= LEAST_PREFIX && g_str_has_prefix(*words, typed))
			longer = *words;
	}
	return closest ?: longer;
}
