#include "collect/unwind/go_rules.h"

/* mcall and morestack leave a goroutine for its thread's own stack, on which they are the first frame. */
static bool is_root(const struct go_table *table, const struct go_function *function)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart",    "runtime.rt0_go",
					     "runtime.mcall",  "runtime.morestack", NULL };

	if (!function->id && !(function->flags & GO_TOPFRAME))
		return false;

	g_autofree char *name = go_table_name(table, function);

	return name && g_strv_contains(roots, name);
}

static bool makes_frame(const struct go_table *table, const struct go_function *function)
{
	struct go_frame first;

	return go_table_frame(table, function, function->start, &first) && first.end < function->end;
}

struct unwind_rule go_rule(const struct go_table *table, const struct go_function *function,
			   const struct code *code, uint64_t address, uint64_t *end)
{
	struct go_frame frame;

	*end = function->end;
	if (is_root(table, function))
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if ((function->flags & GO_ASSEMBLY) && arch_is_signal_return(code, function->start))
		return (struct unwind_rule){ .kind = RULE_SIGNAL };
	if (!go_table_frame(table, function, address, &frame) || frame.size > INT32_MAX / 2)
		return (struct unwind_rule){ .kind = RULE_NONE };
	*end = MIN(*end, frame.end);
	if (!(function->flags & GO_SPWRITE) || (!frame.size && makes_frame(table, function)))
		return arch_go_rule(frame.size);

	/*
	 * The function switches stacks, so only the frame pointer leads back. Before Go 1.21 a function
	 * without a frame leaves its caller's frame pointer in the register.
	 */
	struct unwind_rule rule = arch_frame_record_rule;

	rule.flags = frame.size ? 0 : RULE_SKIPS_CALLER;
	return rule;
}
