/* Looks for symbols by name in .symtab, which also has those that a file does not export. */
#pragma once

#include "binary/dynamic.h"

/*
 * Sets the member of @found for each of the @count @names that a 64-bit file defines. The table has no index,
 * so all of it is read, unless it is over 64 MB.
 */
void full_symbols_find(const struct binary *binary, const char *const *names, size_t count,
		       struct exported_symbol *found);
