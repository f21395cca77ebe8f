#include "collect/sweep/survey.h"

#include <errno.h>

#include "base/clock.h"
#include "collect/runtime/common/runtime.h"
#include "collect/sweep/reader_thread.h"
#include "collect/sweep/task_iterator.h"

/* Once a survey has waited this long for targets' memory, it reads no more. */
#define MOST_WAITING_NS (5 * NS_PER_SECOND)
/* A thread is read again at once if its stack revealed a runtime, or its walker must describe all again. */
#define MAX_READS_IN_A_SURVEY 3
/* And at this many later sweeps, if its stack is incomplete for a reason that may pass. */
#define MAX_RETRIES 2

struct survey {
	struct task_iterator *iterator;
	struct sample_processor *processor;
	struct reader_thread *reader;
	enum unwind_method unwind;
	struct sweep_request request;
	bool has_more_threads;
	/* A wait that was taken for known has no good stack, so a second pass takes snapshots of all. */
	bool needs_second_pass;
	/* The jobs of this step, and how many of earlier steps the reader still has. */
	GQueue new_jobs;
	size_t open_jobs;
	uint64_t waited_ns, stepped_at;
};

struct survey *survey_create(struct io_context *io, const struct program *program,
			     struct sample_processor *processor, enum unwind_method unwind, GError **error)
{
	struct task_iterator *iterator = task_iterator_create(program, error);
	struct reader_thread *reader = iterator ? reader_thread_create(io, error) : NULL;

	if (!reader) {
		g_clear_pointer(&iterator, task_iterator_destroy);
		return NULL;
	}

	struct survey *survey = g_new(struct survey, 1);

	*survey = (struct survey){ iterator, processor, reader, .unwind = unwind };
	return survey;
}

void survey_destroy(struct survey *survey)
{
	reader_thread_destroy(survey->reader);
	task_iterator_destroy(survey->iterator);
	g_free(survey);
}

static void begin_pass(struct survey *survey)
{
	task_iterator_begin(survey->iterator, survey->request);
	survey->has_more_threads = true;
	survey->needs_second_pass = false;
}

void survey_begin(struct survey *survey, struct sweep_request request)
{
	survey->request = request;
	survey->waited_ns = 0;
	begin_pass(survey);
}

static struct read_plan plan_for(const struct survey *survey, const struct thread_snapshot *thread)
{
	struct read_plan plan = { .unwind = survey->unwind };

	plan.runtime = sample_processor_runtime_settings(survey->processor, &thread->sample.task);
	if (plan.runtime.walker)
		plan.walker = runtime_classes[plan.runtime.walker - 1]->walk_on_host;
	return plan;
}

static const char *explain(int error)
{
	switch (error) {
	case ETIMEDOUT:
		return "A read of its memory hung, as it does on a page that a stalled file system, swap "
		       "device or "
		       "userfaultfd handler must supply.";
	case ECANCELED:
		return "Reads of other processes' memory had hung, or had taken too long already.";
	case EPERM:
	case EACCES:
		return "The kernel did not let sysprof read its memory. That needs CAP_SYS_PTRACE, and a "
		       "security policy that permits process_vm_readv.";
	default:
		return "A read of its memory failed, or sysprof could start no thread or worker for that.";
	}
}

static struct cached_stack *keep_stack(struct survey *survey, const struct read_job *job)
{
	const struct swept_wait *wait = &job->thread->wait;
	const struct cached_stack *earlier =
		stack_cache_find(sample_processor_stacks(survey->processor), wait);
	unsigned int retries =
		!earlier ? MAX_RETRIES : earlier->retries - (earlier->retries && !job->earlier_reads);
	struct cached_stack *stack = sample_processor_cache_stack(survey->processor, wait, job->records);

	if (job->error)
		stack->tick.advice = explain(job->error);
	if (job->error || stack->tick.stop == STOP_TOO_COSTLY || stack->tick.lacks_runtime_frames)
		stack->retries = retries;
	return stack;
}

/* A wait may come here in both passes, since the sample processor drops the ticks that it has had before. */
static void count_ticks(struct survey *survey, const struct swept_wait *wait, struct cached_stack *stack)
{
	if (!survey->request.lists_known)
		return;
	stack->used_at = survey->request.until;
	sample_processor_add_open_wait(survey->processor, wait, survey->request.until, stack);
}

static void add_job(struct survey *survey, struct read_job *job)
{
	if (survey->waited_ns < MOST_WAITING_NS) {
		g_queue_push_tail(&survey->new_jobs, job);
		return;
	}
	read_job_fail(job, ECANCELED);
	count_ticks(survey, &job->thread->wait, keep_stack(survey, job));
	read_job_destroy(job);
}

/* A thread that has run meanwhile may have changed what was read. Its wait was sampled when it ended. */
static void finish_job(struct survey *survey, const struct read_job *job)
{
	if (!task_iterator_is_unchanged(survey->iterator, job->thread))
		return;

	struct cached_stack *stack = keep_stack(survey, job);
	struct read_plan plan = plan_for(survey, job->thread);

	if (job->error || job->earlier_reads + 1 >= MAX_READS_IN_A_SURVEY ||
	    survey->waited_ns >= MOST_WAITING_NS ||
	    !memcmp(&plan.runtime, &job->plan.runtime, sizeof(plan.runtime))) {
		count_ticks(survey, &job->thread->wait, stack);
		return;
	}

	struct read_job *again = read_job_create(job->thread, &plan);

	again->earlier_reads = job->earlier_reads + 1;
	add_job(survey, again);
}

static void on_wait(void *context, const struct swept_wait *wait)
{
	struct survey *survey = context;
	struct cached_stack *known = stack_cache_find(sample_processor_stacks(survey->processor), wait);

	if (known && !known->retries) {
		count_ticks(survey, wait, known);
	} else if (wait->has_snapshot) {
		const struct thread_snapshot *thread = (const void *)wait;
		struct read_plan plan = plan_for(survey, thread);

		add_job(survey, read_job_create(thread, &plan));
	} else {
		survey->needs_second_pass = true;
	}
}

bool survey_step(struct survey *survey)
{
	if (survey->open_jobs)
		survey->waited_ns += monotonic_ns() - survey->stepped_at;
	for (struct read_job *job; (job = reader_thread_take(survey->reader)); survey->open_jobs--) {
		finish_job(survey, job);
		read_job_destroy(job);
	}
	if (survey->has_more_threads && !survey->open_jobs && !survey->new_jobs.length)
		survey->has_more_threads = task_iterator_visit(survey->iterator, on_wait, survey);
	if (!survey->has_more_threads && survey->needs_second_pass) {
		survey->request.known_until = 0;
		begin_pass(survey);
	}
	survey->open_jobs += survey->new_jobs.length;
	reader_thread_submit(survey->reader, &survey->new_jobs);
	survey->stepped_at = monotonic_ns();
	return survey->has_more_threads || survey->open_jobs;
}

bool survey_has_failed(const struct survey *survey)
{
	return task_iterator_error(survey->iterator);
}

uint64_t survey_next_step(const struct survey *survey)
{
	return survey->open_jobs ? survey->stepped_at + READER_POLL_NS : 0;
}

int survey_fd(const struct survey *survey)
{
	return reader_thread_fd(survey->reader);
}
