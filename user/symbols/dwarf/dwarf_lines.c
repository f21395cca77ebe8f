#include "symbols/dwarf/dwarf_lines.h"

#include <dwarf.h>

#include "symbols/demangle.h"
#include "symbols/dwarf/dwarf_unit.h"
#include "symbols/dwarf/folding.h"
#include "symbols/dwarf/range_index.h"

#define NO_FILE UINT32_MAX
#define UNRELATED UINT32_MAX

struct dwarf_lines {
	const struct dwarf_file *file;
	struct folding folding;
	GArray *units;
	GArray *unit_ranges;
	GPtrArray *strings; /* of the last answer */
};

/* The DWARF that was chosen for an address. The scopes are NULL if the unit has only lines for it. */
struct dwarf_choice {
	uint64_t address;
	struct dwarf_unit *unit;
	struct dwarf_scope *function;
	struct dwarf_scope *innermost;
};

/* Each unit is asked for its own ranges, since clang writes no .debug_aranges and a mixed link only part. */
struct dwarf_lines *dwarf_lines_create(const struct dwarf_file *file)
{
	struct dwarf_unit unit = { 0 };
	Dwarf_CU *at = NULL;

	if (dwarf_get_units(file->dwarf, NULL, &at, NULL, NULL, &unit.die, NULL))
		return NULL;
	struct dwarf_lines *lines = g_new(struct dwarf_lines, 1);

	lines->file = file;
	lines->folding = (struct folding){ .file = file };
	lines->units = g_array_new(FALSE, FALSE, sizeof(struct dwarf_unit));
	lines->unit_ranges = range_index_create();
	lines->strings = g_ptr_array_new_with_free_func(g_free);
	do {
		if (unit.die.addr && add_live_ranges(file, &unit.die, lines->unit_ranges, lines->units->len))
			g_array_append_val(lines->units, unit);
	} while (!dwarf_get_units(file->dwarf, at, &at, NULL, NULL, &unit.die, NULL));
	range_index_sort(lines->unit_ranges);
	return lines;
}

/* 0 if the function that has @range is surely not the query's. Its bounds count for more than its name. */
static unsigned int fit_of(struct dwarf_scope *function, const struct indexed_range *range,
			   const struct source_query *query)
{
	bool has_bounds = !query->function_size || (range->start == query->function_start &&
						    range->end - range->start == query->function_size);

	/* Code without a symbol has the bounds of its FDE, which need not be a whole function's. */
	if (!*query->symbol)
		return 1 + has_bounds;
	return has_bounds * (MATCH_EXACT + 1) + match_symbol(&function->die, query->symbol);
}

/* The function in [start, end) that fits the query best, or NULL. Sets *@is_empty if the range has none. */
static struct dwarf_scope *best_function(const struct dwarf_unit *unit, const struct source_query *query,
					 uint64_t start, uint64_t end, bool *is_empty)
{
	struct dwarf_scope *best = NULL;
	unsigned int best_fit = 0;

	*is_empty = true;
	for (const struct indexed_range *range = NULL;
	     (range = range_index_next_in(unit->scope_ranges, start, end, range));) {
		struct dwarf_scope *scope = dwarf_unit_scope(unit, range->owner);

		if (scope->caller != NO_SCOPE)
			continue;
		unsigned int fit = fit_of(scope, range, query);

		*is_empty = false;
		if (fit > best_fit) {
			best_fit = fit;
			best = scope;
		}
	}
	return best;
}

/*
 * False if the unit has nothing at the address, or puts other functions where the query's is. Assembly, split
 * DWARF and -gline-tables-only may have lines and no function.
 */
static bool choose_function(struct dwarf_choice *choice, const struct source_query *query)
{
	const struct dwarf_unit *unit = choice->unit;
	uint64_t function_end = query->function_start + query->function_size;
	bool is_empty;

	choice->function = best_function(unit, query, query->address, query->address + 1, &is_empty);
	if (choice->function) {
		choice->innermost = dwarf_unit_innermost(unit, choice->function, query->address);
		return true;
	}
	return is_empty && range_index_next(unit->sequence_ranges, query->address, NULL) &&
	       (best_function(unit, query, query->function_start, function_end, &is_empty) || is_empty);
}

/* Units are tried in the order of the link, since of many copies of a function the linker keeps the first. */
static bool choose_unit(struct dwarf_lines *lines, const struct source_query *query,
			struct dwarf_choice *choice)
{
	for (uint32_t untried = 0;;) {
		uint32_t next = UINT32_MAX;

		EACH_RANGE_AT(range, lines->unit_ranges, query->address)
			if (range->owner >= untried)
				next = MIN(next, range->owner);
		if (next == UINT32_MAX)
			return false;
		*choice = (struct dwarf_choice){ .address = query->address,
						 .unit = &g_array_index(lines->units, struct dwarf_unit,
									next) };
		dwarf_unit_load(choice->unit, lines->file);
		if (choose_function(choice, query))
			return true;
		untried = next + 1;
	}
}

static const char *keep(struct dwarf_lines *lines, char *string)
{
	g_ptr_array_add(lines->strings, string);
	return string;
}

static Dwarf_Word number_in(Dwarf_Attribute *attribute, Dwarf_Word otherwise)
{
	Dwarf_Word value;

	return dwarf_formudata(attribute, &value) ? otherwise : value;
}

/* A mangled name has the namespace and class. In C a linkage name is only an internal alias. */
static const char *name_of(struct dwarf_lines *lines, Dwarf_Die *die)
{
	const char *linkage_name = die_linkage_name(die);
	const char *readable = linkage_name ? keep(lines, demangle(linkage_name)) : NULL;

	return g_strcmp0(readable, linkage_name) ? readable : die_string(die, DW_AT_name);
}

/* The full path of a file in the line table of @unit, or NULL. */
static const char *path_of(struct dwarf_lines *lines, Dwarf_Die *unit, Dwarf_Word number)
{
	const char *directory = die_string(unit, DW_AT_comp_dir);
	Dwarf_Files *files;
	const char *file =
		dwarf_getsrcfiles(unit, &files, NULL) ? NULL : dwarf_filesrc(files, number, NULL, NULL);

	if (!file || !directory || g_path_is_absolute(file) ||
	    (g_str_has_prefix(file, directory) && file[strlen(directory)] == '/'))
		return file;
	return keep(lines, g_build_filename(directory, file, NULL));
}

static struct source_frame call_site(struct dwarf_lines *lines, struct dwarf_unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute file, line;

	return (struct source_frame){
		.file = path_of(lines, &unit->die,
				number_in(dwarf_attr(call, DW_AT_call_file, &file), NO_FILE)),
		.number = number_in(dwarf_attr(call, DW_AT_call_line, &line), 0),
	};
}

/* How many lines @row lies below the declaration of @scope's function. That may be in another unit. */
static uint32_t lines_into(struct dwarf_lines *lines, struct dwarf_unit *unit, struct dwarf_scope *scope,
			   const struct line_row *row)
{
	Dwarf_Attribute file, line;
	Dwarf_Die declaring_unit;
	Dwarf_Word declared_at =
		number_in(dwarf_attr_integrate(&scope->die, DW_AT_decl_line, &line), UNRELATED);

	if (!row || row->number < declared_at || !dwarf_attr_integrate(&scope->die, DW_AT_decl_file, &file) ||
	    !dwarf_cu_die(file.cu, &declaring_unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    g_strcmp0(path_of(lines, &declaring_unit, number_in(&file, NO_FILE)),
		      path_of(lines, &unit->die, row->file)) != 0)
		return UNRELATED;
	return row->number - declared_at;
}

/*
 * Nothing links a DIE to its sequence, but a function's own sequence is the one that starts nearest below its
 * declaration. Instances of a template start alike, and are told apart by the call that is inlined at the
 * address. Lower is nearer.
 */
static uint64_t distance_of(struct dwarf_lines *lines, const struct dwarf_choice *choice,
			    const struct line_sequence *sequence)
{
	const struct line_table *table = choice->unit->lines;
	Dwarf_Addr base, entry, end;

	if (!choice->function || dwarf_ranges(&choice->function->die, 0, &base, &entry, &end) <= 0)
		return 0;

	uint64_t at_entry = lines_into(lines, choice->unit, choice->function,
				       line_table_first_row_at(table, sequence, entry));

	return at_entry << 32 | lines_into(lines, choice->unit, choice->innermost,
					   line_table_row_at(table, sequence, choice->address));
}

/* NULL if the address has no row, or if it has those of several folded functions and any might be right. */
static const struct line_row *choose_row(struct dwarf_lines *lines, const struct dwarf_choice *choice,
					 bool *is_ambiguous)
{
	const struct dwarf_unit *unit = choice->unit;
	const struct line_row *best = NULL;
	uint64_t least_distance = UINT64_MAX;

	EACH_RANGE_AT(range, unit->sequence_ranges, choice->address) {
		const struct line_sequence *sequence =
			&g_array_index(unit->lines->sequences, struct line_sequence, range->owner);
		const struct line_row *row = line_table_row_at(unit->lines, sequence, choice->address);

		if (!best && !range_index_next(unit->sequence_ranges, choice->address, range))
			return row;
		uint64_t distance = distance_of(lines, choice, sequence);

		if (!best || distance < least_distance) {
			best = row;
			least_distance = distance;
			*is_ambiguous = false;
		} else if (distance == least_distance) {
			*is_ambiguous |= row->file != best->file || row->number != best->number;
		}
	}
	return *is_ambiguous ? NULL : best;
}

static void fill_chain(struct dwarf_lines *lines, const struct dwarf_choice *choice,
		       struct source_chain *chain)
{
	const struct line_row *row = choose_row(lines, choice, &chain->is_ambiguous);
	struct source_frame frame = { 0 };

	if (row)
		frame = (struct source_frame){ .file = path_of(lines, &choice->unit->die, row->file),
					       .number = row->number };
	for (struct dwarf_scope *call = choice->innermost; call != choice->function;
	     call = dwarf_unit_scope(choice->unit, call->caller)) {
		bool is_doubtful = may_stand_for_twin(choice->unit, &call->die);

		chain->is_ambiguous |= is_doubtful;
		frame.name = is_doubtful ? NULL : name_of(lines, &call->die);
		/* A chain with a gap would show a false caller, so what is inside the gap goes too. */
		if (frame.name && chain->count < MAX_SOURCE_FRAMES - 1)
			chain->frames[chain->count++] = frame;
		else
			chain->count = 0;
		frame = call_site(lines, choice->unit, &call->die);
	}
	if (chain->count || frame.file)
		chain->frames[chain->count++] = frame;
}

void dwarf_lines_find(struct dwarf_lines *lines, const struct source_query *query, struct source_chain *chain)
{
	struct dwarf_choice choice;

	chain->count = 0;
	chain->symbol = NULL;
	chain->is_ambiguous = false;
	g_ptr_array_set_size(lines->strings, 0);
	if (!choose_unit(lines, query, &choice))
		return;

	const char *symbol = folding_choose_symbol(&lines->folding, query, &choice.unit->die,
						   choice.function ? &choice.function->die : NULL);

	if (!symbol) {
		chain->is_ambiguous = true;
		return;
	}
	if (!g_str_equal(symbol, query->symbol))
		chain->symbol = symbol;
	fill_chain(lines, &choice, chain);
}
