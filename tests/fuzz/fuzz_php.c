/*
 * What a process that claims to be PHP can say: its build id, its registers, and the heap that the real
 * walker reads. The input is a part for its data, and then for each tick its heap and its native frames.
 */
#include "collect/runtime/php/layout.h"
#include "fuzz/support/made_process.h"
#include "unit/support/host_walker.h"

void walk_php(void *context);

enum {
	TEXT,
	DATA,
	DYNAMIC,
	SECTION_COUNT
};

/* The kinds of native frame. Each has FUNCTION_BYTES of the text. */
enum native {
	IN_INTERPRETER,
	IN_GATEWAY,
	IN_DESTROYER,
	IN_RESUME,
	IN_FIBER_ROOT,
	IN_OTHER,
	IN_JIT,
	NATIVE_COUNT
};

#define FUNCTION_BYTES 0x100
#define FUNCTION(kind) (IMAGE_ADDRESS(TEXT) + (kind)*FUNCTION_BYTES)
#define MAX_TICKS 8

struct data {
	char build_id[16];
	uint64_t frameless_functions;
	/* Each release has the running frame in one of these. */
	uint64_t globals[65];
};

static struct binary *create_interpreter(struct cursor data)
{
	static const struct image_symbol symbols[] = {
		{ "execute_ex", FUNCTION(IN_INTERPRETER), FUNCTION_BYTES },
		{ "zend_call_function", FUNCTION(IN_GATEWAY), FUNCTION_BYTES },
		{ "zend_objects_destroy_object", FUNCTION(IN_DESTROYER), FUNCTION_BYTES },
		{ "zend_generator_resume", FUNCTION(IN_RESUME), FUNCTION_BYTES },
		{ "make_fcontext", FUNCTION(IN_FIBER_ROOT), FUNCTION_BYTES },
		{ "zend_execute_ex", IMAGE_ADDRESS(DATA), 8 },
		{ "zend_flf_functions", IMAGE_ADDRESS(DATA) + offsetof(struct data, frameless_functions), 8 },
		{ "executor_globals", IMAGE_ADDRESS(DATA) + offsetof(struct data, globals), 8 },
	};
	g_autoptr(GByteArray) exports = g_byte_array_new();

	image_put_exports(exports, IMAGE_ADDRESS(DYNAMIC), symbols, G_N_ELEMENTS(symbols));

	const struct image_section sections[SECTION_COUNT] = { [TEXT].name = ".text",
							       [DATA] = { ".rodata", data, 0 },
							       [DYNAMIC] = { ".dynamic", bytes_of(exports),
									     0 } };

	return image_create(sections, SECTION_COUNT, 0);
}

/* @native is whether the stack stops short, the interpreter's two registers, and then the frames. */
static struct user_stack take_stack(struct host_cpu *cpu, const struct process_code *code,
				    struct cursor native)
{
	struct user_stack stack = { .stop = cursor_uint(&native, 1) % 2 ? STOP_NO_RULE : STOP_ROOT };

	cpu->registers.value[PHP_FRAME_REGISTER] = MADE_HEAP + 8 * cursor_uint(&native, 1);
	cpu->registers.value[PHP_OP_REGISTER] = MADE_HEAP + 8 * cursor_uint(&native, 1);
	while (!stack.count || (cursor_left(&native) && stack.count < MAX_USER_FRAMES)) {
		enum native kind = cursor_uint(&native, 1) % NATIVE_COUNT;
		struct user_frame *frame = user_stack_add(&stack);

		*frame = (struct user_frame){ .address = kind == IN_JIT ? MADE_GENERATED : FUNCTION(kind) };
		frame->mapping = process_code_mapping(code, frame->address);
		runtime_hooks.fixed_frame(code, frame->mapping, &(struct fixed_frame){ 0 });
	}
	cpu->registers.ip = stack.frames->address;
	return stack;
}

/* Returns how many frames have a line, and frees @stack. */
static size_t count_lines(struct user_stack *stack, struct profile *profile)
{
	size_t lines = 0;

	g_assert_cmpuint(stack->count, >, 0);
	for (const struct user_frame *frame = stack->frames; frame <= user_stack_last(stack); frame++) {
		if (!frame->info || !frame_info_locate(frame->info, profile, 1))
			continue;
		g_assert(frame->info->function->name && frame->info->function->library);
		lines += frame->info->lines->number > 0;
	}
	user_stack_deinit(stack);
	return lines;
}

bool fuzz_one(struct cursor input)
{
	struct cursor none = cursor_over("", 0);
	g_autoptr(MadeProcess) made = made_process_create(create_interpreter(part_take(&input)), none, none);
	struct mapping *generated = address_space_find(&made->process.space, MADE_GENERATED);
	struct process_code code = { .process = &made->process,
				     .reads = &(uint64_t){ 0 },
				     .walkers = &host_loader };
	g_autofree struct host_cpu *cpu = g_new0(struct host_cpu, 1);
	g_autoptr(Profile) profile = profile_create();
	size_t lines = 0;

	g_ref_string_release(generated->path);
	generated->path = g_ref_string_new("/dev/zero");
	runtime_hooks.on_mapping(&code, address_space_at(&made->process.space, 0));
	while (cursor_left(&input) && code.time++ < MAX_TICKS) {
		made->heap = part_take(&input);

		struct user_stack stack = take_stack(cpu, &code, part_take(&input));

		host_walk(cpu, walk_php, &code);
		runtime_hooks.finish(&code, &stack);
		lines = count_lines(&stack, profile);
	}
	/* A seed has a destructor, two generators and their consumer. */
	return lines >= 4;
}

/* From the innermost outwards. WAITING is in no list: PLACEHOLDER stands for it. */
enum frame {
	DESTRUCTOR,
	INTERNAL,
	RUNNING,
	PLACEHOLDER,
	CONSUMER,
	FIBER_BOTTOM,
	TOP_LEVEL,
	WAITING,
	FRAME_COUNT
};

struct string {
	struct php_string head;
	char text[40];
};

struct heap {
	/* It is followed by the frames, since its placeholder must lie within its size. */
	uint64_t generator[PHP_GENERATOR_DELEGATE / 8 + 1];
	struct php_frame frames[FRAME_COUNT];
	struct php_op ops[2];
	uint64_t class[2], frameless_functions[1], delegate[24];
	struct string name, class_name, file;
	union php_function user, internal, bottom;
};

#define AT(member) (MADE_HEAP + offsetof(struct heap, member))
#define STRING(text) ((struct string){ { 1, PHP_TYPE_STRING | PHP_STRING_LASTS, 0, sizeof(text) - 1 }, text })

static void fill_functions(struct heap *heap, const struct php_layout *layout)
{
	heap->name = STRING("__destruct");
	heap->class_name = STRING("class@anonymous\0a.php:3$0");
	heap->file = STRING("/a.php(12) : eval()'d code");
	heap->class[PHP_CLASS_NAME / 8] = AT(class_name);
	heap->frameless_functions[0] = AT(internal);
	heap->ops[0] = (struct php_op){ .line = 3, .opcode = PHP_OP_YIELD_FROM };
	heap->ops[1] = (struct php_op){ .line = 4, .opcode = PHP_OP_FRAMELESS_CALL };
	heap->bottom.type = PHP_INTERNAL_FUNCTION;
	heap->internal = (union php_function){ .type = PHP_INTERNAL_FUNCTION, .name = AT(name) };
	heap->user = (union php_function){ .type = PHP_USER_FUNCTION, .name = AT(name), .class = AT(class) };
	heap->user.halves[layout->function_op_count / 4] = G_N_ELEMENTS(heap->ops);
	heap->user.words[layout->function_ops / 8] = AT(ops);
	heap->user.words[layout->function_file / 8] = AT(file);
}

static void fill_frames(struct heap *heap)
{
	struct php_frame *frames = heap->frames;

	for (size_t i = 0; i < FRAME_COUNT; i++)
		frames[i] = (struct php_frame){ .op = AT(ops[1]),
						.return_value = AT(delegate),
						.function = AT(user),
						.call_info = PHP_CALL_TOP,
						.previous = AT(frames) + (i + 1) * sizeof(*frames) };
	frames[INTERNAL].function = AT(internal);
	frames[RUNNING].call_info |= PHP_CALL_GENERATOR;
	frames[PLACEHOLDER] = (struct php_frame){ .this = AT(generator),
						  .call_info = PHP_TYPE_OBJECT,
						  .previous = AT(frames[CONSUMER]) };
	frames[FIBER_BOTTOM].function = AT(bottom);
	frames[TOP_LEVEL].previous = 0;
	heap->generator[PHP_GENERATOR_FRAME / 8] = AT(frames[WAITING]);
	heap->generator[PHP_GENERATOR_DELEGATE / 8] = AT(delegate);
}

/* One of the interpreter's frames has no run, since its function has returned. */
static void add_seed(GPtrArray *seeds, const char *build_id, bool in_fiber)
{
	const uint8_t native[] = { 0,
				   offsetof(struct heap, frames) / 8,
				   offsetof(struct heap, ops) / 8,
				   IN_INTERPRETER,
				   IN_GATEWAY,
				   IN_DESTROYER,
				   IN_INTERPRETER,
				   IN_GATEWAY,
				   IN_JIT,
				   IN_RESUME,
				   IN_INTERPRETER,
				   in_fiber ? IN_FIBER_ROOT : IN_OTHER };
	struct data data = { .frameless_functions = AT(frameless_functions) };
	struct php_build build = { 0 };
	struct heap heap = { 0 };
	GByteArray *seed = seed_new(seeds);

	g_strlcpy(data.build_id, build_id, sizeof(data.build_id));
	data.globals[61] = data.globals[64] = AT(frames);

	g_autoptr(Binary) image = create_interpreter(cursor_over(&data, sizeof(data)));

	g_assert_null(php_read_build(&build.walked, image));
	fill_functions(&heap, &build.layout);
	fill_frames(&heap);
	heap.frames[CONSUMER].previous = in_fiber ? AT(frames[FIBER_BOTTOM]) : 0;
	seed_part(seed, &data, sizeof(data));
	seed_part(seed, &heap, sizeof(heap));
	seed_part(seed, native, sizeof(native));
}

void fuzz_seeds(GPtrArray *seeds)
{
	add_seed(seeds, "API20200930,NTS", false);
	add_seed(seeds, "API20220829,NTS", true);
	add_seed(seeds, "API20250925,NTS", true);
}
