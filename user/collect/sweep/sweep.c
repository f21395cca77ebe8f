#include "collect/sweep/sweep.h"

#include "base/clock.h"
#include "collect/sweep/survey.h"

/* Surveys that nobody asked for come at intervals that grow from the first of these to the second. */
#define FIRST_INTERVAL_NS (50 * NS_PER_MS)
#define USUAL_INTERVAL_NS NS_PER_SECOND
/* But they take at most one part in this many of the capture thread's time. */
#define SURVEY_SHARE 1000
/* A thread that was being switched in during the count has written its sample by this much later. */
#define SETTLING_NS (2 * NS_PER_MS)
/* A sweep that begins this late goes up to the present, so that one is enough to catch up. */
#define MOST_DELAY_NS NS_PER_SECOND

enum stage {
	STAGE_IDLE,
	/* A survey that nobody asked for. */
	STAGE_LOOKING_AHEAD,
	STAGE_SURVEYING,
	/* The count found threads with no good stack, so all are surveyed again. */
	STAGE_SURVEYING_ALL,
	STAGE_SETTLING,
};

struct sweep {
	struct sample_processor *processor;
	struct task_iterator *iterator;
	struct survey *survey;
	enum stage stage;
	uint64_t requested, settled;
	/* How far the work at hand goes, and how far earlier surveys went. */
	uint64_t until, surveyed;
	/* When the stage ends, if it is STAGE_IDLE or STAGE_SETTLING. */
	uint64_t stage_end;
	uint64_t interval, survey_cpu_ns;
	bool lacks_stacks;
	const char *warning;
};

struct sweep *sweep_create(struct io_context *io, const struct program *program,
			   struct sample_processor *processor, enum unwind_method unwind, GError **error)
{
	struct task_iterator *iterator = task_iterator_create(program, error);
	struct survey *survey = iterator ? survey_create(io, iterator, processor, unwind, error) : NULL;

	if (!survey) {
		g_clear_pointer(&iterator, task_iterator_destroy);
		return NULL;
	}

	struct sweep *sweep = g_new(struct sweep, 1);

	*sweep = (struct sweep){ processor,
				 iterator,
				 survey,
				 .requested = UINT64_MAX,
				 .stage_end = monotonic_ns() + FIRST_INTERVAL_NS,
				 .interval = FIRST_INTERVAL_NS };
	return sweep;
}

void sweep_destroy(struct sweep *sweep)
{
	survey_destroy(sweep->survey);
	task_iterator_destroy(sweep->iterator);
	g_free(sweep);
}

void sweep_request(struct sweep *sweep, uint64_t time)
{
	sweep->requested = time;
}

uint64_t sweep_settled(const struct sweep *sweep)
{
	return sweep->settled;
}

const char *sweep_take_warning(struct sweep *sweep)
{
	return g_steal_pointer(&sweep->warning);
}

static uint64_t next_sweep(const struct sweep *sweep)
{
	return sweep->requested > sweep->settled ? sweep->requested : UINT64_MAX;
}

static void begin_survey(struct sweep *sweep, enum stage stage, uint64_t until)
{
	sweep->stage = stage;
	sweep->until = until;
	survey_begin(sweep->survey, stage == STAGE_SURVEYING_ALL ? 0 : sweep->surveyed, until);
}

static void begin_if_due(struct sweep *sweep, uint64_t horizon)
{
	uint64_t due = next_sweep(sweep);

	sweep->survey_cpu_ns = 0;
	if (horizon >= due)
		begin_survey(sweep, STAGE_SURVEYING, horizon - due > MOST_DELAY_NS ? horizon : due);
	else if (horizon >= sweep->stage_end)
		begin_survey(sweep, STAGE_LOOKING_AHEAD, horizon);
}

static void become_idle(struct sweep *sweep)
{
	sweep->stage = STAGE_IDLE;
	sweep->stage_end = monotonic_ns() + MAX(sweep->interval, SURVEY_SHARE * sweep->survey_cpu_ns);
	sweep->interval = MIN(sweep->interval * 3 / 2, USUAL_INTERVAL_NS);
}

static void count_wait(void *context, const void *record)
{
	struct sweep *sweep = context;
	struct cached_stack *stack = stack_cache_find(sample_processor_stacks(sweep->processor), record);

	if (stack)
		stack->used_at = sweep->until;
	if (sweep->stage == STAGE_SURVEYING && (!stack || stack->retries))
		sweep->lacks_stacks = true;
	else
		sample_processor_add_open_wait(sweep->processor, record, sweep->until, stack);
}

/* It may be done twice, since the sample processor drops the ticks that it has had before. */
static void count_waits(struct sweep *sweep)
{
	sweep->lacks_stacks = false;
	task_iterator_begin(sweep->iterator, (struct sweep_request){ .until = sweep->until });
	while (task_iterator_visit(sweep->iterator, count_wait, sweep))
		;
	if (task_iterator_error(sweep->iterator))
		sweep->warning = "The kernel failed to list the threads that were asleep, so their waits are "
				 "missing. It may have been short of memory or file descriptors.";
	if (sweep->lacks_stacks) {
		begin_survey(sweep, STAGE_SURVEYING_ALL, sweep->until);
	} else {
		sweep->stage = STAGE_SETTLING;
		sweep->stage_end = monotonic_ns() + SETTLING_NS;
	}
}

static void advance_survey(struct sweep *sweep)
{
	uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool goes_on = survey_step(sweep->survey);

	sweep->survey_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	if (goes_on)
		return;
	sweep->surveyed = MAX(sweep->surveyed, sweep->until);
	if (sweep->stage == STAGE_LOOKING_AHEAD)
		become_idle(sweep);
	else
		count_waits(sweep);
}

static bool is_surveying(const struct sweep *sweep)
{
	return sweep->stage != STAGE_IDLE && sweep->stage != STAGE_SETTLING;
}

void sweep_step(struct sweep *sweep, uint64_t horizon)
{
	if (sweep->stage == STAGE_SETTLING && horizon >= sweep->stage_end) {
		sweep->settled = sweep->until;
		stack_cache_expire(sample_processor_stacks(sweep->processor), sweep->until);
		become_idle(sweep);
	}
	if (sweep->stage == STAGE_IDLE)
		begin_if_due(sweep, horizon);
	if (is_surveying(sweep))
		advance_survey(sweep);
}

uint64_t sweep_next_step(const struct sweep *sweep)
{
	if (is_surveying(sweep))
		return survey_next_step(sweep->survey);
	return sweep->stage == STAGE_IDLE ? MIN(sweep->stage_end, next_sweep(sweep)) : sweep->stage_end;
}

int sweep_fd(const struct sweep *sweep)
{
	return survey_fd(sweep->survey);
}
