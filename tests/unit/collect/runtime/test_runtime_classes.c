/*
 * What a runtime gets for a class and a line in the list. This file has a list of its own, so the product's
 * is not linked. Its toy runtime lives in this test's C library.
 */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/runtime/common/runtime.h"
#include "collect/unwind/unwinder.h"
#include "unit/support/native.h"

#define PAGE 4096

static struct rig {
	struct file_table *files;
	struct process_table *processes;
	struct unwinder *unwinder;
	struct process *process;
	struct user_stack stack;
	void *generated;
	/* How the toy behaves, and how many steps it was offered. */
	bool claims_files, claims_generated_code, has_fixed_frame;
	int answer;
	int steps;
	_Alignas(struct process_info) uint32_t process_arena[PROCESS_ARENA_WORDS];
	uint32_t rule_arena[RULE_ARENA_WORDS];
} rig;

static bool is_engine(const struct process_code *code G_GNUC_UNUSED, struct mapping *mapping)
{
	return strstr(mapping->path, "/libc.so");
}

static enum generated_frames frames(const struct process_code *code G_GNUC_UNUSED)
{
	return FRAMES_OPAQUE;
}

static struct runtime *create(const struct process_code *code G_GNUC_UNUSED,
			      const struct binary *binary G_GNUC_UNUSED, uint64_t bias G_GNUC_UNUSED)
{
	return g_new0(struct runtime, 1);
}

static void destroy(struct runtime *runtime)
{
	g_free(runtime);
}

static bool claims(const struct runtime *runtime G_GNUC_UNUSED, const struct mapping *mapping)
{
	return mapping->file ? rig.claims_files : rig.claims_generated_code;
}

static int step(struct runtime *runtime G_GNUC_UNUSED, const struct process_code *code G_GNUC_UNUSED,
		struct user_stack *stack G_GNUC_UNUSED, struct registers *registers G_GNUC_UNUSED,
		struct stack_memory *memory G_GNUC_UNUSED)
{
	rig.steps++;
	return rig.answer;
}

/* The toy's code has two words of its own below its return address. */
static bool fixed_frame(struct runtime *runtime G_GNUC_UNUSED, const struct process_code *code G_GNUC_UNUSED,
			const struct mapping *mapping G_GNUC_UNUSED, struct fixed_frame *frame)
{
	*frame = (struct fixed_frame){ .rule = { .kind = RULE_OFFSET,
						 .cfa_register = REGISTER_SP,
						 .cfa_offset = 24,
						 .return_register = RETURN_IN_FRAME,
						 .return_offset = -8 },
				       .words_short = 2,
				       .words_over = 1 };
	return rig.has_fixed_frame;
}

static const struct jit_dialect dialect;

static const struct runtime_class toy = {
	.phrases[PHRASE_LANGUAGE] = "Toy",
	.phrases[PHRASE_INTERPRETER] = "ToyVM",
	.is_engine = is_engine,
	.frames = frames,
	.dialect = &dialect,
	.opaque_advice = "Wind it up.",
	.symbol = "gnu_get_libc_version",
	.create = create,
	.destroy = destroy,
	.claims = claims,
	.step = step,
	.fixed_frame = fixed_frame,
};

/* It has neither part of a class, so nothing of it may be called. */
static const struct runtime_class bare = { .phrases[PHRASE_LANGUAGE] = "Bare" };

const struct runtime_class *const runtime_classes[] = { &bare, &toy, NULL };

static void on_close(struct open_file *file, void *context G_GNUC_UNUSED)
{
	unwinder_forget(file);
}

static void on_end(struct process *process, void *context G_GNUC_UNUSED)
{
	runtimes_destroy(process);
}

/* A test's state is its loader of walkers, or NULL as with --no-runtimes. */
static int set_up(void **state)
{
	memset(&rig, 0, sizeof(rig));
	rig.generated = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	rig.files = file_table_create(NULL, on_close, NULL);
	rig.processes = process_table_create(rig.files, on_end, NULL);
	/* With an index that is no map, mappings are written to the arena as for a kernel that walks. */
	rig.unwinder = unwinder_create(
		rig.files, (struct arena){ rig.process_arena, PROCESS_ARENA_WORDS, 16, -1 },
		(struct arena){ rig.rule_arena, RULE_ARENA_WORDS, 1024, INT32_MAX }, &runtime_hooks, *state);
	process_table_add_running(rig.processes, getpid());
	rig.process = process_table_find(rig.processes, &(struct sampled_task){ .pid = getpid() }, true);
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	user_stack_deinit(&rig.stack);
	process_table_destroy(rig.processes);
	file_table_destroy(rig.files);
	unwinder_destroy(rig.unwinder);
	return munmap(rig.generated, PAGE);
}

static uint64_t in_library(void)
{
	return (uintptr_t)dlsym(RTLD_NEXT, "gnu_get_libc_version");
}

static enum stop_reason unwind_words(uint64_t ip, bool interrupted, const uint64_t *words, size_t count)
{
	size_t size = count * sizeof(*words);
	g_autofree struct sample *sample = g_malloc0(sizeof(*sample) + sizeof(struct stack_copy) + size);
	struct stack_copy *copy = (struct stack_copy *)sample_copy(sample);

	sample->task = (struct sampled_task){ .pid = getpid(), .tid = gettid() };
	sample->flags = SAMPLE_HAS_USER_STACK | SAMPLE_HAS_COPY;
	copy->registers = (struct registers){ .ip = ip, .valid = ALL_REGISTERS, .interrupted = interrupted };
	copy->registers.value[REGISTER_SP] = copy->start = PAGE;
	copy->size = size;
	if (size)
		memcpy(copy->bytes, words, size);
	unwinder_unwind(rig.unwinder, rig.process, sample, &rig.stack);
	return rig.stack.stop;
}

/* The tick has an empty stack copy, so no native step can reach a root. */
static enum stop_reason unwind_from(uint64_t ip)
{
	return unwind_words(ip, true, NULL, 0);
}

static enum mapping_method uploaded_method(uint64_t address)
{
	const struct mapping *mapping = address_space_find(&rig.process->space, address);
	const uint64_t range[] = { mapping->start, mapping->end };
	const void *found = memmem(rig.process_arena, sizeof(rig.process_arena), range, sizeof(range));
	struct mapping_info info;

	assert_non_null(found);
	memcpy(&info, found, sizeof(info));
	return info.method;
}

static void a_claimed_file_is_left_to_its_runtime(void **state G_GNUC_UNUSED)
{
	rig.claims_files = true;
	rig.answer = STOP_ROOT;
	assert_int_equal(unwind_from(in_library()), STOP_ROOT);
	assert_int_equal(rig.steps, 1);
	assert_int_equal(uploaded_method(in_library()), METHOD_COPY);
}

static void a_file_that_is_not_claimed_keeps_its_rules(void **state G_GNUC_UNUSED)
{
	rig.claims_generated_code = true;
	rig.answer = STOP_ROOT;
	assert_int_not_equal(unwind_from(in_library()), STOP_ROOT);
	assert_non_null(rig.process->runtimes);
	assert_int_equal(rig.steps, 0);
	assert_int_equal(uploaded_method(in_library()), METHOD_RULES);
}

static void a_step_that_is_declined_is_taken_natively(void **state G_GNUC_UNUSED)
{
	enum stop_reason native = unwind_from(in_library());

	rig.claims_files = true;
	rig.answer = STEP_DECLINED;
	assert_int_equal(unwind_from(in_library()), native);
	assert_int_equal(rig.steps, 1);
}

static void generated_code_leads_to_its_runtime(void **state G_GNUC_UNUSED)
{
	rig.claims_generated_code = true;
	rig.answer = STOP_ROOT;
	assert_int_equal(unwind_from((uintptr_t)rig.generated), STOP_ROOT);
	assert_ptr_equal(rig.process->generator.class, &toy);
	assert_null(runtimes_opaque_advice(rig.process));
}

static void a_runtime_that_is_not_read_is_still_detected(void **state G_GNUC_UNUSED)
{
	struct jit_origin origin = { 0 };

	rig.claims_generated_code = true;
	assert_int_equal(unwind_from((uintptr_t)rig.generated), STOP_NO_RULE);
	assert_null(rig.process->runtimes);
	assert_string_equal(runtimes_opaque_advice(rig.process), "Wind it up.");
	runtimes_describe_generator(&(struct process_code){ .files = rig.files, .process = rig.process },
				    &origin);
	assert_ptr_equal(origin.dialect, &dialect);
}

__attribute__((noinline)) static uint64_t a_return_address(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

/* Whether the step from generated code leads to @caller, which is word @index among addresses of data. */
static bool finds_caller_at(uint64_t caller, size_t index, bool interrupted)
{
	uint64_t words[8];

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = i == index ? caller : (uintptr_t)&rig;
	unwind_words((uintptr_t)rig.generated + 1, interrupted, words, G_N_ELEMENTS(words));
	return rig.stack.count > 1 && rig.stack.frames[1].address == caller - 1 &&
	       rig.stack.frames[1].sp == PAGE + 8 * (index + 1);
}

static void a_fixed_frame_is_fitted_within_its_sizes(void **state G_GNUC_UNUSED)
{
	uint64_t caller = a_return_address();

	rig.has_fixed_frame = true;
	for (size_t index = 0; index < 6; index++) {
		assert_int_equal(finds_caller_at(caller, index, true), index <= 3);
		assert_int_equal(finds_caller_at(caller, index, false), index == 2 || index == 3);
	}
	assert_int_equal(uploaded_method((uintptr_t)rig.generated), METHOD_FIXED_FRAME);
	assert_non_null(memmem(rig.process_arena, sizeof(rig.process_arena), &caller, sizeof(caller)));
}

static void a_fixed_frame_leads_to_nothing_but_a_return_address(void **state G_GNUC_UNUSED)
{
	rig.has_fixed_frame = true;
	assert_false(finds_caller_at(in_library(), 2, true));
	assert_int_equal(rig.stack.stop, STOP_NO_RULE);
	assert_int_equal(rig.process->fixed_frame_callers[0], 0);
}

static void a_native_function_lends_its_rule(void **state G_GNUC_UNUSED)
{
	const struct process_code code = { .files = rig.files, .process = rig.process, .tid = gettid() };
	struct fixed_frame frame;

	assert_true(unwinder_borrow_frame(&code, a_return_address(), &frame));
	assert_true(frame.rule.cfa_offset >= 16);
	assert_false(unwinder_borrow_frame(&code, (uintptr_t)rig.generated, &frame));
}

static void messages_take_their_words_from_the_list(void **state G_GNUC_UNUSED)
{
	g_autofree char *languages = runtimes_join_phrases(PHRASE_LANGUAGE, " and ");
	g_autofree char *interpreters = runtimes_join_phrases(PHRASE_INTERPRETER, " and ");

	assert_string_equal(languages, "Bare and Toy");
	assert_string_equal(interpreters, "ToyVM");
}

#define CASE(test, walkers) cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, walkers)

int main(void)
{
	/* The toy has no walker, so this is never called. */
	static struct walker_loader loader;
	const struct CMUnitTest tests[] = {
		CASE(a_claimed_file_is_left_to_its_runtime, &loader),
		CASE(a_file_that_is_not_claimed_keeps_its_rules, &loader),
		CASE(a_step_that_is_declined_is_taken_natively, &loader),
		CASE(generated_code_leads_to_its_runtime, &loader),
		CASE(a_runtime_that_is_not_read_is_still_detected, NULL),
		CASE(a_fixed_frame_is_fitted_within_its_sizes, &loader),
		CASE(a_fixed_frame_leads_to_nothing_but_a_return_address, &loader),
		CASE(a_native_function_lends_its_rule, &loader),
		cmocka_unit_test(messages_take_their_words_from_the_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
