#include "symbols/dwarf/dwarf_unit.h"

#include <dwarf.h>

#include "symbols/dwarf/range_index.h"

#define MAX_DIE_DEPTH 1024

bool add_live_ranges(const struct dwarf_file *file, Dwarf_Die *die, GArray *index, uint32_t owner)
{
	size_t before = index->len;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (dwarf_file_is_live(file, start, end))
			range_index_add(index, start, end, owner);
	return index->len > before;
}

void add_live_sequences(const struct dwarf_file *file, const struct line_table *table, GArray *index)
{
	for (uint32_t i = 0; i < table->sequences->len; i++) {
		struct line_sequence sequence = g_array_index(table->sequences, struct line_sequence, i);

		if (dwarf_file_is_live(file, sequence.start, sequence.end))
			range_index_add(index, sequence.start, sequence.end, i);
	}
}

/* Compilers put a function's code inside its namespace, its class, or the function that declares it. */
static bool may_hold_code(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
	       tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/*
 * Returns the scope that @die's children are in. The calls that were inlined into a dropped function go with
 * it, since their addresses count from its tombstone and may well lie in live code.
 */
static uint32_t add_scope(struct dwarf_unit *unit, const struct dwarf_file *file, Dwarf_Die *die, int tag,
			  uint32_t outer)
{
	uint32_t number = unit->scopes->len;
	struct dwarf_scope scope = { *die, NO_SCOPE, number };

	if (tag == DW_TAG_inlined_subroutine && outer != NO_SCOPE)
		scope = (struct dwarf_scope){ *die, outer, dwarf_unit_scope(unit, outer)->function };
	else if (tag != DW_TAG_subprogram)
		return outer;
	if (!add_live_ranges(file, die, unit->scope_ranges, number)) {
		if (tag == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration))
			g_array_append_val(unit->codeless, *die);
		return scope.caller;
	}
	g_array_append_val(unit->scopes, scope);
	return number;
}

static void add_children(struct dwarf_unit *unit, const struct dwarf_file *file, Dwarf_Die *parent,
			 uint32_t outer, unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (may_hold_code(tag))
			add_children(unit, file, &die, add_scope(unit, file, &die, tag, outer), depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static void load_lines(struct dwarf_unit *unit, const struct dwarf_file *file)
{
	struct cursor tables = file->line_tables;
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset))
		offset = cursor_left(&tables);
	cursor_bytes(&tables, offset);
	unit->lines = line_table_read(&tables);
	unit->sequence_ranges = range_index_create();
	add_live_sequences(file, unit->lines, unit->sequence_ranges);
	range_index_sort(unit->sequence_ranges);
}

void dwarf_unit_load(struct dwarf_unit *unit, const struct dwarf_file *file)
{
	if (unit->scopes)
		return;
	unit->scopes = g_array_new(FALSE, FALSE, sizeof(struct dwarf_scope));
	unit->codeless = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	unit->scope_ranges = range_index_create();
	add_children(unit, file, &unit->die, NO_SCOPE, 0);
	range_index_sort(unit->scope_ranges);
	load_lines(unit, file);
}

struct dwarf_scope *dwarf_unit_scope(const struct dwarf_unit *unit, uint32_t number)
{
	return number == NO_SCOPE ? NULL : &g_array_index(unit->scopes, struct dwarf_scope, number);
}

struct dwarf_scope *dwarf_unit_innermost(const struct dwarf_unit *unit, const struct dwarf_scope *function,
					 uint64_t address)
{
	uint32_t innermost = function->function;

	EACH_RANGE_AT(range, unit->scope_ranges, address)
		if (dwarf_unit_scope(unit, range->owner)->function == function->function)
			innermost = MAX(innermost, range->owner);
	return dwarf_unit_scope(unit, innermost);
}
