/* Lists of process and thread ids, as -p, --pid and --tid take them. */
#pragma once

#include <argp.h>
#include <glib.h>
#include <stdint.h>

/* Spaces and newlines are among them so that "$(pgrep NAME)" works. */
#define ID_SEPARATORS ", \t\r\n"

/* Adds the ids of @text to @ids, as uint32_t, or ends in a usage error. */
void ids_parse(const struct argp_state *state, const char *option, const char *text, uint32_t least,
	       GArray *ids);
