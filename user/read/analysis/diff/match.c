#include "read/analysis/diff/match.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/table.h"
#include "base/text.h"
#include "read/analysis/diff/libraries.h"
#include "read/analysis/diff/namesakes.h"
#include "read/analysis/waits.h"

#define UNNAMED_CODE "[unnamed code]"
#define ALL_CODE "[all code]"
/* A library with a smaller percentage of a side's weight is not worth a caveat. */
#define CAVEAT_PERCENT 1

/* Its strings are interned. */
struct function_row {
	const struct family *family; /* NULL for NO_LANGUAGE_NAME */
	const char *name;
	uint32_t namesake; /* for a script's function, the number that namesakes_pair() gave it */
	enum code_kind kind;
	/* By side: how many of a script's functions it stands for, and the last of them. */
	uint32_t counts[DIFF_SIDES], symbols[DIFF_SIDES];
	struct frame_class class;
};

#define MATCHED_SHAPE                                                                                        \
	((struct table_shape){ sizeof(struct function_row), offsetof(struct function_row, kind) })

struct matching {
	struct diff_samples sides[DIFF_SIDES];
	struct symbol_index *symbols[DIFF_SIDES];
	struct waits *waits[DIFF_SIDES]; /* with ends_at_places */
	GArray *rows[DIFF_SIDES];        /* by symbol: its row among the functions, or 0 */
	struct families families;
	struct table functions;
	GHashTable *texts;
	GRegex *clone_suffix;
	GArray *frames;
	bool only_language;
};

/* Whether one build is stripped and the other is not, so that every function would seem to come or go. */
static bool names_differ(const struct matching *matching, const struct family *family)
{
	return family->rebuilt && !matching->families.nameless && family->weight[DIFF_OLD] &&
	       family->weight[DIFF_NEW] &&
	       fabs(percent(family->unnamed_weight[DIFF_OLD], family->weight[DIFF_OLD]) -
		    percent(family->unnamed_weight[DIFF_NEW], family->weight[DIFF_NEW])) > 50;
}

/* Whether only one side knows of inlined calls, so that ticks would seem to move from callers to them. */
static bool lines_differ(const struct family *family)
{
	return family->present[DIFF_OLD] && family->present[DIFF_NEW] &&
	       family->has_lines[DIFF_OLD] != family->has_lines[DIFF_NEW];
}

static uint32_t intern(struct matching *matching, const struct family *family, const char *name,
		       uint32_t kind)
{
	g_autofree char *plain =
		strchr(name, '.') && g_utf8_validate(name, -1, NULL)
			? g_regex_replace_literal(matching->clone_suffix, name, -1, 0, "", 0, NULL)
			: NULL;
	const char *text = names_differ(matching, family) ? ALL_CODE : plain ?: name;
	struct function_row row = { family, text_set_keep(matching->texts, text), .kind = kind };

	return table_intern(&matching->functions, MATCHED_SHAPE, &row);
}

static char *address_of(const struct profile *profile, const struct profile_function *function)
{
	return g_strdup_printf("%s+%" PRIx64,
			       profile_string(profile, profile_library(profile, function->library)->build_id),
			       function->start);
}

/* In one build an address is one function, whichever side knows its name, and whatever its file is called. */
static void learn_addresses(struct matching *matching, enum diff_side side, GHashTable *names, bool named)
{
	const struct profile *profile = matching->sides[side].profile;
	struct symbol_index *symbols = matching->symbols[side];

	for (profile_id id = 1; id < profile_function_end(profile); id++) {
		const struct profile_function *function = profile_function(profile, id);

		if (matching->families.sampled[side][id] && function->size && !!function->name == named &&
		    profile_library(profile, function->library)->build_id &&
		    (named || !matching->families.of_library[side][function->library]->rebuilt))
			g_hash_table_insert(
				names, address_of(profile, function),
				(char *)symbol_index_symbol(symbols, symbol_index_function(symbols, id))
					.name);
	}
}

static void match_functions(struct matching *matching, enum diff_side side, GHashTable *names)
{
	const struct profile *profile = matching->sides[side].profile;

	for (profile_id id = 0; id < profile_function_end(profile); id++) {
		if (!matching->families.sampled[side][id])
			continue;

		const struct profile_function *function = profile_function(profile, id);
		const struct family *family = matching->families.of_library[side][function->library];
		uint32_t symbol = symbol_index_function(matching->symbols[side], id);
		const char *name = symbol_index_symbol(matching->symbols[side], symbol).name;

		if (library_is_script(profile_library(profile, function->library)) &&
		    !matching->families.nameless)
			continue;
		if (!function->name && function->size && !matching->families.nameless) {
			g_autofree char *address = address_of(profile, function);

			name = family->rebuilt ? UNNAMED_CODE : g_hash_table_lookup(names, address);
		}
		*(uint32_t *)array_slot(matching->rows[side], symbol, sizeof(uint32_t)) =
			intern(matching, family, name, profile_library(profile, function->library)->kind);
	}
}

static void list_namesakes(struct matching *matching, enum diff_side side, GArray *namesakes)
{
	const struct profile *profile = matching->sides[side].profile;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		profile_id function = profile_location(profile, id)->function;
		size_t count;

		if (!matching->families.sampled[side][function] ||
		    profile_library(profile, profile_function(profile, function)->library)->kind != CODE_JIT)
			continue;
		for (const uint32_t *each = symbol_index_location(matching->symbols[side], id, &count);
		     count--; each++) {
			struct symbol symbol = symbol_index_symbol(matching->symbols[side], *each);

			if (!symbol.script || !g_hash_table_add(seen, GUINT_TO_POINTER(*each)))
				continue;

			struct namesake namesake = { families_named(&matching->families, side,
								    symbol.library_name),
						     symbol.name,
						     profile_string(profile, symbol.script),
						     symbol.start,
						     side,
						     .symbol = *each };

			g_array_append_val(namesakes, namesake);
		}
	}
}

static void match_namesakes(struct matching *matching)
{
	g_autoptr(GArray) namesakes = g_array_new(FALSE, FALSE, sizeof(struct namesake));

	for (int side = 0; side < DIFF_SIDES; side++)
		list_namesakes(matching, side, namesakes);
	namesakes_pair(namesakes);
	for (size_t i = 0; i < namesakes->len; i++) {
		const struct namesake *each = &g_array_index(namesakes, struct namesake, i);
		struct function_row key = { each->family, text_set_keep(matching->texts, each->name),
					    each->function, .kind = CODE_JIT };
		uint32_t number = table_intern(&matching->functions, MATCHED_SHAPE, &key);
		struct function_row *row = table_row(&matching->functions, MATCHED_SHAPE, number);

		row->counts[each->side]++;
		row->symbols[each->side] = each->symbol;
		*(uint32_t *)array_slot(matching->rows[each->side], each->symbol, sizeof(uint32_t)) = number;
	}
}

static bool is_notable(const struct matching *matching, const struct family *family, enum diff_side side)
{
	return percent(family->weight[side], tally_cost(matching->sides[side].tally).weight) >=
	       CAVEAT_PERCENT;
}

static void add_caveat(struct matching *matching, const struct family *family, struct naming naming,
		       GPtrArray *caveats)
{
	if (!is_notable(matching, family, DIFF_OLD) && !is_notable(matching, family, DIFF_NEW))
		return;
	if (names_differ(matching, family))
		lines_add(caveats,
			  "%s has names on one side only, so it is one row, " ALL_CODE
			  ". Add the others with `sysprof symbolize`.",
			  family->name);
	else if (lines_differ(family) && !naming.no_inline)
		lines_add(caveats,
			  "Only one side knows the inlined calls of %s, so they count as "
			  "part of their callers.",
			  *family->name ? family->name : "the code");
}

struct matching *matching_create(const struct diff_samples sides[DIFF_SIDES], struct naming naming,
				 GPtrArray *caveats)
{
	struct matching *matching = g_new0(struct matching, 1);
	g_autoptr(GHashTable) names = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);

	families_init(&matching->families, sides);
	table_init(&matching->functions, MATCHED_SHAPE);
	matching->texts = text_set_create();
	matching->only_language = naming.only_language;
	/* The suffixes of a compiler's copies and pieces of a function, which differ between builds. */
	matching->clone_suffix = g_regex_new(
		"(?<=.)(\\.(isra|constprop|part|lto_priv|llvm|__uniq|cold)\\.\\d++|\\.cold|\\.localalias)"
		"(?=\\.|$)",
		0, 0, NULL);
	matching->frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (int side = 0; side < DIFF_SIDES; side++) {
		matching->sides[side] = sides[side];
		matching->symbols[side] = symbol_index_create(sides[side].profile, naming);
		if (sides[side].ends_at_places)
			matching->waits[side] = waits_create(sides[side].profile, matching->symbols[side]);
		matching->rows[side] = g_array_new(FALSE, TRUE, sizeof(uint32_t));
		learn_addresses(matching, side, names, false);
	}
	for (int side = 0; side < DIFF_SIDES; side++)
		learn_addresses(matching, side, names, true);
	for (int side = 0; side < DIFF_SIDES; side++)
		match_functions(matching, side, names);
	if (!matching->families.nameless)
		match_namesakes(matching);
	for (unsigned int i = 0; i < matching->families.all->len; i++)
		add_caveat(matching, matching->families.all->pdata[i], naming, caveats);
	return matching;
}

void matching_destroy(struct matching *matching)
{
	for (int side = 0; side < DIFF_SIDES; side++) {
		g_clear_pointer(&matching->waits[side], waits_destroy);
		symbol_index_destroy(matching->symbols[side]);
		g_array_unref(matching->rows[side]);
	}
	families_deinit(&matching->families);
	table_deinit(&matching->functions);
	g_hash_table_unref(matching->texts);
	g_regex_unref(matching->clone_suffix);
	g_array_unref(matching->frames);
	g_free(matching);
}

static void push_location(struct matching *matching, enum diff_side side, profile_id location)
{
	const struct profile *profile = matching->sides[side].profile;
	profile_id library =
		profile_function(profile, profile_location(profile, location)->function)->library;
	const struct family *family = matching->families.of_library[side][library];
	size_t count;
	const uint32_t *symbols = symbol_index_location(matching->symbols[side], location, &count);

	for (size_t i = lines_differ(family) ? count - 1 : 0; i < count; i++) {
		if (matching->only_language &&
		    !symbol_index_is_of_language(matching->symbols[side], symbols[i]))
			continue;

		uint32_t *row = array_slot(matching->rows[side], symbols[i], sizeof(*row));

		if (!*row)
			*row = intern(matching, family,
				      symbol_index_symbol(matching->symbols[side], symbols[i]).name,
				      profile_library(profile, library)->kind);
		if (profile_library(profile, library)->kind == CODE_JIT)
			((struct function_row *)table_row(&matching->functions, MATCHED_SHAPE, *row))->class =
				symbol_index_class(matching->symbols[side], symbols[i]);
		g_array_append_vals(matching->frames, &(uint32_t){ *row - 1 }, 1);
	}
}

const uint32_t *matching_stack(struct matching *matching, enum diff_side side, profile_id stack,
			       size_t *count)
{
	profile_id frame = matching->waits[side] ? waits_cut_at_place(matching->waits[side], stack) : stack;

	g_array_set_size(matching->frames, 0);
	do
		push_location(matching, side, profile_stack(matching->sides[side].profile, frame)->location);
	while ((frame = symbol_index_caller(matching->symbols[side], stack, frame)));
	if (!matching->frames->len) {
		struct function_row rest = { .name = NO_LANGUAGE_NAME, .kind = CODE_NATIVE };

		rest.name = text_set_keep(matching->texts, rest.name);
		g_array_append_vals(
			matching->frames,
			&(uint32_t){ table_intern(&matching->functions, MATCHED_SHAPE, &rest) - 1 }, 1);
	}
	*count = matching->frames->len;
	return (const uint32_t *)matching->frames->data;
}

struct matched matching_function(const struct matching *matching, uint32_t number)
{
	const struct function_row *row = table_row(&matching->functions, MATCHED_SHAPE, number + 1);
	struct matched function = { row->name, row->family ? row->family->name : "", .kind = row->kind,
				    .class = row->class };
	enum diff_side side = row->counts[DIFF_NEW] ? DIFF_NEW : DIFF_OLD;

	if (row->counts[side] == 1 && row->counts[!side] <= 1) {
		struct symbol symbol = symbol_index_symbol(matching->symbols[side], row->symbols[side]);

		function.place = symbol.place;
		function.path = profile_string(matching->sides[side].profile, symbol.script);
		function.line = symbol_line(symbol);
	}
	return function;
}
