/* The HTML file around a page's data: its markup, style and script, and the policy that allows no others. */
#pragma once

#include <jansson.h>

#include "read/analysis/stack_tree.h"

/* What a page knows of a label beyond its name, library and kind. Zeros say nothing. */
struct label_facts {
	struct frame_class class;
	const char *path; /* of its script; or NULL or "" */
	uint32_t line;    /* at which it begins there, or 0 */
};

/*
 * A page's data is one JSON object, which script/data.js describes. This starts it with @fields, and with the
 * labels and nodes of @tree. @facts has a struct label_facts for each label. The caller may append more
 * members, each after a comma.
 */
GString *document_begin(const json_t *fields, const struct stack_tree *tree, const GArray *facts);

/*
 * What script/data.js calls InLanguage. @part is the weight of the stacks that have frames of a language, out
 * of @whole. @differs says that hiding the other frames would change any stack.
 */
const char *in_language_name(bool differs, double part, double whole);

/* Appends numbers to the JSON array that is open at the end of @data. */
void document_add_numbers(GString *data, const uint64_t *numbers, size_t count);

/* Closes @data, and appends the whole file to @out. @title need not be escaped. */
void document_finish(GString *out, GString *data, const char *title);

/* The page puts names only into text nodes, but controls and bidi overrides would still mislead there. */
json_t *escaped_json(const char *name);

/* A list of @texts, each escaped in the same way. */
json_t *escaped_list_json(const GPtrArray *texts);
