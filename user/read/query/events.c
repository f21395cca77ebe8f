#include "read/query/events.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "read/query/query.h"

/* Each is a column of every row. The recorder takes far fewer. */
#define MAX_TALLIED_EVENTS 64

/* The rate of a run that the filters leave out must not rescale the ticks of the others. */
static bool is_left_out(const struct input_facts *input, const struct profile_event *event)
{
	return input && event->run && !input->covers[event->run].chosen;
}

/* Returns the first event that has the name of @event and is not left out, or else @event itself. */
static const struct profile_event *first_kept(const struct profile *profile, const struct input_facts *input,
					      const struct profile_event *event)
{
	if (!is_left_out(input, event))
		return event;
	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		const struct profile_event *other = profile_event(profile, id);

		if (other->name == event->name && !is_left_out(input, other))
			return other;
	}
	return event;
}

static struct event_tally describe(const struct profile *profile, const struct input_facts *input,
				   profile_id id)
{
	const struct profile_event *first = first_kept(profile, input, profile_event(profile, id));
	struct event_tally result = {
		.name = name_or_unknown(profile, first->name),
		.unit = profile_string(profile, first->unit),
		.is_clock = first->kind == EVENT_CPU_CLOCK || first->kind == EVENT_WALL_CLOCK,
		.is_wall = first->kind == EVENT_WALL_CLOCK,
		.is_time = first->quantity == QUANTITY_NANOSECONDS,
		.lacks = profile_run(profile, first->run)->lacks,
		.least_hz = first->hz,
		.least_period = first->period,
		.input = input,
	};

	for (id = 1; id < profile_event_end(profile); id++) {
		const struct profile_event *event = profile_event(profile, id);

		if (event->name != first->name || (event != first && is_left_out(input, event)))
			continue;
		result.lacks |= profile_run(profile, event->run)->lacks;
		result.least_hz = MIN(result.least_hz, event->hz);
		result.most_hz = MAX(result.most_hz, event->hz);
		result.least_period = MIN(result.least_period, event->period);
		result.most_period = MAX(result.most_period, event->period);
	}
	return result;
}

struct event_tally event_of(const struct profile *profile, const struct tally *tally)
{
	return describe(profile, tally_input(tally), tally_event(tally) ?: profile_event_end(profile) > 1);
}

uint32_t largest_count_scale(const struct profile *profile)
{
	uint32_t scale = 1;

	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		const struct profile_event *event = profile_event(profile, id);

		if (!run_has(profile, event->run, RUN_WEIGHTS))
			scale = MAX(scale, event->hz);
	}
	return scale;
}

char *event_names(const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GString *names = g_string_new(NULL);

	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		profile_id name = profile_event(profile, id)->name;

		if (g_hash_table_add(seen, GUINT_TO_POINTER(name)))
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       name_or_unknown(profile, name));
	}
	return g_string_free(names, FALSE);
}

/* NULL if there is no room for another. */
static struct tally *tally_for(struct events *events, profile_id id)
{
	const char *name = name_or_unknown(events->profile, profile_event(events->profile, id)->name);

	for (size_t i = 0; i < events->count; i++) {
		if (g_str_equal(events->each[i].name, name))
			return events->each[i].tally;
	}
	if (events->count == MAX_TALLIED_EVENTS)
		return NULL;
	events->each[events->count] = describe(events->profile, NULL, id);
	return events->each[events->count++].tally = tally_create_for(id);
}

struct events *events_create_empty(const struct profile *profile)
{
	struct events *events = g_new0(struct events, 1);

	events->profile = profile;
	events->each = g_new(struct event_tally, MAX_TALLIED_EVENTS);
	return events;
}

bool events_extend(struct events *events, const char *wanted, GError **error)
{
	const struct profile *profile = events->profile;
	profile_id end = profile_event_end(profile);

	events->by_id = g_renew(struct tally *, events->by_id, end);
	while (events->id_end < end) {
		profile_id id = events->id_end++;

		events->by_id[id] = NULL;
		/* Event 0 stands in only for a profile that has none. */
		if ((!id && end > 1) ||
		    (wanted &&
		     !g_str_equal(wanted, name_or_unknown(profile, profile_event(profile, id)->name))))
			continue;
		events->by_id[id] = tally_for(events, id);
		if (!events->by_id[id])
			return fail(error, "there are over %d different events. Choose one with --event",
				    MAX_TALLIED_EVENTS);
	}
	return true;
}

bool events_check_any(const struct events *events, const char *wanted, GError **error)
{
	g_autofree char *names = events->count ? NULL : event_names(events->profile);

	if (!events->count && !g_strcmp0(wanted, WALL_EVENT_NAME))
		return fail(error,
			    "only the event " WALL_EVENT_NAME
			    " has states and wakers, and this input has just: %s. "
			    "Record with --wall",
			    *names ? names : "(none)");
	return events->count || fail(error, "no event called %s was recorded. Give --event one of: %s",
				     wanted, *names ? names : "(none)");
}

struct events *events_create(const struct profile *profile, const char *wanted, GError **error)
{
	g_autoptr(Events) events = events_create_empty(profile);

	return events_extend(events, wanted, error) && events_check_any(events, wanted, error)
		       ? g_steal_pointer(&events)
		       : NULL;
}

void events_set_input(struct events *events, const struct input_facts *input)
{
	for (struct event_tally *event = events->each; event < events->each + events->count; event++) {
		struct tally *tally = event->tally;

		tally_set_input(tally, input);
		*event = describe(events->profile, input, tally_event(tally));
		event->tally = tally;
	}
}

struct events *events_split(const struct profile *profile, const struct tally *tally)
{
	struct events *events = events_create(profile, NULL, NULL);

	g_assert(events);
	tally_distribute(tally, events->by_id);
	return events;
}

void events_destroy(struct events *events)
{
	if (!events)
		return;
	for (size_t i = 0; i < events->count; i++)
		tally_destroy(events->each[i].tally);
	g_free(events->each);
	g_free(events->by_id);
	g_free(events);
}

const char *event_noun(const struct event_tally *event)
{
	if (event_has(event, RUN_COUNTS) || !event_has(event, RUN_WEIGHTS))
		return event->is_clock ? "tick" : "sample";
	if (event->is_time && event->most_period == 1000)
		return "microsecond";
	if (event->is_time && event->most_period == NS_PER_MS)
		return "millisecond";
	if (event->most_period != 1)
		return "unit";
	return g_str_equal(event->unit, "bytes")           ? "byte"
	       : g_str_has_suffix(event->name, "_objects") ? "object"
							   : "count";
}

struct event_title event_title(const struct event_tally *event)
{
	struct event_title title;

	g_snprintf(title.text, sizeof(title.text), "%ss", event_noun(event));
	title.text[0] = g_ascii_toupper(title.text[0]);
	return title;
}

struct amount event_amount(const struct event_tally *event, uint64_t weight)
{
	struct amount amount;
	const char *prefix = "kMGTPE";
	double scaled = weight / 1000.0;

	for (; scaled >= 999.95; prefix++)
		scaled /= 1000;
	if (event->is_time && weight >= NS_PER_SECOND)
		g_snprintf(amount.text, sizeof(amount.text), "%.2f s", (double)weight / NS_PER_SECOND);
	else if (event->is_time)
		g_snprintf(amount.text, sizeof(amount.text), "%.1f ms", (double)weight / NS_PER_MS);
	else if (weight < 1000000)
		g_snprintf(amount.text, sizeof(amount.text), "%" PRIu64, weight);
	else
		g_snprintf(amount.text, sizeof(amount.text), "%.1f%c", scaled, *prefix);
	return amount;
}
