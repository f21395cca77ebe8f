/*
 * What a process that claims to be CPython can say: its offsets, the objects and frames that the kernel
 * copies, and its heap. The input is a part for its data, one for its heap, and then the records of its
 * ticks.
 */
#include "collect/runtime/common/runtime.h"
#include "collect/runtime/python/heap.h"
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
	IS_WALKED = 16,
	ENDS_EARLY = 32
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
	ELSEWHERE,
	COUNTED_ANCHOR,
	STACK_END,
	KIND_COUNT
};

#define INTERPRETER_BYTES 0x100
#define CODE_TYPE (IMAGE_ADDRESS(DATA) + 0x1000)
/* A function's code object is in the heap, at its fingerprint times this. */
#define OBJECT_BYTES 256
#define FIRST_STRUCTURE (MADE_HEAP + PYTHON_GLOBALS * OBJECT_BYTES)
#define TID 7
/* The word there leads to the thread's greenlets. */
#define THREAD_POINTER (MADE_HEAP + 0x900)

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

/* The same data as a program that has been stripped of all its symbols. */
static void read_stripped(struct cursor data)
{
	g_autoptr(Binary) image = image_create((struct image_section[]){ { ".text", data, 0 },
									 { ".data", data, 0 },
									 { ".PyRuntime", data, 0 } },
					       3, 0);
	struct python_build build = { 0 };

	/* With no call frame information its loop cannot be found. */
	if (python_is_linked_into(image))
		g_assert_nonnull(python_build_read(&build.walked, image));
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
					.failure = flags & ENDS_EARLY ? PYTHON_IN_THROW : 0,
					.has_leaf_code = flags & HAS_LEAF_CODE };
	memcpy(stack->leaf_code, leaf_code.at, MIN(cursor_left(&leaf_code), sizeof(stack->leaf_code)));
	for (struct walker_entry *entry = stack->entries; entry < stack->entries + count; entry++) {
		static const uint8_t kinds[KIND_COUNT] = { [ANCHOR] = ENTRY_STACK_ANCHOR,
							   [COUNTED_ANCHOR] = ENTRY_COUNTED_ANCHOR,
							   [STACK_END] = ENTRY_STACK_END };
		unsigned int kind = cursor_uint(&entries, 1) % KIND_COUNT;

		entry->kind = kinds[kind];
		entry->value = cursor_uint(&entries, 1);
		entry->offset = cursor_uint(&entries, 2) | (kind == ELSEWHERE ? UINT32_MAX : 0);
	}
	record->task.tid = TID;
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
	struct cursor data = part_take(&input);
	struct binary *image = create_interpreter(data);
	g_autoptr(MadeProcess) made = made_process_create(image, cursor_over("", 0), part_take(&input));
	g_autoptr(Profile) profile = profile_create();
	g_autofree struct host_cpu *cpu = g_new0(struct host_cpu, 1);
	uint64_t reads = 0;
	struct process_code code = {
		.process = &made->process, .tid = TID, .reads = &reads, .walkers = &host_loader
	};
	struct process_info info = { 0 };
	bool named = false;

	runtime_hooks.on_mapping(&code, address_space_at(&made->process.space, 0));
	read_stripped(data);
	cpu->thread_pointer = THREAD_POINTER;
	((struct python_process *)made->process.runtimes)->greenlets.variable.method = TLS_FIXED;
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
	uint64_t version = 3 << 24 | minor << 16 | 0xf0, words[112] = { [1] = version, [5] = 40 };
	static const uint8_t groups[][3] = { { 34, 44, 64 }, { 39, 50, 74 }, { 47, 58, 86 } };
	const uint8_t *group = groups[MAX(minor, 13) - 13];
	size_t code = group[0], object = group[1], bytes = group[2];

	memcpy(words, "xdebugpy", sizeof(*words));
	memcpy(words + code + 1, (uint64_t[]){ 112, 120, 128, 136, 68, 0, 0, 0, 200 }, 9 * sizeof(*words));
	memcpy(words + object + 1, (uint64_t[]){ 8, 0, 24 }, 3 * sizeof(*words));
	memcpy(words + bytes + 1, (uint64_t[]){ 16, 32, 0, 32, 16, 40 }, 6 * sizeof(*words));
	seed_uint(data, version, 8);
	g_byte_array_append(data, (const uint8_t *)words, minor >= 13 ? sizeof(words) : 0);
	/* The interpreters' list, and then the size of a code object in its type. */
	while (minor < 13 && data->len < 64)
		seed_uint(data, FIRST_STRUCTURE, 8);
	while (minor < 11 && IMAGE_ADDRESS(DATA) + data->len <= CODE_TYPE + 32)
		seed_uint(data, 176, 8);
}

static uint8_t opcode_with(unsigned int minor, enum opcode_flow flow)
{
	const struct python_opcode *opcodes = python_opcodes(minor);
	uint8_t number = 1;

	while (!opcodes[number].name || opcodes[number].flow != flow || opcodes[number].caches)
		g_assert(++number);
	return number;
}

/* A code object, and its name, file, lines and separate bytecode, in the order of enum python_part. */
struct objects {
	uint64_t words[PYTHON_GLOBALS][OBJECT_BYTES / 8];
	size_t sizes[PYTHON_PART_COUNT];
};

static void set_word(struct objects *objects, enum python_part part, uint8_t offset, uint64_t value)
{
	objects->words[part][offset / 8] |= value << offset % 8 * 8;
}

static void set_contents(struct objects *objects, enum python_part part, size_t start, const void *bytes,
			 size_t size)
{
	memcpy((uint8_t *)objects->words[part] + start, bytes, size);
	objects->sizes[part] = start + size;
}

static void fill_objects(struct objects *objects, const struct python_build *build, const uint8_t *bytecode)
{
	static const char *const texts[] = { [PYTHON_NAME] = "method", "/app/__init__.py" };
	static const char lines[] = "\x80\x01\xd8\x01\x02\xe8\x42\x01\xf0\x03\x01\x01\x01\xf8";
	const struct python_layout *layout = &build->layout;

	set_word(objects, PYTHON_HEAD, layout->object_type, CODE_TYPE);
	set_word(objects, PYTHON_HEAD, layout->object_size, 4);
	set_word(objects, PYTHON_HEAD, layout->code_first_line, 7);
	set_word(objects, PYTHON_HEAD, layout->code_name, MADE_HEAP + PYTHON_NAME * OBJECT_BYTES);
	set_word(objects, PYTHON_HEAD, layout->code_file, MADE_HEAP + PYTHON_FILE * OBJECT_BYTES);
	set_word(objects, PYTHON_HEAD, layout->code_lines, MADE_HEAP + PYTHON_LINES * OBJECT_BYTES);
	if (layout->frames_are_objects) {
		set_word(objects, PYTHON_HEAD, layout->code_bytecode,
			 MADE_HEAP + PYTHON_BYTECODE * OBJECT_BYTES);
		set_word(objects, PYTHON_BYTECODE, layout->object_size, 8);
		set_contents(objects, PYTHON_BYTECODE, layout->bytes_data, bytecode, 8);
	} else {
		set_contents(objects, PYTHON_HEAD, layout->code_size, bytecode, 8);
		set_contents(objects, PYTHON_BYTECODE, 0, objects->words[PYTHON_HEAD], layout->code_size + 8);
	}
	objects->sizes[PYTHON_HEAD] = layout->code_size;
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
		seed_part(seed, objects.words[part], objects.sizes[part]);
	}
	g_byte_array_append(seed, (uint8_t[]){ TICK, HAS_LEAF_CODE }, 2);
	seed_part(seed, native, sizeof(native));
	seed_part(seed, memset(leaf_code, plain, sizeof(leaf_code)), sizeof(leaf_code));
	seed_part(seed, entries, sizeof(entries));
}

/* A heap that is being filled in, up to @end. It starts with a function's code. */
struct made_heap {
	union {
		struct objects code;
		uint64_t words[MADE_BYTES / 8];
	};
	uint64_t end;
	const struct python_build *build;
	uint64_t string_type, dict_type;
};

static void put(struct made_heap *heap, uint64_t address, uint64_t word)
{
	heap->words[(address - MADE_HEAP) / 8] = word;
}

static uint64_t allocate(struct made_heap *heap, size_t size)
{
	heap->end += size;
	return heap->end - size;
}

static uint64_t add_object(struct made_heap *heap, uint64_t type)
{
	uint64_t object = allocate(heap, 80);

	put(heap, object + heap->build->layout.object_type, type);
	return object;
}

static uint64_t add_type(struct made_heap *heap, const char *name, uint64_t flags)
{
	uint64_t type = allocate(heap, 320), text = type + TYPE_DICT_OFFSET + 8;

	g_strlcpy((char *)heap->words + (text - MADE_HEAP), name, 16);
	put(heap, type + heap->build->layout.type_name, text);
	put(heap, type + TYPE_FLAGS, flags);
	put(heap, type + TYPE_DICT_OFFSET, OBJECT_FIRST_FIELD);
	return type;
}

static uint64_t add_string(struct made_heap *heap, const char *text)
{
	const struct python_layout *layout = &heap->build->layout;
	uint64_t string = add_object(heap, heap->string_type);

	put(heap, string + layout->string_length, strlen(text));
	put(heap, string + layout->string_state, (16 | 8 | 1) << layout->string_state_shift);
	g_strlcpy((char *)heap->words + (string - MADE_HEAP) + layout->string_ascii_data, text, 32);
	return string;
}

static uint64_t add_dict(struct made_heap *heap, const struct python_entry *entries, size_t count)
{
	bool is_old = heap->build->minor < 11;
	uint64_t dict = add_object(heap, heap->dict_type), keys = allocate(heap, 128);

	put(heap, dict + DICT_USED, count);
	put(heap, dict + DICT_KEYS, keys);
	put(heap, keys + 8, is_old ? 8 : 3 << 8 | 3);
	put(heap, keys + (is_old ? 32 : 24), count);
	memcpy((char *)heap->words + (keys - MADE_HEAP) + (is_old ? 48 : 40), entries,
	       count * sizeof(*entries));
	return dict;
}

/* An object whose one attribute is @name. */
static uint64_t add_holder(struct made_heap *heap, const char *name, uint64_t value)
{
	uint64_t object = add_object(heap, add_type(heap, "holder", 0));

	put(heap, object + OBJECT_FIRST_FIELD,
	    add_dict(heap, &(struct python_entry){ 0, add_string(heap, name), value }, 1));
	return object;
}

static uint64_t add_modules(struct made_heap *heap)
{
	struct python_entry thread = { THREAD_POINTER, 1,
				       add_holder(heap, "_name", add_string(heap, "worker")) };
	uint64_t threading = add_holder(heap, "_active", add_dict(heap, &thread, 1));

	return add_dict(heap, &(struct python_entry){ 0, add_string(heap, "threading"), threading }, 1);
}

/* The code is that of a decorated method. */
static uint64_t add_globals(struct made_heap *heap)
{
	const struct python_heap_layout *layout = &heap->build->heap;
	uint64_t function = add_object(heap, add_type(heap, "function", 0)),
		 class = add_type(heap, "Class", 1 << 9);
	struct python_entry member = { 0, MADE_HEAP + PYTHON_NAME * OBJECT_BYTES,
				       add_holder(heap, "wrapped", function) };
	struct python_entry globals[] = { { 0, add_string(heap, "__file__"),
					    add_string(heap, "/app/__init__.py") },
					  { 0, add_string(heap, "Class"), class } };

	put(heap, function + layout->function_code, MADE_HEAP);
	put(heap, function + layout->function_qualname, add_string(heap, "Class.method"));
	put(heap, class + heap->build->layout.object_type, add_type(heap, "type", 1U << 31));
	put(heap, class + TYPE_DICT, add_dict(heap, &member, 1));
	return add_dict(heap, globals, G_N_ELEMENTS(globals));
}

static uint64_t add_frame(struct made_heap *heap)
{
	const struct python_layout *layout = &heap->build->layout;
	uint64_t frame = allocate(heap, 128);

	put(heap, frame + layout->frame_code, MADE_HEAP);
	if (layout->frames_are_objects) {
		put(heap, frame + layout->frame_instruction, 2);
		put(heap, frame + layout->frame_globals, add_globals(heap));
	} else {
		put(heap, frame + layout->frame_instruction, MADE_HEAP + layout->code_size + 2);
		put(heap, frame + layout->frame_entry,
		    (uint64_t)layout->least_entry << layout->frame_entry % 8 * 8);
	}
	return frame;
}

/* The main greenlet if @main is 0. Otherwise it is running, and that is its parent. */
static uint64_t add_greenlet(struct made_heap *heap, uint64_t main)
{
	uint64_t object = add_object(heap, 0), own = allocate(heap, 256),
		 stack = own + heap->build->layout.greenlet_stack;

	put(heap, object + 32, own);
	put(heap, stack, 1);
	put(heap, stack + 8, main ? 24 : UINT64_MAX);
	put(heap, stack + 48, main ? 0 : add_frame(heap));
	put(heap, stack + 64, main);
	put(heap, stack + 80, main);
	return object;
}

/* One thread of 3.10 or 3.11, which has a name and one frame. In 3.10 that is a method's, in a greenlet. */
static void fill_heap(struct made_heap *heap)
{
	const struct python_layout *layout = &heap->build->layout;
	uint64_t thread = allocate(heap, 256), frame, state = allocate(heap, 16), cframe = allocate(heap, 32);

	heap->string_type = add_type(heap, "str", 0);
	heap->dict_type = add_type(heap, "dict", 0);
	frame = add_frame(heap);
	put(heap, FIRST_STRUCTURE + layout->interpreter_threads, thread);
	put(heap, FIRST_STRUCTURE + heap->build->heap.interpreter_modules, add_modules(heap));
	put(heap, thread + layout->thread_pthread, THREAD_POINTER);
	put(heap, thread + layout->thread_frame, layout->has_cframes ? cframe : frame);
	put(heap, cframe + layout->cframe_frame, frame);
	if (layout->frames_are_objects) {
		uint64_t main = add_greenlet(heap, 0);

		put(heap, THREAD_POINTER, state);
		put(heap, state, main);
		put(heap, state + 8, add_greenlet(heap, main));
	}
}

static void add_walked_seed(GPtrArray *seeds, unsigned int minor)
{
	uint8_t plain = opcode_with(minor, OPCODE_GOES_ON),
		bytecode[8] = { plain, 0, plain, 0, plain, 0, plain, 0 };
	g_autoptr(GByteArray) data = g_byte_array_new();
	g_autofree struct made_heap *heap = g_new0(struct made_heap, 1);
	GByteArray *seed = seed_new(seeds);
	struct python_build build = { 0 };

	put_data(data, minor);

	g_autoptr(Binary) image = create_interpreter(bytes_of(data));

	g_assert_null(python_build_read(&build.walked, image));
	fill_objects(&heap->code, &build, bytecode);
	memset(heap->code.sizes, 0, sizeof(heap->code.sizes));
	heap->build = &build;
	heap->end = THREAD_POINTER + 8;
	fill_heap(heap);
	seed_part(seed, data->data, data->len);
	seed_part(seed, heap->words, heap->end - MADE_HEAP);
	g_byte_array_append(seed, (uint8_t[]){ TICK, IS_WALKED | IS_SHORT }, 2);
	seed_part(seed, (uint8_t[]){ IN_INTERPRETER }, 1);
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_walked_seed(seeds, 10);
	add_walked_seed(seeds, 11);
	for (unsigned int minor = OLDEST_PYTHON; minor <= NEWEST_PYTHON; minor++) {
		add_seed(seeds, minor, PYTHON_HEAD);
		add_seed(seeds, minor, PYTHON_BYTECODE);
	}
}
