#include "collect/pipeline/scheduler_frames.h"

#include "base/id_map.h"

enum meaning {
	MEANS_NOTHING = 1,
	/* The kernel's functions have no names. */
	MEANS_UNNAMED,
	MEANS_SWITCH,
	/* The end of the switch to a task that has never run. */
	MEANS_FIRST_SWITCH,
	MEANS_WAKE_UP,
	MEANS_TIMER,
	MEANS_NETWORK,
	MEANS_DISK,
	/* An interrupt, a softirq, or a thread that only serves those. */
	MEANS_INTERRUPT,
	/* A task's own work outside any system call. */
	MEANS_OWN_WORK,
};

/* The starts of names, parted by spaces. The first line that matches holds. */
static const struct {
	enum meaning meaning;
	const char *starts;
} meanings[] = {
	{ MEANS_SWITCH, "__schedule" },
	{ MEANS_FIRST_SWITCH, "schedule_tail" },
	{ MEANS_WAKE_UP, "try_to_wake_up" },
	{ MEANS_TIMER,
	  "hrtimer_wakeup __hrtimer_run_queues hrtimer_interrupt hrtimer_run_softirq call_timer_fn "
	  "process_timeout __run_timer run_timer_" },
	{ MEANS_NETWORK, "net_rx_action net_tx_action __napi_poll napi_threaded_poll" },
	{ MEANS_DISK,
	  "bio_endio blk_update_request blk_mq_end_request __blk_mq_end_request blk_complete_reqs "
	  "blk_done_softirq blk_mq_complete_request blk_end_sync_rq submit_bio_wait_endio "
	  "end_page_writeback folio_end_writeback folio_end_read iomap_dio_complete dio_complete "
	  "iomap_finish_ioend ext4_end_io" },
	{ MEANS_INTERRUPT, "asm_ fred_ sysvec_ __sysvec_ common_interrupt "
			   "__common_interrupt handle_irq_event __handle_irq_event irq_exit __irq_exit "
			   "__do_softirq do_softirq handle_softirqs run_ksoftirqd irq_thread irq_work_run "
			   "irq_work_single flush_smp_call_function __flush_smp_call_function gic_handle_irq "
			   "do_interrupt_handler el0_interrupt el1_interrupt el0_irq el1_irq" },
	{ MEANS_OWN_WORK,
	  "handle_mm_fault do_user_addr_fault exc_page_fault do_page_fault do_mem_abort do_exit "
	  "get_signal task_work_run" },
};

struct scheduler_frames {
	struct kernel_symbolizer *kernel;
	struct id_map *by_address; /* an enum meaning */
};

struct scheduler_frames *scheduler_frames_create(struct kernel_symbolizer *kernel)
{
	struct scheduler_frames *reader = g_new(struct scheduler_frames, 1);

	*reader = (struct scheduler_frames){ kernel, id_map_create() };
	return reader;
}

void scheduler_frames_destroy(struct scheduler_frames *reader)
{
	id_map_destroy(reader->by_address);
	g_free(reader);
}

static enum meaning meaning_of_name(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
		for (const char *start = meanings[i].starts; *start; start += *start == ' ') {
			size_t length = strcspn(start, " ");

			if (!strncmp(name, start, length))
				return meanings[i].meaning;
			start += length;
		}
	}
	return MEANS_NOTHING;
}

/* All the functions that matter are in the kernel's own text. Modules and BPF programs are passed over. */
static enum meaning meaning_of(struct scheduler_frames *reader, const struct frame *frame)
{
	struct id_entry *entry = id_map_add(reader->by_address, frame->address);

	if (entry->value)
		return entry->value;

	bool is_loaded_code = kernel_symbolizer_version(reader->kernel, frame->address);
	const char *name = kernel_symbolizer_find(reader->kernel, frame->address)->function->name;

	if (kernel_symbolizer_problem(reader->kernel))
		entry->value = MEANS_UNNAMED;
	else
		entry->value = name && !is_loaded_code ? meaning_of_name(name) : MEANS_NOTHING;
	return entry->value;
}

/* A new thread has its creator's registers and an empty stack, so no caller that they lead to is its own. */
static void end_at_first_user_frame(struct tick *tick, const struct frame *all)
{
	for (uint32_t i = 0; i < tick->frame_count; i++) {
		if (all[tick->first_frame + i].kind != CODE_KERNEL) {
			tick->frame_count = i + 1;
			tick->stop = STOP_ROOT;
		}
	}
}

void scheduler_frames_trim(struct scheduler_frames *reader, struct tick *tick, const struct frame *all)
{
	const struct frame *frames = all + tick->first_frame;
	enum meaning first = tick->role == ROLE_WAIT ? MEANS_SWITCH : MEANS_WAKE_UP;
	size_t at = 0;

	for (; at < tick->frame_count && frames[at].kind == CODE_KERNEL; at++) {
		enum meaning meaning = meaning_of(reader, &frames[at]);

		if (meaning == MEANS_UNNAMED)
			return;
		if (meaning == first || meaning == MEANS_FIRST_SWITCH) {
			tick->first_frame += at;
			tick->frame_count -= at;
			if (meaning == MEANS_FIRST_SWITCH && tick->task.tid != tick->task.pid)
				end_at_first_user_frame(tick, all);
			return;
		}
	}
	if (!at)
		return;
	tick->frame_count = 0;
	tick->stop = STOP_LEFT_SCHEDULER;
}

enum waker_kind scheduler_frames_waker(struct scheduler_frames *reader, const struct tick *tick,
				       const struct frame *all)
{
	const struct frame *frames = all + tick->first_frame;
	bool ends_io = false;

	/* Frames beyond the innermost interrupt are those of whatever it landed on. */
	for (size_t i = 0; i < tick->frame_count && frames[i].kind == CODE_KERNEL; i++) {
		enum meaning meaning = meaning_of(reader, &frames[i]);

		if (meaning == MEANS_TIMER)
			return WAKER_TIMER;
		if (meaning == MEANS_NETWORK)
			return WAKER_NETWORK;
		/* A process that completes I/O in a call of its own, such as a FUSE server, is the waker. */
		ends_io |= meaning == MEANS_DISK;
		if (ends_io && (tick->role >= ROLE_KERNEL_WAKER || meaning == MEANS_INTERRUPT))
			return WAKER_DISK;
		if (meaning == MEANS_INTERRUPT)
			return WAKER_INTERRUPT;
		if (meaning == MEANS_OWN_WORK)
			return WAKER_THREAD;
	}
	return tick->role == ROLE_INTERRUPT ? WAKER_UNKNOWN : WAKER_THREAD;
}
