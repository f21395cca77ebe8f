#include "read/export/html/listings.h"

#include "base/text.h"
#include "read/analysis/annotate/annotation.h"
#include "read/export/html/document.h"

/* This many functions are annotated for each event. */
#define ANNOTATED_FUNCTIONS 20
/* This many instructions are shown on each side of one with ticks, and the rest are folded. */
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

static json_t *body_data(const struct annotation *annotation, GHashTable *line_numbers,
			 const struct annotated_body *body)
{
	json_t *list = json_array();
	size_t folded = 0;

	for (size_t i = 0; i < body->instructions->len; i++) {
		const struct annotated_instruction *instruction = body_instruction(body, i);
		json_int_t line = GPOINTER_TO_SIZE(g_hash_table_lookup(line_numbers, instruction->line));

		if (!is_near_ticks(body, i)) {
			folded++;
			continue;
		}
		json_array_append_new(list, json_pack("{so so sI so so}", "offset",
						      count_json((uint32_t)instruction->offset), "text",
						      escaped_json(instruction->text), "line", line - 1,
						      "folded", count_json(folded), "self",
						      costs_data(annotation, instruction->self)));
		folded = 0;
	}
	return json_pack("{so so}", "instructions", list, "folded", count_json(folded));
}

static json_t *listing_data(const struct annotation *annotation, uint32_t label)
{
	g_autoptr(GHashTable) line_numbers = g_hash_table_new(NULL, NULL); /* in its list, from 1 */
	json_t *bodies = json_array();

	for (size_t i = 0; i < annotation->lines->len; i++)
		g_hash_table_insert(line_numbers, annotation->lines->pdata[i], GSIZE_TO_POINTER(i + 1));
	for (size_t i = 0; i < MIN(annotation->bodies->len, MOST_BODIES); i++) {
		const struct annotated_body *body = annotation->bodies->pdata[i];

		if (!body->is_of_lines)
			json_array_append_new(bodies, body_data(annotation, line_numbers, body));
	}
	return json_pack("{so so so so so so}", "label", count_json(label), "self",
			 costs_data(annotation, annotation->function->self), "notes",
			 escaped_list_json(annotation->notes), "lines", lines_data(annotation), "bodies",
			 bodies, "compilations", count_json(annotation->bodies->len));
}

static int compare_in_event(const void *left, const void *right, void *context)
{
	const struct hot_function *a = *(struct hot_function *const *)left;
	const struct hot_function *b = *(struct hot_function *const *)right;
	size_t event = GPOINTER_TO_SIZE(context);

	return costs_compare(&a->self[event], &b->self[event], 1);
}

/* Pages are passed around, and the kernel's code would give away where it is loaded. */
static GPtrArray *choose_hottest(const struct hot_code *code)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();
	GPtrArray *chosen = g_ptr_array_new();

	for (size_t i = 0; i < code->functions->len; i++) {
		struct hot_function *function = code->functions->pdata[i];

		if (function->kind != CODE_KERNEL && hot_function_is_one(code, function))
			g_ptr_array_add(candidates, function);
	}
	for (size_t event = 0; event < code->events->count; event++) {
		g_ptr_array_sort_with_data(candidates, compare_in_event, GSIZE_TO_POINTER(event));
		for (size_t i = 0; i < MIN(candidates->len, ANNOTATED_FUNCTIONS); i++) {
			struct hot_function *function = candidates->pdata[i];

			if (function->self[event].ticks && !g_ptr_array_find(chosen, function, NULL))
				g_ptr_array_add(chosen, function);
		}
	}
	return chosen;
}

json_t *listings_data(const struct export_request *request, const uint32_t *labels, size_t count)
{
	if (!request->loader)
		return json_array();

	g_autoptr(HotCode) code = hot_code_create(request->result->events, request->naming.full_names);
	g_autoptr(GPtrArray) wanted = choose_hottest(code);

	code = hot_code_complete(code, wanted, *request->loader);

	g_autoptr(GPtrArray) chosen = choose_hottest(code);
	json_t *list = json_array();

	for (size_t i = 0; i < chosen->len; i++) {
		const struct hot_function *hot = chosen->pdata[i];
		const struct profile_function *function = profile_function(code->profile, hot->function);
		g_autoptr(Annotation) annotation = annotation_create(code, hot);
		uint32_t label = hot->function < count ? labels[hot->function] : 0;

		if (request->sources && annotation->lines->len)
			annotation_add_source(
				annotation, request->sources,
				library_built_ns(request->loader->io, code->profile, function->library));
		/* Of some functions, such as those of folded stacks, only the name is known. */
		if (label && (function->size || annotation->machine || annotation->lines->len))
			json_array_append_new(list, listing_data(annotation, label));
	}
	return list;
}
