/*
 * Folded stacks, which flamegraph.pl and many other tools read: one "comm;root;...;leaf TICKS" line for each
 * distinct stack of names, in byte order. Where rates differ, TICKS are those that the highest would have
 * given.
 */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "read/export/exporter.h"

struct line_maker {
	const struct profile *profile;
	struct symbol_index *symbols;
	GPtrArray *frames; /* by symbol: its text, or NULL if it has none yet */
	bool full_names;
};

static char *folded_name(const char *name)
{
	return g_strdelimit(text_escaped(name), ";", ':');
}

/* The format has nothing but names, so a script's function has its file and line in its full name. */
static char *full_name(const struct line_maker *maker, struct symbol symbol)
{
	const char *path = profile_string(maker->profile, symbol.script);

	if (!maker->full_names || !symbol.script)
		return g_strdup(symbol.name);
	if (symbol.start > UINT32_MAX)
		return g_strdup_printf("%s (%s:%u:%" PRIu64 ")", symbol.name, path, symbol_line(symbol),
				       symbol.start >> 32);
	return symbol.start ? g_strdup_printf("%s (%s:%u)", symbol.name, path, symbol_line(symbol))
			    : g_strdup_printf("%s (%s)", symbol.name, path);
}

static const char *frame_text(struct line_maker *maker, uint32_t number)
{
	if (number >= maker->frames->len)
		g_ptr_array_set_size(maker->frames, number + 1);
	if (!maker->frames->pdata[number]) {
		struct symbol symbol = symbol_index_symbol(maker->symbols, number);
		uint32_t kind = profile_library(maker->profile, symbol.library)->kind;
		const char *suffix = kind == CODE_KERNEL ? "_[k]" : kind == CODE_JIT ? "_[j]" : "";
		g_autofree char *unescaped = full_name(maker, symbol);
		g_autofree char *name = folded_name(unescaped);

		maker->frames->pdata[number] = g_strconcat(";", name, symbol.inlined ? "_[i]" : suffix, NULL);
	}
	return maker->frames->pdata[number];
}

static void fold(struct line_maker *maker, const struct tally_entry *entry, GString *line)
{
	const struct profile_thread *thread = profile_thread(maker->profile, entry->thread);
	profile_id name = thread->name ?: profile_process(maker->profile, thread->process)->name;
	g_autofree char *comm = folded_name(name_or_unknown(maker->profile, name));
	struct call_path path = symbol_index_path(maker->symbols, entry);

	/* If an imported line's first name was not taken for a thread's, it is the path's first frame. */
	bool has_comm =
		thread->name ||
		run_has(maker->profile, profile_event(maker->profile, entry->event)->run, RUN_TASK_NAMES);

	g_string_assign(line, has_comm ? comm : "");
	for (size_t level = 0; level < path.depth; level++)
		g_string_append(line, frame_text(maker, call_path_at(path, level)));
	if (!has_comm)
		g_string_erase(line, 0, 1);
}

/* Returns a map from each stack's text to its amount, which is its ticks or its weight. */
static GHashTable *merge_stacks(const struct profile *profile, const struct tally *tally,
				struct naming naming, bool in_ticks)
{
	naming.marks_all_inlined = true;

	g_autoptr(SymbolIndex) symbols = symbol_index_create(profile, naming);
	g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) line = g_string_new(NULL);
	struct line_maker maker = { profile, symbols, frames, naming.full_names };
	GHashTable *merged = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (size_t i = 0; i < count; i++) {
		fold(&maker, &entries[i], line);

		size_t ticks = GPOINTER_TO_SIZE(g_hash_table_lookup(merged, line->str)) +
			       (in_ticks ? entries[i].cost.ticks : entries[i].cost.weight);

		g_hash_table_insert(merged, g_strdup(line->str), GSIZE_TO_POINTER(ticks));
	}
	return merged;
}

/* Sorts stacks as their whole lines would sort, in which a space follows the stack. */
static int compare_stacks(const void *left, const void *right)
{
	const unsigned char *a = *(void *const *)left, *b = *(void *const *)right;

	while (*a && *a == *b) {
		a++;
		b++;
	}
	return (*a ? 2 * *a : 2 * ' ' - 1) - (*b ? 2 * *b : 2 * ' ' - 1);
}

/* Imported fractions are written as they were read. */
static void append_line(GString *out, const char *stack, uint64_t amount, uint64_t scale)
{
	g_string_append_printf(out, "%s %" PRIu64, stack, amount / scale);
	if (scale > 1)
		g_string_append_printf(out, ".%0*" PRIu64, (int)lround(log10(scale)), amount % scale);
	g_string_append_c(out, '\n');
}

static void write_folded(GString *out, const struct export_request *request)
{
	const struct profile *profile = request->result->profile;
	const struct tally *tally = request->result->tally;
	struct event_tally event = event_of(profile, tally);
	bool rescaled = event.is_clock && !event_is_even(&event);
	uint64_t unit = rescaled ? MAX(event.least_period, 1) : 1;
	g_autoptr(GHashTable) merged =
		merge_stacks(profile, tally, request->naming, event.is_clock && !rescaled);
	unsigned int count;
	g_autofree const char **stacks = (const char **)g_hash_table_get_keys_as_array(merged, &count);
	/* The remainder is carried to the next line, so neighbouring lines add up to within one tick. */
	uint64_t carried = unit / 2;

	qsort(stacks, count, sizeof(*stacks), compare_stacks);
	for (unsigned int i = 0; i < count; i++) {
		carried += GPOINTER_TO_SIZE(g_hash_table_lookup(merged, stacks[i]));
		append_line(out, stacks[i], carried / unit, event_scale(&event));
		carried %= unit;
	}
	if (rescaled)
		lines_add(request->notes,
			  "The recordings' rates differ, so the counts are scaled to ticks of %g ms, the "
			  "shortest.",
			  (double)event.least_period / NS_PER_MS);
}

const struct exporter folded_exporter = {
	.name = "folded",
	.extensions = { ".folded" },
	.help = "one 'comm;root;...;leaf TICKS' line a stack",
	.detail = DETAIL_FUNCTIONS,
	.write = write_folded,
};
