#include "collect/runtime/python/layout.h"

#include "collect/runtime/common/cold_part.h"

#define FIRST_WITH_OFFSETS 13
#define FRAME_OWNED_BY_NATIVE_CODE 3
#define TYPE_BASIC_SIZE 32

/* _PyRuntime starts with _Py_DebugOffsets. Each group of its words is a structure's size and offsets. */
#define OFFSET_WORDS 112
#define VERSION_WORD 1
#define FREE_THREADED_WORD 2

static const struct groups {
	uint8_t runtime, interpreter, thread, frame, code, object, type, bytes, string;
} groups_of[] = {
	[13] = { 3, 6, 19, 28, 34, 44, 46, 64, 67 },
	[14] = { 3, 6, 22, 31, 39, 50, 52, 74, 77 },
	[15] = { 3, 6, 22, 39, 47, 58, 60, 86, 89 },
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
static uint64_t take_offsets(struct python_build *build, const uint64_t *words, unsigned int minor)
{
	struct python_layout *layout = &build->layout;
	const struct groups *at = &groups_of[minor];
	size_t thread_ids = at->thread + (minor >= 15 ? 8 : 5);
	bool sound = true;

	*layout = (struct python_layout){
		.interpreter_next = FAR(at->interpreter + 2),
		.interpreter_threads = FAR(at->interpreter + 3),
		.thread_next = NEAR(at->thread + 2),
		.thread_frame = NEAR(at->thread + 4),
		.thread_base_frame = minor >= 15 ? NEAR(at->thread + 5) : 0,
		.thread_pthread = NEAR(thread_ids),
		.thread_tid = NEAR(thread_ids + 1),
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
		.code_size = NEAR(at->code + 9),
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
	if (minor == 13 && !words[FREE_THREADED_WORD])
		build->heap = (struct python_heap_layout){ FAR(at->interpreter + 5), .class_keys = 880 };

	uint64_t interpreters = FAR(at->runtime + 2);

	return sound && layout->code_lines >= 8 * PYTHON_IDENTITY_WORDS &&
			       layout->code_lines < layout->code_size
		       ? interpreters
		       : 0;
}

/* These next two do likewise, for releases that do not export their offsets. A test holds them to the
 * headers. */
static uint64_t offsets_before_3_11(struct python_build *build, unsigned int minor)
{
	bool is_10 = minor == 10;

	build->heap = (struct python_heap_layout){ .interpreter_modules = minor == 8 ? 56 : 856,
						   .function_code = is_10 ? 48 : 16,
						   .function_closure = is_10 ? 72 : 48,
						   .function_qualname = is_10 ? 40 : 104 };
	build->layout = (struct python_layout){
		.interpreter_next = 0,
		.interpreter_threads = 8,
		.thread_next = 8,
		.thread_frame = 24,
		.thread_pthread = 176,
		/* It has none, and no pthread_t is as small as an id. */
		.thread_tid = 176,
		.frames_are_objects = true,
		.frame_previous = 24,
		.frame_code = 32,
		.frame_globals = 48,
		.frame_stack = is_10 ? 80 : 72,
		.stack_is_depth = is_10,
		.frame_generator = is_10 ? 88 : 96,
		.frame_instruction = is_10 ? 96 : 104,
		.instruction_shift = is_10,
		.code_first_line = 40,
		.code_bytecode = 48,
		.code_file = 104,
		.code_name = 112,
		.code_lines = 120,
		.code_size = 128,
	};
	return 32;
}

static uint64_t offsets_before_3_13(struct python_build *build, unsigned int minor)
{
	bool is_11 = minor == 11;

	build->heap = (struct python_heap_layout){ .interpreter_modules = is_11 ? 888 : 944,
						   .class_keys = is_11 ? 872 : 880 };
	build->layout = (struct python_layout){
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
		.code_size = is_11 ? 184 : 192,
	};
	return 40;
}

static uint64_t known_offsets(struct python_build *build, unsigned int minor)
{
	uint64_t interpreters =
		minor < 11 ? offsets_before_3_11(build, minor) : offsets_before_3_13(build, minor);
	struct python_layout *layout = &build->layout;

	layout->lacks_versions = minor < 12;
	layout->object_type = 8;
	layout->object_size = 16;
	layout->type_name = 24;
	layout->bytes_data = 32;
	layout->string_length = 16;
	layout->string_state = 32;
	layout->string_state_shift = 2;
	layout->string_ascii_data = minor < 12 ? 48 : 40;
	layout->string_other_data = minor < 12 ? 72 : 56;
	return interpreters;
}

static uint64_t read_offsets(struct python_build *build, const struct binary *binary,
			     const struct python_interpreter *found)
{
	uint64_t words[OFFSET_WORDS];

	if (binary_read(binary, found->runtime, words, sizeof(words)) != sizeof(words) ||
	    memcmp(words, PYTHON_COOKIE, strlen(PYTHON_COOKIE)) != 0 || words[VERSION_WORD] != found->version)
		return 0;
	return take_offsets(build, words, found->version >> 16 & 0xff);
}

/* True also if the type's address is not known. */
static bool has_instances_of_size(const struct binary *binary, uint64_t type, uint64_t expected)
{
	uint64_t size = 0;

	binary_read(binary, type + TYPE_BASIC_SIZE, &size, sizeof(size));
	return !type || size == expected;
}

/* Before 3.11 nothing states the version. A fork or a pre-release shows in the sizes of its objects. */
static bool has_usual_sizes(const struct binary *binary, const struct python_interpreter *found,
			    unsigned int minor)
{
	return minor >= 11 || (has_instances_of_size(binary, found->code_type, 176) &&
			       has_instances_of_size(binary, found->frame_type, minor == 10 ? 360 : 368));
}

static void derive_offsets(struct python_layout *layout, unsigned int minor)
{
	layout->thread_size = 8 + MAX(MAX(layout->thread_next, layout->thread_frame),
				      MAX(layout->thread_pthread, layout->thread_tid));
	layout->thread_size = MAX(layout->thread_size, 8 + layout->thread_base_frame);
	layout->frame_size =
		MAX(layout->frame_entry + 2,
		    8 + MAX(MAX(layout->frame_code, layout->frame_previous), layout->frame_instruction));
	/* A vtable, a pointer, a saved exception, which had three parts before 3.11, and two arguments. */
	layout->greenlet_stack = minor < 11 ? 64 : 48;
}

static const char *check_version(const struct python_interpreter *found)
{
	unsigned int minor = found->version >> 16 & 0xff;

	if (!found->loop.size)
		return "Its CPython has been stripped of its symbols, and is no build that sysprof knows. Do "
		       "not "
		       "strip it, or link it with -rdynamic.";
	if (found->version >> 24 != 3 || minor < OLDEST_PYTHON)
		return "Its CPython is older than 3.8. Run it with a newer one.";
	if (minor > NEWEST_PYTHON || (found->version & 0xff) != FINAL_RELEASE)
		return "Its CPython is no final release from 3.8 to 3.15. Start it with -X perf, or upgrade "
		       "sysprof.";
	return NULL;
}

const char *python_build_read(struct walked_build *walked, const struct binary *binary)
{
	struct python_build *build = (struct python_build *)walked;
	struct python_interpreter found = python_interpreter_find(binary);
	unsigned int minor = found.version >> 16 & 0xff;
	const char *refusal = check_version(&found);

	walked->interpreter[0] = found.loop;
	if (refusal)
		return refusal;

	uint64_t interpreters = minor < FIRST_WITH_OFFSETS ? known_offsets(build, minor)
							   : read_offsets(build, binary, &found);

	if (!found.runtime || !has_usual_sizes(binary, &found, minor))
		return "Its CPython's structures are not those of a release. Run it with a standard build.";
	if (!interpreters)
		return "Its CPython does not describe its structures as a release does. Start it with -X "
		       "perf.";
	/* Frames that are matched by count must all be known. */
	if (build->layout.frames_are_objects)
		walked->interpreter[1] = cold_part_of(binary, found.loop);
	build->minor = minor;
	build->code_type = found.code_type;
	build->layout.interpreters = found.runtime + interpreters;
	derive_offsets(&build->layout, minor);
	walked->layout = &build->layout;
	walked->layout_size = sizeof(build->layout);
	return NULL;
}
