/*
 * What a process that claims to be CPython can say: its offsets, the objects and frames that the kernel
 * copies, and its heap. The input is a part for its data, one for its heap, and then the records of its
 * ticks.
 */
#include "collect/runtime/common/runtime.h"
#include "collect/runtime/python/layout.h"
#include "collect/runtime/python/opcodes.h"
#include "fuzz/support/made_process.h"
#include "unit/support/host_walker.h"

enum {
	TEXT,
	DATA,
	DYNAMIC,
	SECTION_COUNT
};

enum {
	PIECE,
	TICK,
	RECORD_COUNT
};

enum tick_flags {
	IS_CUT = 1,
	HAS_LEAF_CODE = 2,
	HAS_OLD_SALT = 4,
	IS_SHORT = 8,
	/* The real walker makes the records, from the data and the heap. */
	IS_WALKED = 16
};

/* The kinds of native frame, and of entry. */
enum {
	IN_INTERPRETER,
	IN_LIBRARY,
	IN_TRAMPOLINE,
	IN_NOTHING
};
enum {
	FUNCTION,
	ANCHOR,
	ELSEWHERE
};

#define INTERPRETER_BYTES 0x100
#define CODE_TYPE (IMAGE_ADDRESS(DATA) + 0x1000)
/* A function's code object is in the heap, at its fingerprint times this. */
#define OBJECT_BYTES 256

static struct binary *create_interpreter(struct cursor data)
{
	static const struct image_symbol symbols[] = {
		{ "_PyEval_EvalFrameDefault", IMAGE_ADDRESS(TEXT), INTERPRETER_BYTES },
		{ "Py_Version", IMAGE_ADDRESS(DATA), 8 },
		{ "_PyRuntime", IMAGE_ADDRESS(DATA) + 8, 8 },
		{ "PyCode_Type", CODE_TYPE, 8 },
	};
	g_autoptr(GByteArray) exports = g_byte_array_new();

	image_put_exports(exports, IMAGE_ADDRESS(DYNAMIC), symbols, G_N_ELEMENTS(symbols));
	return image_create((struct image_section[]){ { .name = ".text" },
						      { ".data", data, 0 },
						      { ".dynamic", bytes_of(exports), 0 } },
			    SECTION_COUNT, 0);
}

/* The kernel's own framing is trusted, so it is right here too. */
static void send_piece(const struct process_code *code, struct cursor *input)
{
	uint64_t fingerprint = cursor_uint(input, 1);
	uint32_t part = cursor_uint(input, 1);
	struct cursor object = part_take(input);
	struct walker_piece piece = { fingerprint, MADE_HEAP + fingerprint * OBJECT_BYTES, part,
				      cursor_left(&object) };
	g_autofree struct sample *record =
		g_malloc0(sizeof(*record) + sizeof(struct walker_pieces) + sizeof(piece) + piece.size);
	struct walker_pieces *pieces = (struct walker_pieces *)sample_tail(record);

	*pieces = (struct walker_pieces){ WALKER_PIECES, sizeof(piece) + piece.size };
	memcpy(mempcpy(pieces->bytes, &piece, sizeof(piece)), object.at, piece.size);
	record->runtime = code->process->runtimes->walker;
	runtime_hooks.on_record(code, record);
}

static void send_stack(const struct process_code *code, unsigned int flags, struct cursor *input)
{
	struct cursor leaf_code = part_take(input), entries = part_take(input);
	size_t count = MIN(cursor_left(&entries) / 4, MAX_WALKER_ENTRIES);
	g_autofree struct sample *record = g_malloc0(sizeof(*record) + sizeof(struct walker_stack) +
						     count * sizeof(struct walker_entry));
	struct walker_stack *stack = (struct walker_stack *)sample_tail(record);
	struct process_info info = { 0 };

	runtime_hooks.configure(code->process, &info);
	*stack = (struct walker_stack){ .record = WALKER_STACK,
					.salt = info.runtime.salt - !!(flags & HAS_OLD_SALT),
					.count = count,
					.is_cut = flags & IS_CUT,
					.has_leaf_code = flags & HAS_LEAF_CODE };
	memcpy(stack->leaf_code, leaf_code.at, MIN(cursor_left(&leaf_code), sizeof(stack->leaf_code)));
	for (struct walker_entry *entry = stack->entries; entry < stack->entries + count; entry++) {
		unsigned int kind = cursor_uint(&entries, 1) % (ELSEWHERE + 1);

		entry->kind = kind == ANCHOR ? ENTRY_STACK_ANCHOR : ENTRY_FUNCTION;
		entry->value = cursor_uint(&entries, 1);
		entry->offset = cursor_uint(&entries, 2) | (kind == ELSEWHERE ? UINT32_MAX : 0);
	}
	record->runtime = code->process->runtimes->walker;
	runtime_hooks.on_record(code, record);
}

static void add_native_frame(const struct process_code *code, struct user_stack *stack, unsigned int kind)
{
	static const uint64_t addresses[] = { IMAGE_ADDRESS(TEXT), IMAGE_ADDRESS(TEXT) + INTERPRETER_BYTES,
					      MADE_GENERATED, 0 };
	struct user_frame frame = { .address = addresses[kind % G_N_ELEMENTS(addresses)],
				    .sp = 16 * (stack->count + 1) };

	frame.mapping = process_code_mapping(code, frame.address);
	*user_stack_add(stack) = frame;
}

/* Returns whether a frame has a name, a line and an instruction. */
static bool tick(struct host_cpu *cpu, const struct process_code *code, struct profile *profile,
		 struct cursor *input)
{
	unsigned int flags = cursor_uint(input, 1);
	struct cursor native = part_take(input);
	struct user_stack stack = { 0 };
	bool named = false;

	stack.stop = flags & IS_SHORT ? STOP_NO_RULE : STOP_ROOT;
	do
		add_native_frame(code, &stack, cursor_uint(&native, 1));
	while (cursor_left(&native));
	if (flags & IS_WALKED)
		host_walk(cpu, walk_python, code);
	else
		send_stack(code, flags, input);
	runtime_hooks.finish(code, &stack);
	g_assert_cmpuint(stack.count, >, 0);
	for (size_t i = 0; i < stack.count; i++) {
		struct frame_info *info = user_stack_at(&stack, i)->info;

		if (info && frame_info_locate(info, profile, 1))
			named |= info->function->name && info->lines->number && info->previous.name;
	}
	user_stack_deinit(&stack);
	return named;
}

bool fuzz_one(struct cursor input)
{
	struct binary *image = create_interpreter(part_take(&input));
	g_autoptr(MadeProcess) made = made_process_create(image, cursor_over("", 0), part_take(&input));
	g_autoptr(Profile) profile = profile_create();
	g_autofree struct host_cpu *cpu = g_new0(struct host_cpu, 1);
	uint64_t reads = 0;
	struct process_code code = { .process = &made->process, .reads = &reads, .walkers = &host_loader };
	struct process_info info = { 0 };
	bool named = false;

	runtime_hooks.on_mapping(&code, address_space_at(&made->process.space, 0));
	runtime_hooks.configure(&made->process, &info);
	/* Or the kernel would send nothing. */
	while (info.runtime.walker && cursor_left(&input)) {
		if (cursor_uint(&input, 1) % RECORD_COUNT == PIECE)
			send_piece(&code, &input);
		else
			named |= tick(cpu, &code, profile, &input);
	}
	return named;
}

/* From 3.13 on the version is followed by _Py_DebugOffsets. These are its words that the reader uses. */
static void put_data(GByteArray *data, unsigned int minor)
{
	uint64_t version = 3 << 24 | minor << 16 | 0xf0, words[96] = { [1] = version, [5] = 40 };
	size_t code = minor == 13 ? 34 : 39, object = minor == 13 ? 44 : 50, bytes = minor == 13 ? 64 : 74;

	memcpy(words, "xdebugpy", sizeof(*words));
	memcpy(words + code + 1, (uint64_t[]){ 112, 120, 128, 136, 68, 0, 0, 0, 200 }, 9 * sizeof(*words));
	memcpy(words + object + 1, (uint64_t[]){ 8, 0, 24 }, 3 * sizeof(*words));
	memcpy(words + bytes + 1, (uint64_t[]){ 16, 32, 0, 32, 16, 40 }, 6 * sizeof(*words));
	seed_uint(data, version, 8);
	g_byte_array_append(data, (const uint8_t *)words, minor >= 13 ? sizeof(words) : 0);
}

static uint8_t opcode_with(unsigned int minor, enum opcode_flow flow)
{
	const struct python_opcode *opcodes = python_opcodes(minor);
	uint8_t number = 1;

	while (!opcodes[number].name || opcodes[number].flow != flow || opcodes[number].caches)
		g_assert(++number);
	return number;
}

/* A code object, and its name, file and lines, in the order of enum python_part. */
struct objects {
	uint64_t words[PYTHON_BYTECODE][OBJECT_BYTES / 8];
	size_t sizes[PYTHON_PART_COUNT];
};

static void set_word(struct objects *objects, enum python_part part, uint8_t offset, uint64_t value)
{
	objects->words[part][offset / 8] |= value << offset % 8 * 8;
}

static void set_contents(struct objects *objects, enum python_part part, size_t start, const void *bytes,
			 size_t size)
{
	memcpy((uint8_t *)objects->words[part % PYTHON_BYTECODE] + start, bytes, size);
	objects->sizes[part] = start + size;
}

static void fill_objects(struct objects *objects, const struct python_build *build, const uint8_t *bytecode)
{
	static const char *const texts[] = { [PYTHON_NAME] = "Class.method", "/app/__init__.py" };
	static const char lines[] = "\x80\x01\xd8\x01\x02\xe8\x42\x01\xf0\x03\x01\x01\x01\xf8";
	const struct python_layout *layout = &build->layout;

	set_word(objects, PYTHON_HEAD, layout->object_type, CODE_TYPE);
	set_word(objects, PYTHON_HEAD, layout->object_size, 4);
	set_word(objects, PYTHON_HEAD, layout->code_first_line, 7);
	set_word(objects, PYTHON_HEAD, layout->code_name, MADE_HEAP + PYTHON_NAME * OBJECT_BYTES);
	set_word(objects, PYTHON_HEAD, layout->code_file, MADE_HEAP + PYTHON_FILE * OBJECT_BYTES);
	set_word(objects, PYTHON_HEAD, layout->code_lines, MADE_HEAP + PYTHON_LINES * OBJECT_BYTES);
	objects->sizes[PYTHON_HEAD] = layout->code_bytecode;
	set_contents(objects, PYTHON_BYTECODE, layout->code_bytecode, bytecode, 8);
	for (enum python_part part = PYTHON_NAME; part <= PYTHON_FILE; part++) {
		set_word(objects, part, layout->string_length, strlen(texts[part]));
		set_word(objects, part, layout->string_state, (16 | 8 | 1) << layout->string_state_shift);
		set_contents(objects, part, layout->string_ascii_data, texts[part], strlen(texts[part]));
	}
	set_word(objects, PYTHON_LINES, layout->object_size, strlen(lines));
	set_contents(objects, PYTHON_LINES, layout->bytes_data, lines, strlen(lines));
}

/* The parts that the kernel does not send are read from the heap. */
static void add_seed(GPtrArray *seeds, unsigned int minor, enum python_part last_sent)
{
	static const uint8_t native[] = { IN_LIBRARY, IN_INTERPRETER, IN_TRAMPOLINE, IN_INTERPRETER,
					  IN_LIBRARY };
	static const uint8_t entries[][4] = {
		{ FUNCTION, 0, 2 }, { FUNCTION, 0, 6 }, { ANCHOR, 40 }, { ELSEWHERE, 0 }, { ANCHOR, 70 }
	};
	uint8_t plain = opcode_with(minor, OPCODE_GOES_ON);
	uint8_t bytecode[8] = { plain, 0, plain, 0, opcode_with(minor, OPCODE_JUMPS_FORWARD), 0, plain, 0 };
	uint8_t leaf_code[LEAF_CODE_BYTES];
	g_autoptr(GByteArray) data = g_byte_array_new();
	GByteArray *seed = seed_new(seeds);
	struct objects objects = { 0 };
	struct python_build build = { 0 };

	put_data(data, minor);

	g_autoptr(Binary) image = create_interpreter(bytes_of(data));

	g_assert_null(python_build_read(&build.walked, image));
	fill_objects(&objects, &build, bytecode);
	seed_part(seed, data->data, data->len);
	seed_part(seed, objects.words, last_sent == PYTHON_BYTECODE ? 0 : sizeof(objects.words));
	for (enum python_part part = PYTHON_HEAD; part <= last_sent; part++) {
		g_byte_array_append(seed, (uint8_t[]){ PIECE, 0, part }, 3);
		seed_part(seed, objects.words[part % PYTHON_BYTECODE], objects.sizes[part]);
	}
	g_byte_array_append(seed, (uint8_t[]){ TICK, HAS_LEAF_CODE }, 2);
	seed_part(seed, native, sizeof(native));
	seed_part(seed, memset(leaf_code, plain, sizeof(leaf_code)), sizeof(leaf_code));
	seed_part(seed, entries, sizeof(entries));
}

/* One thread of 3.11, with one frame. */
static void add_walked_seed(GPtrArray *seeds)
{
	enum {
		INTERPRETER,
		THREAD,
		CFRAME,
		FRAME,
		STRUCTURE_COUNT
	};
	uint8_t plain = opcode_with(OLDEST_PYTHON, OPCODE_GOES_ON),
		bytecode[8] = { plain, 0, plain, 0, plain, 0, plain, 0 };
	uint64_t structures[STRUCTURE_COUNT][OBJECT_BYTES / 8] = { 0 };
	g_autoptr(GByteArray) data = g_byte_array_new();
	g_autoptr(GByteArray) heap = g_byte_array_new();
	GByteArray *seed = seed_new(seeds);
	struct objects objects = { 0 };
	uint64_t first = MADE_HEAP + sizeof(objects.words);
	struct python_build build = { 0 };
	const struct python_layout *layout = &build.layout;

	put_data(data, OLDEST_PYTHON);

	g_autoptr(Binary) image = create_interpreter(bytes_of(data));

	g_assert_null(python_build_read(&build.walked, image));
	while (IMAGE_ADDRESS(DATA) + data->len <= layout->interpreters)
		seed_uint(data, first + INTERPRETER * OBJECT_BYTES, 8);
	fill_objects(&objects, &build, bytecode);
	structures[INTERPRETER][layout->interpreter_threads / 8] = first + THREAD * OBJECT_BYTES;
	structures[THREAD][layout->thread_frame / 8] = first + CFRAME * OBJECT_BYTES;
	structures[CFRAME][layout->cframe_frame / 8] = first + FRAME * OBJECT_BYTES;
	structures[FRAME][layout->frame_code / 8] = MADE_HEAP;
	structures[FRAME][layout->frame_instruction / 8] = MADE_HEAP + layout->code_bytecode + 2;
	((uint8_t *)structures[FRAME])[layout->frame_entry] = layout->least_entry;
	g_byte_array_append(heap, (const uint8_t *)objects.words, sizeof(objects.words));
	g_byte_array_append(heap, (const uint8_t *)structures, sizeof(structures));
	seed_part(seed, data->data, data->len);
	seed_part(seed, heap->data, heap->len);
	g_byte_array_append(seed, (uint8_t[]){ TICK, IS_WALKED | IS_SHORT }, 2);
	seed_part(seed, (uint8_t[]){ IN_INTERPRETER }, 1);
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_walked_seed(seeds);
	for (unsigned int minor = OLDEST_PYTHON; minor <= NEWEST_PYTHON; minor++) {
		add_seed(seeds, minor, PYTHON_HEAD);
		add_seed(seeds, minor, PYTHON_BYTECODE);
	}
}
