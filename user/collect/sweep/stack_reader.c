#include "collect/sweep/stack_reader.h"

#include <errno.h>

#include "base/clock.h"
#include "collect/process/procfs.h"

/* One record has a bit for each of its pages. */
#define PAGES_IN_A_COPY 16
/* A stack's top is believed if it is no further than this above the stack pointer. */
#define MAX_STACK_BYTES (1 << 30)
#define MAX_COPIED_BYTES (1 << 20)
#define CACHED_PAGE_BITS 6

/* A walker makes many small reads, most of them near an earlier one. */
struct cached_page {
	uint64_t address;
	/* The number of the thread that it was read for. */
	uint64_t turn;
	bool is_readable;
	uint8_t bytes[STACK_PAGE_BYTES];
};

struct stack_reader {
	struct walker_host host;
	struct io_context *io;
	/* These are of the thread at hand. */
	uint64_t turn;
	struct sample head;
	GPtrArray *records;
	int error;
	struct cached_page pages[1 << CACHED_PAGE_BITS];
};

/* Returns how many bytes were read. A hole in the address space is no error. */
static size_t gather(struct stack_reader *reader, void *buffer, size_t size, const struct iovec *ranges,
		     size_t count)
{
	if (reader->error)
		return 0;

	ssize_t got = process_memory_gather(reader->io, reader->head.task.tid, (struct iovec){ buffer, size },
					    ranges, count);

	if (got < 0 && errno != EFAULT)
		reader->error = errno;
	return MAX(got, 0);
}

static const struct cached_page *page_at(struct stack_reader *reader, uint64_t address)
{
	struct cached_page *page = &reader->pages[slot_of(address, CACHED_PAGE_BITS)];
	struct iovec range = { GSIZE_TO_POINTER(address), STACK_PAGE_BYTES };

	if (page->turn != reader->turn || page->address != address) {
		page->turn = reader->turn;
		page->address = address;
		page->is_readable =
			gather(reader, page->bytes, STACK_PAGE_BYTES, &range, 1) == STACK_PAGE_BYTES;
	}
	return page;
}

static bool read_memory(void *context, void *buffer, uint64_t address, uint64_t size)
{
	for (uint64_t done = 0; done < size;) {
		uint64_t offset = (address + done) % STACK_PAGE_BYTES;
		uint64_t part = MIN(size - done, STACK_PAGE_BYTES - offset);
		const struct cached_page *page = page_at(context, address + done - offset);

		if (!page->is_readable)
			return false;
		memcpy((uint8_t *)buffer + done, page->bytes + offset, part);
		done += part;
	}
	return true;
}

static bool keep_record(void *context, const struct sample *record, uint64_t size)
{
	const struct stack_reader *reader = context;

	g_ptr_array_add(reader->records, g_memdup2(record, size));
	return true;
}

struct stack_reader *stack_reader_create(struct io_context *io)
{
	struct stack_reader *reader = g_new0(struct stack_reader, 1);

	reader->io = io;
	reader->host.read = read_memory;
	reader->host.send = keep_record;
	reader->host.context = reader;
	return reader;
}

void stack_reader_destroy(struct stack_reader *reader)
{
	g_free(reader);
}

/* Has the thread's head and kernel frames, and then @room. */
static struct sample *create_record(const struct thread_snapshot *thread, uint64_t time, size_t room)
{
	size_t size = sizeof(struct sample) + thread->sample.kernel_frames * sizeof(uint64_t);
	struct sample *record = memcpy(g_malloc(size + room), &thread->sample, size);

	record->time = time;
	return record;
}

struct sample *sample_of_snapshot(const struct thread_snapshot *thread, enum stop_reason stop)
{
	struct sample *sample = create_record(thread, monotonic_ns(), sizeof(uint64_t));

	if (sample->flags & SAMPLE_HAS_USER_STACK) {
		sample->frames[sample->kernel_frames] = thread->registers.ip;
		sample->user_frames = 1;
		sample->stop = stop;
	}
	return sample;
}

/* Fills @copy up to @end. With no top in sight, the first hole above the stack pointer is taken for it. */
static void copy_pages(struct stack_reader *reader, struct stack_copy *copy, uint64_t end, bool top_is_known)
{
	struct iovec pages[PAGES_IN_A_COPY];
	size_t count = 0;

	for (uint64_t at = copy->start; at < end; at += pages[count++].iov_len)
		pages[count] = (struct iovec){ GSIZE_TO_POINTER(at),
					       MIN(end - at, STACK_PAGE_BYTES - at % STACK_PAGE_BYTES) };
	for (size_t page = 0; page < count; page++) {
		size_t got = gather(reader, copy->bytes + copy->size, end - copy->start - copy->size,
				    pages + page, count - page);

		for (; page < count && got >= pages[page].iov_len; page++) {
			got -= pages[page].iov_len;
			copy->size += pages[page].iov_len;
		}
		if (page == count || (page && !top_is_known))
			return;
		memset(copy->bytes + copy->size, 0, pages[page].iov_len);
		copy->size += pages[page].iov_len;
		copy->missing_pages |= 1 << page;
	}
}

static uint64_t end_of_copy(uint64_t start, uint64_t top)
{
	return MIN(top, start - start % STACK_PAGE_BYTES + (uint64_t)PAGES_IN_A_COPY * STACK_PAGE_BYTES);
}

static struct sample *copy_part(struct stack_reader *reader, const struct thread_snapshot *thread,
				uint64_t start, uint64_t top)
{
	uint64_t end = MAX(start, end_of_copy(start, top));
	struct sample *record =
		create_record(thread, reader->head.time, sizeof(struct stack_copy) + end - start);
	struct stack_copy *copy = (void *)sample_tail(record);

	*copy = (struct stack_copy){ .registers = thread->registers, .start = start };
	copy_pages(reader, copy, end, top != UINT64_MAX);
	record->flags |= SAMPLE_HAS_COPY;
	return record;
}

static struct sample *copy_stack(struct stack_reader *reader, const struct thread_snapshot *thread,
				 const uint64_t watched[WATCHED_WORDS])
{
	uint64_t sp = thread->registers.value[REGISTER_SP], start = sp - MIN(sp, RED_ZONE);
	bool top_is_known = thread->stack_height <= MAX_STACK_BYTES;
	uint64_t top = top_is_known ? sp + MIN(thread->stack_height, MAX_COPIED_BYTES) : UINT64_MAX;
	struct sample *sample = copy_part(reader, thread, start, top);
	struct stack_copy *copy = (void *)sample_tail(sample);

	for (size_t i = 0; i < WATCHED_WORDS; i++)
		if (watched[i] && read_memory(reader, &copy->watched[i], watched[i], sizeof(uint64_t)))
			copy->has_watched |= 1 << i;
	for (uint64_t end; top_is_known && (end = end_of_copy(start, top)) > start && end < top;
	     start = end) {
		struct sample *outer = copy_part(reader, thread, end, top);

		outer->flags |= SAMPLE_IS_OUTER_COPY;
		g_ptr_array_add(reader->records, outer);
	}
	return sample;
}

static void run_walker(struct stack_reader *reader, const struct thread_snapshot *thread,
		       const struct read_plan *plan)
{
	struct walker_input *input = &reader->host.input;
	struct sample *record = walker_sample(input);

	input->settings = plan->runtime;
	input->registers = thread->registers;
	input->thread_pointer = thread->thread_pointer;
	input->tid_address = thread->tid_address;
	input->own_tid = thread->own_tid;
	*record = (struct sample){ .time = reader->head.time,
				   .task = reader->head.task,
				   .flags = SAMPLE_HAS_USER_STACK | SAMPLE_IS_RUNTIME_DATA,
				   .runtime = plan->runtime.walker };
	walker_host_run(&reader->host, plan->walker);
}

/* As the kernel does it for a running thread. The unwinder checks the result. */
static struct sample *follow_frame_pointers(struct stack_reader *reader, const struct thread_snapshot *thread)
{
	struct sample *sample = create_record(thread, reader->head.time, sizeof(uint64_t[USUAL_PERF_FRAMES]));
	uint64_t *frames = sample->frames + sample->kernel_frames;
	struct {
		uint64_t fp, return_address;
	} record = { thread->registers.value[REGISTER_FP], thread->registers.ip };

	sample->flags |= SAMPLE_UNCHECKED;
	do
		frames[sample->user_frames++] = record.return_address & RETURN_ADDRESS_MASK;
	while (sample->user_frames < USUAL_PERF_FRAMES && record.fp &&
	       read_memory(reader, &record, record.fp, sizeof(record)));
	return sample;
}

static struct sample *read_thread(struct stack_reader *reader, const struct thread_snapshot *thread,
				  const struct read_plan *plan)
{
	if (plan->unwind == UNWIND_NONE)
		return sample_of_snapshot(thread, STOP_NOT_UNWOUND);
	if (!(thread->sample.flags & SAMPLE_HAS_USER_STACK) || (thread->sample.flags & SAMPLE_32_BIT))
		return sample_of_snapshot(thread, STOP_NO_RULE);
	if (plan->unwind == UNWIND_FP)
		return follow_frame_pointers(reader, thread);
	if (plan->walker)
		run_walker(reader, thread, plan);
	return copy_stack(reader, thread, plan->runtime.watched);
}

int stack_reader_read(struct stack_reader *reader, const struct thread_snapshot *thread,
		      const struct read_plan *plan, GPtrArray *records)
{
	reader->turn++;
	reader->head.task = thread->sample.task;
	reader->head.time = monotonic_ns();
	reader->records = records;
	reader->error = 0;

	g_autofree struct sample *sample = read_thread(reader, thread, plan);

	g_ptr_array_add(records,
			reader->error ? sample_of_snapshot(thread, STOP_NOT_READ) : g_steal_pointer(&sample));
	return reader->error;
}
