#include "collect/sweep/task_iterator.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>

#include "base/error.h"
#include "base/fd.h"
#include "scheduler.skel.h"

#define BUFFER_BYTES (32 << 10)

struct task_iterator {
	const struct scheduler_bpf *scheduler;
	struct bpf_link *link;
	/* These are of the pass at hand. A read may end within a record. */
	int fd;
	int error;
	size_t filled;
	uint64_t buffer[BUFFER_BYTES / 8];
};

struct task_iterator *task_iterator_create(const struct program *program, GError **error)
{
	struct bpf_link *link = bpf_program__attach_iter(program->scheduler->progs.sweep_task, NULL);

	if (!link) {
		fail(error,
		     "the kernel refused the iterator that finds sleeping threads (%s); set "
		     "G_MESSAGES_DEBUG=sysprof to see why",
		     g_strerror(errno));
		return NULL;
	}

	struct task_iterator *iterator = g_new0(struct task_iterator, 1);

	iterator->scheduler = program->scheduler;
	iterator->link = link;
	iterator->fd = -1;
	return iterator;
}

void task_iterator_destroy(struct task_iterator *iterator)
{
	close_fd(&iterator->fd);
	bpf_link__destroy(iterator->link);
	g_free(iterator);
}

void task_iterator_begin(struct task_iterator *iterator, struct sweep_request request)
{
	int map = bpf_map__fd(iterator->scheduler->maps.sweep_request);

	close_fd(&iterator->fd);
	iterator->filled = 0;
	if (!bpf_map_update_elem(map, &(uint32_t){ 0 }, &request, BPF_ANY))
		iterator->fd = bpf_iter_create(bpf_link__fd(iterator->link));
	iterator->error = iterator->fd < 0 ? errno : 0;
}

/* 0 if it is not all within @available bytes. */
static size_t record_size(const void *record, size_t available)
{
	const struct swept_wait *wait = record;
	size_t size = sizeof(*wait);

	if (size <= available && wait->has_snapshot)
		size = available < sizeof(struct thread_snapshot) ? SIZE_MAX : thread_snapshot_size(record);
	return size <= available ? size : 0;
}

bool task_iterator_visit(struct task_iterator *iterator, wait_visitor *visit, void *context)
{
	uint8_t *bytes = (uint8_t *)iterator->buffer;
	size_t done = 0;

	if (iterator->fd < 0)
		return false;

	ssize_t got = read(iterator->fd, bytes + iterator->filled, BUFFER_BYTES - iterator->filled);

	/* The kernel takes a break after a million tasks that gave no output. */
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return true;
	if (got <= 0) {
		iterator->error = got ? errno : 0;
		close_fd(&iterator->fd);
		return false;
	}
	iterator->filled += got;
	for (size_t size; (size = record_size(bytes + done, iterator->filled - done)); done += size)
		visit(context, (const void *)(bytes + done));
	iterator->filled -= done;
	memmove(bytes, bytes + done, iterator->filled);
	return true;
}

int task_iterator_error(const struct task_iterator *iterator)
{
	return iterator->error;
}

/* A thread that has no record has not run since the recording began, unless it has ended. */
bool task_iterator_is_unchanged(const struct task_iterator *iterator, const struct thread_snapshot *thread)
{
	uint32_t id = thread->global_id;
	struct waiter waiter;

	if (!bpf_map_lookup_elem(bpf_map__fd(iterator->scheduler->maps.waiters), &id, &waiter))
		return waiter.since == thread->since;
	return sched_getscheduler((pid_t)thread->wait.task.tid) >= 0 || errno != ESRCH;
}
