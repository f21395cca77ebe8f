#include "fleet/backends/clickhouse/selection.h"

#include <inttypes.h>

#include "base/error.h"
#include "fleet/backends/clickhouse/window_rows.h"
#include "profile/format/format.h"
#include "profile/labels.h"

/* Three hours of 10,000 hosts. */
#define MOST_ROWS 2000000
/* Agents end their windows by the clock, but not to the nanosecond. */
#define EDGE_SLACK_NS (100 * NS_PER_MS)

struct head {
	uint64_t run_id;
	uint64_t digest;
	uint64_t run_ticks;
	uint32_t piece;
	uint32_t pieces;
	uint32_t received;
	bool complete;
	struct profile_run run;
	struct profile_event event;
	struct chosen_row row;
};

/* For each key among @labels, a window must have one of the values given. */
static void append_labels(GString *sql, const GPtrArray *labels)
{
	for (unsigned int i = 0; labels && i < labels->len; i++) {
		g_string_append(sql, " AND (0");
		for (unsigned int other = 0; other < labels->len; other++) {
			if (!labels_share_key(labels->pdata[i], labels->pdata[other]))
				continue;
			sql_append_text(g_string_append(sql, " OR has(labels, "), labels->pdata[other]);
			g_string_append_c(sql, ')');
		}
		g_string_append_c(sql, ')');
	}
}

static void append_hosts(GString *sql, const GPtrArray *hosts)
{
	for (unsigned int i = 0; hosts && i < hosts->len; i++)
		sql_append_text(g_string_append(sql, i ? " OR host = " : " AND (host = "), hosts->pdata[i]);
	if (hosts)
		g_string_append_c(sql, ')');
}

/* Takes all copies that overlap @span, since a cut copy's middle may lie in it when the whole's does not. */
static GString *overlap_condition(struct span span, uint32_t first_day, const struct filter_options *filters)
{
	uint64_t earliest = MAX(span.since - MIN(span.since, LONGEST_WINDOW_NS), first_day * NS_PER_DAY);
	GString *sql = g_string_new(NULL);

	g_string_printf(sql,
			"day >= toDate(%" PRIu64 ") AND day <= toDate(%" PRIu64 ") AND start_ns >= %" PRIu64
			" AND start_ns < %" PRIu64 " AND start_ns + duration_ns >= %" PRIu64,
			MIN(earliest / NS_PER_DAY, LATEST_DAY), MIN(span.until / NS_PER_DAY, LATEST_DAY),
			earliest, span.until, span.since);
	append_hosts(sql, filters->hosts);
	append_labels(sql, filters->labels);
	return sql;
}

static profile_id take_labels(struct cursor *rows, struct profile *profile)
{
	g_autoptr(GString) joined = g_string_new(NULL);

	for (size_t count = take_count(rows); count; count--) {
		g_autofree char *label = take_text(rows);

		g_string_append_c(g_string_append(joined, label), '\n');
	}
	return profile_add_string(profile, joined->str);
}

static struct head take_head(struct cursor *rows, struct profile *profile)
{
	struct head head = { .run.start_ns = cursor_uint(rows, 8) };

	head.run_id = cursor_uint(rows, 8);
	head.piece = cursor_uint(rows, 4);
	head.pieces = cursor_uint(rows, 4);
	head.digest = cursor_uint(rows, 8);
	head.run_ticks = cursor_uint(rows, 8);
	head.run.duration_ns = cursor_uint(rows, 8);
	head.complete = cursor_uint(rows, 1);
	head.run.host = take_string(rows, profile);
	head.run.labels = take_labels(rows, profile);
	head.run.kernel = take_string(rows, profile);
	head.run.machine = take_string(rows, profile);
	head.run.target = take_string(rows, profile);
	head.run.unwind = take_string(rows, profile);
	head.run.cpus = cursor_uint(rows, 4);
	head.event.name = take_string(rows, profile);
	head.event.unit = take_string(rows, profile);
	head.event.hz = cursor_uint(rows, 4);
	head.event.period = cursor_uint(rows, 8);
	head.row.ticks = cursor_uint(rows, 8);
	cursor_uint(rows, 8);
	head.row.even = cursor_uint(rows, 1);
	for (size_t i = 0, count = take_count(rows); i < count; i++) {
		uint64_t counter = cursor_uint(rows, 8);

		if (i < COUNTER_COUNT)
			head.run.counters[i] = counter;
	}
	head.received = cursor_uint(rows, 4);
	head.row.copy = cursor_uint(rows, 8);
	return head;
}

static bool check_count(struct clickhouse *server, const GString *condition, GError **error)
{
	g_autofree char *sql = g_strconcat("SELECT count() FROM windows WHERE ", condition->str, NULL);
	uint64_t count;

	return clickhouse_count(server, sql, &count, error) &&
	       (count <= MOST_ROWS ||
		fail(error,
		     "that is %" PRIu64 " rows of windows, and the limit is %d. Choose fewer with --since, "
		     "--until or --label",
		     count, MOST_ROWS));
}

static GArray *list_heads(struct clickhouse *server, const GString *condition, struct profile *profile,
			  GError **error)
{
	g_autoptr(GString) answer = clickhouse_select(
		server, NULL, error, "SELECT " WINDOW_HEAD_COLUMNS ", received, copy FROM windows WHERE %s",
		condition->str);
	g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(struct head));
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows)) {
		struct head head = take_head(&rows, profile);

		g_array_append_val(heads, head);
	}
	return answer && rows_were_whole(&rows, error) ? g_steal_pointer(&heads) : NULL;
}

#define RISING(field) ((a->field > b->field) - (a->field < b->field))

/* Within a run, the fullest version first; and of equal pieces the latest, which is what a merge keeps. */
static int compare_heads(const void *left, const void *right)
{
	const struct head *a = left, *b = right;
	int by_run = RISING(run.start_ns) ?: RISING(run_id);
	int by_version = -RISING(run_ticks) ?: -RISING(run.duration_ns) ?: -RISING(complete) ?: RISING(digest);

	return by_run ?: by_version ?: RISING(piece) ?: -RISING(received);
}

/* Moves the best version of a run that has all its pieces to the front of @heads, and counts them. */
static size_t choose_version(struct head *heads, size_t count)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		if (found && heads[i].digest != heads[0].digest)
			found = 0;
		if (heads[i].piece == found)
			heads[found++] = heads[i];
		if (found && found == heads[0].pieces)
			return found;
	}
	return 0;
}

static bool straddles(struct span window, uint64_t edge)
{
	return window.since + EDGE_SLACK_NS < edge && edge < window.until - EDGE_SLACK_NS;
}

static void take_run(struct selection *selection, struct span span, struct profile *profile,
		     struct head *heads, size_t count)
{
	struct span window = { heads->run.start_ns, heads->run.start_ns + heads->run.duration_ns };
	uint64_t middle = window.since + heads->run.duration_ns / 2;

	selection->straddling += straddles(window, span.since) || straddles(window, span.until);
	if (middle < span.since || middle >= span.until)
		return;

	profile_id run = profile_add_run(profile, &heads->run);

	selection->cut += !heads->complete;
	selection->covered.since = selection->covered.since ?: window.since;
	selection->covered.until = MAX(selection->covered.until, window.until);
	for (struct head *head = heads; head < heads + count; head++) {
		head->event.run = run;
		head->row.event = profile_add_event(profile, &head->event);
		g_array_append_val(selection->rows, head->row);
	}
}

bool selection_make(struct selection *selection, struct clickhouse *server, struct span span,
		    const struct filter_options *filters, struct profile *profile, GError **error)
{
	struct store_state store = { 0 };

	if (!schema_check(server, &store, error))
		return false;
	selection->first_day = store.first_day;

	g_autoptr(GString) condition = overlap_condition(span, selection->first_day, filters);
	g_autoptr(GArray) list =
		check_count(server, condition, error) ? list_heads(server, condition, profile, error) : NULL;

	if (!list)
		return false;
	g_array_sort(list, compare_heads);
	selection->rows = g_array_new(FALSE, FALSE, sizeof(struct chosen_row));
	for (size_t first = 0, end = 0; first < list->len; first = end) {
		struct head *heads = &g_array_index(list, struct head, first);

		while (end < list->len && heads[end - first].run_id == heads->run_id)
			end++;

		size_t pieces = choose_version(heads, end - first);

		if (pieces)
			take_run(selection, span, profile, heads, pieces);
		selection->unfinished += !pieces;
	}
	return true;
}

bool selection_find_start(struct clickhouse *server, const struct filter_options *filters, uint64_t *start_ns,
			  GError **error)
{
	struct store_state store = { 0 };

	if (!schema_check(server, &store, error))
		return false;

	g_autoptr(GString) sql = overlap_condition((struct span){ 0, UINT64_MAX }, store.first_day, filters);

	g_string_prepend(sql, "SELECT min(start_ns) FROM windows WHERE ");
	return clickhouse_count(server, sql->str, start_ns, error);
}

static uint64_t start_of(const struct profile *profile, const struct chosen_row *row)
{
	return profile_run(profile, profile_event(profile, row->event)->run)->start_ns;
}

struct scope *scope_create(const struct profile *profile, const struct chosen_row *rows, size_t count)
{
	struct scope *scope = g_new0(struct scope, 1);
	uint64_t first = start_of(profile, rows), last = start_of(profile, &rows[count - 1]);

	scope->copies = id_map_create();
	scope->days = g_strdup_printf("day >= toDate(%" PRIu64 ") AND day <= toDate(%" PRIu64 ")",
				      first / NS_PER_DAY, last / NS_PER_DAY);
	scope->condition = g_strdup_printf("%s AND start_ns >= %" PRIu64 " AND start_ns <= %" PRIu64
					   " AND copy IN copies",
					   scope->days, first, last);
	scope->first_event = rows->event;
	scope->period = profile_event(profile, rows->event)->period;
	for (const struct chosen_row *row = rows; row < rows + count; row++) {
		id_map_add(scope->copies, row->copy);
		scope->ticks += row->ticks;
		if (!row->even || profile_event(profile, row->event)->period != scope->period)
			scope->period = 0;
	}
	return scope;
}

void scope_destroy(struct scope *scope)
{
	if (!scope)
		return;
	id_map_destroy(scope->copies);
	g_free(scope->days);
	g_free(scope->condition);
	g_free(scope);
}

bool scope_check_ticks(const struct scope *scope, uint64_t ticks, GError **error)
{
	if (scope->ticks > MAX_TICKS)
		return fail(error,
			    "the windows' ticks add up to more than the limit of 2^48. Read fewer at once");
	if (ticks != scope->ticks)
		g_set_error(error, STORE_CHANGED, 0,
			    "the windows have %" PRIu64 " ticks, but their samples came to %" PRIu64
			    ": rows were replaced or dropped while they were read. Try again",
			    scope->ticks, ticks);
	return ticks == scope->ticks;
}
