#include "read/render/wall_screen.h"

#include <inttypes.h>

#include "base/function_name.h"
#include "read/analysis/summary.h"
#include "read/analysis/wall/thread_times.h"
#include "read/render/columns.h"
#include "read/render/paragraph.h"
#include "read/render/views.h"

#define STEP_MARK " > "
#define FOR_WORK_MARK "(for work) "
#define TIME_WIDTH 10
#define KIND_WIDTH 10
/* The time, the share and the kind, and the gaps between all the columns. */
#define FIXED_WIDTH (TIME_WIDTH + 8 + KIND_WIDTH + 3 * 2)
#define LEAST_WIDTH 80
#define CALLER_WIDTH 28
#define FUNCTION_WIDTH 40
#define THREAD_WIDTH 40
#define WAKER_WIDTH 42
/* A screen that must fit leaves out a row below both of these. The share is of its threads' or the longest
 * life. */
#define LEAST_PERCENT 1
#define LEAST_NS (500 * NS_PER_MS)
/* A waker's share is shown unless it ended nearly all of a row's waits. */
#define SOLE_WAKER_PERCENT 95
#define OTHER_EVENTS_ROWS 5

struct screen {
	const struct event_tally *event;
	const struct table_style *style;
	struct thread_times *times;
	size_t width;
	size_t place_room;
	size_t place_width;
	GPtrArray *groups;  /* that are shown, in order */
	GHashTable *chosen; /* the activities that are shown */
	size_t omitted;
	uint64_t omitted_weight;
};

/* Python gives the top level of every file one name. */
static const char *name_of(const struct screen *screen, uint32_t number)
{
	struct symbol symbol = symbol_index_symbol(screen->times->index->symbols, number);

	return g_str_equal(symbol.name, "<module>") ? symbol.library_name : symbol.name;
}

static char *shorten_function(const struct screen *screen, uint32_t symbol, size_t width)
{
	return function_name_shorten(name_of(screen, symbol),
				     screen->style->naming.full_names ? SIZE_MAX : width);
}

/* The thread's name says more than its process's, which goes first if room is short. */
static char *label_of(const struct screen *screen, const struct thread_set *threads, size_t width)
{
	g_autofree char *label = thread_set_label(threads, screen->times->profile);
	const char *slash = strlen(label) > width ? strchr(label, '/') : NULL;

	return text_shorten(slash ? slash + 1 : label, width);
}

/* Adds @name at @position of @text, with a mark between them, if that leaves it within @room. */
static bool add_step(GString *text, gssize position, const char *name, size_t room)
{
	g_autofree char *step =
		position ? g_strconcat(STEP_MARK, name, NULL) : g_strconcat(name, STEP_MARK, NULL);
	bool fits = text_width(text->str) + text_width(step) <= room;

	if (fits)
		g_string_insert(text, position, step);
	return fits;
}

static bool add_function(const struct screen *screen, GString *text, gssize position, uint32_t symbol,
			 size_t room)
{
	g_autofree char *name = symbol ? shorten_function(screen, symbol, CALLER_WIDTH) : NULL;

	return name && add_step(text, position, name, room);
}

/* The function that waited gets room first, then its caller, then what it called, and then other callers. */
static char *place_text(const struct screen *screen, struct place place, size_t room)
{
	if (!place.functions[0])
		return g_strdup(UNKNOWN_NAME);

	g_autofree char *name = shorten_function(screen, place.functions[0], MIN(room, FUNCTION_WIDTH));
	GString *text = g_string_new(name);
	bool has_caller = add_function(screen, text, 0, place.functions[1], room);

	add_function(screen, text, -1, place.call, room);
	for (size_t i = 2; has_caller && i < PLACE_DEPTH; i++)
		has_caller = add_function(screen, text, 0, place.functions[i], room);
	return g_string_free(text, FALSE);
}

/* Such as "parse 61%, hash 20%". */
static char *functions_text(const struct screen *screen, const struct activity *activity, size_t room)
{
	GString *text = g_string_new(NULL);

	for (const struct share *share = activity->shares;
	     share < activity->shares + MOST_SHARES && share->weight; share++) {
		g_autofree char *name = shorten_function(screen, share->number, FUNCTION_WIDTH);
		g_autofree char *part = g_strdup_printf("%s%s %.0f%%", text->len ? ", " : "", name,
							percent(share->weight, activity->cost.weight));

		if (text_width(text->str) + text_width(part) > room)
			break;
		g_string_append(text, part);
	}
	if (!text->len)
		g_string_append(text, UNKNOWN_NAME);
	return g_string_free(text, FALSE);
}

static char *name_waker(const struct screen *screen, const struct activity *activity, size_t room)
{
	const struct waker_group *waker =
		wakers_group(screen->times->index->wakers, activity->shares->number);

	if (!waker->threads.count)
		return g_strdup_printf("[%s]", waker->kind);

	g_autofree char *thread = label_of(screen, &activity->wakers, waker->function ? room / 5 * 3 : room);
	g_autofree char *function = waker->function
					    ? shorten_function(screen, waker->function,
							       room - text_width(thread) - strlen(" in "))
					    : NULL;

	return function ? g_strconcat(function, " in ", thread, NULL) : g_steal_pointer(&thread);
}

/* The one that ended most of the activity's waits. */
static char *waker_text(const struct screen *screen, const struct activity *activity, size_t room)
{
	const struct share *share = activity->shares;
	double part = percent(share->weight, activity->cost.weight);

	if (!share->weight)
		return g_strdup("");

	g_autofree char *suffix = part < SOLE_WAKER_PERCENT ? g_strdup_printf(" %.0f%%", part) : g_strdup("");
	g_autofree char *name = name_waker(screen, activity, room - strlen(suffix));

	return g_strconcat(name, suffix, NULL);
}

static bool is_blocked(const struct activity *activity)
{
	return activity->wait.kind > WAIT_CPU;
}

static bool is_unended(const struct screen *screen, const struct activity *activity)
{
	return percent(activity->shares->weight, activity->cost.weight) >= SOLE_WAKER_PERCENT &&
	       g_str_equal(wakers_group(screen->times->index->wakers, activity->shares->number)->kind,
			   NOT_WOKEN_YET);
}

static void write_chief_wait(GString *out, const struct screen *screen)
{
	const struct activity *chief = thread_times_chief_wait(screen->times);

	if (!chief)
		return;

	g_autofree char *threads = label_of(screen, &chief->threads, THREAD_WIDTH);
	g_autofree char *waker = is_blocked(chief) ? waker_text(screen, chief, 2 * THREAD_WIDTH) : NULL;
	g_autofree char *where = is_blocked(chief) ? place_text(screen, chief->wait.place, screen->width - 6)
						   : functions_text(screen, chief, screen->width - 6);

	g_string_append_printf(out, "%sChief wait:%s  %s, for %s in %s\n  at  %s\n",
			       screen->style->colour ? COLOUR_BOLD : "",
			       screen->style->colour ? COLOUR_PLAIN : "",
			       is_blocked(chief) ? wait_kind_name(chief->wait.kind) : "a CPU",
			       event_amount(screen->event, chief->cost.weight).text, threads, where);
	if (waker && is_unended(screen, chief))
		g_string_append(out, "  and still waiting at the end\n");
	else if (waker)
		g_string_append_printf(out, "  woken by  %s\n", waker);
	g_string_append_c(out, '\n');
}

static void append_row(GString *out, const struct screen *screen, const char *const cells[5])
{
	struct table_line line = table_text_line(out);
	struct table_column words = { .alignment = ALIGN_LEFT, .gap = 2, .width = KIND_WIDTH };

	table_put(&line, &(struct table_column){ .width = TIME_WIDTH }, TEXT_CELL(cells[0]));
	table_put(&line, &percent_column, TEXT_CELL(cells[1]));
	table_put(&line, &words, TEXT_CELL(cells[2]));
	words.width = screen->place_width;
	table_put(&line, &words, TEXT_CELL(cells[3]));
	table_put(&line, WORDS_COLUMN(NULL, 2), TEXT_CELL(cells[4]));
	g_string_append_c(out, '\n');
}

static char *waker_cell(const struct screen *screen, const struct activity *activity)
{
	return waker_text(screen, activity, MIN(WAKER_WIDTH, (screen->width - FIXED_WIDTH) / 2));
}

static char *place_cell(const struct screen *screen, const struct activity *activity, size_t room)
{
	const char *mark = activity->wait.purpose == PURPOSE_WORK ? FOR_WORK_MARK : "";
	g_autofree char *place = place_text(screen, activity->wait.place, room - strlen(mark));

	return g_strconcat(mark, place, NULL);
}

static void append_activity(GString *out, const struct screen *screen, const struct activity *activity)
{
	g_autofree char *share =
		g_strdup_printf("%.1f%%", percent(activity->cost.weight, activity->group->cost.weight));
	g_autofree char *waker = is_blocked(activity) ? waker_cell(screen, activity) : NULL;
	g_autofree char *where = waker ? place_cell(screen, activity, screen->place_room)
				       : functions_text(screen, activity, screen->width - FIXED_WIDTH);

	append_row(out, screen,
		   (const char *[]){ event_amount(screen->event, activity->cost.weight).text, share,
				     wait_kind_name(activity->wait.kind), where, waker ?: "" });
}

/* Places get the room that the widest waker leaves. */
static void measure(struct screen *screen)
{
	g_autoptr(GList) rows = g_hash_table_get_keys(screen->chosen);
	size_t widest_waker = strlen("woken by");

	for (const GList *row = rows; row; row = row->next) {
		g_autofree char *waker = is_blocked(row->data) ? waker_cell(screen, row->data) : NULL;

		widest_waker = MAX(widest_waker, text_width(waker ?: ""));
	}
	screen->place_room = screen->width - FIXED_WIDTH - widest_waker;
	screen->place_width = strlen("where");
	for (const GList *row = rows; row; row = row->next) {
		g_autofree char *place =
			is_blocked(row->data) ? place_cell(screen, row->data, screen->place_room) : NULL;

		screen->place_width = MAX(screen->place_width, text_width(place ?: ""));
	}
}

static bool is_worth_a_row(const struct screen *screen, const struct activity *activity)
{
	const struct table_style *style = screen->style;
	uint64_t weight = activity->cost.weight;
	double share = percent(weight, activity->group->cost.weight);
	bool is_small =
		weight < LEAST_NS && MIN(share, percent(weight, screen->times->longest_life)) < LEAST_PERCENT;

	return table_shows(style, style->height ? 0 : g_hash_table_size(screen->chosen), share) &&
	       !(style->height && is_small);
}

/* Gives @lines to the most interesting activities. A group takes one for its name. */
static void choose_rows(struct screen *screen, size_t lines)
{
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

	for (unsigned int i = 0; i < screen->times->activities->len; i++) {
		struct activity *activity = screen->times->activities->pdata[i];
		size_t needed = g_hash_table_contains(named, activity->group) ? 1 : 2;

		if (activity->group->is_idle)
			continue;
		if (needed > lines || !is_worth_a_row(screen, activity)) {
			screen->omitted++;
			screen->omitted_weight += activity->cost.weight;
			continue;
		}
		lines -= needed;
		g_hash_table_add(screen->chosen, activity);
		if (g_hash_table_add(named, activity->group))
			g_ptr_array_add(screen->groups, activity->group);
	}
}

static void append_group(GString *out, const struct screen *screen, const struct thread_group *group)
{
	g_autofree char *label = label_of(screen, &group->threads, MAX_NAME_WIDTH);

	g_string_append_printf(out, "  %s: %s\n", label,
			       event_amount(screen->event, group->cost.weight).text);
	for (unsigned int i = 0; i < group->activities->len; i++) {
		if (g_hash_table_contains(screen->chosen, group->activities->pdata[i]))
			append_activity(out, screen, group->activities->pdata[i]);
	}
}

static void append_idle_names(GString *line, const struct screen *screen)
{
	const char *separator = ": ";

	for (unsigned int i = 0; i < screen->times->groups->len; i++) {
		const struct thread_group *group = screen->times->groups->pdata[i];
		g_autofree char *label =
			group->is_idle ? label_of(screen, &group->threads, THREAD_WIDTH) : NULL;

		if (!label)
			continue;
		if (text_width(line->str) + text_width(label) + strlen(", , ...") >
		    MIN(screen->width, SCREEN_WIDTH)) {
			g_string_append_printf(line, "%s...", separator);
			return;
		}
		g_string_append_printf(line, "%s%s", separator, label);
		separator = ", ";
	}
}

static void append_idle(GString *out, const struct screen *screen)
{
	uint64_t weight = 0, threads = 0;
	bool is_uncounted = false;

	for (unsigned int i = 0; i < screen->times->groups->len; i++) {
		const struct thread_group *group = screen->times->groups->pdata[i];

		if (!group->is_idle)
			continue;
		weight += group->cost.weight;
		threads += group->threads.count;
		is_uncounted |= group->threads.is_uncounted;
	}
	if (!threads)
		return;

	g_autoptr(GString) line = g_string_new("  Some threads");

	if (!is_uncounted)
		g_string_printf(line, "  %" PRIu64 " thread%s", threads, plural(threads));
	g_string_append_printf(line, " only waited for work (%s)", event_amount(screen->event, weight).text);
	append_idle_names(line, screen);
	g_string_append_printf(out, "%s\n", line->str);
}

/* Its caption, its titles, and a line each for omitted rows and for idle threads. */
#define TABLE_LINES 4

static void write_table(GString *out, struct screen *screen, size_t lines)
{
	choose_rows(screen, MAX(lines, TABLE_LINES + 2) - TABLE_LINES);
	measure(screen);
	table_caption(out, screen->style, "Time per thread:");
	if (!screen->times->groups->len)
		g_string_append(out, "  (none)\n");
	if (screen->groups->len)
		append_row(out, screen, (const char *[]){ "time", "%", "doing", "where", "woken by" });
	for (unsigned int i = 0; i < screen->groups->len; i++)
		append_group(out, screen, screen->groups->pdata[i]);
	if (screen->omitted)
		g_string_append_printf(out, "  (%zu more row%s, with %s)\n", screen->omitted,
				       plural(screen->omitted),
				       event_amount(screen->event, screen->omitted_weight).text);
	append_idle(out, screen);
}

/* Without this, a Go server that is stuck on a mutex would look idle. */
static void write_go_caveat(GString *out, const struct screen *screen)
{
	for (unsigned int i = 0; i < screen->times->activities->len; i++) {
		const struct activity *activity = screen->times->activities->pdata[i];
		uint32_t function = activity->wait.place.functions[0];

		if (function && activity->wait.purpose == PURPOSE_WORK &&
		    g_str_has_prefix(name_of(screen, function), "runtime.")) {
			paragraph_append(out,
					 "  A goroutine that waits for a channel, a mutex, a timer or the "
					 "network has no thread, and so no row.",
					 screen->style->width);
			return;
		}
	}
}

static void write_other_events(GString *out, const struct events *events, const struct table_style *style)
{
	if (events->count == 1)
		return;

	struct events others = { events->profile, events->each + 1, .count = events->count - 1 };
	g_autoptr(Ranking) symbols = ranking_create(&others, BY_SYMBOL, style->naming);
	struct table_style fitted = *style;

	fitted.top = style->height ? OTHER_EVENTS_ROWS : style->top;
	ranking_write(g_string_append_c(out, '\n'), symbols, &fitted);
}

static void write_stats(GString *out, const struct events *events, const struct table_style *style)
{
	struct summary summary = summarize_weights(events->profile, events->each->tally);
	g_autoptr(GString) line = g_string_new(" ");

	for (unsigned int state = 0; state <= STATE_COUNT; state++) {
		if (state < STATE_COUNT || summary.by_state[state])
			g_string_append_printf(line, "%s %s %.1f%%", state ? "," : "", state_name(state),
					       percent(summary.by_state[state], summary.ticks));
	}
	if (event_has(events->each, RUN_COUNTERS))
		g_string_append_printf(line, "; lost %" PRIu64 "; sysprof's own CPU %.1f%%",
				       summary.counters[COUNTER_LOST],
				       percent(summary.counters[COUNTER_OWN_CPU_NS], summary.cpu_ns));
	table_caption(g_string_append_c(out, '\n'), style, "Stats:");
	paragraph_append(out, line->str, style->width);
}

void wall_screen_write(GString *out, const struct events *events, const struct table_style *style)
{
	g_autoptr(ThreadTimes) times =
		thread_times_create(events->profile, events->each->tally, style->naming);
	g_autoptr(GPtrArray) groups = g_ptr_array_new();
	g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) ending = g_string_new(NULL);
	struct screen screen = { events->each,
				 style,
				 times,
				 style->width ? MAX(style->width, LEAST_WIDTH) : SIZE_MAX / 2,
				 .groups = groups,
				 .chosen = chosen };
	size_t start = out->len;

	write_chief_wait(out, &screen);
	write_go_caveat(ending, &screen);
	write_other_events(ending, events, style);
	write_stats(ending, events, style);

	size_t taken = count_lines(out->str + start) + count_lines(ending->str);

	write_table(out, &screen, style->height ? style->height - MIN(taken, style->height) : SIZE_MAX);
	g_string_append(out, ending->str);
}
