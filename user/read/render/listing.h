/* The views of one annotated function: its listing for `annotate`, and its measures for `inspect`. */
#pragma once

#include <jansson.h>

#include "read/analysis/annotate/annotation.h"
#include "read/analysis/annotate/call_sites.h"
#include "read/render/table.h"

struct listing_style {
	bool unfold; /* show long stretches without ticks too */
	bool colour;
};

void listing_text(GString *out, const struct annotation *annotation, struct listing_style style);

/* Its first lines: the name, the ticks and the notes. */
void listing_header(GString *out, const struct annotation *annotation, bool colour);

/* One element of the "functions" array. */
void listing_json(GString *out, const struct annotation *annotation);

/* Generated code is measured in its hottest compilation. The JSON is likewise one element. */
void inspection_text(GString *out, const struct annotation *annotation, bool colour);
void inspection_json(GString *out, const struct annotation *annotation);

/* What annotate and inspect both say of a function: its name, library, kind, ticks and notes. */
json_t *function_fields(const struct annotation *annotation);

/* Opens the object around such elements, up to the bracket of "functions". */
void functions_json_begin(GString *out, const struct hot_code *code);

/* A function's lines with the totals of what they call. The JSON is one element of the "calls" array. */
void call_sites_text(GString *out, const struct call_sites *sites, const struct calling_function *function,
		     const struct table_style *style);
void call_sites_json(GString *out, const struct calling_function *function);
