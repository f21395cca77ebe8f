/* What `record` prints when it ends, and `report` by default. */
#include <inttypes.h>

#include "base/function_name.h"
#include "read/analysis/hot_path.h"
#include "read/analysis/overheads.h"
#include "read/analysis/summary.h"
#include "read/render/columns.h"
#include "read/render/heading.h"
#include "read/render/paragraph.h"
#include "read/render/views.h"
#include "read/render/wall_screen.h"

/* Each table gets this many rows before any gets more. */
#define FIRST_ROWS 3
/* A file may hold any number of events, with names of any length. */
#define MOST_HEADING_LINES 11
#define MOST_HEADING_WIDTH 300
#define CALLER_WIDTH 40
/* The path names its program if that has less of the ticks than this. */
#define SOLE_PROGRAM_PERCENT 90
/* A smaller overhead is not mentioned. */
#define LEAST_OVERHEAD_PERCENT 20
#define LEAST_OVERHEAD_TICKS 20
#define STEP_MARK " > "
#define GAP_MARK "..." STEP_MARK

/* A table, and how many of its rows are shown. */
struct section {
	struct ranking *ranking;
	double worth; /* of its rows, against those of other tables that have the same share */
	size_t rows;
};

static void append_tiers(GString *out, const struct summary *summary)
{
	const char *separator = " (";

	if (summary->jit_by_tier[TIER_UNKNOWN] == summary->by_kind[CODE_JIT])
		return;
	for (int tier = TIER_COUNT - 1; tier >= 0; tier--) {
		if (tier != TIER_UNKNOWN || summary->jit_by_tier[tier])
			g_string_append_printf(out, "%s%s %.1f%%", separator, tier_name(tier),
					       percent(summary->jit_by_tier[tier], summary->ticks));
		separator = ", ";
	}
	g_string_append_c(out, ')');
}

/* @summary is of weights. */
static void append_stats(GString *out, const struct summary *summary, uint64_t unaccounted)
{
	const uint64_t *kinds = summary->by_kind;

	g_string_append_printf(out, "  kernel %.1f%%, native %.1f%%, JIT %.1f%%",
			       percent(kinds[CODE_KERNEL], summary->ticks),
			       percent(kinds[CODE_NATIVE], summary->ticks),
			       percent(kinds[CODE_JIT], summary->ticks));
	append_tiers(out, summary);
	if (kinds[CODE_KIND_COUNT])
		g_string_append_printf(out, ", other %.1f%%",
				       percent(kinds[CODE_KIND_COUNT], summary->ticks));
	g_string_append_printf(out,
			       "; not in a symbol %.1f%%; unaccounted %" PRIu64 "; lost %" PRIu64
			       "; sysprof's own CPU %.1f%%",
			       percent(summary->unnamed, summary->ticks), unaccounted,
			       summary->counters[COUNTER_LOST],
			       percent(summary->counters[COUNTER_OWN_CPU_NS], summary->cpu_ns));
}

/* Folded stacks say nothing of losses, and need not mark the kinds of code. */
static void write_stats(GString *out, const struct events *events, const struct table_style *style)
{
	if (!event_has(events->each, RUN_COUNTERS))
		return;

	struct summary weights = summarize_weights(events->profile, events->each->tally);
	g_autoptr(GString) line = g_string_new(NULL);

	table_caption(g_string_append_c(out, '\n'), style, "Stats:");
	append_stats(line, &weights, summarize(events->profile, events->each->tally).by_kind[CODE_UNMAPPED]);
	paragraph_append(out, line->str, style->width);
}

static void write_heading(GString *out, const struct events *events, const struct table_style *style)
{
	g_autoptr(GString) heading = g_string_new(NULL);
	size_t start = out->len;

	heading_append_with_target(heading, events);

	g_auto(GStrv) lines = g_strsplit(g_strchomp(heading->str), "\n", 0);

	for (char **line = lines; *line; line++) {
		if (style->height && count_lines(out->str + start) >= MOST_HEADING_LINES) {
			g_string_append_printf(out, "  (%u more)\n", g_strv_length(line));
			break;
		}

		g_autofree char *text = text_shorten(*line, style->height ? MOST_HEADING_WIDTH : SIZE_MAX);

		paragraph_append(out, text, style->width);
	}
	g_string_append_c(out, '\n');
}

/* The steps from @first on, after the outermost and a gap if @first is further in. To be freed. */
static char *join_steps(const struct hot_path *path, size_t first, size_t last_width, size_t caller_width)
{
	GString *text = g_string_new(path->has_many_callers ? GAP_MARK : NULL);

	for (size_t i = 0; i < path->steps->len; i = MAX(i + 1, first)) {
		bool is_last = i + 1 == path->steps->len;
		g_autofree char *name = function_name_shorten(hot_path_step(path, i)->name,
							      is_last ? last_width : caller_width);

		g_string_append_printf(text, "%s%s%s", name, is_last ? "" : STEP_MARK,
				       !i && first > 1 ? GAP_MARK : "");
	}
	return g_string_free(text, FALSE);
}

/* Long names are shortened first. Then the steps after the outermost go, and at last that one too. */
static char *fit_steps(const struct hot_path *path, size_t room)
{
	size_t count = path->steps->len, last_width = MIN(MAX_NAME_WIDTH, room - strlen(GAP_MARK));
	char *text = join_steps(path, 1, SIZE_MAX, SIZE_MAX);

	for (size_t first = count - MIN(count - 1, room / strlen(STEP_MARK));
	     text_width(text) > room && first < count; first++) {
		g_free(text);
		text = join_steps(path, first, last_width, CALLER_WIDTH);
	}
	if (text_width(text) <= room)
		return text;
	g_free(text);

	g_autofree char *last = function_name_shorten(hot_path_step(path, count - 1)->name, last_width);

	return g_strconcat(count > 1 || path->has_many_callers ? GAP_MARK : "", last, NULL);
}

static void write_overheads(GString *out, const struct events *events, const struct table_style *style)
{
	struct overheads sums = overheads_sum(events->profile, events->each->tally);
	g_autoptr(GString) parts = g_string_new(NULL);

	for (enum overhead overhead = OVERHEAD_NONE + 1; overhead < OVERHEAD_COUNT; overhead++) {
		double share = percent(sums.costs[overhead].weight, tally_cost(events->each->tally).weight);

		if (share >= LEAST_OVERHEAD_PERCENT && sums.costs[overhead].ticks >= LEAST_OVERHEAD_TICKS)
			g_string_append_printf(parts, "%s%s %.1f%%", parts->len ? ", " : "",
					       overhead_name(overhead), share);
	}
	if (parts->len)
		g_string_append_printf(out, "%sOverhead:%s  %s\n", style->colour ? COLOUR_BOLD : "",
				       style->colour ? COLOUR_PLAIN : "", parts->str);
}

static void write_path(GString *out, const struct events *events, const struct table_style *style)
{
	g_autoptr(HotPath) path = hot_path_create(events->profile, events->each->tally, style->naming);
	uint64_t whole = tally_cost(events->each->tally).weight;

	if (!path->steps->len)
		return;

	bool names_program = event_has(events->each, RUN_TASK_NAMES) &&
			     percent(path->program_weight, whole) < SOLE_PROGRAM_PERCENT;
	g_autofree char *name = text_shorten(path->program, CALLER_WIDTH / 2);
	g_autofree char *program = names_program ? g_strdup_printf("  (in %s)", name) : g_strdup("");
	g_autofree char *title = g_strdup_printf("Hottest path (%.1f%%):", percent(path->weight, whole));
	g_autofree char *steps =
		fit_steps(path, (style->width ?: SIZE_MAX) - strlen(title) - 2 - text_width(program));

	g_string_append_printf(out, "%s%s%s  %s%s\n", style->colour ? COLOUR_BOLD : "", title,
			       style->colour ? COLOUR_PLAIN : "", steps, program);
	write_overheads(out, events, style);
	g_string_append_c(out, '\n');
}

static struct ranking *rank(const struct events *events, enum ranking_key key,
			    const struct table_style *style)
{
	struct ranking *ranking = ranking_create(events, key, style->naming);

	if (style->sorts_by_total)
		ranking_sort_by_total(ranking);
	return ranking;
}

static double percent_of_row(const struct section *section, size_t row)
{
	const struct ranking *ranking = section->ranking;

	return percent(ranking_cost(ranking, &ranking->rows[row]).weight,
		       tally_cost(ranking->events->each->tally).weight);
}

/* Its caption, its titles, its rows and one for the rest; and a blank line. */
static size_t height_of(const struct section *section, size_t rows)
{
	const struct ranking *ranking = section->ranking;
	bool has_titles = ranking->key->source == OF_FRAMES || events_are_weighted(ranking->events);

	return 2 + (ranking->count ? has_titles + rows + (rows < ranking->count) : 1);
}

/* How much the next row of @section is wanted. It is negative if there is none to show. */
static double claim_of(const struct section *section, const struct table_style *style)
{
	size_t rows = section->rows;

	if (rows >= section->ranking->count || !table_shows(style, rows, percent_of_row(section, rows)))
		return -1;

	double share = percent_of_row(section, rows);

	return share * section->worth +
	       (rows < FIRST_ROWS && share ? 1000.0 * (double)(FIRST_ROWS - rows) : 0);
}

/* Gives each table one row, and then gives out the rest of @height to the heaviest rows of any. */
static void share_out(struct section *sections, size_t count, const struct table_style *style, size_t height)
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		sections[i].rows = 1;
		used += height_of(&sections[i], 1);
	}
	for (;;) {
		struct section *best = NULL;

		for (struct section *each = sections; each < sections + count; each++) {
			bool fits = used + height_of(each, each->rows + 1) <=
				    height + height_of(each, each->rows);

			if (fits && claim_of(each, style) > (best ? claim_of(best, style) : -1))
				best = each;
		}
		if (!best)
			return;
		used += height_of(best, best->rows + 1) - height_of(best, best->rows);
		best->rows++;
	}
}

static void write_cpu_screen(GString *out, const struct events *events, const struct table_style *style)
{
	bool has_language = notable_languages(events->profile, events->each->tally);
	g_autoptr(Ranking) functions = has_language ? rank(events, BY_FUNCTION, style) : NULL;
	g_autoptr(Ranking) symbols = rank(events, BY_SYMBOL, style);
	g_autoptr(Ranking) libraries = rank(events, BY_LIBRARY, style);
	g_autoptr(Ranking) processes = rank(events, BY_PROCESS_NAME, style);
	struct section sections[] = { { functions, .worth = 2 },
				      { symbols, .worth = 1 },
				      { libraries, .worth = 0.5 },
				      { processes, .worth = 0.5 } };
	size_t count = G_N_ELEMENTS(sections), first = !has_language, start = out->len;
	g_autoptr(GString) path = g_string_new(NULL);
	g_autoptr(GString) stats = g_string_new(NULL);

	if (functions)
		ranking_drop_native_code(functions);
	write_heading(out, events, style);
	write_path(path, events, style);
	write_stats(stats, events, style);

	size_t taken = count_lines(out->str + start) + count_lines(path->str) + count_lines(stats->str);

	/* The last table has no blank line of its own. */
	if (style->height)
		share_out(sections + first, count - first, style,
			  style->height + 1 - MIN(taken, style->height));
	for (size_t i = first; i < count; i++) {
		struct table_style fitted = *style;

		fitted.top = sections[i].rows ?: style->top;
		g_string_append(out, i > first ? "\n" : "");
		g_string_append(out, sections[i].ranking == symbols ? path->str : "");
		ranking_write(out, sections[i].ranking, &fitted);
	}
	g_string_append(out, stats->str);
}

static void write_wall_screen(GString *out, const struct events *events, const struct table_style *style)
{
	struct table_style fitted = *style;
	size_t start = out->len;

	write_heading(out, events, style);
	if (style->height)
		fitted.height -= MIN(count_lines(out->str + start), style->height - 1);
	wall_screen_write(out, events, &fitted);
}

void first_screen_write(GString *out, const struct events *events, const struct table_style *style)
{
	/* Without native frames, one kind of wait looks like another. */
	bool goes_by_thread = events->each->is_wall && !style->sorts_by_total && !style->naming.no_native;

	(goes_by_thread ? write_wall_screen : write_cpu_screen)(out, events, style);
}
