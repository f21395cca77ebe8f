#include "read/render/inspection.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "read/render/listing.h"
#include "symbols/demangle.h"

/* Without the code, only the bytes can be known. */
struct measures {
	bool has_code;
	uint64_t bytes;
	uint64_t instructions;
	uint64_t basic_blocks;
	uint64_t operands;
	uint64_t sampled_bytes;
};

static const struct profile_function *row_of(const struct annotation *annotation)
{
	return profile_function(annotation->code->profile, annotation->function->function);
}

static struct measures measure(const struct annotation *annotation)
{
	const struct annotated_body *body = annotation->bodies->pdata[0];
	struct measures measures = { .has_code = body->bytes,
				     .bytes = body->bytes ?: row_of(annotation)->size };

	for (size_t i = 0; i < body->instructions->len; i++) {
		const struct annotated_instruction *instruction = body_instruction(body, i);

		measures.instructions += instruction->size > 0;
		measures.basic_blocks += instruction->starts_block;
		measures.operands += instruction->operands;
		measures.sampled_bytes += instruction->has_ticks ? instruction->size : 0;
	}
	return measures;
}

static char *find_signature(const struct annotation *annotation)
{
	profile_id linkage_name = row_of(annotation)->linkage_name;

	return linkage_name ? demangle_fully(profile_string(annotation->code->profile, linkage_name)) : NULL;
}

G_GNUC_PRINTF(3, 4) static void append_fact(GString *out, const char *name, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *value = g_strdup_vprintf(format, arguments);
	g_autofree char *escaped = text_escaped(value);

	va_end(arguments);
	g_string_append_printf(out, "  %-14s%s\n", name, escaped);
}

void inspection_text(GString *out, const struct annotation *annotation, bool colour)
{
	struct measures measures = measure(annotation);
	g_autofree char *signature = find_signature(annotation);

	listing_header(out, annotation, colour);
	append_fact(out, "kind", "%s%s%s", code_kind_name(annotation->function->kind),
		    annotation->machine ? ", " : "", annotation->machine ?: "");
	if (signature)
		append_fact(out, "signature", "%s", signature);
	if (annotation->bodies->len > 1)
		append_fact(out, "compilations", "%u; the figures are of the hottest",
			    annotation->bodies->len);
	if (measures.bytes)
		append_fact(out, "bytes", "%" PRIu64, measures.bytes);
	if (!measures.has_code)
		return;
	append_fact(out, "instructions", "%" PRIu64 ", of %.2f bytes each", measures.instructions,
		    (double)measures.bytes / (double)measures.instructions);
	append_fact(out, "basic blocks", "%" PRIu64, measures.basic_blocks);
	append_fact(out, "operands", "%" PRIu64, measures.operands);
	append_fact(out, "ever sampled", "%" PRIu64 " byte%s, %.1f%%", measures.sampled_bytes,
		    plural(measures.sampled_bytes), percent(measures.sampled_bytes, measures.bytes));
}

void inspection_json(GString *out, const struct annotation *annotation)
{
	struct measures measures = measure(annotation);
	g_autofree char *signature = find_signature(annotation);
	g_autoptr(json_t) object = function_fields(annotation);
	double average = measures.instructions ? (double)measures.bytes / (double)measures.instructions : 0;

	json_object_update_new(object, json_pack("{so sb so so so so so sf so so}", "signature",
						 text_json(signature ?: ""), "has_code", measures.has_code,
						 "compilations", count_json(annotation->bodies->len), "bytes",
						 count_json(measures.bytes), "instructions",
						 count_json(measures.instructions), "basic_blocks",
						 count_json(measures.basic_blocks), "operands",
						 count_json(measures.operands), "bytes_per_instruction",
						 round(100 * average) / 100, "sampled_bytes",
						 count_json(measures.sampled_bytes), "sampled_percent",
						 percent_json(measures.sampled_bytes, measures.bytes)));
	text_append_json(out, object, 0);
}
