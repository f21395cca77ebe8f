#include "read/export/folded.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "read/query/events.h"

struct folder {
	const struct profile *profile;
	struct symbol_index *symbol_index;
	GPtrArray *frames; /* by symbol: its text, or NULL until it is met */
};

static char *folded_name(const char *name)
{
	return g_strdelimit(text_escaped(name), ";", ':');
}

static const char *suffix_of(const struct profile *profile, struct symbol symbol)
{
	uint32_t kind = profile_library(profile, symbol.library)->kind;

	if (symbol.inlined)
		return "_[i]";
	if (kind == CODE_KERNEL)
		return "_[k]";
	return kind == CODE_JIT ? "_[j]" : "";
}

static const char *frame_text(struct folder *folder, uint32_t number)
{
	if (number >= folder->frames->len)
		g_ptr_array_set_size(folder->frames, number + 1);
	if (!folder->frames->pdata[number]) {
		struct symbol symbol = symbol_index_symbol(folder->symbol_index, number);
		g_autofree char *name = folded_name(symbol.name);

		folder->frames->pdata[number] =
			g_strconcat(";", name, suffix_of(folder->profile, symbol), NULL);
	}
	return folder->frames->pdata[number];
}

static void fold(struct folder *folder, const struct tally_entry *entry, GString *line)
{
	const struct profile_thread *thread = profile_thread(folder->profile, entry->thread);
	profile_id name =
		thread->name ? thread->name : profile_process(folder->profile, thread->process)->name;
	g_autofree char *comm = folded_name(name_or_unknown(folder->profile, name));
	struct call_path path = symbol_index_path(folder->symbol_index, entry);

	/* An imported line whose first name may be a function's has kept that as a frame. */
	bool has_comm = thread->name || run_has(folder->profile,
						profile_event(folder->profile, entry->event)->run, RUN_TASKS);

	g_string_assign(line, has_comm ? comm : "");
	for (size_t level = 0; level < path.depth; level++)
		g_string_append(line, frame_text(folder, call_path_at(path, level)));
	if (!has_comm)
		g_string_erase(line, 0, 1);
}

/* From each stack's text to its amount, which is its ticks or its weight. */
static GHashTable *merge_stacks(const struct profile *profile, const struct tally *tally,
				struct naming naming, bool in_ticks)
{
	g_autoptr(SymbolIndex) symbol_index = symbol_index_create(profile, naming);
	g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) line = g_string_new(NULL);
	struct folder folder = { profile, symbol_index, frames };
	GHashTable *merged = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (size_t i = 0; i < count; i++) {
		fold(&folder, &entries[i], line);

		size_t ticks = GPOINTER_TO_SIZE(g_hash_table_lookup(merged, line->str)) +
			       (in_ticks ? entries[i].cost.ticks : entries[i].cost.weight);

		g_hash_table_insert(merged, g_strdup(line->str), GSIZE_TO_POINTER(ticks));
	}
	return merged;
}

/* As whole lines would sort, in which a space follows the stack. */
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

void folded_append(GString *out, const struct profile *profile, const struct tally *tally,
		   struct naming naming)
{
	struct event_tally event = event_of(profile, tally);
	bool rescaled = event.is_clock && !event_is_even(&event);
	uint64_t unit = rescaled ? MAX(event.least_period, 1) : 1;
	g_autoptr(GHashTable) merged = merge_stacks(profile, tally, naming, event.is_clock && !rescaled);
	unsigned int count;
	g_autofree const char **stacks = (const char **)g_hash_table_get_keys_as_array(merged, &count);
	/* What rounding drops is carried on, so any function's run of lines is right to within one tick. */
	uint64_t carried = unit / 2;

	qsort(stacks, count, sizeof(*stacks), compare_stacks);
	for (unsigned int i = 0; i < count; i++) {
		carried += GPOINTER_TO_SIZE(g_hash_table_lookup(merged, stacks[i]));
		append_line(out, stacks[i], carried / unit, event_scale(&event));
		carried %= unit;
	}
}
