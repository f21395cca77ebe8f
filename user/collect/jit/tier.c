#include "collect/jit/tier.h"

/* A function is KIND:, a mark, and its name. */
static enum code_tier v8_tier(const char *name)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:",
					     "Script:", "Eval:",        "InterpretedFunction:" };

	if (g_str_has_prefix(name, "BytecodeHandler:") || g_str_has_prefix(name, "Builtin:InterpreterEntry"))
		return TIER_INTERPRETED;
	/* WebAssembly has its compiler's name at the end. */
	if (g_str_has_suffix(name, "-liftoff"))
		return TIER_BASELINE;
	if (g_str_has_suffix(name, "-turbofan"))
		return TIER_OPTIMISED;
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

enum code_tier tier_of_generated(enum runtime_kind runtime, const char *name)
{
	if (runtime == RUNTIME_V8)
		return v8_tier(name);
	return runtime == RUNTIME_HOTSPOT && g_str_equal(name, "Interpreter") ? TIER_INTERPRETED
									      : TIER_UNKNOWN;
}

bool is_v8_interpreter(const char *symbol)
{
	return g_str_has_prefix(symbol, "Builtins_") &&
	       (g_str_has_suffix(symbol, "Handler") || g_str_has_prefix(symbol, "Builtins_InterpreterEntry"));
}
