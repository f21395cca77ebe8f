#include "collect/runtime/python/layout.h"

#include "binary/dynamic.h"

#define FIRST_WITH_OFFSETS 13
#define FINAL_RELEASE 0xf0
#define FRAME_OWNED_BY_NATIVE_CODE 3

/* _PyRuntime starts with _Py_DebugOffsets. Each group of its words is a structure's size and offsets. */
#define OFFSET_WORDS 96
#define COOKIE "xdebugpy"
#define VERSION_WORD 1
#define FREE_THREADED_WORD 2

static const struct groups {
	uint8_t runtime, interpreter, thread, frame, code, object, type, bytes, string;
} groups_of[] = {
	[13] = { 3, 6, 19, 28, 34, 44, 46, 64, 67 },
	[14] = { 3, 6, 22, 31, 39, 50, 52, 74, 77 },
};

/* Clears @sound if @offset is over @most, or is not a multiple of @alignment. */
static uint16_t checked(uint64_t offset, uint64_t alignment, uint64_t most, bool *sound)
{
	*sound &= offset <= most && offset % alignment == 0;
	return offset;
}

#define FAR(word) checked(words[word], 8, UINT16_MAX, &sound)
#define NEAR(word) checked(words[word], 8, UINT8_MAX - 8, &sound)
#define BYTE(word) checked(words[word], 1, UINT8_MAX - 8, &sound)

/* Returns the offset of the first interpreter in _PyRuntime, or 0. */
static uint64_t take_offsets(struct python_layout *layout, const uint64_t *words, unsigned int minor)
{
	const struct groups *at = &groups_of[minor];
	bool sound = true;

	*layout = (struct python_layout){
		.interpreter_next = FAR(at->interpreter + 2),
		.interpreter_threads = FAR(at->interpreter + 3),
		.thread_next = NEAR(at->thread + 2),
		.thread_frame = NEAR(at->thread + 4),
		.thread_pthread = NEAR(at->thread + 5),
		.thread_tid = NEAR(at->thread + 6),
		.frame_previous = NEAR(at->frame + 1),
		.frame_code = NEAR(at->frame + 2),
		.frame_instruction = NEAR(at->frame + 3),
		.frame_entry = BYTE(at->frame + 5),
		.least_entry = FRAME_OWNED_BY_NATIVE_CODE,
		.entry_is_dummy = true,
		.code_file = NEAR(at->code + 1),
		.code_name = NEAR(at->code + 3),
		.code_lines = NEAR(at->code + 4),
		.code_first_line = BYTE(at->code + 5),
		.code_bytecode = NEAR(at->code + 9),
		.object_type = NEAR(at->object + 1),
		.type_name = NEAR(at->type + 1),
		.object_size = NEAR(at->bytes + 1),
		.bytes_data = NEAR(at->bytes + 2),
		.string_state = NEAR(at->string + 1),
		.string_length = NEAR(at->string + 2),
		.string_ascii_data = NEAR(at->string + 3),
		.string_state_shift = minor >= 14 && words[FREE_THREADED_WORD] ? 8 : 2,
	};
	/* Other strings also have a cached UTF-8 form and its length. */
	layout->string_other_data = checked(layout->string_ascii_data + 16, 8, UINT8_MAX, &sound);

	uint64_t interpreters = FAR(at->runtime + 2);

	return sound && layout->code_lines >= 8 * PYTHON_IDENTITY_WORDS &&
			       layout->code_lines < layout->code_bytecode
		       ? interpreters
		       : 0;
}

/* Likewise, for a release that does not export its offsets. A test holds these to its headers. */
static uint64_t known_offsets(struct python_layout *layout, unsigned int minor)
{
	bool is_11 = minor == 11;

	*layout = (struct python_layout){
		.interpreter_next = 0,
		.interpreter_threads = is_11 ? 16 : 72,
		.thread_next = 8,
		.thread_frame = 56,
		.thread_pthread = is_11 ? 152 : 136,
		.thread_tid = is_11 ? 160 : 144,
		.has_cframes = true,
		.cframe_frame = is_11 ? 8 : 0,
		.cframe_previous = is_11 ? 16 : 8,
		.frame_code = is_11 ? 32 : 0,
		.frame_previous = is_11 ? 48 : 8,
		.frame_instruction = 56,
		.frame_entry = is_11 ? 68 : 70,
		.least_entry = is_11 ? true : FRAME_OWNED_BY_NATIVE_CODE,
		.entry_is_dummy = !is_11,
		.code_file = 112,
		.code_name = 128,
		.code_lines = 136,
		.code_first_line = is_11 ? 72 : 68,
		.code_bytecode = is_11 ? 184 : 192,
		.lacks_versions = is_11,
		.object_type = 8,
		.object_size = 16,
		.type_name = 24,
		.bytes_data = 32,
		.string_length = 16,
		.string_state = 32,
		.string_state_shift = 2,
		.string_ascii_data = is_11 ? 48 : 40,
		.string_other_data = is_11 ? 72 : 56,
	};
	return 40;
}

static uint64_t read_offsets(struct python_layout *layout, const struct binary *binary, uint64_t runtime,
			     uint64_t version)
{
	uint64_t words[OFFSET_WORDS];

	if (binary_read(binary, runtime, words, sizeof(words)) != sizeof(words) ||
	    memcmp(words, COOKIE, strlen(COOKIE)) != 0 || words[VERSION_WORD] != version)
		return 0;
	return take_offsets(layout, words, version >> 16 & 0xff);
}

static struct exported_symbol exported(const struct binary *binary, const char *name)
{
	struct exported_symbol symbol = { 0 };

	dynamic_symbol_find(binary, name, &symbol);
	return symbol;
}

const char *python_build_read(struct walked_build *walked, const struct binary *binary)
{
	struct python_build *build = (struct python_build *)walked;
	struct python_layout *layout = &build->layout;
	struct exported_symbol eval = exported(binary, "_PyEval_EvalFrameDefault");
	uint64_t version_address = exported(binary, "Py_Version").address, version = 0;
	uint64_t runtime = exported(binary, "_PyRuntime").address;

	walked->interpreter[0] = (struct code_range){ eval.address, eval.size };
	if (version_address)
		binary_read(binary, version_address, &version, sizeof(version));

	unsigned int minor = version >> 16 & 0xff;

	if (version >> 24 != 3 || minor < OLDEST_PYTHON)
		return "Its CPython is older than 3.11. Run it with a newer one.";
	if (minor > NEWEST_PYTHON || (version & 0xff) != FINAL_RELEASE)
		return "Its CPython is no final release from 3.11 to 3.14. Start it with -X perf, or upgrade "
		       "sysprof.";

	uint64_t interpreters = minor < FIRST_WITH_OFFSETS ? known_offsets(layout, minor)
							   : read_offsets(layout, binary, runtime, version);

	if (!runtime || !interpreters)
		return "Its CPython does not describe its structures as a release does. Start it with -X "
		       "perf.";
	build->minor = minor;
	build->code_type = exported(binary, "PyCode_Type").address;
	layout->interpreters = runtime + interpreters;
	layout->thread_size = 8 + MAX(MAX(layout->thread_next, layout->thread_frame),
				      MAX(layout->thread_pthread, layout->thread_tid));
	layout->frame_size =
		MAX(layout->frame_entry + 2,
		    8 + MAX(MAX(layout->frame_code, layout->frame_previous), layout->frame_instruction));
	walked->layout = layout;
	walked->layout_size = sizeof(*layout);
	return NULL;
}
