#include "collect/runtime/v8/layout.h"

#include "binary/dynamic.h"
#include "runtime/v8/frames.h"

#define USE_PERF_MAP " To name its compiled functions, start it with --perf-basic-prof."

static const struct release {
	uint8_t major, minor;
	struct v8_markers markers;
} releases[] = {
	{ 10, 2, { 44, 8, 12, V8_OBJECT_AS_MARKER } }, /* Node.js 18 */
	{ 11, 3, { 50, 8, 14, 54 } },                  /* 20 */
	{ 12, 4, { 52, 8, 14, 58 } },                  /* 22 */
	{ 13, 6, { 54, 8, 14, 62 } },                  /* 24 */
	{ 14, 1, { 54, 8, 12, 62 } },                  /* 25 */
	{ 14, 6, { 34, 48, 52, 46 } },                 /* 26 */
};

/* What the walker takes for granted. */
static const struct {
	const char *name;
	int32_t value;
} assumptions[] = {
	{ "v8dbg_HeapObjectTag", 1 },
	{ "v8dbg_FirstNonstringType", V8_FIRST_NONSTRING },
	{ "v8dbg_StringRepresentationMask", V8_STRING_FORM },
	{ "v8dbg_OneByteStringTag", V8_STRING_IS_ONE_BYTE },
	{ "v8dbg_ConsStringTag", V8_CONS },
	{ "v8dbg_ExternalStringTag", V8_EXTERNAL },
	{ "v8dbg_SlicedStringTag", V8_SLICED },
	{ "v8dbg_ThinStringTag", V8_THIN },
	{ "v8dbg_class_Map__instance_type__uint16_t", V8_MAP_TYPE },
	{ "v8dbg_class_String__length__int32_t", V8_STRING_LENGTH },
	{ "v8dbg_class_SeqOneByteString__chars__char", V8_STRING_CONTENTS },
	{ "v8dbg_class_Script__name__Object", V8_SCRIPT_NAME },
	{ "v8dbg_class_Script__line_ends__Object", V8_SCRIPT_ID - 8 },
	{ "v8dbg_off_fp_context_or_frame_type", SLOT_MARKER * 8 },
	{ "v8dbg_off_fp_function", SLOT_CLOSURE * 8 },
	{ "v8dbg_off_fp_bytecode_array", SLOT_BYTECODE * 8 },
	{ "v8dbg_off_fp_bytecode_offset", SLOT_BYTECODE_OFFSET * 8 },
};

int32_t v8_exported_int(const struct binary *engine, const char *name)
{
	struct exported_symbol symbol;
	int32_t value = 0;

	if (dynamic_symbol_find(engine, name, &symbol))
		binary_read(engine, symbol.address, &value, sizeof(value));
	return value;
}

static const struct release *find_release(const struct binary *engine)
{
	int32_t major = v8_exported_int(engine, "_ZN2v88internal7Version6major_E");
	int32_t minor = v8_exported_int(engine, "_ZN2v88internal7Version6minor_E");

	for (size_t i = 0; i < G_N_ELEMENTS(releases); i++)
		if (releases[i].major == major && releases[i].minor == minor)
			return &releases[i];
	return NULL;
}

static bool is_as_assumed(const struct binary *engine)
{
	for (size_t i = 0; i < G_N_ELEMENTS(assumptions); i++)
		if (v8_exported_int(engine, assumptions[i].name) != assumptions[i].value)
			return false;
	return true;
}

/* The names of most members end with a type that changes, so they are found from a neighbour's that does not.
 */
static bool read_offsets(struct v8_layout *layout, const struct binary *engine)
{
	int32_t length = v8_exported_int(engine, "v8dbg_class_SharedFunctionInfo__length__uint16_t");
	int32_t flags = v8_exported_int(engine, "v8dbg_class_SharedFunctionInfo__flags__int");
	int32_t closure_shared =
		v8_exported_int(engine, "v8dbg_class_JSFunction__shared__SharedFunctionInfo");
	int32_t fixed_words = v8_exported_int(engine, "v8dbg_scopeinfo_idx_first_vars");

	if ((length != 40 && length != 48) || flags != length + 8 ||
	    (closure_shared != 24 && closure_shared != 32) || (fixed_words != 3 && fixed_words != 5))
		return false;
	layout->closure_shared = closure_shared;
	layout->shared_name = length - 24;
	layout->shared_script = length - 8;
	layout->shared_size = flags + 8;
	layout->scope_variables = 8 * (1 + fixed_words);
	/* The flags were a Smi until the scope's range in the source became a fixed member. */
	layout->scope_flags = fixed_words == 3 ? 12 : 8;
	return true;
}

static bool read_types(struct v8_layout *layout, const struct binary *engine)
{
	layout->shared_type =
		v8_exported_int(engine, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
	layout->script_type = v8_exported_int(engine, "v8dbg_type_Script__SCRIPT_TYPE");
	layout->scope_type = v8_exported_int(engine, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE");
	layout->debug_info_type = v8_exported_int(engine, "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE");
	return layout->shared_type && layout->script_type && layout->scope_type && layout->debug_info_type;
}

const char *v8_layout_read(struct v8_layout *layout, const struct binary *engine)
{
	const struct release *release = find_release(engine);

	if (v8_exported_int(engine, "v8dbg_TaggedSize") != sizeof(uint64_t))
		return "Its V8 compresses pointers, as Electron's does, and sysprof cannot read such a "
		       "heap." USE_PERF_MAP;
	if (!release)
		return "sysprof reads the V8 of Node.js 18, 20, 22 and 24 to 26, and this is another "
		       "release." USE_PERF_MAP;
	if (!is_as_assumed(engine) || !read_offsets(layout, engine) || !read_types(layout, engine))
		return "Its V8 does not lay out its objects as a standard build of Node.js "
		       "does." USE_PERF_MAP;
	layout->markers = release->markers;
	return NULL;
}
