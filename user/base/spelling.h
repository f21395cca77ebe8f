/* Guesses which word was meant, for messages about a name that does not exist. */
#pragma once

/*
 * The one of @words, which end in NULL, that is the fewest typing errors away from @typed; or failing that,
 * the first that starts with it. NULL if none is close.
 */
const char *spelling_closest(const char *typed, const char *const *words);
