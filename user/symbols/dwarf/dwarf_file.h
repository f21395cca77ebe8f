/* One file's DWARF, opened in a DWARF worker, and the test that tells live code from dropped code. */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "binary/binary.h"

struct dwarf_file {
	const struct binary *binary;
	Dwarf *dwarf;
	struct cursor line_tables; /* all of .debug_line */
	GArray *code_sections;     /* a range index */
};

/*
 * Opens the DWARF that lines need, or returns NULL. The file is mapped and libdw trusts it, so this is for
 * DWARF workers only. It lasts until the worker exits.
 */
struct dwarf_file *dwarf_file_open(const struct binary *binary);

/*
 * Whether a range that DWARF gives starts in the file's code. A linker keeps the DWARF of the code that it
 * drops, and puts a tombstone where the address was: 0, 1, -1 or -2, or with gold the offset in the dropped
 * section. Only that last kind can lie in the code, and so pass this test.
 */
bool dwarf_file_is_live(const struct dwarf_file *file, uint64_t start, uint64_t end);

/* An attribute of @die, or of the declaration or abstract instance that it completes. NULL if it has none. */
const char *die_string(Dwarf_Die *die, unsigned int name);
const char *die_linkage_name(Dwarf_Die *die);
