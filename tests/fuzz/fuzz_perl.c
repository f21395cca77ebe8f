/*
 * What a process that claims to be Perl can say: its version and options, and the heap that the real walker
 * reads. The input is a part for its data, and then for each tick its heap and its native frames.
 */
#include "collect/runtime/perl/build.h"
#include "fuzz/support/made_process.h"
#include "unit/support/host_walker.h"

void walk_perl(void *context);

enum {
	TEXT,
	DATA,
	DYNAMIC,
	SECTION_COUNT
};

/* The kinds of native frame. Each has FUNCTION_BYTES of the text. */
enum native {
	IN_LOOP,
	IN_CALL_SV,
	IN_EVAL_SV,
	IN_DOCATCH,
	IN_OTHER,
	NATIVE_COUNT
};

#define FUNCTION_BYTES 0x100
#define FUNCTION(kind) (IMAGE_ADDRESS(TEXT) + (kind)*FUNCTION_BYTES)
#define MAX_TICKS 8

struct data {
	uint64_t interpreter, cop, stack;
	char options[32];
	uint8_t version;
};

#define VARIABLE(name, member)                                                                               \
	{                                                                                                    \
		name, IMAGE_ADDRESS(DATA) + offsetof(struct data, member),                                   \
			sizeof(((struct data *)0)->member)                                                   \
	}

static struct binary *create_interpreter(struct cursor data)
{
	static const struct image_symbol symbols[] = {
		{ "Perl_runops_standard", FUNCTION(IN_LOOP), FUNCTION_BYTES },
		{ "Perl_call_sv", FUNCTION(IN_CALL_SV), FUNCTION_BYTES },
		{ "Perl_eval_sv", FUNCTION(IN_EVAL_SV), FUNCTION_BYTES },
		VARIABLE("PL_curinterp", interpreter),
		VARIABLE("PL_curcop", cop),
		VARIABLE("PL_curstackinfo", stack),
		VARIABLE("PL_bincompat_options", options),
		VARIABLE("PL_version", version),
	};
	g_autoptr(GByteArray) exports = g_byte_array_new();

	image_put_exports(exports, IMAGE_ADDRESS(DYNAMIC), symbols, G_N_ELEMENTS(symbols));
	return image_create((struct image_section[]){ { .name = ".text" },
						      { ".data", data, 0 },
						      { ".dynamic", bytes_of(exports), 0 } },
			    SECTION_COUNT, 0);
}

/* Returns how many frames have a name and a line. An odd first byte makes the native stack stop short. */
static size_t tick(struct host_cpu *cpu, const struct process_code *code, struct profile *profile,
		   struct cursor native)
{
	struct user_stack stack = { .stop = cursor_uint(&native, 1) % 2 ? STOP_NO_RULE : STOP_ROOT };
	uint64_t sp = 16;
	size_t named = 0;

	do {
		enum native kind = cursor_uint(&native, 1) % NATIVE_COUNT;

		*user_stack_add(&stack) =
			(struct user_frame){ FUNCTION(kind), process_code_mapping(code, FUNCTION(kind)), sp,
					     NULL };
		sp += kind == IN_DOCATCH ? 256 : 16;
	} while (cursor_left(&native) && stack.count < MAX_USER_FRAMES);
	host_walk(cpu, walk_perl, code);
	runtime_hooks.finish(code, &stack);
	g_assert_cmpuint(stack.count, >, 0);
	for (size_t i = 0; i < stack.count; i++) {
		struct frame_info *info = user_stack_at(&stack, i)->info;

		if (info && frame_info_locate(info, profile, 1))
			named += info->function->name && info->lines->number;
	}
	user_stack_deinit(&stack);
	return named;
}

bool fuzz_one(struct cursor input)
{
	g_autoptr(MadeProcess) made = made_process_create(create_interpreter(part_take(&input)),
							  cursor_over("", 0), cursor_over("", 0));
	g_autoptr(Profile) profile = profile_create();
	g_autofree struct host_cpu *cpu = g_new0(struct host_cpu, 1);
	uint64_t reads = 0;
	struct process_code code = { .process = &made->process, .reads = &reads, .walkers = &host_loader };
	size_t named = 0;

	runtime_hooks.on_mapping(&code, address_space_at(&made->process.space, 0));
	for (; cursor_left(&input) && code.time < MAX_TICKS; code.time++) {
		made->heap = part_take(&input);
		named = tick(cpu, &code, profile, part_take(&input));
	}
	/* A seed has a sub, a sort block, an eval and the main program. */
	return named >= 4;
}

struct key {
	struct perl_hek head;
	char text[16];
};

struct glob {
	struct perl_sv head;
	uint64_t before_name[PERL_GV_NAME / 8], name, stash, padding;
};

struct heap {
	uint64_t interpreter[PERL_INTERPRETER_CURSTACKINFO / 8 + 1];
	struct perl_stack main_stack, sort_stack;
	struct perl_context main_contexts[2], sort_contexts[2];
	struct perl_cop cops[4];
	struct perl_sv cv, stash;
	struct perl_cv_body cv_body;
	struct perl_stash_body stash_body;
	struct glob glob, file_glob;
	struct key name, package, file;
};

#define AT(member) (MADE_HEAP + offsetof(struct heap, member))

static void fill_names(struct heap *heap)
{
	heap->name = (struct key){ { 1, 4 }, "caf\xe9" };
	heap->package = (struct key){ { 2, 4 }, "main" };
	heap->file = (struct key){ { 3, 10 }, "_<(eval 1)" };
	heap->glob = (struct glob){ { AT(glob.before_name), 1, PERL_SV_GV }, .name = AT(name), AT(stash) };
	heap->file_glob = (struct glob){ { AT(file_glob.before_name), 1, PERL_SV_GV }, .name = AT(file) };
	heap->stash = (struct perl_sv){ AT(stash_body), 1, PERL_SV_HV | PERL_HV_HAS_AUX };
	heap->stash_body.name = AT(package);
	heap->cv = (struct perl_sv){ AT(cv_body), 1, PERL_SV_CV };
	heap->cv_body = (struct perl_cv_body){
		.start = AT(cops), .padlist = AT(stash_body), .gv = AT(glob), .file = AT(file.text[2])
	};
}

static void fill_contexts(struct heap *heap, bool has_threads)
{
	for (size_t i = 0; i < G_N_ELEMENTS(heap->cops); i++)
		heap->cops[i] = (struct perl_cop){ .ppaddr = 1,
						   .line = i + 1,
						   .file = has_threads ? AT(file.text[2]) : AT(file_glob) };
	heap->interpreter[PERL_INTERPRETER_CURCOP / 8] = AT(cops);
	heap->interpreter[PERL_INTERPRETER_CURSTACKINFO / 8] = AT(sort_stack);
	heap->main_stack =
		(struct perl_stack){ .contexts = AT(main_contexts), .next = AT(sort_stack), .cxix = 1, 1, 1 };
	heap->sort_stack = (struct perl_stack){
		.contexts = AT(sort_contexts), AT(main_stack), .cxix = 1, 1, 1, PERL_STACK_SORT
	};
	heap->main_contexts[0].type = PERL_CX_BLOCK;
	heap->main_contexts[1] = (struct perl_context){ PERL_CX_EVAL | PERL_CX_EVAL_STRING,
							.oldcop = AT(cops[3]), .retop = 1 };
	heap->sort_contexts[0] = (struct perl_context){ PERL_CX_SORT, .oldcop = AT(cops[2]) };
	heap->sort_contexts[1] = (struct perl_context){ PERL_CX_SUB, .oldcop = AT(cops[1]), .cv = AT(cv) };
}

static void add_seed(GPtrArray *seeds, bool has_threads, const uint8_t *native, size_t native_size)
{
	struct data data = { AT(interpreter), AT(cops), AT(sort_stack), .version = has_threads ? 36 : 44 };
	struct heap heap = { 0 };
	GByteArray *seed = seed_new(seeds);

	g_strlcpy(data.options, has_threads ? " MULTIPLICITY USE_ITHREADS" : "", sizeof(data.options));
	fill_names(&heap);
	fill_contexts(&heap, has_threads);
	seed_part(seed, &data, offsetof(struct data, version) + 1);
	seed_part(seed, &heap, sizeof(heap));
	seed_part(seed, native, native_size);
}

/* In the first the sub is the sort block's last op. In the second C has called it, and it has had an eval. */
void fuzz_seeds(GPtrArray *seeds)
{
	static const uint8_t tail_call[] = { 0, IN_OTHER, IN_LOOP, IN_OTHER, IN_OTHER, IN_LOOP, IN_OTHER };
	static const uint8_t from_c[] = { 0,       IN_LOOP,  IN_DOCATCH, IN_LOOP, IN_CALL_SV,
					  IN_LOOP, IN_OTHER, IN_LOOP,    IN_OTHER };

	add_seed(seeds, true, tail_call, sizeof(tail_call));
	add_seed(seeds, false, from_c, sizeof(from_c));
}
