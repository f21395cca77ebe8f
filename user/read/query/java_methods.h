/*
 * What a table by function does for Java alone. The JDK is to Java what built-in functions are to a script,
 * but is written in the language itself. And a method's library is "[java]", which says nothing of where it
 * is.
 */
#pragma once

#include "read/query/symbol_index.h"

/* Whether a frame's self ticks go to its nearest caller of which this is not true, if it has one. */
static inline bool counts_for_caller(struct frame_class class)
{
	return class.language == LANGUAGE_JAVA && frame_is_plumbing(class);
}

/* The end of a caption, for a bit for each language that the table has. */
static inline const char *what_functions_include(unsigned int languages)
{
	return languages & 1U << LANGUAGE_JAVA ? "with the native code and JDK methods that each called"
					       : "with the native code that each called";
}

/* By symbol: the id of a method's first line that is in any stack, or 0. Read it with array_slot(). */
GArray *java_first_lines(const struct profile *profile, struct symbol_index *symbols);
