/* The lines of every frame in a recording. A test that uses this must be linked with the product. */
#pragma once

#include "language.h"

/* Ticks with any frame at a line of the file whose path ends in @file. Reports show only the leaf's line. */
uint64_t ticks_at(const char *file, unsigned int line);
/* Likewise for the line of the language's script that ends in @mark. */
uint64_t ticks_at_mark(const struct language *language, const char *mark);
