#include "collect/sweep/sweep.h"

#include "base/clock.h"
#include "collect/sweep/survey.h"

/* Surveys that nobody asked for come at intervals that grow from the first of these to the second. */
#define FIRST_INTERVAL_NS (50 * NS_PER_MS)
#define USUAL_INTERVAL_NS NS_PER_SECOND
/* But after a burst of CPU time, they take at most one part in this many of the capture thread's time. */
#define SURVEY_SHARE 1000
#define SURVEY_BURST_NS (100 * NS_PER_MS)
/* A thread that was being switched in during the count has written its sample by this much later. */
#define SETTLING_NS (2 * NS_PER_MS)
/* A sweep that begins this late goes up to the present, so that one is enough to catch up. */
#define MOST_DELAY_NS NS_PER_SECOND

enum stage {
	STAGE_IDLE,
	/* A survey that nobody asked for, and that counts nothing. */
	STAGE_LOOKING_AHEAD,
	STAGE_COUNTING,
	STAGE_SETTLING,
};

struct sweep {
	struct stack_cache *stacks;
	struct survey *survey;
	enum stage stage;
	uint64_t requested, settled;
	/* How far the latest survey goes. */
	uint64_t until;
	/* When the stage ends, if it is STAGE_IDLE or STAGE_SETTLING. */
	uint64_t stage_end;
	uint64_t interval, survey_cpu_ns;
	/* When the surveys so far will have used no more than their share. */
	uint64_t paid_at;
	const char *warning;
};

struct sweep *sweep_create(struct io_context *io, const struct program *program,
			   struct sample_processor *processor, enum unwind_method unwind, GError **error)
{
	struct survey *survey = survey_create(io, program, processor, unwind, error);

	if (!survey)
		return NULL;

	struct sweep *sweep = g_new(struct sweep, 1);

	*sweep = (struct sweep){ .stacks = sample_processor_stacks(processor),
				 .survey = survey,
				 .requested = UINT64_MAX,
				 .stage_end = monotonic_ns() + FIRST_INTERVAL_NS,
				 .interval = FIRST_INTERVAL_NS };
	return sweep;
}

void sweep_destroy(struct sweep *sweep)
{
	survey_destroy(sweep->survey);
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
	survey_begin(sweep->survey, (struct sweep_request){ .until = until,
							    .known_until = sweep->until,
							    .lists_known = stage == STAGE_COUNTING });
	sweep->stage = stage;
	sweep->until = until;
	sweep->survey_cpu_ns = 0;
}

static void begin_if_due(struct sweep *sweep, uint64_t horizon)
{
	uint64_t due = next_sweep(sweep);

	if (horizon >= due)
		begin_survey(sweep, STAGE_COUNTING, horizon - due > MOST_DELAY_NS ? horizon : due);
	else if (horizon >= sweep->stage_end)
		begin_survey(sweep, STAGE_LOOKING_AHEAD, horizon);
}

static void become_idle(struct sweep *sweep)
{
	uint64_t now = monotonic_ns(), credit = SURVEY_SHARE * SURVEY_BURST_NS;

	sweep->paid_at = MAX(sweep->paid_at, now) + SURVEY_SHARE * sweep->survey_cpu_ns;
	sweep->stage = STAGE_IDLE;
	sweep->stage_end = MAX(now + sweep->interval, sweep->paid_at - MIN(sweep->paid_at, credit));
	sweep->interval = MIN(sweep->interval * 3 / 2, USUAL_INTERVAL_NS);
}

static void begin_to_settle(struct sweep *sweep)
{
	if (survey_has_failed(sweep->survey))
		sweep->warning = "The kernel failed to list the threads that were asleep, so their waits are "
				 "missing. It may have been short of memory or file descriptors.";
	sweep->stage = STAGE_SETTLING;
	sweep->stage_end = monotonic_ns() + SETTLING_NS;
}

static void advance_survey(struct sweep *sweep)
{
	uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool goes_on = survey_step(sweep->survey);

	sweep->survey_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	if (goes_on)
		return;
	if (sweep->stage == STAGE_LOOKING_AHEAD)
		become_idle(sweep);
	else
		begin_to_settle(sweep);
}

static bool is_surveying(const struct sweep *sweep)
{
	return sweep->stage != STAGE_IDLE && sweep->stage != STAGE_SETTLING;
}

void sweep_step(struct sweep *sweep, uint64_t horizon)
{
	if (sweep->stage == STAGE_SETTLING && horizon >= sweep->stage_end) {
		sweep->settled = sweep->until;
		stack_cache_expire(sweep->stacks, sweep->until);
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
