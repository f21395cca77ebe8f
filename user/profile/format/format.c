#include "profile/format/format.h"

#define FIELD(type, field, table)                                                                            \
	{                                                                                                    \
		offsetof(struct type, field), sizeof(((struct type *)0)->field), table                       \
	}
#define NUMBER(type, field) FIELD(type, field, 0)
#define STRING(type, field) FIELD(type, field, RECORD_STRINGS)
#define ID(type, field, table) FIELD(type, field, RECORD_##table)

#define DEFINE_ACCESSORS(row)                                                                                \
	static profile_id add_##row(struct profile *profile, const void *value)                              \
	{                                                                                                    \
		return profile_add_##row(profile, value);                                                    \
	}                                                                                                    \
	static const void *get_##row(const struct profile *profile, profile_id id)                           \
	{                                                                                                    \
		return profile_##row(profile, id);                                                           \
	}
#define ACCESSORS(row) add_##row, get_##row, profile_##row##_end

PROFILE_EACH_TABLE(DEFINE_ACCESSORS)

G_STATIC_ASSERT(COUNTER_COUNT == 7); /* Each counter is a column of RECORD_PROGRESS. */

const struct schema record_schemas[RECORD_KIND_COUNT] = {
	[RECORD_STRINGS] = { .name = "strings",
			     .columns = { { .size = sizeof(uint32_t) } },
			     .end = profile_string_end },
	[RECORD_RUNS] = { "runs",
			  { STRING(profile_run, host), STRING(profile_run, kernel),
			    STRING(profile_run, machine), STRING(profile_run, target),
			    STRING(profile_run, unwind), NUMBER(profile_run, cpus),
			    NUMBER(profile_run, start_ns), STRING(profile_run, labels),
			    NUMBER(profile_run, flags), NUMBER(profile_run, agent), NUMBER(profile_run, boot),
			    NUMBER(profile_run, boot_ns) },
			  ACCESSORS(run) },
	[RECORD_EVENTS] = { "events",
			    { ID(profile_event, run, RUNS), STRING(profile_event, name),
			      STRING(profile_event, unit), NUMBER(profile_event, hz),
			      NUMBER(profile_event, period) },
			    ACCESSORS(event) },
	[RECORD_PROCESSES] = { "processes",
			       { ID(profile_process, run, RUNS), NUMBER(profile_process, pid),
				 NUMBER(profile_process, serial), STRING(profile_process, name),
				 NUMBER(profile_process, start_ns), NUMBER(profile_process, exec_id) },
			       ACCESSORS(process) },
	[RECORD_CGROUPS] = { "cgroups",
			     { STRING(profile_cgroup, path), STRING(profile_cgroup, container),
			       STRING(profile_cgroup, unit) },
			     ACCESSORS(cgroup) },
	[RECORD_THREADS] = { "threads",
			     { ID(profile_thread, process, PROCESSES), NUMBER(profile_thread, tid),
			       STRING(profile_thread, name), ID(profile_thread, cgroup, CGROUPS),
			       NUMBER(profile_thread, uid), STRING(profile_thread, user) },
			     ACCESSORS(thread) },
	[RECORD_LIBRARIES] = { "libraries",
			       { STRING(profile_library, name), STRING(profile_library, path),
				 STRING(profile_library, build_id), NUMBER(profile_library, kind),
				 NUMBER(profile_library, machine), STRING(profile_library, problem) },
			       ACCESSORS(library) },
	[RECORD_FUNCTIONS] = { "functions",
			       { ID(profile_function, library, LIBRARIES), STRING(profile_function, name),
				 STRING(profile_function, linkage_name), NUMBER(profile_function, tier),
				 NUMBER(profile_function, start), NUMBER(profile_function, size) },
			       ACCESSORS(function) },
	[RECORD_LINES] = { "lines",
			   { ID(profile_line, caller, LINES), STRING(profile_line, name),
			     STRING(profile_line, file), NUMBER(profile_line, number),
			     NUMBER(profile_line, bytecode), STRING(profile_line, bytecode_name),
			     NUMBER(profile_line, previous_bytecode),
			     STRING(profile_line, previous_bytecode_name) },
			   ACCESSORS(line) },
	[RECORD_LOCATIONS] = { "locations",
			       { ID(profile_location, function, FUNCTIONS), ID(profile_location, line, LINES),
				 NUMBER(profile_location, offset) },
			       ACCESSORS(location) },
	[RECORD_STACKS] = { "stacks",
			    { ID(profile_stack, caller, STACKS), ID(profile_stack, location, LOCATIONS) },
			    ACCESSORS(stack) },
	[RECORD_NOTES] = { "notes",
			   { ID(profile_note, run, RUNS), ID(profile_note, process, PROCESSES),
			     STRING(profile_note, text), ID(profile_note, library, LIBRARIES) },
			   ACCESSORS(note) },
	[RECORD_AMENDMENTS] = { .name = "amendments",
				.columns = { ID(amendment, location, LOCATIONS),
					     ID(amendment, value.function, FUNCTIONS),
					     ID(amendment, value.line, LINES),
					     NUMBER(amendment, value.offset) } },
	[RECORD_PROGRESS] = { .name = "progress",
			      .columns = { ID(run_progress, run, RUNS), NUMBER(run_progress, duration_ns),
					   NUMBER(run_progress, counters[0]),
					   NUMBER(run_progress, counters[1]),
					   NUMBER(run_progress, counters[2]),
					   NUMBER(run_progress, counters[3]),
					   NUMBER(run_progress, counters[4]),
					   NUMBER(run_progress, counters[5]),
					   NUMBER(run_progress, counters[6]) } },
	[RECORD_SAMPLES] = { .name = "samples",
			     .columns = { ID(coded_sample, event, EVENTS), NUMBER(coded_sample, cpu),
					  NUMBER(coded_sample, time), NUMBER(coded_sample, thread),
					  ID(coded_sample, stack, STACKS), NUMBER(coded_sample, flags),
					  NUMBER(coded_sample, stop), NUMBER(coded_sample, extra_ticks),
					  NUMBER(coded_sample, weight), NUMBER(coded_sample, state),
					  ID(coded_sample, waker, WAKERS) } },
	[RECORD_END] = { .name = "end" },
	[RECORD_CODE] = { .name = "code",
			  .columns = { ID(profile_code, function, FUNCTIONS), NUMBER(profile_code, offset),
				       NUMBER(profile_code, size) },
			  .end = profile_code_end },
	[RECORD_WAKERS] = { "wakers",
			    { NUMBER(profile_waker, kind), ID(profile_waker, thread, THREADS),
			      ID(profile_waker, stack, STACKS) },
			    ACCESSORS(waker) },
};

static uint64_t zigzag(uint64_t difference)
{
	return (difference << 1) ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t coded)
{
	return (coded >> 1) ^ -(coded & 1);
}

static uint64_t predicted_time_us(const struct sample_lane *lane, const struct profile_event *event)
{
	return lane->time_us + (event->hz ? G_USEC_PER_SEC / event->hz : 0);
}

void sample_encode(struct sample_coder *coder, const struct profile_event *event,
		   const struct profile_sample *sample, struct coded_sample *coded)
{
	struct sample_lane *lane = &coder->lanes[sample->cpu % SAMPLE_LANES];
	uint64_t time_us = sample->time_ns / 1000;

	*coded = (struct coded_sample){
		.event = sample->event,
		.cpu = sample->cpu,
		.time = zigzag(time_us - predicted_time_us(lane, event)),
		.thread = zigzag(sample->thread - lane->thread),
		.stack = sample->stack,
		.flags = (sample->has_user_stack ? CODED_HAS_USER_STACK : 0) |
			 (sample->unwound_in_kernel ? CODED_UNWOUND_IN_KERNEL : 0) |
			 (sample->lacks_runtime_frames ? CODED_LACKS_RUNTIME_FRAMES : 0),
		.stop = sample->stop,
		.extra_ticks = sample->ticks - 1,
		.weight = zigzag(sample->weight - sample->ticks * event->period),
		.state = sample->state,
		.waker = sample->waker,
	};
	*lane = (struct sample_lane){ time_us, sample->thread };
}

bool sample_decode(struct sample_coder *coder, const struct profile_event *event,
		   const struct coded_sample *coded, struct profile_sample *sample)
{
	struct sample_lane *lane = &coder->lanes[coded->cpu % SAMPLE_LANES];
	uint64_t ticks = coded->extra_ticks + 1;

	lane->time_us = predicted_time_us(lane, event) + unzigzag(coded->time);
	lane->thread += unzigzag(coded->thread);
	*sample = (struct profile_sample){
		.time_ns = lane->time_us * 1000,
		.ticks = ticks,
		.weight = ticks * event->period + unzigzag(coded->weight),
		.cpu = coded->cpu,
		.event = coded->event,
		.thread = lane->thread,
		.stack = coded->stack,
		.stop = coded->stop,
		.has_user_stack = coded->flags & CODED_HAS_USER_STACK,
		.unwound_in_kernel = coded->flags & CODED_UNWOUND_IN_KERNEL,
		.lacks_runtime_frames = coded->flags & CODED_LACKS_RUNTIME_FRAMES,
		.state = coded->state,
		.waker = coded->waker,
	};
	return lane->thread <= UINT32_MAX;
}
