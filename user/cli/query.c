#include "cli/query.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "fleet/backends/clickhouse/schema.h"
#include "profile/input_facts.h"
#include "profile/labels.h"

#define RANGE_MARK ".."

static error_t parse_option(int key, G_GNUC_UNUSED char *argument, struct argp_state *state)
{
	struct reading *reading = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &reading->store.backends;
	if (key != ARGP_KEY_END || !reads_store(reading))
		return ARGP_ERR_UNKNOWN;
	if (reading->paths && !reading->store.has_parts)
		cli_usage_error(state, "read either files or --clickhouse, not both");
	return 0;
}

static const struct argp_child children[] = { { .argp = &clickhouse_options_argp }, { 0 } };

const struct argp reading_store_argp = { .parser = parse_option, .children = children };

static bool parse_edge(char *text, struct moment *moment, GError **error)
{
	return !*g_strstrip(text) || moment_parse(text, moment, error);
}

static bool has_key_of(const GPtrArray *labels, const char *label)
{
	for (unsigned int i = 0; labels && i < labels->len; i++) {
		if (labels_share_key(labels->pdata[i], label))
			return true;
	}
	return false;
}

/* @filters has a list of labels of its own, which borrows @part. @edges are --since and --until. */
static bool narrow_to_part(struct filter_options *filters, struct moment *edges[2], const char *part,
			   GError **error)
{
	g_auto(GStrv) times = g_strsplit(part, RANGE_MARK, 0);

	if (strchr(part, '=')) {
		if (has_key_of(filters->labels, part))
			return fail(error, "%s cannot go with a --label of the same key", part);
		g_ptr_array_add(filters->labels, (char *)part);
		return label_check(part, error);
	}
	if (edges[0]->kind || edges[1]->kind)
		return fail(error, "with --since or --until, OLD and NEW are labels such as version=2");
	if (g_strv_length(times) != 2)
		return fail(
			error,
			"with --clickhouse, OLD and NEW are times such as 03:00..03:20, or labels such as "
			"version=2; not '%s'",
			part);
	return parse_edge(times[0], edges[0], error) && parse_edge(times[1], edges[1], error);
}

/* The result borrows from the reading, but for its list of labels. */
static struct filter_options borrow_filters(const struct reading *reading, GPtrArray *labels)
{
	struct filter_options filters = reading->filters;

	if (filters.labels)
		g_ptr_array_extend(labels, filters.labels, NULL, NULL);
	filters.labels = labels;
	return filters;
}

void reading_store_check_parts(const struct argp_state *state, const struct reading *reading)
{
	for (unsigned int i = 0; i < reading->paths->len; i++) {
		g_autoptr(GPtrArray) labels = g_ptr_array_new();
		struct filter_options filters = borrow_filters(reading, labels);
		struct moment since = reading->since, until = reading->until;
		g_autoptr(GError) error = NULL;

		if (!narrow_to_part(&filters, (struct moment *[]){ &since, &until }, reading->paths->pdata[i],
				    &error))
			cli_usage_error(state, "%s", error->message);
	}
}

static struct time_text to_the_second(uint64_t ns)
{
	return time_text((ns + NS_PER_SECOND / 2) / NS_PER_SECOND * NS_PER_SECOND);
}

static void explain_selection(const struct selection *selection, struct span asked)
{
	if (selection->straddling)
		cli_note(
			"An edge of the time cuts through %u window%s. The store takes a window whole if its "
			"middle is inside, so these ticks are from %s to %s.",
			selection->straddling, plural(selection->straddling),
			to_the_second(selection->covered.since).text,
			to_the_second(selection->covered.until).text);
	if (asked.since && asked.since < selection->first_day * NS_PER_DAY)
		cli_note("sysprof: warning: the store was pruned of all before %s (UTC)",
			 day_name(selection->first_day).text);
	if (selection->cut)
		cli_note("sysprof: warning: the last ticks are missing from %u window%s whose recording was "
			 "cut "
			 "off",
			 selection->cut, plural(selection->cut));
}

/* As with files, -q does not hide that windows were left out. */
static bool report_missing(const struct reading *reading, const struct selection *selection, GError **error)
{
	uint32_t missing = selection->unfinished + selection->cut;

	if (missing && reading->strict)
		return fail(error,
			    "%u window%s cut off, or not wholly delivered. Without --strict the rest is read",
			    missing, missing == 1 ? " is" : "s are");
	if (selection->unfinished)
		cli_note("sysprof: warning: leaving out %u window%s whose delivery is unfinished",
			 selection->unfinished, plural(selection->unfinished));
	return true;
}

static bool resolve_times(struct reading *reading, struct clickhouse *server,
			  const struct filter_options *filters, GError **error)
{
	reading->times =
		(struct time_context){ TIMES_OF_AGENT, reading->now, .recorded = { 0, reading->now } };
	if ((reading->since.kind == MOMENT_OFFSET || reading->until.kind == MOMENT_OFFSET) &&
	    !selection_find_start(server, filters, &reading->times.recorded.since, error))
		return false;
	reading_resolve_times(reading);
	return true;
}

static void take_answer(struct reading *reading, struct store_answer *answer)
{
	reading->profile = g_steal_pointer(&answer->profile);
	profile_edit_input(reading->profile)->unfinished_windows = answer->selection.unfinished;
	if (!reading->since.kind)
		reading->range.shown.since = answer->selection.covered.since;
	if (!reading->until.kind && !reading->range.ends_now)
		reading->range.shown.until = answer->selection.covered.until;
	reading->covers = g_steal_pointer(&answer->covers);
	reading->facts.complete = !answer->selection.cut;
	reading->tally = answer->events->each->tally;
	reading->events = g_steal_pointer(&answer->events);
	if (answer->task_events) {
		reading->store.stack_events = reading->events;
		reading->events = g_steal_pointer(&answer->task_events);
	}
	if (reading->wants_timeline)
		reading->timeline = timeline_create_timeless(reading->events);
}

bool reading_store_load(struct reading *reading, GError **error)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	struct filter_options filters = borrow_filters(reading, labels);
	g_auto(StoreAnswer) answer = { 0 };

	if (reading->store.has_parts &&
	    !narrow_to_part(&filters, (struct moment *[]){ &reading->since, &reading->until },
			    reading->paths->pdata[0], error))
		return false;

	g_autoptr(ClickHouse) server =
		clickhouse_create(&reading->store.backends.each[BACKEND_CLICKHOUSE], error);

	if (!server || !resolve_times(reading, server, &filters, error))
		return false;

	struct store_question question = {
		.filters = &filters,
		.naming = reading->naming,
		.span = reading->filters.has_span ? reading->filters.span : (struct span){ 0, UINT64_MAX },
		.event = reading->event,
		.wants_all_events = reading->shows_all_events,
		.detail = reading->store.detail,
		.pools = reading->store.pools,
	};

	if (!store_ask(server, &question, &answer, error) ||
	    !report_missing(reading, &answer.selection, error))
		return false;
	if (!reading->quiet)
		explain_selection(&answer.selection, question.span);
	take_answer(reading, &answer);
	return true;
}
