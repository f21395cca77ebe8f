/* The unwinder on this test's own stack, against glibc's backtrace(). */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "collect/runtime/common/runtime.h"
#include "collect/unwind/unwinder.h"
#include "unit/support/host_walker.h"
#include "unit/support/native.h"

static struct {
	struct file_table *files;
	struct process_table *processes;
	struct unwinder *unwinder;
	struct process *process;
	struct user_stack stack;
	uint32_t process_arena[PROCESS_ARENA_WORDS];
	uint32_t rule_arena[RULE_ARENA_WORDS];
} rig;

/* The stack at the moment of a signal, and what backtrace() made of it. */
static struct {
	uint64_t record[MAX_SAMPLE_BYTES / 8];
	void *expected[MAX_USER_FRAMES];
	int expected_count;
} taken;

static struct sample *const sample = (struct sample *)taken.record;

static void on_close(struct open_file *file, void *context G_GNUC_UNUSED)
{
	unwinder_forget(file);
}

static void on_end(struct process *process G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
}

static int set_up(void **state G_GNUC_UNUSED)
{
	*sample = (struct sample){ .task = { .pid = getpid(), .tid = gettid() },
				   .flags = SAMPLE_HAS_USER_STACK };
	/* Its first call loads libgcc, which must be among the mappings. */
	backtrace(taken.expected, 1);
	rig.files = file_table_create(NULL, on_close, NULL);
	rig.processes = process_table_create(rig.files, on_end, NULL);
	/* An index that is no map: the unwinder teaches as it would a kernel that walks, and the updates
	 * fail. */
	rig.unwinder =
		unwinder_create(rig.files, (struct arena){ rig.process_arena, PROCESS_ARENA_WORDS, 16, -1 },
				(struct arena){ rig.rule_arena, RULE_ARENA_WORDS, 1024, INT32_MAX },
				&runtime_hooks, &host_loader);
	rig.stack = (struct user_stack){ 0 };
	process_table_add_running(rig.processes, getpid());
	rig.process = process_table_find(rig.processes, &sample->task, true);
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	user_stack_deinit(&rig.stack);
	process_table_destroy(rig.processes);
	file_table_destroy(rig.files);
	unwinder_destroy(rig.unwinder);
	return 0;
}

static struct stack_copy *copy(void)
{
	return (struct stack_copy *)sample_copy(sample);
}

/* The registers are read where the shared step expects them, above the trampoline's stack pointer. */
static void take_stack(int signal G_GNUC_UNUSED, siginfo_t *info, void *context)
{
	const uint64_t *saved = (const void *)((char *)MIN((void *)info, context) + SIGNAL_CONTEXT_OFFSET);
	struct registers *registers = &copy()->registers;

	*copy() = (struct stack_copy){ .registers = { saved[REGISTER_COUNT], ALL_REGISTERS, true } };
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		registers->value[reg] = saved[SIGNAL_CONTEXT_SLOT(reg)];
	copy()->start = registers->value[REGISTER_SP] - RED_ZONE;

	/* It stops at the stack's top. qemu-user has no process_vm_readv(). */
	int memory = open("/proc/self/mem", O_RDONLY);

	copy()->size = pread(memory, copy()->bytes, 56 << 10, (off_t)copy()->start);
	close(memory);
	sample->flags |= SAMPLE_HAS_COPY;
	taken.expected_count = backtrace(taken.expected, MAX_USER_FRAMES);
}

static int compare_and_sample(const void *left G_GNUC_UNUSED, const void *right G_GNUC_UNUSED)
{
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_sigaction = take_stack, .sa_flags = SA_SIGINFO | SA_RESETHAND },
		  NULL);
	return raise(SIGUSR1);
}

static void sample_inside_qsort(int signal G_GNUC_UNUSED)
{
	int pair[] = { 1, 2 };

	qsort(pair, 2, sizeof(int), compare_and_sample);
}

static enum stop_reason unwind(void)
{
	unwinder_unwind(rig.unwinder, rig.process, sample, &rig.stack);
	return rig.stack.stop;
}

static uint64_t frame_at(size_t index)
{
	return user_stack_at(&rig.stack, index)->address;
}

/* backtrace() begins in the handler, and gives return addresses where we give the call. */
static void assert_expected_frames(void)
{
	int first = 0;

	while (first < taken.expected_count && (uintptr_t)taken.expected[first] != copy()->registers.ip)
		first++;
	assert_in_range(rig.stack.count, 1, taken.expected_count - first);
	for (size_t i = 0; i < rig.stack.count; i++)
		assert_in_range((uintptr_t)taken.expected[first + i] - frame_at(i), 0, 1);
}

static void assert_whole(void)
{
	assert_int_equal(unwind(), STOP_ROOT);
	assert_expected_frames();
	assert_int_equal(frame_at(rig.stack.count - 1) + 1,
			 (uintptr_t)taken.expected[taken.expected_count - 1]);
}

static void a_copy_is_unwound_to_the_root(void **state G_GNUC_UNUSED)
{
	sample_inside_qsort(0);
	assert_whole();
	/* The second time, every rule is in the arena. */
	assert_whole();
}

static void a_signal_frame_is_crossed(void **state G_GNUC_UNUSED)
{
	/* qemu-user's trampoline is in no file, and cannot be read. The guests cross real signal frames. */
	if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == ENOSYS)
		skip();
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = sample_inside_qsort, .sa_flags = SA_RESETHAND },
		  NULL);
	raise(SIGUSR2);
	assert_whole();
}

static void a_short_copy_gives_a_true_start_of_the_stack(void **state G_GNUC_UNUSED)
{
	size_t cut = 0;

	sample_inside_qsort(0);
	for (uint32_t whole = copy()->size, size = 0; size <= whole; size += 64) {
		copy()->size = size;

		enum stop_reason stop = unwind();

		assert_true(stop == STOP_ROOT || stop == STOP_COPY_ENDED || stop == STOP_NO_RULE);
		cut += stop == STOP_COPY_ENDED;
		assert_expected_frames();
	}
	assert_true(cut > 0);
}

/* Turns the sample into one that the kernel walked to the root, with what it has been taught. */
static size_t pretend_walked(void)
{
	sample_inside_qsort(0);
	assert_whole();
	for (size_t i = 0; i < rig.stack.count; i++)
		sample->frames[i] = frame_at(i);
	sample->user_frames = rig.stack.count;
	sample->flags = SAMPLE_HAS_USER_STACK;
	sample->generation = rig.process->generation;
	assert_int_equal(unwind(), STOP_ROOT);
	assert_int_equal(rig.stack.count, sample->user_frames);
	return sample->user_frames;
}

static void a_walk_is_cut_at_the_first_mapping_that_changed(void **state G_GNUC_UNUSED)
{
	pretend_walked();

	const struct mapping *program = address_space_find(&rig.process->space, (uintptr_t)set_up);
	struct task_event replaced = { TASK_MAP, .pid = getpid(), .start = program->start,
				       .end = program->end, .path = "/gone" };
	size_t first = 0;

	while (frame_at(first) < replaced.start || frame_at(first) >= replaced.end)
		first++;
	process_table_apply(rig.processes, &replaced);
	assert_int_equal(unwind(), STOP_MAPPING_CHANGED);
	assert_int_equal(rig.stack.count, first + 1);
	assert_string_equal(user_stack_at(&rig.stack, first)->mapping->path, "/gone");
}

static void an_unmapped_address_is_a_frame_only_as_the_leaf(void **state G_GNUC_UNUSED)
{
	pretend_walked();
	sample->frames[2] = 8;
	assert_int_equal(unwind(), STOP_UNMAPPED);
	assert_int_equal(rig.stack.count, 2);
	sample->frames[0] = 8;
	assert_int_equal(unwind(), STOP_UNMAPPED);
	assert_int_equal(rig.stack.count, 1);
	assert_null(user_stack_at(&rig.stack, 0)->mapping);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_copy_is_unwound_to_the_root),
		CASE(a_signal_frame_is_crossed),
		CASE(a_short_copy_gives_a_true_start_of_the_stack),
		CASE(a_walk_is_cut_at_the_first_mapping_that_changed),
		CASE(an_unmapped_address_is_a_frame_only_as_the_leaf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
