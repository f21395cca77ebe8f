#include "read/export/html/listings.h"

#include "base/text.h"
#include "read/export/html/document.h"

/* Instructions on each side of one with ticks. */
#define CONTEXT 5
/* Generated code may have been compiled thousands of times. */
#define MOST_BODIES 3

static json_t *costs_data(const struct annotation *annotation, const struct cost *costs)
{
	json_t *list = json_array();

	for (size_t i = 0; i < annotation->code->events->count; i++)
		json_array_append_new(list, json_pack("{so so}", "ticks", count_json(costs[i].ticks),
						      "weight", count_json(costs[i].weight)));
	return list;
}

static json_t *lines_data(const struct annotation *annotation)
{
	json_t *list = json_array();

	for (size_t i = 0; i < annotation->lines->len; i++) {
		const struct annotated_line *line = annotation->lines->pdata[i];

		json_array_append_new(list, json_pack("{so so so so so}", "file", escaped_json(line->file),
						      "number", count_json(line->number), "inlined",
						      escaped_json(line->inlined ?: ""), "source",
						      escaped_json(line->text ?: ""), "self",
						      costs_data(annotation, line->self)));
	}
	return list;
}

static bool is_near_ticks(const struct annotated_body *body, size_t at)
{
	for (size_t i = at - MIN(at, CONTEXT); i < MIN(at + CONTEXT + 1, body->instructions->len); i++) {
		if (body_instruction(body, i)->has_ticks)
			return true;
	}
	return false;
}

static json_t *instruction_data(const struct annotation *annotation, GHashTable *line_numbers,
				const struct annotated_instruction *instruction, size_t folded)
{
	json_int_t line = GPOINTER_TO_SIZE(g_hash_table_lookup(line_numbers, instruction->line));

	return json_pack("{so so sI so so}", "offset", count_json((uint32_t)instruction->offset), "text",
			 escaped_json(instruction->text), "line", line - 1, "folded", count_json(folded),
			 "self", costs_data(annotation, instruction->self));
}

static json_t *body_data(const struct annotation *annotation, GHashTable *line_numbers,
			 const struct annotated_body *body)
{
	json_t *list = json_array();
	size_t folded = 0;

	for (size_t i = 0; i < body->instructions->len; i++) {
		if (!is_near_ticks(body, i)) {
			folded++;
			continue;
		}
		json_array_append_new(
			list, instruction_data(annotation, line_numbers, body_instruction(body, i), folded));
		folded = 0;
	}
	return json_pack("{so so}", "instructions", list, "folded", count_json(folded));
}

json_t *listing_data(const struct annotation *annotation, uint32_t label)
{
	g_autoptr(GHashTable) line_numbers = g_hash_table_new(NULL, NULL); /* in its list, from 1 */
	json_t *bodies = json_array();

	for (size_t i = 0; i < annotation->lines->len; i++)
		g_hash_table_insert(line_numbers, annotation->lines->pdata[i], GSIZE_TO_POINTER(i + 1));
	for (size_t i = 0; i < MIN(annotation->bodies->len, MOST_BODIES); i++)
		json_array_append_new(bodies,
				      body_data(annotation, line_numbers, annotation->bodies->pdata[i]));
	return json_pack("{so so so so so so}", "label", count_json(label), "self",
			 costs_data(annotation, annotation->function->self), "notes",
			 escaped_list_json(annotation->notes), "lines", lines_data(annotation), "bodies",
			 bodies, "compilations", count_json(annotation->bodies->len));
}
