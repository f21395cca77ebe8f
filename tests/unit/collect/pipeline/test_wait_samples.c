/* How waits become ticks, and what the kernel frames of the scheduler's stacks are taken to mean. */
#include "unit/support/names_rig.h"

#include "collect/capture/wait_ledger.h"
#include "collect/pipeline/scheduler_frames.h"

#define PERIOD 1001001
#define TEXT UINT64_C(0xffffffff81000000)
#define FUNCTION_BYTES 0x100
#define TRACER "bpf_trace_run1 try_to_wake_up "

static void the_next_tick_is_the_first_that_is_counted(G_GNUC_UNUSED void **state)
{
	for (uint64_t clock = 0; clock < 1000ULL * PERIOD; clock += PERIOD / 7) {
		uint64_t next = next_tick_time(42, clock, PERIOD), number = tick_number(42, clock, PERIOD);

		assert_in_range(next, clock + 1, clock + 2ULL * PERIOD);
		assert_int_equal(tick_number(42, next - 1, PERIOD), number);
		assert_int_equal(tick_number(42, next, PERIOD), number + 1);
	}
}

/* The standard deviation is 30. */
static void a_wait_in_step_with_the_period_gets_its_share(G_GNUC_UNUSED void **state)
{
	for (uint64_t phase = 0; phase < PERIOD; phase += PERIOD / 4) {
		uint64_t ticks = 0;

		for (uint64_t start = phase; start < phase + 10000ULL * PERIOD; start += PERIOD)
			ticks +=
				tick_number(42, start + PERIOD / 10, PERIOD) - tick_number(42, start, PERIOD);
		assert_in_range(ticks, 850, 1150);
	}
}

static uint32_t enter(struct wait_ledger *ledger, uint64_t last_tick, uint32_t ticks, bool has_ended)
{
	struct sampled_wait wait = { .last_tick = last_tick,
				     .blocked_ticks = ticks - 1,
				     .runnable_ticks = 1 };

	wait_ledger_enter(ledger, 42, &wait, has_ended, 0);
	return wait.blocked_ticks + wait.runnable_ticks;
}

static void a_wait_that_is_reported_again_counts_once(G_GNUC_UNUSED void **state)
{
	g_autoptr(WaitLedger) ledger = wait_ledger_create();

	assert_int_equal(enter(ledger, 130, 30, false), 30);
	assert_int_equal(enter(ledger, 150, 50, false), 20);
	assert_int_equal(enter(ledger, 155, 55, true), 5);
	assert_int_equal(enter(ledger, 152, 52, false), 0);
	/* This one stands for other short waits too. */
	assert_int_equal(enter(ledger, 156, 8, true), 8);
}

/* A kernel that has just the functions of one stack. */
struct made_up {
	struct kernel_symbolizer *kernel;
	struct scheduler_frames *reader;
	struct frame frames[16];
	struct tick tick;
};

static void tear_down(struct made_up *stack)
{
	scheduler_frames_destroy(stack->reader);
	kernel_symbolizer_destroy(stack->kernel);
}

/* @functions go from the leaf outwards, parted by spaces. A user frame follows them. */
static struct made_up make_up(enum sample_role role, const char *functions)
{
	g_auto(GStrv) names = g_strsplit(functions, " ", 0);
	g_autoptr(GString) symbols = g_string_new("ffffffff81000000 T _stext\n");
	struct made_up stack = { .kernel = kernel_symbolizer_create("."), .tick.role = role };

	for (char **name = names; *name; name++) {
		uint64_t address = TEXT + (stack.tick.frame_count + 1ULL) * FUNCTION_BYTES;

		g_string_append_printf(symbols, "%" G_GINT64_MODIFIER "x t %s\n", address, *name);
		stack.frames[stack.tick.frame_count++] =
			(struct frame){ CODE_KERNEL, .address = address + 8 };
	}
	stack.frames[stack.tick.frame_count++].kind = CODE_NATIVE;
	g_string_append(symbols, "ffffffff81010000 D _etext\n");
	assert_true(g_file_set_contents("kallsyms", symbols->str, -1, NULL));
	stack.reader = scheduler_frames_create(stack.kernel);
	return stack;
}

static struct tick trimmed(const char *functions)
{
	__attribute__((cleanup(tear_down))) struct made_up stack = make_up(ROLE_WAIT, functions);

	scheduler_frames_trim(stack.reader, &stack.tick, stack.frames);
	return stack.tick;
}

static void a_wait_begins_in_the_scheduler_or_has_no_stack(G_GNUC_UNUSED void **state)
{
	struct tick in_time =
		trimmed("bpf_trace_run1 asm_sysvec_irq_work finish_task_switch __schedule pipe_read");
	struct tick late = trimmed("bpf_trace_run1 asm_sysvec_irq_work pipe_write");

	assert_int_equal(in_time.first_frame, 3);
	assert_int_equal(in_time.frame_count, 3);
	assert_int_equal(in_time.stop, STOP_ROOT);
	assert_int_equal(late.frame_count, 0);
	assert_int_equal(late.stop, STOP_LEFT_SCHEDULER);
}

static void a_new_thread_has_no_callers_but_a_forked_child_has(G_GNUC_UNUSED void **state)
{
	for (uint32_t is_thread = 0; is_thread < 2; is_thread++) {
		__attribute__((cleanup(tear_down))) struct made_up stack =
			make_up(ROLE_WAIT, "schedule_tail ret_from_fork");

		stack.frames[stack.tick.frame_count++].kind = CODE_NATIVE;
		stack.tick.task = (struct sampled_task){ .pid = 42, .tid = 42 + is_thread };
		scheduler_frames_trim(stack.reader, &stack.tick, stack.frames);
		assert_int_equal(stack.tick.frame_count, is_thread ? 3 : 4);
	}
}

static void no_task_is_blamed_for_an_interrupt(G_GNUC_UNUSED void **state)
{
	static const struct {
		enum sample_role role;
		enum waker_kind kind;
		const char *functions;
	} cases[] = {
		{ ROLE_WAKER, WAKER_THREAD, TRACER "futex_wake do_syscall_64" },
		{ ROLE_KERNEL_WAKER, WAKER_THREAD, TRACER "kjournald2 kthread" },
		{ ROLE_INTERRUPT, WAKER_THREAD, TRACER "up_read do_user_addr_fault asm_exc_page_fault" },
		{ ROLE_INTERRUPT, WAKER_INTERRUPT, TRACER "asm_common_interrupt do_user_addr_fault" },
		{ ROLE_INTERRUPT, WAKER_INTERRUPT, TRACER "gic_handle_irq el1_interrupt net_rx_action" },
		{ ROLE_INTERRUPT, WAKER_TIMER, TRACER "hrtimer_wakeup asm_sysvec_apic_timer_interrupt" },
		{ ROLE_INTERRUPT, WAKER_UNKNOWN, TRACER "a_new_kind_of_entry" },
		{ ROLE_KERNEL_WAKER, WAKER_INTERRUPT, TRACER "rcu_core handle_softirqs run_ksoftirqd" },
		{ ROLE_KERNEL_WAKER, WAKER_DISK, TRACER "bio_endio process_one_work kthread" },
		{ ROLE_WAKER, WAKER_NETWORK, TRACER "tcp_v4_rcv net_rx_action __do_softirq tcp_sendmsg" },
		{ ROLE_WAKER, WAKER_DISK, TRACER "bio_endio blk_done_softirq __do_softirq tcp_sendmsg" },
		{ ROLE_OUTSIDE_WAKER, WAKER_THREAD, TRACER "folio_end_read fuse_dev_write do_syscall_64" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		__attribute__((cleanup(tear_down))) struct made_up stack =
			make_up(cases[i].role, cases[i].functions);
		enum waker_kind kind = scheduler_frames_waker(stack.reader, &stack.tick, stack.frames);

		if (kind != cases[i].kind)
			fail_msg("kind %d, not %d, for %s", kind, cases[i].kind, cases[i].functions);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_next_tick_is_the_first_that_is_counted),
		cmocka_unit_test(a_wait_in_step_with_the_period_gets_its_share),
		cmocka_unit_test(a_wait_that_is_reported_again_counts_once),
		cmocka_unit_test(a_wait_begins_in_the_scheduler_or_has_no_stack),
		cmocka_unit_test(a_new_thread_has_no_callers_but_a_forked_child_has),
		cmocka_unit_test(no_task_is_blamed_for_an_interrupt),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
