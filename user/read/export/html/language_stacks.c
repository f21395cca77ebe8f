#include "read/export/html/language_stacks.h"

#include "base/hash.h"
#include "base/text.h"
#include "read/analysis/summary.h"

struct line_path {
	uint32_t caller;
	uint32_t label;
	uint32_t line;
	profile_id thread; /* one that ran it, and so could see its script */
};

struct script_lines {
	profile_id thread;
	GArray *numbers; /* of uint32_t, each once */
};

struct known_stack {
	profile_id stack;
	uint32_t node;
	struct language_stack found;
};

#define PATH_SHAPE ((struct table_shape){ sizeof(struct line_path), offsetof(struct line_path, thread) })
#define KNOWN_SHAPE ((struct table_shape){ sizeof(struct known_stack), offsetof(struct known_stack, found) })

struct language_stacks {
	struct stack_tree *tree;
	bool *has_generated; /* by stack: whether it has a frame that could be a language's */
	struct table paths;
	struct table known;
	GArray *frames; /* of struct line_path, innermost first, with no callers yet */
};

struct language_stacks *language_stacks_create(struct stack_tree *tree)
{
	const struct profile *profile = tree->profile;
	struct language_stacks *stacks = g_new(struct language_stacks, 1);

	*stacks = (struct language_stacks){ tree, g_new0(bool, profile_stack_end(profile)),
					    .frames = g_array_new(FALSE, FALSE, sizeof(struct line_path)) };
	table_init(&stacks->paths, PATH_SHAPE);
	table_init(&stacks->known, KNOWN_SHAPE);
	for (profile_id id = 1; id < profile_stack_end(profile); id++)
		stacks->has_generated[id] = leaf_library(profile, id)->kind == CODE_JIT ||
					    stacks->has_generated[profile_stack(profile, id)->caller];
	return stacks;
}

void language_stacks_destroy(struct language_stacks *stacks)
{
	g_free(stacks->has_generated);
	table_deinit(&stacks->paths);
	table_deinit(&stacks->known);
	g_array_unref(stacks->frames);
	g_free(stacks);
}

/* A location has a symbol for each inlined call on its chain of lines, and one for the chain's end. */
static void collect_location(struct language_stacks *stacks, profile_id location)
{
	struct stack_tree *tree = stacks->tree;
	size_t count;
	const uint32_t *symbols = symbol_index_location(tree->symbols, location, &count);
	const struct profile_line *line =
		profile_line(tree->profile, profile_location(tree->profile, location)->line);

	for (size_t i = 0; i < count; i++) {
		while (line->name && i + 1 == count)
			line = profile_line(tree->profile, line->caller);

		struct line_path frame = { .label = stack_tree_symbol_label(tree, symbols[i]),
					   .line = line->number };

		if (symbol_index_is_of_language(tree->symbols, symbols[i]))
			g_array_append_val(stacks->frames, frame);
		line = profile_line(tree->profile, line->caller);
	}
}

/* The node that the functions of a stack hang from: the root, a process, or the mark of a truncated stack. */
static uint32_t base_of(const struct stack_tree *tree, uint32_t node)
{
	while (stack_tree_label(tree, node)->kind != FRAME_GROUP &&
	       stack_tree_label(tree, node)->kind != FRAME_TRUNCATED)
		node = stack_tree_node(tree, node).parent;
	return node;
}

static struct language_stack add_new(struct language_stacks *stacks, const struct tally_entry *entry,
				     uint32_t node)
{
	profile_id stack = entry->stack;
	struct stack_tree *tree = stacks->tree;
	struct language_stack found = { .node = base_of(tree, node) };

	g_array_set_size(stacks->frames, 0);
	for (profile_id frame = stack; frame; frame = symbol_index_caller(tree->symbols, stack, frame))
		collect_location(stacks, profile_stack(tree->profile, frame)->location);
	for (size_t i = stacks->frames->len; i--;) {
		struct line_path path = g_array_index(stacks->frames, struct line_path, i);

		path.caller = found.line_path;
		path.thread = entry->thread;
		found = (struct language_stack){ stack_tree_descend(tree, found.node, path.label),
						 table_intern(&stacks->paths, PATH_SHAPE, &path) };
	}
	return found.line_path ? found : (struct language_stack){ 0 };
}

struct language_stack language_stacks_add(struct language_stacks *stacks, const struct tally_entry *entry,
					  uint32_t node)
{
	if (!stacks->has_generated[entry->stack])
		return (struct language_stack){ 0 };

	uint32_t end = stacks->known.end;
	struct known_stack *known = table_intern_row(&stacks->known, KNOWN_SHAPE,
						     &(struct known_stack){ entry->stack, .node = node });

	if (stacks->known.end != end)
		known->found = add_new(stacks, entry, node);
	return known->found;
}

void language_stacks_append_paths(GString *data, const struct language_stacks *stacks)
{
	g_string_append(data, ",\"linePaths\":[");
	for (uint32_t number = 0; number < stacks->paths.end; number++) {
		const struct line_path *path = table_row(&stacks->paths, PATH_SHAPE, number);

		document_add_numbers(data, (uint64_t[]){ number - path->caller, path->label, path->line }, 3);
	}
	g_string_append_c(data, ']');
}

static void free_script_lines(void *lines)
{
	g_array_unref(((struct script_lines *)lines)->numbers);
	g_free(lines);
}

static int compare_paths(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	return strcmp(left, right);
}

/* Returns a struct script_lines for the path of each script. */
static GTree *lines_by_script(const struct language_stacks *stacks, const GArray *facts)
{
	GTree *scripts = g_tree_new_full(compare_paths, NULL, NULL, free_script_lines);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);

	for (uint32_t number = 1; number < stacks->paths.end; number++) {
		const struct line_path *frame = table_row(&stacks->paths, PATH_SHAPE, number);
		const char *path = g_array_index(facts, struct label_facts, frame->label).path;

		if (!frame->line || !path || !*path ||
		    !g_hash_table_add(seen, g_strdup_printf("%u %s", frame->line, path)))
			continue;

		struct script_lines *lines = g_tree_lookup(scripts, path);

		if (!lines) {
			g_tree_insert(scripts, (char *)path, lines = g_new(struct script_lines, 1));
			*lines = (struct script_lines){ frame->thread,
							g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
		}
		g_array_append_vals(lines->numbers, &frame->line, 1);
	}
	return scripts;
}

static json_t *texts_data(struct sources *sources, struct source_request request)
{
	g_autofree char *objection = NULL;
	const struct source_file *file = sources_find(sources, request, &objection);
	json_t *list = json_array();

	for (size_t i = 0; file && i < request.numbers->len; i++) {
		uint32_t number = g_array_index(request.numbers, uint32_t, i);
		g_autofree char *text =
			number <= source_file_length(file) ? source_file_line(file, number) : NULL;

		if (text)
			json_array_append_new(list,
					      json_pack("[Io]", (json_int_t)number, escaped_json(text)));
	}
	return list;
}

void language_stacks_append_sources(GString *data, const struct language_stacks *stacks, const GArray *facts,
				    struct sources *sources)
{
	const struct profile *profile = stacks->tree->profile;
	uint64_t recorded_ns = summarize(profile, NULL).end_ns;
	g_autoptr(GTree) scripts = sources ? lines_by_script(stacks, facts) : NULL;
	g_autoptr(json_t) list = json_array();

	for (GTreeNode *at = scripts ? g_tree_node_first(scripts) : NULL; at; at = g_tree_node_next(at)) {
		const struct script_lines *lines = g_tree_node_value(at);
		struct source_request request = { g_tree_node_key(at), recorded_ns, lines->numbers,
						  lines->thread, profile };

		json_array_append_new(
			list, json_pack("[oo]", escaped_json(request.path), texts_data(sources, request)));
	}
	text_append_json(g_string_append(data, ",\"sources\":"), list, JSON_COMPACT);
}

GArray *label_facts_of_tree(const struct stack_tree *tree)
{
	GArray *facts =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct label_facts)), tree->labels->len);

	for (uint32_t number = 0; number < tree->symbol_labels->len; number++) {
		uint32_t label = g_array_index(tree->symbol_labels, uint32_t, number);
		struct symbol symbol = symbol_index_symbol(tree->symbols, number);

		if (label)
			g_array_index(facts, struct label_facts, label) =
				(struct label_facts){ symbol_index_class(tree->symbols, number),
						      profile_string(tree->profile, symbol.script),
						      symbol_line(symbol) };
	}
	return facts;
}
