#include "read/analysis/stack_tree.h"

#include <stddef.h>

#include "base/hash.h"
#include "base/text.h"
#include "read/analysis/call_paths.h"

#define NODE_SHAPE ((struct table_shape){ sizeof(struct flame_node), sizeof(struct flame_node) })

const char *const frame_kind_names[FRAME_KIND_COUNT] = { "native",  "kernel",    "JIT",    "inlined",
							 "unknown", "truncated", "process" };

struct flame *flame_create(void)
{
	struct flame *flame = g_new(struct flame, 1);

	flame->labels = g_array_new(FALSE, FALSE, sizeof(struct flame_label));
	flame->texts = text_set_create();
	table_init(&flame->nodes, NODE_SHAPE);
	flame_add_label(flame, "all", "", FRAME_GROUP);
	flame_add_label(flame, "[truncated]", "", FRAME_TRUNCATED);
	return flame;
}

void flame_destroy(struct flame *flame)
{
	if (!flame)
		return;
	g_array_unref(flame->labels);
	g_hash_table_unref(flame->texts);
	table_deinit(&flame->nodes);
	g_free(flame);
}

static const char *keep_escaped(struct flame *flame, const char *name)
{
	g_autofree char *escaped = text_escaped(name);

	return text_set_keep(flame->texts, escaped);
}

uint32_t flame_add_label(struct flame *flame, const char *name, const char *library, enum frame_kind kind)
{
	struct flame_label label = { keep_escaped(flame, name), keep_escaped(flame, library), kind };

	return g_array_append_val(flame->labels, label)->len - 1;
}

uint32_t flame_descend(struct flame *flame, uint32_t parent, uint32_t label)
{
	return table_intern(&flame->nodes, NODE_SHAPE, &(struct flame_node){ parent, label });
}

struct flame_node flame_node(const struct flame *flame, uint32_t number)
{
	return *(const struct flame_node *)table_row(&flame->nodes, NODE_SHAPE, number);
}

enum frame_kind frame_kind_of_code(enum code_kind kind)
{
	switch (kind) {
	case CODE_NATIVE:
		return FRAME_NATIVE;
	case CODE_KERNEL:
		return FRAME_KERNEL;
	case CODE_JIT:
		return FRAME_JIT;
	default:
		return FRAME_UNKNOWN;
	}
}

static enum frame_kind frame_kind_of(const struct profile *profile, struct symbol symbol)
{
	return symbol.inlined ? FRAME_INLINED
			      : frame_kind_of_code(profile_library(profile, symbol.library)->kind);
}

/* A stack that has been added. */
struct known_stack {
	profile_id process_name;
	profile_id stack;
	uint32_t truncated;
	uint32_t node;
};

#define KNOWN_SHAPE ((struct table_shape){ sizeof(struct known_stack), offsetof(struct known_stack, node) })

struct flame_builder {
	struct flame *flame;
	const struct profile *profile;
	struct symbol_index *symbol_index;
	GArray *symbol_labels;  /* by symbol: its label, or 0 until it is met */
	GArray *process_labels; /* likewise, by string */
	GArray *path;
	struct table known;
};

struct flame_builder *flame_builder_create(struct flame *flame, const struct profile *profile,
					   struct naming naming)
{
	struct flame_builder *builder = g_new(struct flame_builder, 1);

	*builder = (struct flame_builder){
		.flame = flame,
		.profile = profile,
		.symbol_index = symbol_index_create(profile, naming),
		.symbol_labels = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.process_labels = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	table_init(&builder->known, KNOWN_SHAPE);
	return builder;
}

void flame_builder_destroy(struct flame_builder *builder)
{
	if (!builder)
		return;
	symbol_index_destroy(builder->symbol_index);
	g_array_unref(builder->symbol_labels);
	g_array_unref(builder->process_labels);
	g_array_unref(builder->path);
	table_deinit(&builder->known);
	g_free(builder);
}

static uint32_t *label_slot(GArray *labels, uint32_t index)
{
	if (index >= labels->len)
		g_array_set_size(labels, index + 1);
	return &g_array_index(labels, uint32_t, index);
}

static uint32_t symbol_label(struct flame_builder *builder, uint32_t symbol)
{
	if (symbol == TRUNCATED_SYMBOL)
		return FLAME_TRUNCATED_LABEL;

	uint32_t *label = label_slot(builder->symbol_labels, symbol);

	if (!*label) {
		struct callable callable = callable_of(builder->profile, builder->symbol_index, symbol);

		*label = flame_add_label(
			builder->flame, callable.name, callable.library,
			frame_kind_of(builder->profile, symbol_index_symbol(builder->symbol_index, symbol)));
	}
	return *label;
}

static uint32_t process_node(struct flame_builder *builder, profile_id name)
{
	uint32_t *label = label_slot(builder->process_labels, name);

	if (!*label)
		*label = flame_add_label(builder->flame, name_or_unknown(builder->profile, name), "",
					 FRAME_GROUP);
	return flame_descend(builder->flame, FLAME_ROOT, *label);
}

uint32_t flame_builder_add(struct flame_builder *builder, const struct tally_entry *entry)
{
	const struct profile_process *process =
		profile_process(builder->profile, profile_thread(builder->profile, entry->thread)->process);
	struct known_stack key = { .process_name = process->name,
				   .stack = entry->stack,
				   .truncated = entry->stop != STOP_ROOT };
	struct known_stack *known =
		table_row(&builder->known, KNOWN_SHAPE, table_intern(&builder->known, KNOWN_SHAPE, &key));

	if (known->node)
		return known->node;
	/* If folded stacks name a process, it is their first frame. */
	if (!run_is_imported(builder->profile, process->run))
		known->node = process_node(builder, key.process_name);
	call_path(builder->symbol_index, entry, builder->path);
	for (size_t i = 0; i < builder->path->len; i++)
		known->node = flame_descend(builder->flame, known->node,
					    symbol_label(builder, g_array_index(builder->path, uint32_t, i)));
	return known->node;
}

uint32_t flame_builder_function(struct flame_builder *builder, profile_id function)
{
	return symbol_label(builder, symbol_index_function(builder->symbol_index, function));
}
