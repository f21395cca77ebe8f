#include "read/analysis/summary.h"
#include "read/render/columns.h"
#include "read/render/heading.h"
#include "read/render/listing.h"

static void set_costs(json_t *object, const struct hot_code *code, const struct cost *costs,
		      const struct cost *wholes)
{
	struct table_line line = table_json_line(object);

	table_field(&line, "self", COUNT_CELL(costs->ticks));
	put_self_fields(&line, code->events, costs, wholes);
}

json_t *function_fields(const struct annotation *annotation)
{
	const struct hot_function *function = annotation->function;
	json_t *object = json_pack("{so so ss}", "name", text_json(function->name), "library",
				   text_json(function->library_name), "kind", code_kind_name(function->kind));

	set_costs(object, annotation->code, function->self, annotation->code->totals);
	json_object_set_new(object, "notes", texts_json(annotation->notes));
	return object;
}

void functions_json_begin(GString *out, const struct hot_code *code)
{
	g_autoptr(json_t) head = json_pack("{so so}", "event", text_json(code->events->each->name),
					   "total_ticks", count_json(code->totals->ticks));

	input_add_json(head, code->events->each->input);
	text_append_json(g_string_append_c(out, '{'), head, JSON_EMBED);
	g_string_append(out, ", \"functions\": [");
}

static void set_source_line(json_t *object, const struct annotated_line *line)
{
	json_object_set_new(object, "file", text_json(line ? line->file : ""));
	json_object_set_new(object, "line", count_json(line ? line->number : 0));
}

static void append_lines(GString *out, const struct annotation *annotation)
{
	for (size_t i = 0; i < annotation->lines->len; i++) {
		const struct annotated_line *line = annotation->lines->pdata[i];
		g_autoptr(json_t) object = json_object();

		set_source_line(object, line);
		set_costs(object, annotation->code, line->self, annotation->function->self);
		json_object_set_new(object, "inlined", text_json(line->inlined ?: ""));
		json_object_set_new(object, "source", line->text ? text_json(line->text) : json_null());
		text_append_json(g_string_append(out, i ? ",\n    " : "\n    "), object, 0);
	}
}

static void append_body(GString *out, const struct annotation *annotation, size_t number)
{
	const struct annotated_body *body = annotation->bodies->pdata[number];

	for (size_t i = 0; i < body->instructions->len; i++) {
		const struct annotated_instruction *instruction = body_instruction(body, i);
		g_autoptr(json_t) object =
			json_pack("{so so so}", "offset", count_json(instruction->offset), "size",
				  count_json(instruction->size), "text", text_json(instruction->text));

		set_costs(object, annotation->code, instruction->self, annotation->function->self);
		set_source_line(object, instruction->line);
		if (instruction->jumps_within)
			json_object_set_new(object, "target", count_json(instruction->target));
		if (annotation->function->kind == CODE_JIT) {
			json_object_set_new(object, "compilation", count_json(number + 1));
			json_object_set_new(object, "tier", json_string(tier_name(body->tier)));
		}
		text_append_json(g_string_append(out, number || i ? ",\n    " : "\n    "), object, 0);
	}
}

void listing_json(GString *out, const struct annotation *annotation)
{
	g_autoptr(json_t) head = function_fields(annotation);
	uint64_t start = profile_function(annotation->code->profile, annotation->function->function)->start;

	json_object_set_new(head, "start", count_json(start));
	text_append_json(g_string_append_c(out, '{'), head, JSON_EMBED);
	append_lines(g_string_append(out, ", \"lines\": ["), annotation);
	g_string_append(out, "\n  ], \"instructions\": [");
	for (size_t i = 0; i < annotation->bodies->len; i++)
		append_body(out, annotation, i);
	g_string_append(out, "\n  ]}");
}
