/* The size and shape of a function's code, as `inspect` shows them. */
#pragma once

#include "read/analysis/annotate/annotation.h"

/* Generated code is measured in its hottest compilation. */
void inspection_text(GString *out, const struct annotation *annotation, bool colour);

/* One element of the "functions" array. */
void inspection_json(GString *out, const struct annotation *annotation);
