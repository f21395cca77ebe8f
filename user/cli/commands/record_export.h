/* `record -o x.svg` saves x.svg.sysprof, and then exports that to x.svg. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Where to save the recording if @output is the name of an export, to be freed. Otherwise NULL. */
char *record_export_source(const char *output);

/* Runs `sysprof export`, which prints its own errors. */
bool record_export_run(const char *recording, const char *output, GError **error);
