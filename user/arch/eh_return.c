/*
 * Finds where a function that ends in __builtin_eh_return has no way to its caller.
 *
 * libgcc's _Unwind_RaiseException and _Unwind_Resume hand over to a catch or cleanup by overwriting their own
 * saved registers and return address with that frame's, and then "returning". Their CFI is unchanged, so from
 * then on it gives the catching function as their caller, with a stack pointer that is not its own. The
 * overwriting is done by their last call but one, uw_install_context_1(). The last is _Unwind_DebugHook().
 */
#include <glib.h>

#include "arch/flow.h"

#define FINAL_CALLS 2
#define NEVER_LEAVES (-1)
/* Each pass carries the counts round one more backward jump. Stopping early only marks more code. */
#define MAX_PASSES 8

struct instruction_node {
	bool is_reached;
	bool calls;
	struct successor successor;
	/* The most calls that can follow it before the function leaves, up to FINAL_CALLS. */
	int calls_after;
};

struct function_graph {
	uint64_t start;
	size_t size;
	struct instruction_node *nodes; /* by offset */
};

/* NULL outside the function. */
static struct instruction_node *node_at(const struct function_graph *graph, uint64_t address)
{
	return address - graph->start < graph->size ? &graph->nodes[address - graph->start] : NULL;
}

static void read_instructions(const struct function_graph *graph, const struct code *code)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	g_array_append_val(pending, graph->start);
	for (size_t i = 0; i < pending->len; i++) {
		struct code_path path = { .ip = g_array_index(pending, uint64_t, i) };
		struct instruction_node *node = node_at(graph, path.ip);

		if (!node || node->is_reached)
			continue;
		path.registers[REGISTER_SP] = value_at_start(REGISTER_SP);
		node->successor = flow_run(code, &path);
		node->is_reached = true;
		node->calls = path.call_depths;
		node->calls_after = NEVER_LEAVES;
		if (node->successor.kind == SUCCESSOR_LEAVES || node->successor.kind == SUCCESSOR_MAY_LEAVE)
			node->calls_after = 0;
		g_array_append_val(pending, node->successor.next);
		g_array_append_val(pending, node->successor.other);
	}
}

static int calls_from(const struct instruction_node *node)
{
	return node && node->calls_after != NEVER_LEAVES ? MIN(node->calls_after + node->calls, FINAL_CALLS)
							 : NEVER_LEAVES;
}

static void count_calls(const struct function_graph *graph)
{
	for (size_t offset = graph->size; offset-- > 0;) {
		struct instruction_node *node = &graph->nodes[offset];

		if (node->is_reached && node->successor.kind == SUCCESSOR_GOES_ON)
			node->calls_after = MAX(calls_from(node_at(graph, node->successor.next)),
						calls_from(node_at(graph, node->successor.other)));
	}
}

void arch_mark_eh_return(const struct code *code, uint64_t start, size_t size, bool *is_marked)
{
	g_autofree struct instruction_node *nodes = g_new0(struct instruction_node, size);
	struct function_graph graph = { start, size, nodes };
	bool marked = false;

	read_instructions(&graph, code);
	for (int pass = 0; pass < MAX_PASSES; pass++)
		count_calls(&graph);
	for (size_t offset = 0; offset < size; offset++) {
		if (nodes[offset].is_reached)
			marked = nodes[offset].calls_after != NEVER_LEAVES &&
				 nodes[offset].calls_after < FINAL_CALLS;
		is_marked[offset] = marked;
	}
}
