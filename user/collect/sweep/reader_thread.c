#include "collect/sweep/reader_thread.h"

#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fd.h"

#define READ_TIMEOUT_NS (500 * NS_PER_MS)
/* While this many threads hang, nothing more is read. */
#define MAX_HANGING_THREADS 8

/* A GAtomicRcBox, of which each thread holds a reference. */
struct reader_thread {
	int done_fd;
	/* Only the capture thread uses it. */
	struct io_context *io;
	/* It guards the rest. */
	GMutex lock;
	GCond has_work;
	GQueue waiting, done;
	/* NULL, or the thread that takes jobs. Any other ends as soon as it can. */
	struct worker *worker;
	/* Of struct worker: those that have been given up, and have not ended. */
	GSList *hanging;
};

struct worker {
	struct reader_thread *shared;
	struct io_context *io;
	/* NULL, or the job at hand, and when it was begun. */
	struct read_job *job;
	uint64_t busy_since;
};

struct read_job *read_job_create(const struct thread_snapshot *thread, const struct read_plan *plan)
{
	struct read_job *job = g_new(struct read_job, 1);

	*job = (struct read_job){ .thread = g_memdup2(thread, thread_snapshot_size(thread)),
				  .plan = *plan,
				  .records = g_ptr_array_new_with_free_func(g_free) };
	return job;
}

void read_job_destroy(struct read_job *job)
{
	g_ptr_array_unref(job->records);
	g_free(job->thread);
	g_free(job);
}

void read_job_fail(struct read_job *job, int error)
{
	job->error = error;
	g_ptr_array_add(job->records, sample_of_snapshot(job->thread, STOP_NOT_READ));
}

static void clear_shared(void *data)
{
	struct reader_thread *shared = data;

	g_queue_clear_full(&shared->waiting, (GDestroyNotify)read_job_destroy);
	g_queue_clear_full(&shared->done, (GDestroyNotify)read_job_destroy);
	g_cond_clear(&shared->has_work);
	g_mutex_clear(&shared->lock);
	close_fd(&shared->done_fd);
}

struct reader_thread *reader_thread_create(struct io_context *io, GError **error)
{
	int done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (done_fd < 0) {
		fail(error, "cannot wait for sleeping threads' stacks (%s); raise the limit with ulimit -n",
		     g_strerror(errno));
		return NULL;
	}

	struct reader_thread *reader = g_atomic_rc_box_new0(struct reader_thread);

	reader->done_fd = done_fd;
	reader->io = io;
	g_mutex_init(&reader->lock);
	g_cond_init(&reader->has_work);
	return reader;
}

void reader_thread_destroy(struct reader_thread *reader)
{
	g_mutex_lock(&reader->lock);
	reader->worker = NULL;
	g_cond_signal(&reader->has_work);
	g_mutex_unlock(&reader->lock);
	g_atomic_rc_box_release_full(reader, clear_shared);
}

int reader_thread_fd(const struct reader_thread *reader)
{
	return reader->done_fd;
}

static void destroy_worker(struct worker *worker)
{
	g_clear_pointer(&worker->job, read_job_destroy);
	io_context_destroy(worker->io);
	g_atomic_rc_box_release_full(worker->shared, clear_shared);
	g_free(worker);
}

static bool is_hanging(const struct reader_thread *shared, const struct read_job *job)
{
	for (const GSList *each = shared->hanging; each; each = each->next)
		if (((const struct worker *)each->data)->job->thread->sample.task.pid ==
		    job->thread->sample.task.pid)
			return true;
	return false;
}

/* It is called with the lock held, and lets go of that while it reads. */
static void do_job(struct worker *worker, struct stack_reader *stacks)
{
	struct reader_thread *shared = worker->shared;
	struct read_job *job = worker->job = g_queue_pop_head(&shared->waiting);

	worker->busy_since = monotonic_ns();
	if (is_hanging(shared, job)) {
		read_job_fail(job, ETIMEDOUT);
	} else {
		g_mutex_unlock(&shared->lock);
		job->error = stack_reader_read(stacks, job->thread, &job->plan, job->records);
		g_mutex_lock(&shared->lock);
	}
	if (shared->worker != worker)
		return;
	g_queue_push_tail(&shared->done, g_steal_pointer(&worker->job));
	if (!shared->waiting.length)
		eventfd_write(shared->done_fd, 1);
}

static void *run_worker(void *context)
{
	struct worker *worker = context;
	struct reader_thread *shared = worker->shared;
	struct stack_reader *stacks = stack_reader_create(worker->io);

	g_mutex_lock(&shared->lock);
	while (shared->worker == worker) {
		if (shared->waiting.length)
			do_job(worker, stacks);
		else
			g_cond_wait(&shared->has_work, &shared->lock);
	}
	shared->hanging = g_slist_remove(shared->hanging, worker);
	g_mutex_unlock(&shared->lock);
	stack_reader_destroy(stacks);
	destroy_worker(worker);
	return NULL;
}

/* The functions from here to reader_thread_submit() need the lock. */
static void fail_waiting_jobs(struct reader_thread *reader, int error)
{
	for (struct read_job *job; (job = g_queue_pop_head(&reader->waiting));) {
		read_job_fail(job, error);
		g_queue_push_tail(&reader->done, job);
	}
	eventfd_write(reader->done_fd, 1);
}

static void start_worker(struct reader_thread *reader)
{
	if (g_slist_length(reader->hanging) >= MAX_HANGING_THREADS) {
		fail_waiting_jobs(reader, ECANCELED);
		return;
	}
	reader->worker = g_new(struct worker, 1);
	*reader->worker = (struct worker){ .shared = g_atomic_rc_box_acquire(reader),
					   .io = io_context_derive(reader->io) };

	GThread *thread = g_thread_try_new("sysprof-sweeper", run_worker, reader->worker, NULL);

	if (thread) {
		g_thread_unref(thread);
	} else {
		g_clear_pointer(&reader->worker, destroy_worker);
		fail_waiting_jobs(reader, EAGAIN);
	}
}

static void give_up_if_late(struct reader_thread *reader)
{
	struct worker *worker = reader->worker;

	if (!worker || !worker->job || monotonic_ns() - worker->busy_since < READ_TIMEOUT_NS)
		return;

	struct read_job *unanswered = read_job_create(worker->job->thread, &worker->job->plan);

	read_job_fail(unanswered, ETIMEDOUT);
	g_queue_push_tail(&reader->done, unanswered);
	reader->hanging = g_slist_prepend(reader->hanging, g_steal_pointer(&reader->worker));
	if (reader->waiting.length)
		start_worker(reader);
}

void reader_thread_submit(struct reader_thread *reader, GQueue *jobs)
{
	if (!jobs->length)
		return;
	g_mutex_lock(&reader->lock);
	while (jobs->length)
		g_queue_push_tail_link(&reader->waiting, g_queue_pop_head_link(jobs));
	if (!reader->worker)
		start_worker(reader);
	g_mutex_unlock(&reader->lock);
	g_cond_signal(&reader->has_work);
}

struct read_job *reader_thread_take(struct reader_thread *reader)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
	eventfd_t count;

	give_up_if_late(reader);
	if (!reader->done.length) {
		eventfd_read(reader->done_fd, &count);
		return NULL;
	}
	return g_queue_pop_head(&reader->done);
}
