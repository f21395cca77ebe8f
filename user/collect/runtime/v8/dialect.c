#include "collect/runtime/v8/dialect.h"

/* The name of WebAssembly code ends with that of its compiler. TIER_UNKNOWN for any other code. */
static enum code_tier wasm_tier(const char *name)
{
	if (g_str_has_suffix(name, "-liftoff"))
		return TIER_BASELINE;
	return g_str_has_suffix(name, "-turbofan") ? TIER_OPTIMISED : TIER_UNKNOWN;
}

/* A function is listed as its kind, a mark for its tier, and its name. */
static enum code_tier tier(const char *name)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:",
					     "Script:", "Eval:",        "InterpretedFunction:" };

	if (g_str_has_prefix(name, "BytecodeHandler:") || g_str_has_prefix(name, "Builtin:InterpreterEntry"))
		return TIER_INTERPRETED;
	if (wasm_tier(name) != TIER_UNKNOWN)
		return wasm_tier(name);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!g_str_has_prefix(name, kinds[i]))
			continue;

		char mark = name[strlen(kinds[i])];

		if (mark == '*' || mark == '+')
			return TIER_OPTIMISED;
		return mark == '^' ? TIER_BASELINE : mark == '~' ? TIER_INTERPRETED : TIER_UNKNOWN;
	}
	return TIER_UNKNOWN;
}

static bool is_interpreter(const char *symbol)
{
	return g_str_has_prefix(symbol, "Builtins_") &&
	       (g_str_has_suffix(symbol, "Handler") || g_str_has_prefix(symbol, "Builtins_InterpreterEntry"));
}

/*
 * V8 flushes each line of its perf map before the code runs, except for WebAssembly. It also patches the
 * pointers in other code whenever its collector moves an object, which a check would take for a replacement.
 */
static bool is_flushed(const char *name)
{
	return wasm_tier(name) == TIER_UNKNOWN;
}

static char *explain_gap(enum map_gap gap, uint32_t pid G_GNUC_UNUSED, const char *map G_GNUC_UNUSED)
{
	if (gap == GAP_NOT_IN_DUMP)
		return g_strdup(
			"Its jitdump does not list that code yet. Record until the process exits, or add "
			"--perf-basic-prof.");
	return gap == GAP_NO_MAP ? g_strdup("Start it with --perf-basic-prof.") : NULL;
}

const struct jit_dialect v8_dialect = {
	.tier = tier,
	.is_interpreter = is_interpreter,
	.is_flushed = is_flushed,
	.empties_map = true,
	.has_map_from_start = true,
	.flushes_dump_at_exit = true,
	/* The size of the ELF header that `perf inject` would put before the code. */
	.line_skew = 0x40,
	/* The lines of the other tiers are at offsets in the bytecode. */
	.has_lines_only_if_optimised = true,
	.explain_gap = explain_gap,
	.doubts[DOUBT_CHANGED] =
		"It may have replaced other code, and V8 had not yet written that to its file. "
		"Start it with --perf-basic-prof, or record until it exits by itself.",
};
