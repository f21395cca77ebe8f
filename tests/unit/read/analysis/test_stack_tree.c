#include "read/analysis/stack_tree.h"
#include "unit/support/scene.h"

/* A line for each node, in the order of their numbers: its labels from the root, its kind and its ticks. */
static char *describe(const struct scene *scene, struct naming naming)
{
	g_autoptr(StackTree) tree = stack_tree_create(scene->profile, naming);
	GString *text = g_string_new(NULL);
	size_t count;

	for (const struct tally_entry *entry = tally_entries(scene->tally, &count); count--; entry++)
		stack_tree_count(tree, stack_tree_add(tree, entry), entry->cost);
	stack_tree_sum(tree);
	for (uint32_t node = 0; node < tree->nodes.end; node++) {
		size_t start = text->len;

		for (uint32_t at = node; at != ROOT_NODE; at = stack_tree_node(tree, at).parent) {
			g_string_insert(text, start, stack_tree_label(tree, at)->name);
			g_string_insert_c(text, start, '/');
		}
		g_string_append_printf(text, " %s %d\n", frame_kind_names[stack_tree_label(tree, node)->kind],
				       (int)stack_tree_total(tree, node).ticks);
	}
	return g_string_free(text, FALSE);
}

static void paths_merge_under_their_process_names(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;k:write", 1);
	scene_ticks(scene, "main", 2);
	scene_switch(scene, "app", 101);
	scene_ticks(scene, "main;k:write", 4);
	scene_switch(scene, "other", 102);
	scene_ticks(scene, "main", 8);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "main", 16);

	g_autofree char *text = describe(scene, (struct naming){ 0 });

	assert_string_equal(text, " process 31\n"
				  "/app process 7\n"
				  "/app/main native 7\n"
				  "/app/main/write kernel 5\n"
				  "/other process 24\n"
				  "/other/main native 8\n"
				  "/other/[truncated] truncated 16\n"
				  "/other/[truncated]/main native 16\n");
}

static void hiding_native_frames_keeps_the_mark_of_a_truncated_stack(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "main;j:outer;eval;j:inner", 1);

	g_autofree char *text = describe(scene, (struct naming){ .no_native = true });

	assert_contains(text, "\n/app/[truncated]/outer/inner JIT 1\n");
	assert_lacks(text, "native");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_merge_under_their_process_names),
		cmocka_unit_test(hiding_native_frames_keeps_the_mark_of_a_truncated_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
