#include "read/analysis/annotate/histogram.h"

#include "base/hash.h"
#include "base/text.h"
#include "read/analysis/annotate/annotation.h"
#include "read/analysis/summary.h"

#define BLOCK_START "[block start]"
#define NOT_INTERPRETED "[no bytecode]"

const struct histogram_key_info histogram_keys[HISTOGRAM_KEY_COUNT] = {
	[HISTOGRAM_LINE] = { "line", OF_LINES, false },
	[HISTOGRAM_OPCODE] = { "opcode", OF_OPCODES, false },
	[HISTOGRAM_OPCODE_PAIR] = { "opcode-pair", OF_OPCODES, true },
	[HISTOGRAM_BYTECODE] = { "bytecode", OF_BYTECODES, false },
	[HISTOGRAM_BYTECODE_PAIR] = { "bytecode-pair", OF_BYTECODES, true },
};

struct histogram_builder {
	struct histogram *histogram;
	GHashTable *by_identity;
};

static const char *keep_text(const struct histogram_builder *builder, const char *text)
{
	return text_set_keep(builder->histogram->texts, text ?: "");
}

/* The costs of the row for @identity, which is taken. A new row is a copy of @model. */
static struct cost *costs_for(struct histogram_builder *builder, char *identity,
			      const struct histogram_row *model)
{
	struct histogram_row *row = g_hash_table_lookup(builder->by_identity, identity);

	if (!row) {
		row = g_malloc0(sizeof(*row) + builder->histogram->code->events->count * sizeof(struct cost));
		row->name = keep_text(builder, model->name);
		row->library = keep_text(builder, model->library);
		row->function = keep_text(builder, model->function);
		row->file = keep_text(builder, model->file);
		row->line = model->line;
		row->script_thread = model->script_thread;
		row->opcode = keep_text(builder, model->opcode);
		row->mnemonic = keep_text(builder, model->mnemonic);
		row->previous_opcode = keep_text(builder, model->previous_opcode);
		row->previous_mnemonic = keep_text(builder, model->previous_mnemonic);
		g_ptr_array_add(builder->histogram->rows, row);
	}
	g_hash_table_insert(builder->by_identity, identity, row);
	return row->self;
}

/* A line that is in several functions is named after the hottest, which comes first. */
static void add_line(struct histogram_builder *builder, const struct hot_function *function,
		     const struct hit *hit, bool no_inline)
{
	const struct hot_code *code = builder->histogram->code;
	const struct profile *profile = code->profile;
	const struct profile_line *line = profile_line(profile, hit->line);
	profile_id build =
		symbol_index_library(code->symbol_index, profile_function(profile, hit->function)->library);
	struct histogram_row model = { .name = UNKNOWN_NAME, .library = function->library_name };
	g_autofree char *name = NULL;

	while (no_inline && line->caller)
		line = profile_line(profile, line->caller);
	if (line->file && line->number) {
		/* A script's line may be inlined into any other script. */
		if (function->script_thread) {
			model.library =
				symbol_index_symbol(code->symbol_index,
						    symbol_index_innermost(code->symbol_index, hit->function,
									   line->name ? hit->line : 0))
					.library_name;
			model.script_thread = function->script_thread;
			build = 0;
		}
		model.file = profile_string(profile, line->file);
		model.line = line->number;
		model.name = name = g_strdup_printf("%s:%u", model.file, model.line);
		model.function = line->name ? profile_string(profile, line->name) : function->name;
	}
	cost_add(&costs_for(builder, g_strdup_printf("%u %s", build, model.name), &model)[hit->event],
		 hit->cost);
}

/* @model has the mnemonics and opcodes that are known. With no mnemonic, the row has its name. */
static struct cost *costs_of_instruction(struct histogram_builder *builder, struct histogram_row model)
{
	g_autofree char *pair = NULL;

	model.name = model.mnemonic ?: model.name;
	if (model.mnemonic && builder->histogram->key->is_of_pairs) {
		model.previous_mnemonic = model.previous_mnemonic ?: BLOCK_START;
		model.name = pair = g_strconcat(model.previous_mnemonic, " -> ", model.mnemonic, NULL);
	} else {
		model.previous_mnemonic = model.previous_opcode = NULL;
	}
	return costs_for(builder, g_strjoin(";", model.name, model.opcode, model.previous_opcode, NULL),
			 &model);
}

static void add_bytecode(struct histogram_builder *builder, const struct hit *hit)
{
	const struct profile *profile = builder->histogram->code->profile;
	const struct profile_line *line = profile_line(profile, hit->line);
	g_autofree char *code = g_strdup_printf("%u", line->bytecode);
	g_autofree char *previous = g_strdup_printf("%u", line->previous_bytecode);
	struct histogram_row model = { .name = NOT_INTERPRETED };

	if (line->bytecode_name) {
		model.mnemonic = profile_string(profile, line->bytecode_name);
		model.opcode = code;
	}
	if (line->previous_bytecode_name) {
		model.previous_mnemonic = profile_string(profile, line->previous_bytecode_name);
		model.previous_opcode = previous;
	}
	cost_add(&costs_of_instruction(builder, model)[hit->event], hit->cost);
}

static void add_instruction(struct histogram_builder *builder,
			    const struct annotated_instruction *instruction)
{
	struct histogram_row model = { .name = UNKNOWN_NAME };

	if (instruction->size) {
		model.mnemonic = instruction->mnemonic;
		model.opcode = instruction->opcode;
	}
	if (instruction->size && !instruction->starts_block) {
		model.previous_mnemonic = instruction[-1].mnemonic;
		model.previous_opcode = instruction[-1].opcode;
	}

	struct cost *costs = costs_of_instruction(builder, model);

	for (size_t i = 0; i < builder->histogram->code->events->count; i++)
		cost_add(&costs[i], instruction->self[i]);
}

static void add_instructions(struct histogram_builder *builder, const struct hot_function *function)
{
	g_autoptr(Annotation) annotation = annotation_create_sparse(builder->histogram->code, function);

	for (size_t number = 0; number < annotation->bodies->len; number++) {
		const struct annotated_body *body = annotation->bodies->pdata[number];

		for (size_t i = 0; i < body->instructions->len; i++)
			if (body_instruction(body, i)->has_ticks)
				add_instruction(builder, body_instruction(body, i));
	}
}

static int compare_rows(const void *left, const void *right, void *events)
{
	const struct histogram_row *a = *(struct histogram_row *const *)left;
	const struct histogram_row *b = *(struct histogram_row *const *)right;

	return costs_compare(a->self, b->self, GPOINTER_TO_SIZE(events)) ?: strcmp(a->name, b->name);
}

struct histogram *histogram_create(const struct hot_code *code, enum histogram_key key, bool no_inline)
{
	struct histogram *histogram = g_new(struct histogram, 1);
	g_autoptr(GHashTable) by_identity = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	struct histogram_builder builder = { histogram, by_identity };

	*histogram = (struct histogram){ code, &histogram_keys[key], g_ptr_array_new_with_free_func(g_free),
					 text_set_create(), .notes = g_ptr_array_new_with_free_func(g_free) };
	for (size_t number = 0; number < code->functions->len; number++) {
		const struct hot_function *function = code->functions->pdata[number];

		if (histogram->key->source == OF_OPCODES) {
			add_instructions(&builder, function);
			continue;
		}
		for (size_t i = 0; i < function->hits->len; i++) {
			const struct hit *hit = &g_array_index(function->hits, struct hit, i);

			if (histogram->key->source == OF_LINES)
				add_line(&builder, function, hit, no_inline);
			else
				add_bytecode(&builder, hit);
		}
	}
	g_ptr_array_sort_with_data(histogram->rows, compare_rows, GSIZE_TO_POINTER(code->events->count));
	return histogram;
}

void histogram_destroy(struct histogram *histogram)
{
	g_ptr_array_unref(histogram->rows);
	g_hash_table_unref(histogram->texts);
	g_ptr_array_unref(histogram->notes);
	g_free(histogram);
}

static const struct source_file *find_source(struct histogram *histogram, struct sources *sources,
					     struct source_request request)
{
	char *objection = NULL;
	const struct source_file *file = sources_find(sources, request, &objection);

	if (!file && !objection)
		objection = sources_explain_absence(request.path);
	if (objection)
		g_ptr_array_add(histogram->notes, objection);
	return file;
}

void histogram_add_source(struct histogram *histogram, struct sources *sources, size_t count)
{
	const struct profile *profile = histogram->code->profile;
	uint64_t recorded_ns = summarize(profile, NULL).end_ns;
	g_autoptr(GHashTable) numbers_by_file =
		g_hash_table_new_full(hash_text, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) files = g_hash_table_new(hash_text, g_str_equal);

	/* All of a file's lines decide whether it is the one that ran. */
	for (size_t i = 0; i < histogram->rows->len; i++) {
		const struct histogram_row *row = histogram->rows->pdata[i];

		if (!g_hash_table_contains(numbers_by_file, row->file))
			g_hash_table_insert(numbers_by_file, (char *)row->file,
					    g_array_new(FALSE, FALSE, sizeof(uint32_t)));
		g_array_append_val(g_hash_table_lookup(numbers_by_file, row->file), row->line);
	}
	for (size_t i = 0; i < MIN(count, histogram->rows->len); i++) {
		struct histogram_row *row = histogram->rows->pdata[i];
		struct source_request request = { row->file, recorded_ns,
						  g_hash_table_lookup(numbers_by_file, row->file),
						  row->script_thread, profile };

		if (row->script_thread && !g_hash_table_contains(files, row->file))
			g_hash_table_insert(files, (char *)row->file,
					    (void *)find_source(histogram, sources, request));

		const struct source_file *file =
			row->script_thread ? g_hash_table_lookup(files, row->file) : NULL;
		g_autofree char *text = file ? source_file_line(file, row->line) : NULL;

		row->source = text ? text_set_keep(histogram->texts, g_strchug(text)) : NULL;
		histogram->has_source |= file != NULL;
	}
}

double histogram_unknown_percent(const struct histogram *histogram)
{
	const char *name = histogram->key->source == OF_BYTECODES ? NOT_INTERPRETED : UNKNOWN_NAME;
	uint64_t unknown = 0;

	for (size_t i = 0; i < histogram->rows->len; i++) {
		const struct histogram_row *row = histogram->rows->pdata[i];

		unknown += g_str_equal(row->name, name) ? row->self->weight : 0;
	}
	return percent(unknown, histogram->code->totals->weight);
}
