#include "read/render/tick_table.h"

#include <inttypes.h>

#include "base/text.h"

#define MIN_COUNT_WIDTH 8
#define MIN_AMOUNT_WIDTH 10
/* As `docker ps` shows it. */
#define CONTAINER_ID_SHOWN 12

struct layout {
	const struct ranking *ranking;
	bool has_totals;
	bool names_hosts; /* a PID alone does not tell the processes of several hosts apart */
	int count_width;
	size_t name_width;
};

double tick_table_percent(const struct ranking *ranking, const struct ranking_row *row)
{
	return percent(row->shares->self_weight, ranking->weight);
}

int tick_table_count_width(uint64_t ticks)
{
	return MAX(MIN_COUNT_WIDTH, 2 + snprintf(NULL, 0, "%" PRIu64, ticks));
}

size_t tick_table_shown(const struct ranking *ranking, const struct table_style *style)
{
	size_t limit = style->top ? MIN(style->top, ranking->count) : ranking->count;
	size_t shown = 0;

	while (shown < limit && tick_table_percent(ranking, &ranking->rows[shown]) >= style->cutoff)
		shown++;
	return shown;
}

void append_title(GString *out, const char *title, const struct table_style *style)
{
	g_string_append_printf(out, style->colour ? "\033[1m%s\033[0m\n" : "%s\n", title);
}

static bool has_many_hosts(const struct profile *profile)
{
	for (profile_id run = 2; run < profile_run_end(profile); run++) {
		if (profile_run(profile, run)->host != profile_run(profile, 1)->host)
			return true;
	}
	return false;
}

char *tick_table_label(const struct ranking *ranking, const struct ranking_row *row)
{
	const struct profile *profile = ranking->profile;
	const struct profile_thread *thread = profile_thread(profile, row->thread);

	if (!run_has(profile, row->run, RUN_TASKS))
		return g_strdup(row->name);
	switch (ranking->key) {
	case BY_PROCESS:
	case BY_PROCESS_NAME:
		return process_label(profile, thread->process, row->processes);
	case BY_THREAD:
		return g_strdup_printf("%s (%u/%u)", row->name,
				       profile_process(profile, thread->process)->pid, thread->tid);
	case BY_CPU:
		return g_strconcat("CPU ", row->name, has_many_hosts(profile) ? " of " : NULL,
				   name_or_unknown(profile, profile_run(profile, row->run)->host), NULL);
	default:
		return g_strconcat(row->name, row->inlined ? " (inlined)" : NULL, NULL);
	}
}

static GPtrArray *make_labels(const struct ranking *ranking, const struct table_style *style)
{
	GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
	size_t shown = tick_table_shown(ranking, style);
	bool shorten = ranking->key == BY_SYMBOL && !style->naming.full_names;

	for (size_t i = 0; i < shown; i++) {
		g_autofree char *label = tick_table_label(ranking, &ranking->rows[i]);
		g_autofree char *escaped = text_escaped(label);

		g_ptr_array_add(labels, text_shorten(escaped, shorten ? style->name_width ?: MAX_NAME_WIDTH
								      : SIZE_MAX));
	}
	return labels;
}

static struct layout lay_out(const struct ranking *ranking, const GPtrArray *labels)
{
	struct layout layout = {
		.ranking = ranking,
		.has_totals = ranking->key == BY_SYMBOL || ranking->key == BY_LIBRARY,
		.names_hosts = (ranking->key == BY_PROCESS || ranking->key == BY_THREAD) &&
			       has_many_hosts(ranking->profile),
		.count_width = tick_table_count_width(ranking->ticks),
		.name_width = strlen("symbol"),
	};

	for (unsigned int i = 0; i < labels->len; i++) {
		size_t width = text_width(labels->pdata[i]);

		if (width <= MAX_NAME_WIDTH)
			layout.name_width = MAX(layout.name_width, width);
	}
	return layout;
}

static void append_count(GString *out, const struct layout *layout, uint64_t ticks, uint64_t weight)
{
	g_string_append_printf(out, "%*" PRIu64 " %6.1f%% ", layout->count_width, ticks,
			       percent(weight, layout->ranking->weight));
}

/* A column for each event: its name if @shares is NULL. The first one's percentage is there already. */
static void append_events(GString *out, const struct ranking *ranking, const struct share *shares)
{
	for (size_t i = 0; ranking_is_weighted(ranking) && i < ranking->event_count; i++) {
		const struct event_total *total = &ranking->events[i];
		g_autofree char *name = text_escaped(total->event.name);
		struct amount amount = event_amount(&total->event, shares ? shares[i].self_weight : 0);
		const char *cell = shares ? amount.text : name;
		size_t width = MAX(MIN_AMOUNT_WIDTH, text_width(name) + 1);

		text_append_padded(out, "", width - MIN(width, text_width(cell)));
		g_string_append_printf(out, "%s ", cell);
		if (i && shares)
			g_string_append_printf(out, "%6.1f%% ",
					       percent(shares[i].self_weight, total->weight));
		else if (i)
			g_string_append_printf(out, "%7s ", "%");
	}
}

static const char *key_name(const struct ranking *ranking)
{
	return ranking_key_names[ranking->key == BY_PROCESS_NAME ? BY_PROCESS : ranking->key];
}

static void append_column_names(GString *out, const struct layout *layout)
{
	g_string_append_printf(out, "%*s %7s ", layout->count_width, "self", "%");
	if (layout->has_totals)
		g_string_append_printf(out, "%*s %7s ", layout->count_width, "total", "%");
	append_events(out, layout->ranking, NULL);
	g_string_append_c(out, ' ');
	if (layout->ranking->key == BY_SYMBOL) {
		text_append_padded(out, "symbol", layout->name_width);
		g_string_append(out, "  ");
	}
	g_string_append_printf(out, "%s\n", layout->has_totals ? "library" : key_name(layout->ranking));
}

static void append_owner(GString *out, const struct profile *profile, const struct ranking_row *row)
{
	const struct profile_cgroup *cgroup =
		profile_cgroup(profile, profile_thread(profile, row->thread)->cgroup);
	g_autofree char *id = g_strndup(profile_string(profile, cgroup->container), CONTAINER_ID_SHOWN);
	g_autofree char *owner = text_escaped(*id ? id : profile_string(profile, cgroup->unit));

	if (*owner)
		g_string_append_printf(out, "   %s %s", *id ? "container" : "unit", owner);
}

static void append_host(GString *out, const struct profile *profile, const struct ranking_row *row)
{
	g_autofree char *host = text_escaped(profile_string(profile, profile_run(profile, row->run)->host));

	if (*host)
		g_string_append_printf(out, "   host %s", host);
}

static void append_row(GString *out, const struct layout *layout, const struct ranking_row *row,
		       const char *label)
{
	append_count(out, layout, row->self, row->shares->self_weight);
	if (layout->has_totals)
		append_count(out, layout, row->total, row->shares->total_weight);
	append_events(out, layout->ranking, row->shares);
	g_string_append_c(out, ' ');
	if (layout->ranking->key == BY_SYMBOL) {
		g_autofree char *library = text_escaped(row->library_name);

		text_append_padded(out, label, layout->name_width);
		g_string_append_printf(out, "  %s", library);
	} else if (layout->ranking->key == BY_LIBRARY || layout->ranking->key == BY_CPU || !row->self ||
		   !run_has(layout->ranking->profile, row->run, RUN_COUNTERS)) {
		g_string_append(out, label);
	} else {
		/* Rounded down, so that 100% means all. */
		text_append_padded(out, label, layout->name_width);
		g_string_append_printf(out, "   whole stacks %3d%%   named %3d%%",
				       (int)percent(row->whole, row->self),
				       (int)percent(row->named, row->self));
		if (layout->names_hosts)
			append_host(out, layout->ranking->profile, row);
		if (layout->ranking->key != BY_PROCESS_NAME && layout->ranking->key != BY_HOST)
			append_owner(out, layout->ranking->profile, row);
	}
	g_string_append_c(out, '\n');
}

static void append_rest(GString *out, const struct layout *layout, size_t shown, double cutoff)
{
	const struct ranking *ranking = layout->ranking;
	g_autofree struct share *rest = g_new0(struct share, ranking->event_count);

	for (size_t i = shown; i < ranking->count; i++) {
		for (size_t event = 0; event < ranking->event_count; event++) {
			rest[event].self += ranking->rows[i].shares[event].self;
			rest[event].self_weight += ranking->rows[i].shares[event].self_weight;
		}
	}
	append_count(out, layout, rest->self, rest->self_weight);
	text_append_padded(out, "", layout->has_totals ? layout->count_width + 9 : 0);
	append_events(out, ranking, rest);
	g_string_append_printf(out, " (%zu more", ranking->count - shown);
	if (tick_table_percent(ranking, &ranking->rows[shown]) < cutoff)
		g_string_append_printf(out, ", below the cutoff of %g%%", cutoff);
	g_string_append(out, ")\n");
}

void tick_table_text(GString *out, const struct ranking *ranking, const struct table_style *style)
{
	g_autoptr(GPtrArray) labels = make_labels(ranking, style);
	struct layout layout = lay_out(ranking, labels);
	g_autofree char *title = g_strdup_printf(
		"%s per %s:", ranking->events[0].event.is_clock ? "Ticks" : "Samples", key_name(ranking));

	append_title(out, title, style);
	if (!ranking->count)
		g_string_append(out, "  (none)\n");
	else if (layout.has_totals || ranking_is_weighted(ranking))
		append_column_names(out, &layout);
	for (unsigned int i = 0; i < labels->len; i++)
		append_row(out, &layout, &ranking->rows[i], labels->pdata[i]);
	if (labels->len < ranking->count)
		append_rest(out, &layout, labels->len, style->cutoff);
}
