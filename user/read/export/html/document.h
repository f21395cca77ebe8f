/* The HTML file around a page's data: its markup, style and script, and the policy that allows no others. */
#pragma once

#include <jansson.h>

#include "read/analysis/stack_tree.h"

/*
 * A page's data is one JSON object, which script/data.js describes. This starts it with @fields, and with the
 * labels and nodes of @tree. The caller may append more members, each after a comma.
 */
GString *document_begin(const json_t *fields, const struct stack_tree *tree);

/* Appends numbers to the JSON array that is open at the end of @data. */
void document_add_numbers(GString *data, const uint64_t *numbers, size_t count);

/* Closes @data, and appends the whole file to @out. @title need not be escaped. */
void document_finish(GString *out, GString *data, const char *title);

/* The page puts names only into text nodes, but controls and bidi overrides would still mislead there. */
json_t *escaped_json(const char *name);

/* A list of @texts, each escaped in the same way. */
json_t *escaped_list_json(const GPtrArray *texts);
