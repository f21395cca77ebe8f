#include "collect/runtime/ruby/function.h"

#include "collect/runtime/ruby/lines.h"

#define MAX_NAME_BYTES 4096
/* Some values of enum rb_iseq_type. */
#define BODY_OF_FILE 0
#define BODY_OF_MAIN 7
#define LAST_BODY_TYPE 8

/* A part ends with a NUL. */
static const char *text_of(const struct walked_function *function, enum ruby_part part)
{
	return function->parts[part].size <= MAX_NAME_BYTES ? (const char *)function->parts[part].bytes
							    : NULL;
}

static const struct ruby_body *body_of(const struct walked_function *function)
{
	return (const struct ruby_body *)function->parts[RUBY_BODY].bytes;
}

/* A name such as "<main>" is a constant in Ruby's file, and a forked process may not have touched its page.
 */
static void fetch_constant_name(struct walked_process *process, struct walked_function *function)
{
	const struct ruby_object *string = (const void *)function->parts[RUBY_NAME_OBJECT].bytes;

	if (string && string->flags & STRING_IS_APART &&
	    walked_range_holds(process, ruby_build_of(process)->constants, string->characters))
		walked_part_fetch(process, function, RUBY_NAME, string->characters,
				  MIN(string->length, MAX_NAME_BYTES));
}

/* NULL for a class with no name, or with one that holds an address, as those in an anonymous module do. */
static const char *class_of(const struct walked_process *process, const struct walked_function *function)
{
	const char *name = text_of(function, RUBY_CLASS) ?: text_of(function, RUBY_ATTACHED);
	bool has_key = ruby_build_of(process)->layout.class_form != CLASS_WITH_FIELDS;

	if (!name || *name == '#' ||
	    (has_key && g_strcmp0(text_of(function, RUBY_CLASS_KEY), "__classpath__")))
		return NULL;
	return name;
}

/* The class goes before the method's name, which ends a label such as "block (2 levels) in each". */
static char *qualify(const char *label, const char *class, const struct walked_function *function)
{
	const char *in = function->parts[RUBY_DEFINITION].bytes ? NULL : g_strrstr(label, " in ");
	const char *method = in ? in + strlen(" in ") : label;

	/* A class body, or a string that was compiled apart, is not in the method that runs it. */
	if (!class || (*method == '<' && g_ascii_isalpha(method[1])))
		return g_strdup(label);
	return g_strdup_printf("%.*s%s%c%s", (int)(method - label), label, class,
			       function->parts[RUBY_CLASS].bytes ? '#' : '.', method);
}

/* Ruby counts columns from 0. A file's top level begins wherever its first statement does, so it has none. */
static struct source_start start_of(const struct walked_process *process,
				    const struct walked_function *function)
{
	struct cursor extent = walked_part(function, RUBY_BODY);

	cursor_bytes(&extent, ruby_build_of(process)->layout.body_extent);

	int64_t line = cursor_int(&extent, 4), column = cursor_int(&extent, 4);

	if (line <= 0 || column < 0 || body_of(function)->type == BODY_OF_FILE ||
	    body_of(function)->type == BODY_OF_MAIN)
		return (struct source_start){ 0 };
	return (struct source_start){ line, column + 1 };
}

enum function_verdict ruby_examine(struct walked_process *process, struct walked_function *function)
{
	const struct ruby_definition *definition = (const void *)function->parts[RUBY_DEFINITION].bytes;
	const struct ruby_body *body = body_of(function);
	bool is_in_c = definition && (definition->type & DEFINITION_TYPE_MASK) != DEFINITION_IN_RUBY;

	if (!is_in_c && (!body || body->type > LAST_BODY_TYPE))
		return VERDICT_UNSOUND;
	if (!function->parts[RUBY_NAME].bytes)
		fetch_constant_name(process, function);

	const char *label = text_of(function, RUBY_NAME), *path = text_of(function, RUBY_PATH);
	g_autofree char *name = label ? qualify(label, class_of(process, function), function) : NULL;

	return walked_function_name(
		function,
		(struct function_name){
			.name = name,
			.explanation =
				"The name of a Ruby method was not in memory, or it is no standard build.",
			.path = path,
			.library = path ? NULL : "[ruby]",
			.start = start_of(process, function),
			.tier = is_in_c ? TIER_UNKNOWN : TIER_INTERPRETED,
			.is_internal = is_in_c });
}

uint32_t ruby_line_of(struct walked_process *process G_GNUC_UNUSED, const struct walked_frame *frame)
{
	const struct ruby_body *body = body_of(frame->function);
	struct cursor entries = walked_part(frame->function, RUBY_LINE_ENTRIES);
	struct cursor index = walked_part(frame->function, RUBY_LINE_INDEX);

	if (!body || frame->offset == NO_OFFSET)
		return 0;

	uint32_t position = frame->offset / sizeof(uint64_t);
	uint32_t line = ruby_line_at(entries, index, position ? position - 1 : 0);

	if (frame->variant == PC_IS_PAST_OR_AT && position < body->words &&
	    ruby_line_at(entries, index, position) != line)
		return 0;
	return line;
}

void ruby_place_pc(struct walked_frame *frame, enum ruby_pc pc)
{
	const struct ruby_body *body = body_of(frame->function);
	uint32_t offset = body ? frame->offset - (uint32_t)body->code : NO_OFFSET;
	bool is_inside = body && offset % sizeof(uint64_t) == 0 && offset / sizeof(uint64_t) <= body->words;

	frame->offset = is_inside && pc != PC_IS_STALE ? offset : NO_OFFSET;
	frame->variant = pc;
}
