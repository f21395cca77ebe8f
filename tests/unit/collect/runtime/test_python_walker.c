/*
 * Python's walker, compiled for the host and run on the memory of a real interpreter that has since exited.
 * Its records go through the product's own code, and Python's list of each thread's frames is the oracle.
 */
#include <stdlib.h>
#include <sys/uio.h>

#include "base/text.h"
#include "unit/support/host_walker.h"
#include "unit/support/names_rig.h"

/* A thread's stack lies just below its thread pointer. */
#define THREAD_STACK_BYTES (1 << 20)

static json_t *facts;
static char *memory;
static size_t memory_size;

static struct replay {
	struct host_cpu cpu;
	struct open_file file;
	struct mapping mapping;
	struct process process;
	struct process_code code;
	uint64_t work;
	/* The reads so far, and the one that is to fail, or 0. */
	unsigned int reads, failing_read;
	const char *advice;
	bool lacks_frames;
	const char *thread_name;
} * replay;

__typeof__(process_vm_readv) __wrap_process_vm_readv;

ssize_t __wrap_process_vm_readv(G_GNUC_UNUSED pid_t pid, const struct iovec *buffer,
				G_GNUC_UNUSED size_t buffers, const struct iovec *range, size_t count,
				G_GNUC_UNUSED unsigned long flags)
{
	size_t done = 0;

	assert_int_equal(count, 1);
	if (++replay->reads == replay->failing_read)
		return -1;
	for (const uint64_t *region = (void *)memory; (char *)region < memory + memory_size;
	     region += 2 + region[1] / 8) {
		uint64_t offset = (uintptr_t)range->iov_base + done - region[0];
		size_t size = offset < region[1] ? MIN(range->iov_len - done, region[1] - offset) : 0;

		if (size)
			memcpy((char *)buffer->iov_base + done, (const char *)&region[2] + offset, size);
		done += size;
	}
	return (ssize_t)done;
}

static uint64_t number_in(const char *fact, size_t index)
{
	return json_integer_value(json_array_get(json_object_get(facts, fact), index));
}

static void begin_replay(const struct walker_loader *loader)
{
	const char *path = json_string_value(json_array_get(json_object_get(facts, "code"), 4));

	replay = g_new0(struct replay, 1);
	address_space_init(&replay->process.space);
	replay->file.binary = open_binary(path);
	replay->mapping = (struct mapping){ .start = number_in("code", 0),
					    .end = number_in("code", 1),
					    .offset = number_in("code", 3),
					    .path = g_ref_string_new(path),
					    .file = &replay->file };
	replay->code = (struct process_code){ .process = &replay->process,
					      .reads = &replay->work,
					      .walkers = loader };
	runtime_hooks.on_mapping(&replay->code, &replay->mapping);
}

static int end_replay(void **state G_GNUC_UNUSED)
{
	runtimes_destroy(&replay->process);
	address_space_deinit(&replay->process.space);
	binary_unref(replay->file.binary);
	g_ref_string_release(replay->mapping.path);
	g_clear_pointer(&replay, g_free);
	return 0;
}

/* Takes a sample of @thread, whose native stack ends at its first frame. Returns its functions, one a line.
 */
static const char *sample_thread(const char *thread)
{
	GString *text = g_string_new(NULL);
	struct user_stack stack = { 0 };

	stack.stop = STOP_NO_RULE;
	*user_stack_add(&stack) = (struct user_frame){ .address = number_in("eval", 0),
						       .mapping = &replay->mapping,
						       .sp = number_in(thread, 1) - THREAD_STACK_BYTES };
	replay->code.tid = number_in(thread, 0);
	replay->cpu.thread_pointer = number_in(thread, 1);
	replay->code.time++;
	host_walk(&replay->cpu, walk_python, &replay->code);
	runtime_hooks.finish(&replay->code, &stack);
	for (size_t i = 0; i < stack.count; i++) {
		const struct frame_info *info = user_stack_at(&stack, i)->info;

		if (info)
			g_string_append_printf(text, "%s %s:%u\n", info->function->name, info->lines->file,
					       info->lines->number);
	}
	replay->advice = stack.advice;
	replay->thread_name = stack.thread_name;
	replay->lacks_frames = stack.lacks_runtime_frames;
	user_stack_deinit(&stack);
	return keep_string(g_string_free(text, FALSE));
}

static const char *listed_by_python(const char *thread)
{
	const json_t *frames = json_array_get(json_object_get(facts, thread), 2);
	GString *text = g_string_new(NULL);

	assert_true(json_array_size(frames) > 5);
	for (size_t i = 0; i < MIN(json_array_size(frames), MAX_WALKER_FRAMES); i++)
		g_string_append_printf(text, "%s\n", json_string_value(json_array_get(frames, i)));
	return keep_string(g_string_free(text, FALSE));
}

static void frames_are_those_that_python_lists(void **state G_GNUC_UNUSED)
{
	begin_replay(&host_loader);
	assert_contains(listed_by_python("mixed"), "Café.生成");
	for (int round = 0; round < 2; round++) {
		assert_string_equal(sample_thread("mixed"), listed_by_python("mixed"));
		assert_string_equal(sample_thread("deep"), listed_by_python("deep"));
	}
}

static void a_stack_past_the_limit_is_cut(void **state G_GNUC_UNUSED)
{
	begin_replay(&host_loader);
	assert_string_equal(sample_thread("too_deep"), listed_by_python("too_deep"));
}

static void a_function_is_described_until_that_succeeds(void **state G_GNUC_UNUSED)
{
	begin_replay(&host_loader);
	replay->cpu.drops_records = true;
	assert_string_equal(sample_thread("deep"), "");
	replay->cpu.drops_records = false;
	assert_string_equal(sample_thread("deep"), listed_by_python("deep"));
	assert_string_equal(sample_thread("deep"), listed_by_python("deep"));
	assert_int_equal(replay->cpu.sent[WALKER_PIECES], 1);
	assert_int_equal(replay->cpu.sent[WALKER_STACK], 2);
}

static void threads_have_python_s_names(void **state G_GNUC_UNUSED)
{
	begin_replay(&host_loader);
	sample_thread("mixed");
	if (!json_is_true(json_object_get(facts, "hides_thread_names"))) {
		assert_null(replay->thread_name);
		return;
	}
	assert_string_equal(replay->thread_name, "runs mixed");
	sample_thread("deep");
	assert_string_equal(replay->thread_name, "runs recurse");
}

/* Before 3.11 a method's class is read late, and is left out if that fails. */
static const char *without_classes(const char *frames)
{
	g_autoptr(GRegex) class = g_regex_new("^[^ ]*\\.", G_REGEX_MULTILINE, 0, NULL);

	return json_is_true(json_object_get(facts, "has_qualnames"))
		       ? frames
		       : keep_string(g_regex_replace_literal(class, frames, -1, 0, "", 0, NULL));
}

/* Each read in turn fails, as when its page is not in memory. */
static void a_failed_read_gives_no_wrong_frame(void **state)
{
	unsigned int whole = 0, empty = 0;

	for (unsigned int failing = 1; !replay; failing++) {
		begin_replay(&host_loader);
		replay->failing_read = failing;

		const char *frames = sample_thread("mixed");

		if (*frames)
			assert_string_equal(without_classes(frames),
					    without_classes(listed_by_python("mixed")));
		if (replay->thread_name)
			assert_string_equal(replay->thread_name, "runs mixed");
		whole += *frames != 0;
		empty += *frames == 0;
		if (replay->reads >= failing)
			end_replay(state);
	}
	assert_true(whole > 10 && empty > 10);
}

static void another_runtime_s_records_are_not_taken(void **state G_GNUC_UNUSED)
{
	begin_replay(&host_loader);
	sample_thread("mixed");

	struct sample *record = walker_sample(&replay->cpu.host.input);
	struct user_stack stack = { 0 };

	stack.stop = STOP_NO_RULE;
	*user_stack_add(&stack) = (struct user_frame){ .sp = number_in("mixed", 1) - THREAD_STACK_BYTES };
	record->time = ++replay->code.time;
	for (int other = 1; other >= 0; other--) {
		record->runtime = replay->cpu.host.input.settings.walker + other;
		runtime_hooks.on_record(&replay->code, record);
		runtime_hooks.finish(&replay->code, &stack);
		assert_int_equal(stack.count == 1, other);
	}
	user_stack_deinit(&stack);
}

static uint64_t refuse(void *context G_GNUC_UNUSED, uint32_t runtime G_GNUC_UNUSED, const void *elf,
		       size_t size)
{
	assert_true(size > 4 && !memcmp(elf, "\177ELF", 4));
	return 0;
}

static void a_refused_walker_is_explained(void **state G_GNUC_UNUSED)
{
	begin_replay(&(struct walker_loader){ refuse, NULL });
	assert_string_equal(sample_thread("mixed"), "");
	assert_contains(replay->advice, "kernel refused");
}

static uint64_t load_at_second_tick(void *context G_GNUC_UNUSED, uint32_t runtime G_GNUC_UNUSED,
				    const void *elf G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
	return 2;
}

static void a_tick_before_the_walker_was_loaded_is_explained(void **state G_GNUC_UNUSED)
{
	begin_replay(&(struct walker_loader){ load_at_second_tick, NULL });
	replay->cpu.drops_records = true;
	assert_string_equal(sample_thread("deep"), "");
	assert_true(replay->lacks_frames);
	assert_contains(replay->advice, "not been loaded yet");
	assert_string_equal(sample_thread("deep"), "");
	assert_contains(replay->advice, "from its second tick");
	replay->cpu.drops_records = false;
	assert_string_equal(sample_thread("deep"), listed_by_python("deep"));
	assert_false(replay->lacks_frames);
}

static int capture(void **state)
{
	scratch_enter(state);
	facts = json_loads(shell("%s \"$SRC/python_capture.py\" memory",
				 getenv("SYSPROF_TEST_PYTHON") ?: "/usr/bin/python3"),
			   0, NULL);
	return !facts || !g_file_get_contents("memory", &memory, &memory_size, NULL);
}

static int release(void **state)
{
	json_decref(facts);
	g_free(memory);
	return scratch_leave(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(frames_are_those_that_python_lists, end_replay),
		cmocka_unit_test_teardown(a_stack_past_the_limit_is_cut, end_replay),
		cmocka_unit_test_teardown(a_function_is_described_until_that_succeeds, end_replay),
		cmocka_unit_test_teardown(threads_have_python_s_names, end_replay),
		cmocka_unit_test_teardown(a_failed_read_gives_no_wrong_frame, end_replay),
		cmocka_unit_test_teardown(another_runtime_s_records_are_not_taken, end_replay),
		cmocka_unit_test_teardown(a_refused_walker_is_explained, end_replay),
		cmocka_unit_test_teardown(a_tick_before_the_walker_was_loaded_is_explained, end_replay),
	};

	return cmocka_run_group_tests(tests, capture, release);
}
