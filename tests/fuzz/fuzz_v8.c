/*
 * What a process that claims to hold V8 can say: the integers that it exports, its tables of builtins, and
 * the code, stack and heap that the real walker reads. The input is a part for the integers, one for the
 * tables and one for generated code; and then for each tick its memory, its registers and its native frames.
 */
#include "collect/runtime/v8/build.h"
#include "collect/runtime/v8/builtins.h"
#include "fuzz/support/made_process.h"
#include "runtime/v8/frames.h"
#include "unit/support/host_walker.h"

void walk_v8(void *context);

enum {
	TEXT,
	DATA,
	TABLES,
	DYNAMIC,
	SECTION_COUNT
};

enum {
	FUNCTION_TYPE = 2066,
	SHARED_TYPE = 262,
	SCOPE_TYPE = 261,
	SCRIPT_TYPE = 167,
	DEBUG_INFO_TYPE = 153,
};

#define MAX_TICKS 8
#define BUILTIN_COUNT 40
#define BUILTIN_BYTES 64

/* As in Node.js 20. */
static const struct {
	const char *name;
	int32_t value;
} integers[] = {
	{ "_ZN2v88internal7Version6major_E", 11 },
	{ "_ZN2v88internal7Version6minor_E", 3 },
	{ "v8dbg_TaggedSize", 8 },
	{ "v8dbg_HeapObjectTag", 1 },
	{ "v8dbg_FirstNonstringType", 128 },
	{ "v8dbg_StringRepresentationMask", 7 },
	{ "v8dbg_OneByteStringTag", 8 },
	{ "v8dbg_ConsStringTag", 1 },
	{ "v8dbg_ExternalStringTag", 2 },
	{ "v8dbg_SlicedStringTag", 3 },
	{ "v8dbg_ThinStringTag", 5 },
	{ "v8dbg_class_Map__instance_type__uint16_t", 12 },
	{ "v8dbg_class_String__length__int32_t", 12 },
	{ "v8dbg_class_SeqOneByteString__chars__char", 16 },
	{ "v8dbg_class_Script__name__Object", 16 },
	{ "v8dbg_class_Script__line_ends__Object", 56 },
	{ "v8dbg_off_fp_context_or_frame_type", -8 },
	{ "v8dbg_off_fp_function", -16 },
	{ "v8dbg_off_fp_bytecode_array", -32 },
	{ "v8dbg_off_fp_bytecode_offset", -40 },
	{ "v8dbg_class_SharedFunctionInfo__length__uint16_t", 40 },
	{ "v8dbg_class_SharedFunctionInfo__flags__int", 48 },
	{ "v8dbg_class_JSFunction__shared__SharedFunctionInfo", 24 },
	{ "v8dbg_scopeinfo_idx_first_vars", 3 },
	{ "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", SHARED_TYPE },
	{ "v8dbg_type_Script__SCRIPT_TYPE", SCRIPT_TYPE },
	{ "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", SCOPE_TYPE },
	{ "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", DEBUG_INFO_TYPE },
};

/* The real builtins are larger than any image. */
__typeof__(v8_builtins_find) __wrap_v8_builtins_find;

bool __wrap_v8_builtins_find(const struct binary *engine G_GNUC_UNUSED, uint64_t *start, uint64_t *end)
{
	*start = IMAGE_ADDRESS(TABLES);
	*end = *start + IMAGE_SECTION_BYTES;
	return true;
}

static struct binary *create_engine(struct cursor data, struct cursor tables)
{
	struct image_symbol symbols[G_N_ELEMENTS(integers)];
	g_autoptr(GByteArray) exports = g_byte_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(integers); i++)
		symbols[i] = (struct image_symbol){ integers[i].name, IMAGE_ADDRESS(DATA) + 4 * i, 4 };
	image_put_exports(exports, IMAGE_ADDRESS(DYNAMIC), symbols, G_N_ELEMENTS(symbols));
	return image_create((struct image_section[]){ { .name = ".text" },
						      { ".data", data, 0 },
						      { ".rodata", tables, 0 },
						      { ".dynamic", bytes_of(exports), 0 } },
			    SECTION_COUNT, 0);
}

struct thread {
	uint32_t ip, sp, fp, closure;
};

struct native_frame {
	uint32_t address, sp;
};

static void take_thread(struct registers *registers, struct user_stack *stack,
			const struct process_code *code, struct cursor input)
{
	registers->ip = cursor_uint(&input, 4);
	registers->value[REGISTER_SP] = cursor_uint(&input, 4);
	registers->value[REGISTER_FP] = cursor_uint(&input, 4);
	registers->value[CLOSURE_REGISTER] = cursor_uint(&input, 4);
	do {
		struct user_frame frame = { .address = cursor_uint(&input, 4) };

		frame.sp = cursor_uint(&input, 4);
		frame.mapping = process_code_mapping(code, frame.address);
		*user_stack_add(stack) = frame;
	} while (cursor_left(&input) && stack->count < MAX_USER_FRAMES);
}

/*
 * Returns whether it has just the two functions of a seed. A seed's heap has no Code object, which
 * fuzz_v8_lines.c covers, so its stack may also be marked as lacking what was inlined.
 */
static bool tick(struct host_cpu *cpu, const struct process_code *code, struct profile *profile,
		 struct cursor thread)
{
	g_autoptr(GString) names = g_string_new(NULL);
	struct user_stack stack = { 0 };

	take_thread(&cpu->registers, &stack, code, thread);
	host_walk(cpu, walk_v8, code);
	runtime_hooks.finish(code, &stack);
	g_assert_cmpuint(stack.count, >, 0);
	for (size_t i = 0; i < stack.count; i++) {
		struct frame_info *info = user_stack_at(&stack, i)->info;

		if (info && frame_info_locate(info, profile, 1) && info->function->name)
			g_string_append_printf(names, "%s %s;", info->function->name,
					       info->function->library);
	}
	user_stack_deinit(&stack);
	return g_str_equal(names->str, "café.€ app.js;(anonymous) app.js;");
}

bool fuzz_one(struct cursor input)
{
	struct cursor data = part_take(&input), tables = part_take(&input);
	struct binary *engine = create_engine(data, tables);
	g_autoptr(GArray) builtins = runtimes_list_functions(engine);
	g_autoptr(MadeProcess) made = made_process_create(engine, part_take(&input), cursor_over("", 0));
	g_autoptr(Profile) profile = profile_create();
	g_autofree struct host_cpu *cpu = g_new0(struct host_cpu, 1);
	uint64_t reads = 0;
	struct process_code code = { .process = &made->process, .reads = &reads, .walkers = &host_loader };
	bool named = false;

	runtime_hooks.on_mapping(&code, address_space_at(&made->process.space, 0));
	for (; cursor_left(&input) && code.time < MAX_TICKS; code.time++) {
		made->heap = part_take(&input);
		named = tick(cpu, &code, profile, part_take(&input));
	}
	return named && builtins && builtins->len == BUILTIN_COUNT;
}

struct tables {
	uint8_t code[BUILTIN_COUNT][BUILTIN_BYTES];
	uint32_t places[BUILTIN_COUNT][3];
	uint64_t rows[BUILTIN_COUNT + 1][3];
	char names[64];
};

static void seed_tables(GByteArray *seed)
{
	struct tables tables = { .names = "DeoptimizationEntry_Eager\0Other" };

	for (size_t i = 0; i < BUILTIN_COUNT; i++) {
		tables.code[i][BUILTIN_BYTES - 1] = 0xcc;
		tables.places[i][0] = i * BUILTIN_BYTES;
		tables.places[i][1] = BUILTIN_BYTES - 1;
		tables.rows[i][0] = IMAGE_ADDRESS(TABLES) + offsetof(struct tables, names) +
				    (i ? strlen(tables.names) + 1 : 0);
	}
	seed_part(seed, &tables, sizeof(tables));
}

enum object {
	OF_FUNCTION,
	OF_SHARED,
	OF_SCOPE,
	OF_SCRIPT,
	OF_DEBUG_INFO,
	OF_NARROW,
	OF_WIDE,
	OF_CONS,
	OF_SLICED,
	OF_EXTERNAL,
	INNER,
	OUTER,
	MOVED,
	INNER_SHARED,
	OUTER_SHARED,
	SCOPE,
	DEBUG_INFO,
	SCRIPT,
	EMPTY,
	NAME,
	NAME_START,
	NAME_END,
	FILE_NAME,
	LONG_PATH,
	CHARACTERS,
	OBJECT_COUNT
};

/* Words of the stack, where each frame has its record. */
enum record {
	BOTTOM = 12,
	EXIT_FRAME = 20,
	INNER_FRAME = 30,
	OUTER_FRAME = 40,
	TRAMPOLINE_FRAME = 44,
	ENTRY_FRAME = 54,
	STACK_WORDS = 60
};

struct memory {
	uint64_t objects[OBJECT_COUNT][V8_SCRIPT_BYTES / 8];
	uint64_t stack[STACK_WORDS];
};

#define ADDRESS(object) (MADE_HEAP + (object)*V8_SCRIPT_BYTES)
#define TAGGED(object) (ADDRESS(object) + 1)
#define SMI(number) ((uint64_t)(number) << 32)
#define ON_STACK(word) (MADE_HEAP + offsetof(struct memory, stack[word]))
#define BUILTIN (IMAGE_ADDRESS(TABLES) + 1)
#define PROLOGUE_AT 64
#define BODY_AT 160
#define EPILOGUE_AT 256

/* One function's name is inferred and joined, and a collector has just moved it. The other is being debugged.
 */
static void fill_heap(struct memory *memory)
{
	*memory =
		(struct memory){ .objects = {
					 [OF_FUNCTION] = { 0, SMI(FUNCTION_TYPE) },
					 [OF_SHARED] = { 0, SMI(SHARED_TYPE) },
					 [OF_SCOPE] = { 0, SMI(SCOPE_TYPE) },
					 [OF_SCRIPT] = { 0, SMI(SCRIPT_TYPE) },
					 [OF_DEBUG_INFO] = { 0, SMI(DEBUG_INFO_TYPE) },
					 [OF_NARROW] = { 0, SMI(V8_STRING_IS_ONE_BYTE) },
					 [OF_CONS] = { 0, SMI(V8_CONS) },
					 [OF_SLICED] = { 0, SMI(V8_SLICED) },
					 [OF_EXTERNAL] = { 0, SMI(V8_EXTERNAL | V8_STRING_IS_ONE_BYTE) },
					 [INNER] = { TAGGED(OF_FUNCTION), [3] = TAGGED(MOVED) },
					 [OUTER] = { TAGGED(OF_FUNCTION), [3] = TAGGED(OUTER_SHARED) },
					 [MOVED] = { ADDRESS(INNER_SHARED) },
					 [INNER_SHARED] = { TAGGED(OF_SHARED), 0, TAGGED(SCOPE), 0,
							    TAGGED(SCRIPT), 0, SMI(1) },
					 [OUTER_SHARED] = { TAGGED(OF_SHARED), 0, TAGGED(EMPTY), 0,
							    TAGGED(DEBUG_INFO) },
					 [SCOPE] = { TAGGED(OF_SCOPE), SMI(7 << 12), 0, SMI(1),
						     TAGGED(NAME_END), 0, TAGGED(EMPTY), 0, TAGGED(NAME) },
					 [DEBUG_INFO] = { TAGGED(OF_DEBUG_INFO), [3] = TAGGED(SCRIPT) },
					 [SCRIPT] = { TAGGED(OF_SCRIPT), 0, TAGGED(FILE_NAME), [8] = SMI(9) },
					 [EMPTY] = { TAGGED(OF_NARROW) },
					 [NAME] = { TAGGED(OF_CONS), SMI(6), TAGGED(NAME_START),
						    TAGGED(NAME_END) },
					 [NAME_START] = { TAGGED(OF_NARROW), SMI(5) },
					 [NAME_END] = { TAGGED(OF_WIDE), SMI(1), 0x20ac },
					 [FILE_NAME] = { TAGGED(OF_SLICED), SMI(7), TAGGED(LONG_PATH),
							 SMI(4) },
					 [LONG_PATH] = { TAGGED(OF_EXTERNAL), SMI(12), 0,
							 ADDRESS(CHARACTERS) },
				 } };
	memcpy(&memory->objects[NAME_START][2], "caf\xe9.", 6);
	memcpy(memory->objects[CHARACTERS], "/srv/app.jsx", 13);
}

static void put_frame(struct memory *memory, enum record record, enum record caller, uint64_t marker,
		      uint64_t closure)
{
	uint64_t *slots = &memory->stack[record];

	slots[SLOT_CLOSURE] = closure;
	slots[SLOT_MARKER] = marker;
	slots[SLOT_CALLER_FP] = ON_STACK(caller);
	slots[SLOT_RETURN] = (caller == INNER_FRAME ? MADE_GENERATED + BODY_AT : BUILTIN) + 1;
}

static void fill_stack(struct memory *memory)
{
	put_frame(memory, EXIT_FRAME, INNER_FRAME, 6, ON_STACK(EXIT_FRAME - 4));
	put_frame(memory, INNER_FRAME, OUTER_FRAME, TAGGED(EMPTY), TAGGED(INNER));
	put_frame(memory, OUTER_FRAME, TRAMPOLINE_FRAME, TAGGED(EMPTY), TAGGED(OUTER));
	memory->stack[OUTER_FRAME + SLOT_BYTECODE] = TAGGED(EMPTY);
	memory->stack[OUTER_FRAME + SLOT_BYTECODE_OFFSET] = SMI(60);
	put_frame(memory, TRAMPOLINE_FRAME, ENTRY_FRAME, 40, 0);
	put_frame(memory, ENTRY_FRAME, BOTTOM, ENTRY_MARKER, 0);
}

/* The native stack is the leaf, and then the frames whose records are above @first. */
static void add_seed(GPtrArray *seeds, struct thread thread, enum record first)
{
	static const enum record records[] = { BOTTOM,      EXIT_FRAME,       INNER_FRAME,
					       OUTER_FRAME, TRAMPOLINE_FRAME, ENTRY_FRAME };
	struct native_frame leaf = { thread.ip, thread.sp };
	uint64_t code[EPILOGUE_AT / 8 + 1] = { [PROLOGUE_AT / 8] = PROLOGUE.bytes,
					       [EPILOGUE_AT / 8] = EPILOGUE.bytes };
	int32_t data[G_N_ELEMENTS(integers)];
	g_autoptr(GByteArray) state = g_byte_array_new();
	GByteArray *seed = seed_new(seeds);
	struct memory memory;

	for (size_t i = 0; i < G_N_ELEMENTS(integers); i++)
		data[i] = integers[i].value;
	fill_heap(&memory);
	fill_stack(&memory);
	g_byte_array_append(state, (const uint8_t *)&thread, sizeof(thread));
	g_byte_array_append(state, (const uint8_t *)&leaf, sizeof(leaf));
	for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
		struct native_frame frame = { records[i] == EXIT_FRAME ? MADE_GENERATED + BODY_AT : BUILTIN,
					      ON_STACK(records[i] + 2) };

		if (records[i] >= first)
			g_byte_array_append(state, (const uint8_t *)&frame, sizeof(frame));
	}
	seed_part(seed, data, sizeof(data));
	seed_tables(seed);
	seed_part(seed, code, sizeof(code));
	seed_part(seed, &memory, sizeof(memory));
	seed_part(seed, state->data, state->len);
}

/* The leaf is a function's body, its prologue, its epilogue, and C that has overwritten the frame pointer. */
void fuzz_seeds(GPtrArray *seeds)
{
	uint32_t outer = ON_STACK(OUTER_FRAME),
		 above_record = ON_STACK(INNER_FRAME + (FRAME_RECORD_ENDS_FRAME ? 1 : 2));

	add_seed(seeds,
		 (struct thread){ MADE_GENERATED + BODY_AT, ON_STACK(EXIT_FRAME + 2), ON_STACK(INNER_FRAME),
				  0 },
		 INNER_FRAME);
	add_seed(seeds,
		 (struct thread){ MADE_GENERATED + PROLOGUE_AT - 4, above_record, outer, TAGGED(INNER) },
		 INNER_FRAME);
	add_seed(seeds,
		 (struct thread){ MADE_GENERATED + EPILOGUE_AT + 8, above_record, outer, TAGGED(OUTER) },
		 INNER_FRAME);
	add_seed(seeds, (struct thread){ IMAGE_ADDRESS(TEXT), ON_STACK(BOTTOM - 2), 7, 0 }, BOTTOM);
}
