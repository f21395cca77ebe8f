#include "read/export/html/activities.h"

#include "base/table.h"
#include "read/analysis/waits.h"

struct activity {
	uint32_t state;
	uint32_t kind; /* enum wait_kind */
};

#define ACTIVITY_SHAPE ((struct table_shape){ sizeof(struct activity), sizeof(struct activity) })

struct activities {
	const struct stack_tree *tree;
	struct naming naming;
	/* These two are NULL until a wait is met. The index has all frames, whichever the page shows. */
	struct symbol_index *symbols;
	struct waits *waits;
	struct table known;
};

struct activities *activities_create(const struct stack_tree *tree, struct naming naming)
{
	struct activities *activities = g_new0(struct activities, 1);

	activities->tree = tree;
	activities->naming = naming;
	activities->naming.no_native = false;
	table_init(&activities->known, ACTIVITY_SHAPE);
	return activities;
}

void activities_destroy(struct activities *activities)
{
	g_clear_pointer(&activities->waits, waits_destroy);
	g_clear_pointer(&activities->symbols, symbol_index_destroy);
	table_deinit(&activities->known);
	g_free(activities);
}

static struct waits *waits_of(struct activities *activities)
{
	if (!activities->waits) {
		activities->symbols = symbol_index_create(activities->tree->profile, activities->naming);
		activities->waits = waits_create(activities->tree->profile, activities->symbols);
	}
	return activities->waits;
}

static struct wait wait_of(struct activities *activities, const struct timeline_cell *cell)
{
	return waits_describe(
		waits_of(activities),
		&(struct tally_entry){ .stack = cell->stack, .stop = cell->stop, .state = cell->state });
}

uint32_t activities_number(struct activities *activities, const struct timeline_cell *cell)
{
	/* A state that a later version adds is some kind of wait. */
	struct activity activity = { cell->state < STATE_COUNT ? cell->state : STATE_SLEEPING,
				     state_is_blocked(cell->state) ? wait_of(activities, cell).kind
								   : WAIT_NONE };

	return table_intern(&activities->known, ACTIVITY_SHAPE, &activity) - 1;
}

uint32_t activities_place(struct activities *activities, const struct timeline_cell *cell, uint32_t node)
{
	const struct stack_tree *tree = activities->tree;
	uint32_t function = wait_of(activities, cell).place.functions[0];

	if (!function)
		return 0;

	/* The tree numbers its symbols in another way. */
	struct symbol place = symbol_index_symbol(activities->symbols, function);

	while (node != ROOT_NODE && !(g_str_equal(stack_tree_label(tree, node)->name, place.name) &&
				      g_str_equal(stack_tree_label(tree, node)->library, place.place)))
		node = stack_tree_node(tree, node).parent;
	return node;
}

json_t *activities_data(const struct activities *activities)
{
	json_t *list = json_array();

	for (uint32_t number = 1; number < activities->known.end; number++) {
		const struct activity *activity = table_row(&activities->known, ACTIVITY_SHAPE, number);

		json_array_append_new(list, json_pack("{ss ss}", "state", state_name(activity->state), "wait",
						      activity->kind ? wait_kind_name(activity->kind) : ""));
	}
	return list;
}

bool *activities_find_idle_threads(struct activities *activities, const struct event_tally *event)
{
	return waits_find_idle_threads(waits_of(activities), event->tally);
}
