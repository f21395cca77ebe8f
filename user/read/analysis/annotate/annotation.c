#include "read/analysis/annotate/annotation.h"

#include <inttypes.h>

#include "base/function_name.h"
#include "base/hash.h"
#include "base/search.h"
#include "base/text.h"
#include "profile/frame_info.h"
#include "read/analysis/summary.h"

#define MNEMONIC_WIDTH 6
#define LONGEST_INSTRUCTION 15
#define MAX_CALLEE_WIDTH 80

struct annotation_builder {
	struct annotation *annotation;
	const struct hot_code *code;
	GHashTable *lines; /* by file and number */
	uint64_t misplaced_ticks, ticks_without_line;
	bool has_bytecodes;
	bool is_sparse;
	/* Of the body that is being built. */
	struct annotated_body *body;
	profile_id function;
	uint64_t base;
	GHashTable *rows; /* in a body of lines, by line: one more than the index of its instruction */
	const struct hit *next_hit; /* the first that the disassembly has not passed */
};

const char *code_kind_name(uint32_t kind)
{
	static const char *const names[] = {
		[CODE_NATIVE] = "native", [CODE_KERNEL] = "kernel", [CODE_JIT] = "JIT"
	};

	return kind && kind < G_N_ELEMENTS(names) ? names[kind] : "unknown";
}

static struct cost *new_costs(struct annotation *annotation)
{
	struct cost *costs = g_new0(struct cost, annotation->code->events->count);

	g_ptr_array_add(annotation->costs, costs);
	return costs;
}

/* Takes @text, and adds it unless the annotation has it already. */
static void add_note(struct annotation *annotation, char *text)
{
	if (g_ptr_array_find_with_equal_func(annotation->notes, text, g_str_equal, NULL))
		g_free(text);
	else
		g_ptr_array_add(annotation->notes, text);
}

static struct annotated_line *line_for(struct annotation_builder *builder, profile_id id)
{
	const struct profile *profile = builder->code->profile;
	const struct profile_line *row = profile_line(profile, id);
	void *key = GSIZE_TO_POINTER((uint64_t)row->file << 32 | row->number);
	struct annotated_line *line = g_hash_table_lookup(builder->lines, key);

	if (line || !row->file || !row->number)
		return line;
	line = g_new(struct annotated_line, 1);
	*line = (struct annotated_line){ .file = profile_string(profile, row->file),
					 .number = row->number,
					 .inlined = row->name ? profile_string(profile, row->name) : NULL,
					 .self = new_costs(builder->annotation) };
	g_hash_table_insert(builder->lines, key, line);
	g_ptr_array_add(builder->annotation->lines, line);
	return line;
}

static const struct code_spot *spot_at(const struct annotation_builder *builder, uint64_t offset)
{
	return code_index_spot(builder->code->index, builder->function, builder->base + offset);
}

static struct annotated_instruction *add_instruction(struct annotation_builder *builder, uint64_t offset)
{
	GArray *instructions = builder->body->instructions;
	struct annotated_instruction instruction = {
		.offset = offset,
		.text = "",
		.mnemonic = "",
		.opcode = "",
		.line = line_for(builder, spot_at(builder, offset)->line),
		.self = new_costs(builder->annotation),
	};

	g_array_append_val(instructions, instruction);
	return &g_array_index(instructions, struct annotated_instruction, instructions->len - 1);
}

/* The instruction whose bytes hold @offset, or NULL. */
static struct annotated_instruction *instruction_at(const struct annotated_body *body, uint64_t offset)
{
	struct annotated_instruction *all = (struct annotated_instruction *)body->instructions->data;
	size_t count = COUNT_UP_TO(all, body->instructions->len, offset, offset);

	return count && offset - all[count - 1].offset < MAX(all[count - 1].size, 1) ? &all[count - 1] : NULL;
}

static void append_function(GString *text, const struct hot_code *code, profile_id function)
{
	g_autofree char *escaped = text_escaped(hot_code_name(code, function));
	g_autofree char *name =
		function_name_shorten(escaped, code->full_names ? SIZE_MAX : MAX_CALLEE_WIDTH);

	g_string_append(text, name);
}

static profile_id function_at(const struct annotation_builder *builder, int64_t from_start)
{
	const struct profile_function *function = profile_function(builder->code->profile, builder->function);

	return function->size ? code_index_function_at(builder->code->index, function->library,
						       function->start + from_start)
			      : 0;
}

/* Both return whether the target has a name. */
static bool append_slot(GString *text, const struct annotation_builder *builder, int64_t from_start)
{
	profile_id slot = function_at(builder, from_start);

	if (!slot || !g_str_has_suffix(hot_code_name(builder->code, slot), "@got"))
		return false;
	append_function(g_string_append(text, "  # "), builder->code, slot);
	return true;
}

static bool append_far_target(GString *text, const struct annotation_builder *builder, int64_t from_start)
{
	const struct hot_code *code = builder->code;
	const struct profile_function *function = profile_function(code->profile, builder->function);
	profile_id callee = function_at(builder, from_start);

	if (!callee) {
		g_string_append_printf(text, "<%c0x%" PRIx64 ">", from_start < 0 ? '-' : '+',
				       ABS(from_start));
		return false;
	}

	uint64_t within = function->start + from_start - profile_function(code->profile, callee)->start;

	append_function(g_string_append_c(text, '<'), code, callee);
	if (within)
		g_string_append_printf(text, "+0x%" PRIx64, within);
	g_string_append_c(text, '>');
	return true;
}

/*
 * A caller's frame has an offset inside its call instruction. A frame at the instruction's first byte was
 * interrupted there, and has called nothing.
 */
static void append_seen_callees(GString *text, const struct annotation_builder *builder,
				const struct annotated_instruction *call)
{
	const profile_id *callees = NULL;

	for (uint32_t at = call->size - 1; at > 0 && !(callees && *callees); at--)
		callees = spot_at(builder, call->offset + at)->callees;
	for (size_t i = 0; callees && i < MAX_SEEN_CALLEES - 1 && callees[i]; i++)
		append_function(g_string_append(text, i ? ", " : "  # reached "), builder->code, callees[i]);
	if (callees && callees[MAX_SEEN_CALLEES - 1])
		g_string_append(text, ", ...");
}

static void describe(struct annotation_builder *builder, struct annotated_instruction *instruction,
		     struct instruction_shape shape, const struct spelling *spelling)
{
	g_autoptr(GString) text = g_string_new(NULL);
	int64_t target = (int64_t)instruction->offset + shape.distance;
	bool is_named = false;

	g_string_printf(text, "%-*s %s", MNEMONIC_WIDTH, spelling->mnemonic, spelling->operands);
	instruction->operands = spelling->operand_count;
	if (instruction->jumps_within)
		g_string_append_printf(text, "<+0x%" PRIx64 ">", target);
	else if (shape.is_direct)
		is_named = append_far_target(text, builder, target);
	else if (shape.uses_slot)
		is_named = append_slot(text, builder, target);
	if (shape.flow == FLOW_CALL && !is_named)
		append_seen_callees(text, builder, instruction);
	instruction->text = text_set_keep(builder->annotation->texts, g_strchomp(text->str));
	instruction->mnemonic = text_set_keep(builder->annotation->texts, spelling->mnemonic);
	instruction->opcode = text_set_keep(builder->annotation->texts, spelling->opcode);
}

static bool wants_text(struct annotation_builder *builder, const struct annotated_instruction *instruction)
{
	const GArray *hits = builder->annotation->function->hits;
	const struct hit *end = &g_array_index(hits, struct hit, hits->len);
	uint64_t offset = builder->base + instruction->offset;

	while (builder->next_hit < end && builder->next_hit->offset < offset)
		builder->next_hit++;
	return !builder->is_sparse ||
	       (builder->next_hit < end &&
		builder->next_hit->offset - offset < instruction->size + LONGEST_INSTRUCTION);
}

static void disassemble(struct annotation_builder *builder, const struct instruction_set *set,
			const uint8_t *bytes)
{
	struct annotated_body *body = builder->body;
	uint64_t start = profile_function(builder->code->profile, builder->function)->start;
	bool starts_block = true;

	for (uint64_t at = 0; at < body->bytes;) {
		struct instruction_shape shape = set->measure(bytes + at, body->bytes - at);
		struct annotated_instruction *instruction = add_instruction(builder, at);
		struct spelling spelling;

		instruction->size = shape.size;
		instruction->target = at + shape.distance;
		instruction->jumps_within =
			shape.is_direct && shape.flow == FLOW_JUMP && instruction->target < body->bytes;
		if (wants_text(builder, instruction)) {
			set->spell(bytes + at, body->bytes - at, start + at, &spelling);
			describe(builder, instruction, shape, &spelling);
		}
		instruction->starts_block = starts_block;
		starts_block = shape.flow == FLOW_JUMP || shape.flow == FLOW_END;
		at += shape.size;
	}
	for (size_t i = 0; i < body->instructions->len; i++) {
		const struct annotated_instruction *jump = body_instruction(body, i);
		struct annotated_instruction *target =
			jump->jumps_within ? instruction_at(body, jump->target) : NULL;

		if (target)
			target->is_jump_target = target->starts_block = true;
	}
}

static char *explain_missing_code(const struct annotation_builder *builder)
{
	const struct profile *profile = builder->code->profile;
	const struct profile_function *function = profile_function(profile, builder->function);
	const struct profile_library *library = profile_library(profile, function->library);
	const char *name = name_or_unknown(profile, library->name);

	if (!hot_function_is_one(builder->code, builder->annotation->function))
		return g_strdup("There is no code to show, because these ticks are in no known function.");
	if (builder->body->is_of_lines && function->tier == TIER_INTERPRETED)
		return g_strdup("Interpreted code is listed by its lines. With --no-native they include the "
				"native code that they called.");
	if (function->tier == TIER_INTERPRETED && !builder->base)
		return g_strdup("It is interpreted, so these are the bytecodes that had ticks. With "
				"--no-native they include the native code that they called.");
	if (library->kind == CODE_JIT && !function->tier && !builder->base && library->name &&
	    !library->path && !g_str_equal(name, GENERATED_LIBRARY))
		return g_strdup("It is built into its runtime, so there is no source to show. With "
				"--no-native its ticks count for the lines that called it.");
	if (!function->size && !event_has(builder->code->events->each, RUN_COUNTERS))
		return g_strdup("There is no code to show, because another tool's file does not say where a "
				"function's code is.");
	if (library->kind == CODE_JIT)
		return g_strdup(
			"The recording lacks this generated code: it could not be read from a jitdump or "
			"from the running process, or there was no more room for it.");
	if (function->size > PROFILE_MAX_CODE)
		return g_strdup("There is no code to show, because the function is larger than 1 MiB.");
	if (library->kind == CODE_KERNEL && (!library->build_id || !function->start))
		return g_strdup(
			"There is no code to show: recordings hold none of the kernel's, and only that of "
			"its main image can be found again.");
	if (library->kind == CODE_KERNEL)
		return g_strdup_printf(
			"Recordings hold no kernel code. Install the kernel's debug package, give "
			"its vmlinux (build id %s) with --debug-dir, or run as root where that "
			"kernel is running and has /proc/kcore.",
			profile_string(profile, library->build_id));
	if (!library->build_id)
		return g_strdup_printf(
			"The recording lacks this function's code, and %s has no build id to be "
			"found by. Link it with --build-id.",
			name);
	return g_strdup_printf(
		"The recording lacks this function's code, and no %s with build id %s was found. "
		"Give its folder with --debug-dir.",
		name, profile_string(profile, library->build_id));
}

static void add_code(struct annotation_builder *builder, const struct profile_code *piece)
{
	const struct profile *profile = builder->code->profile;
	const struct profile_function *function = profile_function(profile, builder->function);
	uint32_t machine = profile_library(profile, function->library)->machine;
	const struct instruction_set *set = instruction_set_for(machine);
	g_autoptr(GError) error = NULL;
	struct annotation *annotation = builder->annotation;

	if (!piece) {
		add_note(annotation, explain_missing_code(builder));
	} else if (!set) {
		add_note(annotation,
			 g_strdup_printf("sysprof cannot decode the instructions of ELF machine %u.",
					 machine));
	} else if (set->load && !set->load(&error)) {
		add_note(annotation, g_strconcat(error->message, ".", NULL));
	} else {
		annotation->machine = set->name;
		builder->body->bytes = MIN(piece->size, function->size ?: piece->size);
		disassemble(builder, set, piece->bytes);
	}
}

static struct annotated_instruction *row_of_line(struct annotation_builder *builder,
						 struct annotated_line *line)
{
	GArray *rows = builder->body->instructions;
	size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->rows, line));

	if (!number) {
		struct annotated_instruction row = { .text = "",
						     .mnemonic = "",
						     .opcode = "",
						     .line = line,
						     .self = new_costs(builder->annotation) };

		number = g_array_append_val(rows, row)->len;
		g_hash_table_insert(builder->rows, line, GSIZE_TO_POINTER(number));
	}
	return &g_array_index(rows, struct annotated_instruction, number - 1);
}

static void add_hit(struct annotation_builder *builder, const struct hit *hit)
{
	const struct profile *profile = builder->code->profile;
	struct annotated_line *line = line_for(builder, hit->line);
	uint64_t offset = builder->body->is_of_lines ? 0 : hit->offset - builder->base;
	/* Hits come in order, so one that is past the code goes last. */
	struct annotated_instruction *instruction =
		builder->body->is_of_lines ? row_of_line(builder, line) : instruction_at(builder->body, offset) ?: add_instruction(builder, offset);

	instruction->line = line ?: instruction->line;
	instruction->has_ticks = true;
	if (profile_line(profile, hit->line)->bytecode_name)
		instruction->text = profile_string(profile, profile_line(profile, hit->line)->bytecode_name);
	cost_add(&instruction->self[hit->event], hit->cost);
	cost_add(&builder->body->self[hit->event], hit->cost);
	if (instruction->line)
		cost_add(&instruction->line->self[hit->event], hit->cost);
	else if (!hit->event)
		builder->ticks_without_line += hit->cost.ticks;
	if (instruction->offset != offset)
		builder->misplaced_ticks += hit->cost.ticks;
}

static bool is_in_script(const struct annotation *annotation)
{
	const struct profile *profile = annotation->code->profile;

	return library_is_script(
		profile_library(profile, profile_function(profile, annotation->function->function)->library));
}

static void begin_body(struct annotation_builder *builder, const struct hit *first)
{
	struct annotation *annotation = builder->annotation;

	builder->function = first->function;
	builder->next_hit = first;
	builder->base = hit_base(annotation->function, first);
	builder->body = g_new0(struct annotated_body, 1);
	builder->body->instructions = g_array_new(FALSE, FALSE, sizeof(struct annotated_instruction));
	builder->body->self = new_costs(annotation);
	builder->body->tier = profile_function(builder->code->profile, first->function)->tier;
	g_ptr_array_add(annotation->bodies, builder->body);

	/* An interpreter runs no compilation, not even one that has the same offsets. */
	bool is_interpreted =
		is_in_script(annotation) && builder->body->tier == TIER_INTERPRETED && !builder->base;
	const struct profile_code *piece =
		is_interpreted ? NULL : hit_code(builder->code, annotation->function, first);

	builder->body->is_of_lines = is_in_script(annotation) && !piece && !builder->has_bytecodes;
	g_hash_table_remove_all(builder->rows);
	add_code(builder, piece);
}

int annotated_lines_compare(const struct annotated_line *a, const struct annotated_line *b)
{
	if (!a || !b)
		return !a - !b;
	return strcmp(a->file, b->file) ?: (a->number > b->number) - (a->number < b->number);
}

static int compare_rows(const void *left, const void *right)
{
	return annotated_lines_compare(((const struct annotated_instruction *)left)->line,
				       ((const struct annotated_instruction *)right)->line);
}

static void add_bodies(struct annotation_builder *builder)
{
	const struct profile *profile = builder->code->profile;
	const struct hot_function *function = builder->annotation->function;
	const struct hit *hits = (const struct hit *)function->hits->data, *end = hits + function->hits->len;

	for (const struct hit *hit = hits; hit < end; hit++)
		builder->has_bytecodes |= profile_line(profile, hit->line)->bytecode_name != 0;
	for (const struct hit *hit = hits; hit < end; hit++) {
		if (!builder->body || hit_base(function, hit) != builder->base ||
		    profile_function(profile, hit->function)->tier != builder->body->tier)
			begin_body(builder, hit);
		add_hit(builder, hit);
	}
	for (size_t i = 0; i < builder->annotation->bodies->len; i++) {
		const struct annotated_body *body = builder->annotation->bodies->pdata[i];

		if (body->is_of_lines)
			g_array_sort(body->instructions, compare_rows);
	}
}

static void add_notes_on_ticks(const struct annotation_builder *builder)
{
	struct annotation *annotation = builder->annotation;
	uint64_t inlined = annotation->function->inlined_ticks, without_line = builder->ticks_without_line;

	if (builder->misplaced_ticks)
		add_note(annotation,
			 g_strdup_printf("%" PRIu64 " tick%s fell inside an instruction, and count there. "
					 "The code was patched, holds data, or jumps over a prefix.",
					 builder->misplaced_ticks, plural(builder->misplaced_ticks)));
	if (without_line && is_in_script(annotation))
		add_note(annotation,
			 g_strdup_printf("No line is given for %" PRIu64 " tick%s: " WHY_SCRIPTS_LACK_LINES,
					 without_line, plural(without_line)));
	if (inlined)
		add_note(annotation, g_strdup_printf("It has %" PRIu64
						     " more tick%s where it was inlined into its callers. "
						     "`sysprof report --by line` counts them too.",
						     inlined, plural(inlined)));
}

static void body_destroy(void *data)
{
	struct annotated_body *body = data;

	g_array_unref(body->instructions);
	g_free(body);
}

static int compare_bodies(const void *left, const void *right, void *events)
{
	return costs_compare((*(struct annotated_body *const *)left)->self,
			     (*(struct annotated_body *const *)right)->self, GPOINTER_TO_SIZE(events));
}

static int compare_lines(const void *left, const void *right, void *events)
{
	return costs_compare((*(struct annotated_line *const *)left)->self,
			     (*(struct annotated_line *const *)right)->self, GPOINTER_TO_SIZE(events));
}

static struct annotation *create(const struct hot_code *code, const struct hot_function *function,
				 bool is_sparse)
{
	struct annotation *annotation = g_new(struct annotation, 1);
	g_autoptr(GHashTable) lines = g_hash_table_new(hash_number, NULL);
	g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
	struct annotation_builder builder = {
		.annotation = annotation, .code = code, .lines = lines, .rows = rows, .is_sparse = is_sparse
	};

	*annotation = (struct annotation){ .code = code,
					   .function = function,
					   .bodies = g_ptr_array_new_with_free_func(body_destroy),
					   .lines = g_ptr_array_new_with_free_func(g_free),
					   .context = g_ptr_array_new_with_free_func(g_free),
					   .notes = g_ptr_array_new_with_free_func(g_free),
					   .texts = text_set_create(),
					   .costs = g_ptr_array_new_with_free_func(g_free) };
	add_bodies(&builder);
	g_ptr_array_sort_with_data(annotation->bodies, compare_bodies, GSIZE_TO_POINTER(code->events->count));
	g_ptr_array_sort_with_data(annotation->lines, compare_lines, GSIZE_TO_POINTER(code->events->count));
	add_notes_on_ticks(&builder);
	return annotation;
}

struct annotation *annotation_create(const struct hot_code *code, const struct hot_function *function)
{
	return create(code, function, false);
}

struct annotation *annotation_create_sparse(const struct hot_code *code, const struct hot_function *function)
{
	return create(code, function, true);
}

void annotation_destroy(struct annotation *annotation)
{
	g_ptr_array_unref(annotation->bodies);
	g_ptr_array_unref(annotation->lines);
	g_ptr_array_unref(annotation->context);
	g_ptr_array_unref(annotation->notes);
	g_ptr_array_unref(annotation->costs);
	g_hash_table_unref(annotation->texts);
	g_free(annotation);
}

/* A line may be added more than once. */
static void add_context(struct annotation *annotation, const struct source_file *file,
			const struct annotated_line *line)
{
	uint32_t last = MIN(line->number + CONTEXT_LINES, source_file_length(file));

	for (uint32_t number = line->number - MIN(line->number - 1, CONTEXT_LINES); number <= last;
	     number++) {
		g_autofree char *text = source_file_line(file, number);
		struct annotated_line near = { line->file, number,
					       .text = text_set_keep(annotation->texts, text) };

		g_ptr_array_add(annotation->context, g_memdup2(&near, sizeof(near)));
	}
}

static int compare_places(const void *left, const void *right)
{
	return annotated_lines_compare(*(struct annotated_line *const *)left,
				       *(struct annotated_line *const *)right);
}

/* @lines are all of one file. */
static void add_text(struct annotation *annotation, struct sources *sources, const GPtrArray *lines,
		     uint64_t compiled_ns)
{
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct annotated_line **all = (struct annotated_line **)lines->pdata;
	char *objection = NULL;

	for (size_t i = 0; i < lines->len; i++)
		g_array_append_val(numbers, all[i]->number);

	const struct source_file *file = sources_find(
		sources,
		(struct source_request){ all[0]->file, compiled_ns, numbers,
					 annotation->function->script_thread, annotation->code->profile },
		&objection);

	if (!file && !objection && all[0] == annotation->lines->pdata[0])
		objection = sources_explain_absence(all[0]->file);
	if (objection)
		add_note(annotation, objection);
	for (size_t i = 0; file && i < lines->len; i++) {
		g_autofree char *text = source_file_line(file, all[i]->number);

		all[i]->text = text_set_keep(annotation->texts, text);
		if (is_in_script(annotation))
			add_context(annotation, file, all[i]);
	}
}

void annotation_add_source(struct annotation *annotation, struct sources *sources, uint64_t built_ns)
{
	uint64_t recorded_ns = summarize(annotation->code->profile, NULL).end_ns;
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) by_path = g_hash_table_new(hash_text, g_str_equal);

	for (size_t i = 0; i < annotation->lines->len; i++) {
		struct annotated_line *line = annotation->lines->pdata[i];
		GPtrArray *lines = g_hash_table_lookup(by_path, line->file);

		if (!lines) {
			g_ptr_array_add(files, lines = g_ptr_array_new());
			g_hash_table_insert(by_path, (char *)line->file, lines);
		}
		g_ptr_array_add(lines, line);
	}
	for (size_t i = 0; i < files->len; i++)
		add_text(annotation, sources, files->pdata[i], MIN(built_ns, recorded_ns));
	g_ptr_array_sort(annotation->context, compare_places);
}
