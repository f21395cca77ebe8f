#include "collect/runtime/v8/dialect.h"

#include "collect/runtime/v8/names.h"

/* What a name in either file says. Its strings are to be freed. */
struct listing {
	char *name, *path;
	const char *library;
	struct source_start start;
};

/* The name of WebAssembly code ends with that of its compiler. TIER_UNKNOWN for any other code. */
static enum code_tier wasm_tier(const char *name)
{
	if (g_str_has_suffix(name, "-liftoff"))
		return TIER_BASELINE;
	return g_str_has_suffix(name, "-turbofan") ? TIER_OPTIMISED : TIER_UNKNOWN;
}

/* What follows @prefix in @text, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static const char *after_function_kind(const char *listed)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:",
					     "Script:", "Eval:",        "InterpretedFunction:" };
	const char *rest = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(kinds) && !rest; i++)
		rest = after(listed, kinds[i]);
	return rest;
}

/* An `o` comes before the mark of code that takes over a running loop, and a `'` after that of one closure's.
 */
static enum code_tier take_mark(const char **text)
{
	const char *mark = *text + (**text == 'o');

	if (*mark == '*' || *mark == '+') {
		*text = mark + 1 + (mark[1] == '\'');
		return TIER_OPTIMISED;
	}
	if (**text != '^' && **text != '~')
		return TIER_UNKNOWN;
	return *(*text)++ == '^' ? TIER_BASELINE : TIER_INTERPRETED;
}

/* A function is listed as its kind, a mark for its tier, its name and its place. */
static enum code_tier tier(const char *listed)
{
	const char *rest = after_function_kind(listed);

	if (g_str_has_prefix(listed, "BytecodeHandler:") ||
	    g_str_has_prefix(listed, "Builtin:InterpreterEntry"))
		return TIER_INTERPRETED;
	return wasm_tier(listed) ?: rest ? take_mark(&rest) : TIER_UNKNOWN;
}

/* Cuts a colon and a number from the end of @text. A script's offset can make a line negative. */
static bool cut_number(char *text, uint32_t *number)
{
	char *colon = strrchr(text, ':');
	gint64 value;

	if (!colon || !g_ascii_string_to_signed(colon + 1, 10, INT32_MIN, INT32_MAX, &value, NULL))
		return false;
	*colon = '\0';
	*number = MAX(value, 0);
	return true;
}

/* Both a function's name and its script's may have spaces, but a script's then starts as a path does. */
static char *space_before_script(char *text)
{
	return g_strrstr(text, " /") ?: strrchr(text, ' ');
}

/* @text is "NAME SCRIPT:LINE", and from V8 11 also has ":COLUMN". */
static struct listing parse_function(const char *text)
{
	take_mark(&text);

	g_autofree char *copy = g_strdup(text);
	struct listing listing = { 0 };
	uint32_t line;
	bool has_place = cut_number(copy, &listing.start.line);
	/* A data URL is source text, which may have any spaces, and must not be kept even if it was cut. */
	char *space = strstr(copy, " " DATA_SCHEME) ?: has_place ? space_before_script(copy) : NULL;

	if (!space)
		return (struct listing){ g_strdup(v8_plain_name(text)), NULL, "[jit]", { 0 } };
	if (has_place && cut_number(space, &line))
		listing.start = (struct source_start){ line, line ? listing.start.line : 0 };
	*space = '\0';
	listing.name = g_strdup(v8_plain_name(copy));
	listing.path = v8_script_path(space + 1);
	listing.library = v8_script_library(listing.path);
	return listing;
}

/* @text is "NAME-INDEX-COMPILER". The index changes whenever a function is added to the module. */
static char *wasm_name(const char *text)
{
	const char *compiler = strrchr(text, '-'),
		   *index = compiler ? memrchr(text, '-', compiler - text) : NULL;

	return index && index > text ? g_strndup(text, index - text) : g_strdup(text);
}

/* From V8 13 one is listed as "RegExp.> src: 'SOURCE' flags: 'FLAGS'", or with a `<`. Returns NULL for other
 * code. */
static char *regexp_name(const char *listed)
{
	static const char between[] = "' flags: '";
	const char *source = after(listed, "RegExp.> src: '") ?: after(listed, "RegExp.< src: '");
	const char *end = source ? g_strrstr(source, between) : NULL,
		   *flags = end ? end + strlen(between) : "";

	source = source ?: after(listed, "RegExp:");
	if (!source)
		return NULL;
	return g_strdup_printf("/%.*s/%.*s", (int)(end ? (size_t)(end - source) : strlen(source)), source,
			       (int)strcspn(flags, "'"), flags);
}

static struct listing parse(const char *listed)
{
	const char *function = after_function_kind(listed);
	const char *builtin = after(listed, "Builtin:") ?: after(listed, "BytecodeHandler:");

	if (function && wasm_tier(listed))
		return (struct listing){ .name = wasm_name(function), .library = "[wasm]" };
	if (function)
		return parse_function(function);
	if (builtin && *builtin)
		return (struct listing){ .name = g_strdup(builtin), .library = V8_BUILTINS_LIBRARY };
	return (struct listing){ .name = regexp_name(listed), .library = "[regexp]" };
}

static struct runtime_function *describe(const char *listed)
{
	struct listing listing = parse(listed);

	if (!listing.name)
		return NULL;

	struct runtime_function *function = runtime_function_create();

	function->name = g_ref_string_new(listing.name);
	function->library = g_ref_string_new(listing.library);
	function->library_path = listing.path ? g_ref_string_new(listing.path) : NULL;
	function->start = listing.start;
	g_free(listing.name);
	g_free(listing.path);
	return function;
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
	.describe = describe,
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
