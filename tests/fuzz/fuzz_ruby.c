/*
 * What a process that claims to be Ruby can say: its version, the code by which its interpreter is found, its
 * JIT's first code, and the heap that the real walker reads. The input is a part for each of the first three,
 * and then for each tick its heap and its native frames.
 */
#include <unistd.h>

#include "collect/runtime/ruby/build.h"
#include "fuzz/support/made_process.h"
#include "unit/support/host_walker.h"

void walk_ruby(void *context);

enum {
	TEXT,
	DATA,
	DYNAMIC,
	EH_FRAME,
	SECTION_COUNT
};

enum native {
	IN_EVAL,
	IN_RUN,
	IN_LOOP,
	IN_JIT,
	NATIVE_COUNT
};

#define FUNCTION_BYTES 0x100
#define LOOP_BYTES 0x3000
#define FUNCTION(kind) (IMAGE_ADDRESS(TEXT) + (kind)*FUNCTION_BYTES)
#define MAX_TICKS 8
#define STACK_POINTER 0x7000

struct data {
	char description[32];
	uint64_t vm, symbols[3], definitions;
};

/* Each entry has a length, the distance back to a common entry with no augmentation, and a range of code. */
static void put_frames(GByteArray *section)
{
	static const uint8_t common[16] = { 12, [8] = 1, 0, 1, 0x78, REGISTER_COUNT };

	g_byte_array_append(section, common, sizeof(common));
	for (enum native kind = IN_EVAL; kind <= IN_LOOP; kind++) {
		seed_uint(section, 20, 4);
		seed_uint(section, section->len, 4);
		seed_uint(section, FUNCTION(kind), 8);
		seed_uint(section, kind == IN_LOOP ? LOOP_BYTES : FUNCTION_BYTES, 8);
	}
}

static struct binary *create_interpreter(struct cursor text, struct cursor data)
{
	static const struct image_symbol symbols[] = {
		{ "ruby_run_node", FUNCTION(IN_EVAL), 1 },
		{ "rb_iseq_eval", FUNCTION(IN_EVAL), FUNCTION_BYTES },
		{ "ruby_description", IMAGE_ADDRESS(DATA), 32 },
		{ "ruby_current_vm_ptr", IMAGE_ADDRESS(DATA) + offsetof(struct data, vm), 8 },
	};
	g_autoptr(GByteArray) exports = g_byte_array_new();
	g_autoptr(GByteArray) frames = g_byte_array_new();

	image_put_exports(exports, IMAGE_ADDRESS(DYNAMIC), symbols, G_N_ELEMENTS(symbols));
	put_frames(frames);

	struct binary *image = image_create((struct image_section[]){ { ".text", text, 0 },
								      { ".data", data, 0 },
								      { ".dynamic", bytes_of(exports), 0 },
								      { ".eh_frame", bytes_of(frames), 0 } },
					    SECTION_COUNT, 0);

	image->is_program = true;
	image->tls_size = 16;
	image->tls_alignment = 16;
	return image;
}

/* What a seed's heap holds. Thread-local variables lie on one side or the other of the thread pointer. */
struct heap {
	uint64_t below[2], control[2], above[2];
	struct ruby_context context;
	struct {
		struct ruby_environment top, method, c_method, block;
		uint64_t frames[4 * 8];
	} stack;
	struct ruby_object method_entry, c_entry, method_iseq, block_iseq, arrays, ids, name, key;
	uint64_t class[20], extension[2], table[7], table_entry[3], variables[1], vm[64], shapes[2][4];
	struct ruby_definition method, c_method;
	struct ruby_body body;
	uint32_t lines[6];
	uint64_t index[1], id_elements[34];
	char name_text[8], key_text[16];
};

#define AT(member) (MADE_HEAP + offsetof(struct heap, member))

/* Returns how many frames have a class and a name. An odd first byte makes the native stack stop short. */
static size_t tick(struct host_cpu *cpu, const struct process_code *code, struct profile *profile,
		   struct cursor native)
{
	struct user_stack stack = { .stop = cursor_uint(&native, 1) % 2 ? STOP_NO_RULE : STOP_ROOT };
	struct fixed_frame fixed;
	size_t named = 0;

	do {
		enum native kind = cursor_uint(&native, 1) % NATIVE_COUNT;
		uint64_t address = kind == IN_JIT ? MADE_GENERATED + 4 : FUNCTION(kind);

		*user_stack_add(&stack) =
			(struct user_frame){ .address = address,
					     .mapping = process_code_mapping(code, address) };
		runtime_hooks.fixed_frame(code, user_stack_last(&stack)->mapping, &fixed);
	} while (cursor_left(&native) && stack.count < MAX_USER_FRAMES);
	cpu->registers = (struct registers){ .ip = stack.frames->address,
					     .value[12] = AT(context),
					     .value[REGISTER_SP] = STACK_POINTER };
	host_walk(cpu, walk_ruby, code);
	runtime_hooks.finish(code, &stack);
	g_assert_cmpuint(stack.count, >, 0);
	for (size_t i = 0; i < stack.count; i++) {
		struct frame_info *info = user_stack_at(&stack, i)->info;

		if (info && frame_info_locate(info, profile, 1))
			named += info->function->name && strchr(info->function->name, '#');
	}
	user_stack_deinit(&stack);
	return named;
}

/* The process's data is its file's, so this does what Ruby does as it starts, once the file has been read. */
static void start_symbols(const struct binary *image)
{
	uint64_t arrays = AT(arrays);
	off_t offset = IMAGE_ADDRESS(DATA) - IMAGE_BASE + offsetof(struct data, symbols[2]);

	g_assert_cmpint(pwrite(image->fd, &arrays, sizeof(arrays), offset), ==, sizeof(arrays));
}

bool fuzz_one(struct cursor input)
{
	struct cursor text = part_take(&input), data = part_take(&input);
	g_autoptr(MadeProcess) made =
		made_process_create(create_interpreter(text, data), part_take(&input), cursor_over("", 0));
	g_autoptr(Profile) profile = profile_create();
	g_autofree struct host_cpu *cpu = g_new0(struct host_cpu, 1);
	struct process_code code;
	size_t named = 0;

	process_code_init(&code, NULL, &runtime_hooks);
	code.process = &made->process;
	code.walkers = &host_loader;
	cpu->thread_pointer = AT(control);
	runtime_hooks.on_mapping(&code, address_space_at(&made->process.space, 0));
	start_symbols(made->file.binary);
	for (; cursor_left(&input) && code.time < MAX_TICKS; code.time++) {
		made->heap = part_take(&input);
		named = tick(cpu, &code, profile, part_take(&input));
	}
	process_code_deinit(&code);
	/* A seed has a block, the C function that calls it, and their method. */
	return named >= 3;
}

#define FIRST_ID 1
#define KEY_ID 16
#define CODE 0x1000

static void fill_names(struct heap *heap)
{
	heap->arrays =
		(struct ruby_object){ .flags = TYPE_ARRAY | ARRAY_IS_EMBEDDED | 1 << 15, .length = AT(ids) };
	heap->ids = (struct ruby_object){ .flags = TYPE_ARRAY,
					  .length = G_N_ELEMENTS(heap->id_elements),
					  .elements = AT(id_elements) };
	heap->id_elements[2 * FIRST_ID] = AT(name);
	heap->id_elements[2 * FIRST_ID + 1] = FIRST_ID << 8 | 0xc;
	heap->id_elements[2 * KEY_ID] = AT(key);
	heap->id_elements[2 * KEY_ID + 1] = KEY_ID << 8 | 0xc;
	heap->name =
		(struct ruby_object){ .flags = TYPE_STRING | STRING_IS_APART,
				      .length = g_strlcpy(heap->name_text, "Name", sizeof(heap->name_text)),
				      .characters = AT(name_text) };
	heap->key = (struct ruby_object){ .flags = TYPE_STRING | STRING_IS_APART,
					  .length = g_strlcpy(heap->key_text, "__classpath__",
							      sizeof(heap->key_text)),
					  .characters = AT(key_text) };
}

/* It has its name in each of the ways that a version may look for it. */
static void fill_class(struct heap *heap, const struct ruby_layout *layout)
{
	heap->class[layout->class_name / 8] = heap->variables[0] = heap->table_entry[2] = AT(name);
	heap->class[0] = TYPE_CLASS | 1UL << 32;
	heap->class[3] = AT(extension);
	heap->class[4] = AT(variables);
	heap->extension[1] = AT(table);
	heap->table_entry[1] = KEY_ID;
	heap->table[5] = 1;
	heap->table[6] = AT(table_entry);
	heap->vm[layout->vm_shapes / 8] = AT(shapes);
	memcpy(heap->shapes[1], (uint64_t[]){ 0, KEY_ID, 1, 1 }, sizeof(heap->shapes[1]));
}

static void fill_code(struct heap *heap, const struct ruby_layout *layout)
{
	heap->method_entry = (struct ruby_object){ .flags = TYPE_METHOD_ENTRY,
						   .defined_class = AT(class),
						   .definition = AT(method) };
	heap->c_entry = (struct ruby_object){ .flags = TYPE_METHOD_ENTRY,
					      .defined_class = AT(class),
					      .definition = AT(c_method) };
	heap->method = (struct ruby_definition){ .type = DEFINITION_IN_RUBY, .iseq = AT(method_iseq) };
	heap->c_method = (struct ruby_definition){ .type = 1, .id = FIRST_ID };
	heap->method_iseq = (struct ruby_object){ .flags = TYPE_ISEQ, .body = AT(body) };
	heap->block_iseq = (struct ruby_object){ .flags = TYPE_MOVED, .destination = AT(method_iseq) };
	heap->body = (struct ruby_body){
		.type = 1, .words = 4, .code = CODE, .path = AT(name), .label = AT(name)
	};
	*(struct ruby_lines *)ruby_lines_of(layout, &heap->body) =
		(struct ruby_lines){ .entries = AT(lines), .count = 2, .index = AT(index) };
	heap->lines[0] = 7;
	heap->lines[3] = 8;
	heap->index[0] = 1 | 1 << 7 | 2 << 14 | 2 << 21;
}

static void fill_frames(struct heap *heap, const struct ruby_layout *layout)
{
	const uint64_t environments[] = { AT(stack.block.flags), AT(stack.c_method.flags),
					  AT(stack.method.flags), AT(stack.top.flags) };
	uint64_t end = AT(stack.frames) + G_N_ELEMENTS(environments) * layout->frame_size;

	heap->stack.top.flags = FRAME_OF_NOTHING;
	heap->stack.method =
		(struct ruby_environment){ AT(method_entry), 0,
					   FRAME_OF_METHOD | FRAME_ENDS_RUN | ENVIRONMENT_IS_OUTERMOST };
	heap->stack.c_method =
		(struct ruby_environment){ AT(c_entry), 0, FRAME_OF_C_METHOD | ENVIRONMENT_IS_OUTERMOST };
	heap->stack.block =
		(struct ruby_environment){ 0, AT(stack.method.flags) | 1, FRAME_OF_BLOCK | FRAME_ENDS_RUN };
	for (size_t i = 0; i < G_N_ELEMENTS(environments); i++)
		*(struct ruby_frame *)&heap->stack.frames[i * layout->frame_size / 8] = (struct ruby_frame){
			.pc = CODE + 8 * i, .iseq = AT(block_iseq), .environment = environments[i]
		};
	heap->context = (struct ruby_context){ AT(stack), (end - AT(stack)) / 8, AT(stack.frames),
					       STACK_POINTER + 64 };
	heap->below[1] = heap->above[1] = AT(context);
}

/* The first two functions each begin by calling the next. */
static void put_text(GByteArray *seed)
{
	uint8_t text[2][FUNCTION_BYTES] = { 0 };
	uint64_t call = arch_elf_machine == EM_X86_64 ? 0xe8 | (FUNCTION_BYTES - 5) << 8
						      : 0x94000000 | FUNCTION_BYTES / 4;

	memcpy(text[IN_EVAL], &call, sizeof(call));
	memcpy(text[IN_RUN], &call, sizeof(call));
	seed_part(seed, text, sizeof(text));
}

static void add_seed(GPtrArray *seeds, const char *version, uint64_t first_serial)
{
	static const uint8_t native[] = { 0, IN_JIT, IN_RUN, IN_EVAL, IN_LOOP, IN_RUN, IN_EVAL };
	GByteArray *seed = seed_new(seeds);
	struct data data = { .vm = AT(vm), .symbols = { first_serial }, .definitions = 1 };
	struct ruby_build build = { 0 };
	struct heap heap = { 0 };

	g_snprintf(data.description, sizeof(data.description), "ruby %s (", version);
	put_text(seed);

	struct cursor text = bytes_of(seed);
	g_autoptr(Binary) image = create_interpreter(part_take(&text), cursor_over(&data, sizeof(data)));

	g_assert_null(ruby_build_read(&build.walked, image));
	fill_names(&heap);
	fill_class(&heap, &build.layout);
	fill_code(&heap, &build.layout);
	fill_frames(&heap, &build.layout);
	seed_part(seed, &data, sizeof(data));
	seed_part(seed, "\x41\x55\x41\x54\x53", 5);
	/* The first tick describes the functions, the second remembers their calls, and the third uses those.
	 */
	for (int ticks = 0; ticks < 3; ticks++) {
		seed_part(seed, &heap, sizeof(heap));
		seed_part(seed, native, sizeof(native));
	}
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, "3.1.2p20", 238);
	add_seed(seeds, "3.2.2", 241);
	add_seed(seeds, "3.3.8", 241);
	add_seed(seeds, "3.4.8", 246);
	add_seed(seeds, "4.0.6", 251);
}
