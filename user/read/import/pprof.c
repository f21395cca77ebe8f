/*
 * Imports pprof profiles. Each sample of one is a stack, with a value for each of the file's measures, which
 * pprof calls sample types. They become events in one of two ways:
 *
 * - In a CPU profile, and in sysprof's exports, one measure counts samples and the other sums what those
 * stand for. They are the ticks and the weights of one event. If one is missing, the period gives it.
 * - In the rest, such as Go's heap and mutex profiles, no measure counts samples. Each is an event of its
 * own, and its ticks are its amounts: bytes, objects or microseconds. Such a run lacks RUN_COUNTS.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "read/import/importer.h"
#include "read/import/pprof_code.h"
#include "read/import/pprof_labels.h"
#include "read/import/rows.h"

#define MAX_MEASURES 16
/* Ticks stay well below the limit of 2^48, so that many files can be read together. */
#define MOST_AMOUNT_TICKS (UINT64_C(1) << 44)
#define NANOSECONDS "nanoseconds"

struct measure {
	const char *name;
	const char *unit;
	uint64_t factor; /* what makes nanoseconds of another unit of time, and otherwise 1 */
	uint64_t sum;    /* of its values, times the factor */
	bool has_negatives;
};

/* How the samples of one event are made. */
struct plan {
	const struct measure *ticks;   /* or NULL, if they follow from the weights */
	const struct measure *weights; /* or NULL, if they follow from the ticks */
	struct profile_event event;
	uint64_t other_period; /* that some ticks have, or 0 */
};

struct converter {
	struct pprof_file *file;
	struct profile *profile;
	const struct pprof_code *code;
	struct pprof_labels *labels;
	GArray *samples;

	struct measure measures[MAX_MEASURES];
	size_t measure_count;
	struct measure period_measure;
	struct plan plans[MAX_MEASURES];
	size_t plan_count;
	size_t next_sample;
	uint64_t ticks;
};

static struct measure measure_of(struct pprof_file *file, const Pprof__Measure *message)
{
	static const struct {
		const char *unit;
		uint64_t ns;
	} times[] = { { "nanoseconds", 1 },
		      { "microseconds", 1000 },
		      { "milliseconds", NS_PER_MS },
		      { "seconds", NS_PER_SECOND } };
	struct measure measure = { pprof_text(file, message->name), pprof_text(file, message->unit),
				   .factor = 1 };

	for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
		if (g_str_equal(measure.unit, times[i].unit))
			return (struct measure){ measure.name, NANOSECONDS, .factor = times[i].ns };
	}
	return measure;
}

static void take_measure(void *context, const void *message)
{
	struct converter *converter = context;

	if (converter->measure_count == MAX_MEASURES)
		converter->file->fault = "the sample types are over the limit of 16";
	else
		converter->measures[converter->measure_count++] = measure_of(converter->file, message);
}

static void take_period_measure(void *context, const void *message)
{
	struct converter *converter = context;

	converter->period_measure = measure_of(converter->file, message);
}

static void survey_sample(void *context, const void *part)
{
	struct converter *converter = context;
	const Pprof__Sample *message = part;

	if (message->n_values != converter->measure_count) {
		converter->file->fault = "it does not have one value for each sample type";
		return;
	}
	for (size_t i = 0; i < message->n_values; i++) {
		struct measure *measure = &converter->measures[i];
		uint64_t amount;

		if (message->values[i] < 0)
			measure->has_negatives = true;
		else if (__builtin_mul_overflow(message->values[i], measure->factor, &amount) ||
			 __builtin_add_overflow(measure->sum, amount, &measure->sum))
			converter->file->fault = "the values add up to over the limit of 2^64";
	}
	pprof_labels_survey(converter->labels, message);
}

/* Choosing the events */

static bool is_time(const struct measure *measure)
{
	return g_str_equal(measure->unit, NANOSECONDS);
}

static bool counts_samples(const struct measure *measure)
{
	return g_str_equal(measure->name, "samples") || g_str_equal(measure->name, "sample");
}

static bool is_cpu_time(const struct measure *measure)
{
	return g_str_equal(measure->name, "cpu") && is_time(measure);
}

/* The file's period in the unit of @measure, or 0. */
static uint64_t period_in(const struct converter *converter, const struct measure *measure)
{
	uint64_t period = converter->file->numbers[PPROF_PERIOD], scaled;

	if (!g_str_equal(converter->period_measure.unit, measure->unit) || period > INT64_MAX ||
	    __builtin_mul_overflow(period, converter->period_measure.factor, &scaled))
		return 0;
	return scaled;
}

/* A clock's name makes its samples ticks, and that of the wall clock promises states as well. */
static profile_id event_name(const struct converter *converter, const struct measure *measure, bool has_ticks)
{
	const char *name = has_ticks && is_cpu_time(measure) ? "cpu-clock"
			   : *measure->name                  ? measure->name
							     : "events";
	bool is_wall = g_str_equal(name, WALL_EVENT_NAME);
	bool is_clock = is_wall || g_str_equal(name, "cpu-clock") || g_str_equal(name, "task-clock");
	bool would_mislead = is_clock && (!has_ticks || !is_time(measure) ||
					  (is_wall && !pprof_labels_have_states(converter->labels)));
	g_autofree char *text = g_strconcat(name, would_mislead ? "-total" : NULL, NULL);

	return profile_add_string(converter->profile, text);
}

static struct plan *add_plan(struct converter *converter, const struct measure *measure, bool has_ticks)
{
	struct plan *plan = &converter->plans[converter->plan_count++];
	const char *unit = has_ticks && g_str_equal(measure->unit, "count") ? "events" : measure->unit;

	*plan = (struct plan){ .event = { .name = event_name(converter, measure, has_ticks),
					  .unit = profile_add_string(converter->profile, unit) } };
	return plan;
}

/* Returns false unless the file is of the first kind. */
static bool plan_ticks(struct converter *converter)
{
	const struct measure *first = converter->measures, *last = first + converter->measure_count - 1;
	const struct measure *ticks = counts_samples(first) ? first : counts_samples(last) ? last : NULL;
	const struct measure *weights = first != ticks ? first : last != ticks ? last : NULL;
	const struct measure *weighed = weights ?: &converter->period_measure;
	uint64_t period = period_in(converter, weighed);

	if (converter->measure_count > 2 || first->has_negatives || last->has_negatives ||
	    (!(ticks && weights) && (first != last || !period || !is_cpu_time(weighed))))
		return false;

	struct plan *plan = add_plan(converter, weighed, true);

	plan->ticks = ticks;
	plan->weights = weights;
	plan->event.period = period;
	return true;
}

static void plan_amounts(struct converter *converter, const struct measure *measure)
{
	if (measure->has_negatives)
		return;

	struct plan *plan = add_plan(converter, measure, false);

	plan->weights = measure;
	plan->event.period = is_time(measure) ? 1000 : 1;
	while (measure->sum / plan->event.period > MOST_AMOUNT_TICKS)
		plan->event.period *= 1000;
}

/* The first event orders the tables. As in pprof, it is the one that the file names, or else its last. */
static void plan_all_amounts(struct converter *converter)
{
	const char *chosen = pprof_text(converter->file, converter->file->numbers[PPROF_DEFAULT_MEASURE]);
	size_t first = 0;

	while (first + 1 < converter->measure_count && !g_str_equal(converter->measures[first].name, chosen))
		first++;
	plan_amounts(converter, &converter->measures[first]);
	for (size_t i = 0; i < converter->measure_count; i++) {
		if (i != first)
			plan_amounts(converter, &converter->measures[i]);
	}
}

static bool check_plans(const struct converter *converter, GError **error)
{
	if (converter->file->fault)
		return fail(error, "has bad pprof data in its default sample type: %s",
			    converter->file->fault);
	for (const struct plan *plan = converter->plans; plan < converter->plans + converter->plan_count;
	     plan++) {
		for (const struct plan *other = converter->plans; other < plan; other++) {
			if (other->event.name == plan->event.name)
				return fail(error, "has bad pprof data: two sample types are called '%.40s'",
					    profile_string(converter->profile, plan->event.name));
		}
	}
	return converter->plan_count ||
	       fail(error, "has negative values, as the difference of two profiles has. "
			   "Give those two to `sysprof diff`");
}

/* Sets *@lacks to the enum run_content that the measures lack. */
static bool plan_events(struct converter *converter, unsigned int *lacks, GError **error)
{
	if (plan_ticks(converter))
		return true;
	plan_all_amounts(converter);
	/* Bare counts of samples are what folded stacks have. */
	if (converter->plan_count == 1 && counts_samples(converter->plans->weights) &&
	    converter->plans->event.period == 1) {
		converter->plans->event.name = converter->plans->event.unit =
			profile_add_string(converter->profile, "samples");
		*lacks = RUN_WEIGHTS;
	} else {
		*lacks = RUN_COUNTS;
	}
	return check_plans(converter, error);
}

/* Converting the samples */

static uint64_t value_of(const struct converter *converter, const Pprof__Sample *message,
			 const struct measure *measure)
{
	return (uint64_t)message->values[measure - converter->measures] * measure->factor;
}

static profile_id add_event(struct converter *converter, const struct plan *plan, profile_id run,
			    uint64_t period)
{
	struct profile_event row = plan->event;

	row.run = run;
	row.period = period;
	return profile_add_event(converter->profile, &row);
}

static void add_sample(struct converter *converter, struct plan *plan, const Pprof__Sample *message,
		       profile_id run, struct profile_sample sample)
{
	uint64_t period = plan->event.period;

	sample.ticks = plan->ticks ? value_of(converter, message, plan->ticks) : 0;
	if (plan->weights)
		sample.weight = value_of(converter, message, plan->weights);
	else if (__builtin_mul_overflow(sample.ticks, period, &sample.weight))
		converter->file->fault = "the values add up to over the limit of 2^64";
	if (!sample.ticks && !sample.weight)
		return;
	if (!plan->ticks)
		sample.ticks =
			sample.weight / period + (sample.weight % period > (period - 1) / 2 && period > 1);
	sample.ticks = MAX(sample.ticks, 1);
	/* Views learn from an event's rows that its ticks do not all weigh the same. */
	if (plan->ticks && (sample.weight % sample.ticks || sample.weight / sample.ticks != period)) {
		plan->other_period = plan->other_period ?: MAX(sample.weight / sample.ticks, period + 1);
		period = plan->other_period;
	}
	sample.event = add_event(converter, plan, run, period);
	converter->ticks += MIN(sample.ticks, MAX_TICKS);
	if (converter->ticks >= MAX_TICKS)
		converter->file->fault = "the counts add up to over the limit of 2^48";
	g_array_append_val(converter->samples, sample);
}

static profile_id add_waker(struct converter *converter, const Pprof__Waker *message, profile_id thread)
{
	struct profile_waker waker = { .kind = message->kind };

	if (waker.kind == WAKER_THREAD) {
		waker.thread = thread;
		waker.stack = pprof_code_stack(converter->code, message->locations, message->n_locations,
					       &(uint8_t){ 0 });
	}
	return profile_add_waker(converter->profile, &waker);
}

static void convert_sample(void *context, const void *part)
{
	struct converter *converter = context;
	const Pprof__Sample *message = part;
	struct labelled labelled = pprof_labels_of(converter->labels, converter->next_sample++);
	struct profile_sample sample = { .thread = labelled.thread, .state = labelled.state };

	sample.stack =
		pprof_code_stack(converter->code, message->locations, message->n_locations, &sample.stop);
	if (message->waker)
		sample.waker = add_waker(converter, message->waker, labelled.waker);
	for (size_t i = 0; i < converter->plan_count; i++)
		add_sample(converter, &converter->plans[i], message, labelled.run, sample);
}

static struct profile_run describe_run(const struct converter *converter, unsigned int lacks)
{
	const struct pprof_file *file = converter->file;
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA1);
	uint64_t start_ns = file->numbers[PPROF_START_NS], duration_ns = file->numbers[PPROF_DURATION_NS];
	struct profile_run run = { .start_ns = start_ns <= INT64_MAX ? start_ns : 0,
				   .duration_ns = duration_ns <= INT64_MAX ? duration_ns : 0 };

	g_checksum_update(digest, (const uint8_t *)file->bytes->str, file->bytes->len);
	run.target = imported_target(converter->profile, "pprof", digest);
	run.lacks = lacks | converter->code->lacks | RUN_TIMES | RUN_COUNTERS | RUN_CPUS |
		    (run.start_ns ? 0 : RUN_DATE) | (run.duration_ns ? 0 : RUN_DURATION);
	return run;
}

static void add_runs(struct converter *converter, unsigned int lacks)
{
	profile_id run = pprof_labels_add_runs(converter->labels, describe_run(converter, lacks),
					       converter->code->program);

	for (const struct plan *plan = converter->plans; plan < converter->plans + converter->plan_count;
	     plan++)
		add_event(converter, plan, run, plan->event.period);
	for (size_t i = 0; i < converter->measure_count; i++) {
		g_autofree char *note = g_strdup_printf("Left out %.40s, which has negative values.",
							converter->measures[i].name);

		if (converter->measures[i].has_negatives)
			profile_add_run_note(converter->profile, run, note);
	}
}

static bool import_pprof(struct import *import, GError **error)
{
	g_auto(PprofFile) file = { 0 };
	g_auto(PprofCode) code = { 0 };

	if (!pprof_file_read(&file, import->file, import->profile, error) ||
	    !pprof_code_read(&code, &file, error))
		return false;

	struct converter converter = { &file, import->profile, &code, .samples = import->samples,
				       .period_measure = { "", "" } };
	unsigned int lacks = 0;

	if (!pprof_file_each(&file, PPROF_MEASURES, take_measure, &converter, error) ||
	    !pprof_file_each(&file, PPROF_PERIOD_MEASURE, take_period_measure, &converter, error))
		return false;
	if (!converter.measure_count)
		return fail(error, "is a pprof profile with no sample type, so its values have no meaning");

	g_autoptr(PprofLabels) labels = pprof_labels_create(
		&file, g_str_equal(converter.measures[converter.measure_count - 1].name, WALL_EVENT_NAME));

	converter.labels = labels;
	if (!pprof_file_each(&file, PPROF_SAMPLES, survey_sample, &converter, error) ||
	    !plan_events(&converter, &lacks, error))
		return false;
	add_runs(&converter, lacks);
	import->bytes = file.bytes->len;
	return pprof_file_each(&file, PPROF_SAMPLES, convert_sample, &converter, error);
}

const struct importer pprof_importer = { { ".pb.gz", ".pprof", ".pprof.gz" },
					 pprof_file_recognizes,
					 import_pprof };
