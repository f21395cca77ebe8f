/* The size and shape of a function's code, as `inspect` shows them. */
#include <inttypes.h>
#include <math.h>

#include "read/render/listing.h"
#include "read/render/table.h"
#include "symbols/demangle.h"

#define MEASURE_NAME_WIDTH 13

/* Without the code, only the bytes can be known. */
struct measures {
	bool has_code;
	uint64_t bytes;
	uint64_t instructions;
	uint64_t basic_blocks;
	uint64_t operands;
	uint64_t sampled_bytes;
};

/* Also sets *@signature, to NULL or to a string that the caller frees. */
static struct measures measure(const struct annotation *annotation, char **signature)
{
	const struct profile *profile = annotation->code->profile;
	const struct profile_function *row = profile_function(profile, annotation->function->function);
	const struct annotated_body *body = annotation->bodies->pdata[0];
	struct measures measures = { .has_code = body->bytes, .bytes = body->bytes ?: row->size };

	for (size_t i = 0; i < body->instructions->len; i++) {
		const struct annotated_instruction *instruction = body_instruction(body, i);

		measures.instructions += instruction->size > 0;
		measures.basic_blocks += instruction->starts_block;
		measures.operands += instruction->operands;
		measures.sampled_bytes += instruction->has_ticks ? instruction->size : 0;
	}
	*signature = row->linkage_name ? demangle_fully(profile_string(profile, row->linkage_name)) : NULL;
	return measures;
}

void inspection_text(GString *out, const struct annotation *annotation, bool colour)
{
	g_autofree char *signature = NULL;
	struct measures measures = measure(annotation, &signature);

	listing_header(out, annotation, colour);
	table_fact(out, MEASURE_NAME_WIDTH, "kind", "%s%s%s", code_kind_name(annotation->function->kind),
		   annotation->machine ? ", " : "", annotation->machine ?: "");
	if (signature)
		table_fact(out, MEASURE_NAME_WIDTH, "signature", "%s", signature);
	if (annotation->bodies->len > 1)
		table_fact(out, MEASURE_NAME_WIDTH, "compilations", "%u; the figures are of the hottest",
			   annotation->bodies->len);
	if (measures.bytes)
		table_fact(out, MEASURE_NAME_WIDTH, "bytes", "%" PRIu64, measures.bytes);
	if (!measures.has_code)
		return;
	table_fact(out, MEASURE_NAME_WIDTH, "instructions", "%" PRIu64 ", of %.2f bytes each",
		   measures.instructions, (double)measures.bytes / (double)measures.instructions);
	table_fact(out, MEASURE_NAME_WIDTH, "basic blocks", "%" PRIu64, measures.basic_blocks);
	table_fact(out, MEASURE_NAME_WIDTH, "operands", "%" PRIu64, measures.operands);
	table_fact(out, MEASURE_NAME_WIDTH, "ever sampled", "%" PRIu64 " byte%s, %.1f%%",
		   measures.sampled_bytes, plural(measures.sampled_bytes),
		   percent(measures.sampled_bytes, measures.bytes));
}

void inspection_json(GString *out, const struct annotation *annotation)
{
	g_autofree char *signature = NULL;
	struct measures measures = measure(annotation, &signature);
	g_autoptr(json_t) object = function_fields(annotation);
	struct table_line line = table_json_line(object);
	double average = measures.instructions ? (double)measures.bytes / (double)measures.instructions : 0;

	table_field(&line, "signature", TEXT_CELL(signature ?: ""));
	table_field(&line, "has_code", FLAG_CELL(measures.has_code));
	table_field(&line, "compilations", COUNT_CELL(annotation->bodies->len));
	table_field(&line, "bytes", COUNT_CELL(measures.bytes));
	table_field(&line, "instructions", COUNT_CELL(measures.instructions));
	table_field(&line, "basic_blocks", COUNT_CELL(measures.basic_blocks));
	table_field(&line, "operands", COUNT_CELL(measures.operands));
	table_field(&line, "bytes_per_instruction", REAL_CELL(round(100 * average) / 100));
	table_field(&line, "sampled_bytes", COUNT_CELL(measures.sampled_bytes));
	table_field(&line, "sampled_percent", PERCENT_CELL(measures.sampled_bytes, measures.bytes));
	text_append_json(out, object, 0);
}
